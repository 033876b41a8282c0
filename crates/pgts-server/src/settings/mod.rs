//! A bandit's settings, in the one form that is sent, stored and shown.

mod events;
mod model;
mod period;

use std::collections::BTreeMap;

use pgts::Outcome;
use pgts_wire::{Aggregation, Measured, REWARD, Rules};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

pub use self::events::EventRule;
pub use self::model::ModelSettings;
pub use self::period::Period;
use crate::credits::Credits;
use crate::earnings;
use crate::error::{Error, Result, ensure};
use crate::reward::Part;
use crate::time::{MINUTE, Micros};

/// How long a decision waits at the least, where no window was set.
pub const USUAL_WAIT: Micros = 10 * MINUTE;

/// A `PUT` changes the settings that it names, and keeps the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerSettings {
    /// How long after a decision a reward may happen. With null there is no cut-off. A change
    /// applies to the rewards that are still to come.
    #[schema(value_type = Option<String>)]
    pub reward_window: Option<Period>,
    /// The lowest and highest reward, which are learnt as 0 and 1. Amounts have no range.
    #[schema(min_items = 2, max_items = 2)]
    pub reward_range: [f64; 2],
    #[schema(inline)]
    pub reward_aggregation: Aggregation,
    /// How long the log and the checkpoints are kept.
    #[schema(value_type = String)]
    pub retention: Period,
    /// The share of traffic that gets the request's baseline arm.
    #[schema(minimum = 0, maximum = 1)]
    pub holdout: f64,
    /// Whether to learn from decisions whose windows are still open. With limits it always does.
    pub learn_early: bool,
    /// How long a unit keeps its decision. With null, every request is decided afresh.
    #[schema(value_type = Option<String>)]
    pub sticky: Option<Period>,
    /// The events of a visitor that are rewards, by their names.
    #[schema(value_type = Object)]
    pub events: BTreeMap<String, EventRule>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        let period = |text| Period::parse(text).expect("the default is valid");
        Self {
            reward_window: None,
            reward_range: [0.0, 1.0],
            reward_aggregation: Aggregation::Earliest,
            retention: period("30d"),
            holdout: 0.0,
            learn_early: false,
            sticky: None,
            events: BTreeMap::new(),
        }
    }
}

impl ServerSettings {
    /// Whether it matters that two ids are one person's.
    pub fn follows_visitors(&self) -> bool {
        self.sticky.is_some() || !self.events.is_empty() || self.holdout > 0.0
    }

    /// How long a decision waits before it is sealed, unless rewards are found to take longer.
    pub fn window(&self) -> Micros {
        (self.reward_window.as_ref()).map_or(USUAL_WAIT, Period::micros)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Settings {
    #[serde(flatten)]
    pub server: ServerSettings,
    #[serde(flatten)]
    pub model: ModelSettings,
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut stored = Map::deserialize(deserializer)?;
        // The first release had no other model.
        stored.entry("model").or_insert("linear".into());
        Self::default()
            .with(&stored)
            .map_err(serde::de::Error::custom)
    }
}

impl PartialSchema for Settings {
    fn schema() -> RefOr<Schema> {
        let mut schema = ServerSettings::schema();
        if let RefOr::T(Schema::Object(object)) = &mut schema {
            // None is required. None has a default either, which a generated client would send in place of keeping it.
            object.required.clear();
            let properties = &mut object.properties;
            properties.extend(
                model::table().map(|setting| (setting.name.into(), model::schema(setting).into())),
            );
        }
        schema
    }
}

impl ToSchema for Settings {}

impl Settings {
    /// These settings with some of them changed.
    pub fn with(&self, changes: &Map<String, Value>) -> Result<Self> {
        let (mut merged, mut for_model) = (
            serde_json::to_value(&self.server).expect("settings are text and numbers"),
            Map::new(),
        );
        for (name, value) in changes {
            if model::table().any(|setting| setting.name == name) {
                for_model.insert(name.clone(), value.clone());
                continue;
            }
            ensure!(
                merged.get(name).is_some(),
                Invalid,
                "there is no setting {name:?}; the settings are {}",
                self.names()
            );
            merged[name] = value.clone();
        }
        let mut settings = Self {
            server: serde_path_to_error::deserialize(merged)
                .map_err(|cause| Error::Invalid(cause.to_string()))?,
            model: self.model.with(&for_model)?,
        };
        if settings.has_orders()
            && !self.has_orders()
            && !changes.contains_key("reward_aggregation")
        {
            settings.server.reward_aggregation = Aggregation::Sum;
        }
        settings.settled()
    }

    /// Whether amounts come as events or as metrics, of which one decision may well get several.
    fn has_orders(&self) -> bool {
        let mut metrics = self.model.values.metrics.iter();
        metrics.any(|(_, outcome)| outcome == pgts::Outcome::Amount)
            || (self.has_amounts() && !self.server.events.is_empty())
    }

    /// Gives the model the server's range of rewards, and checks the whole.
    pub fn settled(mut self) -> Result<Self> {
        self.model.values.reward_range = self.server.reward_range;
        self.model.values.check()?;
        self.check().map(|()| self)
    }

    fn names(&self) -> String {
        let all = serde_json::to_value(self).expect("settings are text and numbers");
        all.as_object()
            .into_iter()
            .flat_map(Map::keys)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn check(&self) -> Result<()> {
        let ServerSettings {
            reward_range: [low, high],
            holdout,
            ..
        } = self.server;
        ensure!(
            !self.has_amounts() || [low, high] == [0.0, 1.0],
            Invalid,
            "amounts have no reward_range; with outcome \"amount\", leave it at [0, 1]"
        );
        ensure!(
            self.model.values.has_one_reward() || [low, high] == [0.0, 1.0],
            Invalid,
            "with metrics, a goal or limits, leave reward_range at [0, 1], and make a wider range an amount"
        );
        ensure!(
            (0.0..=1.0).contains(&holdout),
            Invalid,
            "holdout is {holdout}, but must be from 0 to 1"
        );
        ensure!(
            !self.server.learn_early || low >= 0.0,
            Invalid,
            "learn_early needs a reward_range that does not start below 0, so that silence is the lowest reward"
        );
        self.check_events()
    }

    pub fn has_metrics(&self) -> bool {
        !self.model.values.metrics.is_empty()
    }

    /// Whether what a decision earned in all, which with metrics is its goal, is an amount.
    pub fn has_amounts(&self) -> bool {
        let values = &self.model.values;
        Outcome::Amount
            == if self.has_metrics() {
                values.goal_outcome()
            } else {
                values.outcome
            }
    }

    /// What a slot's credits add up to, if it has any: its reward or, with metrics, its goal.
    pub fn summed(&self, credits: &Credits, slot: usize) -> Option<f64> {
        if !self.has_metrics() {
            return credits.sum(slot, None);
        }
        let values = &self.model.values;
        let goal = Measured::goal(&earnings::credited(credits, slot, values), values);
        credits
            .counted()
            .any(|credit| credit.slot == slot)
            .then_some(goal)
    }

    /// The name under which a part is credited. `reward` has none.
    pub fn stored_metric(&self, part: &Part) -> Option<String> {
        let metric = part
            .metric
            .as_deref()
            .or(self.model.values.unnamed_metric().ok());
        metric.filter(|metric| *metric != REWARD).map(Into::into)
    }

    /// Whether a model can take on the `new` settings and keep what it has learnt: some metric stays,
    /// and none changes its kind.
    pub fn carries_over_to(&self, new: &Self) -> bool {
        let kept = |(metric, outcome)| Some(new.model.values.outcome_of(metric).ok()? == outcome);
        let kept: Vec<_> = self.model.values.metrics().filter_map(kept).collect();
        !kept.is_empty() && !kept.contains(&false) && (new.has_metrics() || !self.has_metrics())
    }

    pub fn rules(&self) -> Rules {
        Rules {
            reward_range: self.server.reward_range,
            outcome: self.model.values.outcome,
            metrics: self.model.values.metrics,
        }
    }

    pub fn check_part(&self, part: &Part) -> Result<()> {
        Ok(self
            .rules()
            .check_reward(part.metric.as_deref(), part.value)?)
    }

    /// A reward as the model's successes, and as a total in the user's unit. An event may say how
    /// many of its amounts were not 0.
    pub fn counted(&self, reward: f64, trials: f64, positives: Option<f64>) -> (f64, f64) {
        if self.has_amounts() {
            return (
                positives.unwrap_or(if reward != 0.0 { trials } else { 0.0 }),
                reward.clamp(-pgts::limits::MAGNITUDE, pgts::limits::MAGNITUDE),
            );
        }
        let [low, high] = self.server.reward_range;
        let total = reward.clamp(low * trials, high * trials);
        (
            ((total - low * trials) / (high - low)).clamp(0.0, trials),
            total,
        )
    }

    /// The successes of a rate, in the user's unit.
    pub fn unscaled(&self, successes: f64, trials: f64) -> f64 {
        let [low, high] = self.server.reward_range;
        low * trials + successes * (high - low)
    }
}
