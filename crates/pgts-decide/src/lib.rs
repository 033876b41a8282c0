//! Deciding from a pool of posterior draws: features, requests, scores and exact propensities.
//!
//! It has no learner. The crate `pgts` has one, and re-exports the names on this page. The hidden
//! modules are for the other `pgts` crates, and may change in any release.

#[doc(hidden)]
pub mod decide;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod format;
#[doc(hidden)]
pub mod lanes;
#[doc(hidden)]
pub mod linalg;
#[doc(hidden)]
pub mod logistic;
#[doc(hidden)]
pub mod measures;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod observation;
#[doc(hidden)]
pub mod random;
mod reward;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod selection;
#[doc(hidden)]
pub mod settings;
mod slot_rewards;
#[doc(hidden)]
pub mod stored;
#[doc(hidden)]
pub mod tuning;

pub use decide::{
    Choice, Decider, Decision, Group, Holdout, KnownFeature, OptionChances, Request, Row, Scored,
    Skew, Slot, TableScorer, choose_baseline,
};
pub use error::Error;
pub use format::{Blocks, POOL_FORMAT, PoolError};
pub use observation::Observation;
pub use reward::Reward;
pub use schema::{Arm, Catalog, Factor, Features, FeaturesBuilder, Layout, Symbol, Value, limits};
pub use settings::{
    ByMetric, Limit, Model, Outcome, PriorScales, Setting, SettingKind, Settings, Span,
};
