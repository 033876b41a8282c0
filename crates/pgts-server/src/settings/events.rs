//! Which of a visitor's events are rewards.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Settings;
use crate::error::{Error, Result};
use crate::limits;
use crate::reward::Part;

/// What one kind of event is worth.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventRule {
    /// The metric that it counts in. Without this, the bandit's reward.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    /// The property that gives its value, such as `revenue` or `order.total`. Without this, it counts 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The property that names the arm that earned it. Without this, the first slot's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arm: Option<String>,
}

impl EventRule {
    /// What an event with no value of its own gives.
    pub fn part(&self) -> Part {
        Part {
            slot: None,
            metric: self.metric.clone(),
            value: 1.0,
        }
    }
}

impl Settings {
    /// Whether a decision that names no visitor could be neither kept nor rewarded as they ask.
    pub fn needs_unit(&self) -> bool {
        self.server.sticky.is_some() || !self.server.events.is_empty()
    }

    pub(super) fn check_events(&self) -> Result<()> {
        let events = &self.server.events;
        limits::check_count("events", events.len(), limits::LISTED_EVENTS)?;
        for (name, rule) in events {
            let check = || {
                limits::check_id("an event's name", name)?;
                for property in rule.value.iter().chain(&rule.arm) {
                    limits::check_id("a property's name", property)?;
                }
                if rule.metric.is_none() && self.has_metrics() {
                    self.model.values.unnamed_metric()?;
                }
                let mut part = rule.part();
                if rule.value.is_some() {
                    part.value = self.server.reward_range[0];
                }
                self.check_part(&part)
            };
            check().map_err(|cause| Error::Invalid(format!("events: {name:?}: {cause}")))?;
        }
        Ok(())
    }
}
