//! The sizes past which a request is refused. docs/limits.md states them.

pub use pgts_wire::limits::*;

pub const BODY_BYTES: usize = 4 << 20;
pub const CATALOG_BYTES: usize = 128 << 20;
pub const MODEL_BYTES: usize = 512 << 20;
pub const BANDITS: usize = 256;
pub const KEYS: usize = 1000;
/// Of one bandit.
pub const RETRACTIONS: usize = 1000;
pub const CATALOG_ARMS: usize = 100_000;
/// Of one decision.
pub const REWARD_IDS: usize = 1000;
pub const CREDITS: usize = 10_000;
/// Rewards of one bandit that wait for their decisions.
pub const WAITING_REWARDS: i64 = 1_000_000;
/// Sets of arms that are remembered, for each bandit.
pub const TESTS: i64 = 100_000;
pub const TEST_ARMS: usize = 32;
pub const SKEWED_NAMES: usize = pgts::limits::SKEWED_NAMES;
