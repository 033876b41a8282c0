//! Which arm has won a test, and why one arm leads another.

mod counts;
mod draws;
mod explanation;
#[cfg(test)]
mod tests;
mod verdict;
mod visitors;

pub(crate) use counts::compare_counts;
pub(crate) use draws::compare_draws;
pub(crate) use explanation::explain;
pub use explanation::{Contribution, Explanation};
pub use verdict::{ComparedArm, Comparison};
pub(crate) use visitors::{many_stand_ins, stand_ins};
