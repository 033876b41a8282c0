//! What `compare` reads beside the pool: a piece for each arm, published with that pool.

use pgts::serving::EvidenceUpdate;

use crate::database::{Connection, bulk, params};
use crate::error::Result;

/// The caller holds the model's lock.
pub fn publish(db: &mut Connection, bandit: i64, update: &EvidenceUpdate) -> Result<()> {
    if update.is_whole {
        db.run(
            "DELETE FROM pgts_evidence WHERE bandit = $1",
            params![bandit],
        )?;
    }
    let rows = (update.pieces.iter()).map(|(key, content)| params![*key as i64, &**content]);
    db.change(
        bulk!(insert "pgts_evidence (bandit, piece, content)" values "$2, $3",
            "ON CONFLICT (bandit, piece) DO UPDATE SET content = excluded.content"),
        bandit,
        rows,
    )
}

/// Those of these pieces that exist.
pub fn read(
    db: &mut Connection,
    bandit: i64,
    keys: impl Iterator<Item = u64>,
) -> Result<Vec<(u64, Vec<u8>)>> {
    let found: Vec<(i64, Vec<u8>)> = db.find(
        bulk!("SELECT piece, content FROM pgts_evidence WHERE bandit = $1 AND piece" in keys),
        bandit,
        keys.map(|key| params![key as i64]),
    )?;
    Ok(found
        .into_iter()
        .map(|(key, bytes)| (key as u64, bytes))
        .collect())
}
