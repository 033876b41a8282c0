//! The paper's policies at play.

use std::collections::VecDeque;

use pgts::Prior;
use pgts::paper::{Algorithm, Candidate, Policy, Theta};
use pgts_data::logs::Event;
use pgts_data::text::grouped;

use super::vectors::Vectors;
use super::{Player, Reward, Task};
use crate::{Error, Result};

/// The most feature values that one round's candidates may hold together.
const MAX_ROUND_VALUES: usize = 50_000_000;
const MAX_SWEEPS: usize = 1_000_000;

#[derive(Debug, Clone)]
pub(crate) struct PaperSettings {
    pub algorithm: Algorithm,
    pub prior_mean: f64,
    pub prior_sd: f64,
    /// By default, shared where arms have features, and per arm where there is a context.
    pub theta: Option<Theta>,
    pub exact: bool,
}

impl PaperSettings {
    pub(super) fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm,
            prior_mean: 0.0,
            prior_sd: 1.0,
            theta: None,
            exact: false,
        }
    }

    /// A policy for rounds of at most this many arms.
    fn policy(&self, theta: Theta, dimension: usize, arms: usize, seed: u64) -> Result<Policy> {
        if arms.saturating_mul(dimension) > MAX_ROUND_VALUES {
            let [arms, dimension, limit] = [arms, dimension, MAX_ROUND_VALUES].map(grouped);
            return Err(Error::Setting(format!(
                "{arms} arms of {dimension} features are more than the limit of {limit} values"
            )));
        }
        let prior = Prior::independent(
            vec![self.prior_mean; dimension],
            vec![self.prior_sd; dimension],
        )?;
        Ok(Policy::builder(self.algorithm, dimension)
            .prior(prior)
            .theta(theta)
            .exact(self.exact)
            .seed(seed)
            .build()?)
    }

    /// Applies one setting, or says what its value should have been.
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        let number = value
            .parse()
            .ok()
            .filter(|number: &f64| number.abs() <= 1e6);
        match key {
            "sweeps" => {
                let sweeps = value
                    .parse()
                    .ok()
                    .filter(|sweeps| (1..=MAX_SWEEPS).contains(sweeps));
                self.algorithm = Algorithm::PgTs {
                    sweeps: sweeps.ok_or("a whole number from 1 to 1,000,000")?,
                };
            }
            "a" => {
                self.algorithm = Algorithm::GlmUcb {
                    a: number
                        .filter(|a| *a >= 0.0)
                        .ok_or("a number from 0 to 1e6")?,
                }
            }
            "prior-sd" => {
                self.prior_sd = number
                    .filter(|sd| *sd >= 1e-6)
                    .ok_or("a number from 1e-6 to 1e6")?
            }
            "prior-mean" => self.prior_mean = number.ok_or("a number from -1e6 to 1e6")?,
            "exact" => self.exact = value.parse().map_err(|_| "`true` or `false`")?,
            _ => {
                self.theta = Some(match value {
                    "shared" => Theta::Shared,
                    "per-arm" => Theta::PerArm,
                    _ => return Err("`shared` or `per-arm`"),
                });
            }
        }
        Ok(())
    }
}

pub(super) struct PaperPlayer<'a> {
    policy: Policy,
    vectors: Vectors<'a>,
    /// These policies take only whole events, so they wait this long for each one's reward.
    window: Option<f64>,
    held: VecDeque<Held>,
}

struct Held {
    arm: usize,
    features: Vec<f64>,
    reward: f64,
    closes: Option<f64>,
}

impl<'a> PaperPlayer<'a> {
    pub(super) fn new(settings: &PaperSettings, task: &Task<'a>, seed: u64) -> Result<Self> {
        let (vectors, arms) = (Vectors::new(task, settings.theta), task.survey.widest_offer);
        Ok(Self {
            policy: settings.policy(vectors.theta, vectors.dimension(), arms, seed)?,
            vectors,
            window: task.window,
            held: VecDeque::new(),
        })
    }
}

impl Player for PaperPlayer<'_> {
    fn choose(&mut self, event: &Event) -> Result<usize> {
        if event.layout.is_some() {
            return Err(crate::Error::Setting(
                "only pg-ts-pool and uniform can play a layout".into(),
            ));
        }
        self.vectors.fill(event);
        let candidates: Vec<_> = (0..event.arms.len())
            .map(|at| self.vectors.candidate(at))
            .collect();
        Ok(self.policy.choose(&candidates)?)
    }

    fn keep(&mut self, event: &Event, arm: usize, reward: Reward) -> Result<()> {
        let Candidate { arm, features } = self.vectors.candidate(arm);
        self.held.push_back(Held {
            arm,
            features: features.to_vec(),
            reward: reward.value,
            closes: event
                .time
                .zip(self.window)
                .map(|(time, window)| time + window),
        });
        Ok(())
    }

    fn learn(&mut self, now: Option<f64>) -> Result<()> {
        while let Some(held) = self.held.pop_front_if(|held| held.closes <= now) {
            let candidate = Candidate {
                arm: held.arm,
                features: &held.features,
            };
            self.policy.learn(candidate, held.reward)?;
        }
        Ok(())
    }
}
