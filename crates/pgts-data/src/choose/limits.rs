//! Limits on a model's metrics over the rows of one campaign.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::FixedState;
use pgts::serving::Decider;
use pgts::{Arm, ByMetric, Features, Limit, Request};
use serde::{Deserialize, Serialize};

use super::terms::Terms;
use crate::Result;

/// Prices are set on at most this many rows, whose mean cost is then known to about 1%.
const ROWS: usize = 32_768;

/// Fewer are taken if they would have more scores than this.
const SCORES: usize = 1 << 24;

/// A bound on what a metric is expected to come to. In JSON, a number is a mean.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a campaign's limit is a mean for each row, at_least, or a total with no period"
)]
pub enum CampaignLimit {
    /// The most that its mean for each row may be.
    Mean(f64),
    /// The least that its mean may be.
    Least {
        /// That mean.
        at_least: f64,
    },
    /// The most that it may add up to over all the rows.
    Total {
        /// That sum.
        total: f64,
    },
}

/// How a campaign kept one limit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LimitReport {
    /// The metric that it bounds.
    pub metric: String,
    /// The goal that one more unit of room would gain.
    pub price: f64,
    /// False if no choice of arms is expected to keep it. The rows then get what comes closest.
    pub can_be_met: bool,
}

/// The limits as means over so many rows.
pub(super) fn as_means(
    limits: &BTreeMap<String, CampaignLimit>,
    rows: u64,
) -> Result<ByMetric<Limit>> {
    let mean = |limit| match limit {
        CampaignLimit::Mean(mean) => Limit::Mean(mean),
        CampaignLimit::Least { at_least } => Limit::Least { at_least },
        CampaignLimit::Total { total } => Limit::Mean(total / rows.max(1) as f64),
    };
    Ok(ByMetric::new(
        limits
            .iter()
            .map(|(metric, &limit)| (&**metric, mean(limit))),
    )?)
}

/// Which rows to set the prices on: one in `step`, by their numbers alone. It doubles as more come.
pub(super) struct Sampler {
    step: AtomicU64,
    room: usize,
}

impl Sampler {
    pub fn new(scores_of_row: usize) -> Self {
        Self {
            step: 1.into(),
            room: (SCORES / scores_of_row).clamp(64, ROWS),
        }
    }

    pub fn wants(&self, number: u64) -> bool {
        FixedState::default()
            .hash_one(number)
            .is_multiple_of(self.step.load(Relaxed))
    }

    pub fn keep(&self, sample: &mut Vec<(u64, Request)>, mut more: Vec<(u64, Request)>) {
        more.retain(|row| self.wants(row.0));
        sample.append(&mut more);
        while sample.len() > self.room {
            self.step.store(2 * self.step.load(Relaxed), Relaxed);
            sample.retain(|row| self.wants(row.0));
        }
    }
}

/// One row as a request: the arms that it may get, at its own values and at the given prices.
pub(super) fn request(
    terms: &Terms<'_>,
    context: Features,
    prices: &BTreeMap<String, f64>,
) -> Request {
    let (row, arms) = (terms.row(), terms.request().arms());
    let own = |at: usize| {
        let price = prices
            .get(arms[at].id())
            .map(|price| price + arms[at].price().unwrap_or(0.0));
        let arm = price.into_iter().fold(arms[at].clone(), Arm::with_price);
        row.values
            .get(at)
            .copied()
            .into_iter()
            .fold(arm, Arm::with_value)
    };
    let arms: Vec<_> = (0..arms.len())
        .filter(|&at| terms.allows(at))
        .map(own)
        .collect();
    Request::new(arms).context(context)
}

/// The pool at the prices that keep the limits over the sampled rows.
pub(super) fn priced(
    pool: &Decider,
    limits: ByMetric<Limit>,
    sample: Vec<(u64, Request)>,
) -> Result<(Decider, Vec<LimitReport>)> {
    let requests: Vec<_> = sample
        .into_iter()
        .map(|(_, request)| (request, 1.0))
        .collect();
    let (pool, found) = pool.within(limits, &requests)?;
    let reports = limits
        .iter()
        .zip(found)
        .map(|((metric, _), found)| LimitReport {
            metric: metric.into(),
            price: found.price,
            can_be_met: found.least.is_none(),
        });
    Ok((pool, reports.collect()))
}
