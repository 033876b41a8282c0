//! A vector's frame: the projection on its leading principal components.

use fearless_simd::dispatch;

use crate::error::Result;
use crate::lanes::{Entry, LANES, Lanes, Noise, Wide};
use crate::random::stream;
use crate::stored::{Stored, are_lanes, form, stored};
use crate::tuning::TUNING;

/// A projection is cut back to this many times the usual length.
const LONGEST: f32 = 5.0;

#[derive(Clone, Debug)]
pub struct Projection {
    pub mean: Vec<f32>,
    /// For each number of the vector, its weight in each component. The projection's mean square is 1.
    pub basis: Vec<Lanes>,
    pub columns: Vec<u32>,
}

fn project(values: impl Iterator<Item = f32>, basis: &[Lanes]) -> Lanes {
    let mut projection = Lanes::ZERO;
    dispatch!(pgts_simd::level(), simd => {
        let mut sums = [Wide::splat(simd, 0.0); 2];
        for (value, weights) in values.zip(basis) {
            sums = [sums[1], sums[0].plus(value, weights)];
        }
        sums[0].plus_wide(1.0, sums[1]).store(&mut projection);
    });
    projection
}

/// Gram and Schmidt's method on the lanes. Returns how many of the first `wanted` are independent.
fn orthonormalise(basis: &mut [Lanes], wanted: usize) -> usize {
    let length = |basis: &[Lanes], lane: usize| {
        basis
            .iter()
            .map(|row| f64::from(row.0[lane]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let largest = length(basis, 0);
    for lane in 0..wanted {
        let size = length(basis, lane);
        if size <= 1e-4 * largest {
            return lane;
        }
        basis.iter_mut().for_each(|row| row.0[lane] /= size as f32);
        let mut overlaps = project(basis.iter().map(|row| row.0[lane]), basis);
        overlaps.0[..=lane].fill(0.0);
        dispatch!(pgts_simd::level(), _ => for row in basis.iter_mut() {
            *row = *row - overlaps * row.0[lane];
        });
    }
    wanted
}

impl Projection {
    /// By subspace iteration, with no columns yet. Also returns the number of components.
    pub fn fit(sample: &[&[u32]], most: usize) -> (Self, usize) {
        let length = sample[0].len();
        let sample = sample.iter().filter(|bits| bits.len() == length);
        let mut rows: Vec<Vec<f32>> = sample
            .map(|bits| bits.iter().copied().map(f32::from_bits).collect())
            .collect();
        let square = |row: &[f32]| row.iter().map(|x| f64::from(*x).powi(2)).sum::<f64>();
        let mut squares: Vec<f64> = rows
            .iter()
            .map(|row| square(row))
            .filter(|&square| square > 0.0)
            .collect();
        squares.sort_by(f64::total_cmp);
        let usual = squares
            .get(squares.len().saturating_sub(1) / 2)
            .copied()
            .unwrap_or(1.0);
        rows.retain(|row| square(row) <= TUNING.frames.wild_square * usual);

        let count = rows.len() as f32;
        let mean: Vec<f32> = (0..length)
            .map(|at| rows.iter().map(|row| row[at]).sum::<f32>() / count)
            .collect();
        rows.iter_mut()
            .for_each(|row| row.iter_mut().zip(&mean).for_each(|(x, mean)| *x -= mean));
        let spread = (rows.iter().map(|row| square(row)).sum::<f64>() / f64::from(count)).sqrt();
        let mut basis = vec![Lanes::ZERO; length];
        if spread <= (1e-6 * usual.sqrt()).max(1e-18) {
            return (
                Self {
                    mean,
                    basis,
                    columns: Vec::new(),
                },
                0,
            );
        }
        rows.iter_mut().flatten().for_each(|x| *x /= spread as f32);

        Noise::new(&mut stream(0, 0)).fill(pgts_simd::level(), &mut basis);
        let mut components = most.min(LANES).min(length).min(rows.len() - 1);
        for _ in 0..TUNING.frames.iterations {
            let mut next = vec![Lanes::ZERO; length];
            for row in &rows {
                let projection = project(row.iter().copied(), &basis);
                dispatch!(pgts_simd::level(), simd => for (sum, &x) in next.iter_mut().zip(row) {
                    Wide::load(simd, &projection).add_to(x, sum);
                });
            }
            components = orthonormalise(&mut next, components);
            next.iter_mut()
                .for_each(|row| row.0[components..].fill(0.0));
            basis = next;
        }
        let kept = rows
            .iter()
            .map(|row| square(&project(row.iter().copied(), &basis).0))
            .sum::<f64>();
        let gain = (f64::from(count) / kept).sqrt() / spread;
        basis.iter_mut().for_each(|row| *row = *row * gain as f32);
        (
            Self {
                mean,
                basis,
                columns: Vec::new(),
            },
            components,
        )
    }

    /// The sum over some vectors of the squared distance from each to what its columns say of it.
    fn loss(&self, sample: &[&[u32]]) -> f64 {
        let gain: f32 = self.basis.iter().map(|row| row.0[0] * row.0[0]).sum();
        let losses = sample.iter().map(|values| {
            let (projection, factor) = self.project(values);
            let kept = (2.0 - factor) * factor * (projection * projection).mean() * LANES as f32;
            let whole: f32 = self.centred(values).map(|x| x * x).sum();
            f64::from(whole - kept / gain.max(f32::MIN_POSITIVE))
        });
        // A few wild vectors must not decide it.
        let mut losses: Vec<f64> = losses.collect();
        losses.sort_by(f64::total_cmp);
        losses[..losses.len() - losses.len() / 50].iter().sum()
    }

    /// Whether a new projection would keep much more of these vectors, as after new kinds of item
    /// or visitor have come.
    pub fn is_outdated(&self, sample: &[&[u32]]) -> bool {
        // Any fit flatters its own sample, so others judge it, unless this one has room to spare.
        let half = |first: usize| sample.iter().skip(first).step_by(2).copied().collect();
        let is_full = self.columns.len() >= TUNING.frames.components.min(self.mean.len());
        let (fitted, judged): (Vec<_>, Vec<_>) = match is_full && sample.len() >= 4 {
            true => (half(0), half(1)),
            false => (sample.to_vec(), sample.to_vec()),
        };
        let (mut new, _) = Self::fit(&fitted, TUNING.frames.components);
        let gain = self.loss(&judged) - new.loss(&judged);
        new.basis.fill(Lanes::ZERO);
        let spread = new.loss(&judged);
        spread > 0.0 && gain > TUNING.frames.missed_variance * spread
    }

    /// Whether a projection that was read is safe to use.
    pub fn is_valid(&self) -> bool {
        (1..=LANES).contains(&self.columns.len())
            && self.mean.len() == self.basis.len()
            && self.mean.iter().all(|x| x.is_finite())
            && are_lanes(&self.basis, f32::MAX)
    }

    fn centred(&self, values: &[u32]) -> impl Iterator<Item = f32> {
        let both = values.iter().zip(&self.mean);
        both.map(|(&bits, mean)| f32::from_bits(bits) - mean)
    }

    /// A vector's components, and the factor that cuts them back. It is 0 if they are not finite.
    fn project(&self, values: &[u32]) -> (Lanes, f32) {
        let projection = project(self.centred(values), &self.basis);
        let length = ((projection * projection).mean() * LANES as f32).sqrt();
        (
            projection,
            if length.is_finite() {
                (LONGEST / length).min(1.0)
            } else {
                0.0
            },
        )
    }

    pub fn encode(&self, values: &[u32], cells: &mut Vec<Entry>) {
        let (projection, factor) = self.project(values);
        if factor > 0.0 {
            let components = self.columns.iter().zip(projection.0);
            cells.extend(components.map(|(&column, x)| Entry::new(column, factor * x)));
        }
    }
}

stored! {
    Projection as form::Projection { mean, basis, columns }
}
