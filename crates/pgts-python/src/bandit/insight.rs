//! What a bandit reports of itself, as the JSON that `pgts._insight` reads.

use pgts::serving::Snapshot;
use pgts::{KnownFeature, Request};
use pyo3::prelude::*;
use serde_json::{Value, json};

use super::Bandit;
use crate::objects::{Layout, Rules, arms_or_layout, features, offer};

/// The arms, the context, and the arms' values and prices.
type Question<'py> = (
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    Option<Bound<'py, PyAny>>,
    Option<Bound<'py, PyAny>>,
);

fn rules<'a, 'py>((_, _, values, prices): &'a Question<'py>) -> Rules<'a, 'py> {
    Rules::new(values.as_ref(), None, None).prices(prices.as_ref())
}

fn request(question: &Question<'_>) -> PyResult<Request> {
    let offer = offer(&question.0, rules(question))?;
    Ok(offer.context(features(Some(&question.1))?))
}

type Estimate = (String, [f64; 7]);

#[pyfunction]
pub fn predict(bandit: &Bandit, question: Question<'_>, level: f64) -> PyResult<Vec<Estimate>> {
    let request = request(&question)?;
    let estimates =
        bandit.without_gil(question.0.py(), |engine| engine.predict(&request, level))?;
    let fields = |of: pgts::Estimate| {
        let [rate, low, high, best] = [of.rate, of.low, of.high, of.chance_best];
        let numbers = [rate, low, high, best, of.value, of.value_low, of.value_high];
        (of.arm, numbers)
    };
    Ok(estimates.into_iter().map(fields).collect())
}

#[pyfunction]
pub fn compare(
    bandit: &Bandit,
    question: Question<'_>,
    by: Option<&str>,
    metric: Option<&str>,
) -> PyResult<String> {
    let request = match question.0.is_exact_instance_of::<Layout>() {
        true => arms_or_layout(&question.0, rules(&question), false)?
            .context(features(Some(&question.1))?),
        false => request(&question)?,
    };
    let comparison = bandit.without_gil(question.0.py(), |engine| {
        engine.compare_with(&request, by, metric)
    })?;
    Ok(crate::json(&comparison))
}

#[pyfunction]
pub fn explain(bandit: &Bandit, question: Question<'_>) -> PyResult<String> {
    let request = request(&question)?;
    let explanation = bandit.without_gil(question.0.py(), |engine| engine.explain(&request))?;
    Ok(crate::json(&explanation))
}

#[pyfunction]
pub fn explain_decision(bandit: &Bandit, decision: &Bound<'_, PyAny>) -> PyResult<String> {
    let (py, decision) = (decision.py(), super::decision(decision)?);
    let explanation = bandit.without_gil(py, |engine| engine.explain_decision(decision))?;
    Ok(crate::json(&explanation))
}

#[pyfunction]
pub fn settings(py: Python<'_>, bandit: &Bandit) -> PyResult<String> {
    let mut settings = bandit.engine(py)?.settings();
    // Only a server has this setting.
    settings.reward_range = pgts::Settings::default().reward_range;
    Ok(crate::json(&settings))
}

#[pyfunction]
pub fn diagnostics(py: Python<'_>, bandit: &Bandit) -> PyResult<String> {
    let state = bandit.without_gil(py, |engine| Ok(engine.diagnostics()))?;
    let fields = json!({
        "model_version": state.model_version,
        "pending_trials": state.pending_trials,
        "rows": state.rows,
        "folded": state.folded,
        "coefficients": state.coefficients,
        "acceptance": state.acceptance,
        "effective_draws": state.effective_draws,
        "failure": state.failure,
        "unknown_features": state.unknown_features,
        "missing_features": state.missing_features,
        "odd_features": state.odd_features,
        "waiting": state.waiting,
        "delays": state.delays,
        "motion": state.motion,
        "limits": state.limits,
    });
    Ok(fields.to_string())
}

#[pyfunction]
pub fn levels(py: Python<'_>, bandit: &Bandit) -> PyResult<String> {
    bandit.without_gil(py, |engine| Ok(crate::json(&engine.levels())))
}

#[pyfunction]
pub fn totals(py: Python<'_>, bandit: &Bandit) -> PyResult<String> {
    let totals = bandit.without_gil(py, |engine| Ok(engine.totals()))?;
    let known = |features: &[KnownFeature]| -> Value {
        let row = |of: &KnownFeature| json!([of.name, of.categories, of.length]);
        features.iter().map(row).collect()
    };
    let arms = (totals.arms.iter()).map(|of| json!([of.arm, of.trials, of.successes, of.total]));
    let fields = json!({
        "trials": totals.trials,
        "successes": totals.successes,
        "total": totals.total,
        "metrics": totals.metrics,
        "period": totals.period,
        "arms": arms.collect::<Value>(),
        "context_features": known(&totals.context_features),
        "arm_features": known(&totals.arm_features),
    });
    Ok(fields.to_string())
}

/// The features of the context that the pool knows. It does not wait for a refresh.
#[pyfunction]
pub fn context_names(py: Python<'_>, bandit: &Bandit) -> PyResult<Vec<String>> {
    let [context, _] = Snapshot::of(bandit.engine(py)?).features();
    Ok(context.into_iter().map(|feature| feature.name).collect())
}
