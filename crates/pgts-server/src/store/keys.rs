//! Keys, of which only hashes are kept.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::database::{Connection, Json, params, row, to_json};
use crate::error::Result;
use crate::time::Micros;

/// `read` watches, `decide` makes decisions and reports rewards, `catalog` only changes some of a catalog's arms, and `admin` does everything.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Decide,
    Catalog,
    Admin,
}

row! {
    pub struct Key {
        pub id: String,
        pub hash: Vec<u8>,
        pub role: Json<Role>,
        pub bandits: Option<Json<Vec<String>>>,
        pub label: Json<String>,
        pub created: Micros,
        pub expires: Option<Micros>,
        pub last_used: Option<Micros>,
    }
}

/// Those that have not been revoked, oldest first.
pub fn all(db: &mut Connection) -> Result<Vec<Key>> {
    db.all("SELECT id, hash, role, bandits, label, created, expires, last_used FROM pgts_keys WHERE revoked IS NULL ORDER BY created", params![])
}

/// A number that rises whenever the keys change.
pub fn changes(db: &mut Connection) -> Result<i64> {
    db.one("SELECT keys_changed FROM pgts_lease", params![])
}

/// Locks the keys for a change.
pub fn lock(db: &mut Connection) -> Result<()> {
    db.run(
        "UPDATE pgts_lease SET keys_changed = keys_changed + 1",
        params![],
    )
}

pub fn insert(db: &mut Connection, key: &Key) -> Result<()> {
    let bandits = key.bandits.as_ref().map(|names| to_json(&names.0));
    db.run(
        "INSERT INTO pgts_keys (id, hash, role, bandits, label, created, expires) VALUES ($1, $2, $3, $4, $5, $6, $7)",
        params![&*key.id, &*key.hash, &*to_json(&key.role.0), bandits.as_deref(), &*to_json(&key.label.0), key.created, key.expires],
    )
}

pub fn note_use(db: &mut Connection, id: &str, time: Micros) -> Result<()> {
    db.run(
        "UPDATE pgts_keys SET last_used = $2 WHERE id = $1 AND COALESCE(last_used, 0) < $2",
        params![id, time],
    )
}

/// Returns whether there was such a key.
pub fn revoke(db: &mut Connection, id: &str) -> Result<bool> {
    let now = db.now()?;
    Ok(db.execute(
        "UPDATE pgts_keys SET revoked = $2 WHERE id = $1 AND revoked IS NULL",
        params![id, now],
    )? > 0)
}
