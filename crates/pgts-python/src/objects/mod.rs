//! Python's objects as the engine's values, and back.
//!
//! This is on the path of every decision. Plain objects (dictionaries, lists, strings and numbers)
//! are read in place. Any other is first made plain by `pgts._plain`, which also words the errors.

mod arguments;
mod layout;
mod offer;
mod reader;

use pgts::{Features, Value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

pub use self::arguments::{Count, count, real, reward, seconds, slot_rewards};
pub use self::layout::{Layout, arms_or_layout, page_options};
pub use self::offer::{Catalog, Rules, arm_id, features, id, offer, read_features};

/// Calls a function of the package, which is looked up once.
macro_rules! package {
    ($py:expr, $module:literal, $function:literal, $arguments:expr) => {{
        static FUNCTION: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        (FUNCTION.import($py, concat!("pgts.", $module), $function))
            .and_then(|function| function.call1($arguments))
    }};
}
pub(crate) use package;

pub fn to_dict<'py>(py: Python<'py>, features: &Features) -> PyResult<Bound<'py, PyDict>> {
    let pairs = PyDict::new(py);
    for (name, value) in features.iter() {
        match value {
            Value::Number(number) => pairs.set_item(name, number),
            Value::Category(text) => pairs.set_item(name, &**text),
            Value::Boolean(flag) => pairs.set_item(name, flag),
            Value::List(texts) => {
                pairs.set_item(name, PyList::new(py, texts.iter().map(|text| &**text))?)
            }
            Value::Vector(numbers) => pairs.set_item(name, &**numbers),
            _ => pairs.set_item(name, py.None()),
        }?;
    }
    Ok(pairs)
}

/// Each arm's features, by its id.
pub fn arms_to_dict<'py>(py: Python<'py>, arms: &[pgts::Arm]) -> PyResult<Bound<'py, PyDict>> {
    let described = PyDict::new(py);
    for arm in arms {
        described.set_item(arm.id(), to_dict(py, arm.features())?)?;
    }
    Ok(described)
}
