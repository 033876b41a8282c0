//! The sums from which a test among arms is read, with no model.
//!
//! Each arm has an `account`. Decisions whose probabilities are known go into its `duel` with each
//! arm that was on offer too. Other events go into a `series` over time, so that arms are compared
//! within the same moments, or are counted by their `offers`. `clusters` tell how far returning
//! visitors, and totals, add to the variance. `book` takes events in, and `reading` puts two accounts
//! side by side.

mod account;
mod book;
mod clusters;
mod duel;
mod offers;
mod reading;
mod series;
mod weighted;

pub(crate) use account::Account;
pub(crate) use book::Scorebook;
pub(crate) use clusters::{Cluster, Units};
pub(crate) use duel::Duel;
pub(crate) use offers::doubt_of_offers;
pub(crate) use reading::{Doubt, Matched, doubt, matched};
pub(crate) use series::{Cell, Series, Source};
pub(crate) use weighted::Weighted;
