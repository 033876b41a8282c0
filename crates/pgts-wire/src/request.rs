//! A request for a decision, and a report of its reward.

use serde::{Deserialize, Serialize};

use crate::time::Time;
use crate::{Label, SentArm, SentFeatures};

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
    /// How many slots to fill.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 100))]
    pub k: Option<usize>,
    /// Learn from it only if it is activated within its window.
    pub defer: Option<bool>,
    /// The arm that the held-out group gets. Without this, the first on offer.
    pub baseline: Option<Label>,
    /// A visitor's id, which keeps that visitor in one group.
    pub unit: Option<Label>,
}

/// What a decision earned.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reward {
    /// A number, or one for each of some metrics.
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub reward: pgts_decide::Reward,
    /// The arm that earned it. Without this, it is the one in the first slot.
    pub arm: Option<Label>,
    /// An id of its own, such as an order's number, which makes a summed reward safe to send again.
    pub id: Option<Label>,
    /// When it happened. Without this, now.
    pub time: Option<Time>,
}
