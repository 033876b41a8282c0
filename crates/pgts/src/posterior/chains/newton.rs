//! Newton's step for the centre, by conjugate gradients with the approximation as preconditioner.

use super::approximation::Approximation;
use super::block::Problem;
use super::expansion::Expansion;
use super::sparse::{dot as sparse_dot, scatter};
use super::threads::map;
use crate::linalg::{add_scaled, dot};

/// A vector over the shared coefficients, and then each block's own.
pub(super) struct Newton<'a> {
    problem: &'a Problem,
    expansions: &'a [Expansion],
    approximation: &'a Approximation,
    shared_move: bool,
    starts: Vec<usize>,
}

pub(super) struct Step {
    pub change: Vec<f64>,
    /// Its squared length, in posterior standard deviations.
    pub decrement: f64,
    /// About the most that it changes any row's score.
    pub reach: f64,
}

impl<'a> Newton<'a> {
    pub fn new(
        problem: &'a Problem,
        expansions: &'a [Expansion],
        approximation: &'a Approximation,
        shared_move: bool,
    ) -> Self {
        let mut starts = vec![problem.shared.len()];
        for block in &problem.blocks {
            starts.push(starts[starts.len() - 1] + block.own.len());
        }
        Self {
            problem,
            expansions,
            approximation,
            shared_move,
            starts,
        }
    }

    fn own<'x>(&self, x: &'x [f64], block: usize) -> &'x [f64] {
        &x[self.starts[block]..self.starts[block + 1]]
    }

    /// Carries a value for each block's columns to the coefficients, on top of `on_prior`'s.
    fn spread<'c>(
        &self,
        columns: impl Iterator<Item = &'c [f64]>,
        on_prior: impl Fn(usize, f64, f64, f64) -> f64,
    ) -> Vec<f64> {
        let Problem { shared, blocks } = self.problem;
        let sets = [shared]
            .into_iter()
            .chain(blocks.iter().map(|block| &block.own));
        let terms = sets
            .flat_map(|set| set.normals.iter().zip(&set.centre))
            .enumerate();
        let mut sums: Vec<f64> = terms
            .map(|(j, (normal, &x))| on_prior(j, normal.precision, normal.shift, x))
            .collect();
        for ((block, columns), &start) in blocks.iter().zip(columns).zip(&self.starts) {
            block.scatter(columns, &mut sums);
            for (sum, &column) in sums[start..].iter_mut().zip(&block.own_columns) {
                *sum += columns[column as usize];
            }
        }
        if !self.shared_move {
            sums[..shared.len()].fill(0.0);
        }
        sums
    }

    fn curvature_times(&self, x: &[f64]) -> (Vec<f64>, f64) {
        let blocks = &self.problem.blocks;
        let parts = map(blocks.len(), &|at| {
            self.expansions[at].curvature_times(&blocks[at], &blocks[at].gather(x, self.own(x, at)))
        });
        let product = self.spread(parts.iter().map(|part| &*part.0), |j, precision, _, _| {
            precision * x[j]
        });
        (product, parts.iter().map(|part| part.1).fold(0.0, f64::max))
    }

    /// Solves with the approximation: eliminates each block, solves for the shared, and goes back.
    fn precondition(&self, residual: &[f64]) -> Vec<f64> {
        let (blocks, parts) = (&self.problem.blocks, &self.approximation.blocks);
        let forward = map(blocks.len(), &|at| {
            let (block, part) = (&blocks[at], &parts[at]);
            let mut whitened = self.own(residual, at).to_vec();
            part.metric.solve_one(true, &mut whitened);
            let mut columns = vec![0.0; block.width];
            if self.shared_move {
                let mut solved = whitened.clone();
                part.metric.solve_one(false, &mut solved);
                for (j, &column) in block.own_columns.iter().enumerate() {
                    columns[column as usize] =
                        block.own.normals[j].precision * solved[j] - self.own(residual, at)[j];
                }
                for (i, &j) in part.metric.head.iter().enumerate() {
                    scatter(part.coupling.row(i), -whitened[j as usize], &mut columns);
                }
            }
            (whitened, columns)
        });
        let mut solution = residual[..self.starts[0]].to_vec();
        if self.shared_move {
            blocks
                .iter()
                .zip(&forward)
                .for_each(|(block, (_, columns))| block.scatter(columns, &mut solution));
            self.approximation.metric.solve_one(true, &mut solution);
            self.approximation.metric.solve_one(false, &mut solution);
        }
        let own = map(blocks.len(), &|at| {
            let (block, part) = (&blocks[at], &parts[at]);
            let base = block.gather(&solution, &[]);
            let bases = || {
                block
                    .own_columns
                    .iter()
                    .map(|&column| base[column as usize])
            };
            let mut own: Vec<f64> = bases()
                .zip(&block.own.normals)
                .map(|(base, normal)| base * normal.precision)
                .collect();
            part.metric.solve_one(true, &mut own);
            add_scaled(&mut own, 1.0, &forward[at].0);
            for (i, &j) in part.metric.head.iter().enumerate() {
                own[j as usize] -= sparse_dot(part.coupling.row(i), &base);
            }
            part.metric.solve_one(false, &mut own);
            own.iter_mut()
                .zip(bases())
                .for_each(|(own, base)| *own -= base);
            own
        });
        own.iter().for_each(|own| solution.extend(own));
        solution
    }

    /// Stops once what is left is under `tolerance` squared standard deviations for each coefficient.
    pub fn solve(&self, tolerance: f64, most_iterations: usize) -> Step {
        let slopes = self.expansions.iter().map(|expansion| &*expansion.slopes);
        let mut residual = self.spread(slopes, |_, precision, shift, x| shift - precision * x);
        let mut step = Step {
            change: vec![0.0; residual.len()],
            decrement: 0.0,
            reach: 0.0,
        };
        let mut direction = self.precondition(&residual);
        let mut left = dot(&residual, &direction);
        for iteration in 1..=most_iterations {
            let (product, reach) = self.curvature_times(&direction);
            let length = left / dot(&direction, &product);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            add_scaled(&mut step.change, length, &direction);
            step.decrement += length * left;
            step.reach = step.reach.hypot(length * reach);
            if iteration == most_iterations || length * left < tolerance * residual.len() as f64 {
                break;
            }
            add_scaled(&mut residual, -length, &product);
            let mut next = self.precondition(&residual);
            let still_left = dot(&residual, &next);
            if still_left < tolerance * residual.len() as f64 {
                break;
            }
            add_scaled(&mut next, still_left / left, &direction);
            (direction, left) = (next, still_left);
        }
        step
    }
}

impl Problem {
    pub(super) fn shift(&mut self, factor: f64, change: &[f64]) {
        let own = self
            .blocks
            .iter_mut()
            .flat_map(|block| &mut block.own.centre);
        let centres = self.shared.centre.iter_mut().chain(own);
        centres
            .zip(change)
            .for_each(|(centre, change)| *centre += factor * change);
    }
}
