//! DSJSON: the logs of Vowpal Wabbit's decision service and of Azure Personalizer.

use indexmap::IndexMap;
use indexmap::map::Entry;
use pgts::{Arm, Features, Value};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value as Json};

use super::Costs;
use super::event::{Event, Namer, Parsed, offer};
use super::jsonl::{ROUNDING, Types, from_json};
use super::time::Calendar;
use super::vw::qualified;
use crate::text::counted;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Line {
    #[serde(rename = "_label_cost")]
    cost: Option<f64>,
    #[serde(rename = "_label_probability")]
    probability: Option<f64>,
    #[serde(rename = "_labelIndex")]
    index: Option<usize>,
    #[serde(rename = "_label_Action")]
    action: Option<usize>,
    #[serde(rename = "_skipLearn", default)]
    skip: bool,
    #[serde(default)]
    pdrop: f64,
    #[serde(rename = "Timestamp")]
    time: Option<String>,
    #[serde(default)]
    a: Vec<usize>,
    #[serde(default)]
    p: Vec<f64>,
    c: Option<Map<String, Json>>,
    #[serde(rename = "_outcomes")]
    outcomes: Option<IgnoredAny>,
    /// Marks a reward that came too late for its event.
    #[serde(rename = "RewardValue")]
    dangling: Option<IgnoredAny>,
}

pub(super) fn parse(text: &str, costs: Costs, types: &mut Types) -> Parsed {
    let line: Line = from_json(text)?;
    if line.outcomes.is_some() {
        return Err("events with `_outcomes`, which fill several slots, cannot be read".into());
    }
    if line.skip || line.dangling.is_some() {
        return Ok(None);
    }
    let context = line.c.as_ref().ok_or("the context `c` is missing")?;
    let actions = context.get("_multi").and_then(Json::as_array);
    let actions = actions.ok_or("the list of actions `c._multi` is missing")?;
    let Some(cost) = line.cost else {
        return match line.probability {
            Some(_) => Err("the event has a label, but no `_label_cost`".into()),
            None => Ok(None),
        };
    };
    if !(0.0..1.0).contains(&line.pdrop) {
        return Err(format!(
            "`pdrop` is {}, but must be at least 0 and below 1",
            line.pdrop
        )
        .into());
    }
    let mut namer = Namer::default();
    let arms = actions.iter().map(|action| arm(action, &mut namer));
    let arms = offer(arms.collect::<Result<_, _>>()?)?;
    let shown = line.shown(arms.len())?;
    let mut event = Event::new(arms, shown, costs.reward(cost)?);
    event.context = flatten(context);
    event.shown.probabilities = line.probabilities(shown, event.arms.len())?;
    event.shown.propensity = line
        .probability
        .or(event.shown.probabilities.get(shown).copied());
    event.weight = (1.0 - line.pdrop).recip();
    event.time = line
        .time
        .map(|time| Calendar::default().parse(&time))
        .transpose()?;
    types.check(&event)?;
    Ok(Some(event))
}

impl Line {
    fn shown(&self, count: usize) -> Result<usize, String> {
        let action = match (self.index.map(|index| index.saturating_add(1)), self.action) {
            (Some(one), Some(other)) if one != other => {
                return Err("`_labelIndex` must be one less than `_label_Action`".into());
            }
            (one, other) => one.or(other).or(self.a.first().copied()),
        };
        match action.ok_or("the event has a cost, but no `_labelIndex`")? {
            action if (1..=count).contains(&action) => Ok(action - 1),
            action => Err(format!(
                "the shown action, number {action}, is not among the {} on offer",
                counted(count, "action")
            )),
        }
    }

    /// In the order of `_multi`. A ranking that was cut short, or that the label overrules, gives none.
    fn probabilities(&self, shown: usize, count: usize) -> Result<Vec<f64>, String> {
        let mut probabilities = vec![0.0; count];
        for (&action, &probability) in self.a.iter().zip(&self.p) {
            let entry = probabilities.get_mut(action.wrapping_sub(1));
            *entry.ok_or_else(|| format!("`a` ranks action {action}, which is not on offer"))? =
                probability;
        }
        let is_whole = (probabilities.iter().sum::<f64>() - 1.0).abs() <= ROUNDING;
        let agrees = self
            .probability
            .is_none_or(|label| (label - probabilities[shown]).abs() <= ROUNDING);
        Ok(if is_whole && agrees {
            probabilities
        } else {
            Vec::new()
        })
    }
}

fn arm(action: &Json, namer: &mut Namer) -> Result<Arm, String> {
    let features = flatten(action.as_object().ok_or("each action must be an object")?);
    let id = match [&action["_tag"], &action["i"]["id"]]
        .into_iter()
        .find(|id| !id.is_null())
    {
        Some(Json::String(id)) => id.clone(),
        Some(other) => other.to_string(),
        None => {
            let tokens = features.iter().filter_map(|(name, value)| match value {
                Value::Category(level) => Some(format!("{name}={level}")),
                Value::Boolean(_) => Some(name.into()),
                _ => None,
            });
            tokens.collect::<Vec<_>>().join(" ")
        }
    };
    Ok(Arm::new(namer.name(id)).with_features(features))
}

/// Nested objects as flat features, named as a DSJSON log's are.
pub fn flatten(object: &Map<String, Json>) -> Features {
    let mut flat = Flat::default();
    flat.object("", object);
    flat.0.into_iter().collect()
}

/// Features named by their innermost namespace, as in Vowpal Wabbit. The JSON parser limits the
/// depth.
#[derive(Default)]
struct Flat(IndexMap<String, Value>);

impl Flat {
    fn object(&mut self, namespace: &str, object: &Map<String, Json>) {
        for (key, value) in object {
            match value {
                Json::String(text) if key == "_text" => {
                    for word in text.split_ascii_whitespace() {
                        self.add(qualified(namespace, word), true.into());
                    }
                }
                _ if key.starts_with('_') => {}
                Json::Object(inner) => self.object(key, inner),
                Json::Array(items) => self.array(key, items),
                scalar => self.scalar(qualified(namespace, key), scalar),
            }
        }
    }

    fn array(&mut self, namespace: &str, items: &[Json]) {
        for (nth, item) in items.iter().enumerate() {
            match item {
                Json::Object(inner) => self.object(namespace, inner),
                Json::Array(inner) => self.array(&format!("{namespace}[{nth}]"), inner),
                Json::String(word) => self.add(qualified(namespace, word), true.into()),
                scalar => self.scalar(format!("{namespace}^[{nth}]"), scalar),
            }
        }
    }

    fn scalar(&mut self, name: String, scalar: &Json) {
        match scalar {
            Json::String(level) => self.add(name, level.as_str().into()),
            Json::Number(number) => self.add(name, number.as_f64().into()),
            Json::Bool(true) => self.add(name, true.into()),
            _ => {}
        }
    }

    /// A name may come again: numbers then add up, and a second category becomes an indicator.
    fn add(&mut self, name: String, value: Value) {
        let mut taken = match self.0.entry(name) {
            Entry::Vacant(free) => {
                free.insert(value);
                return;
            }
            Entry::Occupied(taken) => taken,
        };
        match (taken.get_mut(), value) {
            (Value::Number(sum), Value::Number(number)) => *sum += number,
            (_, Value::Category(level)) => {
                let name = format!("{}={level}", taken.key());
                self.0.insert(name, true.into());
            }
            _ => {}
        }
    }
}
