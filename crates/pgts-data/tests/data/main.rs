//! Tests of the table reader, of logs, of training and of campaigns.

mod choose;
mod logs;
mod reader;
mod table;

use std::io::Write;

use pgts_testing::shared;
use tempfile::NamedTempFile;

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

#[track_caller]
fn assert_refused<T>(outcome: pgts_data::Result<T>, expected: &str) {
    let message = outcome.err().expect("this should be refused").to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
