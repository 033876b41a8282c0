//! Hands a bandit its observations in batches, which is cheaper and folds more accurately.

use pgts::{Bandit, Features, Observation, Value};

use super::{Event, Origin};
use crate::Result;

/// A batch ends at whichever comes first, so that its memory is bounded.
const MAX_OBSERVATIONS: usize = 50_000;
const MAX_BYTES: usize = 128 << 20;

/// A bandit follows growth by up to this factor in one step. After more it starts its chains again,
/// which costs about seven times as much.
const GROWTH: f64 = 1.42;

/// The first step into a long log, from which the bandit has its scales.
const FIRST_OBSERVATIONS: usize = 5_000;

/// Collects observations for a bandit, and remembers where each was read.
#[derive(Default)]
pub struct Feeder<'a> {
    observations: Vec<Observation>,
    origins: Vec<Origin<'a>>,
    bytes: usize,
    /// The observations that came before these.
    fed: usize,
    /// Whether these are part of a log that fills a batch.
    is_gradual: bool,
    /// How many of these were handed over as a head start.
    ahead: usize,
}

impl<'a> Feeder<'a> {
    /// For a log whose batches will be [taken](Self::take) to a copy of `bandit`.
    pub(crate) fn following(bandit: &Bandit) -> Self {
        Self {
            fed: bandit.totals().trials as usize,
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
        self.observations.len() >= MAX_OBSERVATIONS || self.bytes >= MAX_BYTES
    }

    /// Hands over what was held back, for another thread to feed.
    pub(crate) fn take(&mut self) -> Self {
        self.is_gradual |= self.is_full();
        let next = Self {
            fed: self.fed.saturating_add(self.observations.len()),
            is_gradual: self.is_gradual,
            ..Self::default()
        };
        std::mem::replace(self, next)
    }

    /// A copy of the first step, to learn while its batch fills, if the share of the log that has
    /// been read says that it will.
    pub(crate) fn head_start(&mut self, share_read: f64) -> Option<Self> {
        let count = self.observations.len();
        let will_fill = count as f64 > 1.5 * MAX_OBSERVATIONS as f64 * share_read;
        (self.fed == 0 && self.ahead == 0 && count >= FIRST_OBSERVATIONS && will_fill).then(|| {
            self.ahead = FIRST_OBSERVATIONS;
            Self {
                observations: self.observations[..self.ahead].to_vec(),
                origins: self.origins[..self.ahead].to_vec(),
                ..Self::default()
            }
        })
    }

    /// At the end of a log, whether it had a head start but proved short enough to learn at once.
    pub(crate) fn is_false_start(&self) -> bool {
        self.ahead > 0
    }

    /// Where the steps end: the fewest that the bandit can follow, each growing it as much.
    fn step_ends(&self) -> Vec<usize> {
        let (count, fed) = (self.observations.len(), self.fed as f64);
        let from = fed.max(FIRST_OBSERVATIONS as f64);
        let growth = (fed + count as f64) / from;
        let steps = growth.log(GROWTH).ceil();
        let end = |step: usize| (from * growth.powf(step as f64 / steps) - fed) as usize;
        let early = (0..steps as usize).filter(|_| self.is_gradual).map(end);
        early
            .filter(|&end| end > self.ahead)
            .chain([count])
            .collect()
    }

    /// Has the bandit learn all that was held back. A refusal names the line that caused it.
    pub fn feed(&mut self, bandit: &Bandit) -> Result<()> {
        let learnt = self.teach(bandit);
        self.observations.clear();
        self.origins.clear();
        self.bytes = 0;
        learnt
    }

    /// As [`feed`](Self::feed), but it keeps what it holds.
    pub(crate) fn teach(&self, bandit: &Bandit) -> Result<()> {
        let mut start = self.ahead;
        self.step_ends().into_iter().try_for_each(|end| {
            let step = std::mem::replace(&mut start, end)..end;
            observe(
                bandit,
                &self.observations[step.clone()],
                &self.origins[step],
            )
        })
    }
}

fn observe(bandit: &Bandit, observations: &[Observation], origins: &[Origin<'_>]) -> Result<()> {
    let learnt = bandit.observe(observations);
    // Otherwise the next step would race with the refresh, and the model would vary.
    if bandit.settings().background {
        bandit.settle();
    }
    learnt.map_err(|error| match (error, origins) {
        (pgts::Error::Observation { index, cause, .. }, _) => origins[index].error(cause),
        (cause, [only]) => only.error(cause),
        (other, _) => other.into(),
    })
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
