//! What has been spent under one limit, and so what each decision to come may spend.

use std::collections::BTreeMap;

use pgts_decide::tuning::TUNING;
use serde::{Deserialize, Serialize};

use crate::settings::Limit;

/// A period is counted in this many buckets: quarters of an hour, for a week.
const BUCKETS: i64 = 672;

/// Traffic is measured over a seventh of the period, so a week's pace ignores the time of day.
const TRAFFIC_BUCKETS: i64 = BUCKETS / 7;

/// The sums over some decisions.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub decisions: f64,
    pub amount: f64,
    /// The part of the amount that came from first slots.
    pub in_first_slot: f64,
    /// The trials whose amounts are still to come.
    pub awaited: f64,
}

impl Spent {
    pub fn new(slot: usize, trials: f64, amount: f64) -> Self {
        let first = f64::from(slot == 0);
        Self {
            decisions: first * trials,
            amount,
            in_first_slot: first * amount,
            awaited: 0.0,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.decisions += other.decisions;
        self.amount += other.amount;
        self.in_first_slot += other.in_first_slot;
        self.awaited += other.awaited;
    }
}

/// By the time of the decision. A limit on a mean has only bucket 0.
pub(super) type Buckets = BTreeMap<i64, Spent>;

/// The time at which bucket 0 starts, and a bucket's length.
fn grid(limit: Limit) -> Option<(f64, f64)> {
    match limit {
        Limit::Total { per, start, .. } => Some((start.unwrap_or(0.0), per / BUCKETS as f64)),
        _ => None,
    }
}

pub(super) fn bucket(limit: Limit, time: f64) -> i64 {
    grid(limit).map_or(0, |(origin, length)| {
        ((time - origin) / length).floor() as i64
    })
}

/// Whether what was counted under one limit still counts under the other. A new mean starts afresh,
/// or it would have to be met over the past too.
pub(super) fn carries_over(old: Limit, new: Limit) -> bool {
    old == new || (grid(old).is_some() && grid(old) == grid(new))
}

/// How one limit stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LimitStatus {
    /// The metric that it bounds.
    pub metric: String,
    /// The limit as it was set.
    pub limit: Limit,
    /// When the present period starts and ends, if the limit is a total and has seen a decision.
    pub period: Option<(f64, f64)>,
    /// The decisions in that period or, for a mean, since the limit was set.
    pub decisions: f64,
    /// The sum of their metric so far.
    pub spent: f64,
    /// What those with open windows are expected to add.
    pub expected: f64,
    /// What the limit lets the two add up to: its total, or its mean times the decisions.
    pub budget: f64,
    /// What the limit costs at the margin: the goal that one more unit of room would gain. It is 0
    /// while the limit does not bind.
    pub price: f64,
    /// False if no choice of arms can keep the limit. The bandit then serves what comes closest.
    pub can_be_met: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub buckets: Buckets,
    /// The bucket of the first decision, which starts a period unless the limit says when one does.
    pub first: Option<i64>,
    /// What went unspent under a mean, and may no longer be spent.
    pub forfeited: f64,
    /// The expected amount of a trial that is awaited.
    pub awaited_mean: f64,
    pub is_missed: bool,
}

/// What the decisions to come may spend. A limit from below counts its metric as negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    /// For each decision.
    pub mean: f64,
    /// The least mean at which the limit itself is missed.
    pub missed_from: f64,
    /// What a whole ranking spends for each unit that its first slot does.
    pub slots_factor: f64,
    /// The decisions that it rests on, or those that are to come if they are fewer.
    pub decisions: f64,
}

impl Account {
    pub(super) fn add(&mut self, at: i64, spent: Spent) {
        self.first.get_or_insert(at);
        self.buckets.entry(at).or_default().add(spent);
    }

    /// The first bucket of the period that `now` is in.
    fn period_start(&self, limit: Limit, now: f64) -> i64 {
        let first = match limit {
            Limit::Total { start: None, .. } => self.first.unwrap_or(bucket(limit, now)),
            _ => 0,
        };
        first + (bucket(limit, now) - first).div_euclid(BUCKETS) * BUCKETS
    }

    fn sum(&self, open: &Buckets, from: i64, to: i64) -> Spent {
        let mut sum = Spent::default();
        let both = self.buckets.range(from..=to).chain(open.range(from..=to));
        both.for_each(|(_, &spent)| sum.add(spent));
        sum
    }

    /// Decisions a second, in the `window` of buckets before `now`.
    fn traffic(&self, open: &Buckets, limit: Limit, now: f64, window: i64) -> f64 {
        let ((origin, length), at) = (grid(limit).unwrap_or_default(), bucket(limit, now));
        // The time before a launch, or during a pause, says nothing of the traffic.
        let firsts = [&self.buckets, open].map(|buckets| buckets.range(at - window..=at).next());
        let from = firsts.into_iter().flatten().map(|first| *first.0).min();
        let from = from.unwrap_or(at);
        let elapsed = now - (origin + from as f64 * length);
        self.sum(open, from, at).decisions.max(1.0) / elapsed.max(length / 8.0)
    }

    /// The decisions from bucket `at` to the `end` of its period, going by the period before. So
    /// nights, weekends and a weekly mailing are foreseen. It needs that one to have been seen.
    fn as_last_period(&self, open: &Buckets, at: i64, end: i64, window: i64) -> Option<f64> {
        let count = |from: i64, to: i64| match from < to {
            true => self.sum(open, from, to - 1).decisions,
            false => 0.0,
        };
        let earlier = |from: i64, to: i64| count(from - BUCKETS, to - BUCKETS);
        let (start, since) = (end - BUCKETS, (at - window).max(end - BUCKETS));
        let total = earlier(start, end);
        if total == 0.0 || self.first? > since - BUCKETS {
            return None;
        }
        let guess = TUNING.limits.steady_share * total;
        let growth = |now: f64, then: f64| (now + guess) / (then + guess);
        let of_late = count(since, at + 1);
        // A burst may come some hours earlier or later than it did, so the latest ones are counted
        // against what was expected of them. Growth shows in them sooner.
        let before = (since - TRAFFIC_BUCKETS).max(start);
        let usual = earlier(since, at + 1).max(earlier(at + 1, at + 1 + window));
        let grown =
            growth(count(before, since), earlier(before, since)).max(growth(of_late, usual));
        let unforeseen = of_late / TUNING.limits.repriced_one_in;
        Some(
            (grown * earlier(since, end) - of_late)
                .max(unforeseen)
                .max(1.0),
        )
    }

    /// For a price that will act about `lag` decisions after the last that has been counted. It also
    /// forgets what no longer counts.
    pub(super) fn allowance(
        &mut self,
        open: &Buckets,
        limit: Limit,
        now: f64,
        lag: f64,
    ) -> Allowance {
        let (start, tuning) = (self.period_start(limit, now), &TUNING.limits);
        self.buckets = self.buckets.split_off(&(start - BUCKETS));
        let sum = self.sum(open, start, start + BUCKETS - 1);
        let (amount, sign) = (limit.sign() * limit.amount(), limit.sign());
        let spent = sign * (sum.amount + sum.awaited * self.awaited_mean);
        let slack = tuning.slack * amount.abs();
        let mut decisions = sum.decisions;
        let (mean, missed_from) = if let Some((origin, length)) = grid(limit) {
            let (at, end) = (bucket(limit, now), start + BUCKETS);
            // Toward a period's end only the latest decisions foretell the rest.
            let window = (end - at).clamp(TRAFFIC_BUCKETS / 12, TRAFFIC_BUCKETS);
            let foreseen = self.as_last_period(open, at, end, window);
            let left = (origin + end as f64 * length - now).max(length);
            let to_come = foreseen.unwrap_or_else(|| left * self.traffic(open, limit, now, window));
            decisions = decisions.min(to_come);
            // In a first period the present traffic may be a burst, which proves nothing.
            let missed_from = match foreseen.is_some() || spent >= amount {
                true => (amount + slack - spent) / to_come,
                false => f64::INFINITY,
            };
            if lag > to_come.max(1.0) {
                // The period will be over by then, and nothing carries over.
                let usual = BUCKETS as f64 * length * self.traffic(open, limit, now, BUCKETS);
                (amount / usual, missed_from)
            } else {
                ((amount - spent) / to_come, missed_from)
            }
        } else {
            let over = spent - amount * sum.decisions;
            self.forfeited = self.forfeited.max(-over - tuning.most_saved * amount.abs());
            let horizon = (sum.decisions / tuning.repaid_one_in)
                .clamp(tuning.least_horizon, tuning.most_horizon)
                .max(tuning.lags_to_repay * lag);
            let missed_from = if over >= 0.0 {
                amount + slack
            } else {
                f64::INFINITY
            };
            (amount - (over + self.forfeited) / horizon, missed_from)
        };
        let slots_factor = sum.amount / sum.in_first_slot;
        Allowance {
            mean,
            missed_from,
            slots_factor: if slots_factor.is_finite() {
                slots_factor.max(1.0)
            } else {
                1.0
            },
            decisions,
        }
    }

    pub(super) fn status(
        &self,
        open: &Buckets,
        (metric, limit): (&str, Limit),
        now: f64,
        price: f64,
    ) -> LimitStatus {
        let start = self.period_start(limit, now);
        let sum = self.sum(open, start, start + BUCKETS - 1);
        let period = |(origin, length): (f64, f64)| {
            [start, start + BUCKETS]
                .map(|at| origin + at as f64 * length)
                .into()
        };
        LimitStatus {
            metric: metric.into(),
            limit,
            period: grid(limit).filter(|_| self.first.is_some()).map(period),
            decisions: sum.decisions,
            spent: sum.amount,
            expected: sum.awaited * self.awaited_mean,
            budget: limit.amount() * grid(limit).map_or(sum.decisions, |_| 1.0),
            price,
            can_be_met: !self.is_missed,
        }
    }
}
