//! Our own JSON Lines: a decision's fields, and its reward.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use pgts::{Arm, Decision, Features, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::event::{Event, Parsed, Slot, check_features, offer, position};
use super::time::{Calendar, unix_time};
use super::vocabulary::MAX_COLUMNS;
use crate::Result;
use crate::text::{counted, printable, quoted};

/// Writers round their probabilities.
pub(super) const ROUNDING: f64 = 0.01;

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object")]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Time>,
    context: Option<Features>,
    arms: Vec<Offered>,
    #[serde(default)]
    ranking: Option<Vec<Ranked>>,
    reward: Reward,
    /// The arm that earned the reward. With no ranking, that is the one shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    arm: Option<String>,
    #[serde(skip_serializing)]
    propensity: Option<f64>,
    #[serde(skip_serializing)]
    probabilities: Option<Probabilities>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trials: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "`time` must be a number or a string")]
enum Time {
    Unix(f64),
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "`reward` must be a number or a boolean")]
enum Reward {
    Number(f64),
    Click(bool),
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "an arm must be a string, or an object with a string `id` and flat `features`"
)]
enum Offered {
    Id(String),
    Described(Arm),
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a slot, with its `arm`")]
struct Ranked {
    arm: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    propensity: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Probabilities>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "`probabilities` must be a list of numbers, or an object of them by arm"
)]
enum Probabilities {
    InOrder(Vec<f64>),
    ByArm(BTreeMap<String, f64>),
}

/// One line of a [`Format::Jsonl`](super::Format::Jsonl) log, without its line end: all of the
/// decision, and that `arm` earned `reward` while any other slot earned nothing.
pub fn json_line(decision: &Decision, arm: &str, reward: f64) -> Result<String> {
    #[derive(Serialize)]
    struct Rewarded<'a> {
        #[serde(flatten)]
        decision: &'a Decision,
        arm: &'a str,
        reward: f64,
    }
    decision.observations(arm, reward)?;
    let line = Rewarded {
        decision,
        arm,
        reward,
    };
    Ok(serde_json::to_string(&line).expect("a decision holds only text and numbers"))
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if !text.starts_with('{') {
        return Err("each line must be one JSON object".into());
    }
    serde_json::from_str(text).map_err(|error| {
        let cause = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        printable(&cause[..cause.floor_char_boundary(300)])
    })
}

pub(super) fn parse(text: &str, types: &mut Types) -> Parsed {
    let line: Line = from_json(text)?;
    let arms = line.arms.into_iter().map(|arm| match arm {
        Offered::Id(id) => Arm::new(id),
        Offered::Described(arm) => arm,
    });
    let arms = offer(arms.collect())?;
    let alone = line.arm.clone().map(|arm| Ranked {
        arm,
        propensity: line.propensity,
        probabilities: line.probabilities,
    });
    let ranking = line.ranking.unwrap_or_else(|| alone.into_iter().collect());
    if ranking.len() > pgts::limits::SLOTS {
        return Err(format!("a ranking has at most {} slots", pgts::limits::SLOTS).into());
    }
    let mut slots: Vec<Slot> = Vec::with_capacity(ranking.len());
    for ranked in ranking {
        let slot = ranked.into_slot(&arms)?;
        if slots.iter().any(|earlier| earlier.arm == slot.arm) {
            return Err(format!("arm {} is ranked twice", quoted(arms[slot.arm].id())).into());
        }
        slots.push(slot);
    }
    let rewarded = slots
        .iter_mut()
        .find(|slot| line.arm.as_ref().is_none_or(|id| id == arms[slot.arm].id()));
    rewarded
        .ok_or("the shown arm is missing: give `arm`, or a `ranking` that holds it")?
        .reward = match line.reward {
        Reward::Number(reward) => reward,
        Reward::Click(click) => click.into(),
    };
    let event = Event {
        time: match line.time {
            Some(Time::Unix(number)) => Some(unix_time(number)?),
            Some(Time::Text(text)) => Some(Calendar::default().parse(&text)?),
            None => None,
        },
        context: line.context.unwrap_or_default(),
        arms,
        shown: slots.remove(0),
        later: slots,
        trials: line.trials.unwrap_or(1.0),
        weight: line.weight.unwrap_or(1.0),
    };
    if !(1e-6..=1e12).contains(&event.weight) {
        return Err(format!(
            "`weight` is {}, but must be from 1e-6 to 1e12",
            event.weight
        )
        .into());
    }
    types.check(&event)?;
    Ok(Some(event))
}

impl Ranked {
    fn into_slot(self, arms: &[Arm]) -> Result<Slot, String> {
        let arm = position(arms, &self.arm)?;
        let probabilities = match self.probabilities {
            None => {
                return Ok(Slot {
                    arm,
                    propensity: self.propensity,
                    ..Slot::default()
                });
            }
            Some(Probabilities::InOrder(list)) => list,
            Some(Probabilities::ByArm(map)) => arms
                .iter()
                .map(|arm| map.get(arm.id()).copied().unwrap_or(0.0))
                .collect(),
        };
        if probabilities.len() != arms.len()
            || (probabilities.iter().sum::<f64>() - 1.0).abs() > ROUNDING
        {
            let arms = counted(arms.len(), "arm");
            return Err(format!(
                "`probabilities` must add up to 1, with one for each of the {arms} on offer"
            ));
        }
        let propensity = self.propensity.unwrap_or(probabilities[arm]);
        if propensity > 0.0 && (propensity - probabilities[arm]).abs() > ROUNDING {
            return Err(format!(
                "the propensity is {propensity:?}, but `probabilities` gives {}",
                probabilities[arm]
            ));
        }
        Ok(Slot {
            arm,
            propensity: Some(propensity),
            probabilities,
            reward: 0.0,
        })
    }
}

pub(super) fn write(event: &Event, out: &mut impl Write) -> io::Result<()> {
    let id = |slot: &Slot| event.arms[slot.arm].id().to_owned();
    let ranked = |slot: &Slot| Ranked {
        arm: id(slot),
        propensity: slot.propensity,
        probabilities: (!slot.probabilities.is_empty())
            .then(|| Probabilities::InOrder(slot.probabilities.clone())),
    };
    let rewarded = event
        .slots()
        .find(|slot| slot.reward > 0.0)
        .unwrap_or(&event.shown);
    let line = Line {
        time: event.time.map(Time::Unix),
        context: Some(event.context.clone()),
        arms: event.arms.iter().cloned().map(Offered::Described).collect(),
        ranking: Some(event.slots().map(ranked).collect()),
        reward: Reward::Number(rewarded.reward),
        arm: Some(id(rewarded)),
        propensity: None,
        probabilities: None,
        trials: Some(event.trials).filter(|&trials| trials != 1.0),
        weight: Some(event.weight).filter(|&weight| weight != 1.0),
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}

/// Whether each feature of the context, and of the arms, has been a number.
#[derive(Default)]
pub(super) struct Types([HashMap<Box<str>, bool>; 2]);

impl Types {
    /// JSON lets a feature be anything from line to line, but a model does not.
    pub(super) fn check(&mut self, event: &Event) -> Result<(), String> {
        let arms = event.arms.iter().map(|arm| (1, arm.features()));
        for (side, features) in arms.chain([(0, &event.context)]) {
            check_features(features)?;
            let types = &mut self.0[side];
            for (name, value) in features
                .iter()
                .filter(|(_, value)| **value != Value::Absent)
            {
                let is_number = matches!(value, Value::Number(_));
                match types.get(name) {
                    Some(&was_number) if was_number != is_number => {
                        let [was, is] = [was_number, is_number]
                            .map(|number| if number { "number" } else { "category" });
                        return Err(format!(
                            "feature {} has been a {was}, but is now a {is}",
                            quoted(name)
                        ));
                    }
                    None if types.len() < MAX_COLUMNS => drop(types.insert(name.into(), is_number)),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
