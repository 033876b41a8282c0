//! A bandit's learners: one for each metric, and one more for its losses once it has had any.
//!
//! Each sees one reward that is never negative, and publishes a pool of its own. The first one's pool
//! holds the others', in the order of `others` here.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Observation;
use super::learner::Learner;
use super::limits::{Ledger, LimitStatus, OpenSpending};
use super::observation::Measures;
use crate::decide::{Pool, Published, Role};
use crate::error::{Result, ensure};
use crate::model::Table;
use crate::random::child_seed;
use crate::schema::key;
use crate::settings::{Outcome, Settings};

/// What decisions with open windows teach. It replaces whatever they taught before.
#[derive(Clone, Copy)]
pub(crate) struct Waiting<'a> {
    pub rows: &'a [Observation],
    pub spending: &'a OpenSpending,
}

/// It stands for the first learner, except in the methods that it has itself.
#[derive(Clone, Debug)]
pub(crate) struct Learners {
    pub first: Learner,
    pub others: Vec<Learner>,
    pub ledger: Ledger,
}

impl Deref for Learners {
    type Target = Learner;

    fn deref(&self) -> &Learner {
        &self.first
    }
}

impl DerefMut for Learners {
    fn deref_mut(&mut self) -> &mut Learner {
        &mut self.first
    }
}

/// Redraws one learner's pool where no decision sees it.
fn refreshed(learner: &mut Learner, pool: Pool) -> Result<Pool> {
    let aside = Published::new(pool);
    learner.refresh(&aside, true, Table::default())?;
    Ok(Pool::clone(&aside.get()))
}

/// A pool that is not the first, made from the draws of another.
fn other_pool(like: &Pool, role: Role, settings: Settings, seed: u64) -> Pool {
    Pool {
        seed: child_seed(seed, key(&role.metric) ^ u64::from(role.is_loss)),
        settings,
        role,
        others: Vec::new(),
        prices: Vec::new(),
        new_kinds: Default::default(),
        ..like.clone()
    }
}

/// What some events are to the model with this role.
pub(crate) fn part_of(
    events: &[Observation],
    role: &Role,
    settings: &Settings,
) -> Vec<Observation> {
    let own = events
        .iter()
        .filter_map(|event| event.of_metric(&role.metric, settings));
    own.map(|event| event.of_side(role.is_loss)).collect()
}

impl Learners {
    /// Learners that have learnt nothing, with their first pool.
    pub fn start(settings: Settings, seed: u64) -> Result<(Self, Pool)> {
        let blank = Self {
            first: Learner::new(Outcome::Rate),
            others: Vec::new(),
            ledger: Ledger::default(),
        };
        blank.under(
            &Pool {
                seed,
                ..Pool::default()
            },
            settings,
        )
    }

    pub fn all(&self) -> impl Iterator<Item = &Learner> {
        [&self.first].into_iter().chain(&self.others)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Learner> {
        [&mut self.first].into_iter().chain(&mut self.others)
    }

    /// Does the same to each learner, with its own pool.
    #[inline]
    fn each(&mut self, published: &Published, mut work: impl FnMut(&mut Learner, &Published)) {
        work(&mut self.first, published);
        for (at, other) in self.others.iter_mut().enumerate() {
            work(other, &published.other(at));
        }
    }

    /// A copy with other settings, and its first pool. Each metric that stays keeps what it has learnt.
    pub fn under(&self, old: &Pool, settings: Settings) -> Result<(Self, Pool)> {
        let (settings, was) = (settings.settled()?, &old.settings);
        let has_learnt = self
            .all()
            .any(|learner| !learner.chance.rows.arms.is_empty());
        let kept = |metric| was.outcome_of(metric).ok().filter(|_| has_learnt);
        for (metric, outcome) in settings.metrics() {
            ensure!(
                kept(metric).is_none_or(|kept| kept == outcome),
                Invalid,
                "the outcome of {metric:?} cannot change once the bandit has learnt"
            );
        }
        ensure!(
            !has_learnt || settings.metrics().any(|(metric, _)| kept(metric).is_some()),
            Invalid,
            "the metrics must include {:?}, or all that the bandit has learnt would be lost",
            old.role.metric
        );
        let mut models = Vec::new();
        for (metric, outcome) in settings.metrics() {
            if was.outcome_of(metric).ok() == Some(outcome) && (has_learnt || old.version > 0) {
                let known = self
                    .all()
                    .zip(old.models())
                    .filter(|(_, pool)| *pool.role.metric == *metric);
                models.extend(
                    known.map(|(learner, pool)| (learner.clone(), pool.role.clone(), Some(pool))),
                );
            } else {
                models.push((Learner::new(outcome), Role::gains(metric), None));
            }
        }
        let leading = Role::gains(settings.leading_metric());
        models.sort_by_key(|model| model.1 != leading);
        let is_same_model =
            (settings.model, settings.prior, settings.draws) == (was.model, was.prior, was.draws);
        let (mut learners, mut pools, blank) = (Vec::new(), Vec::new(), Pool::default());
        for (mut learner, role, pool) in models {
            if pool.is_some() {
                learner.move_clock(learner.clock, was.half_life, 1.0);
                learner.origin = learner.clock;
                learner
                    .parts_mut()
                    .filter(|_| !is_same_model)
                    .for_each(|part| part.reframe());
            }
            let own = settings.of_metric(&role.metric)?;
            let mut pool = other_pool(pool.unwrap_or(&blank), role, own, old.seed);
            if pools.is_empty() {
                (pool.settings, pool.seed, pool.version) = (settings, old.seed, old.version);
            }
            pools.push(refreshed(&mut learner, pool)?);
            learners.push(learner);
        }
        let published = Published::new(pools.remove(0));
        published.change(|first| first.others = pools.into_iter().map(Arc::new).collect());
        let mut next = Self {
            first: learners.remove(0),
            others: learners,
            ledger: self.ledger.under(was, &settings),
        };
        next.reprice_if_due(&published);
        Ok((next, Pool::clone(&published.get())))
    }

    /// A copy of the learners that go with [`Pool::of_metric`].
    pub fn of_metric(&self, pool: &Pool, metric: &str) -> Result<(Self, Pool)> {
        let own = pool.of_metric(metric)?;
        let side = |is_loss| {
            let role = Role {
                is_loss,
                ..Role::gains(metric)
            };
            Some(
                self.all()
                    .zip(pool.models())
                    .find(|(_, pool)| pool.role == role)?
                    .0
                    .clone(),
            )
        };
        let learners = Self {
            first: side(false).expect("each metric has a learner"),
            others: Vec::from_iter(side(true)),
            ledger: Ledger::default(),
        };
        Ok((learners, own))
    }

    /// Starts to learn a metric's losses. Every trial so far is one that had none.
    fn add_losses(&mut self, metric: &str, published: &Published) {
        let first = published.get();
        let mut models = self.all().zip(first.models());
        let Some((gains, like)) = models.find(|(_, pool)| *pool.role.metric == *metric) else {
            return;
        };
        drop(models);
        let role = Role {
            is_loss: true,
            ..Role::gains(metric)
        };
        let settings = first.settings.of_metric(metric).unwrap_or(like.settings);
        let pool = Pool {
            size: None,
            ..other_pool(like, role, settings, first.seed)
        };
        let started =
            |mut learner| refreshed(&mut learner, pool.clone()).map(|pool| (learner, pool));
        let started =
            started(gains.without_rewards()).or_else(|_| started(Learner::new(Outcome::Amount)));
        let (learner, pool) = started.expect("a learner with no rows can be refreshed");
        self.others.push(learner);
        published.change(|first| {
            first.others.push(Arc::new(pool));
            first.version += 1;
        });
    }

    /// Hands each learner its part of observations that have been checked.
    #[inline]
    fn share(
        &mut self,
        closed: &[Observation],
        waiting: Option<Waiting>,
        published: &Published,
        decisions: u64,
        take: impl Fn(&mut Learner, &[Observation], Option<&[Observation]>, &Published),
    ) {
        let (pool, rows) = (published.get(), waiting.map(|waiting| waiting.rows));
        let events = || closed.iter().chain(rows.unwrap_or_default());
        let is_plain =
            |event: &Observation| matches!(event.measures, Measures::Unnamed) && event.sum() >= 0.0;
        if pool.is_plain() && events().all(is_plain) {
            drop(pool);
            return take(&mut self.first, closed, rows, published);
        }
        let settings = pool.settings;
        let is_first_loss = |metric: &&str| {
            events().any(|event| event.sum_of(metric, &settings).is_some_and(|sum| sum < 0.0))
                && pool.models_of(metric).count() == 1
        };
        let losing: Vec<_> = settings
            .metrics()
            .map(|(metric, _)| metric)
            .filter(is_first_loss)
            .collect();
        // A pool that is still held would have to be copied for each change.
        drop(pool);
        losing
            .into_iter()
            .for_each(|metric| self.add_losses(metric, published));
        self.each(published, |learner, published| {
            let role = published.get().role.clone();
            let own = |events| part_of(events, &role, &settings);
            take(learner, &own(closed), rows.map(own).as_deref(), published);
        });
        let open = waiting.map(|waiting| waiting.spending);
        self.ledger
            .add(closed, open, decisions > 0, &self.first, &settings);
    }

    /// Learns observations that have been checked, and runs the refreshes that they call for.
    pub fn learn(
        &mut self,
        closed: &[Observation],
        waiting: Option<Waiting>,
        published: &Published,
        decisions: u64,
    ) {
        self.share(
            closed,
            waiting,
            published,
            decisions,
            |learner, closed, waiting, published| {
                learner.learn(closed, waiting, published, decisions);
            },
        );
        self.reprice_if_due(published);
    }

    /// The same with no refresh.
    pub fn add(
        &mut self,
        closed: &[Observation],
        waiting: Option<Waiting>,
        published: &Published,
        decisions: u64,
    ) {
        self.share(
            closed,
            waiting,
            published,
            decisions,
            |learner, closed, waiting, published| {
                learner.add(closed, waiting, &published.get(), decisions);
            },
        );
    }

    /// Tracks the latest events, which is quick, and says whether slower work is due.
    pub fn keep_up(&mut self, published: &Published) -> bool {
        let mut is_due = false;
        self.each(published, |learner, published| {
            is_due |= learner.keep_up(published).is_some()
        });
        is_due || self.is_pricing_due(published)
    }

    pub fn refresh_if_due(&mut self, published: &Published) {
        self.each(published, Learner::refresh_if_due);
        self.reprice_if_due(published);
    }

    /// Redraws everything, and retires the arms that are `leaving`.
    pub fn refresh(&mut self, published: &Published, leaving: &Table<()>) -> Result<()> {
        let mut outcome = Ok(());
        self.each(published, |learner, published| {
            let refreshed = learner.refresh(published, true, leaving.clone());
            outcome = std::mem::replace(&mut outcome, Ok(())).and(refreshed);
        });
        self.reprice_if_due(published);
        outcome
    }

    /// Lets time pass with no event.
    pub fn wait_until(&mut self, time: f64, settings: &Settings) -> Result<()> {
        self.all_mut()
            .try_for_each(|learner| learner.wait_until(time, settings))
    }

    /// Takes the time of the waiting decisions.
    pub fn follow(&mut self, now: f64, may_go_back: bool, settings: &Settings) {
        self.all_mut()
            .for_each(|learner| learner.follow(now, may_go_back, settings));
    }

    fn refreshes(&self) -> u64 {
        self.all()
            .map(|learner| learner.chance.schedule.refreshes)
            .fold(0, u64::wrapping_add)
    }

    #[inline]
    fn is_pricing_due(&self, published: &Published) -> bool {
        !self.ledger.accounts.is_empty()
            && self
                .ledger
                .is_due(&self.first, self.refreshes(), &published.get().settings)
    }

    fn reprice_if_due(&mut self, published: &Published) {
        if self.is_pricing_due(published) {
            let refreshes = self.refreshes();
            self.ledger.reprice(&self.first, refreshes, published);
        }
    }

    /// Takes what has been spent from the `ledger` of a bandit with the settings `was`.
    pub fn take_spending(&mut self, ledger: &Ledger, was: &Settings, published: &Published) {
        self.ledger = ledger.under(was, &published.get().settings);
        self.reprice_if_due(published);
    }

    pub fn limits(&self, pool: &Pool) -> Vec<LimitStatus> {
        self.ledger.statuses(&self.first, pool)
    }
}
