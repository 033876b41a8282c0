//! How each arm's expected reward follows one feature, while the others stay as they were seen.

use std::fmt;

use pgts::{Features, Value};
use pgts_data::text::significant;
use serde::Serialize;

use super::beliefs::{Beliefs, Draws, argmax, categories, commonest, landmarks, summarise};
use crate::{Rate, Result};

const QUANTILES: [f64; 11] = [0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98];
const CATEGORIES: usize = 10;
/// Every point of a curve averages over the same contexts, so a few are enough to compare them.
const CONTEXTS: usize = 64;

/// A value that a feature is given.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Level {
    /// A number.
    Number(f64),
    /// A category, or an item that is added to a list.
    Category(String),
    /// No value. It is `null` in JSON.
    Absent,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(&plain(*number)),
            Self::Category(name) => f.write_str(name),
            Self::Absent => f.write_str("(absent)"),
        }
    }
}

/// A whole number in full, as it may be a year or a code.
pub(super) fn plain(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        number.to_string()
    } else {
        significant(number)
    }
}

/// The expected rewards if every sampled context had each of a feature's usual values.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The feature's name.
    pub feature: String,
    /// Its quantiles, or its commonest categories.
    pub values: Vec<Level>,
    /// The arms that are most often the best.
    pub arms: Vec<ArmCurve>,
    /// The best of all the compared arms, at each value.
    pub best: Vec<String>,
}

/// One arm's part in a [`Curve`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ArmCurve {
    /// Its id.
    pub arm: String,
    /// Its expected reward at each value.
    pub points: Vec<Rate>,
}

/// How far a feature moves the reward itself, averaged over the arms by their trials.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The value on its curve with the lowest reward.
    pub from: Level,
    /// That with the highest.
    pub to: Level,
    /// The reward at `to`, over that at `from`.
    pub ratio: Rate,
}

fn levels(beliefs: &Beliefs<'_>, feature: &str) -> Vec<Level> {
    let column = beliefs.column(feature);
    let numbers = landmarks(column.clone(), QUANTILES.into_iter());
    let names = commonest(column.clone().flat_map(categories))
        .into_iter()
        .take(CATEGORIES);
    let mut levels: Vec<_> = (numbers.iter().map(|&number| Level::Number(number)))
        .chain(names.map(|(name, _)| Level::Category(name.into())))
        .collect();
    if numbers.len() < 2 && column.into_iter().any(|value| *value == Value::Absent) {
        levels.push(Level::Absent);
    }
    levels
}

fn given(context: &Features, feature: &str, level: &Level, is_list: bool) -> Features {
    let value = match level {
        Level::Number(number) => Value::Number(*number),
        Level::Category(item) if is_list => {
            let others = context
                .get(feature)
                .into_iter()
                .flat_map(categories)
                .filter(|other| other != item);
            Value::List(
                others
                    .take(pgts::limits::LIST_ITEMS - 1)
                    .chain([item.as_str()])
                    .map(Into::into)
                    .collect(),
            )
        }
        Level::Category(name) => name.as_str().into(),
        Level::Absent => Value::Absent,
    };
    context.clone().with(feature, value)
}

/// Nothing for a vector, which has no values to set side by side.
pub(super) fn curve(
    beliefs: &Beliefs<'_>,
    feature: &str,
    arms: &[usize],
) -> Result<Option<(Curve, Effect)>> {
    let values = levels(beliefs, feature);
    if values.len() < 2 {
        return Ok(None);
    }
    let is_list = beliefs
        .column(feature)
        .any(|value| matches!(value, Value::List(_)));
    let contexts = beliefs
        .contexts
        .iter()
        .step_by(beliefs.contexts.len().div_ceil(CONTEXTS));
    let at = |level| {
        let each = contexts
            .clone()
            .map(|context| beliefs.predict(given(context, feature, level, is_list)));
        Ok(Draws::mean_of(each.collect::<Result<Vec<_>>>()?))
    };
    let points = values.iter().map(at).collect::<Result<Vec<_>>>()?;

    let pooled = |point: &Draws| -> Vec<f64> {
        let weighted = |draw| {
            beliefs
                .weights
                .iter()
                .enumerate()
                .map(|(arm, weight)| weight * point.of(arm)[draw])
                .sum()
        };
        (0..point.count()).map(weighted).collect()
    };
    let pooled: Vec<_> = points.iter().map(pooled).collect();
    let [from, to] =
        [-1.0, 1.0].map(|sign| argmax(pooled.iter().map(|draws| sign * draws.iter().sum::<f64>())));
    let ratio = summarise(
        pooled[to]
            .iter()
            .zip(&pooled[from])
            .map(|(to, from)| to / from),
    );
    let effect = Effect {
        from: values[from].clone(),
        to: values[to].clone(),
        ratio,
    };

    let id = |arm: usize| beliefs.arms[arm].id().to_owned();
    let of_arm = |&arm: &usize| ArmCurve {
        arm: id(arm),
        points: points
            .iter()
            .map(|point| summarise(point.of(arm).iter().copied()))
            .collect(),
    };
    let curve = Curve {
        feature: feature.into(),
        arms: arms.iter().map(of_arm).collect(),
        best: points.iter().map(|point| id(point.best())).collect(),
        values,
    };
    Ok(Some((curve, effect)))
}
