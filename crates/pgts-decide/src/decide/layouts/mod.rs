//! Choosing a layout's page: one option for each factor, with nothing enumerated.
//!
//! A page's score is a sum over its options, plus a cell for each pair of factors that the model
//! has found to matter (`effects`). Each draw's best page is found by coordinate ascent (`ascent`),
//! after Hill, Nassif, Liu, Iyer and Vishwanathan (2017). That page is a function of the draw, so
//! counting draws gives the exact probability of a page and of an option (`pages`).

mod ascent;
mod effects;
mod listing;
mod pages;

pub use listing::DEAR;
pub(super) use pages::{Pages, baseline_page};
