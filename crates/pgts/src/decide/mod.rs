//! From a request and the pool's draws to a decision with exact probabilities.

mod bounds;
mod decision;
mod draws;
mod holdout;
mod id;
mod policy;
mod pool;
mod ranking;
mod request;
mod rewards;
mod row;
mod scores;
mod scoring;
mod shares;
mod skew;
mod table;
#[cfg(test)]
mod tests;
mod twins;
mod usual;

use decision::Ranking;
pub use decision::{Decision, Group, Slot};
pub(crate) use draws::{Draws, Shrink};
pub use holdout::{Holdout, choose_baseline};
pub(crate) use id::DecisionId;
pub(crate) use policy::Policy;
pub(crate) use pool::{ArmDraws, Pool, Posterior, Published, Shared, Sums, own_variances};
pub(crate) use ranking::sample;
pub use request::Request;
pub use row::{Choice, Row};
pub(crate) use scores::Scores;
pub use skew::Skew;
pub(crate) use skew::SkewCounts;
pub use table::{Scored, TableScorer};
