//! Moving the centre that the chains are measured from: to their mean, or to the posterior's mode.

use fearless_simd::dispatch;
use pgts_decide::tuning::TUNING;

use super::approximation::Approximation;
use super::block::{Coefficients, Problem};
use super::expansion::Expansion;
use super::lanes::level;
use super::newton::Newton;
use super::threads::for_each;

impl Coefficients {
    /// Moves the centre to the chains' mean.
    fn recentre(&mut self) {
        let groups = self.deviations.len() as f32;
        dispatch!(level(), _ => for (j, centre) in self.centre.iter_mut().enumerate() {
            let mean = self.deviations.iter().map(|group| group[j].mean()).sum::<f32>() / groups;
            self.deviations.iter_mut().for_each(|group| group[j] = group[j] - mean);
            *centre += f64::from(mean);
        });
    }
}

impl Problem {
    /// Moves the centre to the chains' mean, around which averages over the chains are expansions.
    pub fn recentre(&mut self) {
        self.shared.recentre();
        for_each(&mut self.blocks, &|_, block| block.own.recentre());
    }

    pub(super) fn expand(&self, expansions: &mut [Expansion], with_value: bool) -> f64 {
        for_each(expansions, &|at, expansion| {
            expansion.move_to_centre(&self.blocks[at], &self.shared, with_value)
        });
        let blocks = self.blocks.iter().zip(expansions);
        self.shared.log_prior()
            + blocks
                .map(|(block, expansion)| expansion.value + block.own.log_prior())
                .sum::<f64>()
    }

    /// Newton's method with a line search. Leaves `expansions` at the mode.
    pub(super) fn find_mode(
        &mut self,
        expansions: &mut [Expansion],
        shared_move: bool,
    ) -> Approximation {
        let mut value = self.expand(expansions, true);
        let dimension = self
            .blocks
            .iter()
            .map(|block| block.own.len())
            .sum::<usize>()
            + 1;
        for iteration in 1.. {
            let approximation = Approximation::new(self, expansions, shared_move);
            let step = Newton::new(self, expansions, &approximation, shared_move).solve(
                TUNING.updates.mode_tolerance,
                TUNING.updates.mode_iterations,
            );
            let mut length = (TUNING.updates.longest_search / step.reach).min(1.0);
            self.shift(length, &step.change);
            for _ in 0..TUNING.updates.most_halvings {
                let reached = self.expand(expansions, true);
                if reached >= value - 1e-12 * value.abs() - 1e-6 {
                    value = reached;
                    break;
                }
                length /= 2.0;
                self.shift(-length, &step.change);
            }
            let is_near =
                step.reach < TUNING.updates.near_reach && step.decrement < dimension as f64;
            if is_near
                || step.decrement < TUNING.updates.near_decrement * dimension as f64
                || iteration >= TUNING.updates.most_mode_steps
            {
                return approximation;
            }
        }
        unreachable!("the loop ends by its last step")
    }

    /// Moves the centre to the mode, and leaves the chains' distances from it as they are.
    pub fn centre_at_mode(&mut self) {
        self.find_mode(&mut vec![Expansion::default(); self.blocks.len()], true);
    }
}
