//! Pólya-Gamma draws, densities and probabilities over flat arrays.

use std::cell::Cell;
use std::ops::Range;

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1, PyUntypedArray, PyUntypedArrayMethods};
use pgts_polya_gamma::{Error, Method, PolyaGamma, Sampler};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::error::{Raise, check_rows};
use crate::generator;
use crate::objects::package;
use crate::work::in_steps;

/// Draws in one step. Their arguments stay in the cache between being checked and being used.
const STEP: usize = 4096;

/// Up to this many, drawing takes far less time than winning the GIL back can.
const QUICK_DRAWS: usize = 256;

/// The exact method takes time in proportion to b, so its steps end at this sum of b.
const EXACT_STEP: f64 = 1e6;

/// A value for each element of the output, or one for all of them.
#[derive(Clone, Copy)]
enum Argument<'a> {
    Same(f64),
    Each(&'a [f64]),
}

impl<'a> Argument<'a> {
    fn new(name: &str, array: &'a PyReadonlyArray1<'_, f64>, length: usize) -> PyResult<Self> {
        match array.as_slice()? {
            &[value] => Ok(Self::Same(value)),
            values => check_rows(name, values.len(), length).map(|()| Self::Each(values)),
        }
    }

    fn at(self, index: usize) -> f64 {
        match self {
            Self::Same(value) => value,
            Self::Each(values) => values[index],
        }
    }
}

fn next_step(b: Argument, method: Method, start: usize, length: usize) -> Range<usize> {
    let (mut end, mut work) = (length.min(start + STEP), 0.0);
    if method == Method::Exact {
        let is_full = |&index: &usize| {
            work += b.at(index);
            work > EXACT_STEP
        };
        end = (start..end).find(is_full).map_or(end, |last| last + 1);
    }
    start..end
}

/// Counts an error's index from the start of the whole array, not of the step.
fn located(mut error: Error, start: usize, b: Argument, c: Argument) -> PyErr {
    let (index, argument) = match &mut error {
        Error::InvalidShape { index, .. } | Error::TooLargeForExact { index, .. } => (index, b),
        Error::InvalidTilt { index, .. } => (index, c),
        _ => return error.raise(),
    };
    *index = matches!(argument, Argument::Each(_)).then(|| start + index.unwrap_or(0));
    error.raise()
}

fn sample(
    py: Python<'_>,
    (b, c): (Argument, Argument),
    out: &mut [f64],
    method: Method,
    seed: u64,
) -> PyResult<()> {
    thread_local! {
        /// Making a sampler's scratch space takes longer than a few draws.
        static SPARE: Cell<Option<Sampler>> = const { Cell::new(None) };
    }
    let length = out.len();
    let repeated = match c {
        Argument::Same(c) => vec![c; length.min(STEP)],
        Argument::Each(_) => Vec::new(),
    };
    let mut sampler = SPARE.take().unwrap_or_default().with_method(method);
    let (mut rng, mut start) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0);
    let mut advance = || {
        let step = next_step(b, method, start, length);
        let tilts = match c {
            Argument::Same(_) => &repeated[..step.len()],
            Argument::Each(c) => &c[step.clone()],
        };
        let draws = &mut out[step.clone()];
        match b {
            Argument::Same(b) => sampler.fill_with_shape(&mut rng, b, tilts, draws),
            Argument::Each(b) => sampler.fill(&mut rng, &b[step.clone()], tilts, draws),
        }
        .map_err(|error| located(error, start, b, c))?;
        start = step.end;
        Ok(start < length)
    };
    if length <= QUICK_DRAWS && method != Method::Exact {
        advance()?;
    } else {
        in_steps(py, advance)?;
    }
    SPARE.set(Some(sampler));
    Ok(())
}

fn scalar(given: &Bound<'_, PyAny>) -> Option<f64> {
    let is_scalar = given.is_instance_of::<PyFloat>() || given.is_exact_instance_of::<PyInt>();
    is_scalar.then(|| given.extract().ok())?
}

/// A scalar or a flat array that needs no conversion.
enum Flat<'py> {
    Scalar(f64),
    Array(PyReadonlyArray1<'py, f64>),
}

impl<'py> Flat<'py> {
    fn new(given: &Bound<'py, PyAny>) -> Option<Self> {
        scalar(given).map(Self::Scalar).or_else(|| {
            let is_array = given.get_type().is(given.py().get_type::<PyUntypedArray>());
            let array: PyReadonlyArray1<'py, f64> = is_array.then(|| given.extract().ok())??;
            array.as_slice().is_ok().then_some(Self::Array(array))
        })
    }

    fn length(&self) -> Option<usize> {
        match self {
            Self::Scalar(_) => None,
            Self::Array(array) => Some(array.len()),
        }
    }

    fn argument(&self, name: &str, length: usize) -> PyResult<Argument<'_>> {
        match self {
            Self::Scalar(value) => Ok(Argument::Same(*value)),
            Self::Array(array) => Argument::new(name, array, length),
        }
    }
}

/// The length of a short, flat result to which nothing needs broadcasting.
fn short_length(b: &Flat<'_>, c: &Flat<'_>, size: Option<&Bound<'_, PyAny>>) -> Option<usize> {
    let asked = match size {
        Some(size) => Some(size.cast_exact::<PyInt>().ok()?.extract().ok()?),
        None => None,
    };
    let mut lengths = [asked, b.length(), c.length()].into_iter().flatten();
    let length = lengths.next().filter(|&length| length <= STEP)?;
    lengths.all(|other| other == length).then_some(length)
}

/// Draw from PG(b, c), whose mean is b tanh(c/2) / 2c.
///
/// Args:
///     b: The shape, above 0. It need not be whole.
///     c: The tilt.
///     size: The shape of the result, to which `b` and `c` must broadcast.
///     seed: An integer or a NumPy generator. Without one, every call differs.
///     method: Every method is exact up to b = 13. Above that, "auto" is within 2e-5 of the true
///         CDF, "exact" takes time in proportion to b, and "saddlepoint" is the approximation of
///         Windle, Polson and Scott (2014).
///
/// Returns:
///     An array, or a float if `b` and `c` are scalars and there is no `size`.
#[pyfunction]
#[pyo3(signature = (b, c, size=None, seed=None, *, method="auto"))]
pub fn polya_gamma<'py>(
    b: &Bound<'py, PyAny>,
    c: &Bound<'py, PyAny>,
    size: Option<&Bound<'py, PyAny>>,
    seed: Option<&Bound<'py, PyAny>>,
    method: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, method): (_, Method) = (b.py(), method.parse().map_err(Error::raise)?);
    let fill = |b: &Flat<'_>, c: &Flat<'_>, out: &mut [f64]| {
        let arguments = (b.argument("b", out.len())?, c.argument("c", out.len())?);
        sample(py, arguments, out, method, generator::seed(py, seed)?)
    };
    if let (Some(b), Some(c)) = (Flat::new(b), Flat::new(c)) {
        if let (Flat::Scalar(_), Flat::Scalar(_), None) = (&b, &c, size) {
            let mut draw = [0.0];
            fill(&b, &c, &mut draw)?;
            return Ok(PyFloat::new(py, draw[0]).into_any());
        }
        if let Some(length) = short_length(&b, &c, size) {
            let mut draws = vec![0.0; length];
            fill(&b, &c, &mut draws)?;
            return Ok(PyArray1::from_slice(py, &draws).into_any());
        }
    }
    let laid_out = package!(py, "_polya_gamma", "laid_out", (b, c, size))?;
    let (b, c, mut flat, out): (_, _, PyReadwriteArray1<'_, f64>, Bound<'py, PyUntypedArray>) =
        laid_out.extract()?;
    fill(&Flat::Array(b), &Flat::Array(c), flat.as_slice_mut()?)?;
    match size.is_none() && out.ndim() == 0 {
        true => out.call_method0("item"),
        false => Ok(out.into_any()),
    }
}

#[pyfunction]
pub fn evaluate_polya_gamma(
    py: Python<'_>,
    function: &str,
    x: PyReadonlyArray1<'_, f64>,
    b: PyReadonlyArray1<'_, f64>,
    c: PyReadonlyArray1<'_, f64>,
    mut out: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let function = match function {
        "pdf" => PolyaGamma::pdf,
        "ln_pdf" => PolyaGamma::ln_pdf,
        "cdf" => PolyaGamma::cdf,
        _ => return Err(PyValueError::new_err(format!("there is no {function}"))),
    };
    let out = out.as_slice_mut()?;
    let x = Argument::new("x", &x, out.len())?;
    let b = Argument::new("b", &b, out.len())?;
    let c = Argument::new("c", &c, out.len())?;
    let mut results = out.iter_mut().enumerate();
    in_steps(py, || {
        for (index, result) in results.by_ref().take(16) {
            let law = PolyaGamma::new(b.at(index), c.at(index));
            *result = function(
                &law.map_err(|error| located(error, index, b, c))?,
                x.at(index),
            );
        }
        Ok(results.len() > 0)
    })
}
