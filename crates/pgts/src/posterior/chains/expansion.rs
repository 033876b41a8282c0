//! A block's likelihood expanded around its centre: slopes, and curvature averaged over the chains.

use fearless_simd::dispatch;
use pgts_decide::tuning::TUNING;

use super::block::{Block, Coefficients};
use super::lanes::{LaneSums, Lanes, level};
use super::likelihood::{Likelihood, Tangent};
use super::metric::{Triangle, eliminate};
use super::sparse::{Entry, Sparse, Wide, dot, scatter};
use super::threads::{PIECE_ROWS, for_each, map, pieces};

/// What the chains say of one row, on average.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowMoments {
    /// s - n p
    pub residual: f64,
    /// n p (1 - p)
    pub curvature: f32,
    /// Of the row's score.
    pub variance: f32,
}

impl RowMoments {
    /// The size of the log likelihood's cubic term: how far the row is from normal over the chains.
    pub fn cubic(&self) -> f32 {
        self.curvature * self.variance * self.variance.sqrt()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Expansion {
    /// β at the centre.
    pub centre: Vec<f64>,
    pub moments: Vec<RowMoments>,
    /// The log likelihood's slope in each column: at the centre, or after `average` the chains' mean.
    pub slopes: Vec<f64>,
    /// The log likelihood at the centre, if it was asked for.
    pub(super) value: f64,
    tangents: Vec<Tangent>,
    /// R, where the dense factor's precision is RᵀR. In single precision only the root keeps its digits.
    root: Option<Sparse>,
}

impl Expansion {
    /// At the centre and averaged over the chains, as folding needs.
    pub fn over_chains(block: &Block, shared: &Coefficients) -> Self {
        let mut expansion = Self::default();
        expansion.move_to_centre(block, shared, false);
        expansion.average(block, shared);
        expansion
    }

    /// The same, for rows that the chains have been fitted to.
    ///
    /// A summary lasts for good, so it must not rest on chains that have not settled: where a row
    /// has far more trials than successes, one stray chain can outweigh all the data. Such a row
    /// shows itself by a leverage that no posterior has. It is expanded at the centre alone, and
    /// counts for no more than the chains bear out.
    pub fn over_settled_chains(block: &Block, shared: &Coefficients) -> Self {
        let mut expansion = Self::default();
        expansion.move_to_centre(block, shared, false);
        let at_centre = expansion.moments.clone();
        expansion.average(block, shared);
        for (row, centre) in expansion.moments.iter_mut().zip(at_centre) {
            let most = TUNING.steps.impossible_leverage / row.variance;
            if row.curvature > most {
                let share = (most / centre.curvature).min(1.0);
                row.curvature = share * centre.curvature;
                row.residual = f64::from(share) * centre.residual;
            }
        }
        expansion
    }

    pub(super) fn move_to_centre(
        &mut self,
        block: &Block,
        shared: &Coefficients,
        with_value: bool,
    ) {
        self.centre = block.gather(&shared.centre, &block.own.centre);
        let (centre, count) = (&self.centre, block.rows.len());
        let parts = pieces(count, block.width);
        let parts = map(parts.len(), &|part| {
            let (mut slopes, mut value) = (vec![0.0; block.width], 0.0);
            let expand = |i: usize| {
                let (row, counts) = (block.rows.row(i), block.counts[i]);
                let score = dot(row, centre);
                let (sign, rare) = match score > 0.0 {
                    true => (-1.0, counts.trials - counts.successes),
                    false => (1.0, counts.successes),
                };
                let odds = (-score.abs().min(45.0)).exp();
                let rate = odds / (1.0 + odds);
                let residual = sign * (rare - counts.trials * rate);
                scatter(row, residual, &mut slopes);
                if with_value {
                    value -= rare * score.abs() + counts.trials * odds.ln_1p();
                }
                let curvature = (counts.trials * rate * (1.0 - rate)) as f32;
                let tangent = Tangent {
                    rate: rate as f32,
                    sign: sign as f32,
                    trials: counts.trials as f32,
                };
                (
                    tangent,
                    RowMoments {
                        residual,
                        curvature,
                        variance: 0.0,
                    },
                )
            };
            let rows: (Vec<_>, Vec<_>) = parts[part].clone().map(expand).unzip();
            (rows, slopes, value)
        });
        let mut parts = parts.into_iter();
        ((self.tangents, self.moments), self.slopes, self.value) = parts.next().unwrap_or_default();
        for ((tangents, moments), slopes, value) in parts {
            self.tangents.extend(tangents);
            self.moments.extend(moments);
            self.slopes
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, slope)| *sum += slope);
            self.value += value;
        }
        if let Some(factor) = &block.factor {
            for (i, shift) in factor.shift.iter().enumerate() {
                let pull = crate::linalg::dot(factor.row(i), &self.centre[..factor.width()]);
                self.slopes[i] += shift - pull;
                self.value += self.centre[i] * (shift - 0.5 * pull);
            }
        }
    }

    /// Replaces slopes and curvatures by their means over the chains, which allows for skew.
    pub(super) fn average(&mut self, block: &Block, shared: &Coefficients) {
        let (mut beta, groups) = (Vec::new(), shared.deviations.len());
        let mut sums = vec![[0.0; 3]; block.rows.len()];
        for group in 0..groups {
            block.gather_lanes(&shared.deviations[group], &mut beta);
            block.add_own(&block.own.deviations[group], &mut beta);
            let mut parts: Vec<_> = sums.chunks_mut(PIECE_ROWS).collect();
            for_each(&mut parts, &|part, sums| {
                self.likelihood(block).add_moments(
                    PIECE_ROWS * part,
                    &beta,
                    (groups as f32).recip(),
                    sums,
                );
            });
        }
        for (i, (moments, [slope, curvature, variance])) in
            self.moments.iter_mut().zip(sums).enumerate()
        {
            scatter(block.rows.row(i), slope.into(), &mut self.slopes);
            *moments = RowMoments {
                residual: moments.residual + f64::from(slope),
                curvature,
                variance,
            };
        }
    }

    /// Whether the chains are spread far wider than the rows allow. In a posterior, the rows' curvatures
    /// times their variances sum to less than the number of columns.
    pub(super) fn is_too_wide(&self, block: &Block) -> bool {
        self.moments
            .iter()
            .map(|row| row.curvature * row.variance)
            .sum::<f32>()
            > TUNING.steps.wide_factor * block.width as f32 + TUNING.steps.wide_slack
    }

    /// Whether a few rows make the posterior far from normal, so that one step leaves chains behind.
    pub(super) fn is_skewed(&self, block: &Block) -> bool {
        block.own.len() > 0
            && self.moments.len() <= TUNING.steps.skewed_rows
            && self.moments.iter().map(RowMoments::cubic).sum::<f32>()
                > TUNING.steps.skew * block.width as f32
    }

    fn likelihood<'a>(&'a self, block: &'a Block) -> Likelihood<'a> {
        Likelihood {
            rows: &block.rows,
            tangents: &self.tangents,
        }
    }

    /// Gets ready for [`remainder`](Self::remainder) and its gradient.
    pub(super) fn find_root(&mut self, block: &Block) {
        let Some(factor) = block.factor.as_ref().filter(|_| self.root.is_none()) else {
            return;
        };
        let width = factor.width();
        let mut matrix = Triangle::zeros(width);
        (0..width).for_each(|i| matrix.row_mut(i)[i..width].copy_from_slice(&factor.row(i)[i..]));
        eliminate(&mut matrix, &vec![0.0; width]);
        let mut root = Sparse::default();
        for i in (0..width).filter(|&i| matrix.row(i)[i] > 0.0) {
            let entries = (i..width).map(|j| Entry::new(j as u32, matrix.row(i)[j] as f32));
            root.entries.extend(entries);
            root.end_row();
        }
        self.root = Some(root);
    }

    /// The log likelihood beyond its tangent, at each chain's distance `beta` from the centre.
    pub(super) fn remainder(&self, block: &Block, beta: &[Lanes]) -> LaneSums {
        let (mut total, parts) = (LaneSums::ZERO, pieces(block.rows.len(), 0));
        for part in map(parts.len(), &|part| {
            self.likelihood(block).value(parts[part].clone(), beta)
        }) {
            total.join(&part);
        }
        if let Some(root) = &self.root {
            dispatch!(level(), simd => for i in 0..root.len() {
                let mut score = Lanes::ZERO;
                Wide::dot(simd, root.row(i), beta).store(&mut score);
                total.add(-0.5, &(score * score));
            });
        }
        total
    }

    pub(super) fn remainder_gradient(
        &self,
        block: &Block,
        beta: &[Lanes],
        gradient: &mut Vec<Lanes>,
    ) {
        gradient.clear();
        gradient.resize(block.width, Lanes::ZERO);
        let (likelihood, parts) = (
            self.likelihood(block),
            pieces(block.rows.len(), block.width),
        );
        if let [all] = &parts[..] {
            likelihood.add_gradient(all.clone(), beta, gradient);
        } else {
            let parts = map(parts.len(), &|part| {
                let mut gradient = vec![Lanes::ZERO; block.width];
                likelihood.add_gradient(parts[part].clone(), beta, &mut gradient);
                gradient
            });
            for part in parts {
                gradient
                    .iter_mut()
                    .zip(part)
                    .for_each(|(sum, part)| *sum += part);
            }
        }
        if let Some(root) = &self.root {
            dispatch!(level(), simd => for i in 0..root.len() {
                Wide::dot(simd, root.row(i), beta).times(-1.0).scatter(root.row(i), gradient);
            });
        }
    }

    /// The diagonal of the likelihood's curvature.
    pub fn diagonal(&self, block: &Block) -> Vec<f64> {
        let mut sums = vec![0.0; block.width];
        for (i, moments) in self.moments.iter().enumerate() {
            for entry in block.rows.row(i) {
                sums[entry.at()] += f64::from(moments.curvature * entry.value * entry.value);
            }
        }
        if let Some(factor) = &block.factor {
            (0..factor.width()).for_each(|i| sums[i] += factor.row(i)[i].max(0.0));
        }
        sums
    }

    /// The likelihood's curvature times a change in β, and the largest change in a row's score.
    pub(super) fn curvature_times(&self, block: &Block, change: &[f64]) -> (Vec<f64>, f64) {
        let parts = pieces(block.rows.len(), block.width);
        let parts = map(parts.len(), &|part| {
            let (mut sums, mut largest) = (vec![0.0; block.width], 0.0f64);
            for i in parts[part].clone() {
                let (row, curvature) = (block.rows.row(i), f64::from(self.moments[i].curvature));
                let score = dot(row, change);
                scatter(row, curvature * score, &mut sums);
                largest = largest.max(score.abs());
            }
            (sums, largest)
        });
        let mut parts = parts.into_iter();
        let (mut sums, mut largest) = parts.next().unwrap_or_default();
        for (part, other) in parts {
            crate::linalg::add_scaled(&mut sums, 1.0, &part);
            largest = largest.max(other);
        }
        if let Some(factor) = &block.factor {
            for (i, sum) in sums[..factor.width()].iter_mut().enumerate() {
                *sum += crate::linalg::dot(factor.row(i), &change[..factor.width()]);
            }
        }
        (sums, largest)
    }
}
