//! What the decisions with open windows have spent, and may yet spend.

use pgts_decide::tuning::TUNING;

use super::account::{Buckets, Spent, bucket};
use super::cases::{Case, alone};
use crate::decide::{Pool, Request};
use crate::learn::Observation;
use crate::linalg::mean;
use crate::settings::{Limit, Settings};

/// The part that decisions with open windows have in a bandit's limits. Without it, costs that come
/// late would be counted only once the budget was gone.
#[derive(Clone, Debug, Default)]
pub struct OpenSpending {
    pub(super) now: Option<f64>,
    pub(super) accounts: Vec<OpenAccount>,
    /// The latest requests, each with its time, in no order.
    latest: Vec<(f64, Case)>,
    /// No request before this time is among them.
    cutoff: f64,
}

#[derive(Clone, Debug)]
pub(super) struct OpenAccount {
    pub metric: String,
    pub limit: Limit,
    pub buckets: Buckets,
    /// One slot for each `step` of the awaited trials, and how many have come since the last.
    sample: Vec<Case>,
    step: f64,
    passed: f64,
}

impl OpenSpending {
    /// None yet, as of the time `now`.
    pub fn new(settings: &Settings, now: f64) -> Self {
        let account = |(metric, limit): (&str, Limit)| OpenAccount {
            metric: metric.into(),
            limit,
            buckets: Buckets::new(),
            sample: Vec::new(),
            step: 1.0,
            passed: 0.0,
        };
        Self {
            now: Some(now),
            accounts: settings.limits.iter().map(account).collect(),
            latest: Vec::new(),
            cutoff: f64::NEG_INFINITY,
        }
    }

    /// Adds one slot that was `shown` at `time`, and has had `amount` of a metric so far. `share` is
    /// the share of that metric's rewards that have come by its age.
    pub fn add(&mut self, metric: &str, shown: &Observation, time: f64, amount: f64, share: f64) {
        let Some(at) = self
            .accounts
            .iter()
            .position(|account| account.metric == metric)
        else {
            return;
        };
        let (account, time) = (&mut self.accounts[at], time.min(self.now.unwrap_or(time)));
        let spent = Spent {
            awaited: 1.0 - share,
            ..Spent::new(shown.slot, 1.0, amount)
        };
        account
            .buckets
            .entry(bucket(account.limit, time))
            .or_default()
            .add(spent);
        account.passed += spent.awaited;
        if account.passed >= account.step {
            account.passed -= account.step;
            account.sample.push(Case {
                offer: Some(alone(shown)),
                ..Case::of(shown, 1.0)
            });
            if account.sample.len() == 2 * TUNING.limits.open_cases {
                account.sample = account.sample.drain(..).step_by(2).collect();
                account.step *= 2.0;
            }
        }
        if at == 0 && shown.slot == 0 && time > self.cutoff {
            self.latest.push((time, Case::of(shown, 1.0)));
            if self.latest.len() >= 2 * TUNING.limits.cases {
                self.keep_latest();
            }
        }
    }

    /// Gives the latest requests, newest first, if the slots that were added lack their offers.
    pub fn set_requests(&mut self, requests: &[Request]) {
        let case = |request: &Request| Case {
            context: request.context.clone(),
            offer: Some(request.arms().into()),
            weight: 1.0,
        };
        self.latest = requests
            .iter()
            .map(|request| (0.0, case(request)))
            .collect();
    }

    fn keep_latest(&mut self) {
        self.latest.sort_by(|a, b| b.0.total_cmp(&a.0));
        if let Some(dropped) = self.latest.get(TUNING.limits.cases) {
            self.cutoff = dropped.0;
        }
        self.latest.truncate(TUNING.limits.cases);
    }

    /// The latest requests, newest first.
    pub(super) fn cases(&mut self) -> impl Iterator<Item = &Case> {
        self.keep_latest();
        self.latest.iter().map(|latest| &latest.1)
    }

    pub(super) fn decisions(&self) -> f64 {
        let buckets = self
            .accounts
            .iter()
            .take(1)
            .flat_map(|account| account.buckets.values());
        buckets.map(|spent| spent.decisions).sum()
    }
}

impl OpenAccount {
    /// The expected amount of a trial that is awaited.
    pub fn awaited_mean(&self, pool: &Pool) -> f64 {
        let (mut sum, none) = (0.0, [].into());
        for model in pool
            .models_of(&self.metric)
            .filter(|model| model.usual_size().is_some())
        {
            let draws = self
                .sample
                .iter()
                .filter_map(|case| model.own_rewards(&case.request(&none)).ok());
            sum += model.role.sign() * draws.map(|draws| mean(&draws)).sum::<f64>();
        }
        sum / self.sample.len().max(1) as f64
    }
}
