//! The model: which columns features become, and which prior scale governs each coefficient.
//!
//! With u the context's columns and w the arm's, each starting with a constant, a score is
//!
//! ```text
//! Σ w[f] u[c] shared[f, c]  +  Σ u[c] own[arm, c]
//! ```
//!
//! A [`Vocabulary`] lists one side's features and columns, and gives categories their columns
//! itself. Each [`Term`] makes others from a frame that it fits to the rows. Every column has a
//! [`TermId`], and every [`Group`] of two of those has one prior scale.

mod encode;
mod epochs;
mod family;
mod kinds;
mod matching;
mod odd;
mod preset;
mod record;
mod repeats;
mod salt;
mod scales;
mod term;
pub mod terms;
mod vocabulary;

pub use family::{Family, Group, MeanSquare, TermId, coefficient_key, columns_of};
pub use kinds::{Kind, Owner};
pub use matching::Crossing;
pub use preset::Preset;
pub use record::{Item, Record, items, record_key};
pub use salt::Salt;
pub use scales::{Evidence, Learnt, Scales};
pub use term::{Data, Fitting, Residuals, Term, Visitor, Weighted};
pub use terms::Terms;
pub use vocabulary::{Column, Feature, Sides, Vocabulary};

/// A table for keys that are hashes or column numbers.
pub type Table<V> = std::collections::HashMap<u64, V, foldhash::fast::FixedState>;

/// The same, where the order must be the same in every run.
pub type Ordered<V> = indexmap::IndexMap<u64, V, foldhash::fast::FixedState>;
