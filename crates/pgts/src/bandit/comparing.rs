//! Which arm has won, and why one leads, for a bandit and for a snapshot alike.

use super::Bandit;
use super::serving::Snapshot;
use crate::compare::{Comparison, Explanation, compare_counts, compare_draws, explain};
use crate::decide::Request;
use crate::decide::Sums;
use crate::error::{Result, ensure};
use crate::linalg::mean;
use crate::schema::{Features, limits};

impl Bandit {
    /// Reads a test among the request's arms: in its context or, with none, over all visitors.
    ///
    /// It sees what the pool has learnt, so [`refresh`](Self::refresh) first to count every event.
    pub fn compare(&self, request: &Request) -> Result<Comparison> {
        Snapshot::of(self).compare(request)
    }

    /// Splits the best arm's lead over the runner-up among the features.
    pub fn explain(&self, request: &Request) -> Result<Explanation> {
        Snapshot::of(self).explain(request)
    }

    /// The same for a given arm, such as the one that a decision served, against the best of the
    /// others. Its lead is negative if it was served to explore.
    pub fn explain_arm(&self, request: &Request, arm: &str) -> Result<Explanation> {
        Snapshot::of(self).explain_arm(request, arm)
    }
}

impl Snapshot {
    /// As [`Bandit::compare`].
    pub fn compare(&self, request: &Request) -> Result<Comparison> {
        request.check()?;
        let (arms, outcome) = (request.arms(), self.settings().outcome);
        ensure!(
            arms.len() <= limits::COMPARED_ARMS,
            Limit,
            "{} arms are to be compared, but one call takes at most {}",
            arms.len(),
            limits::COMPARED_ARMS
        );
        let records: Vec<Sums> = arms.iter().map(|arm| self.pool.evidence(arm)).collect();
        if self.features()[0].is_empty() && records.iter().any(|record| record.trials > 0.0) {
            return Ok(compare_counts(arms, &records, outcome));
        }
        let rates = self.rates(request)?;
        let rewards: Vec<_> = rates
            .chunks(self.settings().draws)
            .map(<[f64]>::to_vec)
            .collect();
        let rates: Vec<f64> = rewards.iter().map(|draws| mean(draws)).collect();
        let trials: Vec<f64> = records.iter().map(|record| record.trials).collect();
        Ok(compare_draws(arms, &rewards, &rates, &trials, outcome))
    }

    /// As [`Bandit::explain`].
    pub fn explain(&self, request: &Request) -> Result<Explanation> {
        self.explain_any(request, None)
    }

    /// As [`Bandit::explain_arm`].
    pub fn explain_arm(&self, request: &Request, arm: &str) -> Result<Explanation> {
        self.explain_any(request, Some(arm))
    }

    fn explain_any(&self, request: &Request, arm: Option<&str>) -> Result<Explanation> {
        let centres = |request: &Request| self.pool.centres(request);
        explain(
            request,
            arm,
            &[Features::new()],
            self.settings().outcome,
            centres,
        )
    }
}
