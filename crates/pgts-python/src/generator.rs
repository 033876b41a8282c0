//! Seeds, and drawing one from a NumPy generator through its C interface.

use numpy::npyffi::bitgen_t;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyInt, PyType};

use crate::objects::package;

/// What `pgts._arguments.as_seed` gives. That takes longer than a draw of the sampler.
pub fn seed(py: Python<'_>, given: Option<&Bound<'_, PyAny>>) -> PyResult<u64> {
    static GENERATOR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if let Some(given) = given {
        if given.is_exact_instance(GENERATOR.import(py, "numpy.random", "Generator")?) {
            return drawn(&given.getattr(intern!(py, "bit_generator"))?);
        }
        if given.is_exact_instance_of::<PyInt>()
            && let Ok(seed) = given.extract()
        {
            return Ok(seed);
        }
    }
    package!(py, "_arguments", "as_seed", (given,))?.extract()
}

#[expect(unsafe_code, reason = "NumPy's C interface")]
fn drawn(bits: &Bound<'_, PyAny>) -> PyResult<u64> {
    let py = bits.py();
    let capsule = bits
        .getattr(intern!(py, "capsule"))?
        .cast_into::<PyCapsule>()?;
    let generator = capsule
        .pointer_checked(Some(c"BitGenerator"))?
        .cast::<bitgen_t>();
    let lock = bits.getattr(intern!(py, "lock"))?;
    lock.call_method0(intern!(py, "acquire"))?;
    // SAFETY: a capsule of this name holds a `bitgen_t` that lives as long as `bits`, and NumPy
    // lets whoever holds the lock call its functions.
    let [high, low] = [(); 2].map(|()| unsafe {
        let generator = generator.as_ref();
        ((generator.next_double)(generator.state) * 4_294_967_296.0) as u64
    });
    lock.call_method0(intern!(py, "release"))?;
    Ok(high << 32 | low)
}
