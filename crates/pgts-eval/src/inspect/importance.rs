//! How much each feature decides which arm wins, by choosing for each visitor on another's value of it.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use serde::Serialize;

use super::beliefs::{Beliefs, argmax, mean};
use super::curves::Effect;
use super::group::LEVEL;
use crate::statistics::{mean_and_error, student_95, student_point};
use crate::{Rate, Result};

/// All features together may cost this much, where one score of one arm under one draw costs 1.
const BUDGET: usize = 200_000_000;
/// What it costs to copy one feature of a context.
const FEATURE_COST: usize = 32;
const FEWEST_SWAPS: usize = 768;
const MOST_SWAPS: usize = 16_384;

/// What one feature of the context does.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// Its name.
    pub feature: String,
    /// The share of visitors whose best arm changes when they are given another's value.
    pub changes: f64,
    /// The reward per decision that would be lost by choosing on those wrong values. Its interval
    /// reaches down to 0 unless the feature passes a test that allows for all the features and arms.
    pub worth: Rate,
    /// How far the reward of all arms together differs along it. That may change no choice.
    pub effect: Option<Effect>,
}

impl Importance {
    pub(super) fn is_clear(&self) -> bool {
        self.worth.low > 0.0
    }
}

fn variance(draws: &[f64]) -> f64 {
    mean_and_error(draws.iter().copied()).1.powi(2) * draws.len() as f64
}

/// How much a swap moves the lead of the right arm over the wrong one, summed over the swaps that
/// change the arm. Each such shift is 0 if the feature does nothing.
struct Shifts {
    /// Under each draw, their sum, and their sum with each weighted by its own mean.
    plain: Vec<f64>,
    weighted: Vec<f64>,
    /// The sum of their standard deviations.
    spread: f64,
}

impl Shifts {
    fn add(&mut self, shift: &[f64]) {
        let size = mean(shift);
        for ((plain, weighted), shift) in self.plain.iter_mut().zip(&mut self.weighted).zip(shift) {
            (*plain, *weighted) = (*plain + shift, *weighted + size * shift);
        }
        self.spread += variance(shift).sqrt();
    }

    /// The same draws pick the arms and judge them, so in pure noise every shift is above 0, and
    /// many small ones add up to a sure sum. Scheffé's bound allows for that: if the shifts are k
    /// independent quantities, any sum of them has a squared z under chi-squared with k degrees of
    /// freedom. The quantile of that is Wilson and Hilferty's.
    fn are_beyond(&self, critical: f64) -> bool {
        let freedom = (self.spread.powi(2) / variance(&self.plain)).max(1.0);
        let spread = 2.0 / (9.0 * freedom);
        let bound = freedom * (1.0 - spread + critical * spread.sqrt()).powi(3);
        mean(&self.weighted).powi(2) > bound * variance(&self.weighted)
    }
}

/// Random pairs of visitors. Every feature gets the same, so that their luck does not rank them.
pub(super) struct Swaps {
    pairs: Vec<(usize, usize)>,
    /// The normal point that noise passes, in any of the features, only once in twenty.
    critical: f64,
}

impl Swaps {
    pub(super) fn new(beliefs: &Beliefs<'_>, features: usize) -> Self {
        let (features, mut passed) = (features.max(1), 0.0);
        let cost = features * (beliefs.arms.len() * beliefs.count + FEATURE_COST * features);
        let count = (BUDGET / cost).clamp(FEWEST_SWAPS, MOST_SWAPS) as f64;
        let (mut takers, mut stream) = (Vec::new(), Stream::seed_from_u64(1));
        let mut order: Vec<_> = (0..beliefs.visitors.len()).collect();
        order.shuffle(&mut stream);
        for at in order {
            passed += count * beliefs.visitors[at].share;
            takers.resize(passed.round() as usize, at);
        }
        let mut givers = takers.clone();
        givers.shuffle(&mut stream);
        Self {
            pairs: takers.into_iter().zip(givers).collect(),
            critical: student_point((1.0 - LEVEL) / features as f64, beliefs.count as f64 - 1.0),
        }
    }

    pub(super) fn importance(
        &self,
        beliefs: &Beliefs<'_>,
        feature: &str,
        effect: Option<Effect>,
    ) -> Result<Importance> {
        let (column, share) = (beliefs.column(feature), 1.0 / self.pairs.len() as f64);
        let (count, zeros) = (beliefs.count, vec![0.0; beliefs.count]);
        let (mut changes, mut squares, mut losses) = (0.0, 0.0, zeros.clone());
        let mut shifts = Shifts {
            plain: zeros.clone(),
            weighted: zeros,
            spread: 0.0,
        };
        for &(taker, giver) in self
            .pairs
            .iter()
            .filter(|pair| column[pair.0] != column[pair.1])
        {
            let context = beliefs.visitors[taker].context.clone();
            let swapped = beliefs.predict(context.with(feature, column[giver].clone()))?;
            let (right, wrong) = (
                beliefs.best_for(taker),
                argmax(swapped.chunks(count).map(mean)),
            );
            if right == wrong {
                continue;
            }
            let lead = |draws: &[f64]| -> Vec<f64> {
                (0..count)
                    .map(|draw| draws[right * count + draw] - draws[wrong * count + draw])
                    .collect()
            };
            let (real, misled) = (lead(&beliefs.draws[taker]), lead(&swapped));
            changes += share;
            squares += share * mean(&real).powi(2);
            losses
                .iter_mut()
                .zip(&real)
                .for_each(|(loss, lead)| *loss += share * lead);
            shifts.add(&Vec::from_iter(
                real.iter().zip(misled).map(|(real, misled)| real - misled),
            ));
        }
        let value = mean(&losses);
        let luck = share * (squares - value * value).max(0.0);
        let reach = student_95(count as f64 - 1.0) * (variance(&losses) + luck).sqrt();
        let most = if shifts.are_beyond(self.critical) {
            f64::INFINITY
        } else {
            0.0
        };
        Ok(Importance {
            feature: feature.into(),
            changes,
            worth: Rate {
                value,
                low: (value - reach).min(most),
                high: value + reach,
            },
            effect,
        })
    }
}
