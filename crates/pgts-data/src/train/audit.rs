//! Whether a log's events can be learnt at face value, and their weights if they cannot.
//!
//! The model takes events to be independent, and arms to be chosen by nothing but the context. Its
//! residuals show where either is untrue. Weights cost precision, so they enter only on evidence.

use std::collections::BTreeMap;

use pgts::serving::Snapshot;
use pgts::{Bandit, Observation, Request};
use pgts_decide::linalg::mean;
use pgts_decide::model::Ordered;
use pgts_decide::schema::pair;
use pgts_decide::tuning::TUNING;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::logs::{Event, Log, Slot};

/// Each visitor's residuals under one arm go into one of this many sums, with a random sign. The
/// sums' squares then estimate those of the visitors to 2% (Alon, Matias and Szegedy 1996).
const SUMS: usize = 4096;

/// What the audit needs of a slot, beside its observation.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    /// That observation's place in its batch.
    place: usize,
    reward: f64,
    /// One over the propensity.
    rarity: Option<f64>,
}

/// A holdout's rows need none, since they have a term of their own.
fn rarity(event: &Event, slot: &Slot) -> Option<f64> {
    let is_weighed = event.group != Some(pgts::Group::Baseline);
    let propensity = slot.propensity.filter(|&p| is_weighed && p > 0.0);
    let most = TUNING.audit.most_rarity / event.uniform();
    propensity.map(|p| p.recip().min(most))
}

impl Noted {
    pub(super) fn new(event: &Event, slot: &Slot, place: usize) -> Self {
        Self {
            place,
            reward: event.weight * slot.reward,
            rarity: rarity(event, slot),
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
    /// By the keys of the arms, and of the options of pages: the plain sums, and those that are weighed by rarity.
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
        let predict = |event: &Noted| {
            let shown = &batch[event.place];
            let request = || Request::new([shown.arm.clone()]).context(shown.context.clone());
            let is_needed = (varies && event.rarity.is_some()) || shown.unit.is_some();
            let draws = is_needed
                .then(|| pool.rewards(&request().tolerant()))?
                .ok()?;
            Some((*event, shown.counts.trials * mean(&draws)))
        };
        // Predictions are of the first slot, so those of a later one are scaled to its rewards.
        let (predicted, mut slots) = (
            Vec::from_iter(noted.iter().filter_map(predict)),
            Ordered::default(),
        );
        let place = |shown: &Observation| pair(shown.slot as u64, shown.repeats.len() as u64);
        for (event, expected) in &predicted {
            let [earned, all]: &mut [f64; 2] = slots.entry(place(&batch[event.place])).or_default();
            (*earned, *all) = (*earned + event.reward, *all + expected);
        }
        for (event, expected) in predicted {
            let (shown, rarity) = (&batch[event.place], event.rarity.filter(|_| varies));
            let ([earned, all], trials) = (slots[&place(shown)], shown.counts.trials);
            let factor = if shown.slot > 0 && all != 0.0 {
                earned / all
            } else {
                1.0
            };
            let residual = event.reward - factor * expected;
            if let Some(rarity) = rarity.filter(|_| trials > 0.0) {
                let options = shown.arm.category_keys().filter(|_| shown.arm.is_page());
                for key in options.chain([shown.arm.key]) {
                    let [plain, weighed] = self.arms.entry(key).or_default();
                    plain.add(1.0, trials, residual);
                    weighed.add(rarity, trials, residual);
                }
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
                false => BTreeMap::new(),
            },
        };
        (weights.design_effect > 1.0 || !weights.factors.is_empty()).then_some(weights)
    }
}

/// How a log's events are to be weighed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Weights {
    design_effect: f64,
    /// For each arm, the factor on its events' rarities.
    factors: BTreeMap<u64, f64>,
}

impl Weights {
    pub(super) fn of(&self, event: &Event, slot: &Slot) -> f64 {
        let factor = self.factors.get(&event.arms[slot.arm].key);
        let weight = factor
            .zip(rarity(event, slot))
            .map(|(factor, rarity)| factor * rarity);
        weight.unwrap_or(1.0) / self.design_effect
    }

    /// Those of a log whose rows were sampled at this `share`, which also thinned each visitor's.
    pub fn of_whole(self, share: f64) -> Self {
        Self {
            design_effect: 1.0 + (self.design_effect - 1.0) / share,
            ..self
        }
    }

    /// All that a bandit would learn of a log, in memory.
    pub fn observations(&self, log: &Log) -> Result<Vec<Observation>> {
        let mut all = Vec::with_capacity(log.survey.rows);
        log.each(&|_| true, |event, _| {
            let slots = event
                .observations(log.silence(&event, None))
                .zip(event.slots());
            all.extend(slots.map(|(shown, slot)| Observation {
                weight: self.of(&event, slot),
                ..shown
            }));
            Ok(())
        })?;
        Ok(all)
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
