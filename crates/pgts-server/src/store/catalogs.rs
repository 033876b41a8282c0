//! The lists of arms that decisions refer to. A writer holds the bandit's lock.

use crate::database::{Connection, params};
use crate::error::Result;
use crate::time::{DAY, Micros};

/// The JSON of a version's arms.
pub fn arms(db: &mut Connection, bandit: i64, version: i64) -> Result<Option<String>> {
    db.first(
        "SELECT arms FROM pgts_catalogs WHERE bandit = $1 AND version = $2",
        params![bandit, version],
    )
}

/// Stores a version, or notes that it is still in use.
pub fn keep(
    db: &mut Connection,
    bandit: i64,
    version: i64,
    arms: Option<&str>,
    now: Micros,
) -> Result<()> {
    let found = db.execute(
        "UPDATE pgts_catalogs SET used = $3 WHERE bandit = $1 AND version = $2",
        params![bandit, version, now],
    )?;
    match arms.filter(|_| found == 0) {
        None => Ok(()),
        Some(arms) => db.run(
            "INSERT INTO pgts_catalogs (bandit, version, used, arms) VALUES ($1, $2, $3, $4)",
            params![bandit, version, now, arms],
        ),
    }
}

/// Makes these arms the version after `current`.
pub fn succeed(db: &mut Connection, bandit: i64, current: i64, arms: &str) -> Result<()> {
    let now = db.now()?;
    keep(db, bandit, current, None, now)?;
    keep(db, bandit, current + 1, Some(arms), now)?;
    db.run(
        "UPDATE pgts_bandits SET catalog = $2 WHERE id = $1",
        params![bandit, current + 1],
    )
}

/// Deletes some versions that no decision refers to any more. A day's margin allows for replicas
/// and clients that had not yet heard of the next one.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<()> {
    db.run(
        "DELETE FROM pgts_catalogs WHERE bandit = $1 AND version IN (
            SELECT version FROM pgts_catalogs WHERE bandit = $1 AND used < $2
            AND used + $3 < COALESCE((SELECT MIN(time) FROM pgts_log WHERE bandit = $1), $2)
            AND used + $3 < COALESCE((SELECT MIN(opened) FROM pgts_pending WHERE bandit = $1), $2)
            AND version <> (SELECT catalog FROM pgts_bandits WHERE id = $1) ORDER BY used LIMIT 100)",
        params![bandit, before, DAY],
    )
}
