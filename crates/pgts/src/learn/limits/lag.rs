//! How long a price waits for its effect to be counted.
//!
//! A program may learn each decision a day late, or all of them once a night. A price that made up
//! for the spending so far would then act in another period, or for far longer than was meant.
//! The version of the pool that made a decision shows how far behind the prices that was.

use crate::learn::Observation;

/// Past prices are kept only if they are further apart than this share of their age.
const SPACING: f64 = 0.125;

#[derive(Clone, Debug, Default)]
pub(crate) struct Lag {
    /// The versions at which prices were published, and how many decisions had been counted by each.
    pub versions: Vec<u64>,
    pub counts: Vec<f64>,
    /// The decisions that have been counted.
    pub counted: f64,
    /// The version that made the last of them, and how many in a row it has made.
    pub version: u64,
    pub run: f64,
    /// From the last that has been counted to the middle of those that the next price will serve.
    pub decisions: f64,
}

impl Lag {
    /// Notes the decisions of one call.
    pub(super) fn add(&mut self, closed: &[Observation]) {
        let before = self.counted;
        for event in closed.iter().filter(|event| event.slot == 0) {
            self.counted += 1.0;
            let version = event.model_version.unwrap_or(u64::MAX);
            let is_same = std::mem::replace(&mut self.version, version) == version;
            self.run = 1.0 + if is_same { self.run } else { 0.0 };
            let next = self.versions.partition_point(|&priced| priced <= version);
            let behind = self
                .counts
                .get(next)
                .map_or(0.0, |then| self.counted - then);
            // It rises slowly, so that one old decision counts for little.
            self.decisions = (behind - self.run.min(behind) / 2.0).min(self.decisions + 1.0);
        }
        self.decisions = self.decisions.max((self.counted - before - 1.0) / 2.0);
    }

    /// Notes that a version has new prices.
    pub(super) fn publish(&mut self, version: u64) {
        let mut kept = f64::NEG_INFINITY;
        let mut past = Vec::from_iter(self.versions.drain(..).zip(self.counts.drain(..)));
        past.retain(|&(_, count)| {
            let stays = count - kept > SPACING * (self.counted - count);
            kept = if stays { count } else { kept };
            stays
        });
        past.push((version, self.counted));
        (self.versions, self.counts) = past.into_iter().unzip();
    }
}
