//! Whether the bandit beats the baseline: the difference between the two groups' mean rewards.
//!
//! `counting` follows the log, and adds each decision to a `tally` of its hour, of its day and of
//! all time. `period` takes a span of time from those, `sequence` gives its interval, and `verdict`
//! is what is shown.

mod counting;
mod period;
mod sequence;
mod tally;
#[cfg(test)]
mod tests;
mod upgrade;
mod verdict;

pub use counting::{amend, count, reassign};
pub use period::read;
pub use verdict::Lift;
