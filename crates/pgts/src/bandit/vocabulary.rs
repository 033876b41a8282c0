//! From named features to numbered columns. Columns are only ever added.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Map;
use super::{Features, Value, limits};
use crate::error::{Error, Result, check_number, ensure};
use crate::schema::check_text;

/// One of a thing for the context, and one for the arms' features.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sides<T> {
    pub context: T,
    pub arms: T,
}

/// Whose features these are.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Context,
    Arm(&'a str),
}

impl fmt::Display for Owner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Context => f.write_str("the context"),
            Self::Arm(id) => write!(f, "arm {id:?}"),
        }
    }
}

/// A column's value in the user's unit. A category has the value 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub column: u32,
    pub value: f64,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.column, self.value.to_bits()) == (other.column, other.value.to_bits())
    }
}

impl Eq for Entry {}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.column, self.value.to_bits()).hash(state);
    }
}

/// In rising order of column.
pub(super) type Entries = Box<[Entry]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Feature {
    Number(u32),
    Category(Map<Arc<str>, u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Column {
    Constant,
    /// While a number has always been given, the constant stands in for its presence.
    Number {
        presence: Option<u32>,
    },
    Presence,
    Category,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Vocabulary {
    pub features: Map<Arc<str>, Feature>,
    pub columns: Vec<Column>,
    /// Whether any event has been learnt. If so, it lacked every number that is yet to come.
    pub used: bool,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self {
            features: Map::default(),
            columns: vec![Column::Constant],
            used: false,
        }
    }
}

fn category(value: &Value) -> Option<&str> {
    match value {
        Value::Category(text) => Some(text),
        Value::Boolean(true) => Some("true"),
        Value::Boolean(false) => Some("false"),
        _ => None,
    }
}

impl Vocabulary {
    /// Checks the features and passes on those that have columns. Returns whether all had.
    pub fn read(
        &self,
        owner: Owner,
        features: &Features,
        mut found: impl FnMut(Entry),
    ) -> Result<bool> {
        let mut complete = true;
        for (name, value) in features.iter() {
            check_text("a feature's name", name)?;
            let changed = |was: &str, is: &str| {
                Error::Invalid(format!(
                    "feature {name:?} of {owner} has been a {was}, but is now a {is}"
                ))
            };
            let entry = if let Some(text) = category(value) {
                check_text("a category", text)?;
                match self.features.get(name) {
                    Some(Feature::Number(_)) => return Err(changed("number", "category")),
                    Some(Feature::Category(levels)) => {
                        levels.get(text).map(|&column| (column, 1.0))
                    }
                    None => None,
                }
            } else if let &Value::Number(number) = value {
                check_number(format_args!("feature {name:?} of {owner}"), number)?;
                match self.features.get(name) {
                    Some(Feature::Category(_)) => return Err(changed("category", "number")),
                    // Adding zero makes -0 and 0 one row.
                    Some(&Feature::Number(column)) => Some((column, number + 0.0)),
                    None => None,
                }
            } else {
                continue;
            };
            match entry {
                Some((column, value)) => found(Entry { column, value }),
                None => complete = false,
            }
        }
        Ok(complete)
    }

    /// The entries of an event that is to be learnt. The vocabulary is copied only if it must grow.
    pub fn intern(this: &mut Arc<Self>, owner: Owner, features: &Features) -> Result<Entries> {
        let mut entries = Vec::with_capacity(features.iter().len());
        while !this.read(owner, features, |entry| entries.push(entry))? {
            Arc::make_mut(this).extend(owner, features)?;
            entries.clear();
        }
        entries.sort_unstable_by_key(|entry| entry.column);
        for column in 0..this.columns.len() {
            if this.columns[column] == (Column::Number { presence: None })
                && entries
                    .binary_search_by_key(&(column as u32), |entry| entry.column)
                    .is_err()
            {
                Arc::make_mut(this).add_presence(column);
            }
        }
        if !this.used {
            Arc::make_mut(this).used = true;
        }
        Ok(entries.into())
    }

    fn extend(&mut self, owner: Owner, features: &Features) -> Result<()> {
        for (name, value) in features.iter() {
            let next = self.columns.len();
            if let Some(text) = category(value) {
                let feature = self.features.entry(name.into());
                if let Feature::Category(levels) =
                    feature.or_insert(Feature::Category(Map::default()))
                    && !levels.contains_key(text)
                {
                    ensure!(
                        matches!(owner, Owner::Arm(_)) || levels.len() < limits::CONTEXT_CATEGORIES,
                        Limit,
                        "feature {name:?} of {owner} is past the limit of {} categories; \
                         leave out ids, and group rare values",
                        limits::CONTEXT_CATEGORIES
                    );
                    levels.insert(text.into(), next as u32);
                    self.columns.push(Column::Category);
                }
            } else if matches!(value, Value::Number(_)) && !self.features.contains_key(name) {
                self.features
                    .insert(name.into(), Feature::Number(next as u32));
                self.columns.push(Column::Number { presence: None });
                if self.used {
                    self.add_presence(next);
                }
            }
        }
        Ok(())
    }

    fn add_presence(&mut self, column: usize) {
        self.columns[column] = Column::Number {
            presence: Some(self.columns.len() as u32),
        };
        self.columns.push(Column::Presence);
    }

    /// The feature with the most columns, to name when there are too many.
    pub fn widest(&self) -> Option<(usize, &str)> {
        let width = |feature: &Feature| match feature {
            Feature::Number(_) => 1,
            Feature::Category(levels) => levels.len(),
        };
        self.features
            .iter()
            .map(|(name, feature)| (width(feature), &**name))
            .max()
    }
}
