//! Keeping an arm's draws near the data between its refreshes, without reading its old rows.
//!
//! Each event adds to a slope in the arm's own coefficients. Once they have said enough, all the
//! arm's draws shift by one Newton step, under the curvature that its last refresh found. Their
//! spread stays. The next refresh reads every row again, so these errors never add up.

use std::sync::Arc;

use fearless_simd::{Simd, dispatch};
use pgts_decide::tuning::TUNING;

use super::design::Design;
use super::drift::Event;
use super::rows::Rows;
use crate::decide::{Draws, Pool, Posterior, Published, Shared, Shrink};
use crate::model::{Record, Sides};
use crate::posterior::Counts;
use crate::posterior::chains::{Entry, Wide, level, surprise};

/// The likelihood of more trials than this loses its digits in single precision.
const MOST_TRIALS: f64 = 1000.0;

/// The events that have yet to be tracked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fresh {
    /// Each one's arm, its counts, and how many of `cells` its context and its arm have.
    events: Vec<(u64, Counts, usize, usize)>,
    cells: Vec<Entry>,
    /// The columns of the event that was encoded last.
    pub encoded: Sides<Vec<Entry>>,
}

/// The scores of the first group of chains.
#[inline(always)]
fn scores<S: Simd>(
    simd: S,
    shared: &Shared,
    own: &Draws,
    context: &[Entry],
    arm: &[Entry],
) -> Wide<S> {
    let mut sum = own.score(simd, context, 0, Shrink::NONE, drop);
    for cell in arm {
        if let Some(draws) = shared.draws.get(&u64::from(cell.column)) {
            sum = sum.plus_wide(
                cell.value,
                draws.score(simd, context, 0, Shrink::NONE, drop),
            );
        }
    }
    sum
}

/// Adds an event to its arm's tracker. Returns the change in the arm's draws, if one is due.
fn track_one(
    rows: &mut Rows,
    pool: &Pool,
    key: u64,
    counts: Counts,
    (context, arm): (&[Entry], &[Entry]),
) -> Option<Vec<f32>> {
    let (own, history) = (&pool.chance.arms.get(&key)?.draws, rows.arms.get_mut(&key)?);
    // An event that has been waiting is in the draws already.
    if history.tracker.slope.len() != own.len() || !history.waiting.is_empty() {
        return None;
    }
    let (slope, information) = dispatch!(level(), simd => {
        let scores = scores(simd, &pool.chance.shared, own, context, arm);
        surprise(scores, counts.successes as f32, counts.trials as f32)
    });
    history.tracker.add(own, context, slope, information)
}

impl Fresh {
    pub fn clear(&mut self) {
        self.events.clear();
        self.cells.clear();
    }

    pub fn has_room(&self, counts: Counts) -> bool {
        self.events.len() < TUNING.arms.tracked_events && counts.trials <= MOST_TRIALS
    }

    pub fn encode(&mut self, design: &Design, records: &Sides<Record>) {
        let Sides { context, arms } = &mut self.encoded;
        context.clear();
        arms.clear();
        design.encode_context(&records.context.0, context);
        design.encode_arm(&records.arms.0, arms);
    }

    /// The event that was encoded last, as the filter of drift takes it.
    #[inline]
    pub fn event(&self, arm: u64, counts: Counts, posterior: &Posterior) -> Event<'_> {
        let Sides { context, arms } = &self.encoded;
        Event {
            arm,
            counts,
            context,
            score: posterior.predicted_score(arm, arms, context).into(),
        }
    }

    /// Notes that the event that was encoded last is of the arm with this key.
    pub fn push(&mut self, key: u64, counts: Counts) {
        let Sides { context, arms } = &self.encoded;
        self.events.push((key, counts, context.len(), arms.len()));
        self.cells.extend_from_slice(context);
        self.cells.extend_from_slice(arms);
    }

    /// Tracks the events in order, and publishes each shift. `shifted` is told its arm's key.
    pub fn track(&self, rows: &mut Rows, published: &Published, mut shifted: impl FnMut(u64)) {
        let mut start = 0;
        for &(key, counts, length, arm_length) in &self.events {
            let cells = self.cells[start..][..length + arm_length].split_at(length);
            start += length + arm_length;
            let change = track_one(rows, &published.get(), key, counts, cells);
            if let Some(change) = change {
                published.change(|pool| {
                    let arms = Arc::make_mut(&mut pool.chance.arms);
                    Arc::make_mut(&mut arms[&key]).draws.shift(&change);
                    pool.version += 1;
                });
                shifted(key);
            }
        }
    }
}
