//! Numbers and times. Python's own types are read here, and the rest by `pgts._arguments`.

use pgts::Reward;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

use super::package;

pub fn real(name: &str, given: &Bound<'_, PyAny>) -> PyResult<f64> {
    if let Ok(number) = given.cast::<PyFloat>() {
        return Ok(number.value());
    }
    if (given.is_exact_instance_of::<PyInt>() || given.is_instance_of::<PyBool>())
        && let Ok(whole) = given.extract::<i64>()
    {
        return Ok(whole as f64);
    }
    package!(given.py(), "_arguments", "real", (name, given))?.extract()
}

/// A number, or a mapping from metrics' names to numbers.
pub fn reward(given: &Bound<'_, PyAny>) -> PyResult<Reward> {
    if given.is_exact_instance_of::<PyFloat>()
        || given.is_exact_instance_of::<PyInt>()
        || given.is_instance_of::<PyBool>()
    {
        return real("reward", given).map(Reward::Number);
    }
    let read = |values: &Bound<'_, PyDict>| -> PyResult<Reward> {
        let pair = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            let name = name.cast::<PyString>()?.to_cow()?;
            Ok((std::sync::Arc::<str>::from(&*name), real(&name, &value)?))
        };
        // Reading a number may run Python code, which may change the dictionary.
        Vec::from_iter(values.iter())
            .into_iter()
            .map(pair)
            .collect()
    };
    if let Some(reward) = given
        .cast_exact::<PyDict>()
        .ok()
        .and_then(|values| read(values).ok())
    {
        return Ok(reward);
    }
    let plain = package!(given.py(), "_metrics", "plain_reward", (given,))?;
    match plain.cast::<PyDict>() {
        Ok(values) => read(values),
        Err(_) => plain.extract().map(Reward::Number),
    }
}

/// A reward for each slot, if a list of them was given. Then no arm may be named.
pub fn slot_rewards(given: &Bound<'_, PyAny>, has_arm: bool) -> PyResult<Option<Vec<Reward>>> {
    if given.is_instance_of::<PyInt>()
        || given.is_instance_of::<PyFloat>()
        || given.is_instance_of::<PyDict>()
    {
        return Ok(None);
    }
    let slots: Option<Vec<Bound<'_, PyAny>>> =
        match given.is_exact_instance_of::<PyList>() && !has_arm {
            true => given.extract()?,
            false => package!(given.py(), "_batches", "by_slot", (given, has_arm))?.extract()?,
        };
    slots
        .map(|slots| slots.iter().map(reward).collect())
        .transpose()
}

/// A whole number that has a default. It is checked later, by [`count`], which knows its name.
pub enum Count<'py> {
    Known(usize),
    Other(Bound<'py, PyAny>),
}

impl<'py> FromPyObject<'_, 'py> for Count<'py> {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let whole = given.is_exact_instance_of::<PyInt>();
        let known = whole.then(|| given.extract::<u32>().ok()).flatten();
        Ok(known.map_or_else(
            || Self::Other(given.to_owned()),
            |n| Self::Known(n as usize),
        ))
    }
}

pub fn count(name: &str, given: Count<'_>) -> PyResult<usize> {
    match given {
        Count::Known(number) => Ok(number),
        Count::Other(given) => {
            package!(given.py(), "_arguments", "count", (name, &given))?.extract()
        }
    }
}

/// Seconds since 1970.
pub fn seconds(given: Option<&Bound<'_, PyAny>>) -> PyResult<Option<f64>> {
    let read = |time: &Bound<'_, PyAny>| match time.cast::<PyFloat>() {
        Ok(seconds) => Ok(seconds.value()),
        Err(_) => package!(time.py(), "_arguments", "seconds", (time,))?.extract(),
    };
    given.map(read).transpose()
}
