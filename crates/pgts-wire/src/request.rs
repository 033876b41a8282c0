//! A request for a decision, and a report of its reward.

use serde::{Deserialize, Serialize};

use crate::time::Time;
use crate::{Baseline, Factors, Label, SentArm, SentFeatures};

/// What to choose from, and for whom.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(examples(json!({"context": {"device": "ios", "age": 31}, "arms": [{"id": "a", "features": {"price": 3.5}}, {"id": "b"}]}))))]
pub struct DecisionRequest {
    /// Your own id, which makes the request safe to send again.
    #[cfg_attr(feature = "openapi", schema(min_length = 1, max_length = 256))]
    pub id: Option<String>,
    /// What is known of the visitor or the page.
    #[serde(default)]
    pub context: SentFeatures,
    /// Without this, the whole catalog is offered.
    #[cfg_attr(feature = "openapi", schema(min_items = 1, max_items = 10000))]
    pub arms: Option<Vec<SentArm>>,
    /// A layout, in place of `arms`. The answer then has `options`.
    pub factors: Option<Factors>,
    /// A feature of the arms that no two slots may share.
    pub distinct: Option<String>,
    /// If false, the answer leaves out the probabilities of what was not chosen. They are stored all the same.
    pub probabilities: Option<bool>,
    /// How many slots to fill. With fewer arms, the ranking is shorter.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 100))]
    pub k: Option<usize>,
    /// Learn from it only if it is activated within its window.
    pub defer: Option<bool>,
    /// Slots that it leaves get the other arms in the order offered, and a layout has by default each first option.
    #[serde(default)]
    pub baseline: Baseline,
    /// A visitor's id, which keeps that visitor in one group.
    pub unit: Option<Label>,
}

/// What a decision earned.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reward {
    /// A number, or one for each of some metrics, or a list of either by slot.
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub reward: crate::Earned,
    /// The arm that earned it. Without this, it is the one in the first slot.
    pub arm: Option<Label>,
    /// An id of its own, such as an order's number, which makes a summed reward safe to send again.
    pub id: Option<Label>,
    /// When it happened. Without this, now.
    pub time: Option<Time>,
}
