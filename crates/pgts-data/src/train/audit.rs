//! Whether a log's events can be learnt at face value, and their weights if they cannot.
//!
//! The model takes events to be independent, and arms to be chosen by nothing but the context. Its
//! residuals show where either is untrue. Weights cost precision, so they enter only on evidence.

use pgts::serving::Snapshot;
use pgts::{Bandit, Observation, Request};
use pgts_decide::linalg::mean;
use pgts_decide::model::Ordered;
use pgts_decide::schema::pair;
use pgts_decide::tuning::TUNING;

use crate::logs::Event;

/// Each visitor's residuals under one arm go into one of this many sums, with a random sign. The
/// sums' squares then estimate those of the visitors to 2% (Alon, Matias and Szegedy 1996).
const SUMS: usize = 4096;

/// What the audit needs of an event, beside its first observation.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    /// That observation's place in its batch.
    place: usize,
    reward: f64,
    /// One over the propensity.
    rarity: Option<f64>,
}

/// A holdout's rows have a term of their own, and a layout's pages are too many to weigh one by one.
fn rarity(event: &Event) -> Option<f64> {
    let is_weighed = event.layout.is_none() && event.group != Some(pgts::Group::Baseline);
    let propensity = event.shown.propensity.filter(|&p| is_weighed && p > 0.0);
    propensity.map(|p| p.recip().min(TUNING.audit.most_rarity))
}

impl Noted {
    pub(super) fn new(event: &Event, place: usize) -> Self {
        Self {
            place,
            reward: event.weight * event.shown.reward,
            rarity: rarity(event),
        }
    }
}

/// Sums over one arm's events, each with a weight.
#[derive(Clone, Copy, Default)]
struct Weighted {
    trials: f64,
    squared_weights: f64,
    residuals: f64,
    squares: f64,
}

impl Weighted {
    fn add(&mut self, weight: f64, trials: f64, residual: f64) {
        self.trials += weight * trials;
        self.squared_weights += weight * weight * trials;
        self.residuals += weight * residual;
        self.squares += (weight * residual).powi(2);
    }

    fn mean(&self) -> f64 {
        self.residuals / self.trials
    }
}

#[derive(Default)]
pub(super) struct Audit {
    /// By the arms' keys: the plain sums, and those that are weighed by rarity.
    arms: Ordered<[Weighted; 2]>,
    by_visitor: Vec<f64>,
    /// The squared residuals of the events that name a visitor.
    squares: f64,
}

impl Audit {
    /// Takes in a batch that the bandit has just learnt.
    pub(super) fn add(&mut self, bandit: &Bandit, batch: &[Observation], noted: &[Noted]) {
        let mut firsts = Ordered::default();
        let mut varies = |event: &Noted| {
            let key = batch[event.place].arm.key;
            *firsts.entry(key).or_insert(event.rarity) != event.rarity
        };
        let (varies, pool) = (noted.iter().any(&mut varies), Snapshot::of(bandit));
        for event in noted {
            let (shown, rarity) = (&batch[event.place], event.rarity.filter(|_| varies));
            if rarity.is_none() && shown.unit.is_none() {
                continue;
            }
            let request = Request::new([shown.arm.clone()]).context(shown.context.clone());
            let Ok(draws) = pool.rewards(&request.tolerant()) else {
                continue;
            };
            let trials = shown.counts.trials;
            let residual = event.reward - trials * mean(&draws);
            if let Some(rarity) = rarity.filter(|_| trials > 0.0) {
                let [plain, weighed] = self.arms.entry(shown.arm.key).or_default();
                plain.add(1.0, trials, residual);
                weighed.add(rarity, trials, residual);
            }
            if let Some(unit) = shown.unit {
                let bits = pair(unit, shown.arm.key);
                self.by_visitor.resize(SUMS, 0.0);
                self.by_visitor[bits as usize % SUMS] +=
                    residual * [1.0, -1.0][(bits >> 63) as usize];
                self.squares += residual * residual;
            }
        }
    }

    /// The factor by which visitors who come back raise the variance of an arm's mean.
    fn design_effect(&self) -> f64 {
        let squares: f64 = self.by_visitor.iter().map(|sum| sum * sum).sum();
        let effect = squares / self.squares;
        if effect > TUNING.audit.least_effect {
            effect
        } else {
            1.0
        }
    }

    /// Hausman's test of whether the arms' means change when their events are weighed by rarity.
    fn is_confounded(&self) -> bool {
        let total = |of: &dyn Fn(&[Weighted; 2]) -> f64| self.arms.values().map(of).sum::<f64>();
        let common = total(&|[_, of]| of.residuals) / total(&|[_, of]| of.trials);
        let usual = total(&|[of, _]| of.squares) / total(&|[of, _]| of.trials);
        let squared_errors = total(&|[plain, weighed]| {
            // A tide moves all arms' weighted means alike, and an arm's own drift both of its means.
            let bias = (weighed.mean() - common)
                .abs()
                .min((weighed.mean() - plain.mean()).abs());
            let expected = usual.max(plain.squares / plain.trials) * weighed.squared_weights;
            (bias * weighed.trials).powi(2) / expected.max(weighed.squares)
        });
        let arms = self.arms.len() as f64;
        squared_errors / self.design_effect() > arms + TUNING.audit.evidence * (2.0 * arms).sqrt()
    }

    /// None if the events can be taken as they are.
    pub(super) fn weights(&self) -> Option<Weights> {
        // An arm's weights add up to the number of plain trials that would say as much (Kish 1965).
        let factor =
            |(&key, [_, of]): (&u64, &[Weighted; 2])| (key, of.trials / of.squared_weights);
        let weights = Weights {
            design_effect: self.design_effect(),
            factors: match self.is_confounded() {
                true => self.arms.iter().map(factor).collect(),
                false => Ordered::default(),
            },
        };
        (weights.design_effect > 1.0 || !weights.factors.is_empty()).then_some(weights)
    }
}

pub(super) struct Weights {
    design_effect: f64,
    /// For each arm, the factor on its events' rarities.
    factors: Ordered<f64>,
}

impl Weights {
    /// Of one slot of an event.
    pub(super) fn of(&self, event: &Event, slot: usize) -> f64 {
        let factor = self.factors.get(&event.arm().key).filter(|_| slot == 0);
        let weight = factor
            .zip(rarity(event))
            .map(|(factor, rarity)| factor * rarity);
        weight.unwrap_or(1.0) / self.design_effect
    }

    /// A sentence for each cause, with a space before it.
    pub(super) fn description(&self) -> String {
        let mut text = String::new();
        if !self.factors.is_empty() {
            text += " The log's policy knew something that the context lacks, so events were weighed by their propensities.";
        }
        if self.design_effect > 1.0 {
            let effect = self.design_effect;
            text += &format!(" Visitors come back, so {effect:.1} events count as one.");
        }
        text
    }
}
