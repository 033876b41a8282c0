//! The one table reader: delimited text, plain or gzip, and Parquet.

// A `Reader` streams rows in constant memory. A `Table` holds chosen columns, typed as numbers or
// categories.

mod cell;
mod column;
mod delimited;
mod dialect;
mod encoding;
mod frame;
mod loaded;
mod parquet;
mod reader;
mod source;
mod streamed;

pub(crate) use source::Source;
pub(crate) use streamed::Streamed;
pub use {
    column::{Column, Kind, Value, is_like_an_id, sort_levels},
    encoding::Encoding,
    frame::Frame,
    loaded::{Selection, Table},
    reader::{Reader, Row},
};
