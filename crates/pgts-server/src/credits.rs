//! What a decision has earned: a credit for each slot and metric of each of its rewards.

use std::collections::BTreeMap;

use pgts_wire::Aggregation;
use serde::{Deserialize, Serialize};

use crate::database::{Cells, FromCells, Json, to_json};
use crate::error::Result;
use crate::time::Micros;

/// A slot, and a metric unless it is `reward`.
pub type Cell<'a> = (usize, Option<&'a str>);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Credit {
    #[serde(skip_serializing_if = "is_default")]
    pub slot: usize,
    /// Without this, `reward`.
    #[serde(skip_serializing_if = "is_default")]
    pub metric: Option<String>,
    pub value: f64,
    /// When it happened.
    pub time: Micros,
    /// For a bandit with metrics, how long after it stored the decision the server heard of this.
    #[serde(skip_serializing_if = "is_default")]
    pub delivery: Micros,
    /// Of the reward or the event that it is a part of.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// Whether an earlier credit counts in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub is_spare: bool,
}

impl Credit {
    fn cell(&self) -> Cell<'_> {
        (self.slot, self.metric.as_deref())
    }

    fn counts_in(&self, cell: Cell) -> bool {
        !self.is_spare && self.cell() == cell
    }
}

/// Their sums do not depend on the order in which they came.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Credits(pub Vec<Credit>);

impl FromCells for Credits {
    fn take(cells: &mut Cells) -> Result<Self> {
        let stored: Option<Json<_>> = FromCells::take(cells)?;
        Ok(Self(stored.map(|json| json.0).unwrap_or_default()))
    }
}

impl Credits {
    pub fn to_json(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| to_json(&self.0))
    }

    pub fn counted(&self) -> impl Iterator<Item = &Credit> {
        self.0.iter().filter(|credit| !credit.is_spare)
    }

    /// With its sign, and not yet cut to any range. It is `None` if nothing has come.
    pub fn sum(&self, slot: usize, metric: Option<&str>) -> Option<f64> {
        let all = self
            .0
            .iter()
            .filter(|credit| credit.counts_in((slot, metric)));
        all.map(|credit| credit.value).reduce(|a, b| a + b)
    }

    pub fn sums(&self) -> BTreeMap<Cell<'_>, f64> {
        let mut sums = BTreeMap::new();
        for credit in self.counted() {
            *sums.entry(credit.cell()).or_default() += credit.value;
        }
        sums
    }

    /// Whether it has this credit already. One order's id may come once for each slot and metric.
    pub fn holds(&self, new: &Credit) -> bool {
        let is_it = |old: &Credit| old.id == new.id && old.cell() == new.cell();
        new.id.is_some() && self.0.iter().any(is_it)
    }

    /// Takes out an event's credit. The earliest of those that it had kept from counting then counts.
    pub fn remove(&mut self, id: &str, metric: &Option<String>) {
        let is_its =
            |credit: &mut Credit| credit.id.as_deref() == Some(id) && credit.metric == *metric;
        for gone in self.0.extract_if(.., is_its).collect::<Vec<_>>() {
            let others = self
                .0
                .iter_mut()
                .filter(|other| other.cell() == gone.cell());
            if let Some(first) = others.min_by_key(|other| (other.is_spare, other.time)) {
                first.is_spare = false;
            }
        }
    }

    /// How many rewards have ids. The parts of one are side by side.
    pub fn ids(&self) -> usize {
        let rewards = self.0.chunk_by(|a, b| a.id == b.id);
        rewards.filter(|parts| parts[0].id.is_some()).count()
    }

    /// Whether it would count, or an earlier one counts in its place.
    pub fn would_count(&self, new: &Credit, aggregation: Aggregation) -> bool {
        let is_earlier = |old: &Credit| old.counts_in(new.cell()) && old.time <= new.time;
        aggregation == Aggregation::Sum || !self.0.iter().any(is_earlier)
    }

    pub fn add(&mut self, mut new: Credit, aggregation: Aggregation) {
        new.is_spare = !self.would_count(&new, aggregation);
        for old in self.0.iter_mut().filter(|old| old.counts_in(new.cell())) {
            match aggregation {
                Aggregation::Earliest => old.is_spare = !new.is_spare,
                // Nothing tells these two apart, so any number of them take the room of one.
                Aggregation::Sum if old.id.is_none() && new.id.is_none() => {
                    old.value += new.value;
                    old.time = old.time.min(new.time);
                    return;
                }
                Aggregation::Sum => {}
            }
        }
        self.0.push(new);
        self.0
            .retain(|credit| !credit.is_spare || credit.id.is_some());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_are_the_same_in_any_order() {
        let credit = |slot, metric: Option<&str>, value, time| Credit {
            slot,
            metric: metric.map(Into::into),
            value,
            time,
            ..Credit::default()
        };
        let mut all = [
            credit(0, None, 20.0, 1),
            credit(0, None, -25.0, 2),
            credit(1, None, 3.0, 3),
            credit(0, Some("cost"), 4.0, 4),
        ];
        for _ in 0..all.len() {
            all.rotate_left(1);
            for (aggregation, first) in [(Aggregation::Earliest, 20.0), (Aggregation::Sum, -5.0)] {
                let mut credits = Credits::default();
                for credit in &all {
                    credits.add(credit.clone(), aggregation);
                }
                let expected = [
                    ((0, None), first),
                    ((0, Some("cost")), 4.0),
                    ((1, None), 3.0),
                ];
                assert_eq!(credits.sums(), expected.into());
                assert_eq!(credits.0.len(), 3);
            }
        }
    }
}
