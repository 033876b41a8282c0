//! Kept rows, read back as the contexts that they were made from.

use std::sync::Arc;

use super::{History, Row, Rows};
use crate::model::{Family, Item, Kind, Ordered, Vocabulary, items};
use crate::schema::{Features, Value, pair};

/// A sample has about this many words of records at most, which bounds its memory once it is read.
const MOST_WORDS: usize = 3 << 20;

/// A row in a sample, with the trials that it stands for.
pub(crate) struct Sampled<'a> {
    pub arm: u64,
    pub history: &'a History,
    pub row: &'a Row,
    pub weight: f64,
}

/// A number from 0 to 1 that depends on these two alone.
pub(crate) fn luck(first: u64, second: u64) -> f64 {
    (pair(first, second) >> 11) as f64 / (1u64 << 53) as f64
}

impl Rows {
    /// Every kept row or, if there are over `most`, about that many, each taken with a chance in
    /// proportion to its trials.
    pub fn sample(&self, most: usize) -> Vec<Sampled<'_>> {
        let rows = self.arms.iter().flat_map(|(&arm, history)| {
            history.kept_rows().map(move |row| Sampled {
                arm,
                history,
                row,
                weight: row.counts.trials,
            })
        });
        let rows: Vec<_> = rows.filter(|one| one.weight > 0.0).collect();
        let words: usize = rows.iter().map(|one| one.row.context.len()).sum();
        let most = most.min(MOST_WORDS.saturating_mul(rows.len()) / words.max(1));
        if rows.len() <= most {
            return rows;
        }
        let step = rows.iter().map(|one| one.weight).sum::<f64>() / most as f64;
        let taken = (0..).zip(rows).filter_map(|(at, one)| {
            let weight = one.weight.max(step);
            (luck(at, 1) * step < one.weight).then_some(Sampled { weight, ..one })
        });
        taken.collect()
    }
}

impl Row {
    /// Whether only its context and its arm made its rate, and not a later slot or the like.
    pub fn is_plain(&self, vocabulary: &Vocabulary) -> bool {
        items(&self.context).all(|item| match item {
            Item::Indicator { column } => [Family::CATEGORY, Family::EPOCH]
                .contains(&vocabulary.columns[column as usize].term.family()),
            _ => true,
        })
    }

    /// Its context, unless that had a vector which was too long to keep whole. A boolean comes back
    /// as a category, and so does a list of one item.
    pub fn features(&self, vocabulary: &Vocabulary) -> Option<Features> {
        Self::read(&self.context, vocabulary)
    }

    /// The same for a record of either side.
    pub fn read(record: &[u32], vocabulary: &Vocabulary) -> Option<Features> {
        let (mut values, mut lists) = (Vec::new(), Ordered::<Vec<Arc<str>>>::default());
        let kind = |id: u32| vocabulary.feature(id as usize).map(|feature| feature.kind);
        for item in items(record) {
            match item {
                Item::Indicator { column } => {
                    let column = &vocabulary.columns[column as usize];
                    if column.term.family() == Family::CATEGORY {
                        let list = lists.entry(column.term.feature() as u64).or_default();
                        list.extend(column.label.clone());
                    }
                }
                Item::Number { feature, value } if kind(feature) == Some(Kind::Number) => {
                    values.push((feature as usize, Value::Number(value)));
                }
                Item::Vector {
                    feature,
                    values: bits,
                } => {
                    if kind(feature) != Some(Kind::Vector(bits.len())) {
                        return None;
                    }
                    let numbers = bits.iter().map(|&bits| f32::from_bits(bits).into());
                    values.push((feature as usize, Value::Vector(numbers.collect())));
                }
                _ => {}
            }
        }
        let categories = lists.into_iter().map(|(id, list)| match &list[..] {
            [only] => (id as usize, Value::Category(only.clone())),
            _ => (id as usize, Value::List(list.into())),
        });
        let named = |(id, value)| Some((vocabulary.feature(id)?.name.clone(), value));
        let all = values.into_iter().chain(categories).filter_map(named);
        Some(all.collect::<Features>().tolerant())
    }
}
