//! A test of whether an item earns the same below one of its own kind, which weighing each slot by
//! itself takes for granted.

use std::collections::BTreeMap;

use pgts_data::logs::Event;
use serde::{Deserialize, Serialize};

/// Items are dealt into this many groups, so that a popular kind's repeats are set against its own.
const GROUPS: u64 = 64;

/// The standard errors at which the log refutes it.
const REFUTED: f64 = 3.0;

/// By slot and group, with x the kinds that repeat and y the reward: the sums of 1, x, x², y, xy, y².
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct RepeatSums(BTreeMap<u64, [f64; 6]>);

impl RepeatSums {
    fn join(&mut self, cell: u64, more: [f64; 6]) {
        let sums = self.0.entry(cell).or_default().iter_mut();
        sums.zip(more).for_each(|(sum, more)| *sum += more);
    }

    pub(super) fn add(&mut self, event: &Event) {
        if event.later.is_empty() || event.trials <= 0.0 {
            return;
        }
        for (shown, slot) in event.observations(1.0).zip(event.slots()).skip(1) {
            let (x, y) = (shown.repeats.len() as f64, slot.reward / event.trials);
            let cell = shown.slot as u64 * GROUPS + shown.arm.key % GROUPS;
            self.join(cell, [1.0, x, x * x, y, x * y, y * y]);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|(cell, more)| self.join(cell, more));
    }

    /// Mantel's test of a trend, within each slot and group.
    pub(super) fn do_matter(&self) -> bool {
        let (mut score, mut variance) = (0.0, 0.0);
        for &[n, x, xx, y, xy, yy] in self.0.values().filter(|sums| sums[0] > 1.0) {
            score += xy - x * y / n;
            variance += (xx - x * x / n) * (yy - y * y / n) / (n - 1.0);
        }
        variance > 1e-12 && score * score > REFUTED * REFUTED * variance
    }
}
