//! The policies that simulation and replay compare, behind one trait.

mod bandit;
mod paper;
mod player;
mod spec;

pub(crate) use bandit::BanditPlayer;
pub(crate) use paper::{PaperPlayer, Vectors};
pub(crate) use player::{Player, Reward, Round, UniformPlayer};
pub(crate) use spec::Engine;
pub use spec::PolicySpec;
