//! A campaign's output as Parquet or CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{Campaign, Report};
use crate::logs::Progress;
use crate::table::spell;
use crate::text::{counted, inert};
use crate::{Error, Result};

/// A group is held in memory until it is whole.
const GROUP_ROWS: usize = 1 << 18;

impl Campaign {
    /// Streams the output as Parquet. The inner error is `out`'s.
    pub fn write_parquet(
        &self,
        out: impl Write + Send,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<io::Result<Report>> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        let mut writer = match ArrowWriter::try_new(out, self.schema(), Some(properties.build())) {
            Ok(writer) => writer,
            Err(cause) => return Ok(Err(cause.into())),
        };
        let write = |batch: RecordBatch| {
            writer.write(&batch)?;
            if writer.in_progress_rows() >= GROUP_ROWS {
                writer.flush()?;
            }
            Ok(())
        };
        let report = self.write(&progress, |batch| batch, write)?;
        Ok(report.and_then(|report| Ok(writer.close().map(|_| report)?)))
    }

    /// Streams the output as CSV. The inner error is `out`'s.
    pub fn write_csv(
        &self,
        mut out: impl Write,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<io::Result<Report>> {
        let (schema, mut header) = (self.schema(), Lines::new());
        header.push(schema.fields().iter().map(|field| field.name().into()));
        let (header, mut defused) = header.finish();
        // It waits for the first rows, so that a table that is refused at once prints nothing.
        let mut header = Some(header);
        let encode = |batch: RecordBatch| {
            let mut lines = Lines::new();
            for row in 0..batch.num_rows() {
                lines.push(batch.columns().iter().map(|cells| spell(cells, row)));
            }
            lines.finish()
        };
        let report = self.write(&progress, encode, |(text, count)| {
            defused += count;
            out.write_all(&header.take().unwrap_or_default())?;
            out.write_all(&text)
        })?;
        Ok(report.and_then(|mut report| {
            if defused > 0 {
                report.warnings.push(format!(
                    "put a ' before {} that a spreadsheet would run as a formula; Parquet keeps such text as it is",
                    counted(defused, "cell")
                ));
            }
            out.write_all(&header.unwrap_or_default())?;
            out.flush().map(|()| report)
        }))
    }

    fn write<T: Send>(
        &self,
        progress: Progress<'_>,
        encode: impl Fn(RecordBatch) -> T + Sync,
        mut write: impl FnMut(T) -> io::Result<()>,
    ) -> Result<io::Result<Report>> {
        let mut failure = None;
        let report = self.run(progress, encode, |encoded| {
            write(encoded).map_err(|cause| {
                failure = Some(cause);
                Error::Cancelled
            })
        });
        failure.map_or(report.map(Ok), |cause| Ok(Err(cause)))
    }
}

/// Rows of CSV in memory, and how many of their cells were formulas.
struct Lines(csv::Writer<Vec<u8>>, usize);

impl Lines {
    fn new() -> Self {
        Self(csv::Writer::from_writer(Vec::new()), 0)
    }

    fn push<'a>(&mut self, cells: impl Iterator<Item = Cow<'a, str>>) {
        let safe = cells.map(|text| {
            // An id such as `+4420…` or `-x7Q` can call nothing, and must still join.
            let can_act = text.trim_start().starts_with('=') || text.contains(['(', '|', '!']);
            let changed = match can_act.then(|| inert(&text)) {
                Some(Cow::Owned(changed)) => Some(changed),
                _ => None,
            };
            self.1 += usize::from(changed.is_some());
            match changed.map_or(text, Cow::Owned) {
                Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
                Cow::Owned(text) => Cow::Owned(text.into_bytes()),
            }
        });
        self.0.write_record(safe).expect("memory takes any row");
    }

    fn finish(self) -> (Vec<u8>, usize) {
        (self.0.into_inner().expect("memory takes any row"), self.1)
    }
}
