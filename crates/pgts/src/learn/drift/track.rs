//! One effect that may move, followed by a Kalman filter on each rung of a ladder.

use std::array::from_fn;

use pgts_decide::logistic::{Counts, sigmoid};
use pgts_decide::tuning::TUNING;

use super::ladder::{Ladder, MOTIONS, RUNGS, Rungs, STILL, growth, log_growth};
use crate::decide::Shift;

/// Single precision cannot tell rungs apart on more information than this, so more is scaled down.
const MOST_INFORMATION: f64 = 1e4;

/// No effect is followed further from the static model than this many log odds.
pub(crate) const FURTHEST: f32 = 20.0;

/// A change leaves at least this share of the rewards that were expected, and of the misses.
pub(super) const LEAST_SHARE: f64 = 0.05;

/// What some events say of an effect that they share, near the value that predicted them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Residuals {
    /// The log likelihood's slope: the rewards, less those that were expected.
    pub slope: f64,
    /// Its curvature: the sum of p (1 - p).
    pub information: f64,
    /// The sum of p (1 - p) p. Over `information` it is the events' typical rate.
    pub skew: f64,
}

impl Residuals {
    /// Of counts that were predicted to have these log odds.
    #[inline]
    pub fn of(counts: Counts, score: f64) -> Self {
        let rate = sigmoid(score.clamp(-FURTHEST as f64, FURTHEST as f64));
        let information = counts.trials * rate * (1.0 - rate);
        Self {
            slope: counts.successes - counts.trials * rate,
            information,
            skew: information * rate,
        }
    }

    #[inline]
    pub fn add(&mut self, factor: f64, other: Self) {
        self.slope += factor * other.slope;
        self.information += factor * other.information;
        self.skew += factor * other.skew;
    }

    pub fn scaled(self, factor: f64) -> Self {
        let mut scaled = Self::default();
        scaled.add(factor, self);
        scaled
    }

    /// The same, if the events also share an unknown effect of this variance.
    pub fn blurred(self, variance: f64) -> Self {
        self.scaled((1.0 + self.information * variance).recip())
    }

    /// The events' typical rate.
    fn rate(self) -> f64 {
        (self.skew / self.information).clamp(1e-10, 1.0 - 1e-3)
    }

    /// With a slope that leaves at least this share of the rewards that were expected, and of the
    /// misses. At 0 it is one that some count of rewards could give.
    pub(super) fn leaving(self, share: f64) -> Self {
        let (rate, information) = (self.rate(), (1.0 - share) * self.information);
        let slope = (self.slope.max(-information / (1.0 - rate))).min(information / rate);
        Self { slope, ..self }
    }

    /// The residuals if the predictions had been higher by `change`, which may be large.
    pub fn after(self, change: f64) -> Self {
        let (old, odds) = (self.rate(), change.exp());
        let (trials, new) = (
            self.information / (old * (1.0 - old)),
            old * odds / (1.0 - old + old * odds),
        );
        let information = trials * new * (1.0 - new);
        Self {
            slope: self.slope + trials * (old - new),
            information,
            skew: information * new,
        }
    }

    /// The change in the predictions that would expect so many more rewards of these events.
    pub fn change_for(self, rewards: f64) -> f64 {
        let rate = self.rate();
        let shares = [1.0 - rate, -rate].map(|factor| 1.0 + factor * rewards / self.information);
        let [more, fewer] = shares.map(|share| share.max(LEAST_SHARE));
        (more / fewer).ln()
    }

    /// The slope that would be left after a small such change.
    pub fn slope_after(self, change: f64) -> f64 {
        self.slope - self.information * change
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    /// On each rung, the effect's present distance from what the static model has, and its variance.
    pub means: Rungs,
    pub variances: Rungs,
    /// The time that those are for.
    pub time: f64,
    /// What the rungs together add to the still one's mean and variance. This is what is served.
    pub shift: Shift,
}

impl Track {
    pub(super) fn new(variance: f32, time: f64) -> Self {
        Self {
            variances: [variance; RUNGS],
            time,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn mean(&self) -> f64 {
        (self.means[STILL] + self.shift.mean).into()
    }

    #[inline]
    pub(super) fn variance(&self) -> f64 {
        (self.variances[STILL] + self.shift.variance).into()
    }

    /// Lets time pass: each rung falls back toward the still one, and grows less sure. Returns how
    /// much has passed.
    pub(super) fn advance(&mut self, now: f64) -> f32 {
        let elapsed = (now - std::mem::replace(&mut self.time, now)).max(0.0) as f32;
        let (mean, variance) = (self.means[STILL], self.variances[STILL]);
        for rung in 0..RUNGS {
            let rate = elapsed * MOTIONS.reversions[rung];
            let lost = rate / (1.0 + rate);
            let furthest = variance + MOTIONS.spreads[rung];
            self.means[rung] += lost * (mean - self.means[rung]);
            self.variances[rung] += lost * (2.0 - lost) * (furthest - self.variances[rung]);
        }
        elapsed
    }

    /// Learns residuals that were taken with this effect at `predicted`. Returns each rung's log
    /// likelihood, by Laplace's method.
    ///
    /// The events count as one binomial with their slope, curvature and typical rate.
    pub(super) fn learn(&mut self, residuals: Residuals, predicted: f64) -> Rungs {
        let residuals = residuals.scaled((MOST_INFORMATION / residuals.information).min(1.0));
        let rate = residuals.rate() as f32;
        let (slope, predicted) = (residuals.slope as f32, predicted as f32);
        let information = residuals.information as f32;
        let (prior, mut steps) = (self.means, 1);
        loop {
            let distances = self
                .means
                .map(|mean| (mean - predicted).clamp(-FURTHEST, FURTHEST));
            let growths = growth(distances);
            let odds = growths.map(|growth| 1.0 + rate * growth);
            let slopes: Rungs = from_fn(|at| slope - information * growths[at] / odds[at]);
            let curvatures: Rungs =
                from_fn(|at| information * (growths[at] + 1.0) / (odds[at] * odds[at]));
            let gains: Rungs = from_fn(|at| curvatures[at] * self.variances[at]);
            let moved: Rungs = from_fn(|at| self.means[at] - prior[at]);
            let changes: Rungs =
                from_fn(|at| (self.variances[at] * slopes[at] - moved[at]) / (1.0 + gains[at]));
            self.means = from_fn(|at| {
                let change =
                    changes[at].clamp(-TUNING.tracks.longest_step, TUNING.tracks.longest_step);
                (self.means[at] + change).clamp(-FURTHEST, FURTHEST)
            });
            if steps < TUNING.tracks.most_steps
                && changes
                    .iter()
                    .any(|change| change.abs() > TUNING.tracks.converged)
            {
                steps += 1;
                continue;
            }
            let (log_odds, log_gains) = (log_growth(growths.map(|x| rate * x)), log_growth(gains));
            let trials = information / (rate * (1.0 - rate));
            let log_likelihoods = from_fn(|at| {
                let fit = slope * distances[at] + trials * (rate * distances[at] - log_odds[at]);
                let squares = changes[at].powi(2) * (1.0 + gains[at]) - moved[at].powi(2);
                fit + 0.5 * (squares / self.variances[at].max(1e-20) - log_gains[at])
            });
            self.variances = from_fn(|at| self.variances[at] / (1.0 + gains[at]));
            return log_likelihoods;
        }
    }

    /// A rung's distance from the still one, and what it adds to the second moment about that.
    #[inline]
    pub(super) fn moments(&self, rung: usize) -> (f32, f32) {
        let distance = self.means[rung] - self.means[STILL];
        let doubt = self.variances[rung] - self.variances[STILL];
        (distance, doubt + distance * distance)
    }

    pub(super) fn serve_moments(&mut self, mean: f32, square: f32) {
        let variance = (square - mean * mean).max(0.0);
        self.shift = Shift { mean, variance };
    }

    /// Brings `shift` up to date with the rungs and their weights.
    pub(super) fn serve(&mut self, ladder: &Ladder) {
        let mean = ladder.mean(|rung| self.moments(rung).0);
        self.serve_moments(mean, ladder.mean(|rung| self.moments(rung).1));
    }
}
