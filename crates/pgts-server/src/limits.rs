//! The sizes past which a request is refused. docs/limits.md states them.

pub use pgts_wire::limits::*;
pub use pgts_wire::message::MESSAGE_BYTES;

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
/// Events that one bandit lists.
pub const LISTED_EVENTS: usize = 100;
/// Ids of one visitor.
pub const ALIASES: usize = 100;
/// Of one bandit's events that have no decision, and likewise of its visitors' aliases.
pub const LOOSE_BYTES: i64 = 256 << 20;
/// Names of unlisted events that a replica counts.
pub const STRAY_NAMES: usize = 200;
/// Sets of arms that are remembered, for each bandit.
pub const TESTS: i64 = 100_000;
pub const TEST_ARMS: usize = pgts::limits::TEST_ARMS;
/// Of all the factors of a layout that is remembered.
pub const TEST_OPTIONS: usize = 256;
pub const SKEWED_NAMES: usize = pgts::limits::SKEWED_NAMES;
