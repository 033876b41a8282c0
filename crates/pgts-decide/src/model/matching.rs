//! How well an arm matches the context: the overlap of their words, and the cosine of their vectors.

use super::{Column, Family, Ordered, Sides, Vocabulary};
use crate::linalg::dot;
use crate::schema::{Entry, Features, Value, key, pair};
use crate::tuning::TUNING;

/// Only this many of each side's vectors get cosines, since every two of them make a feature.
const PAIRED_VECTORS: usize = 8;

/// A context's words and vectors, indexed for comparing with each arm's.
pub struct Crossing<'a> {
    /// Each word of each category and list, in order of key.
    words: Vec<(u64, &'a Entry)>,
    /// Each vector, with its Euclidean length.
    vectors: Vec<(&'a Entry, &'a [f64], f64)>,
    /// Whether two plain categories may match, or one must be a list.
    plain_pairs: bool,
}

pub struct Relation<'a> {
    context: &'a Entry,
    arm: &'a Entry,
    /// Whether `value` is the share of words in common. Otherwise it is a cosine.
    pub is_overlap: bool,
    pub value: f64,
}

fn relation_key(context: u64, arm: u64, is_overlap: bool) -> u64 {
    pair(pair(context, arm), is_overlap.into())
}

impl Relation<'_> {
    pub fn key(&self) -> u64 {
        relation_key(self.context.name_key, self.arm.name_key, self.is_overlap)
    }

    /// Whether it may be chance, as when two flags both say "yes": it is of two plain categories
    /// with different names. Its column counts as rare until it is [confirmed](Sides::confirm_matches).
    pub fn is_doubtful(&self) -> bool {
        let (context, arm) = (self.context, self.arm);
        context.item_keys.is_none() && arm.item_keys.is_none() && context.name_key != arm.name_key
    }

    pub fn name(&self) -> String {
        let what = if self.is_overlap { "overlap" } else { "cosine" };
        format!("{what} of {} and arm.{}", self.context.name, self.arm.name)
    }
}

impl Sides<Vocabulary> {
    /// Lets two categories match once they have had several values in common, which shows that they
    /// are of one kind. It takes more if many pairs have, as questions with the same answers do.
    pub fn confirm_matches(&mut self) {
        let Self { context, arms } = self;
        let is_doubtful = |column: &Column| {
            column.term.family() == Family::MATCH && column.key != 0 && column.is_rare
        };
        if !context.columns.iter().any(is_doubtful) {
            return;
        }
        let mut common: Ordered<usize> = Ordered::default();
        for column in arms
            .columns
            .iter()
            .filter(|it| it.term.family() == Family::CATEGORY)
        {
            let (Some(text), Some(arm)) = (&column.label, arms.feature(column.term.feature()))
            else {
                continue;
            };
            let word = key(text);
            for (_, feature) in context.listed().filter(|(_, feature)| feature.values > 0) {
                if context.by_key.contains_key(&pair(feature.key, word)) {
                    *common
                        .entry(relation_key(feature.key, arm.key, true))
                        .or_default() += 1;
                }
            }
        }
        let (least, most) = (
            TUNING.admission.common_values,
            TUNING.admission.most_common_values,
        );
        common.retain(|_, count| *count >= least);
        let needed = (least + common.len() - 1).min(most);
        for (key, _) in common.into_iter().filter(|found| found.1 >= needed) {
            if let Some(&column) = context.by_key.get(&key) {
                context.columns[column as usize].is_rare = false;
            }
        }
    }
}

fn words(entry: &Entry) -> impl Iterator<Item = u64> {
    let single = if let Value::Category(text) = &entry.value {
        Some(key(text))
    } else {
        None
    };
    single
        .into_iter()
        .chain(entry.item_keys.iter().flat_map(|keys| keys.iter().copied()))
}

fn vectors(features: &Features) -> impl Iterator<Item = (&Entry, &[f64], f64)> {
    let found = features
        .entries()
        .iter()
        .filter_map(|entry| match &entry.value {
            Value::Vector(numbers) => Some((entry, &**numbers, dot(numbers, numbers).sqrt())),
            _ => None,
        });
    found.take(PAIRED_VECTORS).filter(|vector| vector.2 > 0.0)
}

impl<'a> Crossing<'a> {
    pub fn new(context: &'a Features, plain_pairs: bool) -> Self {
        let entries = context.entries().iter();
        let mut words: Vec<_> = entries
            .flat_map(|entry| words(entry).map(move |word| (word, entry)))
            .collect();
        words.sort_unstable_by_key(|word| (word.0, word.1.name_key));
        Self {
            words,
            vectors: vectors(context).collect(),
            plain_pairs,
        }
    }

    /// Passes on each pair of features that share words, and each pair of vectors of one length.
    pub(crate) fn relate(&self, arm: &Features, mut found: impl FnMut(Relation)) {
        let size = |entry: &Entry| entry.item_keys.as_ref().map_or(1, |keys| keys.len());
        for arm in arm.entries().iter().filter(|_| !self.words.is_empty()) {
            let mut shared: Vec<&Entry> = Vec::new();
            for word in words(arm) {
                let same = self.words[self.words.partition_point(|other| other.0 < word)..].iter();
                shared.extend(
                    same.take_while(|other| other.0 == word)
                        .map(|other| other.1),
                );
            }
            shared.sort_unstable_by_key(|entry| entry.name_key);
            for hits in shared.chunk_by(|a, b| a.name_key == b.name_key) {
                let context = hits[0];
                if self.plain_pairs || context.item_keys.is_some() || arm.item_keys.is_some() {
                    let value = hits.len() as f64 / size(context).min(size(arm)) as f64;
                    found(Relation {
                        context,
                        arm,
                        is_overlap: true,
                        value,
                    });
                }
            }
        }
        if self.vectors.is_empty() {
            return;
        }
        for (arm, numbers, length) in vectors(arm) {
            for &(context, others, other_length) in self
                .vectors
                .iter()
                .filter(|other| other.1.len() == numbers.len())
            {
                let value = dot(numbers, others) / length / other_length;
                found(Relation {
                    context,
                    arm,
                    is_overlap: false,
                    value,
                });
            }
        }
    }
}
