//! Events as the bodies of `POST /batch`.

use std::collections::HashMap;
use std::mem::discriminant;

use pgts_decide::Slot;
use pgts_wire::batch::{Batch, LoggedDecision, SharedOffer};
use pgts_wire::limits::BATCH_BYTES;
use pgts_wire::ranking::LoggedSlot;
use pgts_wire::time::Time;
use pgts_wire::{Factors, SentArm, SentFeatures};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::event::{Event, Made, Naming};

/// A batch has at most this many events and, unless its first event is larger, bytes. Proxies
/// commonly take a mebibyte.
const EVENTS: usize = 2000;
const BYTES: usize = 768 << 10;

/// More than the brackets and names around a body's lists.
const FRAME_BYTES: usize = 80;

/// Past this many arms times slots, only the served arms' propensities are logged.
const PROBABILITIES: usize = 10_000;

type Json = Box<RawValue>;

fn json(item: &impl Serialize) -> Json {
    to_raw_value(item).expect("an event holds only text and numbers")
}

pub(crate) fn body(batch: &Batch) -> Vec<u8> {
    serde_json::to_vec(batch).expect("its items are JSON already")
}

fn offer(made: &Made) -> SharedOffer {
    let (arms, catalog) = match &made.naming {
        Naming::Described => (Some((made.decision.arms(), true)), None),
        Naming::Named(catalog, named) => (Some((named.arms(), false)), *catalog),
        Naming::Whole(catalog) => (None, Some(*catalog)),
        Naming::Factors(_) => (None, None),
    };
    SharedOffer {
        arms: arms.map(|(arms, with_features)| {
            arms.iter()
                .map(|arm| SentArm::of(arm, with_features))
                .collect()
        }),
        factors: made.layout().map(Factors::of),
        catalog,
    }
}

fn logged<'a>(made: &'a Made, offer: usize) -> LoggedDecision<'a> {
    let decision = &made.decision;
    let is_short = decision.ranking().len() * decision.arms().len() <= PROBABILITIES;
    let slot = |slot: &'a Slot| {
        let probabilities = if is_short { slot.probabilities() } else { &[] };
        LoggedSlot {
            conditional: slot.conditional(),
            ..LoggedSlot::new(slot.arm(), Some(slot.propensity()), probabilities)
        }
    };
    LoggedDecision {
        id: decision.id().into(),
        time: decision.time().map(Time::Seconds),
        offer: Some(offer),
        context: SentFeatures(decision.context().clone()),
        ranking: Some(decision.ranking().iter().map(slot).collect()),
        model_version: made.holdout.map(|_| decision.model_version() as i64),
        group: decision.group(),
        holdout: made.holdout,
        baseline: made.baseline.clone(),
        distinct: made.distinct.as_deref().map(Into::into),
        option_probabilities: decision.option_probabilities().cloned(),
        unit: made.unit.as_deref().map(Into::into),
        defer: made.defer.then_some(true),
        ..LoggedDecision::default()
    }
}

#[derive(Default)]
struct Packer<'a> {
    /// The offers, decisions, activations, rewards and messages.
    lists: [Vec<Json>; 5],
    bytes: usize,
    by_text: HashMap<String, usize>,
    /// The last decision and its offer. The next one mostly holds the very same arms.
    last: Option<(&'a Made, usize)>,
}

impl<'a> Packer<'a> {
    fn push(&mut self, list: usize, item: Json) {
        self.bytes += item.get().len() + 1;
        self.lists[list].push(item);
    }

    fn offer(&mut self, made: &'a Made) -> usize {
        if let Some((last, index)) = self.last
            && (std::ptr::eq(last.decision.arms(), made.decision.arms())
                || (made.layout().is_some() && made.layout() == last.layout()))
            && discriminant(&last.naming) == discriminant(&made.naming)
        {
            return index;
        }
        let (text, next) = (json(&offer(made)), self.by_text.len());
        let index = *self.by_text.entry(text.get().into()).or_insert(next);
        if index == next {
            self.push(0, text);
        }
        self.last = Some((made, index));
        index
    }

    fn add(&mut self, event: &'a Event) {
        match event {
            Event::Decision(made) => {
                let offer = self.offer(made);
                self.push(1, json(&logged(made, offer)));
            }
            Event::Activation(id) => self.push(2, json(id)),
            Event::Reward(reward) => self.push(3, json(reward)),
            Event::Message(message) => self.push(4, message.clone()),
        }
    }
}

/// A body that holds the first of `events`, and how many of them it holds.
pub(crate) fn pack(events: &[Event]) -> (Vec<u8>, usize) {
    let (mut packer, mut limit, mut lengths) = (Packer::default(), None, [0; 5]);
    for event in events.iter().take(EVENTS) {
        packer.add(event);
        let bytes = packer.bytes + FRAME_BYTES;
        if limit.is_some_and(|limit| bytes > limit) {
            break;
        }
        // Decisions that share a large list of arms would otherwise each send a copy of it.
        limit.get_or_insert((bytes + bytes / 4).clamp(BYTES, BATCH_BYTES));
        lengths = packer.lists.each_ref().map(Vec::len);
    }
    let kept = |list: usize| {
        packer.lists[list][..lengths[list]]
            .iter()
            .map(AsRef::as_ref)
            .collect()
    };
    let batch = Batch {
        offers: kept(0),
        decisions: kept(1),
        activations: kept(2),
        rewards: kept(3),
        messages: kept(4),
    };
    (body(&batch), lengths[1..].iter().sum())
}
