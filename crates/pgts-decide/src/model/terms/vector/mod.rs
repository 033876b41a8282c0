//! The term of vectors: each gets slopes on its leading principal components.

mod projection;

use std::sync::Arc;

use projection::Projection;
use prost::Message;

use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::term::Due;
use crate::model::{
    Family, Feature, Fitting, Item, Kind, MeanSquare, Term, TermId, Vocabulary, items,
};
use crate::stored::{Stored, form, invalid};
use crate::tuning::TUNING;

const FAMILY: &Family = &Family {
    number: 6,
    has_products: false,
    own_scale: Some(|| TUNING.priors.own_vector),
    mean_square: MeanSquare::About(0.02),
    ..*Family::CATEGORY
};

#[derive(Clone, Debug, Default)]
pub struct Vectors {
    /// By feature.
    projections: Vec<Option<Arc<Projection>>>,
}

/// Whether a projection is worth keeping for as long as it fits: a summary relies on it, or a later
/// sample would be no larger.
fn is_settled(feature: &Feature) -> bool {
    feature.is_frozen || feature.framed_at >= TUNING.frames.settled_vectors
}

impl Vectors {
    fn is_due(&self, id: u32, feature: &Feature) -> bool {
        matches!(feature.kind, Kind::Vector(_))
            && feature.has_grown(match self.projections[id as usize] {
                None => TUNING.frames.retry_growth,
                Some(_) if is_settled(feature) => 1.0,
                Some(_) => TUNING.frames.vector_growth,
            })
    }

    fn dismiss(&mut self, id: usize, vocabulary: &mut Vocabulary) {
        if let Some(old) = self.projections[id].take() {
            vocabulary.dismiss(old.columns.iter().copied());
        }
    }

    /// Gives a feature a new projection, with new columns. Returns whether it did.
    fn refit(&mut self, Due { id, feature, items }: Due, vocabulary: &mut Vocabulary) -> bool {
        let count = items.len().min(TUNING.frames.sampled_vectors);
        let vector = |at: usize| match items[at * items.len() / count].0 {
            Item::Vector { values, .. } => Some(values),
            _ => None,
        };
        let sample: Vec<_> = (0..count).filter_map(vector).collect();
        if sample.len() < 2 || feature.count < TUNING.frames.least_vectors {
            return false;
        }
        if let Some(old) = &self.projections[id as usize]
            && is_settled(&feature)
            && !old.is_outdated(&sample)
        {
            return false;
        }
        let (mut projection, components) = Projection::fit(&sample, TUNING.frames.components);
        self.dismiss(id as usize, vocabulary);
        let column =
            |at| vocabulary.add_part(TermId::new(id, FAMILY), Some(format!("component {at}")));
        projection.columns = (1..=components).map(column).collect();
        self.projections[id as usize] = (components > 0).then(|| Arc::new(projection));
        true
    }
}

impl Term for Vectors {
    fn name(&self) -> &'static str {
        form::Vectors::NAME
    }

    fn families(&self) -> &'static [&'static Family] {
        &[FAMILY]
    }

    fn fit(&mut self, fitting: &mut Fitting) -> bool {
        let mut is_changed = false;
        self.projections
            .resize(fitting.vocabulary.features.len(), None);
        for due in fitting.gather(|id, feature| self.is_due(id, feature)) {
            is_changed |= self.refit(due, fitting.vocabulary);
        }
        for id in 0..self.projections.len() {
            if self.projections[id].is_some() && fitting.lasting(id).is_none() {
                self.dismiss(id, fitting.vocabulary);
            }
        }
        is_changed
    }

    fn encode(&self, record: &[u32], _: &Vocabulary, cells: &mut Vec<Entry>) {
        for item in items(record) {
            if let Item::Vector { feature, values } = item
                && let Some(Some(projection)) = self.projections.get(feature as usize)
            {
                projection.encode(values, cells);
            }
        }
    }

    fn columns(&self) -> Vec<u32> {
        self.projections
            .iter()
            .flatten()
            .flat_map(|each| each.columns.iter().copied())
            .collect()
    }

    fn store(&self) -> Vec<u8> {
        let projections = self
            .projections
            .iter()
            .flatten()
            .map(Stored::store)
            .collect();
        form::Vectors { projections }.encode_to_vec()
    }

    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()> {
        self.projections.resize(vocabulary.features.len(), None);
        for stored in form::Vectors::decode(bytes).map_err(invalid)?.projections {
            let projection = Projection::restore(stored)?;
            ensure!(
                projection.is_valid(),
                Invalid,
                "a vector's projection is not valid"
            );
            let first = vocabulary.columns.get(projection.columns[0] as usize);
            let id = first.map_or(usize::MAX, |column| column.term.feature());
            let kind = vocabulary.feature(id).map(|feature| feature.kind);
            ensure!(
                matches!(kind, Some(Kind::Vector(_))),
                Invalid,
                "a projection is of no vector"
            );
            self.projections[id] = Some(Arc::new(projection));
        }
        Ok(())
    }
}
