//! A reward as it is sent, and what becomes of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Result, ensure};
use crate::limits;
use crate::settings::{Aggregation, Settings};
use crate::time::Micros;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reward {
    pub decision: String,
    pub reward: f64,
    pub arm: Option<String>,
    pub id: Option<String>,
    /// When it happened, if that was not just now.
    pub time: Option<Micros>,
    /// Whether it waits for a decision that is unknown.
    #[serde(skip)]
    pub may_wait: bool,
}

/// `accepted` is stored, and will be learnt. `duplicate` was so before, and this one changed
/// nothing. `late` came after the decision's window had closed. `waiting` is a batch's reward
/// whose decision has not come yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Accepted,
    Duplicate,
    Late,
    Waiting,
}

impl Reward {
    pub fn check(&self, settings: &Settings, now: Micros) -> Result<()> {
        self.id.as_deref().map_or(Ok(()), limits::check_id)?;
        limits::check_not_future(self.time, now)?;
        if !(settings.has_amounts() && self.reward < 0.0) {
            return settings.check_reward(self.reward, 1.0);
        }
        ensure!(
            settings.server.reward_aggregation == Aggregation::Sum,
            Invalid,
            "the amount is {}, but must not be negative; a refund needs the reward_aggregation \"sum\"",
            self.reward
        );
        settings.check_reward(-self.reward, 1.0)
    }
}
