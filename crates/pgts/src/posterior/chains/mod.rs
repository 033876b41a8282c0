//! The bandit's sampler: many Markov chains side by side, one in each SIMD lane.
//!
//! A model has shared coefficients and a block for each arm. A `transition` fits a normal
//! `approximation`, moves every chain by the change in its centre (`newton`), and then takes
//! Metropolis-corrected Hamiltonian steps (`hamiltonian`, `step`), which leave the exact posterior
//! invariant. `adaptation` then reads its diagnostics, and `update` repeats it if need be.
//!
//! Chains are stored as f32 distances from an f64 centre, so huge counts keep their digits.

mod adaptation;
mod approximation;
mod block;
mod centre;
mod expansion;
mod hamiltonian;
mod lanes;
mod likelihood;
mod metric;
mod newton;
mod root;
mod sparse;
mod step;
#[cfg(test)]
mod tests;
mod threads;
mod transition;
mod update;

pub(crate) use block::{Block, Coefficients, DenseFactor, Link, Normal, Problem};
pub(crate) use expansion::{Expansion, RowMoments};
pub(crate) use lanes::{LANES, Lanes, level};
pub(crate) use likelihood::surprise;
pub(crate) use pgts_decide::lanes::Noise;
pub(crate) use root::Root;
pub(crate) use sparse::{Entry, Sparse, Wide};
pub use threads::with_threads;
pub(crate) use threads::{for_each, in_parallel_if, map};
pub(crate) use transition::Plan;
