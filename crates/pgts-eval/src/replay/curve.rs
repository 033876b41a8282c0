//! Rewards through the course of a log.

use super::turns::Turn;
use crate::metrics::MetricTallies;
use crate::policy::Task;
use crate::rate::Mean;
use crate::rewards::price;
use crate::tally::{Tally, Terms};

/// How many equal parts of the log a curve has.
const PARTS: usize = 100;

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

    pub(super) fn add(&mut self, index: usize, reward: f64, weight: f64, maturity: f64) {
        let part = self.part(index);
        self.parts[part].add_partial(reward, weight, maturity);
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
    /// What the kept events change in the tally of a policy that keeps none.
    pub tally: Tally,
    pub metrics: MetricTallies,
    pub kept: usize,
    pub rewarded: usize,
    pub seconds: f64,
}

impl Trace {
    pub(super) fn new(task: &Task<'_>) -> Self {
        Self {
            curve: Curve::new(task.survey.trials),
            metrics: MetricTallies::new(&task.scoring),
            tally: Tally::default(),
            kept: 0,
            rewarded: 0,
            seconds: 0.0,
        }
    }

    pub(super) fn keep(&mut self, turn: &Turn, reward: f64) {
        let (event, maturity) = (&turn.event, turn.maturity);
        self.rewarded += usize::from(reward != 0.0);
        let reward = reward - price(event, &event.shown, maturity);
        self.curve.add(turn.index, reward, turn.weight, maturity);
        for (ratio, count) in [(turn.weight / event.weight, 1.0), (0.0, -1.0)] {
            let terms = Terms::new(maturity, reward, [ratio, 1.0]);
            self.tally
                .add(terms, event.weight, count, event.unit.as_deref());
            self.metrics.add(event, &[[ratio, 1.0]], maturity, count);
        }
        self.kept += 1;
    }
}
