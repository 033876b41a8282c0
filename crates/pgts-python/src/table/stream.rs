//! Arrow's C stream interface, in the capsules by which Python's libraries pass it.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::Raise;

const CAPSULE: &CStr = c"arrow_array_stream";

/// Reads all of a table. Its buffers are shared, and not copied.
#[expect(unsafe_code, reason = "Arrow's C interface")]
pub fn read(table: &Bound<'_, PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let capsule = table.call_method0("__arrow_c_stream__")?;
    let pointer = capsule
        .cast::<PyCapsule>()?
        .pointer_checked(Some(CAPSULE))?;
    // SAFETY: a capsule of this name holds a stream. It is moved out, and an empty one left behind.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    // A producer such as DuckDB may need the GIL on threads of its own.
    let all = table.py().detach(|| {
        let reader = RecordBatchStreamReader::try_new(stream)?;
        Ok((reader.schema(), reader.collect::<Result<_, _>>()?))
    });
    all.map_err(ArrowError::raise)
}

/// A table that PyArrow, Polars, DuckDB and others read through Arrow's C stream interface.
#[pyclass(module = "pgts._native", frozen)]
pub struct ArrowTable {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl ArrowTable {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer answer with its own schema.
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE)
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}
