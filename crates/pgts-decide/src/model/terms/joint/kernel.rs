//! A kernel: visitors who are alike in all their features have similar scores.
//!
//! Its cells are landmarks, the centres of k-means. A row is shared among its nearest few, by how
//! much nearer each is than the first that is left out. So the term is continuous, and a row has
//! few entries however many landmarks there are.

use fearless_simd::{dispatch, prelude::*};

use super::inputs::{Inputs, Point};
use super::sample::Sample;
use super::{Shape, family};
use crate::error::{Result, ensure};
use crate::lanes::{Entry, LANES, Lanes, Wide};
use crate::linalg::{add_scaled, dot, scale};
use crate::model::{Family, MeanSquare, Vocabulary};
use crate::stored::{Stored, are_lanes, form};
use crate::tuning::TUNING;

/// A row is shared among this many landmarks.
const NEAREST: usize = 7;

const MOST_LANDMARKS: usize = 8 * LANES;

/// The nearness of a lane that has no landmark.
const FAR: f32 = -1e20;

/// With the metric M, the squared distance from x to a landmark c is xᵀMx - 2 (xᵀMc - ½ cᵀMc).
/// The bracket is its nearness, which is linear in x, and the rest is the same for all landmarks.
#[derive(Clone, Debug)]
pub struct Kernel {
    count: usize,
    inputs: usize,
    /// For each group of 64 landmarks: Mc for each input, and then -½ cᵀMc.
    weights: Vec<Lanes>,
}

/// The inverse of the metric, as its Cholesky factor: the inputs' covariance plus a diagonal.
///
/// So features that repeat each other count once, and small differences between them show. The
/// diagonal is larger for a feature that matters less, which then counts for less.
struct Metric(Vec<Vec<f64>>);

impl Metric {
    fn new(sample: &Sample, rows: &[u32]) -> Self {
        let (width, share) = (sample.width(), (rows.len() as f64).recip());
        let mut lower: Vec<Vec<f64>> = (1..=width).map(|length| vec![0.0; length]).collect();
        let (mut mean, mut x) = (vec![0.0; width], Vec::new());
        for &row in rows {
            x.clear();
            x.extend(sample.values(row).iter().copied().map(f64::from));
            add_scaled(&mut mean, share, &x);
            for (line, &value) in lower.iter_mut().zip(&x).filter(|both| *both.1 != 0.0) {
                add_scaled(line, share * value, &x);
            }
        }
        for (line, &value) in lower.iter_mut().zip(&mean) {
            add_scaled(line, -value, &mean);
        }
        let usual = crate::linalg::mean(&sample.relevance);
        let weight = |at: usize| (sample.relevance[at] / usual).powf(TUNING.joint.relevance_power);
        let spread = (0..width).map(|at| weight(at) * lower[at][at]).sum::<f64>() / width as f64;
        for i in 0..width {
            let (done, [line, ..]) = lower.split_at_mut(i) else {
                break;
            };
            let ridge = (TUNING.joint.metric_ridge * spread / weight(i)).clamp(1e-6, 1e6);
            for (j, earlier) in done.iter().enumerate() {
                line[j] = (line[j] - dot(&line[..j], &earlier[..j])) / earlier[j];
            }
            line[i] = ((line[i] - dot(&line[..i], &line[..i])).max(0.0) + ridge).sqrt();
        }
        Self(lower)
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let mut x = x.to_vec();
        for (i, line) in self.0.iter().enumerate() {
            x[i] = (x[i] - dot(&line[..i], &x[..i])) / line[i];
        }
        for (i, line) in self.0.iter().enumerate().rev() {
            x[i] /= line[i];
            let value = x[i];
            add_scaled(&mut x[..i], -value, &line[..i]);
        }
        x
    }
}

impl Kernel {
    fn at(landmarks: &[Vec<f64>], metric: &Metric) -> Self {
        let (count, inputs) = (landmarks.len(), metric.0.len());
        let mut weights = vec![Lanes::ZERO; count.div_ceil(LANES) * (inputs + 1)];
        if let Some(last) = weights.last_mut() {
            last.0.fill(FAR);
        }
        for (at, landmark) in landmarks.iter().enumerate() {
            let mut line = metric.times(landmark);
            line.push(-0.5 * dot(&line, landmark));
            for (lanes, value) in weights[at / LANES * (inputs + 1)..].iter_mut().zip(line) {
                lanes.0[at % LANES] = value as f32;
            }
        }
        Self {
            count,
            inputs,
            weights,
        }
    }

    /// The `N` nearest landmarks with their nearness, nearest first.
    #[inline(always)]
    fn nearest<const N: usize>(&self, point: &[f32]) -> [Entry; N] {
        let (mut given, mut length) = ([Entry::default(); 256], 0);
        for (&value, at) in point[..self.inputs].iter().zip(0..) {
            given[length % 256] = Entry::new(at, value);
            length += usize::from(value != 0.0);
        }
        let (mut nearness, mut best) = ([0.0; MOST_LANDMARKS], [FAR; 16]);
        dispatch!(pgts_simd::level(), simd => {
            let groups = self.weights.chunks_exact(self.inputs + 1);
            let mut most = Wide::splat(simd, FAR).0[0];
            for (group, out) in groups.zip(nearness.chunks_exact_mut(LANES)) {
                let sum = Wide::dot(simd, &given[..length], group).plus(1.0, &group[self.inputs]);
                sum.write(out);
                for part in sum.0 {
                    most = most.max(part);
                }
            }
            best = most.into();
        });
        // Sixteen landmarks are at least as near as the least of `best`, so few need be sorted.
        let rank = |value: f32| best.iter().filter(|&&other| other >= value).count();
        let bar = best.map(|value| if rank(value) >= N { value } else { FAR });
        let (bar, mut length) = (bar.into_iter().fold(FAR, f32::max), 0);
        for (&value, at) in nearness[..self.count].iter().zip(0..) {
            given[length % 256] = Entry::new(at, value);
            length += usize::from(value >= bar);
        }
        let near = &mut given[..length.clamp(N, 256)];
        near.sort_unstable_by(|a, b| b.value.total_cmp(&a.value));
        std::array::from_fn(|at| near[at])
    }
}

impl Shape for Kernel {
    const NAME: &str = "kernel";
    const FAMILY: &Family = &Family {
        number: 9,
        mean_square: MeanSquare::About(0.004),
        ..family()
    };
    const READS_RESIDUALS: bool = false;

    fn grow(sample: &Sample, rows: &[u32], information: f64) -> Option<Self> {
        let wanted = (information / TUNING.joint.landmark_information) as usize;
        let count = wanted.min(rows.len() / 3).min(TUNING.joint.landmarks);
        if !(2 * NEAREST..=MOST_LANDMARKS).contains(&count) {
            return None;
        }
        let rows = &rows[..rows.len().min(TUNING.joint.rows_per_landmark * count)];
        let metric = Metric::new(sample, rows);
        let point = |&row: &u32| sample.values(row).iter().copied().map(f64::from).collect();
        let mut landmarks: Vec<Vec<f64>> = rows[..count].iter().map(point).collect();
        for _ in 0..TUNING.joint.sweeps {
            let kernel = Self::at(&landmarks, &metric);
            let mut sums = vec![(vec![0.0; sample.width()], 0.0); landmarks.len()];
            for row in rows {
                let [nearest] = kernel.nearest(sample.values(*row));
                let (sum, count) = &mut sums[nearest.at()];
                sum.iter_mut()
                    .zip(sample.values(*row))
                    .for_each(|(sum, &x)| *sum += f64::from(x));
                *count += 1.0;
            }
            // Landmarks go to every client, so none may be one visitor.
            sums.retain(|sum| sum.1 > 1.0);
            sums.iter_mut()
                .for_each(|(sum, count)| scale(sum, f64::recip(*count)));
            landmarks = sums.into_iter().map(|sum| sum.0).collect();
            if landmarks.len() <= NEAREST {
                return None;
            }
        }
        Some(Self::at(&landmarks, &metric))
    }

    fn cells(&self) -> usize {
        self.count
    }

    fn locate(&self, point: &Point, cells: &mut Vec<Entry>) {
        let [near @ .., next] = self.nearest::<{ NEAREST + 1 }>(point);
        let near = near.map(|cell| Entry::new(cell.column, cell.value - next.value));
        let length = near
            .iter()
            .map(|cell| cell.value * cell.value)
            .sum::<f32>()
            .sqrt();
        let near = near
            .into_iter()
            .map(|cell| Entry::new(cell.column, cell.value / length));
        cells.extend(near.filter(|cell| cell.value > 0.0 && cell.value <= 2.0));
    }

    fn labels(&self, _: &Inputs, _: &Vocabulary) -> Vec<String> {
        (1..=self.count)
            .map(|at| format!("landmark {at}"))
            .collect()
    }

    fn store(&self, form: &mut form::Joint) {
        form.weights = self.weights.store();
    }

    fn restore(form: &mut form::Joint) -> Result<Self> {
        let (count, inputs) = (form.columns.len(), form.inputs.len());
        let weights: Vec<Lanes> = Stored::restore(std::mem::take(&mut form.weights))?;
        ensure!(
            (NEAREST + 1..=MOST_LANDMARKS).contains(&count)
                && weights.len() == count.div_ceil(LANES) * (inputs + 1)
                && are_lanes(&weights, -10.0 * FAR),
            Invalid,
            "a kernel's landmarks are not valid"
        );
        Ok(Self {
            count,
            inputs,
            weights,
        })
    }
}
