//! Which replica learns. The lease only saves work: epochs keep two learners from doing harm.

use crate::database::{Connection, locking, params};
use crate::error::Result;
use crate::time::{Micros, SECOND};

const LENGTH: Micros = 5 * SECOND;

/// Renews the lease of `held`, or takes one that has expired. Returns the epoch that is now held.
pub fn hold(db: &mut Connection, held: Option<i64>) -> Result<Option<i64>> {
    let now = db.now()?;
    db.first(
        "UPDATE pgts_lease SET epoch = CASE WHEN epoch = $1 THEN epoch ELSE epoch + 1 END, expires = $2
         WHERE epoch = $1 OR expires < $3 RETURNING epoch",
        params![held, now + LENGTH, now],
    )
}

pub fn epoch(db: &mut Connection) -> Result<i64> {
    db.one("SELECT epoch FROM pgts_lease", params![])
}

/// Lets another replica take over at once.
pub fn release(db: &mut Connection, epoch: i64) -> Result<()> {
    db.execute(
        "UPDATE pgts_lease SET expires = 0 WHERE epoch = $1",
        params![epoch],
    )
    .map(drop)
}

/// Keeps other replicas from creating a bandit until the transaction ends.
pub fn lock(db: &mut Connection) -> Result<()> {
    db.one::<i64>(locking!("SELECT epoch FROM pgts_lease"), params![])
        .map(drop)
}
