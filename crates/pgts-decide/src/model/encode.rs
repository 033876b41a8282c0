//! From named features to a record, and from a record to columns.

use std::sync::Arc;

use super::matching::{Crossing, Relation};
use super::record::sketch;
use super::{Column, Family, Item, Kind, Record, TermId, Vocabulary, items};
use crate::lanes::Entry as Cell;
use crate::schema::{Entry, Features, Value, key, pair};

const SLOT: u64 = key("slot");
const HELD_OUT: u64 = key("held out");

fn push_amounts(record: &mut Record, feature: u32, value: &Value) {
    match value {
        &Value::Number(value) => record.push(Item::Number { feature, value }),
        Value::Vector(numbers) => record.push(Item::Vector {
            feature,
            values: &sketch(numbers),
        }),
        _ => {}
    }
}

impl Vocabulary {
    /// Records what has columns. `other` gets each feature that is unknown or of another kind, and
    /// `unseen` the feature of each value that has no column.
    #[inline]
    pub fn read<'a>(
        &self,
        features: &'a Features,
        record: &mut Record,
        mut other: impl FnMut(&'a Entry, Kind),
        mut unseen: impl FnMut(u32),
    ) {
        record.0.clear();
        for entry in features.entries() {
            let Some(kind) = Kind::of(&entry.value) else {
                continue;
            };
            if kind == Kind::Category
                && entry.item_keys.is_none()
                && let Some(&column) = self.column_of_value(entry.value_key)
            {
                record.push(Item::Indicator { column });
                continue;
            }
            match self.find(entry.name_key, kind) {
                Some(feature) if kind == Kind::Category => {
                    for key in entry.category_keys() {
                        match self.column_of_value(key) {
                            Some(&column) => record.push(Item::Indicator { column }),
                            None => unseen(feature),
                        }
                    }
                }
                Some(feature) => push_amounts(record, feature, &entry.value),
                None => other(entry, kind),
            }
        }
    }

    /// Records features that are to be learnt, and gives columns to what is new.
    pub fn intern(&mut self, features: &Features, record: &mut Record) {
        let (mut has_other, mut has_unseen) = (false, false);
        self.read(
            features,
            record,
            |_, _| has_other = true,
            |_| has_unseen = true,
        );
        if has_other || has_unseen {
            features
                .entries()
                .iter()
                .for_each(|entry| self.extend(entry));
            self.read(features, record, |_, _| {}, drop);
        }
    }

    fn extend(&mut self, entry: &Entry) {
        let Some(kind) = Kind::of(&entry.value) else {
            return;
        };
        let feature = self.find(entry.name_key, kind).unwrap_or_else(|| {
            let key = match self.by_name.contains_key(&entry.name_key) {
                true => kind.key(entry.name_key),
                false => entry.name_key,
            };
            self.add_feature(entry.name.clone(), key, kind)
        });
        let mut add = |key: u64, text: &Arc<str>| {
            if !self.by_key.contains_key(&key) {
                self.add_column(Column::new(
                    TermId::new(feature, Family::CATEGORY),
                    key,
                    Some(text.clone()),
                ));
                self.features[feature as usize]
                    .iter_mut()
                    .for_each(|feature| feature.values += 1);
            }
        };
        match &entry.value {
            Value::Category(text) => add(entry.value_key, text),
            Value::Boolean(flag) => add(entry.value_key, &flag.to_string().into()),
            Value::List(items) => items
                .iter()
                .for_each(|item| add(pair(entry.name_key, key(item)), item)),
            _ => {}
        }
    }

    pub fn intern_slot(&mut self, slot: usize, record: &mut Record) {
        if slot > 0 {
            let label = || format!("slot {}", slot + 1);
            self.intern_marker(Family::SLOT, pair(SLOT, slot as u64), label, record);
        }
    }

    pub(crate) fn slot_column(&self, slot: usize) -> Option<u32> {
        self.by_key.get(&pair(SLOT, slot as u64)).copied()
    }

    pub fn intern_held_out(&mut self, record: &mut Record) {
        self.intern_marker(Family::HELD_OUT, HELD_OUT, || "held out".into(), record);
    }

    /// Adds a column that says how an arm was shown, and belongs to no feature.
    pub(super) fn intern_marker(
        &mut self,
        family: &'static Family,
        key: u64,
        label: impl FnOnce() -> String,
        record: &mut Record,
    ) {
        let new = || Column::new(TermId::new(0, family), key, Some(label().into()));
        let found = self.by_key.get(&key).copied();
        let column = found.unwrap_or_else(|| self.add_column(new()));
        record.push(Item::Indicator { column });
    }

    /// Adds to a context's record how well an arm matches it.
    #[inline]
    pub(crate) fn read_matches(&self, crossing: &Crossing, arm: &Features, record: &mut Record) {
        crossing.relate(arm, |relation| self.push_match(&relation, record));
    }

    pub fn intern_matches(&mut self, crossing: &Crossing, arm: &Features, record: &mut Record) {
        crossing.relate(arm, |relation| {
            if !self.by_name.contains_key(&relation.key()) {
                let feature = self.add_feature(relation.name().into(), relation.key(), Kind::Match);
                if relation.is_overlap {
                    self.add_column(Column {
                        is_rare: relation.is_doubtful(),
                        ..Column::new(TermId::new(feature, Family::MATCH), relation.key(), None)
                    });
                }
            }
            self.push_match(&relation, record);
        });
    }

    fn push_match(&self, relation: &Relation, record: &mut Record) {
        let (key, value) = (relation.key(), relation.value);
        if relation.is_overlap {
            if let Some(&column) = self.by_key.get(&key) {
                record.push(Item::Weighted {
                    column,
                    value: value as f32,
                });
            }
        } else if let Some(&(feature, _)) = self.by_name.get(&key) {
            record.push(Item::Number { feature, value });
        }
    }

    /// Counts a record in the weights of its features and columns. A negative weight takes it out.
    pub fn weigh(&mut self, record: &[u32], weight: f64) {
        let add = |sum: &mut f64| *sum = (*sum + weight).max(0.0);
        add(&mut self.columns[0].weight);
        let mut last = None;
        for item in items(record) {
            let feature = match item {
                Item::Indicator { column } | Item::Weighted { column, .. } => {
                    let column = &mut self.columns[column as usize];
                    add(&mut column.weight);
                    column.term.has_feature().then(|| column.term.feature())
                }
                Item::Number { feature, .. } | Item::Vector { feature, .. } => {
                    Some(feature as usize)
                }
            };
            // A list's items come together, and count once.
            let is_next = std::mem::replace(&mut last, feature) != feature;
            if let Some(feature) = feature
                .filter(|_| is_next)
                .and_then(|id| self.feature_mut(id))
            {
                add(&mut feature.weight);
                feature.count += u64::from(weight > 0.0);
            }
        }
    }

    /// Appends the columns that a record names itself: those of its categories, slot and overlaps.
    #[inline(always)]
    pub(crate) fn encode_values(&self, record: &[u32], cells: &mut Vec<Cell>) {
        for item in items(record) {
            let (column, value) = match item {
                Item::Indicator { column } => (column, 1.0),
                Item::Weighted { column, value } => (column, value),
                _ => continue,
            };
            if self
                .columns
                .get(column as usize)
                .is_some_and(|column| column.is_live)
            {
                cells.push(Cell::new(column, value));
            }
        }
    }
}
