//! `pgts.Decision` and `pgts.Slot`. Their comments are Python's docstrings.

use std::hash::{DefaultHasher, Hash, Hasher};

use pgts::Arm;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString, PyType};

use crate::error::Raise;
use crate::objects::{arms_to_dict, to_dict};

/// What was chosen, from what, and with which probabilities.
///
/// It holds all that learning needs, so it can be stored, with `to_json` or `pickle`, and any copy
/// of the bandit can learn it.
#[pyclass(module = "pgts", frozen, eq)]
#[derive(PartialEq)]
pub struct Decision(pub pgts::Decision);

fn by_arm<'py>(py: Python<'py>, arms: &[Arm], slot: &pgts::Slot) -> PyResult<Bound<'py, PyDict>> {
    let probabilities = PyDict::new(py);
    if slot.probabilities().is_empty() {
        probabilities.set_item(slot.arm(), slot.propensity())?;
    }
    for (arm, probability) in arms.iter().zip(slot.probabilities()) {
        probabilities.set_item(arm.id(), probability)?;
    }
    Ok(probabilities)
}

fn describe(py: Python<'_>, slot: &pgts::Slot) -> PyResult<String> {
    let arm = PyString::new(py, slot.arm()).repr()?;
    Ok(format!("arm={arm}, propensity={:?}", slot.propensity()))
}

#[pymethods]
impl Decision {
    /// The id of the arm to show, in the first slot.
    #[getter]
    fn arm(&self) -> &str {
        self.0.arm()
    }

    /// The exact probability that this arm had of being chosen.
    #[getter]
    fn propensity(&self) -> f64 {
        self.0.propensity()
    }

    /// That probability for every arm, by its id. For a `Layout`, only that of the page.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        by_arm(py, self.0.arms(), &self.0.ranking()[0])
    }

    /// The slots, best first. There is one unless `k` asked for more.
    #[getter]
    fn ranking(this: &Bound<'_, Self>) -> Vec<Slot> {
        let slot = |index| Slot {
            decision: this.clone().unbind(),
            index,
        };
        (0..this.get().0.ranking().len()).map(slot).collect()
    }

    /// For a `Layout`, the option to show for each factor. Otherwise it is empty.
    #[getter]
    fn options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.options().into_py_dict(py)
    }

    /// For a `Layout`, the exact probability that each option had, by factor.
    #[getter]
    fn option_probabilities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let factors = PyDict::new(py);
        for (name, ids, chances) in self
            .0
            .option_probabilities()
            .iter()
            .flat_map(|all| all.iter())
        {
            factors.set_item(
                name,
                ids.iter().map(|id| &**id).zip(chances).into_py_dict(py)?,
            )?;
        }
        Ok(factors)
    }

    /// The text by which a reward finds this decision.
    #[getter]
    fn id(&self) -> &str {
        self.0.id()
    }

    /// Seconds since 1970: as given, or else by the clock if the bandit forgets by time, or None.
    #[getter]
    fn time(&self) -> Option<f64> {
        self.0.time()
    }

    /// From a client: "baseline" if the decision was held out, and otherwise "bandit".
    #[getter]
    fn group(&self) -> Option<&str> {
        self.0.group().map(|group| match group {
            pgts::Group::Baseline => "baseline",
            _ => "bandit",
        })
    }

    /// The version of the pool that decided. It rises with every refresh.
    #[getter]
    fn model_version(&self) -> u64 {
        self.0.model_version()
    }

    /// The context as given, with every number as a float.
    #[getter]
    fn context<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        to_dict(py, self.0.context())
    }

    /// The features of each arm on offer, by its id.
    #[getter]
    fn arms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        arms_to_dict(py, self.0.arms())
    }

    /// The value of each arm that was given one, by its id.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let values = PyDict::new(py);
        for arm in self.0.arms().iter().filter(|arm| arm.value().is_some()) {
            values.set_item(arm.id(), arm.value())?;
        }
        Ok(values)
    }

    /// The decision as one line of JSON, the same as in Rust.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Reads what `to_json` wrote.
    #[classmethod]
    fn from_json(_class: &Bound<'_, PyType>, text: &str) -> PyResult<Self> {
        let decision = pgts::Decision::from_json(text);
        decision.map(Self).map_err(Raise::raise)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        let from_json = py.get_type::<Self>().getattr("from_json")?;
        Ok((from_json, (self.to_json(),)))
    }

    /// What a pickled slot calls.
    fn _slot(this: &Bound<'_, Self>, index: usize) -> PyResult<Slot> {
        let slot = Self::ranking(this).into_iter().nth(index);
        slot.ok_or_else(|| PyValueError::new_err(format!("there is no slot {index}")))
    }

    fn __hash__(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.id().hash(&mut hasher);
        hasher.finish()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let first = describe(py, &self.0.ranking()[0])?;
        let ranking = match self.0.ranking() {
            [_] => String::new(),
            slots => {
                let arms: Vec<&str> = slots.iter().map(pgts::Slot::arm).collect();
                format!(", ranking={}", arms.into_pyobject(py)?.repr()?)
            }
        };
        let version = self.model_version();
        Ok(format!(
            "Decision({first}{ranking}, model_version={version})"
        ))
    }
}

/// One place in a decision's ranking.
#[pyclass(module = "pgts", frozen, eq)]
pub struct Slot {
    decision: Py<Decision>,
    index: usize,
}

impl Slot {
    fn slot(&self) -> &pgts::Slot {
        &self.decision.get().0.ranking()[self.index]
    }
}

impl PartialEq for Slot {
    fn eq(&self, other: &Self) -> bool {
        self.slot() == other.slot()
    }
}

#[pymethods]
impl Slot {
    /// The id of the arm to show here.
    #[getter]
    fn arm(&self) -> &str {
        self.slot().arm()
    }

    /// The exact probability that this arm had of getting this slot.
    #[getter]
    fn propensity(&self) -> f64 {
        self.slot().propensity()
    }

    /// That probability given the slots above. The product over the slots is the probability of
    /// the whole ranking. A decision of one slot has None.
    #[getter]
    fn conditional(&self) -> Option<f64> {
        self.slot().conditional()
    }

    /// Every arm's probability of getting this slot, by its id.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        by_arm(py, self.decision.get().0.arms(), self.slot())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (usize,))> {
        Ok((self.decision.bind(py).getattr("_slot")?, (self.index,)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("Slot({})", describe(py, self.slot())?))
    }
}
