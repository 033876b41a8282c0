//! How each arm's expected reward differs between the visitors who have each value of a feature.

use serde::Serialize;

use super::beliefs::{Beliefs, argmax};
use super::group::Group;
use super::grouping::{Grouping, Kind, Level};
use crate::Rate;

const QUANTILES: [f64; 11] = [0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98];
const CATEGORIES: usize = 50;

/// The expected rewards among the visitors who have each of a feature's values.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Curve {
    /// The feature's name.
    pub feature: String,
    /// Its ranges, its categories or its commonest items, and then its absence.
    pub values: Vec<Level>,
    /// The visitors at each value, in words such as `30 < age ≤ 35`.
    pub groups: Vec<String>,
    /// Their share of all visitors.
    pub shares: Vec<f64>,
    /// The arms that are most often the best, and the control.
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

/// How far the reward itself differs along a feature, averaged over the arms by their trials.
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

/// Nothing for a vector, which has no values to set side by side.
pub(super) fn curve<'a>(
    beliefs: &Beliefs<'a>,
    feature: &'a str,
    arms: &[usize],
) -> Option<(Curve, Option<Effect>)> {
    let (groupings, everybody) = (
        Grouping::of(beliefs, feature, &QUANTILES, CATEGORIES),
        beliefs.everybody(),
    );
    let (mut values, mut words, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for grouping in &groupings {
        let is_item = matches!(grouping.kind, Kind::Item);
        for (at, level) in grouping
            .levels
            .iter()
            .enumerate()
            .filter(|&(at, _)| !is_item || at == 0)
        {
            let taken = grouping.only(at);
            groups.push(Group::of(beliefs, &grouping.among(&everybody, &taken)));
            words.push(match level {
                Level::Others => format!("any other {feature}"),
                _ => grouping.describe(&taken),
            });
            values.push(level.clone());
        }
    }
    if values.len() < 2 {
        return None;
    }
    let pooled: Vec<_> = groups.iter().map(|group| group.pooled(beliefs)).collect();
    let [from, to] = [-1.0, 1.0].map(|sign| argmax(pooled.iter().map(|one| sign * one.mean())));
    let effect = pooled[to]
        .over(&pooled[from])
        .filter(|_| from != to)
        .map(|ratio| Effect {
            from: values[from].clone(),
            to: values[to].clone(),
            ratio,
        });
    let of_arm = |&arm: &usize| ArmCurve {
        arm: beliefs.id(arm),
        points: groups.iter().map(|group| group.reward(arm)).collect(),
    };
    let curve = Curve {
        feature: feature.into(),
        values,
        groups: words,
        shares: groups.iter().map(|group| group.share).collect(),
        arms: arms.iter().map(of_arm).collect(),
        best: groups
            .iter()
            .map(|group| beliefs.id(group.best()))
            .collect(),
    };
    Some((curve, effect))
}
