//! What a bandit believes, what it has seen, and how its last refresh went.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use super::{Bandit, Motion};
use crate::decide::{KnownFeature, Policy, Pool, Request, RewardSums, Scores, known_features};
use crate::delay::Delays;
use crate::diagnostics::{at_position, sorted};
use crate::error::{Result, tail_of_level};
use crate::learn::{Learner, LimitStatus};
use crate::linalg::mean;
use crate::schema::{Arm, Features, key};

/// The posterior of an arm's rate in one context, in the first slot.
///
/// It comes from the pool before shrinking, so it is as coarse as the pool is small.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The arm's id.
    pub arm: String,
    /// The posterior mean. For amounts, it is that of the chance of any reward.
    pub rate: f64,
    /// The lower end of the central interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The chance that no other arm on offer has a higher expected reward times its own value.
    pub chance_best: f64,
    /// The posterior mean of the expected reward, in the reward's unit. For a rate it is `rate`. With
    /// metrics it is that of the goal, and `rate` is the leading metric's.
    pub value: f64,
    /// The lower end of its central interval.
    pub value_low: f64,
    /// Its upper end.
    pub value_high: f64,
}

/// The state of the pool, and of the chains at the last full refresh.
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
    /// The mean acceptance of the Hamiltonian steps. Below about 0.5, the draws lag the data.
    pub acceptance: f64,
    /// Always `None`. Each draw is the last state of a chain of its own, so the pool holds no series
    /// whose correlation could be measured. Watch `acceptance`.
    pub effective_draws: Option<f64>,
    /// Why the latest refresh failed, if it did. The last good pool then goes on serving.
    pub failure: Option<String>,
    /// How many decisions have had each feature that the model has never learnt from, since this
    /// bandit was built or loaded. The arms' features are named as `arm.price`.
    pub unknown_features: BTreeMap<String, u64>,
    /// How many have lacked each feature that nearly every event has had.
    pub missing_features: BTreeMap<String, u64>,
    /// The same for [tolerant](crate::Features::tolerant) features with a value that counted as absent.
    pub odd_features: BTreeMap<String, u64>,
    /// How long rewards take, if there is a reward window.
    pub delays: Option<Delays>,
    /// How many decisions are waiting for their rewards.
    pub waiting: usize,
    /// How fast things change.
    pub motion: Motion,
    /// How each limit stands.
    pub limits: Vec<LimitStatus>,
}

/// What a bandit has learnt from, without decay.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// Trials, those of retired arms included.
    pub trials: f64,
    /// The sum of their rewards or, for amounts, how many were not 0.
    pub successes: f64,
    /// The sum of their rewards or, with metrics, of the goal.
    pub total: f64,
    /// The sum of each metric.
    pub metrics: BTreeMap<String, f64>,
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
    /// The sum of their rewards or, for amounts, how many were not 0.
    pub successes: f64,
    /// The sum of their rewards.
    pub total: f64,
}

/// Each arm's rates and rewards under every draw, arm after arm, and its chance of being best.
pub(super) fn estimates_of(
    arms: &[Arm],
    rates: &[f64],
    rewards: &[f64],
    chances: Vec<f64>,
    tail: f64,
) -> Vec<Estimate> {
    let draws = rates.len() / arms.len();
    let describe = |values: &[f64], at: usize| {
        let values = sorted(values[at * draws..][..draws].to_vec());
        (mean(&values), interval(&values, tail))
    };
    let estimates = arms
        .iter()
        .zip(chances)
        .enumerate()
        .map(|(at, (arm, chance_best))| {
            let ((rate, (low, high)), (value, (value_low, value_high))) =
                (describe(rates, at), describe(rewards, at));
            Estimate {
                arm: arm.id().into(),
                rate,
                low,
                high,
                chance_best,
                value,
                value_low,
                value_high,
            }
        });
    estimates.collect()
}

/// On average, the kth of n sorted draws has k / (n + 1) of the posterior below it.
pub(super) fn interval(sorted: &[f64], tail: f64) -> (f64, f64) {
    let at = |share: f64| at_position(sorted, share * (sorted.len() + 1) as f64 - 1.0);
    (at(tail), at(1.0 - tail))
}

impl Bandit {
    /// Each offered arm's rate, with its central interval at `level` and its chance of being best.
    pub fn predict(&self, request: &Request, level: f64) -> Result<Vec<Estimate>> {
        let (tail, pool, mut scores) = (
            tail_of_level(level)?,
            self.published.get(),
            Scores::default(),
        );
        pool.score(request, false, &mut scores)?;
        let chances = Policy::new(request, &pool.settings).chances_best(&mut scores)?;
        Ok(estimates_of(
            request.arms(),
            &pool.rates(request)?,
            &pool.rewards(request)?,
            chances,
            tail,
        ))
    }

    /// The state of the pool. It waits for any refresh that is running.
    pub fn diagnostics(&self) -> Diagnostics {
        let skew = self
            .skew
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let (store, settings) = (self.store(), self.settings());
        let delays = |window| store.delays(settings.leading_metric(), window);
        let (delays, waiting) = (settings.reward_window.map(delays), store.len());
        drop(store);
        let (learner, pool) = (self.learner(), self.published.get());
        Diagnostics {
            model_version: pool.version,
            pending_trials: learner.pending,
            rows: learner.chance.rows.count(),
            folded: learner.chance.rows.is_folded(),
            coefficients: pool
                .models()
                .flat_map(|pool| pool.posteriors())
                .map(|posterior| posterior.coefficients())
                .sum(),
            acceptance: learner.report.acceptance,
            effective_draws: None,
            failure: learner
                .all()
                .find_map(|learner| learner.report.failure.clone()),
            limits: learner.limits(&pool),
            unknown_features: skew.unknown,
            missing_features: skew.missing,
            odd_features: skew.odd,
            delays,
            waiting,
            motion: Motion::of(&learner),
        }
    }

    /// What has been learnt from. It waits for any refresh that is running.
    pub fn totals(&self) -> Totals {
        let (learner, pool) = (self.learner(), self.published.get());
        let histories = learner
            .chance
            .rows
            .arms
            .values()
            .filter(|history| history.total.trials > 0.0);
        // The successes and the total, from each model's own sums.
        let combined = |of: &dyn Fn(&Learner) -> Option<RewardSums>| {
            let (mut successes, mut total) = (0.0, 0.0);
            for (learner, Pool { role, .. }) in learner.all().zip(pool.models()) {
                let sums = of(learner).unwrap_or_default();
                successes += sums.successes * f64::from(role.metric == pool.role.metric);
                total += sums.total * role.sign() * pool.settings.weight(&role.metric);
            }
            (successes, total)
        };
        let arms = histories.map(|history| {
            let key = key(&history.id);
            let (successes, total) =
                combined(&|learner| Some(learner.chance.rows.arms.get(&key)?.total));
            ArmTotals {
                arm: history.id.to_string(),
                trials: history.total.trials,
                successes,
                total,
            }
        });
        let ((successes, total), mut metrics) =
            (combined(&|learner| Some(learner.total)), BTreeMap::new());
        for (learner, Pool { role, .. }) in learner.all().zip(pool.models()) {
            *metrics.entry(role.metric.to_string()).or_default() +=
                role.sign() * learner.total.total;
        }
        let [context_features, arm_features] =
            known_features(&pool, &learner.chance.design.vocabularies);
        Totals {
            trials: learner.total.trials,
            successes,
            total,
            metrics,
            period: learner.period,
            arms: arms.collect(),
            context_features,
            arm_features,
        }
    }

    /// Each arm that has a history, with its latest features and price, in the order first seen.
    pub fn known_arms(&self) -> Vec<Arm> {
        let learner = self.learner();
        learner
            .chance
            .rows
            .arms
            .values()
            .map(|history| history.arm())
            .collect()
    }

    /// A sample of 256 of the contexts that were learnt from, or none if there has been no event.
    /// Each is drawn in proportion to its trials, so one may come several times.
    pub fn sample_contexts(&self) -> Vec<Features> {
        self.learner().reservoir.few().to_vec()
    }
}
