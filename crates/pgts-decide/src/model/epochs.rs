//! The columns that say in which stretch of time a row was shown.

use super::{Column, Family, Record, Vocabulary};
use crate::schema::{key, pair};

const EPOCH: u64 = key("epoch");

impl Vocabulary {
    /// Epochs count from 0, and the first has no column.
    #[inline]
    pub fn intern_epoch(&mut self, number: usize, record: &mut Record) {
        if number > 0 {
            let label = || format!("period {}", number + 1);
            self.intern_marker(Family::EPOCH, pair(EPOCH, number as u64), label, record);
        }
    }

    pub fn epoch_column(&mut self, number: usize) -> Option<&mut Column> {
        let at = *self.by_key.get(&pair(EPOCH, number as u64))?;
        self.columns.get_mut(at as usize)
    }
}
