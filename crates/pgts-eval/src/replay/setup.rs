//! What to replay.

use pgts::Span;

use crate::policy::PolicySpec;

/// A comparison of policies on one log.
///
/// Policies go in parallel on the current `rayon` pool. Neither the number of threads nor the
/// other policies in the list change a policy's result.
#[derive(Debug, Clone)]
#[must_use]
pub struct Replay {
    pub(super) policies: Vec<PolicySpec>,
    pub(super) batch: Span,
    pub(super) min_propensity: f64,
    pub(super) seed: u64,
}

impl Default for Replay {
    fn default() -> Self {
        let policies =
            ["pg-ts-pool", "uniform"].map(|name| name.parse().expect("the policy exists"));
        Self {
            policies: policies.into(),
            batch: Span::Events(1.0),
            min_propensity: 0.0,
            seed: 1,
        }
    }
}

impl Replay {
    /// `pg-ts-pool` and `uniform`, with seed 1 and no delay.
    pub fn new() -> Self {
        Self::default()
    }

    /// The policies to compare.
    pub fn policies(self, policies: impl IntoIterator<Item = PolicySpec>) -> Self {
        Self {
            policies: policies.into_iter().collect(),
            ..self
        }
    }

    /// Holds rewards back, and hands them over together: after so many kept events, or after each
    /// such length of the log's time.
    pub fn batch(self, batch: Span) -> Self {
        Self { batch, ..self }
    }

    /// Lets through every event whose propensity is below this, and weights it to make up.
    ///
    /// Exact rejection sampling keeps a share of events that is only the log's smallest
    /// propensity. This keeps more, but a policy then learns too little about rare arms.
    pub fn min_propensity(self, min_propensity: f64) -> Self {
        Self {
            min_propensity,
            ..self
        }
    }

    /// The seed of the policies and of rejection sampling.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}
