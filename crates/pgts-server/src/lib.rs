//! The pgts decision service. Its routes are the public interface: see `docs/server.md`. This
//! library only starts it, for the `pgts` command.
//!
//! A request (`http`) is decided from a published pool (`pools`, `decide`) and stored by one thread
//! in a group with others (`writer`). One replica seals what is due into the log and learns from
//! it (`learning`). Threads and replicas share nothing but the database (`store`).

mod catalogs;
mod charts;
mod chores;
mod credits;
mod crypto;
mod database;
mod decide;
mod earnings;
mod error;
mod export;
mod failures;
mod history;
mod http;
mod insight;
mod keys;
mod learning;
mod lift;
mod limits;
mod metrics;
mod net;
mod offered;
mod operations;
mod outcomes;
mod pools;
mod quota;
mod ranking;
mod reward;
mod server;
mod service;
mod settings;
mod sightings;
mod store;
mod time;
mod visitors;
mod writer;

use error::Error;
pub use server::{Config, serve};
