//! Learning policies tried on a log, by the method of Li, Chu, Langford and Wang (2011).
//!
//! A policy chooses among the arms of each event. Where it agrees with the log, the event is kept:
//! the policy earns its reward and learns from it. The rest never happened.

mod curve;
mod page;
mod result;
mod runner;
mod setup;
mod shuffle;
mod turns;

pub use result::{ReplayResult, ReplayedPolicy};
pub use setup::Replay;

pub use crate::verdict::Verdict;
