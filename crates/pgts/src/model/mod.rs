//! The model: which columns features become, and which prior scale governs each coefficient.
//!
//! With u the context's columns and w the arm's, each starting with a constant, a score is
//!
//! ```text
//! Σ w[f] u[c] shared[f, c]  +  Σ u[c] own[arm, c]
//! ```
//!
//! Every column belongs to one [`Term`], and every pair of terms has one prior scale.

mod encode;
mod record;
mod scales;
mod term;
mod terms;
mod vocabulary;

pub(crate) use record::{Item, Record, items, record_key};
pub(crate) use scales::{Evidence, Learnt, Scales};
pub(crate) use term::{Family, Group, Term, coefficient_key, columns_of};
pub(crate) use terms::{
    Axis, Crossing, Cut, Marker, NumberFrame, Pair, Projection, Sample, by_feature,
};
pub(crate) use vocabulary::{Column, Feature, Kind, Owner, Shape, Sides, Vocabulary};

/// A table for keys that are hashes or column numbers.
pub(crate) type Table<V> = std::collections::HashMap<u64, V, foldhash::fast::FixedState>;

/// The same, where the order must be the same in every run.
pub(crate) type Ordered<V> = indexmap::IndexMap<u64, V, foldhash::fast::FixedState>;
