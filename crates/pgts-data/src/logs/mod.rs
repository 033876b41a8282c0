//! Logs of what was shown and what it earned, streamed from one file or many.
//!
//! ```no_run
//! use pgts_data::logs::{Log, Options};
//!
//! let mut options = Options::default();
//! options.arm = Some("item_id".into());
//! options.reward = Some("click".into());
//! let log = Log::open(["monday.csv.gz", "tuesday.csv.gz"], &options)?;
//! println!("{} events", log.summary().events);
//! # Ok::<(), pgts_data::Error>(())
//! ```

mod arm_features;
mod by_time;
mod cache;
mod candidates;
mod dsjson;
mod event;
mod export;
mod feeder;
mod json;
mod jsonl;
mod log;
mod offer;
mod options;
mod pages;
mod pass;
mod roles;
mod rows;
mod stream;
mod summary;
mod survey;
mod timeline;
mod types;
mod vw;
mod yahoo;

pub(crate) use arm_features::ArmFeatures;
pub(crate) use candidates::Candidates;
pub use event::{Event, Origin, Slot};
pub use export::json_line;
pub use feeder::Feeder;
pub use log::Log;
pub use options::{Costs, Format, Options};
pub use pgts_wire::Measured;
pub use roles::is_visitor_column;
pub use summary::{FeatureType, Summary};
pub use survey::{ArmCounts, Survey};

pub use crate::table::Input;
pub use crate::time::{Dates, parse_span, spelt};

/// Is told the share of a job that is done, and returns whether to go on.
pub type Progress<'a> = &'a (dyn Fn(f64) -> bool + Sync);
