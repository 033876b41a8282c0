//! Training on a log that is spread over many machines.

use super::Bandit;
use crate::error::{Result, ensure};
use crate::format::check_learner;
use crate::learn::{self, Observation, check};
use crate::settings::Span;

/// What some events say under a bandit's present draws. See [`Bandit::summarise`].
#[derive(Clone, Debug)]
pub struct LogSummary(learn::Partial);

impl LogSummary {
    /// Adds another partition's summary, which must have been made under the same draws.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut sum = self.0.clone();
        sum.merge(&other.0)?;
        self.0 = sum;
        Ok(())
    }

    /// The trials that it covers.
    pub fn trials(&self) -> f64 {
        self.0.total.trials
    }

    /// The mean log loss of the bandit's chance of a reward on those trials.
    pub fn log_loss(&self) -> f64 {
        self.0.loss.0 / self.0.loss.1.max(f64::MIN_POSITIVE)
    }

    /// For sending to a process that runs the same release. It is not a format to keep.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        learn::Partial::from_bytes(bytes).map(Self)
    }
}

impl Bandit {
    /// Summarises one partition of a log, and changes nothing. The bandit should have learnt a
    /// sample of that log, from which it has its features and their shapes.
    ///
    /// One pass of training [merges](LogSummary::merge) all the partitions' summaries, and gives the
    /// sum to [`with_summary`](Self::with_summary). Repeat that until the log loss has settled.
    pub fn summarise(&self, observations: &[Observation]) -> Result<LogSummary> {
        let (learner, pool) = (self.learner(), self.published.get());
        ensure!(
            !matches!(pool.settings.half_life, Some(Span::Events(_))),
            Invalid,
            "partitions have no order, so a half-life must be a time"
        );
        ensure!(
            pool.is_plain() && observations.iter().all(|event| event.sum() >= 0.0),
            Invalid,
            "a log with metrics or losses cannot be summarised in partitions"
        );
        check(
            &crate::decide::Published::new((*pool).clone()),
            observations,
            &[],
        )?;
        Ok(LogSummary(learn::Partial::of(
            &learner,
            &pool,
            observations,
        )))
    }

    /// A bandit whose whole history is the summary, which must have been made under this one's draws.
    pub fn with_summary(&self, summary: &LogSummary) -> Result<Self> {
        let copy = self.copy();
        let (mut learner, pool) = (copy.learner(), copy.published.get());
        summary.0.replace_rows(&mut learner, &pool)?;
        check_learner(&learner, &pool)?;
        summary.0.prepare_step(&mut learner, &pool);
        drop(learner);
        copy.refresh()?;
        Ok(copy)
    }
}
