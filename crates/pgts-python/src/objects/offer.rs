//! Arms in any form, and `pgts.Catalog`, whose comments are Python's docstrings.

use std::sync::Arc;

use pgts::{Arm, Features, Request};
use pgts_decide::schema::check_spelling;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};

use super::reader::{id_of, with_reader};
use super::{arms_to_dict, package, real};
use crate::error::Raise;

fn not_plain(what: &str) -> PyErr {
    PyTypeError::new_err(format!("{what} changed while it was being read"))
}

pub fn features(given: Option<&Bound<'_, PyAny>>) -> PyResult<Features> {
    read_features(given, false)
}

/// If `is_tolerant`, a value that cannot be read is no error until the features are checked.
pub fn read_features(given: Option<&Bound<'_, PyAny>>, is_tolerant: bool) -> PyResult<Features> {
    let Some(given) = given else {
        return Ok(Features::new());
    };
    if let Some(features) = with_reader(|reader| reader.features(given)) {
        return Ok(features);
    }
    let plain = package!(given.py(), "_plain", "plain_features", (given, is_tolerant))?;
    with_reader(|reader| reader.features(&plain)).ok_or_else(|| not_plain("a feature"))
}

/// A string, or the digits of a whole number.
pub fn id(what: &str, given: &Bound<'_, PyAny>) -> PyResult<Arc<str>> {
    if let Some(id) = id_of(given) {
        return Ok(id);
    }
    let plain = package!(given.py(), "_plain", "arm_id", (given, what))?;
    id_of(&plain).ok_or_else(|| not_plain(what))
}

pub fn arm_id(given: &Bound<'_, PyAny>) -> PyResult<Arc<str>> {
    id("an arm's id", given)
}

/// Mappings from an arm's id to its value, its price and the bounds of its share.
#[derive(Clone, Copy, Default)]
pub struct Rules<'a, 'py> {
    values: Option<&'a Bound<'py, PyAny>>,
    min_share: Option<&'a Bound<'py, PyAny>>,
    max_share: Option<&'a Bound<'py, PyAny>>,
    prices: Option<&'a Bound<'py, PyAny>>,
}

impl<'a, 'py> Rules<'a, 'py> {
    pub fn new(
        values: Option<&'a Bound<'py, PyAny>>,
        min_share: Option<&'a Bound<'py, PyAny>>,
        max_share: Option<&'a Bound<'py, PyAny>>,
    ) -> Self {
        Self {
            values,
            min_share,
            max_share,
            prices: None,
        }
    }

    pub fn prices(self, prices: Option<&'a Bound<'py, PyAny>>) -> Self {
        Self { prices, ..self }
    }

    pub fn are_none(self) -> bool {
        self.values
            .or(self.min_share)
            .or(self.max_share)
            .or(self.prices)
            .is_none()
    }

    pub fn apply(self, arms: &[Arm]) -> PyResult<Arc<[Arm]>> {
        let mut arms = arms.to_vec();
        type Setter = fn(Arm, f64) -> Arm;
        let rules: [(_, _, Setter); 4] = [
            ("prices", self.prices, Arm::with_price),
            ("values", self.values, Arm::with_value),
            ("min_share", self.min_share, Arm::with_min_share),
            ("max_share", self.max_share, Arm::with_max_share),
        ];
        for (name, given, set) in rules {
            let Some(given) = given else { continue };
            let numbers = package!(given.py(), "_plain", "by_arm", (name, given))?;
            let numbers = numbers.cast_into::<PyDict>()?;
            let mut used = 0;
            for arm in &mut arms {
                match numbers.get_item(arm.id())? {
                    Some(number) => {
                        *arm = set(arm.clone(), real(name, &number)?);
                        used += 1;
                    }
                    // An arm left out would be worth 1, which among bids is never what was meant.
                    None if name == "values" => {
                        let message = format!("the value of arm {:?} is not in values", arm.id());
                        return Err(PyValueError::new_err(message));
                    }
                    None => {}
                }
            }
            if used < numbers.len().min(arms.len()) {
                let keys: Vec<String> = numbers.keys().extract()?;
                let lacks = |arm: &Arm| !numbers.contains(arm.id()).unwrap_or(true);
                check_spelling(name, keys.iter().map(String::as_str), &arms, lacks)
                    .map_err(Raise::raise)?;
            }
        }
        Ok(arms.into())
    }
}

/// A request for these arms, with no context yet.
pub fn offer(given: &Bound<'_, PyAny>, rules: Rules<'_, '_>) -> PyResult<Request> {
    read_offer(given, rules, false)
}

/// `is_tolerant` is as for [`read_features`].
pub fn read_offer(
    given: &Bound<'_, PyAny>,
    rules: Rules<'_, '_>,
    is_tolerant: bool,
) -> PyResult<Request> {
    let offer = if let Ok(catalog) = given.cast_exact::<Catalog>() {
        Request::from(&catalog.get().0)
    } else if let Some(offer) = with_reader(|reader| reader.arms(given)) {
        offer
    } else {
        let plain = package!(given.py(), "_batches", "offered", (given, is_tolerant))?;
        with_reader(|reader| reader.arms(&plain)).ok_or_else(|| not_plain("an arm"))?
    };
    if rules.are_none() {
        return Ok(offer);
    }
    rules.apply(offer.arms()).map(Request::new)
}

/// Arms and their features, checked and encoded once, to be offered many times.
///
/// Pass a catalog, or a part of it from `select`, wherever arms are taken. It never changes, and
/// any number of bandits and threads may share it.
///
/// Args:
///     arms: A list of ids, a mapping from id to features, or a frame with a column "arm".
///     values, prices, min_share, max_share: As for `Bandit.choose`.
#[pyclass(module = "pgts", frozen)]
pub struct Catalog(pub pgts::Catalog);

#[pymethods]
impl Catalog {
    #[new]
    #[pyo3(signature = (arms, *, values=None, prices=None, min_share=None, max_share=None))]
    fn new<'py>(
        arms: &Bound<'py, PyAny>,
        values: Option<&Bound<'py, PyAny>>,
        prices: Option<&Bound<'py, PyAny>>,
        min_share: Option<&Bound<'py, PyAny>>,
        max_share: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let rules = Rules::new(values, min_share, max_share).prices(prices);
        let arms = offer(arms, rules)?.arms().to_vec();
        pgts::Catalog::new(arms).map(Self).map_err(Raise::raise)
    }

    /// The arms with these ids, in this order, as a catalog. An unknown id is refused.
    fn select(&self, ids: &Bound<'_, PyAny>) -> PyResult<Self> {
        let listed = match ids.is_exact_instance_of::<PyList>() {
            true => ids.clone(),
            false => package!(ids.py(), "_plain", "arm_ids", ("ids", ids))?,
        };
        let ids = listed.try_iter()?.map(|id| arm_id(&id?));
        let ids: Vec<Arc<str>> = ids.collect::<PyResult<_>>()?;
        let part = self.0.select(ids.iter().map(|id| &**id));
        part.map(Self).map_err(Raise::raise)
    }

    /// The features of each arm, by its id.
    #[getter]
    fn arms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        arms_to_dict(py, self.0.arms())
    }

    fn __len__(&self) -> usize {
        self.0.arms().len()
    }

    fn __contains__(&self, id: &Bound<'_, PyAny>) -> bool {
        arm_id(id).is_ok_and(|id| self.0.get(&id).is_some())
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let ids = PyTuple::new(py, self.0.arms().iter().map(Arm::id))?;
        Ok(ids.try_iter()?.into_any())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        let text = serde_json::to_string(self.0.arms()).expect("arms hold only text and numbers");
        Ok((py.get_type::<Self>().getattr("_from_json")?, (text,)))
    }

    /// What a pickled catalog calls.
    #[classmethod]
    fn _from_json(_class: &Bound<'_, PyType>, text: &str) -> PyResult<Self> {
        let arms: Vec<Arm> = serde_json::from_str(text)
            .map_err(|cause| PyValueError::new_err(format!("not a catalog: {cause}")))?;
        pgts::Catalog::new(arms).map(Self).map_err(Raise::raise)
    }

    fn __repr__(&self) -> String {
        format!("<Catalog of {} arms>", self.0.arms().len())
    }
}
