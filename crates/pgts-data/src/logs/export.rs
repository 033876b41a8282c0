//! Writes our own JSON Lines.

use std::io::{self, Write};

use pgts::{Decision, Outcome};
use pgts_wire::ranking::LoggedSlot;
use pgts_wire::time::Time;
use pgts_wire::{Describer, Event as Line, Factors, Measured, SentFeatures};
use serde::Serialize;

use super::{Event, Slot};
use crate::Result;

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

pub(super) fn write<'a>(
    event: &'a Event,
    describer: &mut Describer,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut descriptions = Vec::new();
    let listing = describer.list(&event.arms, &mut descriptions, usize::MAX);
    let listing = listing.expect("there is no limit");
    out.write_all(&descriptions)?;
    let rewarded = event
        .slots()
        .find(|slot| slot.has_earned())
        .unwrap_or(&event.shown);
    // A slot's `reward` and `successes`.
    let earned = |slot: &Slot| match event.has_metrics {
        true => Measured::written(&slot.metrics),
        false => (slot.reward.into(), slot.successes.into()),
    };
    let (reward, successes) = earned(rewarded);
    let ranked = |slot: &'a Slot| LoggedSlot {
        reward: (slot.has_earned() && slot.arm != rewarded.arm).then(|| earned(slot).0),
        conditional: slot.conditional,
        ..LoggedSlot::new(
            event.arms[slot.arm].id(),
            slot.propensity,
            &slot.probabilities,
        )
    };
    let trials = Some(event.trials).filter(|&trials| trials != 1.0);
    let factors = event
        .layout
        .as_ref()
        .map(|layout| Factors::of(layout).to_raw());
    let line = Line {
        time: event.time.map(Time::Seconds),
        context: SentFeatures(event.context.clone()),
        arms: Some(&listing.arms),
        described: listing.described,
        ranking: Some(event.slots().map(ranked).collect()),
        reward,
        arm: Some(event.arms[rewarded.arm].id().into()),
        trials,
        successes: (trials.is_some() && (event.has_metrics || event.outcome == Outcome::Amount))
            .then_some(successes),
        weight: Some(event.weight).filter(|&weight| weight != 1.0),
        reward_time: rewarded.reward_time.map(Time::Seconds),
        closed: event.is_closed.then_some(true),
        unit: event.unit.as_deref().map(Into::into),
        group: event.group,
        distinct: event.distinct.as_deref().map(Into::into),
        factors: factors.as_deref(),
        option_probabilities: event.option_probabilities.clone(),
        ..Line::default()
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}
