//! A root U of an approximate posterior precision UᵀU: dense on the head, and diagonal on the tail.

use std::ops::Range;

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::lanes::{Lanes, level};
use super::root::Root;
use super::sparse::{Entry, Sparse, Wide, dot};

/// A pivot this small beside its diagonal entry has lost nearly all its digits.
const SMALLEST_PIVOT: f64 = 1e-13;

const STRIP: usize = 16;

/// A symmetric matrix's upper triangle, in rows that are padded to whole strips.
#[derive(Clone, Debug, Default)]
pub(super) struct Triangle {
    pub order: usize,
    stride: usize,
    values: Vec<f64>,
}

impl Triangle {
    pub fn zeros(order: usize) -> Self {
        let stride = order.next_multiple_of(STRIP);
        Self {
            order,
            stride,
            values: vec![0.0; order * stride],
        }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.values[i * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.values[i * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn add(&mut self, i: usize, j: usize, value: f64) {
        self.values[i.min(j) * self.stride + i.max(j)] += value;
    }

    /// Adds `weight` x xᵀ. `dense` is x written out, padded as a row is.
    #[inline(always)]
    pub fn add_outer<S: Simd>(&mut self, simd: S, weight: f64, x: &[Entry], dense: &[f64]) {
        for entry in x {
            let (first, factor) = (entry.at() / 8 * 8, weight * f64::from(entry.value));
            let sums = self.row_mut(entry.at())[first..].chunks_exact_mut(8);
            for (sum, x) in sums.zip(dense[first..].chunks_exact(8)) {
                f64x8::from_slice(simd, x)
                    .mul_add(factor, f64x8::from_slice(simd, sum))
                    .store_slice(sum);
            }
        }
    }

    pub fn padded(&self) -> Vec<f64> {
        vec![0.0; self.stride]
    }

    /// Adds the rows from `first` on, times `factors`, to `sum` from its column `from` on.
    pub fn combine(&self, first: usize, factors: &[f64], from: usize, sum: &mut [f64]) {
        let rows = &self.values[first * self.stride..];
        dispatch!(level(), simd => add_rows(simd, rows, factors, from..self.stride, sum));
    }

    /// Adds the rows before row `i`, which end at their diagonals, times `factors` to it.
    pub fn combine_earlier(&mut self, i: usize, factors: &[f64]) {
        let (rows, rest) = self.values.split_at_mut(i * self.stride);
        dispatch!(level(), simd => add_rows(simd, rows, factors, 0..i, &mut rest[..self.stride]));
    }
}

/// `sum += Σ factor * row`, on the whole strips that cover `columns`.
#[inline(always)]
fn add_rows<S: Simd>(
    simd: S,
    rows: &[f64],
    factors: &[f64],
    columns: Range<usize>,
    sum: &mut [f64],
) {
    let stride = sum.len();
    for first in (columns.start / STRIP * STRIP..columns.end).step_by(STRIP) {
        let (strip, zero) = (&mut sum[first..first + STRIP], f64x8::splat(simd, 0.0));
        let mut sums = [
            f64x8::from_slice(simd, &strip[..8]),
            f64x8::from_slice(simd, &strip[8..]),
            zero,
            zero,
        ];
        for (row, &factor) in rows.chunks_exact(stride).zip(factors) {
            let row = &row[first..first + STRIP];
            // Two pairs of sums take turns, which hides the latency of the multiply-add.
            sums = [
                sums[2],
                sums[3],
                f64x8::from_slice(simd, &row[..8]).mul_add(factor, sums[0]),
                f64x8::from_slice(simd, &row[8..]).mul_add(factor, sums[1]),
            ];
        }
        (sums[0] + sums[2]).store_slice(&mut strip[..8]);
        (sums[1] + sums[3]).store_slice(&mut strip[8..]);
    }
}

/// Cholesky's method on the first `floors.len()` rows, which become U's. The other rows become
/// their Schur complement. A pivot is at least its floor; with a floor of 0, a lost one is dropped.
pub(super) fn eliminate(matrix: &mut Triangle, floors: &[f64]) {
    let (stride, mut factors) = (matrix.stride, Vec::with_capacity(floors.len()));
    dispatch!(level(), simd => for i in 0..matrix.order {
        let (done, rest) = matrix.values.split_at_mut(i * stride);
        let (done, row) = (&done[..i.min(floors.len()) * stride], &mut rest[..stride]);
        let smallest = SMALLEST_PIVOT * row[i];
        factors.clear();
        factors.extend(done.chunks_exact(stride).map(|earlier| -earlier[i]));
        add_rows(simd, done, &factors, i..stride, row);
        row[..i].fill(0.0);
        if let Some(&floor) = floors.get(i) {
            let is_lost = row[i] <= smallest;
            let root = row[i].max(floor).max(smallest).sqrt();
            let factor = if is_lost { 0.0 } else { root.recip() };
            row[i..].iter_mut().for_each(|value| *value *= factor);
            row[i] = if is_lost && floor == 0.0 { 0.0 } else { root };
        }
    });
}

#[derive(Clone, Debug, Default)]
pub(super) struct Metric {
    /// U's diagonal.
    pub roots: Vec<f32>,
    /// The head's coefficients, in the order of elimination.
    pub head: Vec<u32>,
    /// For each of those, its row and its column of U, without the diagonal.
    upper: Sparse,
    lower: Sparse,
    tail: Vec<u32>,
}

impl Metric {
    /// `factored` starts with the head's rows of U. `precisions` is read for the tail.
    pub fn new(head: Vec<u32>, factored: &Triangle, precisions: &[f64]) -> Self {
        let count = head.len();
        let mut roots: Vec<f32> = precisions
            .iter()
            .map(|precision| precision.sqrt() as f32)
            .collect();
        let mut is_tail = vec![true; roots.len()];
        let [mut upper, mut lower] =
            [(); 2].map(|()| Sparse::with_capacity(count, count * count / 2));
        for (i, &coefficient) in head.iter().enumerate() {
            let row = factored.row(i);
            (roots[coefficient as usize], is_tail[coefficient as usize]) = (row[i] as f32, false);
            let later = head[i + 1..].iter().zip(&row[i + 1..]);
            upper
                .entries
                .extend(later.map(|(&other, &value)| Entry::new(other, value as f32)));
            let earlier = head[..i]
                .iter()
                .zip(factored.values[i..].iter().step_by(factored.stride));
            lower
                .entries
                .extend(earlier.map(|(&other, &value)| Entry::new(other, value as f32)));
            upper.end_row();
            lower.end_row();
        }
        let tail = (0..roots.len() as u32)
            .filter(|&j| is_tail[j as usize])
            .collect();
        Self {
            roots,
            head,
            upper,
            lower,
            tail,
        }
    }

    pub fn into_root(self) -> Root {
        Root {
            diagonal: self.roots,
            head: self.head,
            upper: self.upper.entries.iter().map(|entry| entry.value).collect(),
        }
    }

    /// x ← U x
    pub fn multiply(&self, x: &mut [Lanes]) {
        dispatch!(level(), simd => {
            for (i, &j) in self.head.iter().enumerate() {
                let j = j as usize;
                Wide::dot(simd, self.upper.row(i), x).plus(self.roots[j], &x[j]).store(&mut x[j]);
            }
            for &j in &self.tail {
                Wide::load(simd, &x[j as usize]).times(self.roots[j as usize]).store(&mut x[j as usize]);
            }
        });
    }

    /// x ← U⁻¹x
    pub fn solve(&self, x: &mut [Lanes]) {
        self.substitute(&self.upper, true, x);
    }

    /// x ← U⁻ᵀx
    pub fn solve_transposed(&self, x: &mut [Lanes]) {
        self.substitute(&self.lower, false, x);
    }

    fn order(&self, backward: bool) -> impl Iterator<Item = (usize, usize)> {
        let count = self.head.len();
        let rows = (0..count).map(move |i| if backward { count - 1 - i } else { i });
        rows.map(|i| (i, self.head[i] as usize))
    }

    fn substitute(&self, triangle: &Sparse, backward: bool, x: &mut [Lanes]) {
        dispatch!(level(), simd => {
            for (i, j) in self.order(backward) {
                let sum = Wide::long_dot(simd, triangle.row(i), x);
                sum.plus(-1.0, &x[j]).times(-self.roots[j].recip()).store(&mut x[j]);
            }
            for &j in &self.tail {
                Wide::load(simd, &x[j as usize]).times(self.roots[j as usize].recip()).store(&mut x[j as usize]);
            }
        });
    }

    /// As [`solve`](Self::solve) or, if `transposed`, its partner, for one vector.
    pub fn solve_one(&self, transposed: bool, x: &mut [f64]) {
        let triangle = if transposed { &self.lower } else { &self.upper };
        for (i, j) in self.order(!transposed) {
            x[j] = (x[j] - dot(triangle.row(i), x)) / f64::from(self.roots[j]);
        }
        for &j in &self.tail {
            x[j as usize] /= f64::from(self.roots[j as usize]);
        }
    }
}
