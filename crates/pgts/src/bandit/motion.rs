//! How the world has moved, for people to read.

use std::collections::BTreeMap;

use pgts_decide::logistic::sigmoid;
use serde::{Deserialize, Serialize};

use super::Bandit;
use crate::lanes::Entry;
use crate::learn::drift::{Drift, Ladder, Point};
use crate::learn::{Learner, Part};
use crate::schema::page;

/// Changes are given for a stretch of this many trials.
const STRETCH: f64 = 10_000.0;

/// How fast things change. Each figure is the typical change of an effect over 10,000 trials, in
/// log odds, so 0.1 is about a tenth of a small rate. It is 0 until the data show motion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Motion {
    /// Of the level that all arms share.
    pub tide: f64,
    /// Of each arm's own level.
    pub arms: f64,
    /// For amounts, of the logarithm of an arm's mean sale, with what all arms share.
    #[serde(default)]
    pub sizes: f64,
    /// Of an arm's own effects, for each feature of the context whose effects move.
    pub tastes: BTreeMap<String, f64>,
    /// The arms that are probably far from their usual level just now, as when a page has failed.
    pub broken: Vec<String>,
    /// If arms change with age: ages in the bandit's trials, each with the change since an arm was new.
    pub age: Vec<(f64, f64)>,
}

/// The arms' levels at one moment of a bandit's past.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Levels {
    /// How many trials had been learnt.
    pub trials: f64,
    /// The time, if the events had one.
    pub time: Option<f64>,
    /// What all arms gained then, in log odds.
    pub tide: f64,
    /// For the arms that were shown most, the chance of a reward in the average context.
    pub rates: BTreeMap<String, f64>,
}

/// The name of the arm or the option that has this key, the key of its history, and its columns.
fn described(part: &Part, key: u64) -> Option<(String, u64, Vec<Entry>)> {
    if let Some(history) = part.rows.arms.get(&key) {
        let mut cells = Vec::new();
        part.design.encode_arm(&history.first, &mut cells);
        return Some((history.id.to_string(), key, cells));
    }
    let options = &part.design.vocabularies.arms;
    let column = *options.column_of_value(key)?;
    let cells = vec![Entry::new(0, 1.0), Entry::new(column, 1.0)];
    Some((options.column_name(column, ""), page::KEY, cells))
}

impl Motion {
    /// A smaller change than this is not worth a word.
    pub const NOTABLE: f64 = 0.01;

    /// Whether nothing has been found to move.
    pub fn is_still(&self) -> bool {
        let mut changes = [&self.tide, &self.arms]
            .into_iter()
            .chain(self.tastes.values());
        changes.all(|&change| change < Self::NOTABLE)
            && self.broken.is_empty()
            && self.age.is_empty()
    }

    pub(super) fn of(learner: &Learner) -> Self {
        let (drift, rows) = (&learner.drift, &learner.chance.rows);
        let change = |ladder: &Ladder| ladder.typical_change(STRETCH * rows.information());
        let moving = drift
            .taste_ladders
            .iter()
            .filter(|(_, ladder)| ladder.is_moving());
        let tastes = moving.filter_map(|(&term, ladder)| {
            let context = &learner.chance.design.vocabularies.context;
            let mut terms = context.columns.iter().map(|column| column.term);
            let term = terms.find(|found| u64::from(found.number()) == term)?;
            let feature = context.feature(term.feature())?;
            Some((feature.name.to_string(), change(ladder)))
        });
        let filters = [drift]
            .into_iter()
            .chain(learner.sizes.iter().map(|sizes| &sizes.drift));
        let is_broken = |key: &u64| {
            let chance = |of: &Drift| Some(of.arms.get(key)?.level.chance_broken(&of.arm_ladder));
            filters.clone().any(|filter| chance(filter) > Some(0.5))
        };
        let of_options = drift
            .arms
            .keys()
            .filter(|key| !rows.arms.contains_key(*key));
        let broken = rows
            .arms
            .keys()
            .chain(of_options)
            .filter(|key| is_broken(key));
        let broken = broken.filter_map(|&key| Some(described(&learner.chance, key)?.0));
        let age = drift
            .ageing
            .curve()
            .map(|(age, effect)| (age / rows.information(), effect));
        let sizes = learner.sizes.as_ref().map_or(0.0, |sizes| {
            let time = STRETCH * rows.rate() * sizes.part.rows.information();
            let [tide, arms] = [&sizes.drift.tide_ladder, &sizes.drift.arm_ladder];
            tide.typical_change(time).hypot(arms.typical_change(time))
        });
        Self {
            sizes,
            tide: change(&drift.tide_ladder),
            arms: change(&drift.arm_ladder),
            tastes: tastes.collect(),
            broken: broken.collect(),
            age: age.collect(),
        }
    }
}

impl Bandit {
    /// The busiest arms' levels at up to 256 evenly spread moments, oldest first. Each is what the
    /// bandit believed at that moment, and is not revised by later events.
    pub fn levels(&self) -> Vec<Levels> {
        let (learner, pool) = (self.learner(), self.published.get());
        let (drift, part) = (&learner.drift, &learner.chance);
        let columns = part.design.vocabularies.context.columns.iter().zip(0..);
        let context: Vec<Entry> = columns
            .filter(|(column, _)| column.is_live)
            .map(|(column, at)| Entry::new(at, column.average))
            .collect();
        // A point's level is measured from where the arm's static level began.
        let mut origins = BTreeMap::new();
        let mut origin = |key: u64| {
            let origin = origins.entry(key).or_insert_with(|| {
                let ((name, history, cells), arm) = (described(part, key)?, drift.arms.get(&key)?);
                let score = pool.chance.mean_score(history, &cells, &context);
                Some((name, f64::from(score) - arm.absorbed))
            });
            origin.clone()
        };
        let levels = |point: &Point| {
            let rates = point
                .arms
                .iter()
                .zip(&point.levels)
                .filter_map(|(&key, level)| {
                    let (id, origin) = origin(key)?;
                    Some((id, sigmoid(origin + f64::from(level + point.tide))))
                });
            Levels {
                trials: point.trials,
                time: point.seconds,
                tide: point.tide.into(),
                rates: rates.collect(),
            }
        };
        drift.timeline.points.iter().map(levels).collect()
    }
}
