//! What a replay found.

use pgts::Span;
use pgts_data::logs::{Log, Summary};
use pgts_data::text::counted;
use serde::Serialize;

use super::Replay;
use crate::Rate;
use crate::rate::Mean;

/// How many equal parts of the log a curve has.
const PARTS: usize = 100;
/// A policy that has kept fewer events has hardly begun to learn.
const FEW_KEPT: usize = 100;

/// The result of a [`Replay`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The events in the log.
    pub events: usize,
    /// In the order given.
    pub policies: Vec<ReplayedPolicy>,
    /// The rate of a uniform choice, estimated from every event and not only from kept ones.
    pub uniform: Rate,
    /// The seed.
    pub seed: u64,
    /// What was read.
    pub log: Summary,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) name: String,
    #[serde(skip)]
    pub(super) batch: Span,
    #[serde(skip)]
    pub(super) uniform_curve: Curve,
}

/// One policy's part in an [`Outcome`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ReplayedPolicy {
    /// The policy and its settings.
    pub name: String,
    /// The events on which it agreed with the log.
    pub kept: usize,
    /// Its mean reward on them. It is NaN, and `null` in JSON, if there were none.
    pub reward_rate: f64,
    /// The lower end of the 95% interval, for this run of learning: another seed learns otherwise.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The rate as a multiple of a uniform choice's.
    pub relative: Rate,
    /// The time spent choosing and learning.
    pub seconds: f64,
    #[serde(skip)]
    pub(super) curve: Curve,
}

/// Rewards in each part of the log.
#[derive(Debug, Clone)]
pub(super) struct Curve {
    events: f64,
    pub parts: Vec<Mean>,
    /// The events and the time so far, at the end of each part that has any.
    pub ends: Vec<Option<(usize, Option<f64>)>>,
}

impl Curve {
    pub(super) fn new(events: f64) -> Self {
        Self {
            events,
            parts: vec![Mean::default(); PARTS],
            ends: vec![None; PARTS],
        }
    }

    fn part(&self, index: usize) -> usize {
        ((index as f64 / self.events * PARTS as f64) as usize).min(PARTS - 1)
    }

    pub(super) fn add(&mut self, index: usize, reward: f64, weight: f64) {
        let part = self.part(index);
        self.parts[part].add(reward, weight, 1.0);
    }

    pub(super) fn reach(&mut self, index: usize, time: Option<f64>) {
        let part = self.part(index);
        self.ends[part] = Some((index + 1, time));
    }

    pub(super) fn over(&self, parts: std::ops::Range<usize>) -> Mean {
        let mut sum = Mean::default();
        self.parts[parts].iter().for_each(|&part| sum += part);
        sum
    }

    pub(super) fn total(&self) -> Mean {
        self.over(0..PARTS)
    }
}

pub(super) struct Trace {
    pub curve: Curve,
    kept: usize,
    pub seconds: f64,
}

impl Trace {
    pub(super) fn new(events: f64) -> Self {
        Self {
            curve: Curve::new(events),
            kept: 0,
            seconds: 0.0,
        }
    }

    pub(super) fn keep(&mut self, index: usize, reward: f64, weight: f64) {
        self.curve.add(index, reward, weight);
        self.kept += 1;
    }
}

/// A rate over the uniform one. The kept events are among those behind that, so their errors go
/// together, and to leave out its error makes the interval a little wide, not narrow.
pub(super) fn relative(own: Mean, uniform: Mean) -> Rate {
    let (Rate { value, low, high }, base) = (own.rate(), uniform.value());
    Rate {
        value: value / base,
        low: low / base,
        high: high / base,
    }
}

impl Outcome {
    pub(super) fn new(
        replay: &Replay,
        log: &Log,
        uniform: Curve,
        traces: impl Iterator<Item = Trace>,
        mut warnings: Vec<String>,
    ) -> Self {
        let policy = |(spec, trace): (&crate::simulate::PolicySpec, Trace)| {
            let Rate { value, low, high } = trace.curve.total().rate();
            ReplayedPolicy {
                name: spec.to_string(),
                kept: trace.kept,
                reward_rate: value,
                low,
                high,
                relative: relative(trace.curve.total(), uniform.total()),
                seconds: trace.seconds,
                curve: trace.curve,
            }
        };
        let policies: Vec<_> = replay.policies.iter().zip(traces).map(policy).collect();
        let least = log.survey.least_ratio.unwrap_or(1.0);
        if let Some(policy) = policies.iter().find(|policy| policy.kept < FEW_KEPT) {
            let cause = match least < 0.5 && replay.min_propensity == 0.0 {
                true => {
                    "; the share kept is about the log's smallest propensity, and --min-propensity keeps more"
                }
                false => "",
            };
            warnings.push(format!(
                "{} kept only {}, too few to judge it by{cause}",
                policy.name,
                counted(policy.kept, "event")
            ));
        }
        if replay.min_propensity * log.survey.widest_offer as f64 > least {
            warnings.push("with --min-propensity a policy learns less about rarely shown arms than it would live".into());
        }
        Self {
            events: log.summary().events,
            policies,
            uniform: uniform.total().rate(),
            seed: replay.seed,
            log: log.summary().clone(),
            warnings,
            name: log.name(),
            batch: replay.batch,
            uniform_curve: uniform,
        }
    }
}
