//! From observations to a refreshed pool.
//!
//! A `learner` has one `part` for the chance of a reward and, for amounts, one for its size. A part
//! keeps events as `rows`, and its `design` says which columns and priors they get. When the
//! `schedule` says so, a refresh moves the `chains`, and `compaction` bounds the size. Between
//! refreshes, `tracking` shifts the draws toward each new event, and `drift` follows what moves.
//! A bandit has `learners` for its metrics, and keeps its `limits` by pricing them.
//! `Part::refresh` is the place to start reading.

mod chains;
mod checking;
mod clock;
mod compaction;
mod design;
pub(crate) mod drift;
mod erasure;
mod idle;
mod learner;
mod learners;
mod limits;
mod losses;
mod pages;
mod part;
mod partitions;
mod publishing;
mod reason;
mod reservoir;
mod rows;
mod schedule;
mod sizes;
mod totals;
mod tracking;

pub(crate) use checking::check;
pub(crate) use clock::{Clock, Guard, Held};
pub(crate) use design::{Design, Epochs};
pub(crate) use learner::{Learner, Report};
pub(crate) use learners::{Learners, Waiting, part_of};
pub(crate) use limits::{Account, Case, Lag, Ledger, Spent};
pub use limits::{LimitStatus, OpenSpending};
pub(crate) use part::Part;
pub(crate) use partitions::{Partial, Piece, Weights};
pub(crate) use pgts_decide::observation::{self, Observation};
pub(crate) use reservoir::Reservoir;
pub(crate) use rows::{Anchor, Folded, History, Row, Rows, Tracker};
pub(crate) use schedule::Schedule;
pub(crate) use sizes::{BigSale, Sizes};
