//! Values on their way into a statement, and out of a row.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Param<'a> {
    Integer(Option<i64>),
    Real(Option<f64>),
    Boolean(bool),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

macro_rules! param_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Param<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
param_from!(
    i64 => Integer, Option<i64> => Integer, f64 => Real, Option<f64> => Real,
    bool => Boolean, &'a str => Text, Option<&'a str> => Text, &'a [u8] => Bytes
);

/// The values of `$1`, `$2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::database::Param::from($value)),*] };
}
pub(crate) use params;

/// A boolean is 0 or 1.
#[derive(Debug)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

/// What can be read from the next cells of a row.
pub trait FromCells: Sized {
    fn take(cells: &mut Cells) -> Result<Self>;
}

pub type Cells = std::iter::Peekable<std::vec::IntoIter<Cell>>;

macro_rules! from_cell {
    ($($target:ty: $pattern:pat => $value:expr),*) => {$(
        impl FromCells for $target {
            fn take(cells: &mut Cells) -> Result<Self> {
                match cells.next() {
                    Some($pattern) => Ok($value),
                    _ => Err(Error::damaged(concat!("a column is not of type ", stringify!($target)))),
                }
            }
        }
    )*};
}
from_cell!(
    i64: Cell::Integer(value) => value, bool: Cell::Integer(value) => value != 0, f64: Cell::Real(value) => value,
    String: Cell::Text(value) => value, Vec<u8>: Cell::Bytes(value) => value
);

impl FromCells for () {
    fn take(_: &mut Cells) -> Result<Self> {
        Ok(())
    }
}

impl<T: FromCells> FromCells for Option<T> {
    fn take(cells: &mut Cells) -> Result<Self> {
        match cells.next_if(|cell| matches!(cell, Cell::Null)) {
            Some(_) => Ok(None),
            None => T::take(cells).map(Some),
        }
    }
}

impl<A: FromCells, B: FromCells> FromCells for (A, B) {
    fn take(cells: &mut Cells) -> Result<Self> {
        Ok((A::take(cells)?, B::take(cells)?))
    }
}

/// A column of JSON text.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: serde::de::DeserializeOwned> FromCells for Json<T> {
    fn take(cells: &mut Cells) -> Result<Self> {
        from_json(&String::take(cells)?).map(Self)
    }
}

/// Declares a struct whose fields are a query's columns, in order.
macro_rules! row {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$doc])* pub $field: $kind,)* }

        impl $crate::database::FromCells for $name {
            fn take(cells: &mut $crate::database::Cells) -> $crate::error::Result<Self> {
                Ok(Self { $($field: $crate::database::FromCells::take(cells)?,)* })
            }
        }
    };
}
pub(crate) use row;

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("only text and numbers are stored")
}

pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::damaged)
}
