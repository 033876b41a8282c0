//! One model and all that it has learnt: of the chance of a reward, or of its size.

use super::Observation;
use super::folded::{Folded, NEGLIGIBLE, decay_tails};
use super::history::History;
use super::schedule::Schedule;
use super::tracking::Fresh;
use crate::model::{
    Crossing, Kind, Ordered, Record, Scales, Sides, Vocabulary, columns_of, record_key,
};
use crate::posterior::Counts;
use crate::posterior::chains::Normal;

#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    /// A row of sizes has a success for each sale, and a failure for each tiny unit of its amount.
    pub is_size: bool,
    pub vocabularies: Sides<Vocabulary>,
    pub scales: Scales,
    /// By the arms' keys.
    pub arms: Ordered<History>,
    /// What retired arms taught about the shared coefficients.
    pub legacy: Option<Folded>,
    /// What was folded onto single shared coefficients.
    pub tails: Ordered<Normal>,
    /// All rows, with decay.
    pub weight: Counts,
    /// The factor on every count, which for sizes is one over their dispersion.
    pub temper: f64,
    /// The factor on what a coefficient must have behind it. It is above 1 when the budget is full.
    pub strictness: f64,
    pub kicks: u8,
    pub schedule: Schedule,
    pub records: Sides<Record>,
    pub fresh: Fresh,
}

impl Part {
    pub fn new(is_size: bool) -> Self {
        let scales = Scales {
            matching: if is_size { 0.0 } else { Scales::MATCHING },
            ..Scales::default()
        };
        Self {
            is_size,
            scales,
            temper: 1.0,
            strictness: 1.0,
            ..Self::default()
        }
    }

    /// How many events some counts stand for.
    #[inline]
    pub fn events(&self, counts: Counts) -> f64 {
        if self.is_size {
            counts.successes
        } else {
            counts.trials
        }
    }

    pub fn rate(&self) -> f64 {
        ((self.weight.successes + 1.0) / (self.weight.trials + 2.0)).clamp(1e-9, 1.0 - 1e-9)
    }

    /// About what one event says of a score. Where most events succeed, the others still say much.
    pub fn information(&self) -> f64 {
        let rate = self.rate().min(0.5);
        if self.is_size {
            self.temper
        } else {
            rate * (1.0 - rate)
        }
    }

    pub fn row_count(&self) -> usize {
        self.arms.values().map(|history| history.rows.len()).sum()
    }

    /// Adds a row, and returns its arm's history.
    pub fn add(
        &mut self,
        observation: &Observation,
        counts: Counts,
        is_waiting: bool,
    ) -> &mut History {
        let (
            Observation {
                arm, context, slot, ..
            },
            events,
        ) = (observation, self.events(counts));
        let Self {
            vocabularies,
            records,
            ..
        } = self;
        vocabularies.context.intern(context, &mut records.context);
        vocabularies
            .context
            .intern_slot(*slot, &mut records.context);
        vocabularies.arms.intern(&arm.features, &mut records.arms);
        if !arm.features.is_empty() && !context.is_empty() {
            let crossing = Crossing::new(context, self.scales.is_auto);
            vocabularies
                .context
                .intern_matches(&crossing, &arm.features, &mut records.context);
        }
        let (context, features) = (&records.context.0[..], &records.arms.0[..]);
        let new = || History {
            id: arm.id.clone(),
            first: features.into(),
            ..History::default()
        };
        let history = self.arms.entry(arm.key).or_insert_with(new);
        history.latest = arm.features.clone();
        if counts.trials.max(counts.successes) >= NEGLIGIBLE {
            vocabularies.context.weigh(context, events);
            vocabularies.arms.weigh(features, events);
            // On empty slices, which most arms have, `==` calls a `memcmp` that can take 100 ns.
            let is_same = history.first.iter().eq(features)
                || record_key(&history.first) == record_key(features);
            history.add(context, (!is_same).then_some(features), counts, is_waiting);
            self.weight += counts;
        }
        history
    }

    pub fn drop_waiting(&mut self) {
        let less = |all: &mut Counts, part: Counts| {
            *all = Counts {
                successes: (all.successes - part.successes).max(0.0),
                trials: (all.trials - part.trials).max(0.0),
            };
        };
        for history in self.arms.values_mut() {
            history.waiting_sums = Default::default();
            for (_, row) in history.waiting.drain(..) {
                let events = if self.is_size {
                    row.counts.successes
                } else {
                    row.counts.trials
                };
                self.vocabularies.context.weigh(&row.context, -events);
                self.vocabularies
                    .arms
                    .weigh(row.features.as_ref().unwrap_or(&history.first), -events);
                less(&mut history.weight, row.counts);
                less(&mut self.weight, row.counts);
            }
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.arms
            .values_mut()
            .for_each(|history| history.decay(factor));
        self.legacy
            .iter_mut()
            .for_each(|legacy| legacy.decay(factor));
        self.vocabularies
            .both_mut()
            .into_iter()
            .for_each(|side| side.decay(factor));
        decay_tails(&mut self.tails, factor);
        self.scales.decay(factor);
        self.weight = self.weight.scaled(factor);
        self.schedule.drawn *= factor;
        self.schedule.decayed = 1.0 - (1.0 - self.schedule.decayed) * factor;
    }

    /// Fixes the frames of every feature that a summary relies on.
    pub fn freeze(&mut self) {
        let summaries = self
            .arms
            .values()
            .filter_map(|history| history.folded.as_deref())
            .chain(&self.legacy);
        let keys = summaries.flat_map(|folded| folded.keys.iter().chain(folded.tails.keys()));
        for &key in keys.chain(self.tails.keys()) {
            let (arm, context) = columns_of(key);
            for (side, column) in self.vocabularies.both_mut().into_iter().zip([context, arm]) {
                let term = side.columns[column as usize].term;
                if let Some(feature) = side
                    .feature_mut(term.feature())
                    .filter(|_| term.has_feature())
                {
                    feature.is_frozen = true;
                }
            }
        }
    }

    /// Has the next refresh look at every feature afresh, and restart the chains.
    pub fn reframe(&mut self) {
        let features = self
            .vocabularies
            .both_mut()
            .into_iter()
            .flat_map(|side| side.features.iter_mut().flatten());
        features
            .filter(|feature| feature.kind == Kind::Number)
            .for_each(|feature| feature.framed_at = 0);
        self.schedule.must_restart = true;
    }

    pub fn is_folded(&self) -> bool {
        self.legacy.is_some() || self.arms.values().any(|history| history.folded.is_some())
    }
}
