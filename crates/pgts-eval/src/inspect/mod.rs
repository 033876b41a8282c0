//! What a bandit has learnt: which arm is best, for whom, and which features decide that.
//!
//! Coefficients that are only identified together each look like nothing. So every figure here is a
//! mean of predictions over contexts that the bandit really saw, or a contrast between such means.

mod arms;
mod beliefs;
mod conclusion;
mod curves;
mod group;
mod grouping;
mod importance;
mod layout;
mod motion;
mod page;
mod result;
mod segments;

pub use arms::ArmRate;
pub use curves::{ArmCurve, Curve, Effect};
pub use grouping::Level;
pub use importance::Importance;
pub use result::{Inspection, Inspector};
pub use segments::Segment;
