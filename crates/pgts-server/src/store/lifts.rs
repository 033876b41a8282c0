//! The sums behind the lift, and each unit's part in them.

use super::log::PRUNED;
use crate::database::{Connection, bulk, locking, params, row};
use crate::error::Result;
use crate::time::Micros;

row! {
    /// The schema explains the fields.
    pub struct Count {
        pub run: i64,
        pub number: i64,
        pub sums: String,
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

pub fn update(db: &mut Connection, bandit: i64, count: &Count) -> Result<()> {
    db.run(
        "UPDATE pgts_lifts SET number = $2, sums = $3 WHERE bandit = $1",
        params![bandit, count.number, &*count.sums],
    )
}

row! {
    pub struct Unit {
        pub unit: i64,
        pub run: i64,
        pub time: Micros,
        pub decisions: f64,
        pub total: f64,
    }
}

pub fn units(
    db: &mut Connection,
    bandit: i64,
    units: impl Iterator<Item = i64>,
) -> Result<Vec<Unit>> {
    db.find(
        bulk!("SELECT unit, run, time, decisions, total FROM pgts_units WHERE bandit + 0 = $1 AND unit" in keys),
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
        bulk!(insert "pgts_units (bandit, unit, run, time, decisions, total)" values "$2, $3, $4, $5, $6",
            "ON CONFLICT (unit, bandit) DO UPDATE SET run = excluded.run, time = excluded.time, decisions = excluded.decisions, total = excluded.total"),
        bandit,
        units.map(|unit| params![unit.unit, unit.run, unit.time, unit.decisions, unit.total]),
    )
}

/// Forgets some units that have not been seen since a time, and returns how many. Their part in the
/// sums stays.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<i64> {
    let count = db.execute(
        "DELETE FROM pgts_units WHERE bandit + 0 = $1 AND unit IN (SELECT unit FROM pgts_units WHERE bandit = $1 AND time < $2 ORDER BY time LIMIT $3)",
        params![bandit, before, PRUNED],
    )?;
    Ok(count as i64)
}
