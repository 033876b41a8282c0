//! Training on a log that is in parts: each is summarised under one model, and the sum gives the next.

use pgts::Bandit;
use pgts::serving::LogSummary;
use pgts_data::train::Weights;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::reading::Part;
use super::{Reading, run};
use crate::error::Raise;
use crate::work::in_background;

/// `weights` are those that `train` gave for this `share` of the log.
#[pyfunction]
pub fn summarise(
    py: Python<'_>,
    reading: Reading,
    model: Vec<u8>,
    weights: &str,
    share: f64,
) -> PyResult<Part> {
    let log = reading.detach()?;
    let weights: Option<Weights> =
        serde_json::from_str(weights).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    let weights = weights.map(|weights| weights.of_whole(share));
    run(py, 1, move |caller| {
        let model = Bandit::resume_from_bytes(&model)?;
        log.following(&model).with_part(caller, |log| {
            let events = match &weights {
                Some(weights) => weights.observations(log)?,
                None => log.observations()?,
            };
            Ok(model.summarise(&events)?.to_bytes())
        })
    })
}

#[pyfunction]
pub fn merge_summaries(first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    let mut sum = LogSummary::from_bytes(first).map_err(Raise::raise)?;
    let merged = LogSummary::from_bytes(second).and_then(|more| sum.merge(&more));
    merged.map(|()| sum.to_bytes()).map_err(Raise::raise)
}

/// The next model, and the log loss of the one that made the summary.
#[pyfunction]
pub fn with_summary(py: Python<'_>, model: Vec<u8>, summary: Vec<u8>) -> PyResult<(Vec<u8>, f64)> {
    let next = move || -> Result<_, pgts::Error> {
        let summary = LogSummary::from_bytes(&summary)?;
        let next = Bandit::resume_from_bytes(&model)?.with_summary(&summary)?;
        Ok((next.to_bytes(), summary.log_loss()))
    };
    in_background(py, move |_| next().map_err(Raise::raise))
}
