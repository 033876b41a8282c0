//! From a request and the pool's draws to a decision with exact probabilities.

mod decision;
mod holdout;
mod id;
mod policy;
mod ranking;
mod request;
mod row;
mod scores;
mod shares;
#[cfg(test)]
mod tests;
mod twins;

use decision::Ranking;
pub use decision::{Decision, Group, Slot};
pub use holdout::Holdout;
pub(crate) use id::DecisionId;
pub(crate) use policy::Policy;
pub(crate) use ranking::sample;
pub use request::Request;
pub use row::{Choice, Row};
pub(crate) use scores::Scores;
