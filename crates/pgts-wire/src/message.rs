//! What is said of a visitor, in the form of Segment's tracking API.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Label;
use crate::time::Time;

/// Bytes in one message, which is Segment's own limit.
pub const MESSAGE_BYTES: usize = 32 << 10;

/// Whether an id is what programs print for a missing value. It would make one person of many.
pub fn is_no_id(id: &str) -> bool {
    let is_it = |none: &&str| none.eq_ignore_ascii_case(id.trim());
    ["", "null", "undefined", "None", "[object Object]"]
        .iter()
        .any(is_it)
}

/// What a message says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The visitor did something.
    Track,
    /// An anonymous visitor has logged in.
    Identify,
    /// Two ids are one person's.
    Alias,
    /// A client showed a sticky decision again. Segment has no such message.
    Shown,
    /// Such as `page` or `group`, which are ignored.
    #[serde(other)]
    Other,
}

/// A message of Segment's tracking API. Its other fields are ignored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(examples(json!({
    "userId": "u1", "previousId": "a1", "event": "Order Completed", "properties": {"revenue": 37.5}
}))))]
pub struct Message<'a> {
    /// `track`, `identify` or `alias`. Without this, the route's own.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub kind: Option<Kind>,
    /// Makes it safe to send again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Label>,
    /// The unit of a visitor who has logged in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<Label>,
    /// The unit of one who has not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous_id: Option<Label>,
    /// For `alias`, the id that `userId` replaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_id: Option<Label>,
    /// For `track`, the event's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<Label>,
    /// For `track`. Only those that a bandit names are read.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub properties: Option<&'a RawValue>,
    /// For `shown` in a bandit's batch, the id of the sticky decision that was shown again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Label>,
    /// When it happened. Without this, `originalTimestamp`, or else now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<Time>,
    /// When it happened, by the sender's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_timestamp: Option<Time>,
    /// When it was sent. A clock that is off by over ten seconds is corrected by this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<Time>,
    /// Segment sets this on what it forwards, whose time it has corrected already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received_at: Option<Time>,
}
