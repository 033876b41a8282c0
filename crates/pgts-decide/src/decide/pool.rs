//! The immutable draws that decisions are made from.

use std::sync::{Arc, PoisonError, RwLock};

use super::draws::{Draws, Shrink};
use super::present::Present;
use super::usual::Usual;
use crate::error::Result;
use crate::lanes::{Entry as Cell, Lanes};
use crate::model::{Family, Group, Kind, Ordered, Owner, Scales, Sides, Table, Terms, Vocabulary};
use crate::schema::{Arm, Entry};
use crate::settings::{REWARD, Settings};

/// What an arm has been through, with decay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RewardSums {
    /// For amounts, how many rewards were not 0.
    pub successes: f64,
    pub trials: f64,
    pub total: f64,
    /// Counts with a total are taken as rewards of one size.
    pub total_of_squares: f64,
}

impl RewardSums {
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            successes: factor * self.successes,
            trials: factor * self.trials,
            total: factor * self.total,
            total_of_squares: factor * self.total_of_squares,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            successes: self.successes + other.successes,
            trials: self.trials + other.trials,
            total: self.total + other.total,
            total_of_squares: self.total_of_squares + other.total_of_squares,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ArmDraws {
    pub id: Arc<str>,
    pub draws: Draws,
    /// What the draws reflect.
    pub sums: RewardSums,
}

/// The part of a posterior that changes only at a full refresh.
#[derive(Clone, Debug, Default)]
pub struct Shared {
    pub vocabularies: Sides<Vocabulary>,
    pub terms: Sides<Terms>,
    pub scales: Scales,
    /// By the arms' column that multiplies them. The first are the context's own effects.
    pub draws: Ordered<Draws>,
    /// The trials behind the draws, with decay.
    pub weight: f64,
    /// For sizes, the logarithm of the amount at which the score is 0.
    pub log_unit: f64,
    /// For each column of the context, the prior variance of an arm's own coefficient: as deciding
    /// explores it, and in full.
    pub own_variances: Vec<[f32; 2]>,
    /// About how much an arm's own effect varies with the context, as a prior variance.
    variety: f64,
    pub(super) usual: Sides<Usual>,
    pub(super) epochs: Option<EpochLevel>,
}

/// What the epochs add to every prediction.
#[derive(Clone, Debug)]
pub(super) struct EpochLevel {
    pub centre: f32,
    /// For each group of chains.
    pub deviations: Vec<Lanes>,
}

impl EpochLevel {
    fn new(context: &Vocabulary, draws: &Draws) -> Option<Self> {
        let mut level = None;
        for (place, &column) in draws.columns.iter().enumerate() {
            let column = context.columns.get(column as usize)?;
            if column.term.family() == Family::EPOCH {
                let Self { centre, deviations } = level.get_or_insert_with(|| Self {
                    centre: 0.0,
                    deviations: vec![Lanes::ZERO; draws.deviations.len()],
                });
                *centre += column.average * *draws.centres.get(place)? as f32;
                for (sum, group) in deviations.iter_mut().zip(&draws.deviations) {
                    *sum += *group.get(place)? * column.average;
                }
            }
        }
        level
    }
}

/// See [`Shared::own_variances`]. They are 0 where arms have no coefficient of their own.
pub fn own_variances(context: &Vocabulary, scales: &Scales) -> Vec<[f32; 2]> {
    let mut by_term = Table::default();
    let variances = context.columns.iter().map(|column| {
        if !(column.is_live && column.term.family().own_scale.is_some()) {
            return [0.0; 2];
        }
        let variance = *by_term
            .entry(column.term.number().into())
            .or_insert_with(|| {
                scales
                    .sd(Group {
                        arm: None,
                        context: column.term,
                    })
                    .powi(2) as f32
            });
        // Most rare values are never learnt for one arm, so trying them would not pay.
        [if column.is_rare { 0.0 } else { variance }, variance]
    });
    variances.collect()
}

impl Shared {
    pub fn new(
        vocabularies: Sides<Vocabulary>,
        terms: Sides<Terms>,
        scales: Scales,
        draws: Ordered<Draws>,
        weight: f64,
        log_unit: f64,
    ) -> Self {
        let own_variances = own_variances(&vocabularies.context, &scales);
        let columns = vocabularies
            .context
            .columns
            .iter()
            .zip(&own_variances)
            .skip(1);
        Self {
            variety: columns
                .map(|(column, both)| f64::from(column.mean_square() * both[1]))
                .sum(),
            own_variances,
            usual: vocabularies.map(Usual::new),
            epochs: (draws.get(&0)).and_then(|of| EpochLevel::new(&vocabularies.context, of)),
            vocabularies,
            terms,
            scales,
            draws,
            weight,
            log_unit,
        }
    }
}

/// Draw j of the shared coefficients goes only with draw j of each arm's: they are correlated.
#[derive(Clone, Debug, Default)]
pub struct Posterior {
    pub shared: Arc<Shared>,
    /// By the arms' keys.
    pub arms: Arc<Ordered<Arc<ArmDraws>>>,
}

impl Posterior {
    /// The posterior mean of the score of the arm with this key, given its columns and a context's.
    #[inline]
    pub fn mean_score(&self, key: u64, arm: &[Cell], context: &[Cell]) -> f32 {
        let shared = |cell: &Cell| {
            let draws = self.shared.draws.get(&u64::from(cell.column))?;
            Some(cell.value * draws.mean_score(context))
        };
        let own = self.arms.get(&key).map(|own| own.draws.mean_score(context));
        arm.iter().filter_map(shared).chain(own).sum()
    }

    /// The same for a row, as it would have been predicted: its own epoch gives way to theirs.
    #[inline]
    pub fn predicted_score(&self, key: u64, arm: &[Cell], context: &[Cell]) -> f32 {
        let (score, shared) = (self.mean_score(key, arm, context), &*self.shared);
        let Some(epochs) = &shared.epochs else {
            return score;
        };
        let is_epoch = |cell: &&Cell| {
            let column = shared.vocabularies.context.columns.get(cell.at());
            column.is_some_and(|column| column.term.family() == Family::EPOCH)
        };
        let own = context.iter().find(is_epoch).copied();
        score + epochs.centre - shared.draws[0].mean_score(own.as_slice())
    }

    pub fn coefficients(&self) -> usize {
        let own = self.arms.values().map(|arm| &arm.draws);
        self.shared.draws.values().chain(own).map(Draws::len).sum()
    }
}

/// What one model is of: a metric's gains, or its losses.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub metric: Arc<str>,
    pub is_loss: bool,
}

impl Default for Role {
    fn default() -> Self {
        Self::gains(REWARD)
    }
}

impl Role {
    pub fn gains(metric: &str) -> Self {
        Self {
            metric: metric.into(),
            is_loss: false,
        }
    }

    #[inline]
    pub fn sign(&self) -> f64 {
        if self.is_loss { -1.0 } else { 1.0 }
    }
}

/// The draws of one model, whose rewards are never negative. The first pool of a bandit is that of
/// its leading metric's gains, and holds the others.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub settings: Settings,
    pub version: u64,
    /// It fixes the decisions and the refreshes to come.
    pub seed: u64,
    /// It fixes the draws of coefficients that no row has touched, and changes with the version.
    pub prior_seed: u64,
    /// Of the chance of a reward.
    pub chance: Posterior,
    /// For amounts, of the size of a reward that is above 0.
    pub size: Option<Posterior>,
    /// What a world that moves adds to the scores of the chance.
    pub present: Arc<Present>,
    /// The same for the scores of the size.
    pub size_present: Arc<Present>,
    /// Features that have come since the last full refresh, so that a change of type is refused at once.
    pub new_kinds: Sides<Ordered<(Arc<str>, Kind)>>,
    pub role: Role,
    /// Those of the other metrics, and of the losses of each metric that has had any.
    pub others: Vec<Arc<Pool>>,
    /// For each limit, what a unit of its metric is charged. Empty until they are first set.
    pub prices: Vec<f64>,
    /// What those prices would charge a decision that spent just what it is allowed.
    pub budget: f64,
}

impl Pool {
    /// This pool, and then the others.
    #[inline]
    pub fn models(&self) -> impl Iterator<Item = &Self> {
        [self]
            .into_iter()
            .chain(self.others.iter().map(|other| &**other))
    }

    /// Those of one metric.
    pub fn models_of(&self, metric: &str) -> impl Iterator<Item = &Self> {
        self.models()
            .filter(move |pool| *pool.role.metric == *metric)
    }

    /// The pool of a bandit whose one reward is this metric.
    pub fn of_metric(&self, metric: &str) -> Result<Self> {
        let settings = self.settings.of_metric(metric)?;
        let side = |is_loss| {
            let pool = self
                .models_of(metric)
                .find(|pool| pool.role.is_loss == is_loss)?;
            Some(Self {
                settings,
                role: Role {
                    is_loss,
                    ..Role::default()
                },
                others: Vec::new(),
                prices: Vec::new(),
                ..pool.clone()
            })
        };
        Ok(Self {
            others: Vec::from_iter(side(true).map(Arc::new)),
            ..side(false).expect("each metric has a pool")
        })
    }

    /// The type that a feature has been learnt as.
    #[inline]
    pub fn kind(&self, owner: Owner, entry: &Entry) -> Option<Kind> {
        let vocabularies = &self.chance.shared.vocabularies;
        let (vocabulary, new) = match owner {
            Owner::Context => (&vocabularies.context, &self.new_kinds.context),
            Owner::Arm(_) => (&vocabularies.arms, &self.new_kinds.arms),
        };
        vocabulary
            .kind(entry.name_key)
            .or_else(|| Some(new.get(&entry.name_key)?.1))
    }

    pub fn check_kind(&self, owner: Owner, entry: &Entry, given: Kind) -> Result<()> {
        self.kind(owner, entry)
            .map_or(Ok(()), |kind| kind.check(given, entry, owner))
    }

    /// What an arm's draws reflect.
    pub fn evidence(&self, arm: &Arm) -> RewardSums {
        self.chance
            .arms
            .get(&arm.key)
            .map_or_else(RewardSums::default, |own| own.sums)
    }

    /// The factors by which deciding narrows the draws. They fade with the events of the arms on offer.
    #[inline]
    pub fn shrink(&self, arms: &[Arm]) -> Shrink {
        let shared = &self.chance.shared;
        let all = arms.iter().map(|arm| self.evidence(arm));
        let all = all.fold(RewardSums::default(), RewardSums::plus);
        // The scores of an amount are not rates.
        let rate = f64::from(self.size.is_none()) * all.successes / all.trials.max(1.0);
        Shrink::new(
            shared.scales.preset(),
            self.settings.exploration,
            all.trials,
            rate.min(1.0),
            shared.variety,
        )
    }

    pub fn posteriors(&self) -> impl Iterator<Item = &Posterior> {
        [&self.chance].into_iter().chain(&self.size)
    }
}

/// The current pool. Its lock is held only to copy or swap a pointer, never through a refresh.
#[derive(Debug)]
pub struct Published {
    first: Arc<RwLock<Arc<Pool>>>,
    /// If this stands for one of the first pool's others, its place among them.
    other: Option<usize>,
}

impl Published {
    pub fn new(pool: Pool) -> Self {
        Self {
            first: Arc::new(RwLock::new(Arc::new(pool))),
            other: None,
        }
    }

    /// Stands for one of the pool's others, so that its learner need not know that it is one.
    #[inline]
    pub fn other(&self, at: usize) -> Self {
        Self {
            first: self.first.clone(),
            other: Some(at),
        }
    }

    #[inline]
    pub fn get(&self) -> Arc<Pool> {
        let first = self.first.read().unwrap_or_else(PoisonError::into_inner);
        self.other.map_or(&*first, |at| &first.others[at]).clone()
    }

    /// Publishes a changed pool. It is copied first only if a decision is still reading it. Return
    /// what it replaces, so that it is freed after the lock is released.
    pub fn change<T>(&self, change: impl FnOnce(&mut Pool) -> T) -> T {
        let mut first = self.first.write().unwrap_or_else(PoisonError::into_inner);
        let first = Arc::make_mut(&mut first);
        let Some(at) = self.other else {
            return change(first);
        };
        first.version += 1;
        change(Arc::make_mut(&mut first.others[at]))
    }
}
