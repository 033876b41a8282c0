//! A bandit's settings. Each is declared once, in `table`, and reaches every interface from there.

mod kinds;
mod limit;
mod metrics;
mod named;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use kinds::USE_AMOUNTS;
pub use kinds::{Model, Outcome, PriorScales, SettingKind, Span};
pub use limit::Limit;
pub use metrics::REWARD;
pub use named::{ByMetric, METRICS, NAME_BYTES, check_name};
pub use table::{Setting, Settings};

/// Draws in the pool.
pub const DRAWS: usize = 4096;
