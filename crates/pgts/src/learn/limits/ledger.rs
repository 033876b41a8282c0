//! All of a bandit's limits, and when their prices are set again.

use pgts_decide::tuning::TUNING;

use super::account::{Account, Buckets, LimitStatus, Spent, bucket, carries_over};
use super::cases::{Case, requests};
use super::lag::Lag;
use super::open::{OpenAccount, OpenSpending};
use crate::decide::{Forecast, Pool, Published};
use crate::learn::Observation;
use crate::learn::learner::Learner;
use crate::schema::pair;
use crate::settings::{Limit, Settings};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    /// One for each limit, in their order.
    pub accounts: Vec<Account>,
    /// A sample of the requests, which leans to recent ones, and how many it was taken from.
    pub cases: Vec<Case>,
    pub offered: u64,
    /// How many more decisions may come before the prices are set again.
    pub patience: f64,
    /// What the prices were last set on: see [`Self::stamp`].
    pub priced_on: u64,
    pub open: OpenSpending,
    pub lag: Lag,
}

impl Ledger {
    /// The ledger for `new` settings, with the accounts that carry over from the `old`.
    pub fn under(&self, old: &Settings, new: &Settings) -> Self {
        let account = |(metric, limit)| {
            let mut earlier = old.limits.iter().zip(&self.accounts);
            let kept = earlier.find(|&((name, was), _)| name == metric && carries_over(was, limit));
            kept.map(|kept| kept.1.clone()).unwrap_or_default()
        };
        Self {
            accounts: new.limits.iter().map(account).collect(),
            cases: if new.limits.is_empty() {
                Vec::new()
            } else {
                self.cases.clone()
            },
            offered: self.offered,
            open: self.open.clone(),
            lag: self.lag.clone(),
            ..Self::default()
        }
    }

    fn now(&self, learner: &Learner) -> f64 {
        let times = learner.clock.seconds.into_iter().chain(self.open.now);
        times.reduce(f64::max).unwrap_or(0.0)
    }

    /// What is open under one limit. It was counted under the limits of its time.
    fn open_of<'a>(
        open: &'a OpenSpending,
        (metric, limit): (&str, Limit),
    ) -> Option<&'a OpenAccount> {
        let mut accounts = open.accounts.iter();
        accounts.find(|account| account.metric == metric && carries_over(account.limit, limit))
    }

    /// Counts events that `learner` has learnt. `open`, if given, replaces what was open.
    ///
    /// Until the bandit `has_decided`, other systems' events are a history to start from. Under a
    /// mean it does not make up for what they spent.
    pub fn add(
        &mut self,
        closed: &[Observation],
        open: Option<&OpenSpending>,
        has_decided: bool,
        learner: &Learner,
        settings: &Settings,
    ) {
        if let Some(open) = open {
            self.patience -= (open.decisions() - self.open.decisions()).max(0.0);
            self.open = open.clone();
        }
        // Open windows are counted at once.
        if open.is_some() {
            self.lag.decisions = 0.0;
        } else if !self.accounts.is_empty() {
            self.lag.add(closed);
        }
        let now = self.now(learner);
        for (at, (metric, limit)) in settings.limits.iter().enumerate() {
            for event in closed {
                let Some(amount) = event.sum_of(metric, settings) else {
                    continue;
                };
                let spent = Spent::new(event.slot, event.counts.trials, amount);
                let time = event.time.map_or(now, |time| time.min(now));
                if has_decided || event.is_served || limit.period().is_some() {
                    self.accounts[at].add(bucket(limit, time), spent);
                }
                if at == 0 && spent.decisions > 0.0 {
                    self.patience -= spent.decisions;
                    self.offer(event);
                }
            }
            let opened = Self::open_of(&self.open, (metric, limit))
                .and_then(|open| open.buckets.keys().next());
            self.accounts[at].first = self.accounts[at].first.or(opened.copied());
        }
    }

    fn offer(&mut self, event: &Observation) {
        self.offered += 1;
        let (bits, most) = (pair(self.offered, 1), TUNING.limits.cases);
        let reach = (self.offered as f64).min(TUNING.limits.case_one_in * most as f64);
        if bits % reach as u64 >= most as u64 && self.cases.len() >= 8 {
            return;
        }
        let case = Case::of(event, event.counts.trials);
        if self.cases.len() >= case.room() {
            self.cases
                .swap_remove((bits >> 32) as usize % self.cases.len());
            self.cases.truncate(case.room());
        }
        self.cases.push(case);
    }

    /// Changes with each full refresh, and as each period moves to its next bucket.
    fn stamp(&self, learner: &Learner, refreshes: u64, settings: &Settings) -> u64 {
        let buckets = settings
            .limits
            .iter()
            .map(|(_, limit)| bucket(limit, self.now(learner)) as u64);
        buckets.fold(refreshes, pair)
    }

    /// `refreshes` is how many full ones all the models have had.
    pub fn is_due(&self, learner: &Learner, refreshes: u64, settings: &Settings) -> bool {
        self.patience <= 0.0 || self.priced_on != self.stamp(learner, refreshes, settings)
    }

    /// Sets the prices, and publishes them.
    pub fn reprice(&mut self, learner: &Learner, refreshes: u64, published: &Published) {
        let (pool, now, none) = (published.get(), self.now(learner), Buckets::new());
        let mut allowances = Vec::new();
        for (account, limit) in self.accounts.iter_mut().zip(pool.settings.limits.iter()) {
            let open = Self::open_of(&self.open, limit);
            account.awaited_mean = open.map_or(0.0, |open| open.awaited_mean(&pool));
            allowances.push(account.allowance(
                open.map_or(&none, |open| &open.buckets),
                limit.1,
                now,
                self.lag.decisions,
            ));
        }
        let requests = requests(
            self.open.cases().chain(&self.cases).collect(),
            learner,
            &pool,
        );
        let allowed: Vec<_> = allowances
            .iter()
            .map(|of| of.mean / of.slots_factor)
            .collect();
        let found = match requests.is_empty() {
            true => Vec::new(),
            false => Forecast::new(&pool, &requests).prices(&allowed),
        };
        for ((account, of), found) in self.accounts.iter_mut().zip(&allowances).zip(&found) {
            account.is_missed = found
                .least
                .is_some_and(|least| least * of.slots_factor > of.missed_from);
        }
        let (tuning, decisions) = (&TUNING.limits, allowances.iter().map(|of| of.decisions));
        let patience = decisions.fold(f64::INFINITY, f64::min) / tuning.repriced_one_in;
        self.patience = patience.clamp(tuning.least_patience, tuning.most_patience);
        self.priced_on = self.stamp(learner, refreshes, &pool.settings);
        if found.iter().any(|found| found.price > 0.0)
            || pool.prices.iter().any(|&price| price > 0.0)
        {
            drop(pool);
            self.lag.publish(published.change(|pool| {
                pool.set_prices(&found, &allowed);
                pool.version += 1;
                pool.version
            }));
        }
    }

    pub fn statuses(&self, learner: &Learner, pool: &Pool) -> Vec<LimitStatus> {
        let (now, none) = (self.now(learner), Buckets::new());
        let status = |(at, (limit, account)): (usize, (_, &Account))| {
            let open = Self::open_of(&self.open, limit).map_or(&none, |open| &open.buckets);
            account.status(
                open,
                limit,
                now,
                pool.prices.get(at).copied().unwrap_or(0.0),
            )
        };
        pool.settings
            .limits
            .iter()
            .zip(&self.accounts)
            .enumerate()
            .map(status)
            .collect()
    }
}
