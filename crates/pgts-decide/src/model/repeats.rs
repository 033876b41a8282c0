//! The columns that say that a higher slot of a ranking had an arm's category too.

use std::sync::Arc;

use super::{Column, Family, Item, Record, TermId, Vocabulary};
use crate::schema::{key, pair};

const REPEAT: u64 = key("repeat");

impl Vocabulary {
    /// Records which categories of the arm are repeats. Like a slot's, their effects are the same
    /// for all arms.
    pub fn intern_repeats(&mut self, names: &[Arc<str>], record: &mut Record) {
        for name in names {
            let (key, term) = (pair(REPEAT, key(name)), TermId::new(0, Family::SLOT));
            let new = || Column::new(term, key, Some(format!("below the same arm.{name}").into()));
            let found = self.by_key.get(&key).copied();
            let column = found.unwrap_or_else(|| self.add_column(new()));
            record.push(Item::Indicator { column });
        }
    }

    /// The column for a repeat of the arms' category that has this key.
    pub(crate) fn repeat_column(&self, name_key: u64) -> Option<u32> {
        self.by_key.get(&pair(REPEAT, name_key)).copied()
    }
}
