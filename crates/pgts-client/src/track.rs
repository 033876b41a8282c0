//! What visitors did, and who they are. The server finds the decisions that it belongs to.

use pgts_wire::Label;
use pgts_wire::limits::check_id;
use pgts_wire::message::{Kind, MESSAGE_BYTES, Message};
use pgts_wire::time::Time;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use crate::Client;
use crate::client::corrected;
use crate::error::{Result, ensure};
use crate::event::Event;
use crate::published::local_time;

/// Something that a visitor did.
#[derive(Clone, Debug)]
#[must_use]
pub struct Track {
    unit: String,
    event: String,
    properties: Map<String, Value>,
    id: Option<String>,
    time: Option<f64>,
}

impl Track {
    /// The visitor with this id did what the event's name says, such as `Order Completed`.
    pub fn new(unit: impl Into<String>, event: impl Into<String>) -> Self {
        Self {
            unit: unit.into(),
            event: event.into(),
            properties: Map::new(),
            id: None,
            time: None,
        }
    }

    /// A property, such as the order's `revenue`.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// An id of its own, such as an order's number, so that reporting it twice counts once.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// When it happened, in seconds since 1970. By default, now.
    pub fn time(mut self, seconds: f64) -> Self {
        self.time = Some(seconds);
        self
    }
}

pub(crate) fn queued(message: &Message) -> Result<Event> {
    let json = to_raw_value(message).expect("a message holds only text and numbers");
    ensure!(
        json.get().len() <= MESSAGE_BYTES,
        "the event takes over {} KiB of JSON; leave out the properties that no bandit needs",
        MESSAGE_BYTES >> 10
    );
    Ok(Event::Message(json))
}

fn checked(what: &str, id: &str) -> Result<Option<Label>> {
    check_id(what, id)?;
    Ok(Some(id.into()))
}

impl Client {
    /// Whether the bandit is known to be sticky or to list events, so that decisions should have a unit.
    #[doc(hidden)]
    pub fn needs_unit(&self) -> bool {
        let published = self
            .session()
            .map(|session| session.follower.published.load_full());
        published.ok().flatten().is_some_and(|held| held.needs_unit)
    }

    /// Queues a visitor's event, and says whether there was room. It rewards the latest decision
    /// that the visitor was shown, in each bandit that lists the event and that the key may use.
    pub fn track(&self, track: Track) -> Result<bool> {
        let session = self.session()?;
        let now = corrected(local_time(), session.follower.published.load().as_deref());
        let time = track
            .time
            .map_or(Ok(now), |time| Time::Seconds(time).past(now))?;
        let properties = to_raw_value(&track.properties).expect("it is JSON already");
        let message = Message {
            kind: Some(Kind::Track),
            message_id: checked(
                "an event's id",
                &track.id.unwrap_or_else(|| session.fresh_id(now)),
            )?,
            user_id: checked("`unit`", &track.unit)?,
            event: checked("an event's name", &track.event)?,
            properties: Some(&properties),
            timestamp: Some(Time::Seconds(time)),
            ..Message::default()
        };
        session.outbox.push_outcome(queued(&message)?)
    }

    /// Says that the visitor who was known as `anonymous` has logged in as `user`, and so keeps
    /// their arm, their group and their credit. The answer is as for [`track`](Self::track).
    pub fn identify(&self, user: &str, anonymous: &str) -> Result<bool> {
        let message = Message {
            kind: Some(Kind::Identify),
            user_id: checked("`unit`", user)?,
            anonymous_id: checked("an anonymous id", anonymous)?,
            ..Message::default()
        };
        let session = self.session()?;
        session.visitors.lock().link(user, anonymous);
        session.outbox.push_outcome(queued(&message)?)
    }
}
