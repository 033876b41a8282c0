//! Which columns the rows get, which coefficients exist, and the prior of each.

mod admission;
mod data;
mod epochs;
mod least_scales;
mod pruning;

pub(super) use admission::Rules;
use data::Side;
pub(crate) use epochs::Epochs;
use pgts_decide::tuning::TUNING;

use super::Observation;
use super::rows::Rows;
use crate::model::{
    Crossing, Kind, Record, Residuals, Scales, Sides, Terms, Vocabulary, columns_of,
};
use crate::posterior::chains::Entry;
use crate::settings::Settings;

#[derive(Clone, Debug, Default)]
pub(crate) struct Design {
    pub vocabularies: Sides<Vocabulary>,
    pub terms: Sides<Terms>,
    pub scales: Scales,
    pub epochs: Epochs,
    /// The factor on the information that a coefficient needs in order to exist. It is above 1 when
    /// `max_coefficients` binds.
    pub strictness: f64,
}

impl Design {
    pub fn new(is_size: bool) -> Self {
        let matching = if is_size {
            0.0
        } else {
            TUNING.priors.match_mean
        };
        Self {
            vocabularies: Sides::default(),
            terms: Sides::default(),
            scales: Scales {
                matching,
                ..Scales::default()
            },
            epochs: Epochs::default(),
            strictness: 1.0,
        }
    }

    /// Packs an observation's features into `records`, and adds those that are new to the vocabularies.
    #[inline]
    pub fn record(&mut self, observation: &Observation, records: &mut Sides<Record>) {
        let (Sides { context, arms }, features) =
            (&mut self.vocabularies, &observation.arm.features);
        context.intern(&observation.context, &mut records.context);
        context.intern_slot(observation.slot, &mut records.context);
        context.intern_epoch(self.epochs.of(observation.time), &mut records.context);
        if observation.is_held_out {
            context.intern_held_out(&mut records.context);
        }
        arms.intern(features, &mut records.arms);
        if !features.is_empty() && !observation.context.is_empty() {
            let crossing = Crossing::new(
                &observation.context,
                self.scales.preset().matches_categories,
            );
            context.intern_matches(&crossing, features, &mut records.context);
        }
        context.intern_repeats(&observation.repeats, &mut records.context);
    }

    /// Counts a row's two records in the weights of their features. Negative `events` take it out.
    #[inline]
    pub fn weigh(&mut self, context: &[u32], arm: &[u32], events: f64) {
        self.vocabularies.context.weigh(context, events);
        self.vocabularies.arms.weigh(arm, events);
    }

    /// Appends the columns of a context's record.
    #[inline(always)]
    pub fn encode_context(&self, record: &[u32], cells: &mut Vec<Entry>) {
        self.terms
            .context
            .encode(record, &self.vocabularies.context, cells);
    }

    /// Appends the columns of a record of an arm's features.
    #[inline(always)]
    pub fn encode_arm(&self, record: &[u32], cells: &mut Vec<Entry>) {
        self.terms
            .arms
            .encode(record, &self.vocabularies.arms, cells);
    }

    pub fn decay(&mut self, factor: f64) {
        self.vocabularies.context.decay(factor);
        self.vocabularies.arms.decay(factor);
        self.scales.decay(factor);
    }

    /// Fits the frames to the rows. Returns whether the columns have changed too much for the
    /// chains to follow.
    pub fn fit(&mut self, rows: &Rows, settings: &Settings) -> bool {
        (self.scales.model, self.scales.fixed) = (settings.model, settings.prior);
        let sides = self
            .vocabularies
            .both_mut()
            .into_iter()
            .zip(self.terms.both_mut());
        let mut is_changed = false;
        for ((vocabulary, terms), is_context) in sides.zip([true, false]) {
            is_changed |= vocabulary.elect_kinds();
            is_changed |= terms.fit(
                vocabulary,
                &mut self.scales,
                &Side {
                    rows,
                    is_context,
                    settings,
                },
            );
        }
        is_changed
    }

    /// Adds the columns that the residuals call for on one side. Returns whether there were any.
    pub fn propose(
        &mut self,
        rows: &Rows,
        is_context: bool,
        settings: &Settings,
        residuals: &mut dyn Residuals,
    ) -> bool {
        let (vocabulary, terms) = match is_context {
            true => (&mut self.vocabularies.context, &mut self.terms.context),
            false => (&mut self.vocabularies.arms, &mut self.terms.arms),
        };
        let data = Side {
            rows,
            is_context,
            settings,
        };
        self.scales.preset().finds_shapes
            && terms.propose(vocabulary, &mut self.scales, &data, residuals)
    }

    /// Has the next [`fit`](Self::fit) look at every number afresh.
    pub fn reframe(&mut self) {
        let sides = self.vocabularies.both_mut().into_iter();
        for feature in sides.flat_map(|side| side.features.iter_mut().flatten()) {
            if feature.kind == Kind::Number {
                feature.framed_at = 0;
            }
        }
    }

    /// Fixes the frames of every feature that a summary of folded rows relies on.
    pub fn freeze(&mut self, rows: &Rows) {
        for (arm, context) in rows.folded_keys().map(columns_of) {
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

    pub(super) fn rules(&self, rows: &Rows) -> Rules {
        Rules::new(&self.scales, self.strictness, rows)
    }

    /// Decides which values have columns, and which columns have products.
    pub fn admit(&mut self, rows: &Rows) {
        self.rules(rows)
            .admit(&mut self.vocabularies, &mut self.scales);
        (self.epochs).set_shares(&mut self.vocabularies.context, rows.information());
    }

    /// Makes the rules stricter, for a model that has `fullness` times its budget of coefficients.
    pub fn tighten(&mut self, fullness: f64) {
        self.strictness = (self.strictness * fullness.max(TUNING.admission.tightening)).min(1e30);
    }

    /// Makes them milder again, if there is room.
    pub fn relax(&mut self, fullness: f64) {
        if fullness < TUNING.admission.roomy {
            self.strictness = (self.strictness / TUNING.admission.relaxing).max(1.0);
        }
    }

    /// Frees the columns, features and scales that neither the rows nor the model use any more.
    pub fn prune(&mut self, rows: &mut Rows) {
        rows.retain_coefficients(|key| self.vocabularies.is_live(key));
        pruning::prune(&mut self.vocabularies, &self.terms, &mut self.scales, rows);
    }
}
