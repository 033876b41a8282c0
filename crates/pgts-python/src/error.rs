//! Rust's errors as Python's exceptions.

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

/// An error that Python is to see.
pub trait Raise {
    fn raise(self) -> PyErr;
}

impl Raise for pgts::Error {
    fn raise(self) -> PyErr {
        let Self::Io { path, cause, .. } = &self else {
            return PyValueError::new_err(self.to_string());
        };
        match cause.raw_os_error() {
            // Given the number, OSError picks its own subclass, such as FileNotFoundError.
            Some(number) if cfg!(unix) => {
                let text = cause.to_string();
                let text = text.trim_end_matches(&format!(" (os error {number})"));
                PyOSError::new_err((number, text.to_owned(), path.clone().into_os_string()))
            }
            _ => std::io::Error::new(cause.kind(), self.to_string()).into(),
        }
    }
}

impl Raise for pgts_eval::Error {
    fn raise(self) -> PyErr {
        match self {
            Self::Engine(cause) => cause.raise(),
            _ => PyValueError::new_err(self.to_string()),
        }
    }
}

impl Raise for pgts_polya_gamma::Error {
    fn raise(self) -> PyErr {
        PyValueError::new_err(self.to_string())
    }
}

/// The error of one row of a batch.
pub fn in_row(row: usize, cause: &pgts::Error) -> PyErr {
    PyValueError::new_err(format!("row {row}: {cause}"))
}

pub fn check_rows(name: &str, length: usize, rows: usize) -> PyResult<()> {
    if length == rows {
        return Ok(());
    }
    Err(PyValueError::new_err(format!(
        "{name} has {length} values, but there are {rows} rows"
    )))
}
