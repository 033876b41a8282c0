//! Training on a log that is in parts: each is summarised under one model, and the sum gives the next.

use pgts::Bandit;
use pgts::serving::LogSummary;
use pyo3::prelude::*;

use super::reading::Part;
use super::{Reading, run};
use crate::error::Raise;
use crate::work::in_background;

#[pyfunction]
pub fn summarise(py: Python<'_>, reading: Reading, model: Vec<u8>) -> PyResult<Part> {
    let log = reading.detach()?;
    run(py, 1, move |caller| {
        let model = Bandit::resume_from_bytes(&model)?;
        log.following(&model).with_part(caller, |log| {
            Ok(model.summarise(&log.observations()?)?.to_bytes())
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
