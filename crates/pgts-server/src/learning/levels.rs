//! The arms' levels over a bandit's life, cut down to what one chart can show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const ARMS: usize = 6;
const POINTS: usize = 48;

#[derive(Default, Serialize, Deserialize)]
pub struct LevelHistory {
    /// For each moment, the trials that had been learnt, and the time if the events had one.
    pub moments: Vec<(f64, Option<f64>)>,
    /// The arms that were busy at the most moments, each with its rate at those.
    pub arms: Vec<(String, Vec<Option<f32>>)>,
}

impl LevelHistory {
    pub fn of(levels: &[pgts::Levels]) -> Self {
        let stride = levels.len().div_ceil(POINTS).max(1);
        let kept = || levels.iter().rev().step_by(stride).rev();
        // Later moments count for more, so that today's arms are among those kept.
        let mut presence = BTreeMap::<&str, usize>::new();
        for (point, weight) in kept().zip(1..) {
            for arm in point.rates.keys() {
                *presence.entry(arm).or_default() += weight;
            }
        }
        let mut arms: Vec<_> = presence.keys().copied().collect();
        arms.sort_by_key(|arm| std::cmp::Reverse(presence[arm]));
        arms.truncate(ARMS);
        arms.sort_unstable();
        let with_rates = |arm: &str| {
            let rates = kept().map(|point| point.rates.get(arm).map(|&rate| rate as f32));
            (arm.to_owned(), rates.collect())
        };
        Self {
            moments: kept().map(|point| (point.trials, point.time)).collect(),
            arms: arms.into_iter().map(with_rates).collect(),
        }
    }
}
