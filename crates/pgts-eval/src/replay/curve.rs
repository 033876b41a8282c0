//! Rewards through the course of a log.

use crate::rate::Mean;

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
    pub kept: usize,
    pub rewarded: usize,
    pub seconds: f64,
}

impl Trace {
    pub(super) fn new(events: f64) -> Self {
        Self {
            curve: Curve::new(events),
            kept: 0,
            rewarded: 0,
            seconds: 0.0,
        }
    }

    pub(super) fn keep(&mut self, index: usize, reward: f64, weight: f64, maturity: f64) {
        self.curve.add(index, reward, weight, maturity);
        self.rewarded += usize::from(reward > 0.0);
        self.kept += 1;
    }
}
