//! What a fixed policy would have earned on a log that another policy made, and whether that is
//! more than the log's own policy, or any other, earns.
//!
//! ```no_run
//! use pgts_eval::evaluate::{Evaluation, Target};
//! use pgts_eval::logs::{Log, Options};
//!
//! let model = pgts::Bandit::resume("model.pgts")?;
//! let evaluation = Evaluation::new(Target::Model(&model)).against(Target::Column("rule_choice"));
//! let mut options = Options::default();
//! evaluation.prepare(&mut options);
//! let result = evaluation.run(&Log::open(["log.csv"], &options)?)?;
//! println!("{}", result.conclusion);
//! # Ok::<(), pgts_eval::Error>(())
//! ```

mod finish;
mod options;
mod overlap;
mod page;
mod partial;
mod pass;
mod prediction;
mod repeats;
mod result;
mod reward_model;
mod setup;
mod slots;
mod target;

pub use page::{report, table, warnings};
pub use partial::PartialEvaluation;
pub use prediction::Prediction;
pub use result::{Contrast, EvaluationResult, SlotContrast};
pub use setup::Evaluation;
pub use target::Target;

pub use crate::calibration::CalibrationBin;
pub use crate::verdict::Verdict;
