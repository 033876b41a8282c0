//! The prices at which some recent requests would have kept the limits.
//!
//! A price is a Lagrange multiplier: what one more unit of a metric would add to the goal. Spending
//! falls as its price rises, so each is found by bisection, with the very policy that will serve.

use std::iter::successors;
use std::slice;

use super::goal::add_rewards;
use super::pool::Pool;
use super::scoring::Batch;
use super::{Policy, Request, Scores};
use crate::error::{MAX_MAGNITUDE, Result};
use crate::tuning::TUNING;

/// The range of a price above 0, in usual sizes of the goal for each usual size of its metric.
const PRICES: (f64, f64) = (1e-8, 1e8);

/// The factor between the prices that are tried for a limit that cannot be kept.
const DESCENT: f64 = 4.0;

/// Single precision cannot tell prices apart that are closer than this factor.
const FINEST: f64 = 1.0 + 1e-5;

/// A request, scored once for all the prices that are tried.
struct Case<'a> {
    request: &'a Request,
    weight: f64,
    goal: Scores,
    /// For each limit, its metric under each draw, laid out as the scores are.
    drawn: Vec<Vec<f32>>,
    /// For each limit, its metric's mean for each arm.
    means: Vec<Vec<f64>>,
}

/// What some requests would spend at any prices. A limit from below counts its metric as negative.
pub struct Forecast<'a> {
    pool: &'a Pool,
    cases: Vec<Case<'a>>,
    goal_unit: f64,
    /// The usual size of each limit's metric, which is its unit in the cases.
    units: Vec<f64>,
}

/// What the search found for one limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Priced {
    pub price: f64,
    /// The least that a decision can spend, if that is more than it may.
    pub least: Option<f64>,
}

impl<'a> Forecast<'a> {
    /// Each request comes with its weight. One that the pool refuses is left out.
    pub fn new(pool: &'a Pool, requests: &'a [(Request, f64)]) -> Self {
        let unit = |(metric, _)| {
            let sizes = pool.models_of(metric).filter_map(Pool::usual_size);
            sizes.reduce(f64::max).unwrap_or(1.0)
        };
        let (goal, units) = (
            pool.goal(&[]),
            Vec::from_iter(pool.settings.limits.iter().map(unit)),
        );
        let (mut part, refuse) = ([Scores::default()], &mut |_, fault| Err(fault));
        let case = |(request, weight): &'a (Request, f64)| -> Result<_> {
            let batch = Batch::of(request, pool.shrink(request.arms()), true)?;
            let (mut scores, mut drawn, mut means) = (Scores::default(), Vec::new(), Vec::new());
            pool.score_goal(&goal, &batch, slice::from_mut(&mut scores), refuse)?;
            for ((metric, limit), unit) in pool.settings.limits.iter().zip(&units) {
                let mut sums = vec![0.0; scores.values().len()];
                for model in pool
                    .models_of(metric)
                    .filter(|model| model.usual_size().is_some())
                {
                    pool.score_relative(model, &batch, &mut part, refuse)?;
                    let factor = limit.sign() * model.role.sign() / unit;
                    add_rewards(&mut sums, &part[0], model, factor);
                }
                let mean = |draws: &[f32]| {
                    f64::from(draws[..scores.draws].iter().sum::<f32>()) / scores.draws as f64
                };
                means.push(sums.chunks(scores.stride()).map(mean).collect());
                drawn.push(sums);
            }
            Ok(Case {
                request,
                weight: *weight,
                goal: scores,
                drawn,
                means,
            })
        };
        Self {
            cases: requests.iter().map(case).filter_map(Result::ok).collect(),
            pool,
            goal_unit: goal.unit,
            units,
        }
    }

    /// One limit's mean for each decision, at prices that are relative to the units.
    fn spending(&self, limit: usize, prices: &[f64], allowed: &[f64]) -> f64 {
        let budget: f64 = (0..prices.len())
            .map(|at| prices[at] * allowed[at] / self.units[at])
            .sum();
        let (mut sum, mut weight) = (0.0, f64::MIN_POSITIVE);
        Scores::with(|scores| {
            for case in &self.cases {
                scores.copy_from(&case.goal);
                scores.floor.budget = budget as f32;
                scores.charges.resize(case.goal.values().len(), 0.0);
                for (drawn, &price) in case.drawn.iter().zip(prices) {
                    let charges = scores.charges.iter_mut().zip(drawn);
                    charges.for_each(|(charge, drawn)| *charge += price as f32 * drawn);
                }
                let policy = Policy::new(case.request, &self.pool.settings);
                if let Ok(chances) = policy.probabilities(scores) {
                    let means = chances.iter().zip(&case.means[limit]);
                    sum += case.weight * means.map(|(chance, mean)| chance * mean).sum::<f64>();
                    weight += case.weight;
                }
            }
        });
        sum / weight * self.units[limit]
    }

    /// The least prices at which each limit's metric has a mean of at most its `allowed`. Where none
    /// does, the price is one that comes close to the least mean.
    pub fn prices(&self, allowed: &[f64]) -> Vec<Priced> {
        let relative = |at: usize| self.units[at] / self.goal_unit;
        let earlier = |at: usize| self.pool.prices.get(at).unwrap_or(&0.0) * relative(at);
        let mut prices: Vec<f64> = (0..allowed.len()).map(earlier).collect();
        let mut found = vec![Priced::default(); allowed.len()];
        let passes = if allowed.len() > 1 {
            TUNING.limits.passes
        } else {
            1
        };
        for at in (0..passes).flat_map(|_| 0..allowed.len()) {
            let (start, mut tried) = (prices[at], prices.clone());
            let mut spending = |price| {
                tried[at] = price;
                self.spending(at, &tried, allowed)
            };
            let outcome = search(&mut spending, start, allowed[at]);
            prices[at] = outcome.unwrap_or_else(|least| {
                // A price that drowned the goal would pick blindly among arms that cost the same. So
                // it comes down from the highest until the spending changes. If that falls, the price
                // only fails to try arms that may be cheaper.
                let room =
                    TUNING.limits.tolerance * (least.abs() + 0.1 * (spending(0.0) - least).abs());
                let prices = successors(Some(PRICES.1), |price| Some(price / DESCENT));
                let is_alike =
                    |&price: &f64| price >= PRICES.0 && (spending(price) - least).abs() <= room;
                prices.take_while(is_alike).last().unwrap_or(PRICES.1)
            });
            found[at] = Priced {
                price: prices[at] / relative(at),
                least: outcome.err(),
            };
        }
        found
    }
}

impl Pool {
    /// Takes the prices that were `found` for these allowances.
    pub fn set_prices(&mut self, found: &[Priced], allowed: &[f64]) {
        self.prices = found
            .iter()
            .map(|found| found.price.min(MAX_MAGNITUDE.powi(2)))
            .collect();
        let charges = self
            .prices
            .iter()
            .zip(allowed)
            .map(|(price, allowed)| price * allowed);
        self.budget = charges.fold(0.0, |sum, charge| sum + charge.clamp(-1e300, 1e300));
    }
}

/// About the least price at which `spending` is at most `allowed`, or else the least spending.
fn search(spending: &mut impl FnMut(f64) -> f64, start: f64, allowed: f64) -> Result<f64, f64> {
    if start == 0.0 && spending(0.0) <= allowed {
        return Ok(0.0);
    }
    let mut price = if start > 0.0 {
        start.clamp(PRICES.0, PRICES.1)
    } else {
        1.0
    };
    // The highest price known to spend too much, and the lowest known not to.
    let (mut low, mut high, mut step) = (None, None, 1.1f64);
    loop {
        let spent = spending(price);
        if (spent - allowed).abs() <= TUNING.limits.tolerance * allowed.abs() {
            return Ok(price);
        }
        *(if spent > allowed { &mut low } else { &mut high }) = Some(price);
        price = match (low, high) {
            (Some(low), Some(high)) if high <= FINEST * low => return Ok(high),
            (Some(low), Some(high)) => (low * high).sqrt(),
            (Some(_), None) if price >= PRICES.1 => return Err(spent),
            (Some(_), None) => (price * step).min(PRICES.1),
            (None, _) if price <= PRICES.0 => return Ok(0.0),
            (None, _) => (price / step).max(PRICES.0),
        };
        step *= step;
    }
}
