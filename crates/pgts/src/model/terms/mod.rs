//! How each kind of term turns features into columns. A new kind is a new file here.

mod joint;
mod matching;
mod number;
mod vector;

pub(crate) use joint::Joint;
pub(crate) use matching::{Crossing, Relation};
pub(crate) use number::{Marker, NumberFrame, Sample};
pub(crate) use vector::{Projection, sketch};
