//! Whether the bandit beats the baseline: the difference between the two groups' mean rewards.

mod counting;
mod sequence;
#[cfg(test)]
mod tests;
mod verdict;

pub use counting::count;
pub use verdict::{Lift, read};
