//! Vowpal Wabbit's `cb_adf` text: a line for each action, and an empty line after each event.

use foldhash::HashSet;
use indexmap::IndexMap;
use pgts::{Arm, Features, Value};

use super::event::{Event, Namer, Sink, check_features, offer};
use super::input::MAX_EVENT_BYTES;
use super::{Costs, Input};
use crate::text::quoted;
use crate::{Message, Place, Result};

pub(super) struct Vw {
    pub costs: Costs,
    /// The features that have a value other than 1 somewhere. The rest are indicators, which cost
    /// a model half as many columns. Until these are known, every feature is a number.
    pub numbers: Option<HashSet<String>>,
}

/// The lines of an event so far.
#[derive(Default)]
struct Draft {
    start: Option<Place>,
    bytes: usize,
    context: Option<Features>,
    arms: Vec<Arm>,
    namer: Namer,
    label: Option<Label>,
    fault: Option<(Place, Message)>,
}

struct Label {
    place: Place,
    arm: usize,
    reward: f64,
    propensity: Option<f64>,
}

/// A feature's name as Vowpal Wabbit's audit prints it.
pub(super) fn qualified(namespace: &str, name: &str) -> String {
    match namespace {
        "" => name.into(),
        _ => format!("{namespace}^{name}"),
    }
}

impl Vw {
    pub(super) fn read(&self, input: &Input, sink: Sink<'_>) -> Result<()> {
        let mut draft = Draft::default();
        input.lines(|place, line| {
            if line == Ok("") {
                return std::mem::take(&mut draft).finish(input, sink);
            }
            draft.start.get_or_insert(place);
            if draft.fault.is_none() {
                let added = line
                    .map_err(Message::from)
                    .and_then(|line| self.add(&mut draft, place, line));
                draft.fault = added.err().map(|cause| (place, cause));
            }
            Ok(())
        })?;
        draft.finish(input, sink)
    }

    fn add(&self, draft: &mut Draft, place: Place, line: &str) -> Result<(), Message> {
        draft.bytes += line.len();
        if draft.bytes > MAX_EVENT_BYTES {
            let limit = MAX_EVENT_BYTES >> 20;
            return Err(format!(
                "the event is past the limit of {limit} MiB; an empty line must end each event"
            )
            .into());
        }
        let (head, body) = match line.split_once('|') {
            Some(parts) => parts,
            None if line == "shared" => ("shared ", ""),
            None => return Err("the line has no `|` before its features".into()),
        };
        let mut words: Vec<_> = head.split_whitespace().collect();
        // A tag touches the bar or starts with a quote. A label that touches it is a tag too.
        let touches = !head.ends_with(char::is_whitespace);
        let tag = words.pop_if(|word| touches || word.starts_with('\''));
        if let Some(tag) =
            tag.filter(|tag| words.is_empty() && (*tag == "shared" || tag.split(':').count() == 3))
        {
            return Err(format!(
                "{} touches the `|`, which makes it a tag; put a space between",
                quoted(tag)
            )
            .into());
        }
        let (features, tokens) = self.features(body)?;
        match words[..] {
            ["shared"] if draft.context.is_some() || !draft.arms.is_empty() => {
                return Err(
                    "`shared` must be an event's first line, and an empty line must end each event"
                        .into(),
                );
            }
            ["shared"] => {
                draft.context = Some(features);
                return Ok(());
            }
            [] => {}
            [label] => self.label(draft, place, label)?,
            _ => {
                return Err(format!(
                    "{} is not one label, `action:cost:probability`",
                    quoted(head.trim())
                )
                .into());
            }
        }
        let tag = tag.map(|tag| tag.trim_start_matches('\''));
        let id = tag.or_else(|| tokens.iter().find_map(|token| token.strip_prefix("id=")));
        let id = draft
            .namer
            .name(id.map_or_else(|| tokens.join(" "), Into::into));
        draft.arms.push(Arm::new(id).with_features(features));
        Ok(())
    }

    fn label(&self, draft: &mut Draft, place: Place, text: &str) -> Result<(), Message> {
        let malformed = || format!("{} is not a label, `action:cost:probability`", quoted(text));
        let number = |text: &str| text.parse::<f64>().map_err(|_| malformed());
        let (cost, propensity) = match text.split(':').collect::<Vec<_>>()[..] {
            [action] => return Ok(number(action).map(drop)?),
            [_, cost] => (number(cost)?, None),
            [_, cost, probability] => (number(cost)?, Some(number(probability)?)),
            _ => return Err(malformed().into()),
        };
        if draft.label.is_some() {
            return Err("the event has a second label; an empty line must end each event".into());
        }
        draft.label = Some(Label {
            place,
            arm: draft.arms.len(),
            reward: self.costs.reward(cost)?,
            propensity,
        });
        Ok(())
    }

    /// A line's features, and those of its words that have no number.
    fn features<'a>(&self, body: &'a str) -> Result<(Features, Vec<&'a str>), String> {
        let split = |word: &'a str| {
            let (name, value) = word.rsplit_once(':')?;
            Some((name, value.parse::<f64>().ok()?))
        };
        let (mut values, mut tokens) = (IndexMap::<String, f64>::new(), Vec::new());
        for part in body.split('|') {
            let mut words = part.split_ascii_whitespace();
            let namespace = if part.starts_with([' ', '\t']) {
                ""
            } else {
                words.next().unwrap_or_default()
            };
            let (namespace, scale) = split(namespace).unwrap_or((namespace, 1.0));
            let mut unnamed = 0;
            for word in words {
                let (name, value) = split(word).unwrap_or_else(|| {
                    tokens.push(word);
                    (word, 1.0)
                });
                let name = if name.is_empty() {
                    unnamed += 1;
                    qualified(namespace, &format!("[{}]", unnamed - 1))
                } else {
                    qualified(namespace, name)
                };
                *values.entry(name).or_default() += scale * value;
            }
        }
        let typed = values.into_iter().map(|(name, value)| {
            let is_number = self
                .numbers
                .as_ref()
                .is_none_or(|numbers| numbers.contains(&name));
            (
                name,
                if is_number {
                    Value::Number(value)
                } else {
                    Value::Boolean(true)
                },
            )
        });
        let features = typed.collect();
        check_features(&features)?;
        Ok((features, tokens))
    }
}

impl Draft {
    fn finish(self, input: &Input, sink: Sink<'_>) -> Result<()> {
        let (place, parsed) = match (self.start, self.fault, self.label) {
            (None, ..) => return Ok(()),
            (_, Some((place, cause)), _) => (place, Err(cause)),
            (Some(start), ..) if self.arms.is_empty() => (
                start,
                Err("the event has no actions; an empty line ends an event".into()),
            ),
            (Some(start), _, None) => (start, Ok(None)),
            (.., Some(label)) => {
                let event = offer(self.arms).map(|arms| {
                    let mut event = Event::new(arms, label.arm, label.reward);
                    event.context = self.context.unwrap_or_default();
                    event.shown.propensity = label.propensity;
                    Some(event)
                });
                (label.place, event.map_err(Message::from))
            }
        };
        sink(place, parsed.map_err(|cause| input.error(place, cause)))
    }
}
