//! A scorebook for events that were learnt with none: by an earlier release, or in partitions.

use super::learner::Learner;
use crate::scorebook::Scorebook;

/// An arm with this many times the trials that it had in the first slot has been in rankings.
const RANKED: f64 = 1.2;

impl Learner {
    /// Replaces the scorebook with one that has each arm's totals as one row of counts.
    pub fn score_totals(&mut self) {
        let (arms, context) = (
            &self.chance.rows.arms,
            &self.chance.design.vocabularies.context,
        );
        let has_context = context.listed().next().is_some();
        self.scorebook = Scorebook::default();
        for (&key, history) in arms {
            let first = history.sums.trials + history.waiting_sums.trials;
            let is_modelled = has_context || history.weight.trials > RANKED * first;
            self.scorebook.add_total(key, history.sums, is_modelled);
        }
    }
}
