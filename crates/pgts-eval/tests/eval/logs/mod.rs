//! Replaying and evaluating on logs.

mod comparison;
mod coverage;
mod evaluate;
mod figures;
mod fuzz;
mod inspect;
mod outcomes;
mod replay;
mod samples;
mod verdicts;

use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::common::*;

/// How many cases a seeded test runs: `usual`, times `PGTS_LONG` if that is set.
fn cases(usual: u64) -> u64 {
    usual * std::env::var("PGTS_LONG").map_or(1, |factor| factor.parse().unwrap())
}

impl World {
    /// The mean reward of a policy that gives these probabilities on each device.
    fn truth(&self, policy: &[Vec<f64>; 2]) -> f64 {
        let pairs = self.rates.iter().flatten().zip(policy.iter().flatten());
        pairs
            .map(|(rate, probability)| rate * probability / 2.0)
            .sum()
    }

    fn uniform(&self) -> [Vec<f64>; 2] {
        self.rates
            .clone()
            .map(|rates| vec![1.0 / rates.len() as f64; rates.len()])
    }
}

fn holds(rate: pgts_eval::Rate, truth: f64) -> bool {
    (rate.low..=rate.high).contains(&truth)
}

/// The mean of some values, in its standard errors.
fn z(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    mean / (values
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f64>()
        / (count - 1.0)
        / count)
        .sqrt()
}
