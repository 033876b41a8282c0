//! Whom a bandit has seen, for reports that must speak of real visitors.

use std::sync::Arc;

use super::{Bandit, Motion};
use crate::decide::{Pool, Request};
use crate::learn::{History, Learner, Row};
use crate::linalg::mean;
use crate::model::{Family, Item, Kind, Ordered, Record, Table, Vocabulary, items, record_key};
use crate::posterior::Counts;
use crate::schema::{Arm, Features, page, pair};

/// The kept rows describe the visitors if they hold this share of all trials.
const NEARLY_ALL: f64 = 0.98;
/// A sample is tilted toward the known total only by what its luck explains, in standard errors.
const MOST_LUCK: f64 = 4.0;

/// A real context, in a weighted sample of all that were learnt from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visitor {
    /// Its features.
    pub context: Features,
    /// Its share of all trials, with decay.
    pub share: f64,
    /// How many independent events that share rests on.
    pub events: f64,
}

/// What one arm earned in one context, in the first slot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeptRow {
    /// The arm's id.
    pub arm: Arc<str>,
    /// The context.
    pub context: Features,
    /// The sum of the rewards or, for amounts, how many were not 0.
    pub successes: f64,
    /// The trials.
    pub trials: f64,
}

/// Up to about `most` real contexts: all that the rows hold or, once some rows have been folded, a
/// random sample. A bandit that holds no context gives one with no features.
pub fn visitors(bandit: &Bandit, most: usize) -> Vec<Visitor> {
    let (learner, pool) = (bandit.learner(), bandit.published.get());
    let (rows, reservoir) = (&learner.chance.rows, &learner.reservoir);
    let visitor = |context, share, events| Visitor {
        context,
        share,
        events,
    };
    let vocabulary = &learner.chance.design.vocabularies.context;
    let kept: f64 = rows.iter().map(|row| row.counts.trials).sum();
    let sample = if kept >= NEARLY_ALL * rows.weight.trials {
        rows.sample(most)
    } else {
        Vec::new()
    };
    let of_rows = sample.iter().map(|one| {
        let is_whole = one.weight == one.row.counts.trials;
        let events = if is_whole { one.weight.max(1.0) } else { 1.0 };
        let shown = one.row.is_plain(vocabulary).then_some(one.history);
        Some((
            visitor(one.row.features(vocabulary)?, one.weight, events),
            shown,
        ))
    });
    let of_reservoir = || {
        let drawn = |(at, context): (usize, &Features)| {
            let shown = reservoir.arms.get(at).and_then(|arm| rows.arms.get(arm));
            (visitor(context.clone().tolerant(), 1.0, 1.0), shown)
        };
        reservoir
            .contexts
            .iter()
            .take(most)
            .enumerate()
            .map(drawn)
            .collect()
    };
    let found: Option<Vec<_>> = of_rows.collect();
    let found = found.filter(|found| !found.is_empty());
    let is_all = found
        .as_ref()
        .is_some_and(|found| found.len() == rows.count() && !rows.is_folded());
    let (mut visitors, shown): (Vec<_>, Vec<_>) =
        found.unwrap_or_else(of_reservoir).into_iter().unzip();
    if visitors.is_empty() {
        return vec![visitor(Features::new(), 1.0, 1.0)];
    }
    normalise(&mut visitors);
    let are_arms_fixed = || rows.iter().all(|row| row.features.is_none());
    if !is_all && are_arms_fixed() && Motion::of(&learner).is_still() {
        calibrate(&mut visitors, &shown, &learner, &pool);
    }
    visitors
}

fn normalise(visitors: &mut [Visitor]) {
    let total: f64 = visitors.iter().map(|visitor| visitor.share).sum();
    visitors
        .iter_mut()
        .for_each(|visitor| visitor.share /= total);
}

/// A sample may hold too many likely buyers by luck. The rate of all trials is known, so the shares
/// are tilted until the model gives the sample that rate (the regression estimator of surveys).
fn calibrate(
    visitors: &mut [Visitor],
    shown: &[Option<&History>],
    learner: &Learner,
    pool: &Pool,
) -> Option<()> {
    let rate = |(visitor, shown): (&Visitor, &Option<&History>)| {
        let history = (*shown)?;
        let arm = Arm::new(history.id.clone()).with_features(history.latest.clone());
        let request = Request::new(vec![arm]).context(visitor.context.clone());
        Some(mean(&pool.rates(&request).ok()?))
    };
    let rates: Vec<f64> = visitors
        .iter()
        .zip(shown)
        .map(rate)
        .collect::<Option<_>>()?;
    let pairs = || visitors.iter().zip(&rates);
    let centre: f64 = pairs().map(|(visitor, rate)| visitor.share * rate).sum();
    let (mut variance, mut luck) = (0.0, 0.0);
    for (visitor, rate) in pairs() {
        let square = visitor.share * (rate - centre).powi(2);
        (variance, luck) = (
            variance + square,
            luck + square * visitor.share / visitor.events,
        );
    }
    let all = learner.chance.rows.weight;
    let gap = all.successes / all.trials - centre;
    if gap.abs() < MOST_LUCK * luck.sqrt() {
        for (visitor, rate) in visitors.iter_mut().zip(rates) {
            visitor.share *= (1.0 + gap * (rate - centre) / variance).max(f64::EPSILON);
        }
        normalise(visitors);
    }
    Some(())
}

/// Up to about `most` of the rows that the model's present predictions should fit. There are none
/// in a world that moves, and none of an arm whose features have changed.
pub fn kept_rows(bandit: &Bandit, most: usize) -> Vec<KeptRow> {
    let learner = bandit.learner();
    if !Motion::of(&learner).is_still() {
        return Vec::new();
    }
    let (rows, vocabulary) = (
        &learner.chance.rows,
        &learner.chance.design.vocabularies.context,
    );
    let has_changed = |(&arm, history): (&u64, &History)| {
        history
            .rows
            .values()
            .any(|row| row.features.is_some())
            .then_some((arm, ()))
    };
    let changed: Table<()> = rows.arms.iter().filter_map(has_changed).collect();
    let sample = rows.sample(most).into_iter();
    let plain =
        sample.filter(|one| !changed.contains_key(&one.arm) && one.row.is_plain(vocabulary));
    let read = plain.filter_map(|one| {
        Some(KeptRow {
            arm: one.history.id.clone(),
            context: one.row.features(vocabulary)?,
            successes: one.row.counts.successes,
            trials: one.row.counts.trials,
        })
    });
    read.collect()
}

/// The features of each page of a layout that the kept rows have, with its successes and trials.
pub fn shown_pages(bandit: &Bandit) -> Vec<(Features, f64, f64)> {
    let learner = bandit.learner();
    let (part, mut pages) = (&learner.chance, Ordered::<(&[u32], Counts)>::default());
    let rows = part
        .rows
        .arms
        .get(&page::KEY)
        .into_iter()
        .flat_map(History::all_rows);
    for (record, counts) in rows.filter_map(|row| Some((row.features.as_deref()?, row.counts))) {
        pages
            .entry(record_key(record))
            .or_insert((record, Counts::default()))
            .1 += counts;
    }
    let read = |(record, counts): (_, Counts)| {
        Some((
            Row::read(record, &part.design.vocabularies.arms)?,
            counts.successes,
            counts.trials,
        ))
    };
    pages.into_values().filter_map(read).collect()
}

/// Which arms a bandit was taught in which contexts, as far as its kept rows show.
#[derive(Debug)]
pub struct Recall {
    vocabulary: Vocabulary,
    /// By the pair of a context's key and an arm's.
    trials: Table<f64>,
}

impl Recall {
    /// What this bandit remembers now.
    pub fn of(bandit: &Bandit) -> Self {
        let learner = bandit.learner();
        let mut recall = Self {
            vocabulary: learner.chance.design.vocabularies.context.clone(),
            trials: Table::default(),
        };
        for (&arm, history) in &learner.chance.rows.arms {
            for row in history
                .kept_rows()
                .filter(|row| row.is_plain(&recall.vocabulary))
            {
                let key = pair(recall.key(&row.context), arm);
                *recall.trials.entry(key).or_default() += row.counts.trials;
            }
        }
        recall
    }

    /// A record's key, without the items that depend on the arm.
    fn key(&self, record: &[u32]) -> u64 {
        let is_given = |item: &Item| match *item {
            Item::Indicator { column } | Item::Weighted { column, .. } => {
                self.vocabulary.columns[column as usize].term.family() == Family::CATEGORY
            }
            Item::Number { feature, .. } | Item::Vector { feature, .. } => {
                let feature = self.vocabulary.feature(feature as usize);
                feature.is_some_and(|feature| feature.kind != Kind::Match)
            }
        };
        let mut given = Record::default();
        items(record)
            .filter(is_given)
            .for_each(|item| given.push(item));
        record_key(&given.0)
    }

    /// Each of these arms' trials in the first slot, in exactly this context.
    pub fn trials(&self, context: &Features, arms: &[Arm]) -> Vec<f64> {
        let mut record = Record::default();
        self.vocabulary.read(context, &mut record, |_, _| {}, drop);
        let key = record_key(&record.0);
        let trials = |arm: &Arm| self.trials.get(&pair(key, arm.key)).copied();
        arms.iter()
            .map(|arm| trials(arm).unwrap_or_default())
            .collect()
    }
}
