//! Simulations, logs, replay, off-policy estimates and training for `pgts`.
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
//!
//! Items that are hidden from these pages are internal: they serve the command line and the Python
//! package, and may change in any release.

mod error;
pub mod evaluate;
#[doc(hidden)]
pub mod fit;
#[doc(hidden)]
pub mod inspect;
pub mod logs;
#[doc(hidden)]
pub mod news;
mod rate;
pub mod replay;
pub mod simulate;
mod statistics;
pub mod table;
mod text;
pub mod train;

pub use error::{Error, Place, Result};
pub use pgts_report::{Grid, Report};
pub use rate::Rate;
#[doc(hidden)]
pub use text::printable;
