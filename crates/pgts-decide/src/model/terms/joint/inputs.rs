//! The numbers and values that a joint term reads, as one dense point.

use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::model::terms::number::{NumberFrame, Numbers};
use crate::model::{Family, Fitting, Item, Kind, TermId, Vocabulary, items};
use crate::stored::{Stored, form, stored};
use crate::tuning::TUNING;

pub const MOST: usize = 128;

/// A number is clipped this many standard deviations from its mean.
const FARTHEST: f64 = 12.0;

/// Each number in standard deviations, and 0 or 1 for each value. An absent number is at its mean.
///
/// It is twice as long as it need be, so that any byte indexes it. What is no input lands at the end.
pub type Point = [f32; 256];

#[derive(Clone, Debug)]
struct Input {
    feature: u32,
    /// A number's frame when the term was grown. Without one, the input is the value in `column`.
    number: Option<Arc<NumberFrame>>,
    column: u32,
}

stored! {
    Input as form::Input { feature, number, column }
}

#[derive(Clone, Debug)]
pub struct Inputs {
    list: Vec<Input>,
    /// The place of each number, by its feature, and of each value, by its column.
    of_feature: Vec<u8>,
    of_column: Vec<u8>,
}

impl Inputs {
    fn new(list: Vec<Input>) -> Self {
        let (mut of_feature, mut of_column) = (Vec::new(), Vec::new());
        for (input, place) in list.iter().zip(0..) {
            let (places, at) = match input.number {
                Some(_) => (&mut of_feature, input.feature as usize),
                None => (&mut of_column, input.column as usize),
            };
            places.resize(places.len().max(at + 1), u8::MAX);
            places[at] = place;
        }
        Self {
            list,
            of_feature,
            of_column,
        }
    }

    /// The common numbers and values that matter most, each with the relevance of its feature.
    /// There are none unless they are of two features at least.
    pub fn choose(fitting: &Fitting) -> Option<(Self, Vec<f64>)> {
        let (vocabulary, relevance) = (&*fitting.vocabulary, fitting.relevance());
        let (numbers, mut found) = (fitting.earlier::<Numbers>(), Vec::new());
        for (column, at) in vocabulary.columns.iter().zip(0..) {
            let (feature, share) = (column.term.feature(), column.weight / vocabulary.weight());
            if !(column.is_live && column.term.has_feature() && share >= TUNING.pairs.least_share) {
                continue;
            }
            let is_number = |frame: &&Arc<NumberFrame>| {
                frame.slope == at
                    && vocabulary.feature(feature).map(|it| it.kind) == Some(Kind::Number)
            };
            let number = numbers.and_then(|all| all.frame(feature).filter(is_number));
            let spread = match number {
                Some(_) => share,
                None if column.term.family() == Family::CATEGORY => share * (1.0 - share),
                None => continue,
            };
            let input = Input {
                feature: feature as u32,
                number: number.cloned(),
                column: at,
            };
            found.extend((spread > 0.0).then_some((input, spread * relevance[feature])));
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        let list: Vec<Input> = found.into_iter().take(MOST).map(|it| it.0).collect();
        let relevance = list
            .iter()
            .map(|it| relevance[it.feature as usize])
            .collect();
        let is_joint = list.iter().any(|input| input.feature != list[0].feature);
        is_joint.then(|| (Self::new(list), relevance))
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    #[inline]
    pub fn read(&self, record: &[u32]) -> Point {
        let mut point = [0.0; 256];
        let place = |places: &[u8], at: u32| {
            usize::from(places.get(at as usize).copied().unwrap_or(u8::MAX))
        };
        for item in items(record) {
            match item {
                Item::Indicator { column } => point[place(&self.of_column, column)] = 1.0,
                Item::Number { feature, value } => {
                    let at = place(&self.of_feature, feature);
                    if let Some(frame) = self.list.get(at).and_then(|it| it.number.as_ref()) {
                        // The frame's own bounds would hide visitors who have moved past them.
                        let distance = (value - frame.centre) * frame.gain;
                        point[at] = distance.clamp(-FARTHEST, FARTHEST) as f32;
                    }
                }
                _ => {}
            }
        }
        point
    }

    /// Whether all are still in the model. If not, others may get their numbers.
    pub fn are_live(&self, vocabulary: &Vocabulary, numbers: Option<&Numbers>) -> bool {
        self.list.iter().all(|input| {
            let column = &vocabulary.columns[input.column as usize];
            match input.number {
                Some(_) => numbers.is_some_and(|all| all.frame(input.feature as usize).is_some()),
                None => {
                    column.is_live && column.term == TermId::new(input.feature, Family::CATEGORY)
                }
            }
        })
    }

    /// For people to read: that an input is above a threshold, or is not.
    pub fn condition(
        &self,
        at: usize,
        threshold: f32,
        is_above: bool,
        vocabulary: &Vocabulary,
    ) -> String {
        let input = &self.list[at];
        let name = vocabulary.column_name(input.column, "");
        match (&input.number, is_above) {
            (None, true) => name,
            (None, false) => format!("not {name}"),
            (Some(frame), _) => {
                // To a hundredth of a standard deviation.
                let digits = (2.0 + frame.gain.log10()).ceil().clamp(0.0, 12.0) as usize;
                let value = frame.centre + f64::from(threshold) / frame.gain;
                format!(
                    "{name} {} {value:.digits$}",
                    if is_above { '>' } else { '≤' }
                )
            }
        }
    }

    pub fn store(&self) -> Vec<form::Input> {
        self.list.store()
    }

    pub fn restore(stored: Vec<form::Input>, vocabulary: &Vocabulary) -> Result<Self> {
        let list: Vec<Input> = Stored::restore(stored)?;
        let is_valid = |input: &Input| {
            (input.feature as usize) < vocabulary.features.len()
                && (input.column as usize) < vocabulary.columns.len()
                && input.number.iter().all(|frame| frame.is_valid(vocabulary))
        };
        ensure!(
            list.len() <= MOST && list.iter().all(is_valid),
            Invalid,
            "a joint term's inputs are not valid"
        );
        Ok(Self::new(list))
    }
}
