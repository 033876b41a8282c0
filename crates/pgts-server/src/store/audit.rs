//! The record of what was changed or taken out, and with which key.

use serde_json::Value;

use crate::database::{Connection, Json, params, row, to_json};
use crate::error::Result;
use crate::time::Micros;

row! {
    pub struct Change {
        pub time: Micros,
        pub key: String,
        pub bandit: Option<String>,
        pub action: String,
        pub detail: Json<Value>,
    }
}

/// It is stored with the change itself, or not at all.
pub fn record(
    db: &mut Connection,
    key: &str,
    bandit: Option<&str>,
    action: &str,
    detail: &Value,
) -> Result<()> {
    let now = db.now()?;
    db.run(
        "INSERT INTO pgts_audit (time, key, bandit, action, detail) VALUES ($1, $2, $3, $4, $5)",
        params![now, key, bandit, action, &*to_json(detail)],
    )
}

/// Newest first.
pub fn before(
    db: &mut Connection,
    time: Micros,
    bandit: Option<&str>,
    count: i64,
) -> Result<Vec<Change>> {
    db.all(
        "SELECT time, key, bandit, action, detail FROM pgts_audit
         WHERE time < $1 AND ($2 IS NULL OR bandit = $2) ORDER BY time DESC LIMIT $3",
        params![time, bandit, count],
    )
}
