//! From a request and the pool's draws to a decision with exact probabilities.

mod decision;
mod id;
mod request;

pub use decision::{Decision, Slot};
pub(crate) use id::DecisionId;
pub use request::Request;
