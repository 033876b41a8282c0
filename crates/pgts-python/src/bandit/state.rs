//! Starting, refreshing, saving and loading a bandit.

use std::path::PathBuf;

use pgts::BanditBuilder;
use pyo3::prelude::*;

use super::Bandit;
use crate::error::Raise;
use crate::settings;

/// `settings` is JSON.
#[pyfunction]
pub fn start(bandit: &Bandit, settings: &str, seed: u64) -> PyResult<()> {
    let builder = BanditBuilder::from(settings::changed(settings)?).seed(seed);
    bandit.start(builder.build().map_err(Raise::raise)?)
}

#[pyfunction]
pub fn resume(py: Python<'_>, bandit: &Bandit, path: PathBuf) -> PyResult<()> {
    let engine = py.detach(|| pgts::Bandit::resume(path));
    bandit.start(engine.map_err(Raise::raise)?)
}

#[pyfunction]
pub fn resume_from_bytes(py: Python<'_>, bandit: &Bandit, data: &[u8]) -> PyResult<()> {
    let engine = py.detach(|| pgts::Bandit::resume_from_bytes(data));
    bandit.start(engine.map_err(Raise::raise)?)
}

#[pyfunction]
pub fn save(py: Python<'_>, bandit: &Bandit, path: PathBuf) -> PyResult<()> {
    bandit.without_gil(py, |engine| engine.save(path))
}

#[pyfunction]
pub fn to_bytes(py: Python<'_>, bandit: &Bandit) -> PyResult<Vec<u8>> {
    bandit.without_gil(py, |engine| Ok(engine.to_bytes()))
}

#[pyfunction]
pub fn reseed(py: Python<'_>, bandit: &Bandit, seed: u64) -> PyResult<()> {
    bandit.without_gil(py, |engine| {
        engine.reseed(Some(seed));
        Ok(())
    })
}

#[pyfunction]
pub fn refresh(py: Python<'_>, bandit: &Bandit, time: Option<f64>) -> PyResult<()> {
    bandit.update(py, move |engine| {
        let refreshed = time.map_or_else(|| engine.refresh(), |time| engine.refresh_at(time));
        refreshed.map_err(Raise::raise)
    })
}

#[pyfunction]
pub fn retire(py: Python<'_>, bandit: &Bandit, arms: Vec<String>) -> PyResult<()> {
    bandit.update(py, move |engine| {
        let arms: Vec<&str> = arms.iter().map(String::as_str).collect();
        engine.retire(&arms).map_err(Raise::raise)
    })
}

#[pyfunction]
pub fn upgrade(py: Python<'_>, bandit: &Bandit) -> PyResult<()> {
    bandit.update(py, |engine| engine.upgrade().map_err(Raise::raise))
}

/// `changes` is JSON.
#[pyfunction]
pub fn configure(py: Python<'_>, bandit: &Bandit, changes: &str) -> PyResult<()> {
    let changes = settings::by_name(changes)?;
    bandit.without_gil(py, |engine| engine.configure(&changes))?;
    let started = bandit.started()?;
    let needs_time = super::needs_time(&started.engine.settings());
    started
        .needs_time
        .store(needs_time, std::sync::atomic::Ordering::Relaxed);
    Ok(())
}

/// Starts `copy` as the bandit of one of `bandit`'s metrics.
#[pyfunction]
pub fn of_metric(py: Python<'_>, bandit: &Bandit, metric: &str, copy: &Bandit) -> PyResult<()> {
    copy.start(bandit.without_gil(py, |engine| engine.of_metric(metric))?)
}
