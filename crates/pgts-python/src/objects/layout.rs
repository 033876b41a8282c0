//! `pgts.Layout`, whose comments are Python's docstrings.

use pgts::{Factor, Request};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use super::offer::{Rules, read_offer};
use super::{arms_to_dict, package};
use crate::error::Raise;

/// A page that has one option for each of several factors, such as a headline and an image.
///
/// Pass it to `choose` in place of the arms. Its pages are never listed, so there may be billions.
///
/// Args:
///     factors: A mapping from each factor's name to its options: a list of ids, a mapping from id
///         to features, or a frame with a column "arm".
#[pyclass(module = "pgts", frozen, eq)]
#[derive(PartialEq)]
pub struct Layout(pub pgts::Layout);

#[pymethods]
impl Layout {
    #[new]
    fn new(factors: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut all = Vec::new();
        for pair in package!(factors.py(), "_batches", "by_factor", (factors,))?.try_iter()? {
            let (name, options): (String, Bound<'_, PyAny>) = pair?.extract()?;
            all.push((
                name,
                read_offer(&options, Rules::default(), false)?
                    .arms()
                    .to_vec(),
            ));
        }
        pgts::Layout::new(all).map(Self).map_err(Raise::raise)
    }

    /// For each factor, the features of each of its options.
    #[getter]
    fn factors<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let factors = PyDict::new(py);
        for factor in self.0.factors() {
            factors.set_item(factor.name(), arms_to_dict(py, factor.options())?)?;
        }
        Ok(factors)
    }

    /// The pages that have these options, each a mapping from factor to option, as arms with their
    /// features. Pass them to `predict`, or one of them to `observe`.
    #[pyo3(signature = (*options))]
    fn pages<'py>(
        &self,
        py: Python<'py>,
        options: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let page = |options| self.0.page(page_options(options)?).map_err(Raise::raise);
        arms_to_dict(py, &options.iter().map(page).collect::<PyResult<Vec<_>>>()?)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyDict>,))> {
        Ok((py.get_type::<Self>(), (self.factors(py)?,)))
    }

    fn __repr__(&self) -> String {
        let size = |factor: &Factor| format!("{} {}", factor.options().len(), factor.name());
        let sizes = Vec::from_iter(self.0.factors().iter().map(size));
        format!("<Layout of {}>", sizes.join(" × "))
    }
}

/// Each factor and its option, from a mapping.
pub fn page_options(given: &Bound<'_, PyAny>) -> PyResult<Vec<(String, String)>> {
    package!(given.py(), "_batches", "page_options", (given,))?.extract()
}

/// A request for a decision among arms or among a layout's pages, with no context yet.
pub fn arms_or_layout(
    given: &Bound<'_, PyAny>,
    rules: Rules<'_, '_>,
    is_tolerant: bool,
) -> PyResult<Request> {
    match given.cast_exact::<Layout>() {
        Err(_) => read_offer(given, rules, is_tolerant),
        Ok(layout) if rules.are_none() => Ok(Request::from(&layout.get().0)),
        Ok(_) => Err(PyValueError::new_err(
            "a layout takes no values, prices or shares",
        )),
    }
}
