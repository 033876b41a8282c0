//! Whole jobs, through the public interface alone.

mod amounts;
mod comparing;
mod delays;
mod drift;
mod endurance;
mod metrics;
mod nightly;
mod pages;
mod shares;
mod terms;
mod verdicts;

use pgts::{Arm, Bandit, Features, Request, Value};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

type Stream = rand_xoshiro::Xoshiro256PlusPlus;

fn stream(seed: u64) -> Stream {
    Stream::seed_from_u64(seed)
}

fn normal(rng: &mut Stream) -> f64 {
    rng.sample(StandardNormal)
}

/// A log-normal draw with this mean, whose logarithm has the standard deviation `spread`.
fn log_normal(mean: f64, spread: f64, rng: &mut Stream) -> f64 {
    mean * (spread * normal(rng) - spread * spread / 2.0).exp()
}

fn arm(index: usize) -> Arm {
    Arm::new(index.to_string())
}

fn index(arm: &str) -> usize {
    arm.parse().unwrap()
}

fn offer(count: usize) -> Request {
    Request::new((0..count).map(arm).collect::<Vec<_>>())
}

fn one(name: &str, value: impl Into<Value>) -> Features {
    Features::new().with(name, value)
}

/// Shows the request's one arm, and gives it any reward at once.
fn show_with_reward(bandit: &Bandit, request: &Request, reward: f64) -> Result<(), pgts::Error> {
    let decision = bandit.choose(request)?;
    bandit.shown(&decision)?;
    if reward > 0.0 {
        let receipt = bandit.reward(decision.id(), reward, decision.time())?;
        assert_eq!(receipt, pgts::Receipt::Accepted);
    }
    Ok(())
}

fn seeded(seed: u64) -> pgts::BanditBuilder {
    Bandit::builder().seed(seed)
}

fn rates(bandit: &Bandit, request: &Request) -> Vec<f64> {
    let found = bandit.predict(request, 0.9).unwrap();
    found.iter().map(|arm| arm.rate).collect()
}
