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
mod candidates;
mod dsjson;
mod event;
mod feeder;
mod input;
mod jsonl;
mod log;
mod options;
mod rows;
mod stream;
mod summary;
mod survey;
mod time;
mod vocabulary;
mod vw;
mod yahoo;

pub use dsjson::flatten;
pub use event::{Event, Origin, Slot};
pub use feeder::Feeder;
pub use input::Input;
pub use jsonl::json_line;
pub use log::Log;
pub use options::{Costs, Dates, Format, Options};
pub use summary::{FeatureType, Summary};
pub use survey::{ArmCounts, Survey};
pub use time::parse_span;
pub use time::spelt;
pub use vocabulary::{Seen, Vocabulary};

/// Is told the share of a job that is done, and returns whether to go on.
pub type Progress<'a> = &'a (dyn Fn(f64) -> bool + Sync);
