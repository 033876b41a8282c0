//! `POST /batch`: decisions that a client made by itself, their rewards, and the server's receipt.

use pgts_decide::{Arm, Group, OptionChances};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::limits::{PROBABILITIES, check_count, check_id};
use crate::ranking::{self, LoggedSlot, Probabilities, Shown};
use crate::time::Time;
use crate::{Assignment, Baseline, Factors, Label, Result, Reward, SentArm, SentFeatures, ensure};

/// Items stay text at first, so that one which is not valid can be refused alone.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(examples(json!({
    "decisions": [{"id": "visit-1", "arms": ["a", "b"], "arm": "a", "propensity": 1}],
    "rewards": [{"decision": "visit-1", "reward": 1}]
}))))]
pub struct Batch<'a> {
    /// Lists of arms that several decisions share.
    #[serde(borrow)]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<SharedOffer>, max_items = 10000))]
    pub offers: Vec<&'a RawValue>,
    /// Decisions that have been served.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<LoggedDecision>, max_items = 10000))]
    pub decisions: Vec<&'a RawValue>,
    /// The ids of deferred decisions that were shown.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>, max_items = 10000))]
    pub activations: Vec<&'a RawValue>,
    /// Rewards for these decisions or for any others.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<LoggedReward>, max_items = 10000))]
    pub rewards: Vec<&'a RawValue>,
    /// Events and logins, as for `/v1/batch`, and further showings of sticky decisions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<crate::message::Message>, max_items = 10000))]
    pub messages: Vec<&'a RawValue>,
}

impl<'a> Batch<'a> {
    /// The lists of events, in the order in which they are stored.
    pub fn lists(&self) -> [&Vec<&'a RawValue>; 4] {
        [
            &self.decisions,
            &self.activations,
            &self.rewards,
            &self.messages,
        ]
    }

    /// A batch with these events, counted through its lists, and with only the offers that they use.
    pub fn part(&self, events: std::ops::Range<usize>) -> Self {
        #[derive(Deserialize)]
        struct Offered {
            offer: usize,
        }
        let mut before = 0;
        let [decisions, activations, rewards, messages] = self.lists().map(|list| {
            let [start, end] = [events.start, events.end]
                .map(|place| place.saturating_sub(before).min(list.len()));
            before += list.len();
            list[start..end].to_vec()
        });
        // The other offers leave a gap, so that no decision's index has to change.
        let mut offers = vec![RawValue::NULL; self.offers.len()];
        for decision in &decisions {
            if let Ok(Offered { offer }) = serde_json::from_str(decision.get())
                && offer < offers.len()
            {
                offers[offer] = self.offers[offer];
            }
        }
        Self {
            offers,
            decisions,
            activations,
            rewards,
            messages,
        }
    }
}

/// The arms that were on offer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SharedOffer {
    /// Without this, the whole catalog was offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arms: Option<Vec<SentArm>>,
    /// A layout, in place of `arms`. A decision's arm is then the id of its page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factors: Option<Factors>,
    /// The version of the catalog that describes the arms without `features`. Without this it is
    /// today's, and an arm that it lacks has no features.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<i64>,
}

/// A decision that was made elsewhere.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LoggedDecision<'a> {
    /// A decision whose id is already stored is skipped.
    pub id: String,
    /// When it was made. Without this, now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// What was known before the choice.
    #[serde(default)]
    pub context: SentFeatures,
    /// An index into `offers`, in place of `arms` and `catalog`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<usize>,
    /// As in an offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arms: Option<Vec<SentArm>>,
    /// As in an offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<i64>,
    /// As in an offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub factors: Option<Factors>,
    /// The feature of the arms that no two slots could share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distinct: Option<String>,
    /// For a layout's page, the probability that each option had, by factor.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<std::collections::HashMap<String, std::collections::HashMap<String, f64>>>))]
    pub option_probabilities: Option<OptionChances>,
    /// Every slot, in place of `arm`, `propensity` and `probabilities`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Vec<LoggedSlot<'a>>>,
    /// The arm that was shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Label>,
    /// The probability that it had of being shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propensity: Option<f64>,
    /// That probability for every arm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Probabilities<'a>>,
    /// The version of the pool that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_version: Option<i64>,
    /// Who decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, pattern = "^(bandit|baseline)$"))]
    pub group: Option<Group>,
    /// The share that was held out. Only a decision that has it counts towards the lift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<f64>,
    /// What the held-out group got.
    #[serde(default, skip_serializing_if = "Baseline::is_empty")]
    pub baseline: Baseline,
    /// The visitor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Label>,
    /// Learn from it only if it is activated within its window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defer: Option<bool>,
}

impl LoggedDecision<'_> {
    /// Takes out the ranking, and checks it against the arms that were on offer.
    pub fn slots(&mut self, arms: &[Arm]) -> Result<Vec<Shown>> {
        let only = self.arm.take().map(|arm| LoggedSlot {
            arm,
            propensity: self.propensity,
            conditional: None,
            probabilities: self.probabilities.take(),
            reward: None,
        });
        let listed = self
            .ranking
            .iter()
            .flatten()
            .filter(|slot| slot.probabilities.is_some());
        check_count(
            "probabilities (arms × slots)",
            listed.count() * arms.len(),
            PROBABILITIES,
        )?;
        let slots = ranking::checked(self.ranking.take(), only, arms)?;
        for slot in &slots {
            ensure!(slot.propensity.is_some(), "missing field `propensity`");
            ensure!(
                slot.reward.is_none(),
                "a decision's reward belongs in `rewards`"
            );
        }
        Ok(slots)
    }

    /// Takes out its part in the comparison with the baseline.
    pub fn assignment(&mut self) -> Result<Assignment> {
        let assignment = Assignment {
            group: self.group,
            holdout: self.holdout,
            unit: self.unit.take().and_then(Label::visitor),
            baseline: std::mem::take(&mut self.baseline),
        };
        assignment.checked()
    }
}

/// What a decision earned.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LoggedReward {
    /// The decision's id. If it has not come yet, the reward waits for it.
    pub decision: String,
    /// As for a single reward.
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub reward: crate::Earned,
    /// The arm that earned it. Without this, it is the one in the first slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Label>,
    /// An id of its own, which makes a summed reward safe to send again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Label>,
    /// When it happened. Without this, now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

impl LoggedReward {
    /// A reward that was sent for this decision alone.
    pub fn of(
        decision: String,
        Reward {
            reward,
            arm,
            id,
            time,
        }: Reward,
    ) -> Self {
        Self {
            decision,
            reward,
            arm,
            id,
            time,
        }
    }

    /// Checks all that does not depend on the bandit, and returns its time. Times are seconds since 1970.
    pub fn checked_time(&self, now: f64) -> Result<Option<f64>> {
        self.reward.check(self.arm.is_some())?;
        check_id("a decision's id", &self.decision)?;
        (self.id.iter()).try_for_each(|id| check_id("a reward's id", &id.0))?;
        let arm_bytes = self.arm.as_ref().map_or(0, |arm| arm.0.len());
        check_count(
            "bytes of an arm's id",
            arm_bytes,
            pgts_decide::limits::TEXT_BYTES,
        )?;
        self.time.as_ref().map(|time| time.past(now)).transpose()
    }
}

/// What became of a batch's items.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BatchReceipt {
    /// Of the decisions that were not refused.
    pub decisions: Tally,
    /// Of the activations.
    pub activations: Tally,
    /// Of the rewards.
    pub rewards: Tally,
    /// Sending these again would not help.
    pub refused: Vec<RefusedItem>,
    /// The units that were shown a kept decision which the server does not have, as after an erasure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forgotten: Vec<String>,
}

/// How many of a list's items came to each end.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tally {
    /// Stored.
    pub accepted: usize,
    /// Stored before.
    pub duplicates: usize,
    /// Happened after the decision's window.
    pub late: usize,
    /// Happened before the decision.
    #[serde(default)]
    pub early: usize,
    /// Kept until the decision comes.
    pub waiting: usize,
}

/// An item that was not stored.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RefusedItem {
    /// `decisions`, `activations`, `rewards` or `messages`.
    pub list: String,
    /// Its place in that list, from 0.
    pub index: usize,
    /// What is wrong with it.
    pub message: String,
}
