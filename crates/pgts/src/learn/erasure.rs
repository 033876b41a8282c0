//! Taking the values of single visitors out of a model: at their request, or when they have aged.
//!
//! A model holds such values in its kept rows, in the texts of its categories and in its sample of
//! contexts. A row that many events share is a sum, and stays.

use pgts_decide::tuning::TUNING;

use super::Observation;
use super::learner::Learner;
use super::learners::Learners;
use super::part::Part;
use crate::decide::Published;
use crate::error::Result;
use crate::model::{Family, Item, Kind, Record, Table, Vocabulary, items};
use crate::schema::{Features, key, pair};

/// The keys of the categories' values in a record.
fn categories(record: &[u32], vocabulary: &Vocabulary) -> impl Iterator<Item = u64> {
    items(record).filter_map(|item| {
        let Item::Indicator { column } = item else {
            return None;
        };
        let column = &vocabulary.columns[column as usize];
        (column.term.family() == Family::CATEGORY).then_some(column.key)
    })
}

/// A key for the context in a record, the same under any vocabulary. It is 0 for an empty one.
fn context_key(record: &[u32], vocabulary: &Vocabulary) -> u64 {
    let name = |feature: u32| {
        let feature = vocabulary.feature(feature as usize)?;
        (feature.kind != Kind::Match).then(|| key(&feature.name))
    };
    let numbers = items(record).filter_map(|item| match item {
        Item::Number { feature, value } => Some(pair(name(feature)?, value.to_bits())),
        Item::Vector { feature, values } => {
            Some((values.iter()).fold(name(feature)?, |key, &bits| pair(key, bits.into())))
        }
        _ => None,
    });
    numbers
        .chain(categories(record, vocabulary))
        .fold(0, u64::wrapping_add)
}

/// Packs contexts into records, and adds nothing to any model's vocabulary.
#[derive(Default)]
struct Packer(Vocabulary, Record);

impl Packer {
    /// Gives the context's key, and leaves its record in place.
    fn pack(&mut self, context: &Features) -> u64 {
        self.0.intern(context, &mut self.1);
        context_key(&self.1.0, &self.0)
    }
}

/// The keys of some contexts, and of some values of categories, that are to leave.
#[derive(Default)]
struct Private {
    contexts: Table<()>,
    values: Table<()>,
}

impl Private {
    fn is_in(&self, record: &[u32], vocabulary: &Vocabulary) -> bool {
        self.contexts.contains_key(&context_key(record, vocabulary))
            || categories(record, vocabulary).any(|value| self.values.contains_key(&value))
    }

    fn is_empty(&self) -> bool {
        self.contexts.is_empty() && self.values.is_empty()
    }
}

impl Part {
    /// Takes the weight of some values away, so that the next refresh drops their coefficients.
    fn drop_values(&mut self, values: &Table<()>) {
        for column in &mut self.design.vocabularies.context.columns {
            if values.contains_key(&column.key) {
                column.weight = 0.0;
            }
        }
    }

    /// Each context in the kept rows, with its events.
    fn crowds(&self) -> Table<f64> {
        let (mut crowds, vocabulary) = (Table::<f64>::default(), &self.design.vocabularies.context);
        for row in self.rows.iter() {
            *crowds
                .entry(context_key(&row.context, vocabulary))
                .or_default() += row.counts.trials;
        }
        crowds
    }

    fn delete_rows(&mut self, private: &Private) {
        let Self { rows, design, .. } = self;
        for at in 0..rows.arms.len() {
            let history = &mut rows.arms[at];
            let mut gone = Vec::new();
            for kept in [&mut history.rows, &mut history.waiting] {
                kept.retain(|_, row| {
                    let is_private = private.is_in(&row.context, &design.vocabularies.context);
                    gone.extend(is_private.then(|| row.clone()));
                    !is_private
                });
            }
            for row in gone {
                let (events, history) = (rows.events(row.counts), &mut rows.arms[at]);
                design.weigh(
                    &row.context,
                    row.features.as_ref().unwrap_or(&history.first),
                    -events,
                );
                for weight in [&mut history.weight, &mut rows.weight] {
                    weight.successes = (weight.successes - row.counts.successes).max(0.0);
                    weight.trials = (weight.trials - row.counts.trials).max(0.0);
                }
            }
        }
        self.drop_values(&private.values);
    }

    /// Has the next refresh fold the private rows.
    fn expire_rows(&mut self, private: &Private) {
        let vocabulary = &self.design.vocabularies.context;
        let all = self.rows.arms.iter().flat_map(|(&arm, history)| {
            let rows = history
                .rows
                .iter()
                .filter(|(_, row)| private.is_in(&row.context, vocabulary));
            rows.map(move |(&row, _)| (pair(row, arm), ()))
        });
        self.rows.expiring = all.collect();
    }
}

impl Learner {
    /// The contexts that are kept outside the rows.
    fn loose_contexts(&self) -> impl Iterator<Item = &Features> {
        let held = self.guard.held.iter().map(|held| &held.observation.context);
        self.reservoir.contexts.iter().chain(held)
    }

    /// It comes after the private rows have gone, since others take the places from the rows.
    fn drop_loose_contexts(&mut self, private: &Private) {
        let mut packer = Packer::default();
        let mut stays = |context: &Features| {
            packer.pack(context);
            !private.is_in(&packer.1.0, &packer.0)
        };
        self.guard
            .held
            .retain(|held| stays(&held.observation.context));
        self.reservoir.retain(&self.chance, stays);
    }

    /// Those of some contexts that it holds, and that fewer events have than their limits.
    fn rare_contexts(&self, limits: impl Iterator<Item = (u64, f64)>) -> Table<()> {
        let (mut crowds, mut packer) = (self.chance.crowds(), Packer::default());
        for context in self.loose_contexts() {
            crowds.entry(packer.pack(context)).or_default();
        }
        let is_rare = |(context, limit): &(u64, f64)| {
            *context != 0 && crowds.get(context).is_some_and(|events| events <= limit)
        };
        limits
            .filter(is_rare)
            .map(|(context, _)| (context, ()))
            .collect()
    }
}

impl Learners {
    /// Refreshes, and frees the texts of the categories that no row or coefficient uses.
    pub fn tidy(&mut self, published: &Published) -> Result<()> {
        self.refresh(published, &Table::default())?;
        for part in self.all_mut().flat_map(Learner::parts_mut) {
            part.design.prune(&mut part.rows);
        }
        Ok(())
    }

    /// Deletes the rows and the categories that hardly anybody but one visitor has. Returns whether
    /// there were any.
    pub fn erase(&mut self, seen: &[Observation], published: &Published) -> Result<bool> {
        let (mut packer, [mut contexts, mut values]) =
            (Packer::default(), <[Table<f64>; 2]>::default());
        for event in seen {
            *contexts.entry(packer.pack(&event.context)).or_default() += event.counts.trials;
            for value in categories(&packer.1.0, &packer.0) {
                *values.entry(value).or_default() += event.counts.trials;
            }
        }
        let mut private = Private::default();
        for learner in self.all() {
            // The tide changes the weight of a row, so the visitor's own may seem to be a few.
            let limits = contexts
                .iter()
                .map(|(&context, own)| (context, 2.0 * own + 1.0));
            private.contexts.extend(learner.rare_contexts(limits));
            let columns = learner.chance.design.vocabularies.context.columns.iter();
            let theirs = columns.filter(|column| {
                values
                    .get(&column.key)
                    .is_some_and(|own| column.weight < 1.5 * own)
            });
            private.values.extend(theirs.map(|column| (column.key, ())));
        }
        if private.is_empty() {
            return Ok(false);
        }
        for learner in self.all_mut() {
            learner
                .parts_mut()
                .for_each(|part| part.delete_rows(&private));
            learner.drop_loose_contexts(&private);
        }
        self.tidy(published).map(|()| true)
    }

    /// Folds the rare rows that an older copy had too, and forgets the rare categories that only
    /// they used. Returns whether there were any.
    pub fn expire(&mut self, older: &Self, published: &Published) -> Result<bool> {
        let (mut old, crowd) = (Table::<()>::default(), TUNING.folding.crowd);
        for learner in older.all() {
            let mut packer = Packer::default();
            old.extend(
                learner
                    .chance
                    .crowds()
                    .into_keys()
                    .map(|context| (context, ())),
            );
            old.extend(
                learner
                    .loose_contexts()
                    .map(|context| (packer.pack(context), ())),
            );
        }
        let mut private = Private::default();
        for learner in self.all() {
            private
                .contexts
                .extend(learner.rare_contexts(old.keys().map(|&context| (context, crowd))));
        }
        if private.is_empty() {
            return Ok(false);
        }
        for part in self.all_mut().flat_map(Learner::parts_mut) {
            part.expire_rows(&private);
        }
        self.refresh(published, &Table::default())?;
        for learner in self.all_mut() {
            learner.drop_loose_contexts(&private);
        }
        let aged = older
            .all()
            .flat_map(|learner| &learner.chance.design.vocabularies.context.columns);
        let aged = aged.filter(|column| column.term.family() == Family::CATEGORY);
        let mut values: Table<()> = aged.map(|column| (column.key, ())).collect();
        for Part { rows, design, .. } in self.all().map(|learner| &learner.chance) {
            let vocabulary = &design.vocabularies.context;
            let common = vocabulary
                .columns
                .iter()
                .filter(|column| column.weight > crowd);
            let used = rows
                .iter()
                .flat_map(|row| categories(&row.context, vocabulary));
            for value in used.chain(common.map(|column| column.key)) {
                values.remove(&value);
            }
        }
        for part in self.all_mut().flat_map(Learner::parts_mut) {
            part.drop_values(&values);
        }
        self.tidy(published).map(|()| true)
    }
}
