//! Replay, evaluation and training from logs. Models come and go as the bytes of their files, so
//! these long calls hold no bandit's lock.

pub mod evaluate;
mod reading;
pub mod summary;

use pgts::Bandit;
use pgts_data::logs::parse_span;
use pgts_eval::inspect::Inspector;
use pgts_eval::replay::Replay;
use pgts_report::Grid;
use pyo3::prelude::*;

use self::reading::Reading;
use crate::error::Raise;
use crate::work::{Caller, in_background, in_parallel};

/// A result as `--json` gives it, its description, its table and its report.
pub type Shown = (String, String, Vec<Vec<String>>, String);

pub fn shown(
    result: &impl serde::Serialize,
    description: String,
    table: &Grid,
    report: impl ToString,
) -> Shown {
    let mut cells = vec![table.header().map(String::from).collect()];
    cells.extend(table.rows().map(|row| row.map(String::from).collect()));
    (crate::json(result), description, cells, report.to_string())
}

fn run<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    job: impl FnOnce(&Caller) -> pgts_data::Result<T> + Send + 'static,
) -> PyResult<T> {
    in_parallel(py, threads, move |caller| job(caller).map_err(Raise::raise))
}

#[pyfunction]
pub fn replay(
    py: Python<'_>,
    reading: Reading,
    policies: Vec<String>,
    batch: String,
    min_propensity: f64,
    seed: u64,
    threads: usize,
) -> PyResult<Shown> {
    let log = reading.detach()?;
    run(py, threads, move |caller| {
        let policies = policies.iter().map(|text| text.parse());
        let replay = Replay::new()
            .policies(policies.collect::<Result<Vec<_>, _>>()?)
            .batch(parse_span(&batch)?)
            .min_propensity(min_propensity)
            .seed(seed);
        let found = replay.run_with_progress(&log.open(caller)?, |_| caller.is_waiting())?;
        Ok(shown(
            &found,
            found
                .policies
                .iter()
                .fold(found.description(), |text, one| {
                    text + " " + &one.conclusion
                }),
            &found.table(),
            found.report(),
        ))
    })
}

/// The new model, warnings, and the JSON of the weights that it needed.
#[pyfunction]
pub fn train(
    py: Python<'_>,
    reading: Reading,
    start: Vec<u8>,
    seed: u64,
) -> PyResult<(Vec<u8>, Vec<String>, String)> {
    let log = reading.detach()?;
    let job = move |caller: &Caller| -> pgts_data::Result<_> {
        let start = Bandit::resume_from_bytes(&start)?;
        start.reseed(Some(seed));
        let (model, outcome) = log.following(&start).train(&start, caller)?;
        let weights = serde_json::json!(outcome.weights).to_string();
        Ok((model.to_bytes(), outcome.warnings, weights))
    };
    // Inside a rayon pool, a refresh would keep to one thread.
    in_background(py, move |caller| job(caller).map_err(Raise::raise))
}

#[pyfunction]
pub fn inspect(
    py: Python<'_>,
    model: Vec<u8>,
    control: Option<String>,
    prices: Vec<(String, f64)>,
) -> PyResult<Shown> {
    run(py, 0, move |_| {
        let inspector = control.iter().fold(Inspector::new(), Inspector::control);
        let found = inspector
            .prices(prices)
            .run(&Bandit::resume_from_bytes(&model)?)?;
        let table = found.arms_table(usize::MAX);
        Ok(shown(
            &found,
            format!("{} {}", found.conclusion, found.description()),
            &table,
            found.report("the model"),
        ))
    })
}
