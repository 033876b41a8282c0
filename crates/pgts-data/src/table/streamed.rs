//! Typed cells of a table that is too large to hold: one pass for the types, and then any number.

use std::sync::Arc;

use foldhash::HashMap;
use pgts::{KnownFeature, Value};
use unicode_normalization::UnicodeNormalization;

use super::column::MAX_LEVELS;
use super::{Kind, Reader, Row, cell};
use crate::text::{grouped, quoted};
use crate::{Hint, Result, hinted};

/// A column of features or of ids.
#[derive(Debug, Clone)]
pub(crate) struct Streamed {
    pub name: Arc<str>,
    kind: Kind,
    /// Cells that hold a number, or resemble one, less those that hold other text.
    lead_of_numbers: i64,
    /// Each text so far, with the first that is the same but for its Unicode form.
    levels: HashMap<Box<str>, Arc<str>>,
    by_essence: HashMap<String, Arc<str>>,
}

impl Streamed {
    pub(crate) fn new(name: &str, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            lead_of_numbers: 0,
            levels: HashMap::default(),
            by_essence: HashMap::default(),
        }
    }

    /// A feature whose type is the user's word, or else a model's, or else up to its cells.
    pub(crate) fn feature(name: &str, categorical: &[String], known: &[KnownFeature]) -> Self {
        let known = known.iter().find(|known| known.name == name);
        let known = known.map(|known| (&known.name, known.categories.is_some()));
        match known {
            _ if Self::is_named(name, categorical) => Self::new(name, Kind::Declared),
            Some((name, true)) => Self::new(name, Kind::Declared),
            Some((name, false)) => Self::new(name, Kind::Numbers),
            None => Self::new(name, Kind::Unknown),
        }
    }

    /// Whether one of `names` would find the column of this name.
    pub(crate) fn is_named(name: &str, names: &[String]) -> bool {
        let name = cell::folded(name);
        names.iter().any(|other| cell::folded(other) == name)
    }

    /// Takes the file's word that a column holds text.
    pub(crate) fn heed(&mut self, reader: &Reader, column: usize) {
        if self.kind == Kind::Unknown && reader.is_text(column) {
            self.kind = Kind::Categories;
        }
    }

    /// Counts a cell toward the type. Do this for all rows before asking for any value.
    pub(crate) fn count(&mut self, row: Row<'_>, column: usize) {
        if self.kind == Kind::Unknown && !row.is_absent(column) {
            let is_number =
                row.as_number(column).is_some() || cell::resembles_number(row.text(column));
            self.lead_of_numbers += if is_number { 1 } else { -1 };
        }
    }

    fn is_absent(&self, row: Row<'_>, column: usize) -> bool {
        match self.kind {
            Kind::Declared => row.text(column).is_empty(),
            _ => row.is_absent(column),
        }
    }

    pub(crate) fn value(&mut self, row: Row<'_>, column: usize) -> Result<Value> {
        let text = row.text(column);
        if self.is_absent(row, column) {
            Ok(Value::Absent)
        } else if self.kind == Kind::Numbers
            || (self.kind == Kind::Unknown && self.lead_of_numbers >= 0)
        {
            row.as_number(column).map(Value::Number).ok_or_else(|| {
                let objection = row.objection(column);
                row.cell_error(
                    column,
                    hinted!(
                        "{objection}; correct it, or name the column in {}",
                        Hint::option("categorical")
                    ),
                )
            })
        } else if let Some(truth) = ["false", "true"]
            .iter()
            .position(|word| text.eq_ignore_ascii_case(word))
        {
            Ok(Value::Boolean(truth == 1))
        } else {
            self.level(row, column).map(Value::Category)
        }
    }

    /// A cell that must have a value, as text.
    pub(crate) fn level(&mut self, row: Row<'_>, column: usize) -> Result<Arc<str>> {
        let text = row.text(column);
        if let Some(level) = self.levels.get(text) {
            return Ok(level.clone());
        }
        if self.is_absent(row, column) {
            return Err(row.cell_error(column, "has no value"));
        }
        let mut level: Arc<str> = text.into();
        if self.levels.len() >= MAX_LEVELS {
            let limit = grouped(MAX_LEVELS);
            return Err(row.cell_error(
                column,
                format!("has more than the limit of {limit} different texts"),
            ));
        }
        if self.kind != Kind::Declared {
            // A spreadsheet or a frame with gaps turns the code 7 into 7.0.
            let essence = cell::essence(text.strip_suffix(".0").unwrap_or(text));
            let earlier = self
                .by_essence
                .entry(essence)
                .or_insert_with(|| level.clone());
            if earlier.nfc().eq(level.nfc()) {
                level = earlier.clone();
            } else {
                let (text, earlier) = (quoted(text), quoted(earlier));
                return Err(row.cell_error(column, hinted!("holds {text}, which may or may not mean {earlier}; correct it, or name the column in {}", Hint::option("categorical")
                )));
            }
        }
        self.levels.insert(text.into(), level.clone());
        Ok(level)
    }
}
