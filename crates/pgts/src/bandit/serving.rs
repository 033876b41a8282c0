//! What a server or a binding needs beyond [`Bandit`]: pools that travel apart from their learner,
//! holdouts, campaigns, windows that are kept elsewhere, and settings that change.

use std::ops::Deref;
use std::sync::Arc;

use super::Bandit;
use crate::error::{Error, Result};
use crate::format;
use crate::learn::{Observation, Waiting, check};
use crate::settings::Settings;

pub use pgts_decide::selection::Selection;
pub use pgts_decide::{Blocks, POOL_FORMAT, PoolError};

pub use super::partitions::LogSummary;
pub use super::past::{KeptRow, Recall, Visitor, kept_rows, shown_pages, visitors};
pub use crate::compare::{Evidence, EvidenceMark, EvidenceUpdate};
pub use crate::decide::{
    Choice, Decider, FirstKinds, Holdout, Row, Scored, Skew, SkewCounts, TableScorer, are_distinct,
    choose_baseline,
};
pub use crate::delay::{Arrivals, WaitingRows, features_bytes, is_early};
pub use crate::learn::OpenSpending;
pub use crate::model::Owner;
pub use crate::posterior::chains::with_threads;

/// A bandit's pool at one moment. It is a [`Decider`] that can also compare arms and explain.
#[derive(Debug)]
pub struct Snapshot(Decider);

impl Deref for Snapshot {
    type Target = Decider;

    #[inline]
    fn deref(&self) -> &Decider {
        &self.0
    }
}

impl Snapshot {
    /// The bandit's pool as it is now.
    pub fn of(bandit: &Bandit) -> Self {
        Self(Decider::new(bandit.published.get()))
    }

    /// The same pool with a new random stream.
    #[must_use]
    pub fn reseeded(&self) -> Self {
        Self(self.0.reseeded())
    }

    /// The pool of one metric alone, with no limits.
    pub fn of_metric(&self, metric: &str) -> Result<Self> {
        self.0.of_metric(metric).map(Self)
    }

    /// The blocks that a holder of `earlier`, from the same bandit, lacks.
    pub fn blocks_since(&self, earlier: Option<&Self>) -> Blocks {
        self.0.blocks_since(earlier.map(Deref::deref))
    }

    /// As [`Decider::assemble`], but it also reads the whole pools that earlier releases stored.
    pub fn assemble(earlier: Option<&Self>, blocks: &Blocks) -> Result<Self> {
        let decider = match format::earlier_pool(blocks) {
            Some(pool) => pool
                .map(Arc::new)
                .map(Decider::new)
                .map_err(PoolError::Damaged),
            None => Decider::assemble(earlier.map(Deref::deref), blocks),
        };
        decider
            .map(Self)
            .map_err(|cause| Error::ModelFile(cause.to_string()))
    }
}

/// How far [`try_observe`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learning {
    /// Nothing was learnt, since that could have meant waiting. Call [`Bandit::observe`].
    Busy,
    /// All was learnt.
    Done,
    /// All was learnt, and a refresh is due. Call [`Bandit::settle`].
    RefreshDue,
}

/// The part of [`Bandit::observe`] that is always quick, for a caller that holds a lock of its own.
pub fn try_observe(bandit: &Bandit, observations: &[Observation]) -> Result<Learning> {
    let is_background = bandit.published.get().settings.background;
    let Some(mut learner) = bandit.core.try_learner().filter(|_| !is_background) else {
        return Ok(Learning::Busy);
    };
    check(&bandit.published, observations, &[])?;
    learner.add(
        observations,
        None,
        &bandit.published,
        bandit.core.decisions(),
    );
    Ok(if learner.keep_up(&bandit.published) {
        Learning::RefreshDue
    } else {
        Learning::Done
    })
}

/// Learns the rows that [`WaitingRows`] made of open windows, in place of any earlier ones.
///
/// A decision whose reward may yet come counts as a part of a trial, so the successes of such a row
/// may exceed its trials.
pub fn observe_waiting(bandit: &Bandit, rows: &[Observation]) -> Result<()> {
    observe_open(bandit, rows, &OpenSpending::default())
}

/// The same for a bandit with limits, toward which those decisions count.
pub fn observe_open(bandit: &Bandit, rows: &[Observation], spending: &OpenSpending) -> Result<()> {
    bandit.take_in(&[], Some(Waiting { rows, spending }))
}

/// Deletes the kept rows and the categories that hardly anybody has but the visitor of these events.
/// Returns whether there were any. Totals and summaries stay.
pub fn erase(bandit: &Bandit, seen: &[Observation]) -> Result<bool> {
    bandit.learner().erase(seen, &bandit.published)
}

/// Folds the rows of few events that an `older` copy of the bandit had too, so that no single
/// visitor's values from its time are left. Returns whether there were any.
pub fn expire(bandit: &Bandit, older: &Bandit) -> Result<bool> {
    let older = older.learner().clone();
    bandit.learner().expire(&older, &bandit.published)
}

/// Refreshes, and frees the texts of the categories that only open windows had.
pub fn tidy(bandit: &Bandit) -> Result<()> {
    bandit.learner().tidy(&bandit.published)
}

/// The central interval of sorted draws that leaves out `tail` at each end.
pub fn interval(sorted: &[f64], tail: f64) -> (f64, f64) {
    super::insight::interval(sorted, tail)
}

/// The latest time that the bandit believes, which one odd event does not move.
pub fn clock(bandit: &Bandit) -> Option<f64> {
    bandit.learner().clock.seconds
}

/// Changes a bandit's settings and refreshes. A new half-life counts from now, so it discards
/// nothing, and a new model keeps what was learnt. The outcome can change only before any learning.
pub fn reconfigure(bandit: &mut Bandit, settings: Settings) -> Result<()> {
    bandit.reconfigure(settings)
}

/// Gives a bandit that is to replace `old` what that has spent under the limits that they share.
pub fn keep_spending(bandit: &Bandit, old: &Bandit) {
    let ledger = old.learner().ledger.clone();
    (bandit.learner()).take_spending(&ledger, &old.settings(), &bandit.published);
}
