//! Keeping an arm's draws near the data between its refreshes, without reading its old rows.
//!
//! Each event adds to a slope in the arm's own coefficients. Once they have said enough, all the
//! arm's draws shift by one Newton step, under the curvature that its last refresh found. Their
//! spread stays. The next refresh reads every row again, so these errors never add up.

use std::sync::Arc;

use fearless_simd::{Simd, dispatch};

use super::part::Part;
use crate::decide::{Draws, Pool, Published, Shared, Shrink};
use crate::posterior::Counts;
use crate::posterior::chains::{Entry, Root, Wide, level, surprise};

/// The news, in units of the posterior's precision, that are worth a shift.
const ENOUGH: f32 = 0.2;

/// Of a batch only so many events are tracked, so that a call stays quick.
const MOST_EVENTS: usize = 1024;

/// The likelihood of more trials than this loses its digits in single precision.
const MOST_TRIALS: f64 = 1000.0;

/// No coefficient moves further in one shift. Beyond that the curvature is no guide.
const LONGEST_MOVE: f32 = 4.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Tracker {
    pub root: Root,
    /// Of the events since the last shift, in each own coefficient.
    pub slope: Vec<f32>,
    pub news: f32,
}

impl Tracker {
    pub fn new(root: Root) -> Self {
        Self {
            slope: vec![0.0; root.diagonal.len()],
            root,
            news: 0.0,
        }
    }
}

/// The events that have yet to be tracked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fresh {
    /// Each one's arm, its counts, and the lengths of its two records.
    events: Vec<(u64, Counts, usize, usize)>,
    words: Vec<u32>,
    context: Vec<Entry>,
    arm: Vec<Entry>,
}

impl Fresh {
    pub fn clear(&mut self) {
        self.events.clear();
        self.words.clear();
    }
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

impl Part {
    /// Notes the row that was added last.
    pub(super) fn note_fresh(&mut self, key: u64, counts: Counts) {
        let (fresh, context, arm) = (
            &mut self.fresh,
            &self.records.context.0,
            &self.records.arms.0,
        );
        if fresh.events.len() < MOST_EVENTS && counts.trials <= MOST_TRIALS {
            fresh.events.push((key, counts, context.len(), arm.len()));
            fresh.words.extend(context.iter().chain(arm));
        }
    }

    /// Adds an event to its arm's tracker. Returns the change in the arm's draws, if one is due.
    fn track(&mut self, pool: &Pool, key: u64, counts: Counts) -> Option<Vec<f32>> {
        let (own, history) = (&pool.chance.arms.get(&key)?.draws, self.arms.get_mut(&key)?);
        let (tracker, Fresh { context, arm, .. }) = (&mut history.tracker, &self.fresh);
        // An event that has been waiting is in the draws already.
        if tracker.slope.len() != own.len() || !history.waiting.is_empty() {
            return None;
        }
        let (slope, news) = dispatch!(level(), simd => {
            surprise(scores(simd, &pool.chance.shared, own, context, arm), counts.successes as f32, counts.trials as f32)
        });
        if !news.is_finite() {
            return None;
        }
        for cell in context {
            own.place(cell.column)
                .into_iter()
                .for_each(|place| tracker.slope[place] += slope * cell.value);
        }
        tracker.news += news;
        if tracker.news < ENOUGH {
            return None;
        }
        let mut change = std::mem::replace(&mut tracker.slope, vec![0.0; own.len()]);
        tracker.news = 0.0;
        tracker.root.solve(&mut change);
        let length = change
            .iter()
            .fold(LONGEST_MOVE, |longest, x| longest.max(x.abs()));
        change.iter_mut().for_each(|x| *x *= LONGEST_MOVE / length);
        change.iter().all(|x| x.is_finite()).then_some(change)
    }

    /// Tracks the fresh events in order, and publishes each shift.
    pub(super) fn track_fresh(&mut self, published: &Published) {
        let mut start = 0;
        for at in 0..self.fresh.events.len() {
            let ((key, counts, length, arm_length), fresh) =
                (self.fresh.events[at], &mut self.fresh);
            let (context, arm) = fresh.words[start..][..length + arm_length].split_at(length);
            start += length + arm_length;
            fresh.context.clear();
            fresh.arm.clear();
            self.vocabularies
                .context
                .encode(context, &mut fresh.context);
            self.vocabularies.arms.encode(arm, &mut fresh.arm);
            let change = self.track(&published.get(), key, counts);
            if let Some(change) = change {
                published.change(|pool| {
                    Arc::make_mut(&mut Arc::make_mut(&mut pool.chance.arms)[&key])
                        .draws
                        .shift(&change);
                    pool.version += 1;
                });
            }
        }
        self.fresh.clear();
    }
}
