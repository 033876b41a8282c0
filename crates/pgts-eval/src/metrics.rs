//! What two policies earn of each metric of a log, and whether the first keeps the limits.

use pgts::Limit;
use pgts_data::logs::{Event, Log, Slot, Summary};
use pgts_data::text::quoted_whole;
use pgts_report::{Cell, Grid};
use serde::{Deserialize, Serialize};

use crate::Rate;
use crate::rewards::{Earned, Rewards};
use crate::tally::Tally;

/// One metric under a policy, and under the policy that it is compared with.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MetricContrast {
    /// Its name.
    pub metric: String,
    /// Its mean for each decision under the policy, over all the slots that are judged.
    pub estimate: Rate,
    /// The same under the other policy.
    pub baseline: Rate,
    /// The first less the second, paired event by event.
    pub difference: Rate,
    /// Its limit for each decision. A total is spread over the log's traffic, which takes times.
    pub limit: Option<f64>,
    /// Whether the estimate's whole interval is on the right side of that, or on the wrong one.
    pub keeps_limit: Option<bool>,
    #[serde(skip)]
    rewards: Rewards,
}

/// A limit as a bound on the mean, at the traffic of this log.
pub(crate) fn for_each_decision(limit: Limit, log: &Summary) -> Option<Limit> {
    let Some(per) = limit.period() else {
        return Some(limit);
    };
    let (first, last) = log.period.filter(|(first, last)| last > first)?;
    Some(Limit::Mean(
        limit.amount() * (last - first) / per / log.events as f64,
    ))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct MetricTally {
    name: String,
    limit: Option<Limit>,
    rewards: Rewards,
    tally: Tally,
}

/// It is empty for a log with one plain reward.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct MetricTallies(Vec<MetricTally>);

impl MetricTallies {
    pub(crate) fn new(scoring: &pgts::Settings) -> Self {
        let metrics = scoring.metrics().filter(|_| !scoring.has_one_reward());
        let tally = |(name, outcome): (&str, _)| MetricTally {
            name: name.into(),
            limit: scoring.limits.get(name),
            rewards: Rewards::new(outcome),
            tally: Tally::default(),
        };
        Self(metrics.map(tally).collect())
    }

    /// Adds an event with each slot's ratios or, with a `sign` of -1, takes it out.
    pub(crate) fn add(&mut self, event: &Event, ratios: &[[f64; 2]], maturity: f64, sign: f64) {
        for MetricTally {
            name,
            rewards,
            tally,
            ..
        } in &mut self.0
        {
            let parts = |slot: &Slot| {
                let found = slot.metrics.iter().find(|of| *of.metric == **name);
                let (total, count) =
                    found.map_or((0.0, 0.0), |of| (of.total, of.count.unwrap_or(of.total)));
                Earned { total, count }.parts(event.trials)
            };
            event
                .slots()
                .take(ratios.len())
                .for_each(|slot| rewards.note(parts(slot)[0], sign));
            tally.add_page(event, ratios, maturity, sign, parts);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (own, more) in self.0.iter_mut().zip(&other.0) {
            own.rewards.merge(&more.rewards);
            own.tally.merge(&more.tally);
        }
    }

    pub(crate) fn finish(&self, log: &Summary, slots: usize) -> Vec<MetricContrast> {
        let contrast = |MetricTally {
                            name,
                            limit,
                            rewards,
                            tally,
                        }: &MetricTally| {
            let (rewards, limit) = (
                rewards.over_slots(slots),
                limit.and_then(|limit| for_each_decision(limit, log)),
            );
            let estimate = tally.snips(0, &rewards);
            let keeps = |limit: Limit| {
                let ends = [estimate.low, estimate.high]
                    .map(|end| limit.sign() * (limit.amount() - end) >= 0.0);
                (ends[0] == ends[1] && estimate.value.is_finite()).then_some(ends[0])
            };
            MetricContrast {
                metric: name.clone(),
                estimate,
                baseline: tally.snips(1, &rewards),
                difference: tally.difference(&rewards),
                limit: limit.map(Limit::amount),
                keeps_limit: limit.and_then(keeps),
                rewards,
            }
        };
        self.0.iter().map(contrast).collect()
    }
}

/// A sentence, after a space, for each limit that is surely broken.
pub(crate) fn broken_limits(metrics: &[MetricContrast]) -> String {
    let broken = metrics.iter().filter(|of| of.keeps_limit == Some(false));
    let sentences = broken.filter_map(|of| {
        let [own, limit] = [of.estimate.value, of.limit?].map(|mean| of.rewards.show(mean));
        let name = quoted_whole(&of.metric);
        Some(format!(
            " It breaks the limit on {name}, with {own} for each decision against {limit}."
        ))
    });
    sentences.collect()
}

/// Each metric under the two policies of these names, if the log has metrics.
pub(crate) fn table(metrics: &[MetricContrast], [policy, against]: [&str; 2]) -> Option<Grid> {
    let has_limits = metrics.iter().any(|of| of.limit.is_some());
    let row = |of: &MetricContrast| {
        let state = match of.keeps_limit {
            Some(true) => "kept",
            Some(false) => "broken",
            None => "close",
        };
        let limit = of
            .limit
            .map(|limit| format!("{} ({state})", of.rewards.show(limit)));
        let cells = [
            of.metric.clone(),
            of.rewards.show(of.estimate.value),
            of.rewards.show(of.baseline.value),
            of.rewards.show_difference(of.difference.value),
            of.rewards.show_difference_interval(of.difference),
        ];
        cells
            .into_iter()
            .chain(has_limits.then(|| limit.unwrap_or_default()))
            .map(Cell::from)
            .collect()
    };
    let header = ["metric", policy, against, "difference", "95% interval"];
    (!metrics.is_empty()).then(|| {
        Grid::new(
            header.into_iter().chain(has_limits.then_some("limit")),
            metrics.iter().map(row),
        )
    })
}

/// A price for an arm that the log lacks is most likely misspelt.
pub(crate) fn unused_prices(log: &Log) -> Option<String> {
    let mut arms = log.options().prices.keys();
    let unknown = arms.find(|arm| !log.survey.arms.contains_key(&***arm))?;
    Some(format!(
        "arm {} has a price, but is never on offer",
        quoted_whole(unknown)
    ))
}
