//! Which arm has won a test, and why one arm leads another.
//!
//! `test` chooses what to read. Where it can, that is the scorebook: `linking` turns its sums into
//! counts, which `counts` judges. Otherwise `model` scores some visitors, and `draws` judges that.

mod counts;
mod draws;
mod evidence;
mod explanation;
mod factors;
mod linking;
mod model;
mod test;
#[cfg(test)]
mod tests;
mod verdict;
mod visitors;
mod worth;

pub use evidence::{Evidence, EvidenceMark, EvidenceUpdate};
pub(crate) use explanation::explain;
pub use explanation::{Contribution, Explanation};
pub(crate) use test::compare;
pub use verdict::{Basis, ComparedArm, Comparison};
pub(crate) use visitors::stand_ins;
