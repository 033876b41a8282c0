//! Sums of rewards under weights, and how many plain trials they are worth.

use crate::decide::RewardSums;

/// A sum of weights below this has decayed to nothing.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weighted {
    /// Each event times its weight.
    pub once: RewardSums,
    /// Each event times the square of its weight.
    pub twice: RewardSums,
}

pub(super) fn mean(sums: RewardSums) -> f64 {
    sums.total / sums.trials
}

/// The sum of the squared distances of the rewards from `centre`.
fn deviations(sums: RewardSums, centre: f64) -> f64 {
    (sums.total_of_squares - centre * (2.0 * sums.total - centre * sums.trials)).max(0.0)
}

/// Of one reward.
pub(super) fn variance(sums: RewardSums) -> f64 {
    deviations(sums, mean(sums)) / sums.trials
}

/// The precision of a difference between two means of so many trials each, at a variance of 1.
pub(super) fn information([a, b]: [RewardSums; 2]) -> f64 {
    a.trials * b.trials / (a.trials + b.trials).max(f64::MIN_POSITIVE)
}

impl Weighted {
    #[inline]
    pub fn new(event: RewardSums, weight: f64) -> Self {
        Self {
            once: event.scaled(weight),
            twice: event.scaled(weight * weight),
        }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        (self.once, self.twice) = (self.once.plus(other.once), self.twice.plus(other.twice));
    }

    /// With every weight multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            once: self.once.scaled(factor),
            twice: self.twice.scaled(factor * factor),
        }
    }

    pub fn is_empty(self) -> bool {
        self.once.trials < NEGLIGIBLE || self.twice.trials < NEGLIGIBLE * NEGLIGIBLE
    }

    /// The sum of some squared weights, which are given on these same events. It is raised if the
    /// large weights fell on the rewards that are far from the mean.
    pub fn squared_weights(self, squared: RewardSums) -> f64 {
        let (centre, variance) = (mean(self.once), variance(self.once));
        match variance > NEGLIGIBLE * centre * centre {
            true => (deviations(squared, centre) / variance).max(squared.trials),
            false => squared.trials,
        }
    }

    /// Plain trials with the same mean, spread and standard error (after Kish). The squared weights
    /// are taken to add up to at least `foreseen`.
    pub fn effective(self, foreseen: f64) -> RewardSums {
        if self.is_empty() {
            return RewardSums::default();
        }
        let squares = self.squared_weights(self.twice).max(foreseen);
        self.once.scaled(self.once.trials / squares)
    }
}

/// Two arms' sums over several strata, in which both get the same mix of the strata. Each counts by
/// its information (Mantel and Haenszel 1959).
pub(super) fn stratified(strata: impl IntoIterator<Item = [Weighted; 2]>) -> [Weighted; 2] {
    let mut sums = [Weighted::default(); 2];
    for stratum in strata {
        for (sum, side) in sums.iter_mut().zip(levelled(stratum)) {
            sum.add(side);
        }
    }
    sums
}

/// Both arms' weights in a stratum, rescaled to add up to its information.
pub(super) fn levelled(stratum: [Weighted; 2]) -> [Weighted; 2] {
    if stratum.iter().any(|side| side.is_empty()) {
        return Default::default();
    }
    let information = information(stratum.map(|side| side.once));
    stratum.map(|side| side.scaled(information / side.once.trials))
}
