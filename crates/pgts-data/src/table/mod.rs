//! The one table reader: delimited text, Parquet, folders of either, and Arrow frames.
//!
//! A [`Reader`] streams rows in constant memory. `FeatureColumns` makes named features of them, and a
//! `Table` holds chosen columns whole. An `Encoding` turns the features of either into a model's columns.

mod batches;
mod cell;
mod column;
mod commits;
mod delimited;
mod dialect;
mod encoding;
mod features;
mod folder;
mod frame;
mod input;
mod levels;
mod loaded;
mod parquet;
mod part;
mod reader;
mod row;
mod source;
mod typed;
mod vector;
mod vocabulary;

pub(crate) use cell::folded;
pub use frame::Frame;
pub use input::Input;
pub use loaded::Selection;
pub use reader::Reader;
pub use row::Row;

// For the other crates of pgts.
#[doc(hidden)]
pub use self::{
    column::{Column, Kind},
    encoding::Encoding,
    features::{FeatureColumns, Typing},
    loaded::Table,
    vocabulary::{Seen, Vocabulary, categories},
};

pub(crate) use cell::{items, whole_number};
pub(crate) use features::is_named;
pub(crate) use input::{LINES_BETWEEN_NOTES, MAX_LINE_BYTES};
pub(crate) use levels::{Levels, Spellings, essence};
pub(crate) use typed::spell;
