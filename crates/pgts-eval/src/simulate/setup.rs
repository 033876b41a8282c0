//! What to simulate.

use super::scenario::Scenario;
use crate::policy::PolicySpec;

/// A comparison of policies on one scenario.
///
/// Runs go in parallel on the current `rayon` pool. Each has its own random streams, so neither
/// the number of threads nor the other policies in the list change a policy's result.
#[derive(Debug, Clone)]
#[must_use]
pub struct Simulation {
    pub(super) scenario: Scenario,
    pub(super) policies: Vec<PolicySpec>,
    pub(super) rounds: usize,
    pub(super) runs: usize,
    pub(super) batch: usize,
    pub(super) seed: u64,
}

impl Simulation {
    /// The scenario's default policies, rounds and runs, with seed 1 and no delay.
    pub fn new(scenario: Scenario) -> Self {
        let (rounds, runs) = scenario.default_size();
        Self {
            policies: scenario.default_policies(),
            scenario,
            rounds,
            runs,
            batch: 1,
            seed: 1,
        }
    }

    /// The policies to compare.
    pub fn policies(self, policies: impl IntoIterator<Item = PolicySpec>) -> Self {
        Self {
            policies: policies.into_iter().collect(),
            ..self
        }
    }

    /// The number of decisions in a run.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// The number of independent runs.
    pub fn runs(self, runs: usize) -> Self {
        Self { runs, ..self }
    }

    /// Holds rewards back, and hands them over together after every `batch` rounds.
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// The seed of all the runs.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}
