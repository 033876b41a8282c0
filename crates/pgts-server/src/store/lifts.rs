//! The sums behind the lift, and the units that they have enrolled.

use std::ops::Range;

use super::log::PRUNED;
use crate::crypto;
use crate::database::{Connection, bulk, locking, params, row};
use crate::error::Result;
use crate::time::{DAY, HOUR, Micros};

row! {
    /// The schema explains the fields.
    pub struct Count {
        pub run: i64,
        pub number: i64,
        /// As schema 2 left them.
        pub sums: String,
    }
}

impl Count {
    pub fn has_old_sums(&self) -> bool {
        self.sums != "[]"
    }
}

/// Counts from after this number of the log on, unless it is counting already.
pub fn start(db: &mut Connection, bandit: i64, number: i64) -> Result<()> {
    db.run("INSERT INTO pgts_lifts (bandit, run, number, sums) VALUES ($1, 0, $2, '[]') ON CONFLICT DO NOTHING", params![bandit, number])
}

/// Counts again whatever the log still holds.
pub fn restart(db: &mut Connection, bandit: i64) -> Result<()> {
    db.run(
        "UPDATE pgts_lifts SET run = run + 1, number = 0, sums = '[]' WHERE bandit = $1",
        params![bandit],
    )?;
    db.run(
        "DELETE FROM pgts_tallies WHERE bandit = $1",
        params![bandit],
    )
}

pub fn get(db: &mut Connection, bandit: i64) -> Result<Option<Count>> {
    db.first(
        "SELECT run, number, sums FROM pgts_lifts WHERE bandit = $1",
        params![bandit],
    )
}

pub fn lock(db: &mut Connection, bandit: i64) -> Result<Option<Count>> {
    db.first(
        locking!("SELECT run, number, sums FROM pgts_lifts WHERE bandit = $1"),
        params![bandit],
    )
}

pub fn advance(db: &mut Connection, bandit: i64, number: i64) -> Result<()> {
    db.run(
        "UPDATE pgts_lifts SET number = $2 WHERE bandit = $1",
        params![bandit, number],
    )
}

/// The time that a tally covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub length: Micros,
    pub start: Micros,
}

impl Span {
    pub const ALL: Self = Self {
        length: 0,
        start: 0,
    };

    pub fn around(time: Micros, length: Micros) -> Self {
        let start = time - time.rem_euclid(length);
        Self { length, start }
    }
}

/// The JSON of those of one length.
pub fn tallies(
    db: &mut Connection,
    bandit: i64,
    length: Micros,
    starts: Range<Micros>,
) -> Result<Vec<String>> {
    db.all(
        "SELECT sums FROM pgts_tallies WHERE bandit = $1 AND length = $2 AND start >= $3 AND start < $4",
        params![bandit, length, starts.start, starts.end],
    )
}

pub fn store_tally(db: &mut Connection, bandit: i64, span: Span, json: &str) -> Result<()> {
    db.run(
        "INSERT INTO pgts_tallies (bandit, length, start, sums) VALUES ($1, $2, $3, $4)
         ON CONFLICT (bandit, length, start) DO UPDATE SET sums = excluded.sums",
        params![bandit, span.length, span.start, json],
    )
}

/// How many entries of the log are from these times, up to `most`.
pub fn entries_in(
    db: &mut Connection,
    bandit: i64,
    times: Range<Micros>,
    most: i64,
) -> Result<i64> {
    db.one(
        "SELECT COUNT(*) FROM (SELECT 1 FROM pgts_log WHERE bandit = $1 AND time >= $2 AND time < $3 LIMIT $4) l",
        params![bandit, times.start, times.end, most],
    )
}

/// The ids of some decisions, each with the JSON of its assignment.
pub fn assignments<'a>(
    db: &mut Connection,
    bandit: i64,
    ids: impl Iterator<Item = &'a str>,
) -> Result<Vec<(String, Option<String>)>> {
    db.find(
        bulk!("SELECT id, assignment FROM pgts_decisions WHERE bandit = $1 AND id" in keys),
        bandit,
        ids.map(|id| params![id]),
    )
}

row! {
    /// The schema explains the fields.
    #[derive(Clone, Copy)]
    pub struct Unit {
        pub unit: i64,
        pub run: i64,
        pub time: Micros,
        pub holdout: Option<f64>,
        pub is_baseline: bool,
        pub first: i64,
    }
}

pub fn unit_key(unit: &str) -> i64 {
    crypto::number(unit)
}

pub fn units(
    db: &mut Connection,
    bandit: i64,
    units: impl Iterator<Item = i64>,
) -> Result<Vec<Unit>> {
    db.find(
        bulk!("SELECT unit, run, time, holdout, is_baseline, first_entry FROM pgts_units WHERE bandit + 0 = $1 AND unit" in keys),
        bandit,
        units.map(|unit| params![unit]),
    )
}

pub fn store_units<'a>(
    db: &mut Connection,
    bandit: i64,
    units: impl Iterator<Item = &'a Unit>,
) -> Result<()> {
    db.change(
        bulk!(insert "pgts_units (bandit, unit, run, time, holdout, is_baseline, first_entry, decisions, total)" values "$2, $3, $4, $5, $6, $7, $8, $9",
            "ON CONFLICT (unit, bandit) DO UPDATE SET run = excluded.run, time = excluded.time, holdout = excluded.holdout,
             is_baseline = excluded.is_baseline, first_entry = excluded.first_entry"),
        bandit,
        units.map(|of| params![of.unit, of.run, of.time, of.holdout, of.is_baseline, of.first, 0.0, 0.0]),
    )
}

pub fn forget(db: &mut Connection, bandit: i64, units: &[i64]) -> Result<()> {
    db.change(
        bulk!("DELETE FROM pgts_units WHERE bandit + 0 = $1 AND unit" in keys),
        bandit,
        units.iter().map(|&unit| params![unit]),
    )
}

/// Forgets some units that have not been seen since a time, and returns how many. Their part in the
/// sums stays. So do the tallies of earlier days, but not those of their hours.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<i64> {
    db.run(
        "DELETE FROM pgts_tallies WHERE bandit = $1 AND length = $2 AND start < $3",
        params![bandit, HOUR, before - DAY],
    )?;
    let count = db.execute(
        "DELETE FROM pgts_units WHERE bandit + 0 = $1 AND unit IN (SELECT unit FROM pgts_units WHERE bandit = $1 AND time < $2 ORDER BY time LIMIT $3)",
        params![bandit, before, PRUNED],
    )?;
    Ok(count as i64)
}
