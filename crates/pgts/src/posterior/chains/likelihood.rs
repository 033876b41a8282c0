//! The logistic likelihood of every chain, as a remainder beyond its tangent at the centre.
//!
//! For a row with rate p at the centre and a chain whose score is d away, the remainder is
//! -n (ln(1 + p (eᵈ - 1)) - p d). It stays small however many trials the row has.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::lanes::{LANES, Lanes, Sums, level};
use super::sparse::{Sparse, Wide};

/// Adding this to a small number rounds it to an integer, which lands in the low bits.
const ROUNDER: f32 = (3_u32 << 22) as f32;

/// Beyond this distance the remainder is a straight line.
const FAR: f32 = 60.0;

/// A row at the centre, turned so that its rate is at most a half and keeps its digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tangent {
    pub rate: f32,
    /// -1 if successes and failures have changed places.
    pub sign: f32,
    pub trials: f32,
}

#[inline(always)]
fn exp_m1<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let x = x.max(-FAR).min(FAR);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-0.693_359_4, x));
    let series = r
        .mul_add(1.393_364_4e-3, 8.363_179e-3)
        .mul_add(r, 4.166_646_6e-2);
    let series = series.mul_add(r, 0.166_665_76).mul_add(r, 0.5);
    let scale = f32x16::from_bits((rounded.to_bits() + 127) << 23);
    series.mul_add(r * r, r).mul_add(scale, scale - 1.0)
}

/// x as 2ⁿ (1 + f), with 1 + f between √½ and √2.
#[inline(always)]
fn split<S: Simd>(x: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let shifted = x.to_bits() + (1.0f32.to_bits() - FRAC_1_SQRT_2.to_bits());
    let n = f32x16::from_bits((shifted >> 23) | ROUNDER.to_bits()) - (ROUNDER + 127.0);
    let f = f32x16::from_bits((shifted & ((1 << 23) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    (n, f)
}

/// ln(2ⁿ (1 + f)), by the series of 2 atanh(s).
#[inline(always)]
fn ln_of_parts<S: Simd>(n: f32x16<S>, f: f32x16<S>) -> f32x16<S> {
    let s = f / (f + 2.0);
    let square = s * s;
    let series = square
        .mul_add(0.298_717_3, 0.399_775_4)
        .mul_add(square, 0.666_667_8);
    n.mul_add(LN_2, s.mul_add(series.mul_sub(square, f), f))
}

#[inline(always)]
pub(super) fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (n, f) = split(x);
    ln_of_parts(n, f)
}

#[inline(always)]
fn ln_1p<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (n, f) = split(x + 1.0);
    ln_of_parts(n, n.simd_eq(0.0).select(x, f))
}

/// The logarithm of the logistic function.
#[inline(always)]
pub(crate) fn ln_sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    x.min(0.0) - ln_1p(exp_m1(-x.abs()) + 1.0)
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
    pub fn value(self, range: Range<usize>, beta: &[Lanes]) -> Sums {
        let mut total = Sums::ZERO;
        dispatch!(level(), simd => for first in range.clone().step_by(64) {
            let mut sum = Wide::splat(simd, 0.0);
            for i in first..range.end.min(first + 64) {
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
