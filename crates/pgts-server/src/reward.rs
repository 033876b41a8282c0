//! A reward as it is sent, and what becomes of it.

use pgts_wire::batch::LoggedReward;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::time::{self, Micros};

/// What a reward gives one slot, in one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// Without this, the slot of the reward's `arm`, or else the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<usize>,
    /// Without this, `reward`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    pub value: f64,
}

impl Part {
    /// One that names no metric at all is a reward of 0.
    pub fn all(reward: &pgts_wire::Earned) -> Vec<Self> {
        let part = |(slot, metric, value): (Option<usize>, Option<&str>, f64)| Self {
            slot,
            metric: metric.map(Into::into),
            value,
        };
        let parts: Vec<_> = reward.values().map(part).collect();
        if parts.is_empty() {
            Self::only(0.0)
        } else {
            parts
        }
    }

    /// The parts of a reward that is one number.
    pub fn only(value: f64) -> Vec<Self> {
        vec![Self {
            value,
            ..Self::default()
        }]
    }
}

/// A reward that an earlier release left waiting is one number.
fn stored_parts<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Part>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Number(f64),
        Parts(Vec<Part>),
    }
    Ok(match Stored::deserialize(source)? {
        Stored::Number(value) => Part::only(value),
        Stored::Parts(parts) => parts,
    })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reward {
    pub decision: String,
    #[serde(rename = "reward", deserialize_with = "stored_parts")]
    pub parts: Vec<Part>,
    pub arm: Option<String>,
    pub id: Option<String>,
    /// When it happened, if that was not just now.
    pub time: Option<Micros>,
    /// Whether it waits for a decision that is unknown.
    #[serde(skip)]
    pub may_wait: bool,
}

/// `accepted` is stored, and will be learnt. `duplicate` was so before, and this one changed
/// nothing. `late` happened after the decision's window, and `early` before the decision.
/// `waiting` is a batch's reward whose decision has not come yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Accepted,
    Duplicate,
    Late,
    Early,
    Waiting,
}

impl Reward {
    /// The amount is checked as it is stored, by the settings of that moment.
    pub fn checked(sent: LoggedReward, may_wait: bool) -> Result<Self> {
        let time = sent.checked_time(time::seconds(time::now()))?;
        let arm = sent.arm.as_ref().map_or(0, |arm| arm.0.len());
        crate::limits::check_count("bytes of an arm's id", arm, pgts::limits::TEXT_BYTES)?;
        Ok(Self {
            decision: sent.decision,
            parts: Part::all(&sent.reward),
            arm: sent.arm.map(|arm| arm.0),
            id: sent.id.map(|id| id.0),
            time: time.map(time::micros),
            may_wait,
        })
    }
}
