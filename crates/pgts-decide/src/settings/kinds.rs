//! The kinds of value that settings take, and the range of each.

use serde::{Deserialize, Serialize};

use super::named::ByMetric;
use crate::error::{MAX_MAGNITUDE, Result, check_fraction, check_number, ensure};

/// How features are turned into a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Model {
    /// Numbers may have curved effects, and the size of each kind of effect is learnt.
    #[default]
    Auto,
    /// Log odds are linear in the features, under fixed [`PriorScales`].
    Linear,
}

/// What a reward is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// A number from 0 to 1, such as a click.
    #[default]
    Rate,
    /// Any amount in any unit, such as dollars or minutes. A loss is negative.
    Amount,
}

impl Outcome {
    /// Says what is wrong with one decision's reward, if anything.
    #[inline]
    pub fn check_reward(self, reward: f64) -> Result<()> {
        match self {
            Self::Rate => {
                ensure!(
                    !(reward > 1.0 && reward.is_finite()),
                    Invalid,
                    "the reward is {reward:?}, but must be from 0 to 1; {USE_AMOUNTS}"
                );
                check_fraction("the reward", reward)
            }
            Self::Amount => check_number("the reward", reward),
        }
    }

    /// Turns scores into expected rewards. Wild data can put a draw past any amount that is accepted.
    #[doc(hidden)]
    pub fn make_rewards(self, scores: &mut [f64]) {
        match self {
            Self::Rate => crate::logistic::sigmoids(scores),
            Self::Amount => scores
                .iter_mut()
                .for_each(|score| *score = score.exp().min(MAX_MAGNITUDE)),
        }
    }
}

pub(crate) const USE_AMOUNTS: &str = "for money and other amounts, use outcome=\"amount\"";

/// A stretch of a bandit's life.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Span {
    /// So many trials learnt, over all arms.
    Events(f64),
    /// So much of the time that is passed in with each event.
    Seconds(f64),
}

/// The prior standard deviations of the model's coefficients, in log odds. A slope is for a
/// category, or for one standard deviation of a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PriorScales {
    /// The constant that all arms share: 2.5 by default.
    pub shared_constant: f64,
    /// Shared slopes of the arms' features: 0.5.
    pub feature_slope: f64,
    /// Shared slopes of the context, and of its products with the arms' features: 0.25.
    pub shared_slope: f64,
    /// Each arm's own constant: 1.5.
    pub arm_constant: f64,
    /// The same once arms have features, which explain part of how they differ: 1.
    pub arm_residual: f64,
    /// Each arm's own slopes, of the context: 1.
    pub arm_slope: f64,
    /// Each later slot against the first: 1.
    pub slot: f64,
}

impl Default for PriorScales {
    fn default() -> Self {
        Self {
            shared_constant: 2.5,
            feature_slope: 0.5,
            shared_slope: 0.25,
            arm_constant: 1.5,
            arm_residual: 1.0,
            arm_slope: 1.0,
            slot: 1.0,
        }
    }
}

/// What a [`Setting`](crate::Setting) takes, and how that is written in JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum SettingKind {
    /// An integer.
    Count {
        /// The least that it may be.
        min: usize,
        /// The most.
        max: usize,
    },
    /// A number from 0 to 1.
    Fraction,
    /// A boolean.
    Flag,
    /// One of these strings.
    Choice(&'static [&'static str]),
    /// Null, `{"events": 1000}` or `{"seconds": 3600}`. A plain number is read as events.
    Span,
    /// Null, or a number of seconds.
    Duration,
    /// An object with any of the fields of [`PriorScales`].
    Scales,
    /// Null, or an object that gives each metric's name `"rate"` or `"amount"`.
    Metrics,
    /// Null, a metric's name, or an object that gives some metrics' names their weights.
    Goal,
    /// Null, or an object that gives some metrics' names a [`Limit`](crate::Limit).
    Limits,
}

/// The type of a setting, which may have values that are out of range.
pub(super) trait InRange {
    fn check(&self, _name: &str, _kind: SettingKind) -> Result<()> {
        Ok(())
    }
}

impl InRange for bool {}
impl InRange for Model {}
impl InRange for Outcome {}
impl<T> InRange for ByMetric<T> {}

impl InRange for usize {
    fn check(&self, name: &str, kind: SettingKind) -> Result<()> {
        if let SettingKind::Count { min, max } = kind {
            ensure!(
                (min..=max).contains(self),
                Invalid,
                "{name} is {self}, but must be {}",
                match max {
                    usize::MAX => format!("at least {min}"),
                    _ => format!("from {min} to {max}"),
                }
            );
        }
        Ok(())
    }
}

impl InRange for f64 {
    fn check(&self, name: &str, kind: SettingKind) -> Result<()> {
        if kind == SettingKind::Fraction {
            return check_fraction(name, *self);
        }
        ensure!(
            self.is_normal() && *self > 0.0,
            Invalid,
            "{name} is {self:?}, but must be above 0 and finite"
        );
        Ok(())
    }
}

impl InRange for Span {
    fn check(&self, name: &str, kind: SettingKind) -> Result<()> {
        let (Self::Events(length) | Self::Seconds(length)) = self;
        length.check(name, kind)
    }
}

impl<T: InRange> InRange for Option<T> {
    fn check(&self, name: &str, kind: SettingKind) -> Result<()> {
        self.iter().try_for_each(|value| value.check(name, kind))
    }
}

impl InRange for PriorScales {
    fn check(&self, _name: &str, _kind: SettingKind) -> Result<()> {
        self.check_range()
    }
}

impl PriorScales {
    pub(crate) fn check_range(&self) -> Result<()> {
        for sd in [
            self.shared_constant,
            self.feature_slope,
            self.shared_slope,
            self.arm_constant,
            self.arm_residual,
            self.arm_slope,
            self.slot,
        ] {
            ensure!(
                (1e-6..=100.0).contains(&sd),
                Invalid,
                "a prior scale is {sd:?}, but must be from 1e-6 to 100"
            );
        }
        Ok(())
    }
}
