//! The production bandit.
//!
//! Learning goes from named features (`vocabulary`) to rows (`history`), to blocks of the model
//! (`layout`, `assembly`), to draws (`refresh`). Deciding reads only the `pool`.

mod assembly;
mod batch;
mod builder;
mod clock;
mod coefficients;
mod comparing;
mod deciding;
mod engine;
mod file;
mod folded;
mod folding;
mod frame;
mod history;
mod insight;
mod layout;
mod learner;
mod pool;
mod refresh;
pub mod serving;
mod soundness;
#[cfg(test)]
mod tests;
mod upkeep;
mod vocabulary;
mod waiting;

pub use builder::BanditBuilder;
pub use coefficients::Coefficient;
pub use engine::Bandit;
pub use insight::{ArmTotals, Diagnostics, Estimate, KnownFeature, Totals};

use crate::decide::{Decision, Request};
use crate::learn::Observation;
use crate::schema::{Arm, Features, Value, limits};
use crate::settings::{PriorScales, Settings, Span};

type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
