//! What a feature and an arm may be, and the keys by which the model knows them.

mod arm;
mod catalog;
mod features;
mod key;
mod layout;
pub mod limits;
mod offer;
pub mod page;
mod symbol;
#[cfg(test)]
mod tests;
mod value;

pub use arm::Arm;
pub use catalog::Catalog;
pub use features::Entry;
pub use features::{Features, FeaturesBuilder};
pub(crate) use key::key_of_bytes;
pub use key::{key, pair};
pub use layout::{Factor, Layout};
pub use limits::check_time;
pub(crate) use limits::{check_slot, check_text};
pub use offer::{Offer, check_spelling};
pub use symbol::Symbol;
pub use value::Value;
