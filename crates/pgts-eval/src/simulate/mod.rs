//! Policies compared by their regret, in worlds whose true rates are known.

mod covertype;
mod kmeans;
mod outcome;
mod page;
mod player;
mod policy;
mod pool_player;
mod runner;
mod scenario;
mod world;

pub use covertype::covertype_arms;
pub use outcome::{Outcome, SimulatedPolicy};
pub(crate) use player::PaperSettings;
pub(crate) use policy::Engine;
pub use policy::PolicySpec;
pub use runner::Simulation;
pub use scenario::Scenario;
