//! A table that another program holds in memory, spelt as a text file would spell it.

use std::fmt::Write;
use std::sync::Arc;

use csv::StringRecord;

use crate::Place;

/// Named columns of numbers and of text. Errors give its name and the row, counted from 1.
#[derive(Debug, Clone)]
#[must_use]
pub struct Frame {
    name: String,
    columns: Vec<(String, Cells)>,
}

#[derive(Debug, Clone)]
enum Cells {
    Numbers(Vec<f64>),
    Texts(Vec<Option<String>>),
}

impl Frame {
    /// A frame with no columns.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            columns: Vec::new(),
        }
    }

    /// Adds a column of numbers, in which NaN is absent.
    pub fn numbers(mut self, name: impl Into<String>, cells: Vec<f64>) -> Self {
        self.columns.push((name.into(), Cells::Numbers(cells)));
        self
    }

    /// Adds a column of text. As a feature it is a category, however its cells look.
    pub fn texts(mut self, name: impl Into<String>, cells: Vec<Option<String>>) -> Self {
        self.columns.push((name.into(), Cells::Texts(cells)));
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

pub(super) struct Cursor {
    frame: Arc<Frame>,
    row: usize,
}

impl Cursor {
    /// Puts the columns' names in `header`.
    pub(super) fn new(frame: Arc<Frame>, header: &mut StringRecord) -> Self {
        header.extend(frame.columns.iter().map(|column| &column.0));
        Self { frame, row: 0 }
    }

    pub(super) fn is_text(&self, column: usize) -> bool {
        matches!(self.frame.columns[column].1, Cells::Texts(_))
    }

    pub(super) fn place(&self) -> Place {
        match self.row {
            0 => Place::File,
            row => Place::Row(row as u64),
        }
    }

    /// A column that is shorter than the others makes a row that lacks a cell.
    pub(super) fn read(&mut self, record: &mut StringRecord) -> bool {
        record.clear();
        let mut spelt = String::new();
        for (_, cells) in &self.frame.columns {
            spelt.clear();
            // Writing to a string cannot fail.
            let written = match cells {
                Cells::Numbers(numbers) => {
                    numbers.get(self.row).map(|number| match number.is_nan() {
                        true => Ok(()),
                        false => write!(spelt, "{number}"),
                    })
                }
                Cells::Texts(texts) => texts
                    .get(self.row)
                    .map(|text| spelt.write_str(text.as_deref().unwrap_or_default())),
            };
            if written.is_some() {
                record.push_field(&spelt);
            }
        }
        self.row += 1;
        !record.is_empty()
    }
}
