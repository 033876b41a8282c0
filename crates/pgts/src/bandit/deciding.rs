//! Deciding from the bandit's published pool.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::Bandit;
use crate::decide::{Decision, Request};
use crate::error::{Result, ensure};
use crate::random::stream;

impl Bandit {
    /// Decides what to show. It changes nothing but the random stream and the counts of skew.
    pub fn choose(&self, request: &Request) -> Result<Decision> {
        let pool = self.published.get();
        ensure!(
            request.time.is_some() || !pool.settings.needs_time(),
            Invalid,
            "this bandit forgets by time, so each request needs one"
        );
        ensure!(
            request.time.is_some() || !pool.settings.has_periods(),
            Invalid,
            "this bandit has a limit for each period, so each request needs a time"
        );
        let decision = pool.choose(request, || {
            stream(!pool.seed, self.core.decisions.fetch_add(1, Relaxed))
        })?;
        let skew = pool.skew(request);
        if !skew.is_empty() {
            self.skew
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .add(skew);
        }
        Ok(decision)
    }

    /// Each offered arm's probability of getting the first slot, as [`choose`](Self::choose) would
    /// give it. It changes nothing, not even the random stream, and needs no time.
    pub fn probabilities(&self, request: &Request) -> Result<Vec<f64>> {
        let pool = self.published.get();
        pool.decide(request, |policy, scores| policy.probabilities(scores))
    }
}
