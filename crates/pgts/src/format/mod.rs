//! Stored forms: the model file, and the blocks in which a pool travels.
//!
//! `v1` and `v2` each declare one version's bytes, and never change once released. Whatever is read
//! passes through `validation` before it is used.

mod blocks;
mod container;
mod import;
mod partial;
mod stored;
mod v1;
mod v2;
mod validation;

pub(crate) use blocks::{assemble, blocks_since};
#[cfg(test)]
pub(crate) use container::{CHECKSUM, HEADER};
pub(crate) use container::{Saved, decode, encode, read};
pub(crate) use stored::Stored;
pub(crate) use validation::check_learner;
