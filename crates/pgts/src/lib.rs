//! Thompson sampling from the exact posterior of a logistic model.
//!
//! - [`Bandit`] is the one to deploy: named features, exact propensities and a flat cost.
//! - [`serving`] has what a server or a binding needs beside it.
//! - [`Regression`] is Bayesian logistic regression.
//! - [`paper`] holds PG-TS as published, and the policies that it was compared with.

mod bandit;
mod compare;
mod delay;
mod format;
mod learn;
mod posterior;
mod scorebook;

use pgts_decide::{decide, error, lanes, linalg, model, random, schema, settings};
use pgts_fit::diagnostics;
#[cfg(test)]
use pgts_testing as testing;

pub use bandit::serving;
pub use bandit::{
    ArmTotals, Bandit, BanditBuilder, Coefficient, Diagnostics, Estimate, Levels, Motion, Totals,
};
pub use compare::{Basis, ComparedArm, Comparison, Contribution, Explanation};
pub use delay::{DelayShare, Delays, Receipt};
pub use learn::LimitStatus;
#[doc(hidden)]
pub use pgts_decide::schema::page;
#[doc(inline)]
pub use pgts_decide::{
    Arm, ByMetric, Catalog, Decision, Error, Factor, Features, FeaturesBuilder, Group,
    KnownFeature, Layout, Limit, Model, Observation, OptionChances, Outcome, PriorScales, Request,
    Reward, Setting, SettingKind, Settings, Slot, Span, Symbol, Value, limits,
};
#[doc(inline)]
pub use pgts_fit::{Dataset, Fit, Prediction, Prior, Progress, Regression, Summary, paper};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/bandit.md")]
struct ManualExamples;
