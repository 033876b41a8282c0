//! The columns of a data frame, as `pgts._frames` hands them over.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pgts::{Features, Value};
use pyo3::prelude::*;

use crate::error::check_rows;

/// Without `levels`, the values are numbers. With them, the values are indices into them.
/// Either way NaN is an absent value.
#[derive(FromPyObject)]
pub struct Column<'py> {
    name: String,
    pub values: PyReadonlyArray1<'py, f64>,
    pub levels: Option<Vec<Bound<'py, PyAny>>>,
}

struct Cells {
    name: Arc<str>,
    values: Vec<f64>,
    levels: Option<Vec<Value>>,
}

/// A copy of some columns, to be read without the GIL.
pub struct Frame(Vec<Cells>);

impl Frame {
    pub fn new(columns: Vec<Column<'_>>, rows: usize) -> PyResult<Self> {
        let copy = |column: Column<'_>| {
            let values = column.values.as_array().to_vec();
            check_rows(&column.name, values.len(), rows)?;
            let read = |level: &Bound<'_, PyAny>| match level.extract::<bool>() {
                Ok(flag) => Ok(Value::from(flag)),
                Err(_) => level.extract::<&str>().map(Value::from),
            };
            let levels = column.levels.as_ref();
            let levels = levels.map(|levels| levels.iter().map(read).collect());
            Ok(Cells {
                name: column.name.as_str().into(),
                values,
                levels: levels.transpose()?,
            })
        };
        let cells = columns.into_iter().map(copy);
        cells.collect::<PyResult<_>>().map(Self)
    }

    pub fn features(&self, row: usize) -> Features {
        let cell = |cells: &Cells| match (cells.values[row], &cells.levels) {
            (number, _) if number.is_nan() => Value::Absent,
            (number, None) => Value::Number(number),
            (code, Some(levels)) => levels
                .get(code as usize)
                .map_or(Value::Absent, Value::clone),
        };
        let pairs = self.0.iter().map(|cells| (cells.name.clone(), cell(cells)));
        pairs.collect()
    }
}

/// A copy of an array with one number for each row.
pub fn numbers(name: &str, array: &PyReadonlyArray1<'_, f64>, rows: usize) -> PyResult<Vec<f64>> {
    let values = array.as_array().to_vec();
    check_rows(name, values.len(), rows)?;
    Ok(values)
}
