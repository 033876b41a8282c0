//! What one replica at a time does: sealing, learning, publishing and pruning.

mod choice;
mod delays;
mod leader;
mod learner;
mod lesson;
mod levels;
mod model;
mod pace;
mod pruning;
mod replay;
mod requests;
mod summary;
mod waiting;

pub use choice::own_chances;
pub use leader::lead;
pub use levels::LevelHistory;
pub use model::Model;
pub use summary::{Diagnostics, Summary};
