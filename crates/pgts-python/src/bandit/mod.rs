//! The base class of `pgts.Bandit`. It holds the calls of every round, so that no Python code runs
//! in them, and their comments are Python's docstrings. The subclass wraps the functions beside it.

pub mod batch;
pub mod campaign;
pub mod insight;
pub mod state;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use pgts::serving::{Learning, try_observe};
use pgts::{Arm, Observation, Request, Reward, Settings};
use pgts_client::process_id;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::decision::Decision;
use crate::error::Raise;
use crate::fork::{Pass, settle_before_forks};
use crate::objects::{
    self, Count, Rules, arm_id, arms_or_layout, count, real, seconds, slot_rewards,
};
use crate::work::in_background;

/// Up to this many arms, a decision takes far less time than winning the GIL back can.
pub const QUICK_ARMS: usize = 1024;

struct Started {
    engine: Arc<pgts::Bandit>,
    /// The process whose random stream this is.
    process: AtomicU32,
    needs_time: AtomicBool,
}

fn needs_time(settings: &Settings) -> bool {
    settings.needs_time() || settings.has_periods() || settings.reward_window.is_some()
}

/// A subclass's `__init__` may take any arguments, so the engine comes after `__new__`.
#[pyclass(module = "pgts._native", frozen, subclass)]
pub struct Bandit(OnceLock<Started>);

impl Bandit {
    pub fn start(&self, engine: pgts::Bandit) -> PyResult<()> {
        let (settings, engine) = (engine.settings(), Arc::new(engine));
        if settings.background {
            settle_before_forks(&engine);
        }
        let started = Started {
            engine,
            process: process_id().into(),
            needs_time: needs_time(&settings).into(),
        };
        (self.0.set(started)).map_err(|_| PyRuntimeError::new_err("a bandit starts only once"))
    }

    fn started(&self) -> PyResult<&Started> {
        (self.0.get()).ok_or_else(|| PyRuntimeError::new_err("Bandit.__init__ was not called"))
    }

    /// The first use after a fork starts a new stream. The GIL keeps other threads out until then.
    pub fn engine(&self, _gil: Python<'_>) -> PyResult<&Arc<pgts::Bandit>> {
        let (started, process) = (self.started()?, process_id());
        if started.process.load(Relaxed) != process {
            started.process.store(process, Relaxed);
            started.engine.reseed(None);
        }
        Ok(&started.engine)
    }

    pub fn without_gil<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&pgts::Bandit) -> Result<T, pgts::Error> + Send,
    ) -> PyResult<T> {
        let engine = self.engine(py)?;
        let result = py.detach(|| {
            let _pass = Pass::take();
            call(engine)
        });
        result.map_err(Raise::raise)
    }

    /// An update cannot stop half way, so after Ctrl-C it goes on to its end in the background.
    fn update(
        &self,
        py: Python<'_>,
        change: impl FnOnce(&pgts::Bandit) -> PyResult<()> + Send + 'static,
    ) -> PyResult<()> {
        let engine = Arc::clone(self.engine(py)?);
        let work = |pass: Pass| {
            move |_: &_| {
                let _pass = pass;
                change(&engine)
            }
        };
        in_background(py, work(py.detach(Pass::take)))
    }

    /// Keeps the GIL unless learning would wait for another thread, or refresh.
    fn teach(&self, py: Python<'_>, observations: &[Observation]) -> PyResult<()> {
        match try_observe(self.engine(py)?, observations).map_err(Raise::raise)? {
            Learning::Done => Ok(()),
            Learning::Busy => self.without_gil(py, |engine| engine.observe(observations)),
            Learning::RefreshDue => self.without_gil(py, |engine| {
                engine.settle();
                Ok(())
            }),
        }
    }

    /// What there is to learn from a decision, given one reward or a list of them by slot.
    fn observations(
        &self,
        decision: &pgts::Decision,
        reward: &Bound<'_, PyAny>,
        arm: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Vec<Observation>> {
        let (engine, arm) = (self.engine(reward.py())?, arm.map(arm_id).transpose()?);
        let observations = match slot_rewards(reward, arm.is_some())? {
            Some(rewards) => (rewards
                .iter()
                .try_for_each(|reward| engine.check_reward(reward)))
            .and_then(|()| decision.slot_observations(&rewards)),
            None => {
                let (reward, arm) = (
                    objects::reward(reward)?,
                    arm.as_deref().unwrap_or(decision.arm()),
                );
                (engine.check_reward(&reward)).and_then(|()| decision.observations_of(arm, &reward))
            }
        };
        observations.map_err(Raise::raise)
    }

    /// The time given or else, if this bandit needs one, the wall clock.
    fn time(&self, given: Option<&Bound<'_, PyAny>>) -> PyResult<Option<f64>> {
        if given.is_some() || !self.started()?.needs_time.load(Relaxed) {
            return seconds(given);
        }
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
        Ok(Some(since_epoch.unwrap_or_default().as_secs_f64()))
    }
}

/// A number, or one for each of some metrics.
fn numbers(name: &str, given: &Bound<'_, PyAny>) -> PyResult<Reward> {
    match given.cast::<pyo3::types::PyMapping>().is_ok() {
        true => objects::reward(given),
        false => real(name, given).map(Reward::Number),
    }
}

fn counted(event: Observation, successes: Reward, totals: Option<Reward>) -> PyResult<Observation> {
    let totals: Vec<_> = totals.iter().flat_map(Reward::iter).collect();
    if let Some((name, _)) = totals
        .iter()
        .find(|total| successes.iter().all(|count| count.0 != total.0))
    {
        let name = name.unwrap_or("reward");
        return Err(PyValueError::new_err(format!(
            "total has {name:?}, but successes does not count it"
        )));
    }
    Ok(successes.iter().fold(event, |event, (name, count)| {
        let total = totals
            .iter()
            .find(|total| total.0 == name)
            .map(|total| total.1);
        match (name, total) {
            (Some(name), Some(total)) => event.metric_total(name, count, total),
            (Some(name), None) => event.metric(name, count),
            (None, _) => total
                .into_iter()
                .fold(event.rewarded(&count.into()), Observation::total),
        }
    }))
}

fn timed(request: Request, time: Option<f64>) -> Request {
    time.into_iter().fold(request, Request::time)
}

fn unit_id(given: &Bound<'_, PyAny>) -> PyResult<String> {
    let id = arm_id(given).map(|id| id.to_string());
    id.map_err(|_| PyTypeError::new_err("unit must be a string or an integer"))
}

fn decision<'a>(given: &'a Bound<'_, PyAny>) -> PyResult<&'a pgts::Decision> {
    match given.cast_exact::<Decision>() {
        Ok(decision) => Ok(&decision.get().0),
        Err(_) => Err(PyTypeError::new_err(format!(
            "decision must be a Decision, not {}",
            given.get_type().name()?
        ))),
    }
}

#[pymethods]
impl Bandit {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self(OnceLock::new())
    }

    /// Decide what to show. This changes nothing but the random stream.
    ///
    /// A number is a numeric feature in any unit, a string or a boolean is a category, a list of
    /// strings is a set of categories, a list or array of numbers is a vector, and None is absent.
    /// Features are never remembered from one call to the next.
    ///
    /// Args:
    ///     arms: A list of ids, a mapping from id to features, a frame with a column "arm", or a
    ///         `Catalog`. An integer id means its digits. Or a `Layout`.
    ///     context: The features of the visitor or the page.
    ///     k: The number of slots in the decision's `ranking`, which is shorter if arms run out.
    ///     distinct: A feature of the arms that no two slots may share.
    ///     values: What a success is worth for each arm. Arms are ranked by rate times value.
    ///     prices: What showing some of the arms is known to cost. It is taken off that.
    ///     time: Seconds since 1970, or a datetime. A bandit that forgets by time, or that has a
    ///         `reward_window`, reads the clock if there is none.
    ///     min_share, max_share: Bounds on the probability of some of the arms, by their ids.
    #[pyo3(
        signature = (arms, context=None, *, k=Count::Known(1), distinct=None, values=None, prices=None, time=None, min_share=None, max_share=None),
        text_signature = "($self, arms, context=None, *, k=1, distinct=None, values=None, prices=None, time=None, min_share=None, max_share=None)"
    )]
    #[expect(clippy::too_many_arguments)]
    fn choose<'py>(
        &self,
        arms: &Bound<'py, PyAny>,
        context: Option<&Bound<'py, PyAny>>,
        k: Count<'py>,
        distinct: Option<&str>,
        values: Option<&Bound<'py, PyAny>>,
        prices: Option<&Bound<'py, PyAny>>,
        time: Option<&Bound<'py, PyAny>>,
        min_share: Option<&Bound<'py, PyAny>>,
        max_share: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Decision> {
        let rules = Rules::new(values, min_share, max_share).prices(prices);
        let request = distinct
            .into_iter()
            .fold(arms_or_layout(arms, rules, false)?, Request::distinct);
        let request = request
            .context(objects::features(context)?)
            .top(count("k", k)?);
        let request = timed(request, self.time(time)?);
        let decision = if request.scored() <= QUICK_ARMS {
            (self.engine(arms.py())?.choose(&request)).map_err(Raise::raise)
        } else {
            self.without_gil(arms.py(), |engine| engine.choose(&request))
        };
        decision.map(Decision)
    }

    /// Learn that the decision's arm earned `reward`, and any other slot nothing.
    ///
    /// A reward is from 0 to 1 or, with `outcome="amount"`, any amount. With `metrics` it maps
    /// their names to values, and one that is left out is 0. With a ranking,
    /// give a list with a reward for each slot, or name in `arm` the one arm that earned it.
    /// The bandit learns each time this is called, and
    /// refreshes when that is due. Learn the decisions that got no click too.
    #[pyo3(signature = (decision, reward, arm=None))]
    fn learn(
        &self,
        decision: &Bound<'_, PyAny>,
        reward: &Bound<'_, PyAny>,
        arm: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let (py, decision) = (decision.py(), self::decision(decision)?);
        self.teach(py, &self.observations(decision, reward, arm)?)
    }

    /// Learn what came of showing an arm, whoever chose it: one event, or counts of many alike.
    ///
    /// With `outcome="amount"`, one event's `successes` is its amount. For counts, `successes` is
    /// the number of rewards other than 0, and `total` is their sum. With `metrics`, both map their
    /// names to such numbers. `slot` is the arm's place in a ranking, counted from 0. `propensity`
    /// is the probability that the arm had, and `unit` is the visitor's id. `compare` uses both.
    #[pyo3(
        signature = (arm, features=None, context=None, *, successes, trials=None, slot=Count::Known(0), time=None, total=None, propensity=None, unit=None),
        text_signature = "($self, arm, features=None, context=None, *, successes, trials=1, slot=0, time=None, total=None, propensity=None, unit=None)"
    )]
    #[expect(clippy::too_many_arguments)]
    fn observe<'py>(
        &self,
        arm: &Bound<'py, PyAny>,
        features: Option<&Bound<'py, PyAny>>,
        context: Option<&Bound<'py, PyAny>>,
        successes: &Bound<'py, PyAny>,
        trials: Option<&Bound<'py, PyAny>>,
        slot: Count<'py>,
        time: Option<&Bound<'py, PyAny>>,
        total: Option<&Bound<'py, PyAny>>,
        propensity: Option<&Bound<'py, PyAny>>,
        unit: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let shown = Arm::new(arm_id(arm)?).with_features(objects::features(features)?);
        let trials = trials.map_or(Ok(1.0), |trials| real("trials", trials))?;
        let observation = Observation::new(shown, 0.0, trials)
            .context(objects::features(context)?)
            .slot(count("slot", slot)?);
        let totals = total.map(|total| numbers("total", total)).transpose()?;
        let observation = counted(observation, numbers("successes", successes)?, totals)?;
        let observation = (self.time(time)?.into_iter()).fold(observation, Observation::time);
        let propensity = propensity
            .map(|given| real("propensity", given))
            .transpose()?;
        let observation = (propensity.into_iter()).fold(observation, Observation::propensity);
        let unit = unit.map(unit_id).transpose()?;
        let observation = (unit.as_deref().into_iter()).fold(observation, Observation::unit);
        self.teach(arm.py(), &[observation])
    }

    /// Open the decision's `reward_window`. If no reward comes within it, that is learnt as 0.
    ///
    /// The decision teaches from now on, by how much of its chance of a reward has passed. Report
    /// its reward with `reward`, and do not `learn` it as well.
    fn shown(&self, decision: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, decision) = (decision.py(), self::decision(decision)?);
        self.without_gil(py, |engine| engine.shown(decision))
    }

    /// Report the reward of a decision that was `shown`.
    ///
    /// Args:
    ///     id: The decision's id.
    ///     reward: As for `learn`. Metrics may come in separate calls, and each one's first counts.
    ///     time: When the reward came, by the same clock as the decision's time. By default, now.
    ///     arm: The arm that earned it, if that was not the first of a ranking.
    ///
    /// Returns:
    ///     "accepted", "duplicate" if the decision already has a reward, "late" if it is not
    ///     waiting for one, or "early" if `time` is over ten seconds before the decision's.
    #[pyo3(signature = (id, reward, time=None, *, arm=None))]
    fn reward(
        &self,
        id: &str,
        reward: &Bound<'_, PyAny>,
        time: Option<&Bound<'_, PyAny>>,
        arm: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<&'static str> {
        let (py, time, arm) = (reward.py(), self.time(time)?, arm.map(arm_id).transpose()?);
        let reward = objects::reward(reward)?;
        let receipt = self.without_gil(py, |engine| {
            engine.reward_metrics(id, arm.as_deref(), &reward, time)
        });
        receipt.map(|receipt| receipt.as_str())
    }
}
