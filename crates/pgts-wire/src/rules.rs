//! What a request and a reward must be. A server and its clients apply the same rules.

use pgts_decide::settings::REWARD;
use pgts_decide::{ByMetric, Features, Group, Outcome, Request, Settings};
use serde::{Deserialize, Serialize};

use crate::limits::{self, check_count, check_id};
use crate::{Baseline, Result, ensure};

/// Whether the first reward for a decision counts, or their sum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[expect(
    missing_docs,
    reason = "the OpenAPI document has one description for both"
)]
pub enum Aggregation {
    Earliest,
    Sum,
}

/// The settings of a bandit that its rules depend on.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rules {
    /// The lowest and highest reward of a rate.
    pub reward_range: [f64; 2],
    /// Whether rewards are rates or amounts.
    pub outcome: Outcome,
    /// Each metric's kind, if there are metrics.
    #[serde(default)]
    pub metrics: ByMetric<Outcome>,
}

impl Rules {
    /// Refuses a ranking that could not be learnt from.
    #[inline]
    pub fn check_slots(&self, slots: usize) -> Result<()> {
        ensure!(
            slots <= 1 || self.reward_range[0] >= 0.0,
            "k must be 1 while reward_range starts below 0, as the other slots are learnt as the lowest reward"
        );
        Ok(())
    }

    /// Checks the sum of the rewards of so many trials.
    pub fn check_total(&self, reward: f64, trials: f64) -> Result<()> {
        if self.outcome == Outcome::Amount {
            return self.outcome.check_reward(reward);
        }
        let [low, high] = self.reward_range.map(|end| end * trials);
        ensure!(
            (low..=high).contains(&reward),
            "the reward is {reward:?}, but must be from {low} to {high}; the bandit's reward_range sets that, and for money or minutes use outcome=\"amount\""
        );
        Ok(())
    }

    /// Checks one value of a decision's reward, with its metric's name if it has one.
    pub fn check_reward(&self, metric: Option<&str>, value: f64) -> Result<()> {
        if self.metrics.is_empty() && metric.is_none_or(|metric| metric == REWARD) {
            return self.check_total(value, 1.0);
        }
        let mut settings = Settings::default();
        settings.metrics = self.metrics;
        settings.check_metric(metric, value)
    }
}

/// Checks the arms that a request lists, by their features. A whole catalog is not listed.
#[inline]
pub fn check_offer<'a>(arms: impl ExactSizeIterator<Item = Option<&'a Features>>) -> Result<()> {
    check_count("arms", arms.len(), limits::ARMS)?;
    arms.flatten().try_for_each(check_features)
}

/// Checks the rest of a request: its context, and the probabilities of so many slots.
#[inline]
pub fn check_request(request: &Request) -> Result<()> {
    let count = request.arms().len() * request.slots();
    check_count("probabilities (arms × k)", count, limits::PROBABILITIES)?;
    check_features(request.context_features())
}

/// Checks the features of a context or of one arm.
#[inline]
pub fn check_features(features: &Features) -> Result<()> {
    check_count("features", features.iter().len(), limits::FEATURES)
}

/// A decision's part in the comparison with the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// Who decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// The share of traffic that was held out at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<f64>,
    /// The visitor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// What the held-out group would have got, as far as it was named.
    #[serde(default, skip_serializing_if = "Baseline::is_empty")]
    pub baseline: Baseline,
}

impl Assignment {
    /// Checks it, and drops what says only that there was no holdout.
    pub fn checked(mut self) -> Result<Self> {
        (self.unit.iter()).try_for_each(|unit| check_id("`unit`", unit))?;
        match (self.holdout, self.group) {
            (None | Some(0.0), None | Some(Group::Bandit)) => {
                (self.holdout, self.group) = (None, None)
            }
            (None, _) => {}
            (Some(share), group) => {
                ensure!(
                    (0.0..=1.0).contains(&share),
                    "`holdout` must be from 0 to 1"
                );
                ensure!(group.is_some(), "`holdout` needs `group`");
            }
        }
        Ok(self)
    }
}
