use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use csv::StringRecord;

use super::cell::{self, Decimal};
use super::delimited::Delimited;
use super::frame::Cursor;
use super::parquet::Parquet;
use super::source::Source;
use crate::text::{counted, grouped, listed, quoted};
use crate::{Error, Message, Place, Result};

const MAX_COLUMNS: usize = 100_000;

/// Streams the rows of a table in constant memory.
///
/// ```no_run
/// let mut reader = pgts_data::table::Reader::open("log.csv.gz")?;
/// let click = reader.column("click")?;
/// let mut clicks = 0.0;
/// while let Some(row) = reader.next_row()? {
///     clicks += row.number(click)?;
/// }
/// # Ok::<(), pgts_data::Error>(())
/// ```
pub struct Reader {
    path: PathBuf,
    format: Format,
    names: Vec<String>,
    header: Place,
    record: StringRecord,
    /// Whether `record` is a row that is still to be handed out.
    held: bool,
}

enum Format {
    Delimited(Box<Delimited>),
    Parquet(Box<Parquet>),
    Frame(Cursor),
}

impl Reader {
    /// Opens a table and reads its header. The file's content, not its name, tells its format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(path.as_ref(), File::open(&path).and_then(Source::new))
    }

    /// Reads a table that is built into the program.
    pub fn of_text(name: &str, text: &'static str) -> Result<Self> {
        Self::new(name.as_ref(), Ok(Source::text(Box::new(text.as_bytes()))))
    }

    pub(crate) fn new(path: &Path, source: std::io::Result<Source>) -> Result<Self> {
        let refuse = |cause: &dyn Display| Error::input(path, Place::File, cause);
        let mut record = StringRecord::new();
        let format = match source.map_err(|e| refuse(&e))? {
            Source::Text(text) => {
                let text = Delimited::new(text).map_err(|(place, e)| Error::input(path, place, e));
                Format::Delimited(text?.into())
            }
            Source::Frame(frame) => Format::Frame(Cursor::new(frame, &mut record)),
            Source::Parquet(file) => Format::Parquet(
                Parquet::new(file, &mut record)
                    .map_err(|e| refuse(&e))?
                    .into(),
            ),
        };
        let mut reader = Self {
            path: path.to_owned(),
            format,
            names: Vec::new(),
            header: Place::File,
            record,
            held: false,
        };
        if matches!(reader.format, Format::Delimited(_)) && !reader.advance()? {
            return Err(refuse(&"the file is empty"));
        }
        reader.header = reader.place();
        if reader.record.len() > MAX_COLUMNS {
            let (found, limit) = (grouped(reader.record.len()), grouped(MAX_COLUMNS));
            return Err(reader.error(format!(
                "{found} columns are more than the limit of {limit}"
            )));
        }
        reader.names = reader
            .record
            .iter()
            .map(|name| cell::trimmed(name).to_owned())
            .collect();
        let named = reader.names.iter().rposition(|name| !name.is_empty());
        reader.names.truncate(named.map_or(0, |last| last + 1));
        Ok(reader)
    }

    /// The names in the header. A column that has none, such as a row index, has an empty one.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Finds a column by its name: exactly, or else whatever its case, spaces, `_` and `-`.
    pub fn column(&self, name: &str) -> Result<usize> {
        let find = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names.len())
                .filter(|&at| !self.names[at].is_empty() && same(&self.names[at]))
                .collect()
        };
        let mut found = find(&|known| known == name);
        if found.is_empty() {
            let wanted = cell::folded(name);
            found = find(&|known| cell::folded(known) == wanted);
        }
        let name = quoted(name);
        match found[..] {
            [column] => Ok(column),
            [] if self.lacks_header() => Err(self.error(format!(
                "there is no column {name}: the first row holds only numbers, so add a header row"
            ))),
            [] => Err(self.error(format!(
                "there is no column {name}; the columns are {}",
                listed(self.names.iter().filter(|known| !known.is_empty()))
            ))),
            _ => Err(self.error(format!("more than one column is named {name}"))),
        }
    }

    /// The next row, or `None` at the end. Empty rows are passed over.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let row = self.next_unchecked_row()?;
        row.map(|row| row.check_width().map(|()| row)).transpose()
    }

    /// The next row, whatever its number of cells. After an error here, no more can be read.
    pub(crate) fn next_unchecked_row(&mut self) -> Result<Option<Row<'_>>> {
        let found = std::mem::take(&mut self.held) || self.advance()?;
        Ok(found.then_some(Row { reader: self }))
    }

    /// Whether what was taken for the header is a row of numbers.
    pub fn lacks_header(&self) -> bool {
        self.names
            .iter()
            .all(|name| self.decimal().parse(name).is_some())
    }

    /// Takes the first row as data after all. Call it before reading any row.
    pub fn supply_header(&mut self, name: impl Fn(usize) -> String) {
        self.names = (0..self.names.len()).map(name).collect();
        self.held = true;
    }

    /// An error about the header or the table as a whole.
    pub fn error(&self, cause: impl Into<Message>) -> Error {
        self.error_at(self.header, cause)
    }

    /// An error at a place in this table.
    pub fn error_at(&self, place: Place, cause: impl Into<Message>) -> Error {
        Error::input(&self.path, place, cause)
    }

    /// The error for a table whose last row, and not the one before, [`is_total`](Row::is_total).
    pub(crate) fn total_error(&self, place: Place) -> Error {
        self.error_at(
            place,
            "the last row looks like a total, not data; remove it",
        )
    }

    /// Whether the file itself says that a column holds text.
    pub(super) fn is_text(&self, column: usize) -> bool {
        match &self.format {
            Format::Delimited(_) => false,
            Format::Parquet(parquet) => parquet.is_text[column],
            Format::Frame(cursor) => cursor.is_text(column),
        }
    }

    pub(super) fn decimal(&self) -> Decimal {
        match &self.format {
            Format::Delimited(text) => text.decimal,
            Format::Parquet(_) | Format::Frame(_) => Decimal::Point,
        }
    }

    fn place(&self) -> Place {
        match &self.format {
            Format::Delimited(text) => text.place,
            Format::Parquet(parquet) => parquet.place(),
            Format::Frame(cursor) => cursor.place(),
        }
    }

    fn advance(&mut self) -> Result<bool> {
        match &mut self.format {
            Format::Delimited(text) => text.read(&mut self.record),
            Format::Parquet(parquet) => parquet.read(&mut self.record),
            Format::Frame(cursor) => Ok(cursor.read(&mut self.record)),
        }
        .map_err(|cause| self.error_at(self.place(), cause))
    }
}

/// One row of a [`Reader`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    reader: &'a Reader,
}

impl<'a> Row<'a> {
    /// Where the row starts.
    pub fn place(&self) -> Place {
        self.reader.place()
    }

    /// A cell's text, without the spaces around it.
    pub fn text(&self, column: usize) -> &'a str {
        cell::trimmed(self.reader.record.get(column).unwrap_or_default())
    }

    /// A cell as a finite number. `true` and `yes` are 1; `false` and `no` are 0.
    pub fn number(&self, column: usize) -> Result<f64> {
        self.as_number(column)
            .or_else(|| cell::truth(self.text(column)))
            .ok_or_else(|| self.cell_error(column, self.objection(column)))
    }

    /// A cell that spells a finite number.
    pub fn as_number(&self, column: usize) -> Option<f64> {
        self.reader.decimal().parse(self.text(column))
    }

    /// Why a cell is not a number, to follow the name of its column.
    pub(super) fn objection(&self, column: usize) -> String {
        self.reader.decimal().objection(self.text(column))
    }

    pub(crate) fn check_width(&self) -> Result<()> {
        let (cells, width) = (self.reader.record.len(), self.reader.names.len());
        let overflows = matches!(self.reader.format, Format::Delimited(_))
            && (width..cells).any(|at| !self.text(at).is_empty());
        if cells < width || overflows {
            let (cells, width) = (counted(cells, "cell"), counted(width, "column"));
            return Err(self.error(format!("the row has {cells}, but the header names {width}")));
        }
        Ok(())
    }

    /// Whether the row starts as a spreadsheet's row of sums does.
    pub(crate) fn is_total(&self) -> bool {
        ["total", "totals", "grand total"]
            .iter()
            .any(|word| self.text(0).eq_ignore_ascii_case(word))
    }

    /// Whether a cell is empty or says `NA`, `NaN`, `null` or the like.
    pub fn is_absent(&self, column: usize) -> bool {
        cell::is_absent(self.text(column))
    }

    /// An error that names this row's file and line.
    pub fn error(&self, cause: impl Into<Message>) -> Error {
        self.reader.error_at(self.place(), cause)
    }

    /// An error that reads "column `name`" and then `cause`.
    pub fn cell_error(&self, column: usize, cause: impl Into<Message>) -> Error {
        let name = self.reader.names.get(column).map_or("", String::as_str);
        let mut cause = cause.into();
        cause.text = format!("column {} {}", quoted(name), cause.text);
        self.error(cause)
    }
}
