//! From a request and the pool's draws to a decision with exact probabilities.

mod bounds;
mod decider;
mod decision;
mod draws;
mod fading_floor;
mod goal;
mod holdout;
mod id;
mod known;
mod policy;
mod pool;
mod present;
mod pricing;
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
mod weighing;

pub use decider::Decider;
use decision::Ranking;
pub use decision::{Decision, Group, Slot};
pub use draws::{Draws, Shrink};
pub use goal::{Goal, Summand};
pub use holdout::{Holdout, choose_baseline};
pub use id::DecisionId;
pub use known::{KnownFeature, known_features};
pub use policy::Policy;
pub use pool::{ArmDraws, Pool, Posterior, Published, RewardSums, Role, Shared, own_variances};
pub use present::{ArmShifts, Present, Shift};
pub use pricing::{Forecast, Priced};
pub use ranking::sample;
pub use request::Request;
pub use row::{Choice, Row};
pub use scores::Scores;
pub use skew::{FirstKinds, Skew, SkewCounts};
pub use table::{Scored, TableScorer};
