//! What a bandit believes, what it has seen, and how its last refresh went.

use super::learner::Learner;
use super::pool::{Pool, Shrink};
use super::vocabulary::{Feature, Vocabulary};
use super::{Arm, Request};
use crate::decide::{Policy, Scores};
use crate::diagnostics::{Summariser, at_position, quantile, sorted};
use crate::error::{Result, tail_of_level};
use crate::linalg::mean;
use crate::posterior::sigmoids;

/// The posterior of an arm's rate in one context, in the first slot.
///
/// It comes from the pool before shrinking, so it is as coarse as the pool is small.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The arm's id.
    pub arm: String,
    /// The posterior mean.
    pub rate: f64,
    /// The lower end of the central interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The chance that no other arm on offer has a higher rate times value.
    pub chance_best: f64,
}

/// The state of the pool, and of the chain at the last full refresh.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// The pool's version.
    pub model_version: u64,
    /// Trials learnt since the last full refresh.
    pub pending_trials: f64,
    /// Distinct rows that are kept exactly.
    pub rows: usize,
    /// Whether part of the history is in an approximate summary.
    pub folded: bool,
    /// Shared coefficients and all arms' own.
    pub coefficients: usize,
    /// The mean acceptance of the Hamiltonian steps. Below about 0.5, the draws repeat each other.
    pub acceptance: f64,
    /// The median effective sample size of the shared coefficients' draws.
    pub effective_draws: f64,
    /// Why the latest refresh failed, if it did. The last good pool then goes on serving.
    pub failure: Option<String>,
}

/// What a bandit has learnt from, without decay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// Trials, those of retired arms included.
    pub trials: f64,
    /// The sum of their rewards.
    pub successes: f64,
    /// The earliest and latest time passed in.
    pub period: Option<(f64, f64)>,
    /// Each arm that is not retired, in the order first seen.
    pub arms: Vec<ArmTotals>,
    /// The features of the context.
    pub context_features: Vec<KnownFeature>,
    /// The features of the arms.
    pub arm_features: Vec<KnownFeature>,
}

/// One arm's part in the [`Totals`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArmTotals {
    /// The arm's id.
    pub arm: String,
    /// Its trials.
    pub trials: f64,
    /// The sum of their rewards.
    pub successes: f64,
}

/// A feature whose type is settled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KnownFeature {
    /// Its name.
    pub name: String,
    /// The values seen so far, or `None` if it is a number.
    pub categories: Option<Vec<String>>,
}

pub(super) fn estimates(pool: &Pool, request: &Request, level: f64) -> Result<Vec<Estimate>> {
    let tail = tail_of_level(level)?;
    let scores = pool.scores(request, Shrink::NONE)?;
    Ok(estimates_of(scores, request.arms(), tail))
}

/// From every draw's score, arm after arm.
pub(super) fn estimates_of(mut scores: Vec<f64>, arms: &[Arm], tail: f64) -> Vec<Estimate> {
    let (request, mut lanes) = (Request::new(arms), Scores::default());
    super::pool::fill(&mut lanes, &scores, arms.len());
    let chances = Policy::new(&request, &Default::default()).chances_best(&mut lanes);
    let chances = chances.unwrap_or_default();
    sigmoids(&mut scores);
    let rates = scores.chunks_exact(scores.len() / arms.len());
    let by_arm = arms.iter().zip(rates).zip(chances);
    let estimates = by_arm.map(|((arm, rates), chance_best)| {
        let rates = sorted(rates.to_vec());
        let (low, high) = interval(&rates, tail);
        Estimate {
            arm: arm.id().into(),
            rate: mean(&rates),
            low,
            high,
            chance_best,
        }
    });
    estimates.collect()
}

/// On average, the kth of n sorted draws has k / (n + 1) of the posterior below it.
pub(super) fn interval(sorted: &[f64], tail: f64) -> (f64, f64) {
    let at = |share: f64| at_position(sorted, share * (sorted.len() + 1) as f64 - 1.0);
    (at(tail), at(1.0 - tail))
}

pub(super) fn diagnostics(learner: &Learner, pool: &Pool) -> Diagnostics {
    let (mut summariser, shared) = (
        Summariser::new(1, pool.settings.draws),
        pool.layout.shared_count(),
    );
    let sizes = (0..shared).map(|j| summariser.summarise(pool.shared.coefficient(j)).ess);
    Diagnostics {
        model_version: pool.version,
        pending_trials: learner.fresh,
        rows: learner.row_count(),
        folded: learner.legacy.is_some()
            || learner
                .arms
                .values()
                .any(|history| history.folded.is_some()),
        coefficients: shared + pool.arms.len() * pool.layout.context_width(),
        acceptance: learner.report.acceptance,
        effective_draws: quantile(&sorted(sizes.collect()), 0.5),
        failure: learner.report.failure.clone(),
    }
}

pub(super) fn totals(learner: &Learner, pool: &Pool) -> Totals {
    let arms = learner.arms.iter().map(|(arm, history)| ArmTotals {
        arm: arm.to_string(),
        trials: history.total.trials,
        successes: history.total.successes,
    });
    Totals {
        trials: learner.clock.events,
        successes: learner.successes,
        period: learner.began.zip(learner.clock.seconds),
        arms: arms.collect(),
        context_features: known_features(&pool.vocabularies.context),
        arm_features: known_features(&pool.vocabularies.arms),
    }
}

pub(super) fn known_features(vocabulary: &Vocabulary) -> Vec<KnownFeature> {
    let categories = |feature: &Feature| match feature {
        Feature::Number(_) => None,
        Feature::Category(levels) => Some(levels.keys().map(|level| level.to_string()).collect()),
    };
    let features = vocabulary.features.iter();
    features
        .map(|(name, feature)| KnownFeature {
            name: name.to_string(),
            categories: categories(feature),
        })
        .collect()
}
