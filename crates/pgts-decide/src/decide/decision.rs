use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{DecisionId, OptionChances, Request};
use crate::error::{Error, Result, check_fraction, ensure};
use crate::random::Stream;
use crate::schema::{Arm, Features, page};

/// What was chosen, from what, and with which probabilities.
///
/// It holds all that learning needs, so it can be stored, and any copy of the bandit can learn it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Decision {
    pub(crate) id: DecisionId,
    pub(crate) time: Option<f64>,
    pub(crate) model_version: u64,
    pub(crate) context: Features,
    pub(crate) arms: Arc<[Arm]>,
    #[doc(hidden)]
    pub ranking: Vec<Slot>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) group: Option<Group>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) option_probabilities: Option<OptionChances>,
}

/// Who decided, when part of the traffic is held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// The bandit.
    Bandit,
    /// The rule that the bandit is compared with.
    Baseline,
}

impl Group {
    /// `"bandit"` or `"baseline"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bandit => "bandit",
            Self::Baseline => "baseline",
        }
    }
}

/// A page of slots, as the policy works it out.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// For each slot, the place of the arm that got it.
    pub served: Vec<usize>,
    /// For each slot, every arm's probability of getting it.
    pub chances: Vec<Vec<f64>>,
    /// For each slot, the probability of its arm given the slots above.
    pub conditionals: Vec<f64>,
}

impl Ranking {
    pub(crate) fn into_slots(self, request: &Request) -> Vec<Slot> {
        let has_several = self.served.len() > 1;
        let slots = self.served.into_iter().zip(self.chances);
        let slot = |((arm, chances), conditional): ((usize, Vec<f64>), f64)| Slot {
            conditional: has_several.then_some(conditional),
            ..Slot::new(&request.arms()[arm], chances[arm], chances)
        };
        slots.zip(self.conditionals).map(slot).collect()
    }
}

/// One place in a ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    #[doc(hidden)]
    pub arm: Arc<str>,
    pub(crate) propensity: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conditional: Option<f64>,
    #[doc(hidden)]
    pub probabilities: Vec<f64>,
}

impl Slot {
    #[inline]
    pub(crate) fn new(arm: &Arm, propensity: f64, probabilities: Vec<f64>) -> Self {
        Self {
            arm: arm.id.clone(),
            propensity,
            conditional: None,
            probabilities,
        }
    }

    /// The id of the arm to show here.
    pub fn arm(&self) -> &str {
        &self.arm
    }

    /// The exact probability that this arm had of getting this slot.
    pub fn propensity(&self) -> f64 {
        self.propensity
    }

    /// That probability given the slots above. The product over the slots is the probability of the
    /// whole ranking. A decision of one slot has none.
    pub fn conditional(&self) -> Option<f64> {
        self.conditional
    }

    /// Every arm's probability of getting this slot, in the order of [`Decision::arms`]. It is
    /// empty for a layout, whose pages are not listed.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }
}

impl Decision {
    #[inline]
    pub(crate) fn new(
        request: &Request,
        model_version: u64,
        ranking: Vec<Slot>,
        rng: &mut Stream,
    ) -> Self {
        Self {
            id: rng.random::<u128>().into(),
            time: request.time,
            model_version,
            context: request.context.clone(),
            arms: request.offer.arms.clone(),
            ranking,
            group: None,
            option_probabilities: None,
        }
    }

    /// The same decision under an id of your own, such as a page view's.
    #[must_use]
    pub fn with_id(mut self, id: &str) -> Self {
        self.id = id.into();
        self
    }

    /// The same decision under a version of your own, such as that at which its pool was published.
    #[must_use]
    pub fn with_model_version(mut self, version: u64) -> Self {
        self.model_version = version;
        self
    }

    /// Who decided, if it was made under a holdout.
    pub fn group(&self) -> Option<Group> {
        self.group
    }

    /// 32 hexadecimal digits from the bandit's random stream.
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// The time of the request, if it had one.
    pub fn time(&self) -> Option<f64> {
        self.time
    }

    /// The version of the pool that decided. It rises whenever the draws change.
    pub fn model_version(&self) -> u64 {
        self.model_version
    }

    /// The context as given.
    pub fn context(&self) -> &Features {
        &self.context
    }

    /// The arms as offered.
    pub fn arms(&self) -> &[Arm] {
        &self.arms
    }

    /// The slots, best first. There is one unless more were asked for.
    pub fn ranking(&self) -> &[Slot] {
        &self.ranking
    }

    /// The id of the arm to show, in the first slot.
    pub fn arm(&self) -> &str {
        self.ranking[0].arm()
    }

    /// The exact probability that this arm had of being chosen.
    pub fn propensity(&self) -> f64 {
        self.ranking[0].propensity
    }

    /// That probability for every arm, in the order of [`arms`](Self::arms).
    pub fn probabilities(&self) -> &[f64] {
        &self.ranking[0].probabilities
    }

    /// For a [`Layout`](crate::Layout), each factor and the option to show for it.
    pub fn options(&self) -> Vec<(String, String)> {
        page::options(self.arm()).unwrap_or_default()
    }

    /// For a layout, the exact probability that each option had of being on the page.
    pub fn option_probabilities(&self) -> Option<&OptionChances> {
        self.option_probabilities.as_ref()
    }

    /// The decision as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a decision holds only text and numbers")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text)
            .map_err(|cause| Error::Invalid(format!("not a decision: {cause}")))
    }

    pub(crate) fn offered(&self, slot: &Slot) -> Result<&Arm> {
        let found = self.arms.iter().find(|arm| arm.id == slot.arm);
        found
            .ok_or_else(|| Error::Invalid(format!("arm {:?} is ranked but not on offer", slot.arm)))
    }

    fn check(&self) -> Result<()> {
        let request = Request::new(self.arms.clone()).top(self.ranking.len());
        Request {
            time: self.time,
            context: self.context.clone(),
            ..request
        }
        .check()?;
        for (index, slot) in self.ranking.iter().enumerate() {
            self.offered(slot)?;
            let earlier = &self.ranking[..index];
            ensure!(
                earlier.iter().all(|other| other.arm != slot.arm),
                Invalid,
                "arm {:?} is ranked twice",
                slot.arm
            );
            ensure!(
                slot.probabilities.len() == self.arms.len() || self.option_probabilities.is_some(),
                Invalid,
                "each slot needs a probability for each arm"
            );
            let own = [&slot.propensity].into_iter().chain(&slot.conditional);
            for &probability in slot.probabilities.iter().chain(own) {
                check_fraction("a probability", probability)?;
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Unchecked {
    id: DecisionId,
    time: Option<f64>,
    model_version: u64,
    context: Features,
    arms: Arc<[Arm]>,
    ranking: Vec<Slot>,
    group: Option<Group>,
    option_probabilities: Option<OptionChances>,
}

impl TryFrom<Unchecked> for Decision {
    type Error = Error;

    fn try_from(read: Unchecked) -> Result<Self> {
        let Unchecked {
            id,
            time,
            model_version,
            context,
            arms,
            ranking,
            group,
            option_probabilities,
        } = read;
        let decision = Self {
            id,
            time,
            model_version,
            context,
            arms,
            ranking,
            group,
            option_probabilities,
        };
        decision.check()?;
        Ok(decision)
    }
}
