//! A policy as users write it: `pg-ts:sweeps=20:prior-sd=2`.

use std::fmt;
use std::str::FromStr;

use pgts::paper::Algorithm;
use pgts::{SettingKind, Settings};
use pgts_data::logs::parse_span;
use pgts_data::text::{listed, quoted};
use serde_json::{Value as Json, json};

use super::paper::PaperSettings;
use crate::{Error, Result};

const SWEEPING: &[&str] = &["sweeps", "exact", "prior-sd", "prior-mean", "theta"];
const FITTING: &[&str] = &["prior-sd", "prior-mean", "theta"];
/// The first two follow from the task, and the last would make a result depend on timing.
const FIXED_SETTINGS: [&str; 6] = [
    "outcome",
    "reward_window",
    "background",
    "metrics",
    "goal",
    "limits",
];

/// Each policy's name, and its algorithm and settings if it is one of the paper's.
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
    ("pg-ts-pool", None, &[]),
];

/// A policy and its settings, parsed from text such as `pg-ts:sweeps=20:prior-sd=2`.
#[derive(Debug, Clone)]
pub struct PolicySpec {
    text: String,
    pub(crate) engine: Engine,
}

#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "a run has only a few")]
pub(crate) enum Engine {
    Paper(PaperSettings),
    Pool(Settings),
}

impl Engine {
    fn new(algorithm: Option<Algorithm>) -> Self {
        algorithm.map_or_else(
            || Self::Pool(Settings::default()),
            |algorithm| Self::Paper(PaperSettings::new(algorithm)),
        )
    }
}

/// The bandit's own settings, with a key such as `prior-arm-slope` for each of the prior's scales.
fn pool_keys() -> Vec<String> {
    let settings = Settings::ALL
        .iter()
        .filter(|setting| !FIXED_SETTINGS.contains(&setting.name));
    let keys = settings.flat_map(|setting| match Settings::default().get(setting.name) {
        Some(Json::Object(scales)) => scales
            .keys()
            .map(|scale| format!("{}_{scale}", setting.name))
            .collect(),
        _ => vec![setting.name.to_owned()],
    });
    keys.map(|key| key.replace('_', "-")).collect()
}

/// Notes one of them as [`Settings::with`] takes it, or says what its value should have been.
fn change(changes: &mut Json, key: &str, value: &str) -> Result<(), &'static str> {
    let name = key.replace('-', "_");
    let number = value.parse().ok().filter(|number: &f64| number.is_finite());
    let setting = Settings::ALL.iter().find(|setting| setting.name == name);
    let json = match setting.map(|setting| setting.kind) {
        Some(SettingKind::Choice(_)) => json!(value.to_ascii_lowercase()),
        Some(SettingKind::Count { .. }) => json!(value.parse::<u64>().or(Err("a whole number"))?),
        Some(SettingKind::Span) if number.is_none() => {
            json!(parse_span(value).or(Err("a number of rounds, or a time such as 7d"))?)
        }
        _ => json!(number.ok_or("a number")?),
    };
    match name.split_once('_').filter(|_| setting.is_none()) {
        Some((name, scale)) => changes[name][scale] = json,
        None => changes[name] = json,
    }
    Ok(())
}

impl PolicySpec {
    /// The most policies in one simulation or replay.
    pub(crate) const MAX_COMPARED: usize = 32;

    /// Every policy, with its default settings.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        POLICIES.into_iter().map(|(name, algorithm, _)| Self {
            text: name.into(),
            engine: Engine::new(algorithm),
        })
    }

    /// Whether each round sweeps the whole history many times.
    pub(crate) fn is_costly(&self) -> bool {
        matches!(
            self.engine,
            Engine::Paper(PaperSettings {
                algorithm: Algorithm::PgTs { sweeps: 2.. },
                ..
            })
        )
    }
}

impl FromStr for PolicySpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.trim().split(':');
        let name = parts.next().unwrap_or_default().to_ascii_lowercase();
        let Some((_, algorithm, keys)) = POLICIES.into_iter().find(|policy| policy.0 == name)
        else {
            let known = listed(POLICIES.map(|policy| policy.0));
            return Err(Error::Setting(format!(
                "unknown policy {}; the policies are {known}",
                quoted(&name)
            )));
        };
        let keys = match algorithm {
            Some(_) => keys.iter().map(ToString::to_string).collect(),
            None => pool_keys(),
        };
        let (mut engine, mut changes, mut given) = (Engine::new(algorithm), Json::Null, Vec::new());
        for part in parts {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            let key = key.to_ascii_lowercase();
            if !keys.contains(&key) {
                let keys: Vec<_> = keys.iter().map(|key| quoted(key)).collect();
                return Err(Error::Setting(format!(
                    "{name} has no setting {}; its settings are {}",
                    quoted(&key),
                    keys.join(", ")
                )));
            } else if given.contains(&key) {
                return Err(Error::Setting(format!("{name} is given `{key}` twice")));
            }
            let applied = match &mut engine {
                Engine::Paper(settings) => settings.set(&key, &value.to_ascii_lowercase()),
                Engine::Pool(_) => change(&mut changes, &key, value),
            };
            applied.map_err(|wanted| {
                Error::Setting(format!("`{key}` must be {wanted}, not {}", quoted(value)))
            })?;
            given.push(key);
        }
        if let (Engine::Pool(settings), Json::Object(changes)) = (&mut engine, &changes) {
            *settings = settings.with(changes)?;
        }
        Ok(Self {
            text: text.trim().to_ascii_lowercase(),
            engine,
        })
    }
}

impl fmt::Display for PolicySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
