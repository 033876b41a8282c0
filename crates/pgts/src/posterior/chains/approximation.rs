//! A normal approximation of the posterior, which whitens it for the Hamiltonian steps.
//!
//! Blocks touch only the shared coefficients, so each is eliminated by itself. Columns that the
//! data inform make a dense head. The prior rules the others, so a diagonal serves for them. Any
//! approximation leaves the sampler exact: a poor one costs only acceptance.

use fearless_simd::dispatch;
use pgts_decide::tuning::TUNING;

use super::block::{Block, Coefficients, Problem};
use super::expansion::Expansion;
use super::lanes::level;
use super::metric::{Metric, Triangle, eliminate};
use super::sparse::{Entry, Sparse};
use super::threads::{map, pieces};

/// A piece sums a matrix of its own, so it needs about this many rows for each column to pay for
/// that.
const ROWS_PER_COLUMN: usize = 16;

/// So many blocks are eliminated together, which bounds the memory of their unsummed results.
const BLOCKS_AT_ONCE: usize = 256;

const NONE: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub(super) struct BlockApproximation {
    /// For the own coefficients, given the shared.
    pub metric: Metric,
    /// For each coefficient of the head, the rest of its row of U, over the block's other columns.
    pub coupling: Sparse,
    /// The diagonal of the own coefficients' precision.
    pub diagonal: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Approximation {
    pub blocks: Vec<BlockApproximation>,
    /// For the shared coefficients, with the own ones integrated out.
    pub metric: Metric,
    pub diagonal: Vec<f64>,
}

/// The coefficients worth a dense factor, given the ratio of each one's curvature to its prior's.
fn choose_head(ratios: &[f64], work: usize) -> Vec<u32> {
    let mut head: Vec<u32> = (0..ratios.len() as u32)
        .filter(|&j| ratios[j as usize] > TUNING.approximation.informed)
        .collect();
    let stiff = ratios
        .iter()
        .filter(|&&ratio| ratio > TUNING.approximation.stiff)
        .count();
    let room = ((TUNING.approximation.head_work * work as f64).cbrt() as usize)
        .clamp(
            TUNING.approximation.least_head,
            TUNING.approximation.usual_head,
        )
        .max(stiff)
        .min(TUNING.approximation.largest_head);
    if head.len() > room {
        head.select_nth_unstable_by(room, |&a, &b| {
            ratios[b as usize].total_cmp(&ratios[a as usize])
        });
        head.truncate(room);
        head.sort_unstable();
    }
    head
}

/// The likelihood's curvature in the columns that have a place.
fn curvature(
    block: &Block,
    expansion: &Expansion,
    diagonal: &[f64],
    places: &[u32],
    order: usize,
) -> Triangle {
    // Most rows of a long history add little to any column, so a sample of them serves.
    let scaled = diagonal.iter().zip(places);
    let leverages: Vec<f32> = scaled
        .map(|(&sum, &place)| {
            if place == NONE {
                0.0
            } else {
                (TUNING.approximation.sampled_rows / (sum + 1.0)) as f32
            }
        })
        .collect();
    let parts = pieces(block.rows.len(), ROWS_PER_COLUMN * order);
    let parts = map(parts.len(), &|part| {
        let mut matrix = Triangle::zeros(order);
        let (mut dense, mut placed, mut owed) = (matrix.padded(), Vec::new(), 0.5);
        dispatch!(level(), simd => for i in parts[part].clone() {
            let (row, weight) = (block.rows.row(i), expansion.moments[i].curvature);
            let leverage: f32 = row.iter().map(|entry| entry.value * entry.value * leverages[entry.at()]).sum();
            let chance = (weight * leverage.max(1.0)).min(1.0);
            owed += chance;
            if owed < 1.0 {
                continue;
            }
            owed -= 1.0;
            placed.clear();
            let entries = row.iter().map(|entry| Entry::new(places[entry.at()], entry.value));
            placed.extend(entries.filter(|entry| entry.column != NONE));
            placed.iter().for_each(|entry| dense[entry.at()] += f64::from(entry.value));
            matrix.add_outer(simd, f64::from(weight / chance), &placed, &dense);
            placed.iter().for_each(|entry| dense[entry.at()] = 0.0);
        });
        matrix
    });
    let mut parts = parts.into_iter();
    let mut matrix = parts.next().unwrap_or_default();
    for part in parts {
        (0..order).for_each(|i| crate::linalg::add_scaled(matrix.row_mut(i), 1.0, part.row(i)));
    }
    if let Some(factor) = &block.factor {
        for (i, &place) in places[..factor.width()]
            .iter()
            .enumerate()
            .filter(|(_, place)| **place != NONE)
        {
            let others = places[i..].iter().zip(&factor.row(i)[i..]);
            for (&other, &value) in others.filter(|(other, _)| **other != NONE) {
                matrix.add(place as usize, other as usize, value);
            }
        }
    }
    matrix
}

/// What a block says of its columns once its own coefficients are integrated out.
struct Marginal {
    places: Vec<u32>,
    dense: Triangle,
    /// For the columns that have no place.
    diagonal: Vec<f64>,
}

impl BlockApproximation {
    /// `is_wanted` names the columns that need a place in the dense part, beside the own head's.
    fn new(
        block: &Block,
        expansion: &Expansion,
        diagonal: &[f64],
        is_wanted: &[bool],
        with_marginal: bool,
    ) -> (Self, Option<Marginal>) {
        let column = |j: u32| block.own_columns[j as usize] as usize;
        let prior = |j: u32| block.own.normals[j as usize].precision;
        let own = 0..block.own.len() as u32;
        let ratios: Vec<f64> = own
            .clone()
            .map(|j| diagonal[column(j)] / prior(j))
            .collect();
        let head = choose_head(&ratios, block.work());
        let mut columns: Vec<usize> = head.iter().map(|&j| column(j)).collect();
        let mut places = vec![NONE; block.width];
        columns
            .iter()
            .zip(0..)
            .for_each(|(&column, place)| places[column] = place);
        for column in 0..block.width {
            if is_wanted[column]
                && places[column] == NONE
                && columns.len() < TUNING.approximation.largest_head
            {
                places[column] = columns.len() as u32;
                columns.push(column);
            }
        }
        let mut matrix = curvature(block, expansion, diagonal, &places, columns.len());
        let priors: Vec<f64> = head.iter().map(|&j| prior(j)).collect();
        priors
            .iter()
            .enumerate()
            .for_each(|(i, &prior)| matrix.add(i, i, prior));
        eliminate(&mut matrix, &priors);

        let mut coupling =
            Sparse::with_capacity(head.len(), head.len() * (columns.len() - head.len()));
        for i in 0..head.len() {
            let rest = columns[head.len()..]
                .iter()
                .zip(&matrix.row(i)[head.len()..]);
            coupling
                .entries
                .extend(rest.map(|(&column, &value)| Entry::new(column as u32, value as f32)));
            coupling.end_row();
        }
        let precisions: Vec<f64> = own
            .clone()
            .map(|j| diagonal[column(j)] + prior(j))
            .collect();
        let marginal = with_marginal.then(|| {
            let mut diagonal = diagonal.to_vec();
            own.for_each(|j| diagonal[column(j)] *= prior(j) / precisions[j as usize]);
            Marginal {
                places,
                dense: marginalise(&matrix, &priors),
                diagonal,
            }
        });
        (
            Self {
                metric: Metric::new(head, &matrix, &precisions),
                coupling,
                diagonal: precisions,
            },
            marginal,
        )
    }
}

/// With prior precision P, the head's rows [U R] and the Schur complement S, and V = U⁻ᵀP, the
/// marginal curvature is [[P - VᵀV, VᵀR], [RᵀV, S]]. No term of it cancels when the data are strong.
fn marginalise(factored: &Triangle, priors: &[f64]) -> Triangle {
    let (count, order) = (priors.len(), factored.order);
    let mut marginal = Triangle::zeros(order);
    // Row k of `parts` is row k of V up to its diagonal, and then of -R.
    let mut parts = Triangle::zeros(order);
    let mut factors = Vec::with_capacity(count);
    for (k, prior) in priors.iter().enumerate() {
        let root = factored.row(k)[k];
        factors.clear();
        factors.extend((0..k).map(|earlier| -factored.row(earlier)[k] / root));
        parts.combine_earlier(k, &factors);
        parts.row_mut(k)[k] = prior / root;
    }
    for k in 0..count {
        let rest = parts.row_mut(k)[count..order].iter_mut();
        rest.zip(&factored.row(k)[count..])
            .for_each(|(part, value)| *part = -value);
    }
    for (i, prior) in priors.iter().enumerate() {
        factors.clear();
        factors.extend((i..count).map(|k| -parts.row(k)[i]));
        parts.combine(i, &factors, i, marginal.row_mut(i));
        marginal.row_mut(i)[i] += prior;
    }
    (count..order).for_each(|i| marginal.row_mut(i).copy_from_slice(factored.row(i)));
    marginal
}

impl Marginal {
    /// Adds to the shared coefficients' precision: the head's by their places, and the diagonal.
    fn add_to(&self, block: &Block, places: &[u32], matrix: &mut Triangle, diagonal: &mut [f64]) {
        let mut linked = Vec::new();
        for link in &block.links {
            let (at, weight) = (self.places[link.column as usize], f64::from(link.weight));
            let (place, own) = (
                places[link.shared as usize],
                self.diagonal[link.column as usize],
            );
            diagonal[link.shared as usize] += weight * weight * own;
            match (place, at) {
                (NONE, _) => {}
                (_, NONE) => matrix.add(place as usize, place as usize, weight * weight * own),
                _ => linked.push((at as usize, place as usize, weight)),
            }
        }
        linked.sort_unstable_by_key(|link| link.0);
        for (first, &(at, place, weight)) in linked.iter().enumerate() {
            let row = self.dense.row(at);
            matrix.add(place, place, weight * weight * row[at]);
            for &(other_at, other, other_weight) in &linked[first + 1..] {
                let twice = if other == place { 2.0 } else { 1.0 };
                matrix.add(place, other, twice * weight * other_weight * row[other_at]);
            }
        }
    }
}

impl Approximation {
    /// With `shared_move` false, only the blocks' parts are made.
    pub fn new(problem: &Problem, expansions: &[Expansion], shared_move: bool) -> Self {
        let Problem { shared, blocks } = problem;
        let diagonals = map(blocks.len(), &|at| expansions[at].diagonal(&blocks[at]));
        let ratios = if shared_move {
            shared_ratios(shared, blocks, &diagonals)
        } else {
            Vec::new()
        };
        let head = choose_head(&ratios, problem.work());
        let mut places = vec![NONE; shared.len()];
        head.iter()
            .zip(0..)
            .for_each(|(&j, place)| places[j as usize] = place);

        let mut matrix = Triangle::zeros(if shared_move { head.len() } else { 0 });
        let mut diagonal: Vec<f64> = shared
            .normals
            .iter()
            .map(|normal| normal.precision)
            .collect();
        let mut approximations = Vec::with_capacity(blocks.len());
        // A few hundred at a time, so that their marginals do not pile up.
        for first in (0..blocks.len()).step_by(BLOCKS_AT_ONCE) {
            let made = map((blocks.len() - first).min(BLOCKS_AT_ONCE), &|at| {
                let block = &blocks[first + at];
                let mut is_wanted = vec![false; block.width];
                for link in &block.links {
                    is_wanted[link.column as usize] |= places[link.shared as usize] != NONE;
                }
                BlockApproximation::new(
                    block,
                    &expansions[first + at],
                    &diagonals[first + at],
                    &is_wanted,
                    shared_move,
                )
            });
            for ((approximation, marginal), block) in made.into_iter().zip(&blocks[first..]) {
                if let Some(marginal) = marginal {
                    marginal.add_to(block, &places, &mut matrix, &mut diagonal);
                }
                approximations.push(approximation);
            }
        }
        let mut metric = Metric::default();
        if shared_move {
            let priors: Vec<f64> = head
                .iter()
                .map(|&j| shared.normals[j as usize].precision)
                .collect();
            for (i, &prior) in priors.iter().enumerate() {
                matrix.add(i, i, prior);
                diagonal[head[i] as usize] = matrix.row(i)[i].max(prior);
            }
            eliminate(&mut matrix, &priors);
            metric = Metric::new(head, &matrix, &diagonal);
        }
        Self {
            blocks: approximations,
            metric,
            diagonal,
        }
    }
}

fn shared_ratios(shared: &Coefficients, blocks: &[Block], diagonals: &[Vec<f64>]) -> Vec<f64> {
    let mut ratios = vec![0.0; shared.len()];
    for (block, diagonal) in blocks.iter().zip(diagonals) {
        for link in &block.links {
            ratios[link.shared as usize] +=
                f64::from(link.weight).powi(2) * diagonal[link.column as usize];
        }
    }
    ratios
        .iter_mut()
        .zip(&shared.normals)
        .for_each(|(ratio, normal)| *ratio /= normal.precision);
    ratios
}
