//! Every way to decide from a pool.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::holdout::certain;
use super::known::{KnownFeature, known_features};
use super::layouts::{Pages, baseline_page};
use super::pricing::{Forecast, Priced};
use super::{Decision, Group, Holdout, Policy, Pool, Ranking, Request, Scores, Skew, TableScorer};
use crate::error::{Result, ensure};
use crate::random::{Stream, fresh_seed, stream};
use crate::schema::{Arm, key};
use crate::settings::{ByMetric, Limit, Settings};

impl Pool {
    /// Checks the request, and hands its shrunk scores to `work`.
    #[inline]
    pub fn decide<T>(
        &self,
        request: &Request,
        work: impl FnOnce(Policy, &mut Scores) -> Result<T>,
    ) -> Result<T> {
        Scores::with(|scores| {
            self.score(request, true, scores)?;
            self.check_distinct(request)?;
            let repeats = &self.repeats(request);
            let policy = Policy::new(request, &self.settings);
            work(Policy { repeats, ..policy }, scores)
        })
    }

    /// A misspelt name would otherwise turn the rule off unseen.
    pub(super) fn check_distinct(&self, request: &Request) -> Result<()> {
        if let Some(name) = &request.distinct {
            let has_it = |arm: &Arm| arm.features.get(name).is_some();
            let is_learnt = self
                .chance
                .shared
                .vocabularies
                .arms
                .kind(key(name))
                .is_some();
            ensure!(
                is_learnt || request.arms().iter().any(has_it),
                Invalid,
                "`distinct` is {:?}, but no arm has such a feature",
                &name[..name.floor_char_boundary(100)]
            );
        }
        Ok(())
    }

    /// The stream is taken only once the request has been accepted.
    #[inline]
    pub fn choose(&self, request: &Request, stream: impl FnOnce() -> Stream) -> Result<Decision> {
        if let Some(layout) = &request.layout {
            let pages = self.pages(request, layout, &self.prices)?;
            let rng = &mut stream();
            return Ok(pages.decision(request, self.version, &pages.sample(rng), rng));
        }
        self.decide(request, |policy, scores| {
            let rng = &mut stream();
            let ranking = policy.serve(scores, rng)?;
            Ok(Decision::new(request, self.version, ranking, rng))
        })
    }
}

/// A pool by itself. It decides, with a random stream of its own, but cannot learn.
#[derive(Debug)]
pub struct Decider {
    #[doc(hidden)]
    pub pool: Arc<Pool>,
    seed: u64,
    decisions: AtomicU64,
}

impl Decider {
    #[doc(hidden)]
    pub fn new(pool: Arc<Pool>) -> Self {
        Self::seeded(pool, fresh_seed())
    }

    #[doc(hidden)]
    pub fn seeded(pool: Arc<Pool>, seed: u64) -> Self {
        Self {
            pool,
            seed,
            decisions: 0.into(),
        }
    }

    /// Whether the two hold the very same pool.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pool, &other.pool)
    }

    /// Whether a full refresh lies between the two, so that they have no block in common.
    pub fn replaces(&self, earlier: &Self) -> bool {
        let mut pairs = self.pool.models().zip(earlier.pool.models());
        self.pool.others.len() != earlier.pool.others.len()
            || pairs.any(|(new, old)| !Arc::ptr_eq(&new.chance.shared, &old.chance.shared))
    }

    /// Every draw's chance of a reward in the first slot, before shrinking, arm after arm.
    pub fn rates(&self, request: &Request) -> Result<Vec<f64>> {
        self.pool.rates(request)
    }

    /// The same for the expected goal, without the arms' values and prices. For a rate it is the rate.
    pub fn rewards(&self, request: &Request) -> Result<Vec<f64>> {
        self.pool.rewards(request)
    }

    /// What decides by one metric alone, with no limits.
    pub fn of_metric(&self, metric: &str) -> Result<Self> {
        Ok(Self::new(Arc::new(self.pool.of_metric(metric)?)))
    }

    /// The same pool under other limits on means, at the prices that keep them over these requests.
    #[doc(hidden)]
    pub fn within(
        &self,
        limits: ByMetric<Limit>,
        requests: &[(Request, f64)],
    ) -> Result<(Self, Vec<Priced>)> {
        let mut pool = Pool {
            prices: Vec::new(),
            ..Pool::clone(&self.pool)
        };
        pool.settings.limits = limits;
        pool.settings.check()?;
        let allowed: Vec<_> = limits
            .iter()
            .map(|(_, limit)| limit.sign() * limit.amount())
            .collect();
        let found = Forecast::new(&pool, requests).prices(&allowed);
        pool.set_prices(&found, &allowed);
        Ok((Self::new(Arc::new(pool)), found))
    }

    /// The features of the context, and those of the arms.
    pub fn features(&self) -> [Vec<KnownFeature>; 2] {
        known_features(&self.pool, &self.pool.chance.shared.vocabularies)
    }

    /// How a request differs from those that were learnt from.
    pub fn skew(&self, request: &Request) -> Skew {
        self.pool.skew(request)
    }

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

    /// Decides as its bandit would, but needs no time.
    pub fn choose(&self, request: &Request) -> Result<Decision> {
        self.pool.choose(request, || self.stream())
    }

    /// Serves the baseline to the held-out share of traffic, and the bandit's choice to the rest.
    ///
    /// The probabilities are those of both groups together, and the arms' shares bound them. With
    /// a share of 1 the baseline always serves, and the arms' shares are not applied.
    pub fn choose_with_holdout(&self, request: &Request, holdout: &Holdout) -> Result<Decision> {
        holdout.check()?;
        let rng = &mut self.stream();
        let group = holdout.group(rng);
        let is_held_out = group == Group::Baseline;
        let decision = if let Some(layout) = &request.layout {
            let baseline = baseline_page(layout, holdout.baseline)?;
            let pages = self.pool.pages(request, layout, &self.pool.prices)?;
            let page = if is_held_out {
                baseline.clone()
            } else {
                pages.sample(rng)
            };
            let pages = pages.with_holdout(holdout.share, baseline);
            pages.decision(request, self.version(), &page, rng)
        } else {
            let slots = self.pool.decide(request, |policy, scores| {
                let baseline = holdout.ranking(request)?;
                if holdout.share == 0.0 {
                    return policy.serve(scores, rng);
                } else if holdout.share == 1.0 {
                    return Ok(certain(baseline, request).into_slots(request));
                }
                let (mixture, given) = (holdout.mixture(&baseline), &baseline[..]);
                let policy = Policy { mixture, ..policy };
                let mut ranking = policy.rank(scores, is_held_out.then_some(given), rng)?;
                mixture.mix(&mut ranking, &baseline);
                Ok(ranking.into_slots(request))
            })?;
            Decision::new(request, self.version(), slots, rng)
        };
        Ok(Decision {
            group: Some(group),
            ..decision
        })
    }

    /// The probabilities that a ranking has, given as the places of its arms. They stop where the
    /// request's own page would.
    pub fn probabilities_of(&self, request: &Request, served: &[usize]) -> Result<Ranking> {
        let is_new = |(slot, arm)| !served[..slot].contains(arm) && *arm < request.arms().len();
        let is_ranking = !served.is_empty() && served.iter().enumerate().all(is_new);
        ensure!(
            is_ranking,
            Invalid,
            "a ranking must name different arms on offer"
        );
        self.pool.decide(request, |policy, scores| {
            policy.rank(scores, Some(served), &mut stream(0, 0))
        })
    }

    /// The probability that a request's layout is served as the page with these options' places.
    pub fn page_probability(&self, request: &Request, places: &[usize]) -> Result<f64> {
        let fits = |layout: &&crate::schema::Layout| {
            let sizes = layout.factors().iter().map(|factor| factor.options().len());
            sizes.len() == places.len() && sizes.zip(places).all(|(size, &place)| place < size)
        };
        let layout = request.layout.as_ref().filter(fits);
        let layout = layout.ok_or_else(|| {
            crate::Error::Invalid("the page is not of the request's layout".into())
        })?;
        Ok(self
            .pool
            .pages(request, layout, &self.pool.prices)?
            .probability(places))
    }

    /// For choosing among a request's arms in each row of a table. Its own context is not used.
    pub fn table<'a>(&'a self, request: &'a Request) -> Result<TableScorer<'a>> {
        TableScorer::new(&self.pool, request)
    }
}

/// Serves the [`baseline`](Holdout::baseline) with certainty, for a caller that has no pool. The
/// arms' shares are not applied.
pub fn choose_baseline(request: &Request, baseline: &[String]) -> Result<Decision> {
    request.check()?;
    let rng = &mut stream(fresh_seed(), 0);
    if let Some(layout) = &request.layout {
        let page = baseline_page(layout, baseline)?;
        return Ok(Pages::only(layout, &page).decision(request, 0, &page, rng));
    }
    let holdout = Holdout {
        baseline,
        ..Holdout::default()
    };
    let slots = certain(holdout.ranking(request)?, request).into_slots(request);
    Ok(Decision::new(request, 0, slots, rng))
}
