//! One arm's rows and totals.

use std::hint::black_box;
use std::sync::Arc;

use super::folded::{Folded, NEGLIGIBLE};
use super::tracker::Tracker;
use crate::decide::RewardSums;
use crate::learn::clock::Clock;
use crate::model::{Ordered, record_key};
use crate::posterior::Counts;
use crate::posterior::chains::Coefficients;
use crate::schema::{Arm, Features, pair};

/// Records are prefetched this many at a time.
const FETCHED: usize = 64;

/// Equal events are one row of counts, which loses nothing.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// A record of the context, the slot and how well the arm matched.
    pub context: Box<[u32]>,
    /// A record of the arm's features, unless they are those that it first had.
    pub features: Option<Box<[u32]>>,
    pub counts: Counts,
}

impl Row {
    pub fn key(context: &[u32], features: Option<&[u32]>) -> u64 {
        features.map_or_else(
            || record_key(context),
            |features| pair(record_key(context), record_key(features)),
        )
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub id: Arc<str>,
    /// A record of the arm's features when it was first seen.
    pub first: Box<[u32]>,
    /// Its features and its price when it was last seen.
    pub latest: Features,
    pub price: Option<f64>,
    pub rows: Ordered<Row>,
    /// Decisions whose rewards may yet come. These rows are replaced, and never folded.
    pub waiting: Ordered<Row>,
    pub folded: Option<Box<Folded>>,
    /// Everything learnt for good, without decay.
    pub total: RewardSums,
    /// The events in the first slot, with decay.
    pub sums: RewardSums,
    /// The same for the waiting rows.
    pub waiting_sums: RewardSums,
    /// All rows with decay, and the same when the arm was last drawn.
    pub weight: Counts,
    pub drawn: Counts,
    pub last_seen: Clock,
    /// How many kicks the Hamiltonian step of its own coefficients takes.
    pub kicks: u8,
    pub tracker: Tracker,
}

impl History {
    /// The arm as it was last seen.
    pub fn arm(&self) -> Arm {
        let arm = Arm::new(self.id.clone()).with_features(self.latest.clone());
        self.price.into_iter().fold(arm, Arm::with_price)
    }

    /// The kept rows. Their records lie all over the heap, so they are fetched many at a time.
    #[inline]
    pub fn kept_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values().enumerate().map(|(at, row)| {
            if at % FETCHED == 0 {
                let ahead = self.rows[at..].values().take(FETCHED);
                let words = ahead.flat_map(|row| {
                    let cache_lines = row.context.iter().step_by(16).take(4);
                    cache_lines.chain(row.context.last())
                });
                black_box(words.fold(0, |all, word| all | word));
            }
            row
        })
    }

    /// The kept rows, and then the waiting ones.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.kept_rows().chain(self.waiting.values())
    }

    pub fn add(
        &mut self,
        context: &[u32],
        features: Option<&[u32]>,
        counts: Counts,
        is_waiting: bool,
    ) {
        let rows = if is_waiting {
            &mut self.waiting
        } else {
            &mut self.rows
        };
        let new = || Row {
            context: context.into(),
            features: features.map(Into::into),
            counts: Counts::default(),
        };
        rows.entry(Row::key(context, features))
            .or_insert_with(new)
            .counts += counts;
        self.weight += counts;
    }

    pub fn note_drawn(&mut self, own: &mut Coefficients) {
        (self.drawn, self.kicks) = (self.weight, own.kicks);
        self.tracker = Tracker::new(std::mem::take(&mut own.root));
    }

    pub fn decay(&mut self, factor: f64) {
        for rows in [&mut self.rows, &mut self.waiting] {
            rows.retain(|_, row| {
                row.counts = row.counts.scaled(factor);
                row.counts.trials.max(row.counts.successes) >= NEGLIGIBLE
            });
        }
        (self.weight, self.drawn) = (self.weight.scaled(factor), self.drawn.scaled(factor));
        (self.sums, self.waiting_sums) =
            (self.sums.scaled(factor), self.waiting_sums.scaled(factor));
        if self.weight.trials < NEGLIGIBLE {
            self.folded = None;
        }
        self.folded
            .iter_mut()
            .for_each(|folded| folded.decay(factor));
    }
}
