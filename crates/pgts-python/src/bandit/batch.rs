//! Choosing and learning for many rows in one call. The arguments are those of `pgts._batches`.

use numpy::PyReadonlyArray1;
use pgts::{Arm, Error, Observation, Request};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Bandit, timed};
use crate::decision::Decision;
use crate::error::{Raise, check_rows, in_row};
use crate::fork::Pass;
use crate::frame::{Column, Frame, numbers};
use crate::objects::{Rules, arm_id, offer};
use crate::work::in_steps;

type Numbers<'py> = PyReadonlyArray1<'py, f64>;

/// Rows to prepare in one step.
const STEP: usize = 1024;

/// Each row's time, or else `now` for all.
fn times(given: Option<Numbers<'_>>, rows: usize, now: Option<f64>) -> PyResult<Vec<Option<f64>>> {
    Ok(match given {
        Some(times) => numbers("time", &times, rows)?
            .into_iter()
            .map(Some)
            .collect(),
        None => vec![now; rows],
    })
}

#[derive(FromPyObject)]
pub struct Contexts<'py> {
    rows: usize,
    context: Vec<Column<'py>>,
    time: Option<Numbers<'py>>,
}

impl Contexts<'_> {
    pub fn choose(
        self,
        py: Python<'_>,
        engine: &pgts::Bandit,
        request: &Request,
        now: Option<f64>,
    ) -> PyResult<Vec<Decision>> {
        let contexts = Frame::new(self.context, self.rows)?;
        let mut rows = times(self.time, self.rows, now)?.into_iter().enumerate();
        let mut decisions = Vec::with_capacity(self.rows);
        in_steps(py, || {
            let Some((row, time)) = rows.next() else {
                return Ok(false);
            };
            let request = timed(request.clone().context(contexts.features(row)), time);
            let _pass = Pass::take();
            let decision = engine.choose(&request);
            decisions.push(Decision(decision.map_err(|cause| in_row(row, &cause))?));
            Ok(true)
        })?;
        Ok(decisions)
    }
}

/// Observations, each with the row that it came from.
#[derive(Default)]
pub struct Batch {
    observations: Vec<Observation>,
    rows: Vec<usize>,
}

impl Batch {
    fn gather<Row: IntoIterator<Item = Observation>>(
        py: Python<'_>,
        rows: usize,
        read: impl Fn(usize) -> PyResult<Row> + Sync,
    ) -> PyResult<Self> {
        let (mut batch, mut rows) = (Self::default(), 0..rows);
        in_steps(py, || {
            for row in rows.by_ref().take(STEP) {
                batch.observations.extend(read(row)?);
                batch.rows.resize(batch.observations.len(), row);
            }
            Ok(!rows.is_empty())
        })?;
        Ok(batch)
    }

    pub fn teach(&self, engine: &pgts::Bandit) -> PyResult<()> {
        let learnt = engine.observe(&self.observations);
        learnt.map_err(|error| match error {
            Error::Observation { index, cause, .. } => in_row(self.rows[index], &cause),
            other => other.raise(),
        })
    }
}

#[derive(FromPyObject)]
pub struct Rewards<'py> {
    decisions: Vec<Py<Decision>>,
    rewards: Numbers<'py>,
    arms: Vec<Option<String>>,
}

impl Rewards<'_> {
    pub fn observations(self, py: Python<'_>) -> PyResult<Batch> {
        let (decisions, arms) = (self.decisions, self.arms);
        let rewards = numbers("rewards", &self.rewards, decisions.len())?;
        check_rows("arms", arms.len(), decisions.len())?;
        Batch::gather(py, decisions.len(), |row| {
            let decision = &decisions[row].get().0;
            let arm = arms[row].as_deref().unwrap_or(decision.arm());
            let observations = decision.observations(arm, rewards[row]);
            observations.map_err(|cause| in_row(row, &cause))
        })
    }
}

#[derive(FromPyObject)]
pub struct Log<'py> {
    rows: usize,
    arm: Column<'py>,
    successes: Numbers<'py>,
    trials: Numbers<'py>,
    slot: Numbers<'py>,
    time: Option<Numbers<'py>>,
    context: Vec<Column<'py>>,
    features: Vec<Column<'py>>,
}

impl Log<'_> {
    pub fn observations(self, py: Python<'_>, now: Option<f64>) -> PyResult<Batch> {
        let rows = self.rows;
        let ids = self
            .arm
            .levels
            .iter()
            .flatten()
            .map(|id| arm_id(id).map(Arm::new));
        let arms: Vec<Arm> = ids.collect::<PyResult<_>>()?;
        let codes = numbers("arm", &self.arm.values, rows)?;
        let successes = numbers("successes", &self.successes, rows)?;
        let trials = numbers("trials", &self.trials, rows)?;
        let slots = numbers("slot", &self.slot, rows)?;
        let times = times(self.time, rows, now)?;
        let contexts = Frame::new(self.context, rows)?;
        let features = Frame::new(self.features, rows)?;
        Batch::gather(py, rows, |row| {
            let arm = arms.get(codes[row] as usize).filter(|_| codes[row] >= 0.0);
            let arm = arm.ok_or_else(|| PyValueError::new_err(format!("row {row} has no arm")))?;
            let arm = arm.clone().with_features(features.features(row));
            let observation = Observation::new(arm, successes[row], trials[row])
                .context(contexts.features(row))
                .slot(slots[row] as usize);
            Ok([times[row].into_iter().fold(observation, Observation::time)])
        })
    }
}

type Given<'py> = Option<Bound<'py, PyAny>>;

/// `rules` are the arms' values, least shares and greatest shares.
#[pyfunction]
pub fn choose_batch<'py>(
    bandit: &Bandit,
    arms: &Bound<'py, PyAny>,
    rules: (Given<'py>, Given<'py>, Given<'py>),
    k: usize,
    contexts: Contexts<'py>,
) -> PyResult<Vec<Decision>> {
    let rules = Rules::new(rules.0.as_ref(), rules.1.as_ref(), rules.2.as_ref());
    let (py, request) = (arms.py(), offer(arms, rules)?.top(k));
    contexts.choose(py, bandit.engine(py)?, &request, bandit.time(None)?)
}

#[pyfunction]
pub fn learn_batch(py: Python<'_>, bandit: &Bandit, rewards: Rewards<'_>) -> PyResult<()> {
    let batch = rewards.observations(py)?;
    bandit.update(py, move |engine| batch.teach(engine))
}

#[pyfunction]
pub fn observe_batch(py: Python<'_>, bandit: &Bandit, log: Log<'_>) -> PyResult<()> {
    let batch = log.observations(py, bandit.time(None)?)?;
    bandit.update(py, move |engine| batch.teach(engine))
}
