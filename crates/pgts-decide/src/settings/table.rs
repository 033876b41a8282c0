//! The one declaration of each setting.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::DRAWS;
use super::kinds::{InRange, Model, Outcome, PriorScales, SettingKind, Span};
use super::limit::Limit;
use super::named::ByMetric;
use crate::error::{Error, Result, ensure};

/// One of the [`Settings`], described for an interface that offers them all.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setting {
    /// The name of its field.
    pub name: &'static str,
    /// What it does, in one sentence.
    pub help: &'static str,
    /// What it takes.
    pub kind: SettingKind,
}

macro_rules! settings {
    ($(#[doc = $help:literal] $(#[serde($rule:meta)])? $name:ident: $type:ty = $default:expr, $kind:expr;)*) => {
        /// How a bandit behaves. `BanditBuilder` explains each setting.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Settings {
            $(#[doc = $help] $(#[serde($rule)])? pub $name: $type,)*
            /// The rewards that a server has mapped to 0 and 1. Arms' values and prices, and the
            /// figures of a comparison, are in their unit. Only a server sets this.
            #[serde(skip_serializing_if = "is_unit_range")]
            pub reward_range: [f64; 2],
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $default,)* reward_range: UNIT_RANGE }
            }
        }

        impl Settings {
            /// Every setting.
            pub const ALL: &[Setting] = &[
                $(Setting { name: stringify!($name), help: $help.trim_ascii(), kind: $kind },)*
            ];

            /// The setting of this name, written as its [kind](SettingKind) says.
            pub fn get(&self, name: &str) -> Option<Json> {
                match name {
                    $(stringify!($name) => Some(json!(self.$name)),)*
                    _ => None,
                }
            }

            /// Says which setting is out of its range, if any is.
            pub fn check(&self) -> Result<()> {
                $(self.$name.check(stringify!($name), $kind)?;)*
                let [low, high] = self.reward_range;
                ensure!(
                    high - low >= 1e-9 && low.abs().max(high.abs()) <= 1e9,
                    Invalid,
                    "reward_range must be [low, high], with low below high and both within ±1e9"
                );
                self.check_metrics()
            }

            fn assign(&mut self, name: &str, value: &Json) -> Result<()> {
                match name {
                    $(stringify!($name) => self.$name = read(name, $kind, value)?,)*
                    _ => return Err(unknown(name)),
                }
                Ok(())
            }
        }
    };
}

settings! {
    /// The number of draws from the posterior that decisions are made from.
    draws: usize = 64, SettingKind::Count { min: 8, max: DRAWS };
    /// The share of decisions made uniformly at random.
    floor: f64 = 0.0, SettingKind::Fraction;
    /// The factor on the spread of the draws: 1 is exact Thompson sampling.
    exploration: f64 = 0.5, SettingKind::Fraction;
    /// The most distinct rows kept exactly.
    max_rows: usize = 50_000, SettingKind::Count { min: 100, max: usize::MAX };
    /// The age at which an event counts half.
    half_life: Option<Span> = None, SettingKind::Span;
    /// How long an arm may go unseen before it is retired.
    retire_after: Option<Span> = None, SettingKind::Span;
    /// Fixed scales for the prior, which make the model linear.
    prior: PriorScales = PriorScales::default(), SettingKind::Scales;
    /// The kind of model: auto finds curves and learns its own scales, and linear does neither.
    #[serde(default = "model_of_first_release")]
    model: Model = Model::Auto, SettingKind::Choice(&["auto", "linear"]);
    /// What a reward is: a rate from 0 to 1, or an amount such as money.
    outcome: Outcome = Outcome::Rate, SettingKind::Choice(&["rate", "amount"]);
    /// How long a decision waits for its reward.
    reward_window: Option<f64> = None, SettingKind::Duration;
    /// Whether refreshes run on a thread of their own, so that learning never waits for one.
    background: bool = false, SettingKind::Flag;
    /// The most coefficients kept, past which the least useful leave.
    max_coefficients: usize = 1_000_000, SettingKind::Count { min: 1000, max: usize::MAX };
    /// What is measured of each decision, by name: each a rate or an amount.
    #[serde(skip_serializing_if = "ByMetric::is_empty")]
    metrics: ByMetric<Outcome> = ByMetric::default(), SettingKind::Metrics;
    /// What to get the most of: one metric, or a weighted sum of several.
    #[serde(skip_serializing_if = "ByMetric::is_empty")]
    goal: ByMetric<f64> = ByMetric::default(), SettingKind::Goal;
    /// Bounds on metrics: on the mean for each decision, or on the total in a period.
    #[serde(skip_serializing_if = "ByMetric::is_empty")]
    limits: ByMetric<Limit> = ByMetric::default(), SettingKind::Limits;
}

const UNIT_RANGE: [f64; 2] = [0.0, 1.0];

fn is_unit_range(range: &[f64; 2]) -> bool {
    *range == UNIT_RANGE
}

/// Settings that were stored with no model come from a release that had only this one.
fn model_of_first_release() -> Model {
    Model::Linear
}

impl Settings {
    /// These settings with some of them changed by name, and then checked.
    ///
    /// Naming `prior` makes the model linear, and naming `"model": "auto"` drops a stored prior.
    /// A `prior` of null goes back to the default scales and leaves the model as it is.
    pub fn with(&self, changes: &Map<String, Json>) -> Result<Self> {
        let mut changed = *self;
        for (name, value) in changes {
            changed.assign(name, value)?;
        }
        let gives_prior = changes.get("prior").is_some_and(|prior| !prior.is_null());
        match (changes.contains_key("model"), gives_prior) {
            (true, true) => changed.ask_for(changed.model)?,
            (true, false) if changed.model == Model::Auto => changed.prior = PriorScales::default(),
            (false, true) => changed.model = Model::Linear,
            _ => {}
        }
        changed.settled()
    }

    /// Changes one setting by name, as [`with`](Self::with) does. On an error nothing changes.
    pub fn set(&mut self, name: &str, value: Json) -> Result<()> {
        *self = self.with(&Map::from_iter([(name.into(), value)]))?;
        Ok(())
    }

    /// The [range](Self::reward_range), unless that is from 0 to 1.
    #[inline]
    pub fn other_range(&self) -> Option<[f64; 2]> {
        Some(self.reward_range).filter(|range| !is_unit_range(range))
    }

    /// Whether events must come with their times.
    #[inline]
    pub fn needs_time(&self) -> bool {
        [self.half_life, self.retire_after]
            .iter()
            .any(|span| matches!(span, Some(Span::Seconds(_))))
    }

    /// Takes a model that was asked for by name, unless it would ignore the prior.
    #[doc(hidden)]
    pub fn ask_for(&mut self, model: Model) -> Result<()> {
        ensure!(
            model == Model::Linear || self.prior == PriorScales::default(),
            Invalid,
            "model \"auto\" learns its own scales, so it takes no prior; leave out one of the two"
        );
        self.model = model;
        Ok(())
    }
}

fn read<T: for<'a> Deserialize<'a>>(name: &str, kind: SettingKind, value: &Json) -> Result<T> {
    let in_full = match (kind, value) {
        (SettingKind::Span, Json::Number(events)) => &json!({ "events": events }),
        (SettingKind::Scales, Json::Null) => &json!({}),
        (SettingKind::Goal, Json::String(metric)) => &json!({ metric: 1.0 }),
        _ => value,
    };
    T::deserialize(in_full).map_err(|cause| Error::Invalid(format!("{name}: {cause}")))
}

fn unknown(name: &str) -> Error {
    let names: Vec<_> = Settings::ALL.iter().map(|setting| setting.name).collect();
    Error::Invalid(format!(
        "there is no setting {name:?}; the settings are {}",
        names.join(", ")
    ))
}
