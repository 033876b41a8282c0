//! What is asked of a policy at play.

use pgts::Request;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::Result;

/// One occasion to choose: a simulated visitor, or an event of a log.
pub(crate) trait Round {
    fn arm_count(&self) -> usize;

    /// The arms and the context, with features by name and in the units that they came in.
    fn request(&self) -> Request;

    fn time(&self) -> Option<f64>;
}

/// What a choice earned.
#[derive(Clone, Copy)]
pub(crate) struct Reward {
    pub value: f64,
    /// When it became known, if that was after the choice.
    pub time: Option<f64>,
}

pub(crate) trait Player<R: Round>: Send {
    /// A position in the round's arms.
    fn choose(&mut self, round: &R) -> Result<usize>;

    /// Holds back the reward of the last choice. A choice that is not kept never happened.
    fn keep(&mut self, round: &R, arm: usize, reward: Reward) -> Result<()>;

    /// Learns what was held back, as far as it is known by this time.
    fn learn(&mut self, now: Option<f64>) -> Result<()>;
}

pub(crate) struct UniformPlayer(Stream);

impl UniformPlayer {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Stream::seed_from_u64(seed))
    }
}

impl<R: Round> Player<R> for UniformPlayer {
    fn choose(&mut self, round: &R) -> Result<usize> {
        Ok(self.0.random_range(0..round.arm_count()))
    }

    fn keep(&mut self, _: &R, _: usize, _: Reward) -> Result<()> {
        Ok(())
    }

    fn learn(&mut self, _: Option<f64>) -> Result<()> {
        Ok(())
    }
}
