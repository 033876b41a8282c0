//! The production bandit: what users call. It joins a learner (`learn`) to a pool (`decide`).

mod background;
mod builder;
mod coefficients;
mod comparing;
mod deciding;
mod engine;
mod file;
mod insight;
mod motion;
mod partitions;
mod past;
pub mod serving;
#[cfg(test)]
mod tests;
mod waiting;

pub use builder::BanditBuilder;
pub use coefficients::Coefficient;
pub use engine::Bandit;
pub use insight::{ArmTotals, Diagnostics, Estimate, Totals};
pub use motion::{Levels, Motion};
