//! A bandit's settings, by the core's table of them. They travel as JSON.

use pgts::{SettingKind, Settings};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::Raise;

/// Each setting's name and kind.
#[pyfunction]
pub fn setting_kinds() -> Vec<(&'static str, &'static str)> {
    let kind = |kind| match kind {
        SettingKind::Count { .. } => "count",
        SettingKind::Flag => "flag",
        SettingKind::Choice(_) => "choice",
        SettingKind::Span => "span",
        SettingKind::Duration => "duration",
        SettingKind::Scales => "scales",
        SettingKind::Metrics => "metrics",
        SettingKind::Goal => "goal",
        SettingKind::Limits => "limits",
        _ => "number",
    };
    (Settings::ALL.iter())
        .map(|setting| (setting.name, kind(setting.kind)))
        .collect()
}

#[pyfunction]
pub fn default_settings() -> String {
    crate::json(&Settings::default())
}

/// The default settings with these changes.
pub fn changed(changes: &str) -> PyResult<Settings> {
    Settings::default()
        .with(&by_name(changes)?)
        .map_err(Raise::raise)
}

pub fn by_name(changes: &str) -> PyResult<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_str(changes).map_err(|cause| PyValueError::new_err(cause.to_string()))
}
