//! Why a bandit's learning has stopped, where every replica can read it.

use crate::database::{Connection, params};
use crate::error::Result;

pub fn set(db: &mut Connection, bandit: i64, stage: &str, cause: Option<&str>) -> Result<()> {
    match cause {
        None => db.run(
            "DELETE FROM pgts_failures WHERE bandit = $1 AND stage = $2",
            params![bandit, stage],
        ),
        Some(cause) => db.run(
            "INSERT INTO pgts_failures (bandit, stage, cause) VALUES ($1, $2, $3)
             ON CONFLICT (bandit, stage) DO UPDATE SET cause = excluded.cause",
            params![bandit, stage, &*cause.replace('\0', " ")],
        ),
    }
}
