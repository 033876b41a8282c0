//! The logistic likelihood of every chain, as a remainder beyond its tangent at the centre.
//!
//! For a row with rate p at the centre and a chain whose score is d away, the remainder is
//! -n (ln(1 + p (eᵈ - 1)) - p d). It stays small however many trials the row has.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use pgts_decide::lanes::{FAR, exp_m1, ln_1p, ln_sigmoid};

use super::lanes::{LANES, LaneSums, Lanes, level};
use super::sparse::{Sparse, Wide};

/// So many rows are summed in single precision before they join the total, which keeps its digits.
const SUMMED: usize = 64;

/// A row at the centre, turned so that its rate is at most a half and keeps its digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tangent {
    pub rate: f32,
    /// -1 if successes and failures have changed places.
    pub sign: f32,
    pub trials: f32,
}

/// What one more row says, given each chain's score of it: the slope that would move the scores' mean
/// to their mean weighted by its likelihood, and its information, in units of their precision.
#[inline(always)]
pub(crate) fn surprise<S: Simd>(scores: Wide<S>, successes: f32, trials: f32) -> (f32, f32) {
    let mean_of = |[a, b, c, d]: [f32x16<S>; 4]| ((a + b) + (c + d)).reduce_sum() / LANES as f32;
    let (mean, mut logs, mut distances) = (mean_of(scores.0), scores.0, scores.0);
    for part in 0..4 {
        logs[part] = ln_sigmoid(-scores.0[part]).mul_add(trials, scores.0[part] * successes);
        distances[part] -= mean;
    }
    let top = logs[0].max(logs[1]).max(logs[2].max(logs[3])).reduce_max();
    let (mut weights, mut moves, mut squares) = (logs, logs, logs);
    for part in 0..4 {
        let growth = exp_m1(logs[part] - top);
        (weights[part], moves[part]) = (growth + 1.0, growth * distances[part]);
        squares[part] = distances[part] * distances[part];
    }
    let variance = mean_of(squares).max(1e-12);
    let slope = mean_of(moves) / mean_of(weights) / variance;
    let expected = trials / (2.0 + 2.0 * mean.cosh());
    (slope, 0.5 * variance * (slope * slope + expected))
}

/// The rows of one block, at its centre.
#[derive(Clone, Copy)]
pub(super) struct Likelihood<'a> {
    pub rows: &'a Sparse,
    pub tangents: &'a [Tangent],
}

impl Likelihood<'_> {
    /// The remainder of the log likelihood, for each chain's distance `beta` from the centre.
    pub fn value(self, range: Range<usize>, beta: &[Lanes]) -> LaneSums {
        let mut total = LaneSums::ZERO;
        dispatch!(level(), simd => for first in range.clone().step_by(SUMMED) {
            let mut sum = Wide::splat(simd, 0.0);
            for i in first..range.end.min(first + SUMMED) {
                let Tangent { rate, sign, trials } = self.tangents[i];
                let scores = Wide::dot(simd, self.rows.row(i), beta);
                for part in 0..4 {
                    let d = scores.0[part] * sign;
                    let rise = ln_1p(exp_m1(d) * rate) + (d - FAR).max(0.0);
                    sum.0[part] = d.mul_add(-rate, rise).mul_add(trials, sum.0[part]);
                }
            }
            let mut part = Lanes::ZERO;
            sum.store(&mut part);
            total.add(-1.0, &part);
        });
        total
    }

    /// Adds the remainder's gradient.
    pub fn add_gradient(self, range: Range<usize>, beta: &[Lanes], gradient: &mut [Lanes]) {
        dispatch!(level(), simd => for i in range {
            let (Tangent { rate, sign, trials }, row) = (self.tangents[i], self.rows.row(i));
            let mut values = Wide::dot(simd, row, beta);
            let factor = -sign * trials * rate * (1.0 - rate);
            for part in 0..4 {
                let growth = exp_m1(values.0[part] * sign);
                values.0[part] = growth * factor / growth.mul_add(rate, 1.0);
            }
            values.scatter(row, gradient);
        });
    }

    /// For each row, adds the chains' means of the remainder's slope, of n p (1 - p) and of d².
    pub fn add_moments(self, first: usize, beta: &[Lanes], share: f32, sums: &mut [[f32; 3]]) {
        let share = share / LANES as f32;
        dispatch!(level(), simd => for (i, sums) in (first..).zip(sums) {
            let Tangent { rate, sign, trials } = self.tangents[i];
            let scores = Wide::dot(simd, self.rows.row(i), beta);
            let [mut slope, mut bend, mut square] = [f32x16::splat(simd, 0.0); 3];
            for part in 0..4 {
                let growth = exp_m1(scores.0[part] * sign);
                let inverse = f32x16::splat(simd, 1.0) / growth.mul_add(rate, 1.0);
                slope = growth.mul_add(inverse, slope);
                bend = ((growth + 1.0) * inverse).mul_add(inverse, bend);
                square = scores.0[part].mul_add(scores.0[part], square);
            }
            let factor = share * trials * rate * (1.0 - rate);
            sums[0] -= sign * factor * slope.reduce_sum();
            sums[1] += factor * bend.reduce_sum();
            sums[2] += share * square.reduce_sum();
        });
    }
}
