//! Arms' values from their counts.
//!
//! A rate's prior is a weak beta around the arms' usual rate, so its posterior is a beta. It is
//! integrated on a grid, since a pool's 64 draws would give a chance of being best only to within
//! about 0.1.

use pgts_decide::tuning::TUNING;

use super::verdict::{ComparedArm, Contrast, TAIL};
use super::worth::Worth;
use crate::decide::RewardSums;
use crate::posterior::sigmoid;
use crate::schema::Arm;
use crate::settings::Outcome;

/// A grid reaches this many standard deviations each way. A beta's log odds have longer tails than
/// a normal.
const BETA_REACH: f64 = 7.0;
const NORMAL_REACH: f64 = 6.0;

/// Points in each arm's grid. They put a chance of being best within about 0.002.
const POINTS: usize = 1000;

pub(super) struct Posterior {
    successes: f64,
    trials: f64,
    /// The mean of the rate's prior.
    guess: f64,
    /// From the rate to the value. Its factor includes the mean reward above 0.
    worth: Worth,
    /// The mean square of such a reward over its squared mean. It is 1 for a rate.
    spread: f64,
}

/// Each grid has an arm's values in rising order, each with its probability.
pub(super) fn figures(
    arms: &[Arm],
    grids: Vec<Vec<(f64, f64)>>,
    rates: &[f64],
    trials: &[f64],
) -> Vec<ComparedArm> {
    let (chances, best) = chances_best(&grids);
    let compared = |at: usize| {
        let grid = &grids[at];
        let value = grid.iter().map(|(value, mass)| value * mass).sum();
        ComparedArm {
            arm: arms[at].id().into(),
            rate: rates[at],
            value,
            value_low: quantile(grid, TAIL),
            value_high: quantile(grid, 1.0 - TAIL),
            chance_best: chances[at],
            expected_loss: (best - value).max(0.0),
            trials: trials[at],
        }
    };
    (0..arms.len()).map(compared).collect()
}

/// The mean of the arms' rates, in which an arm with few trials counts for little.
fn usual_rate(records: &[RewardSums]) -> f64 {
    let (mut rates, mut weights, mut trials) = (0.0, 0.0, 0.0);
    for record in records {
        let padded = record.trials + TUNING.verdicts.block_trials;
        rates += record.successes / padded;
        (weights, trials) = (weights + record.trials / padded, trials + record.trials);
    }
    let least = (trials + 2.0).recip().max(f64::EPSILON);
    (rates / weights.max(f64::MIN_POSITIVE)).clamp(least, 1.0 - least)
}

/// The mean of an arm's prior. It gives way to an arm that has shown itself to be unlike the rest.
fn guess(usual: f64, record: &RewardSums) -> f64 {
    let shown = |count: f64| ((count - 2.0).max(0.0) / record.trials.max(1.0)).min(0.5);
    let (least, most) = (
        shown(record.successes),
        1.0 - shown(record.trials - record.successes),
    );
    usual.clamp(least, most)
}

impl Posterior {
    pub fn of_each(records: &[RewardSums], worths: &[Worth], outcome: Outcome) -> Vec<Self> {
        let sum = |part: &dyn Fn(&RewardSums) -> f64| {
            records
                .iter()
                .filter(|record| record.total > 0.0)
                .map(part)
                .sum::<f64>()
        };
        let spread_of = |record: &RewardSums| {
            (record.total_of_squares / record.total / record.total * record.successes).max(1.0)
        };
        let count = sum(&|record| record.successes);
        let usual_size = if count > 0.0 {
            sum(&|record| record.total) / count
        } else {
            1.0
        };
        // An arm that has not had its large amounts yet looks steadier than it is, so none is taken as
        // steadier than all together.
        let spreads = sum(&|record| record.successes * spread_of(record));
        let usual_spread = (spreads
            + TUNING.verdicts.guessed_amounts * TUNING.verdicts.usual_spread)
            / (count + TUNING.verdicts.guessed_amounts);
        let usual_rate = usual_rate(records);
        let posterior = |(worth, record): (&Worth, &RewardSums)| {
            let (size, spread) = match outcome {
                Outcome::Rate => (1.0, 1.0),
                Outcome::Amount if record.total > 0.0 => (
                    (record.total + usual_size) / (record.successes + 1.0),
                    spread_of(record).max(usual_spread),
                ),
                _ => (usual_size, usual_spread),
            };
            Self {
                successes: record.successes.min(record.trials),
                trials: record.trials,
                guess: guess(usual_rate, record),
                worth: Worth {
                    factor: size * worth.factor,
                    ..*worth
                },
                spread,
            }
        };
        worths.iter().zip(records).map(posterior).collect()
    }

    /// The beta's two counts. The prior adds 1 to the smaller.
    pub fn shape(&self) -> (f64, f64) {
        let strength = self.guess.min(1.0 - self.guess).recip();
        let failures = self.trials - self.successes;
        (
            self.successes + strength * self.guess,
            failures + strength * (1.0 - self.guess),
        )
    }

    pub fn rate(&self) -> f64 {
        let (a, b) = self.shape();
        a / (a + b)
    }

    /// How many rewards of one size would say as much as the arm's own.
    pub fn rewards(&self) -> f64 {
        self.successes / self.spread
    }

    /// The mean of the rate times the worth's factor, and its variance over its square.
    pub fn moments(&self) -> (f64, f64) {
        let (a, b) = self.shape();
        let variance = b / a / (a + b + 1.0) + (self.spread - 1.0) / a;
        (self.worth.factor * self.rate(), variance)
    }

    pub fn grid(&self) -> Vec<(f64, f64)> {
        let ((a, b), rate) = (self.shape(), self.rate());
        if self.spread != 1.0 {
            // A log-normal, with the mean and variance of a rate times a size.
            let variance = self.moments().1.ln_1p();
            let factor = |z: f64| (z * variance.sqrt() - variance / 2.0).exp();
            return normal_grid(|z| self.worth.times(rate * factor(z)));
        }
        // The beta, over its log odds and relative to its mode.
        let mode = (a / b).ln();
        grid(BETA_REACH * (a.recip() + b.recip()).sqrt(), |step| {
            let log_mass = a * step - (a + b) * (rate * step.exp_m1()).ln_1p();
            (self.worth.times(sigmoid(mode + step)), log_mass.exp())
        })
    }

    /// The variance is what it would be if the two were equal, as in a score test. An arm's own
    /// would be 0 until it had a reward, so that counts only if they `may_differ`, and it is larger.
    pub fn against(&self, other: &Self, may_differ: bool) -> Contrast {
        let both = [self, other];
        let values = both.map(|arm| arm.worth.times(arm.successes / arm.trials));
        let factor = |arm: &Self| arm.worth.factor.max(1e-100);
        let [mine, theirs] = both.map(|arm| arm.trials / factor(arm));
        let common = (mine * values[0] + theirs * values[1]) / (mine + theirs);
        let variance = |arm: &Self| {
            let spread = arm.spread
                + (arm.spread - 1.0) * TUNING.verdicts.unseen_spread / (arm.successes + 1.0).sqrt();
            let at = |rate: f64| (rate * (spread - rate)).max(arm.trials.recip());
            let own = f64::from(may_differ) * at(arm.successes / arm.trials);
            arm.worth.factor.powi(2) * at((common - arm.worth.offset) / factor(arm)).max(own)
                / arm.trials
        };
        Contrast {
            difference: values[0] - values[1],
            variance: variance(self) + variance(other),
            unit: f64::midpoint(
                values[0] - self.worth.offset,
                values[1] - other.worth.offset,
            ),
        }
    }
}

/// `point` gives the value and the density at a step, which is within `reach` of 0.
fn grid(reach: f64, point: impl Fn(f64) -> (f64, f64)) -> Vec<(f64, f64)> {
    let steps = (0..POINTS).map(|at| (2 * at + 1) as f64 / POINTS as f64 - 1.0);
    let mut grid: Vec<_> = steps.map(|step| point(step * reach)).collect();
    let total: f64 = grid.iter().map(|point| point.1).sum();
    grid.iter_mut().for_each(|point| point.1 /= total);
    grid
}

/// Of a value that rises with a standard normal.
pub(super) fn normal_grid(value: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    grid(NORMAL_REACH, |z| (value(z), (-z * z / 2.0).exp()))
}

fn quantile(grid: &[(f64, f64)], share: f64) -> f64 {
    let mut below = 0.0;
    let reached = grid.iter().find(|(_, mass)| {
        below += mass;
        below >= share
    });
    reached.unwrap_or(&grid[grid.len() - 1]).0
}

/// Each arm's chance of the highest value, and that value's mean. It sweeps down from the top,
/// keeping the chance that every arm is at or below the point.
fn chances_best(grids: &[Vec<(f64, f64)>]) -> (Vec<f64>, f64) {
    let points = grids
        .iter()
        .enumerate()
        .flat_map(|(arm, grid)| grid.iter().map(move |&(value, mass)| (value, mass, arm)));
    let mut points: Vec<_> = points.collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut chances, mut below) = (vec![0.0; grids.len()], vec![1.0f64; grids.len()]);
    let (mut all_below, mut best) = (1.0, 0.0);
    for tied in points.chunk_by(|a, b| a.0 == b.0).rev() {
        let (before, mass) = (all_below, tied.iter().map(|point| point.1).sum::<f64>());
        for &(_, mass, arm) in tied {
            let rest = (below[arm] - mass).max(0.0);
            all_below *= if rest > 0.0 { rest / below[arm] } else { 0.0 };
            below[arm] = rest;
        }
        for point in tied.iter().filter(|point| point.1 > 0.0) {
            chances[point.2] += (before - all_below) * point.1 / mass;
        }
        best += (before - all_below) * tied[0].0;
    }
    chances
        .iter_mut()
        .for_each(|chance| *chance = chance.min(1.0));
    (chances, best)
}
