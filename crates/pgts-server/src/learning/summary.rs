//! What is published about a model, beside its pool.

use std::collections::{BTreeMap, HashMap};

use pgts::{Bandit, Delays};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::delays::DelayCurve;
use super::levels::LevelHistory;
use crate::settings::Settings;

const BUSIEST_ARMS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub trials: f64,
    pub successes: f64,
    /// The sum of the rewards or, with metrics, of the goal.
    pub total: f64,
    /// The decisions with open windows that the pool has learnt from.
    pub waiting: usize,
    /// The trials and successes of the busiest arms.
    pub arms: HashMap<String, (f64, f64)>,
    pub levels: LevelHistory,
    pub diagnostics: Diagnostics,
}

/// The state of the pool, and of the chain at the last full refresh.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Diagnostics {
    /// Trials learnt since the last full refresh.
    pending_trials: f64,
    /// Distinct rows that are kept exactly.
    rows: usize,
    /// Whether part of the history is in an approximate summary.
    folded: bool,
    coefficients: usize,
    /// The mean acceptance of the Hamiltonian steps. Below about 0.5, the draws repeat each other.
    acceptance: f64,
    /// Null, since each draw comes from a chain of its own. Watch `acceptance`.
    effective_draws: Option<f64>,
    /// Why learning has stopped, or the latest refresh or change of settings failed.
    pub failure: Option<String>,
    pub delays: Option<DelayCurve>,
    /// How fast things change: `tide`, `arms`, `tastes`, `broken` and `age`, as in the library.
    #[schema(value_type = Object)]
    motion: pgts::Motion,
    /// The sum of each metric over the closed decisions and events that have been learnt.
    pub metrics: BTreeMap<String, f64>,
    /// How each limit stands: its `metric`, `limit`, `period`, `decisions`, `spent`, `expected`,
    /// `budget`, `price` and `can_be_met`, as in the library.
    #[schema(value_type = Vec<Object>)]
    pub limits: Vec<pgts::LimitStatus>,
}

impl Summary {
    /// The sum of the rewards, in the user's own unit.
    pub fn total_under(&self, settings: &Settings) -> f64 {
        match settings.has_amounts() {
            true => self.total,
            false => settings.unscaled(self.successes, self.trials),
        }
    }

    pub fn of(bandit: &Bandit, failure: Option<String>, delays: &Delays, waiting: usize) -> Self {
        let (mut totals, found) = (bandit.totals(), bandit.diagnostics());
        totals.arms.sort_by(|a, b| b.trials.total_cmp(&a.trials));
        let arms = totals.arms.into_iter().take(BUSIEST_ARMS);
        // JSON has no NaN.
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        Self {
            trials: totals.trials,
            successes: totals.successes,
            total: totals.total,
            waiting,
            arms: arms
                .map(|arm| (arm.arm, (arm.trials, arm.successes)))
                .collect(),
            levels: LevelHistory::of(&bandit.levels()),
            diagnostics: Diagnostics {
                pending_trials: found.pending_trials,
                rows: found.rows,
                folded: found.folded,
                coefficients: found.coefficients,
                acceptance: finite(found.acceptance),
                effective_draws: found.effective_draws,
                failure: failure.or(found.failure),
                delays: DelayCurve::of(delays),
                motion: found.motion,
                metrics: totals.metrics,
                limits: found.limits,
            },
        }
    }
}
