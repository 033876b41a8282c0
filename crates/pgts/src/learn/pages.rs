//! The one history that all the pages of a layout share.

use super::rows::{History, Rows};
use crate::schema::page;

impl Rows {
    /// The history has no features of its own, so each row says which options it had.
    pub(super) fn make_room_for_pages(&mut self) {
        self.arms.entry(page::KEY).or_insert_with(|| History {
            id: page::ALL.into(),
            ..History::default()
        });
    }
}
