//! The model's predictions for a few arms, draw by draw, in each of the visitors' contexts.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use pgts::serving::{KeptRow, Snapshot, Visitor};
use pgts::{Arm, Features, Request, Value};
use rayon::prelude::*;

use super::group::Fit;
use crate::Result;

/// The first position that holds the largest value.
pub(super) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let best = values
        .into_iter()
        .enumerate()
        .min_by(|a, b| b.1.total_cmp(&a.1));
    best.map_or(0, |(at, _)| at)
}

pub(super) fn mean(draws: &[f64]) -> f64 {
    draws.iter().sum::<f64>() / draws.len() as f64
}

/// An arm under study.
#[derive(Clone)]
pub(super) struct Subject {
    pub arm: Arm,
    pub trials: f64,
    /// What is taken off its expected reward.
    pub price: f64,
}

/// One metric's own pool.
pub(super) struct Metric {
    pub name: String,
    pub pool: Snapshot,
    /// What its limit takes off the goal for each unit of it.
    pub charge: f64,
}

/// What a bandit decides by.
pub(super) struct Pools {
    pub goal: Snapshot,
    /// None for a bandit with one plain reward.
    pub metrics: Vec<Metric>,
}

impl Pools {
    /// Each arm's goal less what the limits charge, under each draw, arm after arm.
    pub(super) fn predict(&self, request: &Request) -> Result<Vec<f64>> {
        let mut draws = self.goal.rewards(request)?;
        for metric in self.metrics.iter().filter(|metric| metric.charge != 0.0) {
            let spent = draws.iter_mut().zip(metric.pool.rewards(request)?);
            spent.for_each(|(draw, spent)| *draw -= metric.charge * spent);
        }
        Ok(draws)
    }
}

/// A kept row, against which the predictions are checked.
pub(super) struct Check<'a> {
    pub context: &'a Features,
    pub arm: usize,
    pub fit: Fit,
}

/// A group's *members* are numbered through the visitors and then on through the checks.
pub(super) struct Beliefs<'a> {
    pools: &'a Pools,
    offer: Arc<[Arm]>,
    pub arms: &'a [Subject],
    pub visitors: &'a [Visitor],
    pub checks: Vec<Check<'a>>,
    /// How many draws there are.
    pub count: usize,
    /// For each visitor, each arm's reward less its price and the limits' under each draw, arm after arm.
    pub draws: Vec<Vec<f64>>,
    /// For each visitor, each arm's mean of those.
    pub means: Vec<Vec<f64>>,
}

impl<'a> Beliefs<'a> {
    pub(super) fn new(
        pools: &'a Pools,
        arms: &'a [Subject],
        visitors: &'a [Visitor],
        rows: &'a [KeptRow],
    ) -> Result<Self> {
        let pool = &pools.goal;
        let places: HashMap<_, _> = arms.iter().map(|one| one.arm.id()).zip(0..).collect();
        let check = |row: &'a KeptRow| {
            let arm: usize = *places.get(&*row.arm)?;
            let request = Request::new(vec![arms[arm].arm.clone()]).context(row.context.clone());
            let rate = mean(&pool.rates(&request).ok()?);
            let fit = Fit {
                trials: row.trials,
                observed: row.successes,
                expected: rate * row.trials,
            };
            Some(Check {
                context: &row.context,
                arm,
                fit,
            })
        };
        let mut beliefs = Self {
            pools,
            offer: arms.iter().map(|one| one.arm.clone()).collect(),
            arms,
            visitors,
            checks: rows.par_iter().filter_map(check).collect(),
            count: pool.settings().draws,
            draws: Vec::new(),
            means: Vec::new(),
        };
        let draws = visitors
            .par_iter()
            .map(|one| beliefs.predict(one.context.clone()));
        beliefs.draws = draws.collect::<Result<_>>()?;
        let means = |draws: &Vec<f64>| draws.chunks(beliefs.count).map(mean).collect();
        beliefs.means = beliefs.draws.iter().map(means).collect();
        Ok(beliefs)
    }

    /// What `draws` holds, for any context.
    pub(super) fn predict(&self, context: Features) -> Result<Vec<f64>> {
        let request = Request::new(self.offer.clone()).context(context);
        let mut draws = self.pools.predict(&request)?;
        for (draws, arm) in draws.chunks_mut(self.count).zip(self.arms) {
            draws.iter_mut().for_each(|draw| *draw -= arm.price);
        }
        Ok(draws)
    }

    pub(super) fn best_for(&self, visitor: usize) -> usize {
        argmax(self.means[visitor].iter().copied())
    }

    /// Each arm's mean, over these members, of the draws that `predict` gives.
    fn average(
        &self,
        members: &[usize],
        predict: impl Fn(&Request) -> Result<Vec<f64>, pgts::Error>,
    ) -> Result<Vec<f64>> {
        let (mut sums, mut share) = (vec![0.0; self.arms.len()], 0.0);
        for visitor in self.sorted(members).0.iter().map(|&at| &self.visitors[at]) {
            let request = Request::new(self.offer.clone()).context(visitor.context.clone());
            for (sum, draws) in sums.iter_mut().zip(predict(&request)?.chunks(self.count)) {
                *sum += visitor.share * mean(draws);
            }
            share += visitor.share;
        }
        Ok(sums.into_iter().map(|sum| sum / share).collect())
    }

    /// Each arm's mean chance of any reward.
    pub(super) fn chances(&self) -> Result<Vec<f64>> {
        self.average(&self.everybody(), |request| self.pools.goal.rates(request))
    }

    /// For each arm, each metric's mean over these members.
    pub(super) fn metrics(&self, members: &[usize]) -> Result<Vec<BTreeMap<String, f64>>> {
        let mut arms = vec![BTreeMap::new(); self.arms.len()];
        for Metric { name, pool, .. } in &self.pools.metrics {
            for (arm, mean) in arms
                .iter_mut()
                .zip(self.average(members, |request| pool.rewards(request))?)
            {
                arm.insert(name.clone(), mean);
            }
        }
        Ok(arms)
    }

    pub(super) fn id(&self, arm: usize) -> String {
        self.arms[arm].arm.id().into()
    }

    pub(super) fn everybody(&self) -> Vec<usize> {
        (0..self.visitors.len() + self.checks.len()).collect()
    }

    /// Some members, which must be in order, as visitors and checks.
    pub(super) fn sorted<'m>(&self, members: &'m [usize]) -> (&'m [usize], &'m [usize]) {
        members.split_at(members.partition_point(|&at| at < self.visitors.len()))
    }

    /// Each arm's share of these visitors, for whom it is the best.
    pub(super) fn wins(&self, members: &[usize]) -> Vec<f64> {
        let mut wins = vec![0.0; self.arms.len()];
        for &at in self.sorted(members).0 {
            wins[self.best_for(at)] += self.visitors[at].share;
        }
        let total: f64 = wins.iter().sum();
        wins.into_iter().map(|share| share / total).collect()
    }

    /// A feature's value for each member.
    pub(super) fn column(&self, feature: &str) -> Vec<&'a Value> {
        let visitors = self.visitors.iter().map(|visitor| &visitor.context);
        let contexts = visitors.chain(self.checks.iter().map(|check| check.context));
        contexts
            .map(|context| context.get(feature).unwrap_or(&Value::Absent))
            .collect()
    }

    /// The features that differ between visitors, those that most visitors have first.
    pub(super) fn features(&self) -> Vec<&'a str> {
        let names = self.visitors.iter().flat_map(|visitor| {
            visitor
                .context
                .iter()
                .map(|(name, _)| (name, visitor.share))
        });
        let varies = |name: &&str| {
            let first = self.visitors[0].context.get(name);
            self.visitors
                .iter()
                .any(|visitor| visitor.context.get(name) != first)
        };
        commonest(names).into_iter().filter(varies).collect()
    }
}

/// The distinct items, by their total weight.
pub(super) fn commonest<'a>(items: impl Iterator<Item = (&'a str, f64)>) -> Vec<&'a str> {
    let mut totals = IndexMap::<_, f64>::new();
    items.for_each(|(item, weight)| *totals.entry(item).or_default() += weight);
    totals.sort_by(|a, first, b, second| second.total_cmp(first).then(a.cmp(b)));
    totals.into_keys().collect()
}
