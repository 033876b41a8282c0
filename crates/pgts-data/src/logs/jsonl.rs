//! Reads our own JSON Lines: a decision's fields, and its reward.

use std::sync::Arc;

use foldhash::HashMap;
use pgts::{Arm, Features, Layout, OptionChances, limits};
use pgts_wire::ranking::Shown;
use pgts_wire::time::Time;
use pgts_wire::{Description, Event as Line, EventArm, Factors};
use serde_json::value::RawValue;

use super::Options;
use super::cache::Cache;
use super::event::{Event, Parsed, Slot};
use super::json::{Node, from_field, from_line};
use super::offer::offer;
use crate::Result;
use crate::text::{grouped, quoted};

/// A log has no catalog, so an arm without features has none.
fn arm(EventArm(listed): EventArm) -> Result<Arm, String> {
    listed.completed(None).map_err(|cause| cause.to_string())
}

fn listed(text: &str) -> Result<Vec<Arm>, String> {
    from_field::<Vec<_>>("arms", text)?
        .into_iter()
        .map(arm)
        .collect()
}

pub(super) struct Jsonl<'a> {
    options: &'a Options,
    offers: Cache<Arc<[Arm]>>,
    /// The latest description of each arm, and the offers that were completed from them.
    descriptions: HashMap<String, Features>,
    described_offers: Cache<Arc<[Arm]>>,
    layouts: Cache<Layout>,
}

impl<'a> Jsonl<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self {
            options,
            offers: Cache::default(),
            descriptions: HashMap::default(),
            described_offers: Cache::default(),
            layouts: Cache::default(),
        }
    }

    /// A line that describes an arm is no event, and gives nothing.
    pub(super) fn parse(&mut self, text: &str) -> Option<Parsed> {
        let outcome = match from_line(text) {
            Ok(line) => return Some(self.event(line, text)),
            Err(cause) => match from_line(text) {
                Ok(Description { describe }) => self.describe(describe),
                Err(_) => Err(cause),
            },
        };
        outcome.err().map(|cause| Err(cause.into()))
    }

    fn describe(&mut self, text: &RawValue) -> Result<(), String> {
        let arm = &offer(vec![arm(from_field("describe", text.get())?)?])?[0];
        if self.descriptions.len() >= limits::KNOWN_ARMS
            && !self.descriptions.contains_key(arm.id())
        {
            let limit = grouped(limits::KNOWN_ARMS);
            return Err(format!("the log describes more than {limit} arms"));
        }
        self.descriptions
            .insert(arm.id().into(), arm.features().clone());
        self.described_offers = Cache::default();
        Ok(())
    }

    fn arms(&mut self, line: &Line) -> Result<Arc<[Arm]>, String> {
        let text = line.arms.ok_or("missing field `arms`")?.get();
        if line.described.is_none() {
            return self.offers.get(text, || offer(listed(text)?));
        }
        let complete = |arm: Arm| match self.descriptions.get(arm.id()) {
            _ if !arm.features().is_empty() => Ok(arm),
            Some(features) => Ok(arm.with_features(features.clone())),
            None => Err(format!(
                "no earlier line describes arm {}; keep the `describe` lines when you cut or filter a log",
                quoted(arm.id())
            )),
        };
        self.described_offers.get(text, || {
            offer(
                listed(text)?
                    .into_iter()
                    .map(complete)
                    .collect::<Result<_, _>>()?,
            )
        })
    }

    fn event(&mut self, mut line: Line, text: &str) -> Parsed {
        let arms = self.arms(&line)?;
        let outcomes = line.outcomes(&arms)?;
        let seconds = |time: Option<Time>| time.map(|time| time.seconds()).transpose();
        let slot = |(at, shown): (usize, Shown)| {
            let mut slot = Slot {
                arm: shown.arm,
                propensity: shown.propensity,
                conditional: shown.conditional,
                probabilities: shown.probabilities,
                ..Slot::default()
            };
            slot.set_reward(
                shown.reward.unwrap_or_default(),
                line.successes.take_if(|_| at == outcomes.rewarded),
            );
            slot
        };
        let mut slots = Vec::from_iter(outcomes.slots.into_iter().enumerate().map(slot));
        slots[outcomes.rewarded].reward_time = seconds(line.reward_time)?;
        let mut event = Event::new(arms, 0, 0.0);
        (event.shown, event.later) = (slots.remove(0), slots);
        (event.time, event.context) = (seconds(line.time)?, line.context.0);
        (event.trials, event.weight) = (outcomes.trials, outcomes.weight);
        if let Some(factors) = line.factors.filter(|_| event.arm().is_page()) {
            let read = || {
                let sent: Factors = from_field("factors", factors.get())?;
                sent.layout().map_err(|cause| cause.to_string())
            };
            event.layout = Some(self.layouts.get(factors.get(), read)?);
        } else if let Some(chances) = &line.option_probabilities {
            event.layout = plain_layout(event.arm(), chances);
        }
        event.distinct = line.distinct.map(|name| name.0.into());
        event.option_probabilities = line.option_probabilities;
        event.is_closed = line.closed.unwrap_or(false);
        (event.unit, event.group) = (line.unit.map(|unit| unit.0.into()), line.group);
        if self.options.unit.is_some() || !self.options.keep.is_empty() {
            let whole: Node = from_line(text)?;
            let field = |name: &String| {
                whole
                    .get(name)
                    .or_else(|| whole.get("context")?.get(name))?
                    .id()
            };
            event.unit = self.options.unit.as_ref().map_or(event.unit, field);
            event.kept = self.options.keep.iter().map(field).collect();
        }
        Ok(Some(event))
    }
}

/// The layout of a decision's own JSON, which names the options but lacks the features of those that
/// were not shown. So it is known only if the page has no features but its options.
fn plain_layout(page: &Arm, chances: &OptionChances) -> Option<Layout> {
    if !page.is_page() || page.features().iter().len() != chances.iter().count() {
        return None;
    }
    let options = |ids: &[Arc<str>]| Vec::from_iter(ids.iter().cloned().map(Arm::new));
    Layout::new(chances.iter().map(|(name, ids, _)| (name, options(ids)))).ok()
}
