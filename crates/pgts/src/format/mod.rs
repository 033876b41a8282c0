//! The model file.
//!
//! `v3` declares today's format, in messages with tagged fields. `v1` and `v2` declare the bytes of
//! earlier ones, never change, and are read into those same messages. From there `state` is the one
//! way to the live types, and `validation` checks them before they are used.

mod container;
mod drift;
mod limits;
mod partial;
mod scorebook;
mod state;
mod v1;
mod v1_import;
mod v2;
pub(crate) mod v3;
mod validation;

#[cfg(test)]
pub(crate) use container::{CHECKSUM, HEADER};
pub(crate) use container::{Saved, decode, encode, read};
pub(crate) use pgts_decide::stored::{Stored, invalid};
pub(crate) use scorebook::{accounts_from_bytes, accounts_to_bytes};
pub(crate) use validation::check_learner;

use crate::decide::Pool;
use crate::error::Result;

/// A whole pool that an earlier release left in a database, if these blocks are of such a format.
pub(crate) fn earlier_pool(blocks: &pgts_decide::Blocks) -> Option<Result<Pool>> {
    let contents: Vec<&[u8]> = blocks.iter().map(|block| &*block.1).collect();
    let form = match contents.first()?.first()? {
        2 => v2::pool(&contents),
        // A manifest of format 1 starts with its number of draws.
        8.. => v1_import::blocks(&contents),
        _ => return None,
    };
    Some(form.and_then(Pool::from_form))
}
