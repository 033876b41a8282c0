//! What an operator does. Any replica can: the learner finds each change in the database.

mod bandits;
mod keys;
mod operator;
mod plan;
mod recovery;
mod transfer;
mod units;

pub use bandits::DEFAULT;
pub use operator::Operator;
pub use plan::Plan;
pub use units::Holding;
