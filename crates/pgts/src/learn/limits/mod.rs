//! Keeping limits: what has been spent, what may be spent, and the prices that bring that about.
//!
//! Each limit has an `account` of closed decisions, and `open` has those whose costs may yet come.
//! Together they give an allowance for each decision to come. The `ledger` sets the prices at which
//! recent requests would have spent just that, so an error of the model is made up for later.

mod account;
mod cases;
mod lag;
mod ledger;
mod open;

pub use account::LimitStatus;
pub(crate) use account::{Account, Spent};
pub(crate) use cases::Case;
pub(crate) use lag::Lag;
pub(crate) use ledger::Ledger;
pub use open::OpenSpending;
