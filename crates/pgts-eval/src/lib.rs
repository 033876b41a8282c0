//! Simulations, replay, off-policy estimates and inspection for `pgts`.
//!
//! ```
//! use pgts_eval::simulate::{Scenario, Simulation};
//!
//! let outcome = Simulation::new(Scenario::named("covertype")?)
//!     .policies(["pg-ts:sweeps=5".parse()?, "uniform".parse()?])
//!     .rounds(300)
//!     .runs(4)
//!     .run()?;
//! assert!(outcome.policies[0].regret_mean < outcome.policies[1].regret_mean);
//! let html = outcome.report().to_string();
//! # Ok::<(), pgts_eval::Error>(())
//! ```

mod calibration;
pub mod evaluate;
mod factors;
pub mod fit;
pub mod inspect;
mod metrics;
pub mod news;
mod policy;
mod rate;
pub mod replay;
mod rewards;
pub mod simulate;
mod statistics;
mod support;
mod tally;
mod verdict;

pub use factors::{FactorResult, OptionResult};
pub use metrics::MetricContrast;
pub use pgts_data::{Error, Result, logs, table, train};
pub use rate::Rate;
