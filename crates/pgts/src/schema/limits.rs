//! The sizes past which a [`Bandit`](crate::Bandit) refuses a call.
//!
//! A number takes one column, and a second once it has been both given and left out. A category
//! takes one column for each of its values. The context and the arms each have a constant column.

use std::fmt::Display;

use crate::error::{Result, ensure};

/// Arms in one call.
pub const OFFERED_ARMS: usize = 100_000;

/// Arms with a history. Retire old ones to make room.
pub const KNOWN_ARMS: usize = 1_000_000;

/// Arms in a [`Catalog`](crate::Catalog).
pub const CATALOG_ARMS: usize = 1_000_000;

/// Items in a list of categories.
pub const LIST_ITEMS: usize = 4096;

/// Numbers in a vector.
pub const VECTOR_LENGTH: usize = 4096;

/// Arms in one comparison.
pub const COMPARED_ARMS: usize = 1000;

/// The memory of the decisions that wait for their rewards: 1 GiB. Past it nothing is refused, but
/// the oldest windows close early.
pub const WAITING_BYTES: usize = 1 << 30;

/// Slots in a ranking.
pub const SLOTS: usize = 100;

/// Draws in the pool.
pub const DRAWS: usize = crate::settings::DRAWS;

/// Bytes in an arm's id, a feature's name or a category.
pub const TEXT_BYTES: usize = 1024;

/// Values of one categorical feature of the context. Every arm has a coefficient for each.
pub const CONTEXT_CATEGORIES: usize = 300;

/// Columns of the context.
pub const CONTEXT_COLUMNS: usize = 1024;

/// Context columns × arm columns: the shared coefficients.
pub const SHARED_COLUMNS: usize = 4096;

/// The sum over known arms of columns² + context columns × draws. An arm's columns are the
/// context's, and as many again for each of its own columns that has changed from call to call.
pub const CELLS: usize = 1 << 27;

/// The size of a numeric feature.
pub const MAGNITUDE: f64 = crate::error::MAX_MAGNITUDE;

/// Trials in one observation.
pub const TRIALS: f64 = crate::error::MAX_TRIALS;

/// The size of a time, in seconds. It is far in the future, but below today in milliseconds.
pub const TIME: f64 = 1e11;

/// Seconds by which a time may lead the latest one learnt: ten years.
pub const TIME_AHEAD: f64 = 10.0 * 365.25 * 86_400.0;

#[inline]
pub(crate) fn check_slot(slot: usize) -> Result<()> {
    ensure!(slot < SLOTS, Limit, "a ranking has at most {} slots", SLOTS);
    Ok(())
}

#[inline]
pub(crate) fn check_time(time: f64) -> Result<()> {
    ensure!(
        time.abs() <= TIME,
        Invalid,
        "the time is {time:?}, but must be in seconds, within ±{:e}",
        TIME
    );
    Ok(())
}

#[inline]
pub(crate) fn check_text(what: impl Display, text: &str) -> Result<()> {
    ensure!(
        text.len() <= TEXT_BYTES,
        Limit,
        "{what} that starts {:?} has {} bytes, but may have at most {}",
        &text[..text.floor_char_boundary(24)],
        text.len(),
        TEXT_BYTES
    );
    Ok(())
}
