//! The grid of two features, with a column for each cell.

use std::sync::Arc;

use crate::error::Result;
use crate::lanes::Entry;
use crate::model::terms::number::{NumberFrame, Numbers};
use crate::model::{Column, Item, TermId, Vocabulary, items};
use crate::stored::{Stored, form, stored};

/// A number's levels are spread evenly over its knots.
const NUMBER_LEVELS: usize = 6;

/// How a feature is cut into levels.
#[derive(Clone, Debug)]
pub enum Cut {
    /// In the frame that it had when the grid was made.
    Number(Arc<NumberFrame>),
    /// The columns of its commonest values, in that order.
    Category(Vec<u32>),
}

/// One side of a grid.
#[derive(Clone, Debug)]
pub struct Axis {
    pub feature: u32,
    pub cut: Cut,
}

/// A level of an axis. A number lies some share of the way to the next.
#[derive(Clone, Copy)]
pub struct Place {
    pub level: usize,
    pub beyond: f32,
}

impl Axis {
    pub fn levels(&self) -> usize {
        match &self.cut {
            Cut::Number(frame) => frame.knots.len().min(NUMBER_LEVELS),
            Cut::Category(values) => values.len(),
        }
    }

    /// Notes where an item of this feature lies. Of a list, the commonest item counts.
    #[inline(always)]
    pub fn locate(&self, item: Item, place: &mut Option<Place>) {
        match (&self.cut, item) {
            (Cut::Number(frame), Item::Number { value, .. }) => {
                let last = self.levels() - 1;
                let position = frame.position(value) * last as f32;
                let level = (position as i32 as usize).min(last - 1);
                let beyond = position - level as f32;
                *place = Some(Place { level, beyond });
            }
            (Cut::Category(values), Item::Indicator { column }) => {
                let commoner = &values[..place.map_or(values.len(), |place| place.level)];
                if let Some(level) = commoner.iter().position(|&value| value == column) {
                    *place = Some(Place { level, beyond: 0.0 });
                }
            }
            _ => {}
        }
    }

    /// Whether its feature and values are still in the model. If not, others may get their numbers.
    pub fn is_live(&self, vocabulary: &Vocabulary, numbers: Option<&Numbers>) -> bool {
        match &self.cut {
            Cut::Number(_) => numbers.is_some_and(|all| all.frame(self.feature as usize).is_some()),
            Cut::Category(values) => values
                .iter()
                .all(|&value| vocabulary.columns[value as usize].is_live),
        }
    }

    /// Whether an axis that was read is safe to use.
    pub fn is_valid(&self, vocabulary: &Vocabulary) -> bool {
        (self.feature as usize) < vocabulary.features.len()
            && match &self.cut {
                Cut::Number(frame) => frame.is_valid(vocabulary) && frame.knots.len() > 1,
                Cut::Category(values) => values
                    .iter()
                    .all(|&value| (value as usize) < vocabulary.columns.len()),
            }
    }

    /// For people to read.
    pub fn level_names(&self, vocabulary: &Vocabulary) -> Vec<String> {
        let name = |level: usize| match &self.cut {
            Cut::Number(frame) => {
                let feature = vocabulary.column_name(frame.slope, "");
                format!("{feature} level {}", level + 1)
            }
            Cut::Category(values) => vocabulary.column_name(values[level], ""),
        };
        (0..self.levels()).map(name).collect()
    }
}

/// The items of a record that can lie on an axis, each with its feature.
#[inline(always)]
pub fn by_feature<'a>(
    record: &'a [u32],
    columns: &'a [Column],
) -> impl Iterator<Item = (u32, Item<'a>)> {
    items(record).filter_map(|item| match item {
        Item::Number { feature, .. } => Some((feature, item)),
        Item::Indicator { column } => {
            let term = columns.get(column as usize)?.term;
            term.has_feature().then(|| (term.feature() as u32, item))
        }
        _ => None,
    })
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub term: TermId,
    pub axes: [Axis; 2],
    /// For each level of the first axis, those of the second.
    pub columns: Vec<u32>,
}

impl Pair {
    /// The most that a layout has: all those of six factors. The context has half as many.
    pub const MOST: usize = 16;

    /// A row is shared among the cells around it, so the term is continuous in numbers.
    pub fn encode(pairs: &[Self], record: &[u32], columns: &[Column], cells: &mut Vec<Entry>) {
        let mut places = [[None; 2]; Self::MOST];
        for (feature, item) in by_feature(record, columns) {
            for (pair, places) in pairs.iter().zip(&mut places) {
                for (axis, place) in pair.axes.iter().zip(places) {
                    if axis.feature == feature {
                        axis.locate(item, place);
                    }
                }
            }
        }
        let around = |Place { level, beyond }| {
            let both = [(level, 1.0 - beyond), (level + 1, beyond)];
            both.into_iter().filter(|level| level.1 > 0.0)
        };
        for (pair, places) in pairs.iter().zip(places) {
            let ([Some(first), Some(second)], width) = (places, pair.axes[1].levels()) else {
                continue;
            };
            for (i, x) in around(first) {
                for (j, y) in around(second) {
                    cells.push(Entry::new(pair.columns[i * width + j], x * y));
                }
            }
        }
    }
}

stored! {
    Axis as form::Axis { feature, cut }
}

impl Stored<form::Cut> for Cut {
    fn store(&self) -> form::Cut {
        let (number, values) = match self {
            Self::Number(frame) => (Some(frame.store()), Vec::new()),
            Self::Category(values) => (None, values.clone()),
        };
        form::Cut { number, values }
    }

    fn restore(form: form::Cut) -> Result<Self> {
        match form.number {
            Some(frame) => Stored::restore(frame).map(Self::Number),
            None => Ok(Self::Category(form.values)),
        }
    }
}
