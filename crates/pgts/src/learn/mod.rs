//! From observations to a refreshed pool.

mod observation;

pub use observation::Observation;
pub(crate) use observation::Tally;
