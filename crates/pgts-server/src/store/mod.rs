//! Every statement that the server runs. `migrations/` describes the tables and their locks.

pub mod accounts;
pub mod aliases;
pub mod amendments;
pub mod arrivals;
pub mod audit;
pub mod bandits;
pub mod catalogs;
pub mod checkpoints;
pub mod decisions;
mod deltas;
pub mod events;
pub mod failures;
pub mod keys;
pub mod lease;
pub mod lifts;
pub mod log;
pub mod outages;
mod pages;
pub mod pending;
pub mod pools;
pub mod record;
pub mod retractions;
pub mod rewards;
pub mod sightings;
pub mod traffic;
pub mod visits;
pub mod waiting_rewards;
