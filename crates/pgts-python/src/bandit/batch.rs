//! Choosing and learning for many rows in one call.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pgts::{Arm, Error, Features, Observation, Reward};
use pgts_data::table::Row;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Bandit, timed};
use crate::decision::Decision;
use crate::error::{Raise, check_rows, from_zero, in_row};
use crate::fork::Pass;
use crate::objects::{Rules, arms_or_layout};
use crate::table::{Table, each_row, number};
use crate::work::in_steps;

/// Rows to prepare in one step.
const STEP: usize = 1024;

/// Where the rows' times come from.
enum Times {
    Column(usize),
    Same(Option<f64>),
}

impl Times {
    /// `given` is a column's name, a time or nothing.
    fn new(
        bandit: &Bandit,
        given: Option<&Bound<'_, PyAny>>,
        column: impl Fn(&str) -> PyResult<usize>,
    ) -> PyResult<Self> {
        match given.and_then(|given| given.extract::<&str>().ok()) {
            Some(name) => column(name).map(Self::Column),
            None => bandit.time(given).map(Self::Same),
        }
    }

    fn of(&self, row: Row<'_>) -> PyResult<Option<f64>> {
        match *self {
            Self::Column(column) => row.seconds(column).map(Some).map_err(from_zero),
            Self::Same(time) => Ok(time),
        }
    }
}

type Given<'py> = Option<Bound<'py, PyAny>>;

/// `rules` are the arms' values, least shares, greatest shares and prices.
#[pyfunction]
pub fn choose_batch<'py>(
    bandit: &Bandit,
    arms: &Bound<'py, PyAny>,
    rules: (Given<'py>, Given<'py>, Given<'py>, Given<'py>),
    slots: (usize, Option<String>),
    table: Table,
    context: Vec<String>,
    time: Given<'py>,
) -> PyResult<Vec<Decision>> {
    let rules =
        Rules::new(rules.0.as_ref(), rules.1.as_ref(), rules.2.as_ref()).prices(rules.3.as_ref());
    let (request, engine) = (
        arms_or_layout(arms, rules, false)?.top(slots.0),
        bandit.engine(arms.py())?,
    );
    let request = slots.1.into_iter().fold(request, pgts::Request::distinct);
    let reader = table.reader()?;
    let mut contexts = table.features(&reader, &context)?;
    let times = Times::new(bandit, time.as_ref(), |name| {
        reader.column(name).map_err(from_zero)
    })?;
    let mut decisions = Vec::with_capacity(table.rows);
    each_row(arms.py(), reader, |index, row| {
        let context: Features = contexts.read(row).map_err(from_zero)?;
        let request = timed(request.clone().context(context), times.of(row)?);
        let _pass = Pass::take();
        let decision = engine.choose(&request);
        decisions.push(Decision(decision.map_err(|cause| in_row(index, &cause))?));
        Ok(())
    })?;
    Ok(decisions)
}

/// `row_of` gives the row that an observation came from.
fn teach(
    py: Python<'_>,
    bandit: &Bandit,
    observations: Vec<Observation>,
    row_of: impl Fn(usize) -> usize + Send + 'static,
) -> PyResult<()> {
    bandit.update(py, move |engine| {
        engine.observe(&observations).map_err(|error| match error {
            Error::Observation { index, cause, .. } => in_row(row_of(index), &cause),
            other => other.raise(),
        })
    })
}

#[pyfunction]
pub fn learn_batch(
    py: Python<'_>,
    bandit: &Bandit,
    decisions: Vec<Py<Decision>>,
    rewards: Vec<(Option<String>, PyReadonlyArray1<'_, f64>)>,
    arms: Vec<Option<String>>,
) -> PyResult<()> {
    let (mut columns, settings) = (Vec::new(), bandit.engine(py)?.settings());
    for (metric, values) in rewards {
        check_rows("rewards", values.as_array().len(), decisions.len())?;
        columns.push((metric.map(Arc::<str>::from), values.as_array().to_vec()));
    }
    let reward = |row: usize| match &columns[..] {
        [(None, values)] => Reward::Number(values[row]),
        _ => columns
            .iter()
            .filter_map(|(metric, values)| Some((metric.clone()?, values[row])))
            .collect(),
    };
    check_rows("arms", arms.len(), decisions.len())?;
    let (mut observations, mut rows, mut unread) = (Vec::new(), Vec::new(), 0..decisions.len());
    in_steps(py, || {
        for row in unread.by_ref().take(STEP) {
            let decision = &decisions[row].get().0;
            let arm = arms[row].as_deref().unwrap_or(decision.arm());
            let reward = reward(row);
            let slots = reward
                .check(&settings)
                .and_then(|()| decision.observations_of(arm, &reward));
            observations.extend(slots.map_err(|cause| in_row(row, &cause))?);
            rows.resize(observations.len(), row);
        }
        Ok(!unread.is_empty())
    })?;
    teach(py, bandit, observations, move |index| rows[index])
}

/// Each of `rewards` is a list, by slot.
#[pyfunction]
pub fn learn_slots(
    py: Python<'_>,
    bandit: &Bandit,
    decisions: Vec<Py<Decision>>,
    rewards: Vec<Bound<'_, PyAny>>,
) -> PyResult<()> {
    check_rows("rewards", rewards.len(), decisions.len())?;
    let (mut observations, mut rows) = (Vec::new(), Vec::new());
    for (row, (decision, reward)) in decisions.iter().zip(&rewards).enumerate() {
        py.check_signals()?;
        let slots = bandit.observations(&decision.get().0, reward, None);
        let placed = |cause: PyErr| {
            PyErr::from_type(
                cause.get_type(py),
                format!("row {row}: {}", cause.value(py)),
            )
        };
        observations.extend(slots.map_err(placed)?);
        rows.resize(observations.len(), row);
    }
    teach(py, bandit, observations, move |index| rows[index])
}

/// `pgts._batches.Roles`: the columns of a log.
#[derive(FromPyObject)]
pub struct Roles<'py> {
    arm: String,
    /// The column of each metric, or that of the one reward.
    successes: Vec<(Option<String>, String)>,
    trials: Option<String>,
    total: Option<String>,
    slot: Option<String>,
    time: Given<'py>,
    context: Vec<String>,
    features: Vec<String>,
    propensity: Option<String>,
    unit: Option<String>,
}

#[pyfunction]
pub fn observe_batch(
    py: Python<'_>,
    bandit: &Bandit,
    log: Table,
    roles: Roles<'_>,
) -> PyResult<()> {
    let reader = log.reader()?;
    let column = |name: &str| reader.column(name).map_err(from_zero);
    let optional = |name: &Option<String>| name.as_deref().map(column).transpose();
    let (arm, mut successes) = (column(&roles.arm)?, Vec::new());
    for (metric, name) in &roles.successes {
        successes.push((metric.as_deref().map(Arc::<str>::from), column(name)?));
    }
    let (trials, total) = (optional(&roles.trials)?, optional(&roles.total)?);
    let (slot, times) = (
        optional(&roles.slot)?,
        Times::new(bandit, roles.time.as_ref(), column)?,
    );
    let (propensity, unit) = (optional(&roles.propensity)?, optional(&roles.unit)?);
    let mut contexts = log.features(&reader, &roles.context)?;
    let mut features = log.features(&reader, &roles.features)?;
    let mut observations = Vec::with_capacity(log.rows);
    each_row(py, reader, |index, row| {
        let number = |column| number(row, column);
        let id = row.id(arm).map_err(from_zero)?;
        let id = id.ok_or_else(|| PyValueError::new_err(format!("row {index} has no arm")))?;
        let shown = Arm::new(id).with_features(features.read(row).map_err(from_zero)?);
        let slot = slot.map_or(Ok(0.0), number)?;
        if !(slot >= 0.0 && slot.fract() == 0.0) {
            let message =
                format!("row {index}: the slot is {slot}, but must be a whole number from 0");
            return Err(PyValueError::new_err(message));
        }
        let reward = match &successes[..] {
            &[(None, column)] => Reward::Number(number(column)?),
            named => {
                let named = named
                    .iter()
                    .filter_map(|(metric, column)| Some((metric.clone()?, *column)));
                named
                    .map(|(metric, column)| Ok((metric, number(column)?)))
                    .collect::<PyResult<_>>()?
            }
        };
        let observation = Observation::new(shown, 0.0, trials.map_or(Ok(1.0), number)?)
            .context(contexts.read(row).map_err(from_zero)?)
            .rewarded(&reward)
            .slot(slot as usize);
        let total = total.map(number).transpose()?;
        let observation = total.into_iter().fold(observation, Observation::total);
        let propensity = propensity.map(number).transpose()?;
        let observation = (propensity.into_iter()).fold(observation, Observation::propensity);
        let unit = unit
            .map_or(Ok(None), |unit| row.id(unit))
            .map_err(from_zero)?;
        let observation = (unit.as_deref().into_iter()).fold(observation, Observation::unit);
        observations.push(
            times
                .of(row)?
                .into_iter()
                .fold(observation, Observation::time),
        );
        Ok(())
    })?;
    teach(py, bandit, observations, |index| index)
}
