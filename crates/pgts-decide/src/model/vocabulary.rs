//! The features that one side has had, and the one table of its columns.

use std::sync::Arc;

use super::{Family, Group, Kind, MeanSquare, Salt, Table, TermId, columns_of};
use crate::tuning::TUNING;

/// One of a thing for the context, and one for the arms' features.
#[derive(Clone, Debug, Default)]
pub struct Sides<T> {
    pub context: T,
    pub arms: T,
}

impl<T> Sides<T> {
    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Sides<U> {
        Sides {
            context: convert(&self.context),
            arms: convert(&self.arms),
        }
    }

    pub fn both(&self) -> [&T; 2] {
        [&self.context, &self.arms]
    }

    pub fn both_mut(&mut self) -> [&mut T; 2] {
        [&mut self.context, &mut self.arms]
    }
}

impl Sides<Vocabulary> {
    /// The group of a shared coefficient.
    #[inline]
    pub fn group(&self, key: u64) -> Group {
        let (arm, context) = columns_of(key);
        Group {
            arm: Some(self.arms.columns[arm as usize].term),
            context: self.context.columns[context as usize].term,
        }
    }

    /// Whether both of a coefficient's columns are in the model.
    pub fn is_live(&self, key: u64) -> bool {
        let (arm, context) = columns_of(key);
        self.arms.columns[arm as usize].is_live && self.context.columns[context as usize].is_live
    }
}

#[derive(Clone, Debug)]
pub struct Feature {
    pub name: Arc<str>,
    pub key: u64,
    pub kind: Kind,
    /// The weight of the events that gave it, with decay.
    pub weight: f64,
    /// How often it has been given, and the same when its frame was last fitted.
    pub count: u64,
    pub framed_at: u64,
    /// Whether a folded summary relies on its frame.
    pub is_frozen: bool,
    /// For a category, how many values have columns.
    pub values: u32,
}

impl Feature {
    /// Whether its count has grown by this factor since its frame was fitted, or by very many.
    pub fn has_grown(&self, factor: f64) -> bool {
        let (count, framed_at) = (self.count as f64, self.framed_at as f64);
        count > framed_at
            && count >= (factor * framed_at).min(framed_at + TUNING.frames.longest_wait)
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub term: TermId,
    /// For a category's value, an overlap or a slot, the key by which it is found. Otherwise 0.
    pub key: u64,
    /// A category's value, or which part of its term this is.
    pub label: Option<Arc<str>>,
    /// The weight of the events in which it is not 0, with decay.
    pub weight: f64,
    /// Its mean over the events.
    pub average: f32,
    /// Whether rows have it. A rare value waits until enough events have had it.
    pub is_live: bool,
    /// Whether it is one of very many values, most of which will never be learnt well.
    pub is_rare: bool,
    /// Whether it is multiplied with the other side's columns.
    pub has_products: bool,
}

impl Column {
    pub fn new(term: TermId, key: u64, label: Option<Arc<str>>) -> Self {
        Self {
            term,
            key,
            label,
            weight: 0.0,
            average: 0.0,
            is_live: false,
            is_rare: false,
            has_products: false,
        }
    }

    /// Roughly, over the events.
    pub fn mean_square(&self) -> f32 {
        match self.term.family().mean_square {
            MeanSquare::About(square) => square,
            MeanSquare::Standardised if self.label.is_none() => 1.0,
            _ => self.average.abs(),
        }
    }

    pub fn vacant() -> Self {
        Self::new(TermId::CONSTANT, 0, None)
    }
}

#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub features: Vec<Option<Feature>>,
    /// The first is the constant, whose weight is that of all events.
    pub columns: Vec<Column>,
    /// Whether any feature is a match of the context with an arm.
    pub has_matches: bool,
    /// In a client's pool, the keys of categories' columns are hashed with this.
    pub salt: Option<Salt>,
    pub(super) by_name: Table<(u32, Kind)>,
    pub(super) by_key: Table<u32>,
    vacant_columns: Vec<u32>,
    vacant_features: Vec<u32>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self::new(
            Vec::new(),
            vec![Column {
                average: 1.0,
                is_live: true,
                ..Column::vacant()
            }],
        )
    }
}

impl Vocabulary {
    pub fn new(features: Vec<Option<Feature>>, columns: Vec<Column>) -> Self {
        let mut vocabulary = Self {
            features,
            columns,
            has_matches: false,
            salt: None,
            by_name: Table::default(),
            by_key: Table::default(),
            vacant_columns: Vec::new(),
            vacant_features: Vec::new(),
        };
        vocabulary.reindex();
        vocabulary
    }

    /// Makes the tables agree with the features and the columns.
    pub fn reindex(&mut self) {
        self.by_name = self
            .listed()
            .map(|(id, feature)| (feature.key, (id, feature.kind)))
            .collect();
        let columns = self.columns.iter().zip(0..self.columns.len() as u32);
        self.by_key = columns
            .clone()
            .filter(|(column, _)| column.key != 0)
            .map(|(column, at)| (column.key, at))
            .collect();
        let vacant = columns
            .skip(1)
            .filter(|(column, _)| column.term == TermId::CONSTANT);
        self.vacant_columns = vacant.map(|(_, at)| at).rev().collect();
        let ids = 0..self.features.len() as u32;
        self.vacant_features = ids
            .filter(|&id| self.features[id as usize].is_none())
            .rev()
            .collect();
        self.has_matches = self.by_name.values().any(|found| found.1 == Kind::Match);
    }

    pub fn listed(&self) -> impl Iterator<Item = (u32, &Feature)> {
        (0..)
            .zip(&self.features)
            .filter_map(|(id, feature)| Some((id, feature.as_ref()?)))
    }

    #[inline]
    pub fn feature(&self, id: usize) -> Option<&Feature> {
        self.features.get(id)?.as_ref()
    }

    #[inline]
    pub fn feature_mut(&mut self, id: usize) -> Option<&mut Feature> {
        self.features.get_mut(id)?.as_mut()
    }

    #[inline]
    pub fn kind(&self, name_key: u64) -> Option<Kind> {
        self.by_name.get(&name_key).map(|found| found.1)
    }

    /// The column of a category's value.
    #[inline(always)]
    pub fn column_of_value(&self, key: u64) -> Option<&u32> {
        self.by_key
            .get(&self.salt.map_or(key, |salt| salt.hash(key)))
    }

    pub fn weight(&self) -> f64 {
        self.columns[0].weight
    }

    /// The share of the events that gave a feature.
    pub fn share(&self, feature: &Feature) -> f64 {
        (feature.weight / self.weight().max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// The weight below which a value or a feature leaves the model.
    pub fn faded_weight(&self) -> f64 {
        TUNING
            .admission
            .faded_weight
            .min(TUNING.admission.faded_share * self.weight().max(f64::MIN_POSITIVE))
    }

    /// Takes columns out of the model. Their numbers are freed when the vocabulary is next pruned.
    pub fn dismiss(&mut self, columns: impl IntoIterator<Item = u32>) {
        for column in columns {
            self.columns[column as usize].is_live = false;
        }
    }

    pub fn add_column(&mut self, column: Column) -> u32 {
        let at = self
            .vacant_columns
            .pop()
            .unwrap_or(self.columns.len() as u32);
        if column.key != 0 {
            self.by_key.insert(column.key, at);
        }
        match self.columns.get_mut(at as usize) {
            Some(vacant) => *vacant = column,
            None => self.columns.push(column),
        }
        at
    }

    /// Adds a column of a fitted term. It is live at once.
    pub fn add_part(&mut self, term: TermId, label: Option<String>) -> u32 {
        self.add_column(Column {
            is_live: true,
            ..Column::new(term, 0, label.map(Into::into))
        })
    }

    pub fn add_feature(&mut self, name: Arc<str>, key: u64, kind: Kind) -> u32 {
        let id = self
            .vacant_features
            .pop()
            .unwrap_or(self.features.len() as u32);
        self.features
            .resize(self.features.len().max(id as usize + 1), None);

        self.features[id as usize] = Some(Feature {
            name,
            key,
            kind,
            weight: 0.0,
            count: 0,
            framed_at: 0,
            is_frozen: false,
            values: 0,
        });
        self.by_name.insert(key, (id, kind));
        id
    }

    pub fn decay(&mut self, factor: f64) {
        self.columns
            .iter_mut()
            .for_each(|column| column.weight *= factor);
        self.features
            .iter_mut()
            .flatten()
            .for_each(|feature| feature.weight *= factor);
    }

    /// What deciding needs. Odd features stay behind, and so do values that are not live, such as
    /// visitors' ids.
    pub fn for_pool(&self) -> Self {
        let are_odd = self.odd_features();
        let is_hidden = |column: &Column| {
            (column.key != 0 && !column.is_live)
                || (column.term.has_feature() && are_odd[column.term.feature()])
        };
        let shown = |column: &Column| {
            if is_hidden(column) {
                Column::vacant()
            } else {
                column.clone()
            }
        };
        let features = self.features.iter().zip(&are_odd);
        Self::new(
            features
                .map(|(feature, is_odd)| feature.clone().filter(|_| !is_odd))
                .collect(),
            self.columns.iter().map(shown).collect(),
        )
    }

    /// For people to read. The constant's is empty.
    pub fn column_name(&self, column: u32, prefix: &str) -> String {
        let Column { term, label, .. } = &self.columns[column as usize];
        let feature = self.feature(term.feature()).filter(|_| term.has_feature());
        match (feature, label) {
            (Some(feature), Some(value)) if term.family() == Family::CATEGORY => {
                format!("{prefix}{}={value}", feature.name)
            }
            (Some(feature), Some(part)) => format!("{prefix}{} {part}", feature.name),
            (Some(feature), None) => format!("{prefix}{}", feature.name),
            (None, label) => label.as_deref().unwrap_or_default().into(),
        }
    }
}
