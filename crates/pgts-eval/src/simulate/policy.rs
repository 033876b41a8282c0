//! A policy as users write it: `pg-ts:sweeps=20:prior-sd=2`.

use std::fmt;
use std::str::FromStr;

use pgts::paper::{Algorithm, Theta};
use pgts::{Bandit, BanditBuilder, Span};
use pgts_data::text::{listed, quoted};

use super::player::{PaperPlayer, PaperSettings, Player};
use super::pool_player::PoolPlayer;
use super::world::World;
use crate::{Error, Result};

const MAX_SWEEPS: usize = 1_000_000;
const SWEEPING: &[&str] = &["sweeps", "exact", "prior-sd", "prior-mean", "theta"];
const FITTING: &[&str] = &["prior-sd", "prior-mean", "theta"];
const POOLING: &[&str] = &["draws", "exploration", "floor", "max-rows", "half-life"];

/// Each policy's name, its algorithm if it is one of the paper's, and its settings.
const POLICIES: [(&str, Option<Algorithm>, &[&str]); 7] = [
    ("pg-ts", Some(Algorithm::PgTs { sweeps: 100 }), SWEEPING),
    (
        "pg-ts-stream",
        Some(Algorithm::PgTs { sweeps: 1 }),
        SWEEPING,
    ),
    ("laplace-ts", Some(Algorithm::LaplaceTs), FITTING),
    ("laplace-ts-diag", Some(Algorithm::LaplaceTsDiag), FITTING),
    (
        "glm-ucb",
        Some(Algorithm::GlmUcb { a: 1.0 }),
        &["a", "prior-sd", "prior-mean", "theta"],
    ),
    ("uniform", Some(Algorithm::Uniform), &["theta"]),
    ("pg-ts-pool", None, POOLING),
];

/// A policy and its settings, parsed from text such as `pg-ts:sweeps=20:prior-sd=2`.
#[derive(Debug, Clone)]
pub struct PolicySpec {
    text: String,
    pub(crate) engine: Engine,
}

#[derive(Debug, Clone)]
pub(crate) enum Engine {
    Paper(PaperSettings),
    Pool(BanditBuilder),
}

impl Engine {
    fn new(algorithm: Option<Algorithm>) -> Self {
        algorithm.map_or_else(
            || Self::Pool(Bandit::builder()),
            |algorithm| Self::Paper(PaperSettings::new(algorithm)),
        )
    }

    /// Applies one setting, or says what its value should have been.
    fn set(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        let builder = match self {
            Self::Paper(settings) => return settings.set(key, value),
            Self::Pool(builder) => builder,
        };
        let whole = || value.parse().map_err(|_| "a whole number");
        let number = || value.parse().map_err(|_| "a number");
        *builder = match key {
            "draws" => builder.clone().draws(whole()?),
            "max-rows" => builder.clone().max_rows(whole()?),
            "exploration" => builder.clone().exploration(number()?),
            "floor" => builder.clone().floor(number()?),
            _ => builder.clone().half_life(Span::Events(number()?)),
        };
        Ok(())
    }
}

impl PolicySpec {
    /// The most policies in one simulation or replay.
    pub(crate) const MAX_COMPARED: usize = 32;

    /// Every policy, with its default settings.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        POLICIES.into_iter().map(|(name, algorithm, _)| Self {
            text: name.into(),
            engine: Engine::new(algorithm),
        })
    }

    /// Whether each round sweeps the whole history many times.
    pub(super) fn is_costly(&self) -> bool {
        matches!(
            self.engine,
            Engine::Paper(PaperSettings {
                algorithm: Algorithm::PgTs { sweeps: 2.. },
                ..
            })
        )
    }

    pub(super) fn player<'a>(&self, world: &'a World, seed: u64) -> Result<Box<dyn Player + 'a>> {
        Ok(match &self.engine {
            Engine::Paper(settings) => Box::new(PaperPlayer::new(settings, world, seed)?),
            Engine::Pool(builder) => Box::new(PoolPlayer::new(builder.clone(), world, seed)?),
        })
    }
}

impl PaperSettings {
    fn set(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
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

impl FromStr for PolicySpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let mut parts = text.split(':');
        let name = parts.next().unwrap_or_default();
        let Some((_, algorithm, keys)) = POLICIES.into_iter().find(|policy| policy.0 == name)
        else {
            let known = listed(POLICIES.map(|policy| policy.0));
            return Err(Error::Setting(format!(
                "unknown policy {}; the policies are {known}",
                quoted(name)
            )));
        };
        let mut spec = Self {
            text: text.clone(),
            engine: Engine::new(algorithm),
        };
        let mut given = Vec::new();
        for part in parts {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            let outcome = if !keys.contains(&key) {
                Err(format!(
                    "{name} has no setting {}; its settings are {}",
                    quoted(key),
                    listed(keys)
                ))
            } else if given.contains(&key) {
                Err(format!("{name} is given `{key}` twice"))
            } else {
                spec.engine
                    .set(key, value)
                    .map_err(|wanted| format!("`{key}` must be {wanted}, not {}", quoted(value)))
            };
            outcome.map_err(Error::Setting)?;
            given.push(key);
        }
        if let Engine::Pool(builder) = &spec.engine {
            // The bandit knows the ranges of its settings.
            builder.clone().build()?;
        }
        Ok(spec)
    }
}

impl fmt::Display for PolicySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
