//! What each arm would earn from a group of visitors, and how sure that is.
//!
//! An interval holds three kinds of doubt: the model's own, the luck of which visitors were seen,
//! and any gap between the model and the group's rows.

use pgts::serving::interval;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use super::beliefs::{Beliefs, argmax, mean};
use crate::Rate;
use crate::statistics::Z95;

pub(super) const LEVEL: f64 = 0.95;
/// Rows with fewer rewards than this, both seen and expected, are too few to check a model by.
const FEWEST_REWARDS: f64 = 5.0;

/// The successes that some rows had, and those that the model gives them.
#[derive(Clone, Copy, Default)]
pub(super) struct Fit {
    pub trials: f64,
    pub observed: f64,
    pub expected: f64,
}

impl Fit {
    fn plus(self, other: Self) -> Self {
        Self {
            trials: self.trials + other.trials,
            observed: self.observed + other.observed,
            expected: self.expected + other.expected,
        }
    }

    fn gap(self) -> Gap {
        let spread = |successes: f64| successes * (1.0 - successes / self.trials);
        match spread(self.observed).max(spread(self.expected)) {
            variance if variance >= FEWEST_REWARDS => Gap {
                size: (self.observed - self.expected) / self.trials,
                variance: variance / self.trials.powi(2),
            },
            _ => Gap::default(),
        }
    }
}

/// By how much the rows put a figure above the model's, and the variance that chance gives that.
#[derive(Clone, Copy, Default)]
struct Gap {
    size: f64,
    variance: f64,
}

/// A figure under each draw. Sums of figures from different rows are figures too.
#[derive(Clone)]
pub(super) struct Figure {
    pub draws: Vec<f64>,
    gap: Gap,
}

impl Figure {
    pub(super) fn mean(&self) -> f64 {
        mean(&self.draws)
    }

    pub(super) fn times(mut self, factor: f64) -> Self {
        self.draws.iter_mut().for_each(|draw| *draw *= factor);
        (self.gap.size, self.gap.variance) =
            (factor * self.gap.size, factor * factor * self.gap.variance);
        self
    }

    pub(super) fn plus(mut self, other: Self) -> Self {
        self.draws
            .iter_mut()
            .zip(other.draws)
            .for_each(|(draw, more)| *draw += more);
        self.gap.size += other.gap.size;
        self.gap.variance += other.gap.variance;
        self
    }

    /// This figure over another, if both are surely above 0.
    pub(super) fn over(&self, other: &Self) -> Option<Rate> {
        let logarithm = |figure: &Self| {
            let draws: Vec<_> = figure.draws.iter().map(|draw| draw.ln()).collect();
            let gap = Gap {
                size: figure.gap.size / figure.mean(),
                variance: figure.gap.variance / figure.mean().powi(2),
            };
            mean(&draws).is_finite().then_some(Self { draws, gap })
        };
        let Rate { value, low, high } = logarithm(self)?
            .plus(logarithm(other)?.times(-1.0))
            .summary();
        Some(Rate {
            value: value.exp(),
            low: low.exp(),
            high: high.exp(),
        })
    }

    /// The model's mean, in an interval that also covers what the rows say.
    ///
    /// The model's error for these rows is taken to be normal, with the gap's own size as its
    /// standard deviation. A gap that chance explains then adds little, and one that it cannot
    /// explain adds the rows' own interval.
    pub(super) fn summary(mut self) -> Rate {
        self.draws.sort_by(f64::total_cmp);
        let (value, Gap { size, variance }) = (self.mean(), self.gap);
        let (low, high) = interval(&self.draws, (1.0 - LEVEL) / 2.0);
        let trust = if size == 0.0 {
            0.0
        } else {
            size * size / (size * size + variance)
        };
        let (centre, reach) = (value + trust * size, Z95 * (trust * variance).sqrt());
        Rate {
            value,
            low: low.min(centre - reach),
            high: high.max(centre + reach),
        }
    }
}

pub(super) struct Group {
    /// Of all visitors.
    pub share: f64,
    /// Each arm's reward less its price.
    arms: Vec<Figure>,
    fits: Vec<Fit>,
    prices: Vec<f64>,
}

impl Group {
    /// The members must be in order, and include a visitor.
    pub(super) fn of(beliefs: &Beliefs<'_>, members: &[usize]) -> Self {
        let ((visitors, checks), count) = (beliefs.sorted(members), beliefs.count);
        let share: f64 = visitors.iter().map(|&at| beliefs.visitors[at].share).sum();
        let (mut centres, mut fits) = (
            vec![0.0; beliefs.arms.len()],
            vec![Fit::default(); beliefs.arms.len()],
        );
        for &at in visitors {
            let weight = beliefs.visitors[at].share / share;
            centres
                .iter_mut()
                .zip(&beliefs.means[at])
                .for_each(|(sum, mean)| *sum += weight * mean);
        }
        // Under each draw a visitor's weight is jolted up or down, so that the mean varies as much
        // as that of a new sample would. The next draw gets the opposite jolt.
        let (mut sums, mut signs) = (vec![vec![0.0; count]; centres.len()], vec![0.0; count]);
        for &at in visitors {
            let (visitor, bits) = (
                &beliefs.visitors[at],
                Stream::seed_from_u64(at as u64).next_u64(),
            );
            for (draw, sign) in signs.iter_mut().enumerate() {
                *sign = 1.0 - 2.0 * (((bits >> (draw / 2 % 64)) ^ draw as u64) & 1) as f64;
            }
            let weight = visitor.share / share;
            for (arm, draws) in beliefs.draws[at].chunks(count).enumerate() {
                let jolt = (beliefs.means[at][arm] - centres[arm]) / visitor.events.sqrt();
                for ((sum, draw), sign) in sums[arm].iter_mut().zip(draws).zip(&signs) {
                    *sum += weight * (draw + sign * jolt);
                }
            }
        }
        for check in checks
            .iter()
            .map(|at| &beliefs.checks[at - beliefs.visitors.len()])
        {
            fits[check.arm] = fits[check.arm].plus(check.fit);
        }
        let figure = |(draws, fit): (_, &Fit)| Figure {
            draws,
            gap: fit.gap(),
        };
        Self {
            share,
            arms: sums.into_iter().zip(&fits).map(figure).collect(),
            fits,
            prices: beliefs.arms.iter().map(|arm| arm.price).collect(),
        }
    }

    /// Adds more arms, for the same visitors.
    pub(super) fn join(&mut self, other: Self) {
        self.arms.extend(other.arms);
        self.fits.extend(other.fits);
        self.prices.extend(other.prices);
    }

    pub(super) fn reward(&self, arm: usize) -> Rate {
        let mut rate = self.arms[arm].clone().summary();
        // Only rates are checked against rows, and those lie between 0 and 1.
        if self.fits[arm].trials > 0.0 {
            rate.low = rate.low.max(0.0 - self.prices[arm]);
            rate.high = rate.high.min(1.0 - self.prices[arm]);
        }
        rate
    }

    /// By how much one arm beats another.
    pub(super) fn lead(&self, arm: usize, other: usize) -> Figure {
        let lead = self.arms[arm]
            .clone()
            .plus(self.arms[other].clone().times(-1.0));
        lead.times(f64::from(arm != other))
    }

    pub(super) fn best(&self) -> usize {
        argmax(self.arms.iter().map(Figure::mean))
    }

    pub(super) fn runner_up(&self) -> usize {
        let (best, means) = (self.best(), self.arms.iter().map(Figure::mean).enumerate());
        argmax(means.map(|(arm, mean)| if arm == best { f64::NEG_INFINITY } else { mean }))
    }

    /// Each arm's share of the draws under which it is the best.
    pub(super) fn chances_best(&self) -> Vec<f64> {
        let (mut chances, count) = (vec![0.0; self.arms.len()], self.arms[0].draws.len());
        for draw in 0..count {
            chances[argmax(self.arms.iter().map(|arm| arm.draws[draw]))] += 1.0 / count as f64;
        }
        chances
    }

    /// The reward before prices, averaged over the arms by their trials.
    pub(super) fn pooled(&self, beliefs: &Beliefs<'_>) -> Figure {
        let trials: f64 = beliefs.arms.iter().map(|arm| arm.trials).sum();
        let of_draw = |draw: usize| {
            let arms = self.arms.iter().zip(beliefs.arms);
            arms.map(|(figure, arm)| (figure.draws[draw] + arm.price) * arm.trials / trials)
                .sum()
        };
        Figure {
            draws: (0..beliefs.count).map(of_draw).collect(),
            gap: self
                .fits
                .iter()
                .copied()
                .fold(Fit::default(), Fit::plus)
                .gap(),
        }
    }
}
