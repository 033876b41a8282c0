//! Rows of a Parquet file, spelt as a text file would spell them.

use std::fmt::Write;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use csv::StringRecord;
use parquet::basic::ConvertedType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;

use crate::Place;

pub(super) struct Parquet {
    rows: RowIter<'static>,
    count: u64,
    /// Which columns the schema declares to be text.
    pub is_text: Vec<bool>,
}

impl Parquet {
    /// Opens the file, and puts its columns' names in `header`.
    pub(super) fn new(file: File, header: &mut StringRecord) -> Result<Self, String> {
        let reader = guarded(|| SerializedFileReader::new(file))?;
        let mut is_text = Vec::new();
        for field in reader.metadata().file_metadata().schema().get_fields() {
            // pandas stores an unnamed index under such a name.
            header.push_field(if field.name().starts_with("__index_level_") {
                ""
            } else {
                field.name()
            });
            is_text.push(field.get_basic_info().converted_type() == ConvertedType::UTF8);
        }
        Ok(Self {
            rows: RowIter::from_file_into(Box::new(reader)),
            count: 0,
            is_text,
        })
    }

    pub(super) fn place(&self) -> Place {
        if self.count == 0 {
            Place::File
        } else {
            Place::Row(self.count)
        }
    }

    pub(super) fn read(&mut self, record: &mut StringRecord) -> Result<bool, String> {
        self.count += 1;
        record.clear();
        guarded(|| {
            let Some(row) = self.rows.next().transpose()? else {
                return Ok(false);
            };
            let mut spelt = String::new();
            for (_, field) in row.get_column_iter() {
                spelt.clear();
                // Writing to a string cannot fail.
                let _ = match field {
                    Field::Null => Ok(()),
                    Field::Str(text) => spelt.write_str(text),
                    Field::Float(number) => write!(spelt, "{number}"),
                    Field::Double(number) => write!(spelt, "{number}"),
                    other => write!(spelt, "{other}"),
                };
                record.push_field(&spelt);
            }
            Ok(true)
        })
    }
}

/// The `parquet` crate panics on some damaged pages and on types that it has no value for.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => outcome.map_err(|error| {
            format!(
                "cannot be read as Parquet ({})",
                crate::text::printable(&error.to_string())
            )
        }),
        Err(_) => Err("the Parquet data is damaged, or of a type that cannot be read".into()),
    }
}
