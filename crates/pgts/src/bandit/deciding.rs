//! Every way to decide from a pool, for a bandit and for a snapshot alike.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::Bandit;
use super::serving::Snapshot;
use crate::decide::{Decision, Holdout, Policy, Pool, Request, Scores, Slot, TableScorer};
use crate::error::{Result, ensure};
use crate::random::{Stream, stream};
use crate::settings::Settings;

impl Pool {
    /// Checks the request, and hands its shrunk scores to `work`.
    #[inline]
    fn decide<T>(
        &self,
        request: &Request,
        work: impl FnOnce(Policy, &mut Scores) -> Result<T>,
    ) -> Result<T> {
        Scores::with(|scores| {
            self.score(request, true, scores)?;
            work(Policy::new(request, &self.settings), scores)
        })
    }

    /// The stream is taken only once the request has been accepted.
    #[inline]
    fn choose(&self, request: &Request, stream: impl FnOnce() -> Stream) -> Result<Decision> {
        self.decide(request, |policy, scores| {
            let rng = &mut stream();
            let ranking = policy.serve(scores, rng)?;
            Ok(Decision::new(request, self.version, ranking, rng))
        })
    }
}

impl Bandit {
    /// Decides what to show. It changes nothing but the random stream and the counts of skew.
    pub fn choose(&self, request: &Request) -> Result<Decision> {
        let pool = self.published.get();
        ensure!(
            request.time.is_some() || !pool.settings.needs_time(),
            Invalid,
            "this bandit forgets by time, so each request needs one"
        );
        let decision = pool.choose(request, || {
            stream(!pool.seed, self.decisions.fetch_add(1, Relaxed))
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

impl Snapshot {
    /// The version of the pool.
    pub fn version(&self) -> u64 {
        self.pool.version
    }

    /// The settings of the bandit that published it.
    pub fn settings(&self) -> Settings {
        self.pool.settings
    }

    /// The same pool with a new random stream. A copy made by `fork` needs this, or it repeats its
    /// parent's choices and ids.
    #[must_use]
    pub fn reseeded(&self) -> Self {
        Self::new(self.pool.clone())
    }

    fn stream(&self) -> Stream {
        stream(self.seed, self.decisions.fetch_add(1, Relaxed))
    }

    /// Decides as [`Bandit::choose`] would, but needs no time.
    pub fn choose(&self, request: &Request) -> Result<Decision> {
        self.pool.choose(request, || self.stream())
    }

    /// Serves the baseline to the held-out share of traffic, and the bandit's choice to the rest.
    ///
    /// The probabilities are those of both groups together, and the arms' shares bound them. With
    /// a share of 1 the baseline always serves, and the arms' shares are not applied.
    pub fn choose_with_holdout(&self, request: &Request, holdout: &Holdout) -> Result<Decision> {
        self.pool.decide(request, |policy, scores| {
            let (mixture, rng) = (holdout.mixture(request)?, &mut self.stream());
            let group = holdout.group(rng);
            let slots = if holdout.share == 0.0 {
                policy.serve(scores, rng)?
            } else if mixture.is_all_baseline() {
                Slot::all(request, mixture.baseline_ranking(request))
            } else {
                let mut ranking = Policy { mixture, ..policy }.rank(scores, rng)?;
                mixture.mix(&mut ranking, group);
                Slot::all(request, ranking)
            };
            Ok(Decision {
                group: Some(group),
                ..Decision::new(request, self.version(), slots, rng)
            })
        })
    }

    /// For choosing among a request's arms in each row of a table. Its own context is not used.
    pub fn table<'a>(&'a self, request: &'a Request) -> Result<TableScorer<'a>> {
        TableScorer::new(&self.pool, request)
    }
}
