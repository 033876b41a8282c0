//! Joins a table's rows, one for each slot, into rankings.

use std::sync::Arc;

use pgts::limits;

use super::event::{Event, Sink};
use crate::table::Row;
use crate::{Place, Result};

/// The number in a cell of the column of slots.
pub(super) fn slot_number(row: Row<'_>, column: usize) -> Result<usize> {
    let number = row.number(column)?;
    if (0.0..=limits::SLOTS as f64).contains(&number) && number.fract() == 0.0 {
        return Ok(number as usize);
    }
    let most = limits::SLOTS;
    let cause = format!("holds {number}, but a slot is a whole number from 0 to {most}");
    Err(row.cell_error(column, cause))
}

/// The rows of the page that is being read. They are next to each other, in any order.
#[derive(Default)]
pub(super) struct OpenPage {
    id: Option<Arc<str>>,
    rows: Vec<(Place, Event)>,
}

impl Event {
    /// Whether `row` is the next slot of the same showing.
    fn is_followed_by(&self, row: &Self) -> bool {
        row.first_slot == self.first_slot + 1 + self.later.len()
            && row.trials == self.trials
            && row.context == self.context
            && (Arc::ptr_eq(&row.arms, &self.arms) || row.arms == self.arms)
            && self.slots().all(|slot| slot.arm != row.shown.arm)
    }
}

impl OpenPage {
    /// A row with no page's id stands alone.
    pub(super) fn push(
        &mut self,
        id: Option<Arc<str>>,
        place: Place,
        row: Event,
        sink: Sink<'_>,
    ) -> Result<()> {
        let has_slot = |(_, earlier): &(Place, Event)| earlier.first_slot == row.first_slot;
        if id.is_none() || id != self.id || self.rows.iter().any(has_slot) {
            self.close(sink)?;
        }
        self.id = id;
        self.rows.push((place, row));
        Ok(())
    }

    /// Passes on the page. Where it lacks a slot, the rows below the gap are an event of their own.
    pub(super) fn close(&mut self, sink: Sink<'_>) -> Result<()> {
        self.rows.sort_by_key(|(_, row)| row.first_slot);
        let mut rows = self.rows.drain(..).peekable();
        while let Some((place, mut event)) = rows.next() {
            while let Some((_, row)) = rows.next_if(|(_, row)| event.is_followed_by(row)) {
                event.later.push(row.shown);
            }
            // Estimates are of whole pages, or of the first slot, and this is neither.
            if event.first_slot > 0 {
                event.slots_mut().for_each(|slot| slot.propensity = None);
            }
            sink(place, Ok(Some(event)))?;
        }
        Ok(())
    }
}
