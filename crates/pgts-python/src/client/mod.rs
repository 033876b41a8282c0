//! The base class of `pgts.Client`. Its comments are Python's docstrings.

#[cfg(unix)]
mod termination;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pgts_client::{Question, Reward, Track};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::bandit::QUICK_ARMS;
use crate::decision::Decision;
use crate::error::Raise;
use crate::objects::{self, Catalog, Count, Rules, arm_id, count, package, seconds};

/// `pgts._client.Connection`.
#[derive(FromPyObject)]
pub struct Connection {
    url: String,
    bandit: String,
    key: Option<String>,
    poll: f64,
    timeout: f64,
    max_queue: usize,
    has_spool: bool,
    spool: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

fn duration(name: &str, seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| PyValueError::new_err(format!("{name} is {seconds}, but must be 0 or more")))
}

/// Called on a thread of the client's.
fn log(warning: &str) {
    Python::try_attach(|py| {
        if let Err(cause) = package!(py, "_client", "log", (warning,)) {
            cause.write_unraisable(py, None);
        }
    });
}

#[pyclass(module = "pgts._native", frozen, subclass)]
pub struct Client(OnceLock<Arc<pgts_client::Client>>);

impl Client {
    fn get(&self) -> PyResult<&pgts_client::Client> {
        let unmade = || PyRuntimeError::new_err("Client.__init__ was not called");
        Ok(self.0.get().ok_or_else(unmade)?)
    }

    /// The client, for a call that queues an event.
    fn for_queueing(&self) -> PyResult<&pgts_client::Client> {
        #[cfg(unix)]
        termination::prepare()?;
        self.get()
    }

    fn question(
        &self,
        py: Python<'_>,
        arms: Option<&Bound<'_, PyAny>>,
        rules: Rules<'_, '_>,
    ) -> PyResult<Question> {
        let Some(arms) = arms else {
            return match (!rules.are_none())
                .then(|| self.catalog(py))
                .transpose()?
                .flatten()
            {
                Some(Catalog(catalog)) => {
                    let ids = catalog.arms().iter().map(|arm| pgts::Arm::new(arm.id()));
                    Ok(Question::new(rules.apply(&Vec::from_iter(ids))?).by_name())
                }
                None => Ok(Question::catalog()),
            };
        };
        let request = objects::arms_or_layout(arms, rules, true)?;
        let is_described = arms.is_exact_instance_of::<Catalog>()
            || arms.is_exact_instance_of::<PyDict>()
            || request.arms().iter().any(|arm| !arm.features().is_empty())
            || (!arms.is_exact_instance_of::<PyList>()
                && package!(arms.py(), "_frames", "has_names", (arms,))?.is_truthy()?);
        Ok(match is_described {
            true => request.into(),
            false => Question::from(request).by_name(),
        })
    }
}

/// The ids of a baseline's arms, or of its page.
fn baseline_ids(given: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if given.is_instance_of::<pyo3::types::PyString>() {
        return Ok(vec![arm_id(given)?.to_string()]);
    }
    if given.cast::<pyo3::types::PyMapping>().is_err() {
        return package!(given.py(), "_plain", "arm_ids", ("baseline", given))?.extract();
    }
    let options = objects::page_options(given)?;
    Ok(vec![pgts::page::id(
        options
            .iter()
            .map(|(factor, option)| (&**factor, &**option)),
    )])
}

#[pymethods]
impl Client {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self(OnceLock::new())
    }

    /// Decide what to show, in this process, and queue the decision for the server's log.
    ///
    /// Until a first pool has come, it serves the baseline. It waits for the server only on the
    /// first call after the process has been frozen, or idle since a fork, and for at most a second.
    /// It raises ValueError for a decision that the server would not store.
    ///
    /// Args:
    ///     arms: As for `Bandit.choose`. If the server has a catalog, a list of ids takes its
    ///         features from there, and None offers all of it.
    ///     context, k, distinct, values, prices, min_share, max_share: As for `Bandit.choose`.
    ///     baseline: The arm to serve to the held-out group, and when there is no pool. By default
    ///         it is the first. For a ranking it may be a list, and for a `Layout` it maps each
    ///         factor to its option.
    ///     unit: A visitor's id, which keeps that visitor in one group. If the bandit is sticky,
    ///         the visitor gets the decision that this client made for them before.
    ///     defer: Whether the decision counts only once `activate` says that it was shown.
    #[pyo3(
        signature = (arms=None, context=None, *, k=Count::Known(1), distinct=None, values=None, prices=None, min_share=None, max_share=None, baseline=None, unit=None, defer=false),
        text_signature = "($self, arms=None, context=None, *, k=1, distinct=None, values=None, prices=None, min_share=None, max_share=None, baseline=None, unit=None, defer=False)"
    )]
    #[expect(clippy::too_many_arguments)]
    fn choose<'py>(
        &self,
        py: Python<'py>,
        arms: Option<&Bound<'py, PyAny>>,
        context: Option<&Bound<'py, PyAny>>,
        k: Count<'py>,
        distinct: Option<&str>,
        values: Option<&Bound<'py, PyAny>>,
        prices: Option<&Bound<'py, PyAny>>,
        min_share: Option<&Bound<'py, PyAny>>,
        max_share: Option<&Bound<'py, PyAny>>,
        baseline: Option<&Bound<'py, PyAny>>,
        unit: Option<&Bound<'py, PyAny>>,
        defer: bool,
    ) -> PyResult<Decision> {
        let question = self.question(
            py,
            arms,
            Rules::new(values, min_share, max_share).prices(prices),
        )?;
        let question = question.context(objects::read_features(context, true)?);
        let mut question = question.top(count("k", k)?).defer(defer);
        if let Some(baseline) = baseline {
            question = question.baseline_ranking(baseline_ids(baseline)?);
        }
        question = distinct.into_iter().fold(question, Question::distinct);
        if let Some(unit) = unit {
            question = question.unit(objects::id("unit", unit)?);
        }
        let client = self.for_queueing()?;
        let decision = match arms {
            Some(arms)
                if arms.len().is_ok_and(|count| count <= QUICK_ARMS) && !client.is_behind() =>
            {
                client.choose(question)
            }
            _ => py.detach(|| client.choose(question)),
        };
        decision.map(Decision).map_err(Raise::raise)
    }

    /// Queue a reward for the decision with this id, which any process may have made.
    ///
    /// Args:
    ///     reward: As for `Bandit.learn`, so it may be a list by slot.
    ///     time: When it was earned: seconds since 1970, or a datetime. By default, now.
    ///     arm: The arm that earned it, if that was not the first of a ranking.
    ///     reward_id: An id of its own, such as an order's number, so that reporting it twice
    ///         counts once.
    ///
    /// Returns:
    ///     Whether it will be sent. It will not if its decision was dropped, or the queue is full.
    #[pyo3(signature = (id, reward, time=None, *, arm=None, reward_id=None))]
    fn reward(
        &self,
        id: &str,
        reward: &Bound<'_, PyAny>,
        time: Option<&Bound<'_, PyAny>>,
        arm: Option<&Bound<'_, PyAny>>,
        reward_id: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        let client = self.for_queueing()?;
        let reward = match objects::slot_rewards(reward, arm.is_some())? {
            Some(rewards) => Reward::by_slot(id, rewards),
            None => Reward::metrics(id, objects::reward(reward)?),
        };
        let mut reward = seconds(time)?.into_iter().fold(reward, Reward::time);
        if let Some(arm) = arm {
            reward = reward.arm(arm_id(arm)?);
        }
        if let Some(id) = reward_id {
            reward = reward.id(&*objects::id("reward_id", id)?);
        }
        client.reward(reward).map_err(Raise::raise)
    }

    /// Queue something that a visitor did. It rewards the latest decision that the visitor was
    /// shown, in each bandit that lists the event and that the key may use.
    ///
    /// Args:
    ///     unit: The visitor's id.
    ///     event: The event's name, such as "Order Completed".
    ///     properties: A mapping, such as {"revenue": 37.5}.
    ///     time: When it happened: seconds since 1970, or a datetime. By default, now.
    ///     event_id: An id of its own, such as an order's number, so that reporting it twice
    ///         counts once.
    ///
    /// Returns:
    ///     Whether it will be sent. It will not if the queue is full.
    #[pyo3(signature = (unit, event, properties=None, *, time=None, event_id=None))]
    fn track(
        &self,
        unit: &Bound<'_, PyAny>,
        event: &str,
        properties: Option<&Bound<'_, PyAny>>,
        time: Option<&Bound<'_, PyAny>>,
        event_id: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        let (py, mut track) = (unit.py(), Track::new(&*objects::id("unit", unit)?, event));
        if let Some(properties) = properties {
            let json: String =
                package!(py, "_client", "properties_json", (properties,))?.extract()?;
            let all: serde_json::Map<_, _> = serde_json::from_str(&json)
                .map_err(|cause| PyValueError::new_err(format!("properties: {cause}")))?;
            track =
                (all.into_iter()).fold(track, |track, (name, value)| track.property(name, value));
        }
        if let Some(id) = event_id {
            track = track.id(&*objects::id("event_id", id)?);
        }
        let track = seconds(time)?.into_iter().fold(track, Track::time);
        self.for_queueing()?.track(track).map_err(Raise::raise)
    }

    /// Say that the visitor who was known by `anonymous_id` has logged in as `unit`. They keep
    /// their arm, their group and their credit. The result is as for `track`.
    fn identify(&self, unit: &Bound<'_, PyAny>, anonymous_id: &Bound<'_, PyAny>) -> PyResult<bool> {
        let client = self.for_queueing()?;
        let (unit, anonymous) = (
            objects::id("unit", unit)?,
            objects::id("anonymous_id", anonymous_id)?,
        );
        client.identify(&unit, &anonymous).map_err(Raise::raise)
    }

    /// Say that the deferred decision with this id was shown. The result is as for `reward`.
    fn activate(&self, id: &str) -> PyResult<bool> {
        self.for_queueing()?.activate(id).map_err(Raise::raise)
    }

    /// Fetch the pool, the catalog and the settings now, and not at the next poll.
    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        let client = self.get()?;
        py.detach(|| client.sync()).map_err(Raise::raise)
    }

    /// Use another key from now on. What is queued stays queued, and goes with the new key.
    fn set_key(&self, key: &str) -> PyResult<()> {
        self.get()?.set_key(key).map_err(Raise::raise)
    }

    /// The server's catalog, or None if it has none.
    #[getter]
    fn catalog(&self, py: Python<'_>) -> PyResult<Option<Catalog>> {
        let client = self.get()?;
        Ok(py.detach(|| client.catalog()).map(Catalog))
    }

    fn _connect(&self, py: Python<'_>, to: Connection) -> PyResult<()> {
        let builder = pgts_client::Client::builder(to.url, to.bandit)
            .poll(duration("poll", to.poll)?)
            .timeout(duration("timeout", to.timeout)?)
            .max_queue(to.max_queue)
            .log(log);
        let builder = to.key.into_iter().fold(builder, |all, key| all.key(key));
        let builder = match to.spool {
            Some(folder) => builder.spool(folder),
            None if to.has_spool => builder,
            None => builder.no_spool(),
        };
        let builder = to
            .ca_file
            .into_iter()
            .fold(builder, |all, path| all.ca_file(path));
        let client = Arc::new(py.detach(|| builder.connect()).map_err(Raise::raise)?);
        #[cfg(unix)]
        termination::include(&client);
        (self.0.set(client)).map_err(|_| PyRuntimeError::new_err("a client connects only once"))
    }

    fn _flush(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let timeout = timeout.map(|seconds| duration("timeout", seconds));
        let (client, timeout, mut signals) = (self.get()?, timeout.transpose()?, Ok(()));
        let flushed = py.detach(|| {
            client.flush_while(timeout, || {
                signals = Python::attach(|py| py.check_signals());
                signals.is_ok()
            })
        });
        signals.and(flushed.map_err(Raise::raise))
    }

    /// As JSON.
    fn _status(&self) -> PyResult<String> {
        Ok(crate::json(&self.get()?.status().map_err(Raise::raise)?))
    }

    fn _new_losses(&self) -> PyResult<Vec<String>> {
        Ok(self.get()?.new_losses())
    }

    /// Whether this call was the one that closed it.
    fn _close(&self, py: Python<'_>) -> bool {
        self.0
            .get()
            .is_some_and(|client| py.detach(|| client.close()))
    }
}
