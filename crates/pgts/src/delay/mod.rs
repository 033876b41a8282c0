//! Rewards that come late.
//!
//! If a share F of rewards has come by some age, a decision of that age counts as F of a trial, and
//! its reward counts at once (after Chapelle 2014, and Vernade, Cappé and Perchet 2017).

mod clock;
mod curve;
mod format;
mod reports;
mod rows;
mod store;
mod stores;
#[cfg(test)]
mod tests;
mod weighing;

pub use clock::is_early;
pub use curve::{Arrivals, DelayShare, Delays};
pub use rows::features_bytes;
pub use store::Receipt;
use store::Store;
pub(crate) use stores::Stores;
pub use weighing::WaitingRows;
