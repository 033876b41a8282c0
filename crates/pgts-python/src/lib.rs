//! `pgts._native`: the calls under the Python package in `python/pgts`.
//!
//! The package checks and converts its users' arguments. Only the calls of every round read their
//! arguments here, as users give them.

mod bandit;
mod client;
mod decision;
mod encoding;
mod error;
mod fork;
mod generator;
mod logs;
mod objects;
mod regression;
mod sampler;
mod settings;
mod simulation;
mod table;
mod work;

use pyo3::prelude::*;

// A decision makes several small allocations, and the server frees many on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn json(result: &impl serde::Serialize) -> String {
    serde_json::to_string(result).expect("a result holds only text and numbers")
}

// Objects are read in place, and forks are held off, on the strength of the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        bandit::Bandit,
        bandit::batch::{choose_batch, learn_batch, learn_slots, observe_batch},
        bandit::campaign::{choose_frame, next_seed},
        bandit::insight::{
            compare, context_names, diagnostics, explain, explain_decision, levels, predict,
            settings, totals,
        },
        bandit::state::{
            configure, of_metric, refresh, reseed, resume, resume_from_bytes, retire, save, start,
            to_bytes, upgrade,
        },
        client::Client,
        decision::{Decision, Slot},
        encoding::{column_names, encode, find_levels},
        fork::{after_fork_in_child, after_fork_in_parent, before_fork},
        logs::evaluate::{evaluate, evaluation_sums, finish_evaluation, merge_sums},
        logs::summary::{merge_summaries, summarise, with_summary},
        logs::{inspect, replay, train},
        objects::{Catalog, Layout},
        regression::fit,
        sampler::{evaluate_polya_gamma, polya_gamma},
        settings::{default_settings, setting_kinds},
        simulation::simulate,
        table::{ArrowColumn, ArrowTable, read_arms, read_ids, read_numbers},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MAX_COLUMNS: usize = pgts::Dataset::MAX_COLUMNS;

    #[pymodule_export]
    const MAX_MAGNITUDE: f64 = pgts::limits::MAGNITUDE;

    #[pymodule_init]
    fn check_environment(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        let path = pgts_polya_gamma::SimdPath::requested();
        path.map(drop)
            .map_err(pyo3::exceptions::PyImportError::new_err)
    }

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| pgts_cli::run(arguments))
    }

    #[pyfunction]
    fn is_visitor_column(name: &str) -> bool {
        pgts_data::logs::is_visitor_column(name)
    }

    #[pyfunction]
    fn printable(text: &str) -> String {
        pgts_data::text::printable(text)
    }
}
