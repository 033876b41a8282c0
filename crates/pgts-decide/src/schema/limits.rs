//! The sizes past which a bandit refuses a call, and those that bound its memory.

use std::fmt::Display;

use crate::error::{Result, ensure};

/// Arms in one call.
pub const OFFERED_ARMS: usize = 100_000;

/// Arms with a history. Past it, the tenth that have gone unseen for longest are retired.
pub const KNOWN_ARMS: usize = 1_000_000;

/// Arms in a [`Catalog`](crate::Catalog).
pub const CATALOG_ARMS: usize = 1_000_000;

/// Items in a list of categories.
pub const LIST_ITEMS: usize = 4096;

/// Numbers in a vector.
pub const VECTOR_LENGTH: usize = 4096;

/// Arms in a decision that is part of a test. With more on offer, only the model compares them.
pub const TEST_ARMS: usize = 32;

/// Arms in one comparison.
pub const COMPARED_ARMS: usize = 1000;

/// The memory of the decisions that wait for their rewards: 1 GiB. Past it nothing is refused, but
/// the oldest windows close early.
pub const WAITING_BYTES: usize = 1 << 30;

/// Names of features whose skew is counted, of each kind.
pub const SKEWED_NAMES: usize = 100;

/// Slots in a ranking.
pub const SLOTS: usize = 100;

/// Factors in a [`Layout`](crate::Layout).
pub const FACTORS: usize = 32;

/// Options in a layout, over all its factors.
pub const OPTIONS: usize = 10_000;

/// Draws in the pool.
pub const DRAWS: usize = crate::settings::DRAWS;

/// Metrics in one bandit.
pub const METRICS: usize = crate::settings::METRICS;

/// Bytes in a metric's name.
pub const METRIC_NAME_BYTES: usize = crate::settings::NAME_BYTES;

/// Bytes in an arm's id, a feature's name or a category.
pub const TEXT_BYTES: usize = 1024;

/// In a linear model, each of this many values of a category has its coefficients at once. More are
/// accepted, and then each value waits until a few events have had it.
pub const CONTEXT_CATEGORIES: usize = 300;

/// A linear model multiplies every column of the context with every column of the arms, up to this
/// many products. Past it only the commonest columns are multiplied.
pub const SHARED_COLUMNS: usize = 4096;

/// The size of a numeric feature.
pub const MAGNITUDE: f64 = crate::error::MAX_MAGNITUDE;

/// Trials in one observation.
pub const TRIALS: f64 = crate::error::MAX_TRIALS;

/// The size of a time, in seconds. It is far in the future, but below today in milliseconds.
pub const TIME: f64 = 1e11;

/// Seconds that one call of `refresh_at` may let pass: ten years.
pub const TIME_AHEAD: f64 = 10.0 * 365.25 * 86_400.0;

#[inline]
pub(crate) fn check_slot(slot: usize) -> Result<()> {
    ensure!(slot < SLOTS, Limit, "a ranking has at most {} slots", SLOTS);
    Ok(())
}

#[inline]
#[doc(hidden)]
pub fn check_time(time: f64) -> Result<()> {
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
