//! The later slots of rankings and their sum, under one way of weighing them.

use pgts_data::logs::{Event, Slot};
use serde::{Deserialize, Serialize};

use crate::metrics::MetricTallies;
use crate::rewards::{Part, parts, price};
use crate::support::is_off;
use crate::tally::Tally;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PageTallies {
    /// Each slot after the first.
    pub later: Vec<Tally>,
    /// All slots together.
    pub whole: Tally,
    pub metrics: MetricTallies,
    pub events: f64,
}

impl PageTallies {
    /// Adds as many of an event's slots as have `ratios`.
    pub(super) fn add(&mut self, event: &Event, ratios: &[[f64; 2]], maturity: f64) {
        self.later
            .resize_with(self.later.len().max(ratios.len() - 1), Tally::default);
        let net = |slot: &Slot| {
            let price = price(event, slot, maturity);
            parts(event, slot).map(|part| Part {
                reward: part.reward - price,
                ..part
            })
        };
        for ((slot, tally), &pair) in event.later.iter().zip(&mut self.later).zip(&ratios[1..]) {
            tally.add_page(event, &[pair], maturity, 1.0, |_| net(slot));
        }
        self.whole.add_page(event, ratios, maturity, 1.0, net);
        self.metrics.add(event, ratios, maturity, 1.0);
        self.events += event.trials;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.later
            .resize_with(self.later.len().max(other.later.len()), Tally::default);
        self.later
            .iter_mut()
            .zip(&other.later)
            .for_each(|(tally, more)| tally.merge(more));
        self.whole.merge(&other.whole);
        self.metrics.merge(&other.metrics);
        self.events += other.events;
    }

    /// The first later slot, counted from 1 on the page, whose weights for one side do not average 1.
    pub(super) fn unsupported(&self, side: usize) -> Option<(usize, f64)> {
        let mut slots = (2..).zip(&self.later);
        let found =
            slots.find(|(_, slot)| is_off(slot.mean_weight(side), slot.weight_variance(side)));
        found.map(|(nth, slot)| (nth, slot.mean_weight(side)))
    }

    /// Whether both sides have support, and at least this effective sample, in every later slot.
    pub(super) fn has_enough(&self, size: f64) -> bool {
        let is_enough = |side| {
            self.later
                .iter()
                .all(|slot| slot.effective_size(side) >= size)
        };
        (0..2).all(|side| is_enough(side) && self.unsupported(side).is_none())
    }
}
