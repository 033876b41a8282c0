//! How each kind of term turns features into columns. A new kind is a new file here.

mod matching;
mod number;
mod pair;
mod vector;

pub(crate) use matching::{Crossing, Relation};
pub(crate) use number::{Marker, NumberFrame, Sample};
pub(crate) use pair::{Axis, Cut, Pair, by_feature};
pub(crate) use vector::{Projection, sketch};
