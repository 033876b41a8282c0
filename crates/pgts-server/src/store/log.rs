//! The log of decisions whose windows have closed. Only `amendments` change its entries.

use std::ops::Range;

use super::pages::paged;
use super::record::Texts;
use super::retractions::Retractions;
use crate::credits::Credits;
use crate::database::{Connection, bulk, params, row};
use crate::error::Result;
use crate::time::Micros;

/// Rows deleted in one transaction.
pub const PRUNED: i64 = 1000;

/// Rows in one read.
const PAGE: i64 = 256;

row! {
    #[derive(Default)]
    pub struct Entry {
        pub number: i64,
        pub time: Micros,
        pub external: bool,
        pub active: bool,
        pub trials: f64,
        pub successes: f64,
        /// Entries from schema 1 have none.
        pub total: Option<f64>,
        pub slot: i64,
        pub arrived: Option<Micros>,
        /// Events, and entries from earlier releases, have none.
        pub credits: Credits,
    }
}

impl Entry {
    /// Whether it was shown, and has not been retracted.
    pub fn counts(&self, retractions: &Retractions) -> bool {
        self.active && !retractions.contain(self.time)
    }
}

row! {
    /// What learning needs of a decision.
    pub struct Shown {
        pub catalog: Option<i64>,
        pub context: String,
        pub arms: String,
        pub extras: Option<String>,
        pub assignment: Option<String>,
        /// It is left out while the window is open.
        pub offer: Option<String>,
    }
}

macro_rules! entries {
    ($columns:literal, $long:tt, $rest:literal) => {
        paged!(
            concat!("number, l.time, external, active, trials, successes, total, slot, arrived, credits, ", $columns),
            $long,
            concat!("FROM pgts_log l CROSS JOIN pgts_decisions d WHERE l.bandit = $1 AND d.bandit = $1 AND d.id = l.id AND ", $rest)
        )
    };
}

/// Some entries after the first number and up to the second.
pub fn by_number(
    db: &mut Connection,
    bandit: i64,
    after: i64,
    up_to: i64,
) -> Result<Vec<(Entry, Shown)>> {
    entries!(
        "catalog, context, shown, extras, assignment, offer",
        ["context", "shown", "offer"],
        "number > $2 AND number <= $3 ORDER BY number LIMIT $4"
    )
    .read(db, params![bandit, after, up_to.min(after + PAGE)], PAGE)
}

/// Some entries after a number, each with the JSON of its assignment.
pub fn assignments(
    db: &mut Connection,
    bandit: i64,
    after: i64,
) -> Result<Vec<(Entry, Option<String>)>> {
    entries!(
        "assignment",
        ["COALESCE(assignment, '')"],
        "number > $2 ORDER BY number LIMIT $3"
    )
    .read(db, params![bandit, after], 4 * PAGE)
}

/// The same after a time and number, and before a time.
pub fn assignments_by_time(
    db: &mut Connection,
    bandit: i64,
    after: (Micros, i64),
    before: Micros,
) -> Result<Vec<(Entry, Option<String>)>> {
    entries!(
        "assignment",
        ["COALESCE(assignment, '')"],
        "(l.time, number) > ($2, $3) AND l.time < $4 ORDER BY l.time, number LIMIT $5"
    )
    .read(db, params![bandit, after.0, after.1, before], 4 * PAGE)
}

/// Some entries after a time and number, and before a time, each with its id.
pub fn by_time(
    db: &mut Connection,
    bandit: i64,
    after: (Micros, i64),
    before: Micros,
) -> Result<Vec<(Entry, (String, Texts))>> {
    entries!(
        "l.id, context, shown, offer, catalog, assignment, extras",
        ["context", "shown", "offer"],
        "(l.time, number) > ($2, $3) AND l.time < $4 ORDER BY l.time, number LIMIT $5"
    )
    .read(db, params![bandit, after.0, after.1, before], PAGE)
}

/// Up to so many of the latest decisions, newest first, whether or not they are in the log yet.
pub fn latest(db: &mut Connection, bandit: i64, count: i64) -> Result<Vec<Texts>> {
    macro_rules! texts {
        ($ids:literal, $order:literal) => {
            paged!(
                "context, shown, offer, catalog, assignment, extras",
                ["context", "shown", "offer"],
                concat!(
                    "FROM (",
                    $ids,
                    ") p CROSS JOIN pgts_decisions d WHERE d.bandit = $1 AND d.id = p.id AND shown <> '[]' ",
                    $order
                )
            )
        };
    }
    let open = texts!(
        "SELECT opened, id FROM pgts_pending WHERE bandit = $1 AND opened > 0 ORDER BY opened DESC LIMIT $2",
        "ORDER BY p.opened DESC"
    );
    let closed = texts!(
        "SELECT number, id, external FROM pgts_log WHERE bandit = $1 ORDER BY number DESC LIMIT $2",
        "AND NOT p.external ORDER BY p.number DESC"
    );
    let mut found: Vec<Texts> = open.read(db, params![bandit], count)?;
    if (found.len() as i64) < count {
        found.extend(closed.read::<Texts>(db, params![bandit], count - found.len() as i64)?);
    }
    Ok(found)
}

row! {
    /// A decision's first reward. The schema explains the fields.
    pub struct Arrival {
        pub time: Micros,
        pub arrived: Micros,
        pub delivery: Option<Micros>,
        pub arm: Option<i64>,
        /// Only if they were asked for.
        pub credits: Credits,
    }
}

/// Those of the entries with these numbers.
pub fn arrivals(
    db: &mut Connection,
    bandit: i64,
    numbers: Range<i64>,
    with_credits: bool,
) -> Result<Vec<Arrival>> {
    db.all(
        "SELECT time, arrived, delivery, arm, CASE WHEN $4 THEN credits END FROM pgts_log WHERE bandit = $1 AND number >= $2 AND number < $3
         AND active AND NOT external AND arrived IS NOT NULL AND (total <> 0 OR delivery IS NOT NULL)",
        params![bandit, numbers.start, numbers.end, with_credits],
    )
}

/// Those of so many of the oldest decisions that wait.
pub fn open_arrivals(
    db: &mut Connection,
    bandit: i64,
    count: i64,
    with_credits: bool,
) -> Result<Vec<Arrival>> {
    db.all(
        "SELECT time, arrived, delivery, arm, CASE WHEN $3 THEN credits END FROM
         (SELECT time, arrived, delivery, arm, credits, active, reward FROM pgts_pending WHERE bandit = $1 AND opened > 0 ORDER BY opened LIMIT $2) p
         WHERE active AND arrived IS NOT NULL AND (reward <> 0 OR delivery IS NOT NULL)",
        params![bandit, count, with_credits],
    )
}

/// Whether any decision or event of this range is stored, in the log or still pending.
pub fn has_any(db: &mut Connection, bandit: i64, range: &Range<Micros>) -> Result<bool> {
    db.one(
        "SELECT EXISTS (SELECT 1 FROM pgts_log WHERE bandit = $1 AND time >= $2 AND time < $3)
         OR EXISTS (SELECT 1 FROM pgts_pending WHERE bandit = $1 AND time >= $2 AND time < $3)",
        params![bandit, range.start, range.end],
    )
}

/// When the oldest entry was made.
pub fn start(db: &mut Connection, bandit: i64) -> Result<Option<Micros>> {
    db.one(
        "SELECT MIN(time) FROM pgts_log WHERE bandit = $1",
        params![bandit],
    )
}

/// Deletes some entries that are older than a time and no further than a number. Returns how many.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros, up_to: i64) -> Result<i64> {
    let old: Vec<(i64, String)> = db.all(
        "SELECT number, id FROM pgts_log WHERE bandit = $1 AND time < $2 AND number + 0 <= $3 ORDER BY time LIMIT $4",
        params![bandit, before, up_to, PRUNED],
    )?;
    db.change(
        bulk!("DELETE FROM pgts_log WHERE bandit = $1 AND number" in keys),
        bandit,
        old.iter().map(|(number, _)| params![*number]),
    )?;
    db.change(
        bulk!("DELETE FROM pgts_amendments WHERE bandit = $1 AND number" in keys),
        bandit,
        old.iter().map(|(number, _)| params![*number]),
    )?;
    db.change(
        bulk!("DELETE FROM pgts_decisions WHERE bandit = $1 AND id" in keys),
        bandit,
        old.iter().map(|(_, id)| params![&**id]),
    )?;
    Ok(old.len() as i64)
}
