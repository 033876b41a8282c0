//! One move of all chains: a shift of their centre, and then a Hamiltonian step.

use pgts_decide::tuning::TUNING;
use rand::RngExt;

use super::approximation::Approximation;
use super::block::{Block, Problem};
use super::expansion::Expansion;
use super::newton::Newton;
use super::threads::for_each;
use crate::random::Stream;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    /// Whether the shared coefficients move at all.
    pub shared_move: bool,
    /// Whether they also take a Hamiltonian step, and do not just shift.
    pub shared_step: bool,
    /// Whether to start again from the mode, because the data have changed too much for the chains.
    pub restart: bool,
    pub steps: usize,
}

/// How far the new data moved the centre. Each set of coefficients has its own acceptance.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    /// About the largest change in a row's score.
    pub reach: f64,
    /// The squared length, in posterior standard deviations.
    pub decrement: f64,
}

impl Problem {
    /// Shifts the chains to where the data now put them, and takes one step. It adapts nothing.
    pub(super) fn transition(
        &mut self,
        expansions: &mut [Expansion],
        plan: Plan,
        rng: &mut Stream,
    ) -> Shift {
        for_each(expansions, &|at, expansion| {
            expansion.move_to_centre(&self.blocks[at], &self.shared, false);
            expansion.average(&self.blocks[at], &self.shared);
            expansion.find_root(&self.blocks[at]);
        });
        let is_too_wide: Vec<bool> = expansions
            .iter()
            .zip(&self.blocks)
            .map(|(expansion, block)| expansion.is_too_wide(block))
            .collect();
        let is_skewed = |at: usize| expansions[at].is_skewed(&self.blocks[at]);
        let skewed: Vec<usize> = (0..self.blocks.len()).filter(|&at| is_skewed(at)).collect();
        let approximation = Approximation::new(self, expansions, plan.shared_move);
        let shift = Newton::new(self, expansions, &approximation, plan.shared_move).solve(
            TUNING.updates.shift_tolerance,
            TUNING.updates.shift_iterations,
        );
        self.shift(
            (TUNING.updates.longest_shift / shift.reach).min(1.0),
            &shift.change,
        );
        self.expand(expansions, false);
        if is_too_wide.contains(&true) {
            self.draw_from(
                expansions,
                &approximation,
                false,
                &is_too_wide,
                rng.random(),
            );
            // What is left of the excess is in the shared coefficients, and all arms move with those.
            let is_still_wide = |(block, _): (&Block, _)| {
                Expansion::over_chains(block, &self.shared).is_too_wide(block)
            };
            let mut redrawn = self.blocks.iter().zip(&is_too_wide).filter(|both| *both.1);
            if plan.shared_move && redrawn.any(is_still_wide) {
                let all = vec![true; self.blocks.len()];
                self.draw_from(expansions, &approximation, true, &all, rng.random());
            }
        }
        self.find_slopes(expansions);
        self.step_skewed(expansions, &approximation, &skewed, rng.random());
        self.step(expansions, &approximation, plan.shared_step, rng.random());

        for (block, part) in self.blocks.iter_mut().zip(approximation.blocks) {
            block.own.root = part.metric.into_root();
        }

        Shift {
            reach: shift.reach,
            decrement: shift.decrement,
        }
    }
}
