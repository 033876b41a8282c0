//! How much less some trials say because they come in clusters: a visitor's, or a row of totals.

use pgts_decide::tuning::TUNING;

use super::weighted::{Weighted, mean, variance};
use crate::decide::RewardSums;

/// Visitors are dealt into this many groups by a hash. The groups' totals vary as the visitors'
/// do, in a fixed space (the method of random groups).
const GROUPS: usize = 64;

/// The normal quantile that leaves out 1%.
const ONE_PERCENT: f64 = 2.33;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cluster {
    pub trials: f64,
    pub total: f64,
}

impl Cluster {
    pub fn decay(&mut self, factor: f64) {
        (self.trials, self.total) = (factor * self.trials, factor * self.total);
    }
}

/// One arm's events that name a visitor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Units {
    pub all: Weighted,
    /// Empty until there is such an event.
    pub groups: Vec<Cluster>,
}

impl Units {
    #[inline]
    pub fn add(&mut self, unit: u64, event: RewardSums, weight: f64) {
        self.all.add(Weighted::new(event, weight));
        self.groups.resize(GROUPS, Cluster::default());
        let group = &mut self.groups[(unit >> 32) as usize % GROUPS];
        group.trials += weight * event.trials;
        group.total += weight * event.total;
    }

    pub fn decay(&mut self, factor: f64) {
        self.all = self.all.scaled(factor);
        self.groups.iter_mut().for_each(|of| of.decay(factor));
    }

    /// About how many trials the visitor of a typical trial has.
    pub fn size(&self) -> f64 {
        let even = self.all.once.trials / GROUPS as f64;
        let squares = (self.groups.iter()).map(|group| (group.trials - even).powi(2));
        (squares.sum::<f64>() / self.all.twice.trials).max(1.0)
    }
}

/// The factor, from 1 up, by which returning visitors raise the variance of a comparison.
pub(super) fn effect_of_units([a, b]: [&Units; 2]) -> f64 {
    if a.all.is_empty() || b.all.is_empty() {
        return 1.0;
    }
    let groups: Vec<_> = (a.groups.iter().zip(&b.groups).map(|(&a, &b)| [a, b])).collect();
    let sides = [a, b].map(|units| units.all.effective(0.0));
    let spread = Spread::between(&groups, sides);
    match spread.freedom < TUNING.verdicts.fewest_groups {
        // So few visitors cannot show how they differ, so each counts as one trial.
        true => spread.effect().max(a.size()).max(b.size()),
        false => spread.effect().max(1.0),
    }
}

/// The variance of the logarithm of a ratio of two arms' means, as their clusters show it, over
/// what it would be for independent trials.
pub(super) struct Spread {
    ratio: f64,
    /// Its degrees of freedom.
    freedom: f64,
}

impl Spread {
    /// `sides` are the same events as independent trials.
    pub fn between(clusters: &[[Cluster; 2]], sides: [RewardSums; 2]) -> Self {
        let sum = |part: &dyn Fn(Cluster) -> f64| {
            [0, 1].map(|side| clusters.iter().map(|both| part(both[side])).sum::<f64>())
        };
        let (trials, totals) = (sum(&|of| of.trials), sum(&|of| of.total));
        let squares = sum(&|of| of.trials * of.trials);
        let [first, second] = [0, 1].map(|side| trials[side].powi(2) / squares[side]);
        let count = first.min(second);
        let error = |both: &[Cluster; 2], side: usize| match totals[side] > 0.0 {
            true => both[side].total / totals[side] - both[side].trials / trials[side],
            false => 0.0,
        };
        let errors = (clusters.iter()).map(|both| (error(both, 0) - error(both, 1)).powi(2));
        let rewarded = sides.into_iter().filter(|side| side.total > 0.0);
        let independent = rewarded.map(|side| variance(side) / side.trials / mean(side).powi(2));
        Self {
            ratio: errors.sum::<f64>() * count / (count - 1.0) / independent.sum::<f64>(),
            freedom: count - 1.0,
        }
    }

    /// The factor to put on the variance. It stays at 1 while the ratio is within its noise of 1,
    /// so that independent trials lose nothing. Beyond that it errs on the high side.
    pub fn effect(&self) -> f64 {
        if !(self.freedom >= 0.5 && self.ratio.is_finite()) {
            return 1.0;
        }
        let noise = (2.0 / self.freedom).sqrt();
        let excess = self.ratio - 1.0 - noise;
        // The lowest 1% of a chi-square over its degrees of freedom (Wilson and Hilferty 1931).
        let lowest = (1.0 - noise * noise / 9.0 - ONE_PERCENT * noise / 3.0).powi(3);
        match excess > 0.0 {
            true => 1.0 + excess * (1.0 + noise),
            false => ((self.ratio + self.freedom.recip()) / lowest.max(0.0)).min(1.0),
        }
    }
}
