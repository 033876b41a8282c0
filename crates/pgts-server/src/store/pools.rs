//! Publishing a pool by block, and fetching what has changed.

use pgts::serving::{Blocks, EvidenceUpdate};

use super::bandits::{self, State};
use crate::database::{Connection, locking, params};
use crate::error::Result;
use crate::time::Micros;

/// Locks a bandit's model for the learner of `epoch`, unless a later one or an operator has come between.
pub fn fence(db: &mut Connection, state: &State, epoch: i64) -> Result<bool> {
    let changed = db.execute(
        "UPDATE pgts_models SET epoch = $2 WHERE bandit = $1 AND epoch <= $2 AND revision = $3",
        params![state.id, epoch, state.revision],
    )?;
    Ok(changed > 0)
}

/// Locks a bandit's model, whoever is learning.
pub fn lock(db: &mut Connection, bandit: i64) -> Result<State> {
    db.first::<i64>(
        locking!("SELECT version FROM pgts_models WHERE bandit = $1"),
        params![bandit],
    )?;
    bandits::get(db, bandit)
}

pub struct Publication {
    /// None, if only the counts have moved.
    pub blocks: Blocks,
    /// Whether those are all of the pool's blocks.
    pub is_whole: bool,
    pub number: i64,
    /// The latest amendment that it has.
    pub corrected: i64,
    pub summary: String,
    pub evidence: EvidenceUpdate,
}

/// The caller holds the model's lock.
pub fn publish(db: &mut Connection, bandit: i64, publication: &Publication) -> Result<()> {
    db.execute(
        "UPDATE pgts_models SET applied = revision, number = $2, summary = $3, corrected = $4 WHERE bandit = $1",
        params![bandit, publication.number, &*publication.summary, publication.corrected],
    )?;
    super::evidence::publish(db, bandit, &publication.evidence)?;
    if publication.blocks.is_empty() {
        return Ok(());
    }
    let now = db.now()?;
    let version: i64 = db.one("UPDATE pgts_models SET version = version + 1, time = $2 WHERE bandit = $1 RETURNING version", params![bandit, now])?;
    if publication.is_whole {
        db.run(
            "UPDATE pgts_models SET replaced = $2 WHERE bandit = $1",
            params![bandit, now],
        )?;
        db.execute("DELETE FROM pgts_blocks WHERE bandit = $1", params![bandit])?;
    }
    let rows = publication
        .blocks
        .iter()
        .map(|(block, content)| params![bandit, *block as i64, version, &**content]);
    db.execute_each(
        "INSERT INTO pgts_blocks (bandit, block, version, content) VALUES ($1, $2, $3, $4)
         ON CONFLICT (bandit, block) DO UPDATE SET version = excluded.version, content = excluded.content",
        &rows.collect::<Vec<_>>(),
    )
    .map(drop)
}

/// Which pool a follower holds. Versions alone would not tell a restored database's pools apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Cursor {
    pub replaced: Micros,
    pub version: i64,
}

impl Cursor {
    pub fn of(state: &State) -> Self {
        Self {
            replaced: state.replaced,
            version: state.version,
        }
    }
}

/// What brings a follower up to date.
pub struct Update {
    pub cursor: Cursor,
    pub is_whole: bool,
    pub blocks: Blocks,
    /// The version of the pool in which each block last changed.
    pub versions: Vec<i64>,
}

/// One statement reads the blocks, so they belong together.
pub fn update_since(db: &mut Connection, bandit: i64, held: Option<Cursor>) -> Result<Update> {
    let Cursor { replaced, version } = held.unwrap_or(Cursor {
        replaced: -1,
        version: 0,
    });
    type Row = ((Micros, i64), Option<(i64, (i64, Vec<u8>))>);
    let mut rows: Vec<Row> = db.all(
        "SELECT replaced, m.version, block, b.version, content FROM pgts_models m
         LEFT JOIN pgts_blocks b ON b.bandit = m.bandit AND (replaced <> $2 OR m.version < $3 OR b.version > $3)
         WHERE m.bandit = $1",
        params![bandit, replaced, version],
    )?;
    let (now, _) = rows.first().ok_or_else(bandits::deleted)?;
    let cursor = Cursor {
        replaced: now.0,
        version: now.1,
    };
    rows.sort_by_key(|(_, block)| block.as_ref().map(|(number, _)| *number));
    let (blocks, versions) = rows
        .into_iter()
        .filter_map(|(_, block)| block)
        .map(|(number, (version, content))| ((number as usize, content), version))
        .unzip();
    Ok(Update {
        cursor,
        is_whole: cursor.replaced != replaced || cursor.version < version,
        blocks,
        versions,
    })
}
