//! What a simulation found.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;

use super::world::World;
use super::{Scenario, Simulation};
use crate::statistics::{mean_and_error, quantiles};

/// One run's regret and elapsed time at each checkpoint.
#[derive(Default)]
pub(super) struct Trace {
    pub regret: Vec<f64>,
    pub seconds: Vec<f64>,
}

/// How often each policy played the best arm, the second best, and so on, over all runs.
pub(super) struct Plays {
    /// The arms and their rates, best first, if they are the same in every run.
    ranking: Option<Vec<(usize, f64)>>,
    counts: Vec<OnceLock<Vec<AtomicU64>>>,
}

impl Plays {
    pub(super) fn new(scenario: &Scenario, policies: usize) -> Self {
        Self {
            ranking: scenario.fixed_world().map(World::ranking),
            counts: (0..policies).map(|_| OnceLock::new()).collect(),
        }
    }

    pub(super) fn add(&self, policy: usize, world: &World, counts: &[u64]) {
        let totals =
            self.counts[policy].get_or_init(|| counts.iter().map(|_| AtomicU64::new(0)).collect());
        for (total, (arm, _)) in totals
            .iter()
            .zip(self.ranking.clone().unwrap_or_else(|| world.ranking()))
        {
            total.fetch_add(counts[arm], Relaxed);
        }
    }
}

/// The result of a [`Simulation`]. It serialises to the JSON of `pgts simulate --json`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SimulationResult {
    /// The scenario's name, or its file's.
    pub scenario: String,
    /// The number of decisions in a run.
    pub rounds: usize,
    /// The number of runs.
    pub runs: usize,
    /// How many rounds' rewards arrive together.
    pub batch: usize,
    /// The seed.
    pub seed: u64,
    /// Each policy's results, in the order given.
    pub policies: Vec<SimulatedPolicy>,
    /// The rounds at which the curves are taken.
    #[serde(skip)]
    pub checkpoints: Vec<usize>,
    /// Each arm's id and mean rate, best first. Empty if every run draws new arms.
    #[serde(skip)]
    pub arms: Vec<(String, f64)>,
    #[serde(skip)]
    pub(super) about: String,
}

/// One policy's results.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SimulatedPolicy {
    /// The policy with its settings.
    pub name: String,
    /// The mean over runs of the regret after the last round.
    pub regret_mean: f64,
    /// That mean's standard error. With one run it is NaN, and `null` in JSON.
    pub regret_se: f64,
    /// The mean time of a run.
    pub seconds: f64,
    /// Each run's regret. Runs at the same index had the same world and the same luck.
    pub regrets: Vec<f64>,
    /// The mean regret and its standard error at each checkpoint.
    #[serde(skip)]
    pub curve: Vec<(f64, f64)>,
    /// The seconds that a round took before each checkpoint: the median over runs.
    #[serde(skip)]
    pub(super) round_seconds: Vec<f64>,
    /// The share of rounds that went to each arm, best arm first.
    #[serde(skip)]
    pub plays: Vec<f64>,
}

impl SimulationResult {
    /// `traces` goes run by run, and within a run policy by policy.
    pub(super) fn new(
        simulation: &Simulation,
        checkpoints: Vec<usize>,
        traces: &[Trace],
        plays: &Plays,
    ) -> Self {
        let Simulation {
            ref scenario,
            ref policies,
            rounds,
            runs,
            batch,
            seed,
        } = *simulation;
        let last = checkpoints.len() - 1;
        let summarise = |policy: usize| {
            let traces = traces.iter().skip(policy).step_by(policies.len());
            let curve: Vec<_> = (0..=last)
                .map(|at| mean_and_error(traces.clone().map(move |trace| trace.regret[at])))
                .collect();
            let round_seconds = |at: usize| {
                let spent = |trace: &Trace| {
                    trace.seconds[at]
                        - at.checked_sub(1)
                            .map_or(0.0, |before| trace.seconds[before])
                };
                let rounds =
                    checkpoints[at] - at.checked_sub(1).map_or(0, |before| checkpoints[before]);
                quantiles(traces.clone().map(spent), [0.5])[0] / rounds as f64
            };
            let share =
                |count: &AtomicU64| count.load(Relaxed) as f64 / rounds as f64 / runs as f64;
            SimulatedPolicy {
                name: policies[policy].to_string(),
                regret_mean: curve[last].0,
                regret_se: curve[last].1,
                seconds: mean_and_error(traces.clone().map(|trace| trace.seconds[last])).0,
                regrets: traces.clone().map(|trace| trace.regret[last]).collect(),
                round_seconds: (0..=last).map(round_seconds).collect(),
                plays: plays.counts[policy]
                    .get()
                    .into_iter()
                    .flatten()
                    .map(share)
                    .collect(),
                curve,
            }
        };
        let policies = (0..policies.len()).map(summarise).collect();
        let arms = match (scenario.fixed_world(), &plays.ranking) {
            (Some(world), Some(ranking)) => ranking
                .iter()
                .map(|&(arm, rate)| (world.arm_ids[arm].clone(), rate))
                .collect(),
            _ => Vec::new(),
        };
        let (scenario, about) = (scenario.name.clone(), scenario.about.clone());
        Self {
            scenario,
            rounds,
            runs,
            batch,
            seed,
            policies,
            checkpoints,
            arms,
            about,
        }
    }
}
