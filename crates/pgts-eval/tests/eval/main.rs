//! Tests of replay, evaluation and simulations.

mod baselines;
#[path = "../../../pgts-data/tests/data/common.rs"]
mod common;
mod logs;
mod simulate;

use common::{assert_refused, file};
use pgts_testing::shared;
