//! A Parquet file as Arrow record batches.

use std::fmt::Display;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use crate::text::printable;

const BATCH_ROWS: usize = 4096;

/// A file whose footer has been read.
pub(super) struct Parquet(ParquetRecordBatchReaderBuilder<File>);

impl Parquet {
    pub(super) fn new(file: File) -> Result<Self, String> {
        guarded(|| ParquetRecordBatchReaderBuilder::try_new(file)).map(Self)
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.0.schema().clone()
    }

    pub(super) fn rows(&self) -> usize {
        self.0.metadata().file_metadata().num_rows() as usize
    }

    /// The batches of these top-level columns. No other column is decoded.
    pub(super) fn batches(
        self,
        columns: Vec<usize>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch, String>>, String> {
        let mask = ProjectionMask::roots(self.0.parquet_schema(), columns);
        let builder = self.0.with_projection(mask).with_batch_size(BATCH_ROWS);
        let mut batches: ParquetRecordBatchReader = guarded(|| builder.build())?;
        Ok(std::iter::from_fn(move || {
            guarded(|| batches.next().transpose()).transpose()
        }))
    }
}

/// The `parquet` crate panics on some damaged pages.
fn guarded<T, E: Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => outcome.map_err(|error| {
            format!(
                "cannot be read as Parquet ({})",
                printable(&error.to_string())
            )
        }),
        Err(_) => Err("the Parquet data is damaged".into()),
    }
}
