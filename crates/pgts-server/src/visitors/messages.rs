//! Segment's messages, read and sorted by the bandits that want them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pgts_wire::Label;
use pgts_wire::message::{Kind, Message, is_no_id};
use serde_json::Value;
use serde_json::value::RawValue;

use super::News;
use crate::crypto;
use crate::error::{Error, Result, ensure};
use crate::keys::Caller;
use crate::limits;
use crate::pools::Served;
use crate::reward::Part;
use crate::service::Service;
use crate::settings::EventRule;
use crate::store::arrivals::Fate;
use crate::store::events::Event;
use crate::store::record::fresh_id;
use crate::time::{self, Micros, SECOND, Time};

/// The name under which `identify` and `alias` are counted.
pub const LINKS: &str = "identify";

/// A sender's clock that seems to be off by less than this may only have met a slow network.
const SKEW: Micros = 10 * SECOND;

/// Two ids of one person.
#[derive(Clone)]
pub struct Link {
    pub alias: String,
    pub user: String,
    /// Whether the alias may be a known user too.
    pub may_merge: bool,
}

/// A kept decision that was shown again.
pub struct Showing {
    pub unit: String,
    pub decision: String,
    /// Without this, now.
    pub time: Option<Micros>,
    /// The id that the caller gave its request, which then stands for the decision.
    pub request: Option<String>,
    pub is_deferred: bool,
}

/// Counts of the messages that no bandit took, since this replica started. They are never stored.
#[derive(Default)]
pub struct Strays {
    /// By the event's name.
    pub unlisted: Mutex<BTreeMap<String, i64>>,
    /// By the cause.
    pub unreadable: Mutex<BTreeMap<String, i64>>,
}

fn count(counts: &Mutex<BTreeMap<String, i64>>, text: &str) {
    let (mut counts, text) = (counts.lock(), &text[..text.floor_char_boundary(100)]);
    if let Some(count) = counts.get_mut(text) {
        *count += 1;
        return;
    }
    let has_room = counts.len() < limits::STRAY_NAMES;
    *counts
        .entry(if has_room { text } else { "(others)" }.into())
        .or_default() += 1;
}

fn id(what: &str, label: &Option<Label>) -> Result<Option<String>> {
    let id = label
        .as_ref()
        .map(|label| &label.0)
        .filter(|id| !id.is_empty());
    id.iter().try_for_each(|id| limits::check_id(what, id))?;
    Ok(id.cloned())
}

fn visitor(what: &str, label: &Option<Label>) -> Result<Option<String>> {
    Ok(id(what, label)?.filter(|id| !is_no_id(id)))
}

fn missing(field: &str) -> Error {
    Error::Invalid(format!("missing field {field}"))
}

/// A property, which may be nested as in `order.total`.
fn property<'a>(properties: &'a Value, name: &str) -> Result<&'a Value> {
    let nested = || {
        name.split('.')
            .try_fold(properties, |value, key| value.get(key))
    };
    let found = properties
        .get(name)
        .or_else(nested)
        .filter(|value| !value.is_null());
    found.ok_or_else(|| Error::Invalid(format!("it has no property {name:?}")))
}

/// One request's messages.
pub struct Sorter<'a> {
    service: &'a Service,
    /// Those that the caller may use, each with what it gets.
    bandits: Vec<(Arc<Served>, News)>,
    now: Micros,
    /// When the sender says that it sent the request.
    sent_at: Option<Time>,
    /// The bandit whose batch they came in.
    own: Option<i64>,
}

impl<'a> Sorter<'a> {
    pub fn new(
        service: &'a Service,
        caller: &Caller,
        sent_at: Option<Time>,
        own: Option<i64>,
    ) -> Self {
        let mut bandits = service.pools.all();
        bandits.retain(|bandit| caller.may_use(&bandit.state.name));
        bandits.sort_by_key(|bandit| bandit.state.id);
        Self {
            service,
            bandits: bandits
                .into_iter()
                .map(|bandit| (bandit, News::default()))
                .collect(),
            now: time::now(),
            sent_at,
            own,
        }
    }

    /// What each bandit gets, by its id.
    pub fn finish(self) -> Vec<(i64, News)> {
        let wanted = self.bandits.into_iter().filter(|(_, news)| news.len() > 0);
        wanted
            .map(|(bandit, news)| (bandit.state.id, news))
            .collect()
    }

    /// Returns whether any bandit wants the message. One with no `type` is of the `usual` kind.
    pub fn add(&mut self, json: &RawValue, usual: Option<Kind>) -> Result<bool> {
        let sorted = self.sort(json, usual);
        if let Err(cause) = &sorted {
            // The rest of a parser's message may quote a visitor's data.
            let cause = cause.to_string();
            count(
                &self.service.strays.unreadable,
                cause.split(':').next().unwrap_or_default(),
            );
        }
        sorted?
    }

    /// The outer error is one that no bandit has counted.
    fn sort(&mut self, json: &RawValue, usual: Option<Kind>) -> Result<Result<bool>> {
        let (json, most) = (json.get(), limits::MESSAGE_BYTES);
        ensure!(
            json.len() <= most,
            Invalid,
            "the message is past the limit of {} KiB",
            most >> 10
        );
        ensure!(
            json.starts_with('{'),
            Invalid,
            "a message must be an object"
        );
        let message: Message = serde_json::from_str(json).map_err(|cause| {
            let source = &mut serde_json::Deserializer::from_str(json);
            let traced = serde_path_to_error::deserialize::<_, Message>(source).err();
            Error::Invalid(format!(
                "cannot read {}",
                traced.map_or(cause.to_string(), |traced| traced.to_string())
            ))
        })?;
        let user = || visitor("`userId`", &message.user_id);
        let is_wanted = match message.kind.or(usual).ok_or_else(|| missing("`type`"))? {
            Kind::Track => return self.track(&message),
            Kind::Identify => {
                let ids = visitor("`anonymousId`", &message.anonymous_id)?.zip(user()?);
                ids.is_some_and(|(alias, user)| self.link(alias, user, false))
            }
            Kind::Alias => {
                let alias = visitor("`previousId`", &message.previous_id)?;
                let (alias, user) = alias
                    .zip(user()?)
                    .ok_or_else(|| missing("`previousId` or `userId`"))?;
                self.link(alias, user, true)
            }
            Kind::Shown => {
                let showing = Showing {
                    unit: user()?.ok_or_else(|| missing("`userId`"))?,
                    decision: id("`decision`", &message.decision)?
                        .ok_or_else(|| missing("`decision`"))?,
                    time: Some(self.time(&message)?.unwrap_or(self.now)),
                    request: None,
                    is_deferred: false,
                };
                let own = self
                    .bandits
                    .iter_mut()
                    .find(|(bandit, _)| Some(bandit.state.id) == self.own);
                own.map(|(_, news)| news.showings.push(showing)).is_some()
            }
            Kind::Other => false,
        };
        Ok(Ok(is_wanted))
    }

    /// A link goes to the bandits that need to know their visitors. Erasure needs it in any case.
    fn link(&mut self, alias: String, user: String, may_merge: bool) -> bool {
        let is_needed = self
            .bandits
            .iter()
            .any(|(bandit, _)| bandit.state.settings.server.follows_visitors());
        let link = Link {
            alias,
            user,
            may_merge,
        };
        for (nth, (bandit, news)) in self.bandits.iter_mut().enumerate() {
            if bandit.state.settings.server.follows_visitors() || (!is_needed && nth == 0) {
                news.links.push(link.clone());
            }
        }
        !self.bandits.is_empty()
    }

    fn track(&mut self, message: &Message) -> Result<Result<bool>> {
        let name = &message.event.as_ref().ok_or_else(|| missing("`event`"))?.0;
        let mut outcome = Ok(false);
        for nth in 0..self.bandits.len() {
            let bandit = self.bandits[nth].0.clone();
            let Some(rule) = bandit.state.settings.server.events.get(name) else {
                continue;
            };
            match self.event(message, name, &bandit, rule) {
                Ok((event, link)) => {
                    self.bandits[nth].1.events.push(event);
                    self.bandits[nth].1.links.extend(link);
                    outcome = outcome.and(Ok(true));
                }
                Err(cause) => {
                    self.bandits[nth]
                        .1
                        .refused
                        .push((name.clone(), cause.to_string()));
                    outcome = Err(Error::Invalid(format!(
                        "{name:?}, for the bandit {:?}: {cause}",
                        bandit.state.name
                    )));
                }
            }
        }
        if matches!(outcome, Ok(false)) {
            count(&self.service.strays.unlisted, name);
        }
        Ok(outcome)
    }

    /// When it happened by this server's clock. Segment's own servers have corrected a time
    /// already, and then say when they received it.
    fn time(&self, message: &Message) -> Result<Option<Micros>> {
        let Some(stated) = message
            .timestamp
            .as_ref()
            .or(message.original_timestamp.as_ref())
        else {
            return Ok(None);
        };
        let sent = self.sent_at.as_ref().or(message.sent_at.as_ref());
        let sent = sent
            .filter(|_| message.received_at.is_none())
            .map(Time::seconds)
            .transpose()?;
        let behind = sent
            .map(|sent| self.now - time::micros(sent))
            .filter(|behind| behind.abs() > SKEW);
        time::past(Some(&Time::Seconds(
            stated.seconds()? + time::seconds(behind.unwrap_or(0)),
        )))
    }

    /// An event with both of a visitor's ids also links them.
    fn event(
        &self,
        message: &Message,
        name: &str,
        bandit: &Served,
        rule: &EventRule,
    ) -> Result<(Event, Option<Link>)> {
        let (settings, time) = (&bandit.state.settings, self.time(message)?);
        ensure!(
            time.is_none_or(|time| time >= self.now - settings.server.retention.micros()),
            Invalid,
            "its time is further back than the retention goes"
        );
        let (user, anonymous) = (
            visitor("`userId`", &message.user_id)?,
            visitor("`anonymousId`", &message.anonymous_id)?,
        );
        let unit = user
            .clone()
            .or(anonymous.clone())
            .ok_or_else(|| missing("`userId` or `anonymousId`"))?;
        let properties = message
            .properties
            .filter(|_| rule.value.is_some() || rule.arm.is_some());
        let properties = properties
            .map(|json| serde_json::from_str(json.get()))
            .transpose();
        let properties: Value = properties
            .map_err(|cause| Error::Invalid(format!("`properties`: {cause}")))?
            .unwrap_or_default();
        let value = |name: &String| {
            let number = match property(&properties, name)? {
                Value::Bool(flag) => Some(f64::from(*flag)),
                Value::String(text) => text
                    .trim()
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_finite()),
                other => other.as_f64(),
            };
            number.ok_or_else(|| {
                Error::Invalid(format!(
                    "its property {name:?} is not a number such as 37.5"
                ))
            })
        };
        let item = |name: &String| {
            let label = serde_json::from_value(property(&properties, name)?.clone()).ok();
            id("an arm's id", &label)?
                .ok_or_else(|| Error::Invalid(format!("its property {name:?} is not an arm's id")))
        };
        let part = Part {
            value: rule.value.as_ref().map_or(Ok(1.0), value)?,
            ..rule.part()
        };
        settings.check_part(&part)?;
        let item = rule.arm.as_ref().map(item).transpose()?;
        // With no id, only the very same event at the very same time is taken for a repeat.
        let unnamed = || match message.timestamp.as_ref() {
            Some(stated) => format!(
                "{:x}",
                crypto::number(&format!("{:?}", (&unit, name, stated, part.value, &item)))
            ),
            None => fresh_id(),
        };
        let event = Event {
            id: id("`messageId`", &message.message_id)?.unwrap_or_else(unnamed),
            time: time.unwrap_or(Event::NOW),
            name: name.into(),
            metric: part.metric,
            value: part.value,
            unit,
            item,
            stored: 0,
            decision: None,
            fate: Fate::UnknownVisitor,
        };
        let link = anonymous.zip(user).map(|(alias, user)| Link {
            alias,
            user,
            may_merge: false,
        });
        Ok((event, link))
    }
}
