//! The columns that say that a higher slot of a ranking had an arm's category too.

use std::sync::Arc;

use super::{Family, Record, Vocabulary};
use crate::schema::{key, pair};

const REPEAT: u64 = key("repeat");

impl Vocabulary {
    /// Records which categories of the arm are repeats. Like a slot's, their effects are the same
    /// for all arms.
    pub fn intern_repeats(&mut self, names: &[Arc<str>], record: &mut Record) {
        for name in names {
            let label = || format!("below the same arm.{name}");
            self.intern_marker(Family::SLOT, pair(REPEAT, key(name)), label, record);
        }
    }

    /// The column for a repeat of the arms' category that has this key.
    pub(crate) fn repeat_column(&self, name_key: u64) -> Option<u32> {
        self.by_key.get(&pair(REPEAT, name_key)).copied()
    }
}
