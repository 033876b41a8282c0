//! The features that a log has.

use indexmap::{IndexMap, IndexSet};
use pgts::{Features, Value};

use crate::text::{grouped, quoted};

/// Numbers and values of categories, in the context or over all arms.
pub(super) const MAX_COLUMNS: usize = 100_000;

type Hasher = foldhash::fast::RandomState;

/// The features of a log's contexts, or of its arms.
#[derive(Debug, Clone, Default)]
pub struct Vocabulary {
    /// Each feature by name, in the order of first sight.
    pub features: IndexMap<Box<str>, Seen, Hasher>,
    columns: usize,
    rows: usize,
}

/// What has been seen of one feature.
#[derive(Debug, Clone)]
pub enum Seen {
    /// The first value, and the number of rows that had it.
    Number(f64, usize),
    /// The values, and the number of rows that had the first.
    Category(IndexSet<Box<str>, Hasher>, usize),
}

impl Seen {
    /// The text of a value that is a category.
    pub fn level(value: &Value) -> Option<&str> {
        match value {
            Value::Category(level) => Some(level),
            Value::Boolean(true) => Some("true"),
            Value::Boolean(false) => Some("false"),
            _ => None,
        }
    }

    /// How many columns it fills when each value has its own.
    pub fn width(&self) -> usize {
        match self {
            Self::Number(..) => 1,
            Self::Category(levels, _) => levels.len(),
        }
    }
}

impl Vocabulary {
    pub(crate) fn add(&mut self, features: &Features) -> Result<(), String> {
        self.rows += 1;
        for (name, value) in features.iter() {
            let at = match (self.features.get_index_of(name), value) {
                (_, Value::Absent) => continue,
                (Some(at), _) => at,
                (None, &Value::Number(number)) => {
                    self.columns += 1;
                    self.features
                        .insert_full(name.into(), Seen::Number(number, 0))
                        .0
                }
                (None, _) => {
                    self.features
                        .insert_full(name.into(), Seen::Category(IndexSet::default(), 0))
                        .0
                }
            };
            match (&mut self.features[at], Seen::level(value)) {
                (Seen::Number(first, count), None) => {
                    *count += usize::from(*value == Value::Number(*first))
                }
                (Seen::Category(levels, count), Some(level)) => {
                    let code = levels.get_index_of(level).unwrap_or_else(|| {
                        self.columns += 1;
                        levels.insert_full(level.into()).0
                    });
                    *count += usize::from(code == 0);
                }
                _ => {
                    return Err(format!(
                        "feature {} is a number on some lines and a category on others",
                        quoted(name)
                    ));
                }
            }
            if self.columns > MAX_COLUMNS {
                let (name, limit) = (quoted(name), grouped(MAX_COLUMNS));
                return Err(format!(
                    "feature {name} takes the log past the limit of {limit} numbers and categories"
                ));
            }
        }
        Ok(())
    }

    /// Whether some column has one value, other than 0, on every row.
    pub fn has_constant(&self) -> bool {
        self.features.values().any(|seen| match *seen {
            Seen::Number(first, count) => first != 0.0 && count == self.rows,
            Seen::Category(_, count) => count == self.rows,
        })
    }
}
