//! What a stored decision or event earned in each metric, for a bandit that has metrics.
//!
//! Its columns `total` and `successes` then hold the goal as it was when they were written, for the
//! charts. Learning and the export go by the metrics themselves.

use pgts::{Outcome, limits};
use pgts_wire::{Measured, REWARD};

use crate::credits::Credits;
use crate::store::log::Entry;
use crate::store::record::Extras;

/// A sum cut to its metric's range, unless it is 0 or the bandit no longer has that metric.
fn measured(
    metric: &str,
    total: f64,
    count: f64,
    trials: f64,
    settings: &pgts::Settings,
) -> Option<Measured> {
    let (total, count) = match settings.outcome_of(metric).ok()? {
        Outcome::Rate => (total.clamp(0.0, trials), None),
        _ => (
            total.clamp(-limits::MAGNITUDE, limits::MAGNITUDE),
            Some(count),
        ),
    };
    (total != 0.0).then(|| Measured {
        metric: metric.into(),
        total,
        count,
    })
}

/// What one slot of a decision has been credited with.
pub fn credited(credits: &Credits, slot: usize, settings: &pgts::Settings) -> Vec<Measured> {
    let sums = credits
        .sums()
        .into_iter()
        .filter(|((at, _), _)| *at == slot);
    sums.filter_map(|((_, metric), sum)| {
        measured(metric.unwrap_or(REWARD), sum, 1.0, 1.0, settings)
    })
    .collect()
}

/// The same for any entry. One from before the bandit had metrics has only `reward`.
pub fn earned(
    entry: &Entry,
    extras: &Extras,
    slot: usize,
    settings: &pgts::Settings,
) -> Vec<Measured> {
    if !entry.credits.0.is_empty() {
        return credited(&entry.credits, slot, settings);
    }
    if !extras.metrics.is_empty() {
        let of_slot = extras.metrics.iter().filter(|(at, _)| *at == slot);
        let kept = |(_, of): &(_, Measured)| {
            measured(
                &of.metric,
                of.total,
                of.count.unwrap_or(entry.trials),
                entry.trials,
                settings,
            )
        };
        return of_slot.filter_map(kept).collect();
    }
    let (successes, total) = match slot as i64 == entry.slot {
        true => (entry.successes, entry.total.unwrap_or(entry.successes)),
        false => extras.of_slot(slot).unwrap_or_default(),
    };
    Vec::from_iter(measured(REWARD, total, successes, entry.trials, settings))
}
