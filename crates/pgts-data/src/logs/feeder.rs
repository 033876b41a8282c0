//! Hands a bandit its observations in batches, which is cheaper and folds more accurately.

use pgts::{Bandit, Observation};

use super::{Event, Origin};
use crate::Result;

/// A batch ends at whichever comes first, so that its memory is bounded.
const MAX_OBSERVATIONS: usize = 50_000;
const MAX_FEATURES: usize = 2_000_000;

/// Collects observations for a bandit, and remembers where each was read.
#[derive(Default)]
pub struct Feeder<'a> {
    observations: Vec<Observation>,
    origins: Vec<Origin<'a>>,
    features: usize,
}

impl<'a> Feeder<'a> {
    /// Holds back an observation that was made from `event`.
    pub fn push(&mut self, observation: Observation, event: &Event, origin: Origin<'a>) {
        self.observations.push(observation);
        self.origins.push(origin);
        self.features += event.context.iter().len() + event.arm().features().iter().len();
    }

    /// Whether it is time to [`feed`](Self::feed).
    pub fn is_full(&self) -> bool {
        self.observations.len() >= MAX_OBSERVATIONS || self.features >= MAX_FEATURES
    }

    /// Has the bandit learn all that was held back. A refusal names the line that caused it.
    pub fn feed(&mut self, bandit: &Bandit) -> Result<()> {
        let learnt =
            bandit
                .observe(&self.observations)
                .map_err(|error| match (error, &self.origins[..]) {
                    (pgts::Error::Observation { index, cause, .. }, origins) => {
                        origins[index].error(cause)
                    }
                    (cause, [only]) => only.error(cause),
                    (other, _) => other.into(),
                });
        self.observations.clear();
        self.origins.clear();
        self.features = 0;
        learnt
    }
}
