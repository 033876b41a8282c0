//! Entries of the log that changed after they were sealed, as a late reward makes them.
//!
//! Amendments are numbered as they are made. A model or a checkpoint knows up to which one it is
//! right, and is stale if a later one changed an entry that it has learnt.

use std::ops::RangeInclusive;

use super::log::Entry;
use crate::database::{Connection, bulk, params};
use crate::error::Result;

/// Whatever follows the log must take `before` out and put `after` in.
pub struct Amendment {
    /// The decision's.
    pub id: String,
    pub before: Entry,
    pub after: Entry,
}

/// The caller holds the bandit's lock, and has changed the entries.
pub fn record(db: &mut Connection, bandit: i64, all: &[Amendment]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    crate::lift::amend(db, bandit, all)?;
    mark(
        db,
        bandit,
        &Vec::from_iter(all.iter().map(|change| change.after.number)),
    )
}

/// Makes every model and checkpoint stale that has learnt any of these entries.
pub fn mark(db: &mut Connection, bandit: i64, all: &[i64]) -> Result<()> {
    let last: i64 = db.one(
        "UPDATE pgts_bandits SET amended = amended + $2 WHERE id = $1 RETURNING amended",
        params![bandit, all.len() as i64],
    )?;
    db.change(
        bulk!(insert "pgts_amendments (bandit, number, amendment)" values "$2, $3",
            "ON CONFLICT (bandit, number) DO UPDATE SET amendment = excluded.amendment"),
        bandit,
        all.iter().map(|number| params![*number, last]),
    )
}

/// The first of these entries that an amendment after `known` has changed.
pub fn first(
    db: &mut Connection,
    bandit: i64,
    known: i64,
    entries: RangeInclusive<i64>,
) -> Result<Option<i64>> {
    db.one(
        "SELECT MIN(number + 0) FROM pgts_amendments WHERE bandit = $1 AND amendment > $2 AND number + 0 >= $3 AND number + 0 <= $4",
        params![bandit, known, *entries.start(), *entries.end()],
    )
}
