//! Hands a bandit its observations in batches, which is cheaper and folds more accurately.

use pgts::{Bandit, Features, Observation, Value};

use super::{Event, Origin};
use crate::Result;

/// A batch ends at whichever comes first, so that its memory is bounded.
const MAX_OBSERVATIONS: usize = 50_000;
const MAX_BYTES: usize = 128 << 20;

/// A batch of observations, each with the place where it was read.
#[derive(Default)]
#[doc(hidden)]
pub struct Feeder {
    observations: Vec<Observation>,
    origins: Vec<Origin>,
    bytes: usize,
}

impl Feeder {
    /// Holds back an observation that was made from `event`.
    pub fn push(&mut self, observation: Observation, event: &Event, origin: &Origin) {
        self.observations.push(observation);
        self.origins.push(origin.clone());
        self.bytes += bytes_of(&event.context) + bytes_of(event.arm().features());
    }

    pub(crate) fn observations(&self) -> &[Observation] {
        &self.observations
    }

    pub(crate) fn len(&self) -> usize {
        self.observations.len()
    }

    /// Whether it is time to [`teach`](Self::teach), and to start another batch.
    pub fn is_full(&self) -> bool {
        self.len() >= MAX_OBSERVATIONS || self.bytes >= MAX_BYTES
    }

    /// Has the bandit learn the batch. A refusal names the line that caused it.
    pub fn teach(&self, bandit: &Bandit) -> Result<()> {
        let learnt = bandit.observe(&self.observations);
        // Otherwise the next batch would race with the refresh, and the model would vary.
        if bandit.settings().background {
            bandit.settle();
        }
        learnt.map_err(|error| match (error, &self.origins[..]) {
            (pgts::Error::Observation { index, cause, .. }, all) => all[index].error(cause),
            (cause, [only]) => only.error(cause),
            (other, _) => other.into(),
        })
    }
}

/// About the memory that features take, if no other event shares them.
fn bytes_of(features: &Features) -> usize {
    let items = |value: &Value| match value {
        Value::List(items) => 24 * items.len(),
        Value::Vector(numbers) => size_of_val(&**numbers),
        _ => 0,
    };
    features.iter().map(|(_, value)| 72 + items(value)).sum()
}
