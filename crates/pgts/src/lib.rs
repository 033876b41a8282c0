//! Thompson sampling from the exact posterior of a logistic model.
//!
//! - [`Bandit`] is the one to deploy: named features, exact propensities and a flat cost.
//! - [`serving`] has what a server or a binding needs beside it.
//! - [`Regression`] is Bayesian logistic regression.
//! - [`paper`] holds PG-TS as published, and the policies that it was compared with.

mod bandit;
mod compare;
mod decide;
mod delay;
mod diagnostics;
mod error;
mod format;
mod learn;
mod linalg;
mod model;
pub mod paper;
mod posterior;
mod prior;
mod random;
mod regression;
mod schema;
mod settings;
#[cfg(test)]
mod testing;

pub use bandit::serving;
pub use bandit::{
    ArmTotals, Bandit, BanditBuilder, Coefficient, Diagnostics, Estimate, KnownFeature, Totals,
};
pub use compare::{ComparedArm, Comparison, Contribution, Explanation};
pub use decide::{Decision, Group, Request, Slot};
pub use delay::{DelayShare, Delays, Receipt};
pub use diagnostics::Summary;
pub use error::Error;
pub use learn::Observation;
pub use prior::Prior;
pub use regression::{Dataset, Fit, Prediction, Progress, Regression};
pub use schema::{Arm, Catalog, Features, FeaturesBuilder, Symbol, Value, limits};
pub use settings::{Model, Outcome, PriorScales, Setting, SettingKind, Settings, Span};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/bandit.md")]
struct ManualExamples;
