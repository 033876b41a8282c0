//! Policies compared by their regret.

use pgts_eval::simulate::{Outcome, PolicySpec, Scenario, SimulatedPolicy, Simulation};
use pgts_eval::table::{Input, Selection};
use pgts_eval::{Error, Grid, Place};
use pyo3::prelude::*;

use crate::error::Raise;
use crate::table::Source;
use crate::work::in_parallel;

/// `pgts._simulation.Plan`.
#[derive(FromPyObject)]
pub struct Plan {
    scenario: String,
    /// A table of arms or, with a label, of labelled rows.
    source: Option<Source>,
    label: Option<String>,
    features: Vec<String>,
    ignore: Vec<String>,
    categorical: Vec<String>,
    skip_incomplete: bool,
    policies: Option<Vec<String>>,
    rounds: Option<usize>,
    runs: Option<usize>,
    batch: usize,
    seed: u64,
    threads: usize,
}

impl Plan {
    fn simulation(self, table: Option<Input>) -> pgts_eval::Result<Simulation> {
        let mut selection = Selection::default();
        selection.features = self.features;
        selection.ignore = self.ignore;
        selection.categorical = self.categorical;
        selection.skip_incomplete = self.skip_incomplete;
        let scenario = match (table, self.label) {
            (Some(table), Some(label)) => Scenario::from_labelled_table(&table, &label, &selection),
            (Some(table), None) => Scenario::from_table_of_arms(&table, &selection),
            (None, _) => Scenario::named(&self.scenario),
        };
        let mut simulation = Simulation::new(scenario?).batch(self.batch).seed(self.seed);
        if let Some(policies) = self.policies {
            let policies = policies.iter().map(|text| text.parse::<PolicySpec>());
            simulation = simulation.policies(policies.collect::<Result<Vec<_>, _>>()?);
        }
        if let Some(rounds) = self.rounds {
            simulation = simulation.rounds(rounds);
        }
        if let Some(runs) = self.runs {
            simulation = simulation.runs(runs);
        }
        Ok(simulation)
    }
}

#[derive(IntoPyObject)]
struct Policy {
    name: String,
    regret_mean: f64,
    regret_se: f64,
    seconds: f64,
    regrets: Vec<f64>,
    curve: Vec<(f64, f64)>,
    plays: Vec<f64>,
}

impl From<SimulatedPolicy> for Policy {
    fn from(policy: SimulatedPolicy) -> Self {
        Self {
            name: policy.name,
            regret_mean: policy.regret_mean,
            regret_se: policy.regret_se,
            seconds: policy.seconds,
            regrets: policy.regrets,
            curve: policy.curve,
            plays: policy.plays,
        }
    }
}

#[derive(IntoPyObject)]
pub struct Simulated {
    description: String,
    table: Vec<Vec<String>>,
    report: String,
    scenario: String,
    rounds: usize,
    runs: usize,
    batch: usize,
    seed: u64,
    checkpoints: Vec<usize>,
    policies: Vec<Policy>,
}

impl From<Outcome> for Simulated {
    fn from(outcome: Outcome) -> Self {
        Self {
            description: outcome.description(),
            table: cells(&outcome.table()),
            report: outcome.report().to_string(),
            scenario: outcome.scenario,
            rounds: outcome.rounds,
            runs: outcome.runs,
            batch: outcome.batch,
            seed: outcome.seed,
            checkpoints: outcome.checkpoints,
            policies: outcome.policies.into_iter().map(Policy::from).collect(),
        }
    }
}

/// The header and then the rows, as `pgts._display.Table` takes them.
pub fn cells(grid: &Grid) -> Vec<Vec<String>> {
    let mut cells = vec![grid.header().map(String::from).collect()];
    cells.extend(grid.rows().map(|row| row.map(String::from).collect()));
    cells
}

#[pyfunction]
pub fn simulate(py: Python<'_>, mut plan: Plan) -> PyResult<Simulated> {
    let is_frame = matches!(plan.source, Some(Source::Table(_)));
    let fail = move |mut error| {
        if let Error::Input {
            place: Place::Row(row),
            ..
        } = &mut error
        {
            // A frame's rows count from 0.
            *row -= u64::from(is_frame);
        }
        error.raise()
    };
    let table = plan.source.take().map(Source::input).transpose()?;
    in_parallel(py, plan.threads, move |caller| {
        let run = |simulation: Simulation| simulation.run_with_progress(|_| caller.is_waiting());
        let outcome = plan.simulation(table).and_then(run);
        outcome.map(Simulated::from).map_err(fail)
    })
}
