//! All that one model has learnt from: each arm's rows, and summaries of those that are gone.

mod folded;
mod history;
mod reading;
mod tracker;

pub(crate) use folded::{Anchor, Folded};
pub(super) use folded::{NEGLIGIBLE, add_tail};
pub(crate) use history::{History, Row};
pub(super) use reading::luck;
pub(crate) use tracker::Tracker;

use crate::model::{Ordered, Record, Sides, Table, record_key};
use crate::posterior::Counts;
use crate::posterior::chains::Normal;
use crate::schema::{Arm, page};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    /// Whether these are rows of rewards' sizes, whose counts `sizes` explains.
    pub is_size: bool,
    /// The power to which the likelihood is raised. For sizes it is one over their dispersion.
    pub temper: f64,
    /// By the arms' keys.
    pub arms: Ordered<History>,
    /// What retired arms taught about the shared coefficients.
    pub retired: Option<Folded>,
    /// Normal factors that folded rows left on single shared coefficients, by their keys.
    pub tails: Ordered<Normal>,
    /// The counts of all rows, folded ones included, with decay.
    pub weight: Counts,
    /// The rows that the next refresh must fold, each by its own key paired with its arm's.
    pub expiring: Table<()>,
}

impl Rows {
    pub fn new(is_size: bool) -> Self {
        Self {
            is_size,
            temper: 1.0,
            ..Self::default()
        }
    }

    /// How many events some counts stand for. In a row of sizes, each sale is one success.
    #[inline]
    pub fn events(&self, counts: Counts) -> f64 {
        if self.is_size {
            counts.successes
        } else {
            counts.trials
        }
    }

    /// How many events have been learnt, with decay.
    #[inline]
    pub fn total_events(&self) -> f64 {
        self.events(self.weight)
    }

    /// The overall rate, by Laplace's rule of succession.
    pub fn rate(&self) -> f64 {
        ((self.weight.successes + 1.0) / (self.weight.trials + 2.0)).clamp(1e-9, 1.0 - 1e-9)
    }

    /// The Fisher information that one event has about its score, p (1 - p) at the overall rate.
    /// That rate counts as at most a half, since some events are uncertain even if most succeed.
    pub fn information(&self) -> f64 {
        let rate = self.rate().min(0.5);
        if self.is_size {
            self.temper
        } else {
            rate * (1.0 - rate)
        }
    }

    /// How many rows are kept exactly, without the waiting ones.
    pub fn count(&self) -> usize {
        self.arms.values().map(|history| history.rows.len()).sum()
    }

    /// Every arm's kept and waiting rows.
    pub fn iter(&self) -> impl Iterator<Item = &Row> {
        self.arms.values().flat_map(History::all_rows)
    }

    /// Each arm's summary of its folded rows, and then that of the retired arms.
    pub fn summaries(&self) -> impl Iterator<Item = &Folded> {
        let of_arms = self
            .arms
            .values()
            .filter_map(|history| history.folded.as_deref());
        of_arms.chain(&self.retired)
    }

    pub fn has_pages(&self) -> bool {
        self.arms.contains_key(&page::KEY)
    }

    pub fn is_folded(&self) -> bool {
        self.summaries().next().is_some()
    }

    /// The keys of the coefficients that any summary is about. One may come several times.
    pub fn folded_keys(&self) -> impl Iterator<Item = u64> {
        let keys = self
            .summaries()
            .flat_map(|folded| folded.keys.iter().chain(folded.tails.keys()));
        keys.chain(self.tails.keys()).copied()
    }

    /// Drops what the summaries say of the coefficients that are not kept.
    pub fn retain_coefficients(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.tails.retain(|&key, _| is_kept(key));
        let of_arms = self
            .arms
            .values_mut()
            .filter_map(|history| history.folded.as_deref_mut());
        for folded in of_arms.chain(&mut self.retired) {
            folded.retain(&is_kept);
        }
    }

    /// Adds a row, unless `counts` is `None`, and returns its arm's history.
    #[inline]
    pub fn add(
        &mut self,
        arm: &Arm,
        records: &Sides<Record>,
        counts: Option<Counts>,
        is_waiting: bool,
    ) -> &mut History {
        let (context, features) = (&records.context.0[..], &records.arms.0[..]);
        let history = self.arms.entry(arm.key).or_insert_with(|| History {
            id: arm.id.clone(),
            first: features.into(),
            ..History::default()
        });
        (history.latest, history.price) = (arm.features.clone(), arm.price());
        if let Some(counts) = counts {
            // On empty slices, which most arms have, `==` calls a `memcmp` that can take 100 ns.
            let is_same = history.first.iter().eq(features)
                || record_key(&history.first) == record_key(features);
            history.add(context, (!is_same).then_some(features), counts, is_waiting);
            self.weight += counts;
        }
        history
    }

    /// Removes the waiting rows. `removed` gets each one's two records, and its number of events.
    pub fn drop_waiting(&mut self, mut removed: impl FnMut(&[u32], &[u32], f64)) {
        for at in 0..self.arms.len() {
            let mut waiting = std::mem::take(&mut self.arms[at].waiting);
            for (_, row) in waiting.drain(..) {
                let (events, history) = (self.events(row.counts), &mut self.arms[at]);
                removed(
                    &row.context,
                    row.features.as_ref().unwrap_or(&history.first),
                    events,
                );
                for weight in [&mut history.weight, &mut self.weight] {
                    weight.successes = (weight.successes - row.counts.successes).max(0.0);
                    weight.trials = (weight.trials - row.counts.trials).max(0.0);
                }
            }
            let history = &mut self.arms[at];
            (history.waiting, history.waiting_sums) = (waiting, Default::default());
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.arms
            .values_mut()
            .for_each(|history| history.decay(factor));
        self.retired
            .iter_mut()
            .for_each(|retired| retired.decay(factor));
        folded::decay_tails(&mut self.tails, factor);
        self.weight = self.weight.scaled(factor);
    }

    /// Forgets all events, and keeps the arms.
    pub fn clear(&mut self) {
        for history in self.arms.values_mut() {
            let History {
                id,
                first,
                latest,
                last_seen,
                kicks,
                ..
            } = std::mem::take(history);
            *history = History {
                id,
                first,
                latest,
                last_seen,
                kicks,
                ..History::default()
            };
        }
        (self.retired, self.tails, self.weight) = Default::default();
    }
}
