//! From rows of counts to single events.
//!
//! Replaying one arm's impressions all together would teach a policy about that arm alone. So the
//! rows of one time are shuffled into each other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use pgts_data::logs::{Event, Origin};
use pgts_data::text::grouped;
use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::Result;

const MAX_ROWS: usize = 5_000_000;

pub(super) struct Shuffler {
    rows: Vec<(Event, Origin)>,
    stream: Stream,
    are_amounts: bool,
}

pub(super) type Emit<'a> = &'a mut dyn FnMut(Event, Origin) -> Result<()>;

impl Shuffler {
    pub(super) fn new(stream: Stream, are_amounts: bool) -> Self {
        Self {
            rows: Vec::new(),
            stream,
            are_amounts,
        }
    }

    pub(super) fn push(&mut self, row: Event, origin: Origin, emit: Emit<'_>) -> Result<()> {
        if row.trials.fract() != 0.0 {
            return Err(origin.error(format!(
                "{} trials cannot be replayed, as they are not a whole number",
                row.trials
            )));
        }
        if row.has_metrics && row.trials != 1.0 {
            return Err(origin.error(
                "counts of metrics cannot be replayed, as they do not say which came together",
            ));
        }
        if self.rows.last().is_some_and(|last| last.0.time != row.time) {
            self.finish(emit)?;
        }
        if self.rows.len() == MAX_ROWS {
            return Err(origin.error(format!(
                "replay takes at most {} rows of counts that share a time",
                grouped(MAX_ROWS)
            )));
        }
        self.rows.push((row, origin));
        Ok(())
    }

    /// Gives each trial an exponential lifetime and emits them as they end, which is a uniform
    /// shuffle that needs memory only for the rows.
    pub(super) fn finish(&mut self, emit: Emit<'_>) -> Result<()> {
        // The bits of positive numbers are in the numbers' order.
        let next = |stream: &mut Stream, now: f64, left: f64| {
            Reverse((now + stream.sample::<f64, _>(Exp1) / left).to_bits())
        };
        let rows = self.rows.iter().enumerate();
        let mut ends: BinaryHeap<_> = rows
            .map(|(at, row)| (next(&mut self.stream, 0.0, row.0.trials), at))
            .collect();
        while let Some((Reverse(now), at)) = ends.pop() {
            let (row, origin) = &mut self.rows[at];
            let mut event = row.clone();
            event.trials = 1.0;
            if row.trials > 1.0 {
                let shown = &mut row.shown;
                let rewarded = if self.are_amounts {
                    shown.successes
                } else {
                    shown.reward
                };
                let success = f64::from(self.stream.random::<f64>() * row.trials < rewarded);
                // The rewarded trials share the row's total equally.
                let reward = if success > 0.0 {
                    shown.reward / rewarded
                } else {
                    0.0
                };
                (event.shown.successes, event.shown.reward) = (success, reward);
                row.trials -= 1.0;
                shown.successes = (rewarded - success).clamp(0.0, row.trials);
                shown.reward = if self.are_amounts {
                    shown.reward - reward
                } else {
                    shown.successes
                };
                ends.push((next(&mut self.stream, f64::from_bits(now), row.trials), at));
            }
            emit(event, origin.clone())?;
        }
        self.rows.clear();
        Ok(())
    }
}
