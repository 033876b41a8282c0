//! Hands a bandit its observations in batches, which is cheaper and folds more accurately.

use pgts::{Bandit, Features, Observation, Value};

use super::{Event, Origin};
use crate::Result;

/// A batch ends at whichever comes first, so that its memory is bounded.
const MAX_OBSERVATIONS: usize = 50_000;
const MAX_BYTES: usize = 128 << 20;

/// A bandit follows growth by up to this share in one step. After more it starts its chains again,
/// which costs about seven times as much.
const GROWTH: f64 = 0.4;

/// The first of a long log's batches, from which the bandit has its scales.
const FIRST_OBSERVATIONS: usize = 5_000;

/// Collects observations for a bandit, and remembers where each was read.
#[derive(Default)]
pub struct Feeder<'a> {
    observations: Vec<Observation>,
    origins: Vec<Origin<'a>>,
    bytes: usize,
    /// The observations that came before these.
    fed: usize,
    is_gradual: bool,
}

impl<'a> Feeder<'a> {
    /// For about this many observations. If they fill several batches, those start small beside
    /// what the bandit has learnt, and grow.
    pub(crate) fn expecting(observations: usize, bandit: &Bandit) -> Self {
        Self {
            fed: bandit.totals().trials as usize,
            is_gradual: observations > MAX_OBSERVATIONS,
            ..Self::default()
        }
    }

    /// Holds back an observation that was made from `event`.
    pub fn push(&mut self, observation: Observation, event: &Event, origin: Origin<'a>) {
        self.observations.push(observation);
        self.origins.push(origin);
        self.bytes += bytes_of(&event.context) + bytes_of(event.arm().features());
    }

    /// Whether it is time to [`feed`](Self::feed).
    pub fn is_full(&self) -> bool {
        let room = match self.fed {
            _ if !self.is_gradual => MAX_OBSERVATIONS,
            ..FIRST_OBSERVATIONS => FIRST_OBSERVATIONS,
            fed => ((GROWTH * fed as f64) as usize).min(MAX_OBSERVATIONS),
        };
        self.observations.len() >= room || self.bytes >= MAX_BYTES
    }

    /// Hands over what was held back, for another thread to feed.
    pub(crate) fn take(&mut self) -> Self {
        let next = Self {
            fed: self.fed.saturating_add(self.observations.len()),
            is_gradual: self.is_gradual,
            ..Self::default()
        };
        std::mem::replace(self, next)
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
        // Otherwise the next batch would race with the refresh, and the model would vary.
        if bandit.settings().background {
            bandit.settle();
        }
        self.observations.clear();
        self.origins.clear();
        self.bytes = 0;
        learnt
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
