//! What one arm has been through, and the block of the model that it makes.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Map;
use super::clock::Clock;
use super::folded::Folded;
use super::frame::Sparse;
use super::layout::{BlockColumns, Layout};
use super::vocabulary::{Entries, Entry};
use crate::posterior::{Counts, SparseRows};

/// A row that has decayed below this many trials is dropped.
pub(super) const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Row {
    pub context: Entries,
    /// The arm's features, unless they are those that it first had.
    pub features: Option<Entries>,
    pub slot: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The arm's features when it was first seen, and when it was last.
    pub first: Entries,
    pub latest: Entries,
    /// The columns in which its features have ever differed from `first`.
    pub varying: BTreeSet<u32>,
    /// Equal rows are one row of counts, which loses nothing.
    pub rows: Map<Row, Counts>,
    pub folded: Option<Arc<Folded>>,
    /// Everything learnt, without decay.
    pub total: Counts,
    /// The same with decay, and the part of that which the arm's draws do not yet reflect.
    pub weight: Counts,
    pub fresh: Counts,
    pub last_seen: Clock,
}

/// The columns in which two sets of features differ. A column may come twice.
pub(super) fn differences<'a>(a: &'a [Entry], b: &'a [Entry]) -> impl Iterator<Item = u32> + 'a {
    let only_in = |this: &'a [Entry], other: &'a [Entry]| {
        let find = |entry: &Entry| other.binary_search_by_key(&entry.column, |other| other.column);
        this.iter()
            .filter(move |&entry| !find(entry).is_ok_and(|at| other[at] == *entry))
    };
    only_in(a, b).chain(only_in(b, a)).map(|entry| entry.column)
}

impl History {
    pub fn add(
        &mut self,
        context: Entries,
        features: Entries,
        slot: u8,
        counts: Counts,
        weight: f64,
    ) {
        let changed = (features != self.first).then(|| features.clone());
        if changed.is_some() {
            self.varying.extend(differences(&self.first, &features));
        }
        self.latest = features;
        self.total += counts;
        let counts = counts.scaled(weight);
        if counts.trials >= NEGLIGIBLE {
            *self
                .rows
                .entry(Row {
                    context,
                    features: changed,
                    slot,
                })
                .or_default() += counts;
            self.weight += counts;
            self.fresh += counts;
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.rows.retain(|_, counts| {
            *counts = counts.scaled(factor);
            counts.trials >= NEGLIGIBLE
        });
        self.weight = self.weight.scaled(factor);
        self.fresh = self.fresh.scaled(factor);
        if self.weight.trials < NEGLIGIBLE {
            self.folded = None;
        }
        if let Some(folded) = &mut self.folded {
            Arc::make_mut(folded).decay(factor);
        }
    }

    pub fn columns(&self, layout: &Layout) -> BlockColumns {
        layout.arm_columns(&self.first, &self.varying)
    }

    /// The rows in a block's columns. What the layout has no column for yet is left out.
    pub fn encode(&self, layout: &Layout, columns: &BlockColumns) -> (SparseRows, Vec<Counts>) {
        let mut encoded = SparseRows::default();
        let (mut context, mut features) = (Sparse::new(), Sparse::new());
        let first_slot = columns.product_count();
        for row in self.rows.keys() {
            layout.frames.context.encode(&row.context, &mut context);
            let given = row.features.as_ref().unwrap_or(&self.first);
            layout.frames.arms.encode(
                if columns.groups.len() > 1 { given } else { &[] },
                &mut features,
            );
            let groups = features
                .iter()
                .filter_map(|&(column, w)| Some((columns.group_start(column)?, w)));
            let products =
                groups.flat_map(|(start, w)| context.iter().map(move |&(c, u)| (start + c, w * u)));
            let slot = usize::from(row.slot);
            let effect = (1..=columns.later_slots)
                .contains(&slot)
                .then(|| ((first_slot + slot - 1) as u32, 1.0));
            encoded.push(products.chain(effect));
        }
        (encoded, self.rows.values().copied().collect())
    }
}
