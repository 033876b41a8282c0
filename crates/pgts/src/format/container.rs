//! The model file. All numbers in its frame are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `MAGIC` |
//! | 4 | The format's version |
//! | 8 | The length of the body |
//! | | The body, as that version's module declares it |
//! | 4 | The CRC-32 of everything before it |

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use prost::Message;

use super::{Stored, check_learner, invalid, v1_import, v2, v3};
use crate::decide::Pool;
use crate::delay::Stores;
use crate::error::{Error, Result, ensure};
use crate::learn::{Learner, Learners, Ledger};

/// The line ends and the high bit show up a transfer that treated the file as text.
const MAGIC: &[u8; 8] = b"\x89PGTS\r\n\n";
const VERSION: u32 = 3;
pub(crate) const HEADER: usize = 20;
pub(crate) const CHECKSUM: usize = 4;

/// What a model file holds.
pub(crate) struct Saved {
    pub learner: Learners,
    pub pool: Pool,
    pub decisions: u64,
    /// The decisions that wait for their rewards.
    pub waiting: Stores,
}

pub(crate) fn encode(learner: &Learners, pool: &Pool, decisions: u64, waiting: &Stores) -> Vec<u8> {
    let mut bytes = [MAGIC.as_slice(), &VERSION.to_le_bytes(), &[0; 8]].concat();
    let (waiting, waiting_metrics) = waiting.store(&pool.settings);
    let first = v3::Model {
        learner: Some(learner.first.store()),
        pool: None,
        decisions,
        waiting: Some(waiting),
        others: learner.others.store(),
        ledger: (!learner.ledger.accounts.is_empty()).then(|| learner.ledger.store()),
        waiting_metrics,
    };
    let rest = pool.pieces().map(|piece| v3::Model {
        pool: Some(piece),
        ..Default::default()
    });
    for piece in std::iter::once(first).chain(rest) {
        piece.encode(&mut bytes).expect("a vector grows");
    }
    let length = (bytes.len() - HEADER) as u64;
    bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn read_body(version: u8, body: &[u8]) -> Result<Saved> {
    let model = match version {
        1 => v1_import::model(body)?,
        2 => v2::model(body)?,
        _ => v3::Model::decode(body).map_err(invalid)?,
    };
    let pool = Pool::from_form(model.pool.unwrap_or_default())?;
    let mut learner = Learners {
        first: Learner::restore(model.learner.unwrap_or_default())?,
        others: Stored::restore(model.others)?,
        ledger: Ledger::restore(model.ledger.unwrap_or_default())?,
    };
    ensure!(
        learner.others.len() == pool.others.len()
            && learner.ledger.accounts.len() == pool.settings.limits.iter().count(),
        Invalid,
        "its metrics and learners disagree"
    );
    (learner.all().zip(pool.models()))
        .try_for_each(|(learner, pool)| check_learner(learner, pool))?;
    for learner in [&mut learner.first].into_iter().chain(&mut learner.others) {
        match version < 3 {
            true => learner.score_totals(),
            false => learner.scorebook.renew(),
        }
    }
    Ok(Saved {
        waiting: Stores::from_form(
            model.waiting.unwrap_or_default(),
            model.waiting_metrics,
            &pool.settings,
        )?,
        learner,
        pool,
        decisions: model.decisions,
    })
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Saved> {
    let expected = stated_length(bytes)?;
    ensure!(
        bytes.len() as u64 >= expected,
        ModelFile,
        "the model file is cut short: it has {} of {expected} bytes",
        bytes.len()
    );
    let (content, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
    ensure!(
        bytes.len() as u64 == expected && checksum == crc32fast::hash(content).to_le_bytes(),
        ModelFile,
        "the model file is damaged: its checksum does not match"
    );
    read_body(bytes[MAGIC.len()], &content[HEADER..])
        .map_err(|cause| Error::ModelFile(format!("the model file is damaged: {cause}")))
}

/// The length of the whole file, according to its header.
fn stated_length(bytes: &[u8]) -> Result<u64> {
    let cut = || {
        Error::ModelFile(format!(
            "the model file is cut short: it has only {} bytes",
            bytes.len()
        ))
    };
    ensure!(
        bytes.iter().zip(MAGIC).all(|(a, b)| a == b),
        ModelFile,
        "this is not a pgts model file"
    );
    let (version, rest) = bytes
        .get(MAGIC.len()..)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or_else(cut)?;
    let version = u32::from_le_bytes(*version);
    ensure!(
        version > 0,
        ModelFile,
        "the model file is damaged: it has no format version"
    );
    ensure!(
        version <= VERSION,
        ModelFile,
        "the model file has format version {version}, but this pgts reads only up to {VERSION}; use a newer pgts"
    );
    let body = u64::from_le_bytes(*rest.first_chunk().ok_or_else(cut)?);
    Ok(body.saturating_add((HEADER + CHECKSUM) as u64))
}

/// Reads no further than the header allows, so that a huge file of another kind is refused at once.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(HEADER as u64).read_to_end(&mut bytes)?;
    if let Ok(length) = stated_length(&bytes) {
        file.take(length).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
