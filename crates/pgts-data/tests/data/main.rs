//! Tests of the table reader, of logs, of training and of campaigns.

mod choose;
mod common;
mod logs;
mod reader;
mod table;

use common::{assert_refused, file};
use pgts_testing::shared;
