//! A sample of the contexts that were learnt from, for describing the model to people.
//!
//! While every row is kept, the rows describe the visitors better, and the sample stays small.
//! Folding keeps the rows that are hardest to summarise, which are no fair sample. So just before
//! it starts, the reservoir grows, and is filled from the rows.

use super::rows::luck;
use super::{Observation, Part};
use crate::schema::{Features, pair};

/// Both sizes are powers of two.
const SMALL: usize = 256;
const LARGE: usize = 4096;
/// A large reservoir holds at most one context for this many rows, and this many words of records.
const ROWS_A_CONTEXT: usize = 8;
const MOST_WORDS: usize = 1 << 19;
/// The rows are counted once in this many events.
const BETWEEN_COUNTS: usize = 2048;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reservoir {
    /// Each is drawn in proportion to its trials, with decay, so one may come several times.
    pub contexts: Vec<Features>,
    /// Once it has grown, the key of the arm that each context was shown, or 0 in a later slot.
    pub arms: Vec<u64>,
    pub offered: u64,
}

impl Reservoir {
    /// As many contexts as a small reservoir has. Any of its places are a random sample.
    pub fn few(&self) -> &[Features] {
        &self.contexts[..self.contexts.len().min(SMALL)]
    }

    /// Takes in an event of this weight, which `part` has just added to its rows.
    #[inline]
    pub fn offer(&mut self, event: &Observation, weight: f64, part: &Part, max_rows: usize) {
        let size = self.arms.len().max(SMALL);
        self.offered += 1;
        self.contexts.resize_with(size, || event.context.clone());
        let (share, bits) = (weight / part.rows.weight.trials, pair(self.offered, 0));
        let count = (share * size as f64 + (bits >> 32) as f64 / (1u64 << 32) as f64) as usize;
        // An odd stride visits each place once.
        let (start, stride) = (bits as u16 as usize, (bits >> 8) as u16 as usize | 1);
        for place in (0..count.min(size)).map(|step| (start + step * stride) % size) {
            self.contexts[place] = event.context.clone();
            if let Some(arm) = self.arms.get_mut(place) {
                *arm = if event.slot == 0 { event.arm.key } else { 0 };
            }
        }
        if self.offered.is_multiple_of(BETWEEN_COUNTS as u64)
            && self.arms.is_empty()
            && part.rows.count() + BETWEEN_COUNTS > max_rows
            && !part.rows.is_folded()
        {
            self.grow(part, max_rows);
        }
    }

    #[cold]
    fn grow(&mut self, part: &Part, max_rows: usize) -> Option<()> {
        let rows = part.rows.sample(max_rows);
        let words: usize = rows.iter().map(|one| one.row.context.len()).sum();
        let room = (MOST_WORDS * rows.len() / words.max(1)).min(max_rows / ROWS_A_CONTEXT);
        let size = 1usize << room.min(LARGE).checked_ilog2()?;
        if size <= SMALL {
            return None;
        }
        (self.contexts, self.arms) = drawn(part, max_rows, size)?.into_iter().unzip();
        Some(())
    }

    /// Gives the place of each context that does not stay to one from the kept rows or, if those
    /// have none to give, to one that stays.
    pub fn retain(&mut self, part: &Part, mut stays: impl FnMut(&Features) -> bool) {
        let (kept, gone): (Vec<_>, Vec<_>) =
            (0..self.contexts.len()).partition(|&place| stays(&self.contexts[place]));
        let held = |&place: &usize| {
            (
                self.contexts[place].clone(),
                self.arms.get(place).copied().unwrap_or(0),
            )
        };
        let others =
            drawn(part, LARGE, gone.len()).unwrap_or_else(|| kept.iter().map(held).collect());
        if others.is_empty() && !gone.is_empty() {
            *self = Self::default();
        }
        for (place, (context, arm)) in gone.into_iter().zip(others.into_iter().cycle()) {
            self.contexts[place] = context;
            self.arms
                .get_mut(place)
                .into_iter()
                .for_each(|old| *old = arm);
        }
    }
}

/// So many contexts with their arms, drawn by their trials from about `most` of the kept rows.
fn drawn(part: &Part, most: usize, count: usize) -> Option<Vec<(Features, u64)>> {
    let (rows, vocabulary) = (part.rows.sample(most), &part.design.vocabularies.context);
    let mut total = 0.0;
    let ends = rows.iter().map(|one| {
        total += one.weight;
        total
    });
    let ends: Vec<f64> = ends.collect();
    let draw = |place| {
        let one = rows.get(ends.partition_point(|&end| end < luck(place, 2) * total))?;
        let arm = if one.row.is_plain(vocabulary) {
            one.arm
        } else {
            0
        };
        Some((one.row.features(vocabulary)?, arm))
    };
    (0..count as u64).map(draw).collect()
}
