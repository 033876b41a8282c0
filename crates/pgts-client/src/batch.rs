//! Events as the bodies of `POST /batch`, and sending one.

use std::collections::HashMap;
use std::mem::discriminant;

use pgts::{Arm, Features, Slot};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::event::{Event, Made, Naming};
use crate::link::{Link, parse};

/// A batch ends after this many events or bytes. Proxies commonly take a mebibyte.
const EVENTS: usize = 2000;
const BYTES: usize = 768 << 10;

/// Past this many arms times slots, only the served arms' propensities are logged.
const PROBABILITIES: usize = 10_000;

const LISTS: [&str; 3] = ["decisions", "activations", "rewards"];

#[derive(Serialize)]
struct Place<'a> {
    arm: &'a str,
    propensity: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<&'a [f64]>,
}

struct Ranking<'a>(&'a [Slot]);

impl Serialize for Ranking<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_short = self.0.len() * self.0[0].probabilities().len() <= PROBABILITIES;
        serializer.collect_seq(self.0.iter().map(|slot| Place {
            arm: slot.arm(),
            propensity: slot.propensity(),
            probabilities: is_short.then(|| slot.probabilities()),
        }))
    }
}

#[derive(Serialize)]
struct Logged<'a> {
    id: &'a str,
    time: Option<f64>,
    offer: usize,
    context: &'a Features,
    ranking: Ranking<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<pgts::Group>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holdout: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer: bool,
}

/// An arm with no `features` key is the catalog's.
fn bare(arm: &Arm) -> Value {
    if [arm.value(), arm.min_share(), arm.max_share()] == [None; 3] {
        return arm.id().into();
    }
    let mut fields = serde_json::to_value(arm).expect("an arm holds only text and numbers");
    let pairs = fields.as_object_mut().expect("an arm is an object");
    pairs.remove("features");
    fields
}

fn offer(made: &Made) -> Vec<u8> {
    #[derive(Serialize)]
    struct Described<'a> {
        arms: &'a [Arm],
    }
    let arms = made.decision.arms();
    let json = match &made.naming {
        Naming::Described => serde_json::to_vec(&Described { arms }),
        Naming::Named(catalog, named) => {
            let arms: Vec<Value> = named.arms().iter().map(bare).collect();
            serde_json::to_vec(&serde_json::json!({"arms": arms, "catalog": catalog}))
        }
        Naming::Whole(catalog) => serde_json::to_vec(&serde_json::json!({"catalog": catalog})),
    };
    json.expect("arms hold only text and numbers")
}

/// The items of one list, with commas between them.
#[derive(Default)]
struct List(Vec<u8>);

impl List {
    fn next(&mut self) -> &mut Vec<u8> {
        if !self.0.is_empty() {
            self.0.push(b',');
        }
        &mut self.0
    }

    fn push(&mut self, item: &impl Serialize) {
        serde_json::to_writer(self.next(), item).expect("an event holds only text and numbers");
    }
}

#[derive(Default)]
struct Packer<'a> {
    offers: List,
    /// In the order of [`LISTS`].
    lists: [List; 3],
    by_text: HashMap<Vec<u8>, usize>,
    /// The last decision and its offer. The next one mostly holds the very same arms.
    last: Option<(&'a Made, usize)>,
}

impl<'a> Packer<'a> {
    fn offer(&mut self, made: &'a Made) -> usize {
        if let Some((last, index)) = self.last
            && std::ptr::eq(last.decision.arms(), made.decision.arms())
            && discriminant(&last.naming) == discriminant(&made.naming)
        {
            return index;
        }
        let next = self.by_text.len();
        let index = *self.by_text.entry(offer(made)).or_insert_with_key(|text| {
            self.offers.next().extend(text);
            next
        });
        self.last = Some((made, index));
        index
    }

    fn add(&mut self, event: &'a Event) {
        match event {
            Event::Decision(made) => {
                let decision = &made.decision;
                let logged = Logged {
                    id: decision.id(),
                    time: decision.time(),
                    offer: self.offer(made),
                    context: decision.context(),
                    ranking: Ranking(decision.ranking()),
                    model_version: made.holdout.map(|_| decision.model_version()),
                    group: decision.group(),
                    holdout: made.holdout,
                    baseline: made.baseline.as_deref(),
                    unit: made.unit.as_deref(),
                    defer: made.defer,
                };
                self.lists[0].push(&logged);
            }
            Event::Activation(id) => self.lists[1].push(id),
            Event::Reward(reward) => self.lists[2].push(reward),
        }
    }

    fn bytes(&self) -> usize {
        self.offers.0.len() + self.lists.iter().map(|list| list.0.len()).sum::<usize>()
    }
}

/// A body that holds the first of `events`, and how many of them it holds.
pub(crate) fn pack(events: &[Event]) -> (Vec<u8>, usize) {
    let (mut packer, mut count) = (Packer::default(), 0);
    while count < events.len().min(EVENTS) && packer.bytes() < BYTES {
        packer.add(&events[count]);
        count += 1;
    }
    let mut body = Vec::with_capacity(packer.bytes() + 64);
    body.extend(b"{\"offers\":[");
    body.extend(packer.offers.0);
    for (name, list) in LISTS.iter().zip(packer.lists) {
        body.extend(format!("],\"{name}\":[").bytes());
        body.extend(list.0);
    }
    body.extend(b"]}");
    (body, count)
}

/// What the server made of a batch.
#[derive(Default, Deserialize)]
pub(crate) struct Receipt {
    pub refused: Vec<Refusal>,
    #[serde(default)]
    pub rewards: Late,
}

#[derive(Deserialize)]
pub(crate) struct Refusal {
    pub message: String,
}

#[derive(Default, Deserialize)]
pub(crate) struct Late {
    pub late: u64,
}

/// Sends a body. One that is too large goes in halves, so that only an event which is too large by
/// itself is lost.
pub(crate) fn send(link: &Link, body: &[u8]) -> Result<Receipt> {
    let message = match link.post("/batch", body) {
        Err(Error::Refused {
            status: 413,
            message,
        }) => message,
        answer => return parse(&answer?),
    };
    let Some([first, second]) = halves(parse(body)?) else {
        let refused = vec![Refusal { message }];
        return Ok(Receipt {
            refused,
            ..Receipt::default()
        });
    };
    let (mut receipt, rest) = (send(link, &first)?, send(link, &second)?);
    receipt.refused.extend(rest.refused);
    receipt.rewards.late += rest.rewards.late;
    Ok(receipt)
}

/// Two bodies with half of the events each, unless there is only one event.
fn halves(mut body: HashMap<String, Vec<Value>>) -> Option<[Vec<u8>; 2]> {
    let offers = body.remove("offers").unwrap_or_default();
    let mut events = Vec::new();
    for list in LISTS {
        for mut event in body.remove(list).unwrap_or_default() {
            // Each decision takes its arms along, so that neither half holds the other's.
            if let Some(fields) = event.as_object_mut()
                && let Some(index) = fields.remove("offer").and_then(|index| index.as_u64())
            {
                fields.extend(offers.get(index as usize)?.as_object()?.clone());
            }
            events.push((list, event));
        }
    }
    let write = |events: &[(&str, Value)]| {
        let list = |name: &str| {
            let items = events.iter().filter(|event| event.0 == name);
            (
                name.to_owned(),
                items.map(|event| event.1.clone()).collect(),
            )
        };
        Value::Object(Map::from_iter(LISTS.map(list)))
            .to_string()
            .into_bytes()
    };
    let (first, second) = events.split_at(events.len() / 2);
    (!first.is_empty()).then(|| [write(first), write(second)])
}
