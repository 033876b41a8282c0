//! All that an evaluation keeps of a log.

use std::collections::{BTreeMap, BTreeSet};

use pgts_data::Hint;
use pgts_data::logs::{Log, Summary};
use pgts_data::skew::Unknown;
use serde::{Deserialize, Serialize};

use super::options::OptionTallies;
use super::overlap::Overlap;
use super::prediction::PredictionSums;
use super::repeats::RepeatSums;
use super::slots::PageTallies;
use crate::metrics::{MetricTallies, unused_prices};
use crate::rewards::Rewards;
use crate::support::Support;
use crate::tally::Tally;
use crate::{Error, Result};

/// An evaluation of one part of a log. The parts' sums add up to the whole log's, in any order, and
/// their size does not grow with the number of events.
///
/// The bytes are for moving between processes of one release, and not for storing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartialEvaluation {
    pub(super) name: String,
    /// The option `since`, as the caller spells it.
    pub(super) since: String,
    pub(super) log: Summary,
    pub(super) warnings: BTreeSet<String>,
    /// Each arm's trials in the first slot, and its trials and successes in all.
    pub(super) arms: BTreeMap<String, [f64; 3]>,
    /// The events in use, and those left out for having no propensity.
    pub(super) events: f64,
    pub(super) left_out: f64,
    pub(super) has_propensities: bool,
    pub(super) has_rankings: bool,
    pub(super) is_untimed: bool,
    /// Whether the arms were shown as evenly as a uniform choice would show them.
    pub(super) looks_uniform: bool,
    pub(super) rewards: Rewards,
    pub(super) first: Tally,
    /// Each slot weighed by its own probability.
    pub(super) pages: PageTallies,
    /// Each slot weighed by the probability of the whole page down to it.
    pub(super) chained: PageTallies,
    pub(super) repeats: RepeatSums,
    pub(super) options: OptionTallies,
    pub(super) prediction: PredictionSums,
    /// The policy, and its rival.
    pub(super) sides: [Side; 2],
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Side {
    pub support: Support,
    pub unknown: Unknown,
    /// The sum of the reward model's means under this policy.
    pub direct: f64,
    /// Events from the period that a model was trained on.
    pub in_training: f64,
    /// Where times cannot tell that, what the events themselves say.
    pub overlap: Overlap,
    /// Events on which the policy does as the log did.
    pub as_logged: f64,
    pub missing_features: Option<String>,
    /// How a column was read.
    pub reads_probabilities: bool,
}

impl PartialEvaluation {
    pub(super) fn new(log: &Log, scoring: &pgts::Settings) -> Self {
        let survey = &log.survey;
        let arms = survey.arms.iter();
        let pages = PageTallies {
            metrics: MetricTallies::new(scoring),
            ..PageTallies::default()
        };
        Self {
            name: log.name(),
            since: log.options().wording.0(Hint::option("since")),
            log: log.summary().clone(),
            warnings: log
                .warnings()
                .iter()
                .cloned()
                .chain(unused_prices(log))
                .collect(),
            arms: arms
                .map(|(id, arm)| (id.to_string(), [arm.shown, arm.trials, arm.successes]))
                .collect(),
            events: 0.0,
            left_out: 0.0,
            has_propensities: survey.least_ratio.is_some(),
            has_rankings: survey.has_rankings,
            is_untimed: survey.untimed > 0.0,
            looks_uniform: survey.looks_uniform(),
            rewards: Rewards::new(scoring.goal_outcome()),
            first: Tally::default(),
            chained: pages.clone(),
            pages,
            repeats: RepeatSums::default(),
            options: OptionTallies::default(),
            prediction: PredictionSums::default(),
            sides: Default::default(),
        }
    }

    /// Adds the sums of another part of the log, from the same evaluation.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let readings = |partial: &Self| {
            (
                partial.has_propensities,
                partial.rewards.are_amounts,
                partial
                    .sides
                    .each_ref()
                    .map(|side| side.reads_probabilities),
            )
        };
        if readings(self) != readings(&other) {
            return Err(Error::Setting(
                "the parts of the log were read in different ways: all need propensities or none, and the same outcome, \
                 and a rule's column must be named as choices or as probabilities"
                    .into(),
            ));
        }
        self.log.merge(&other.log);
        self.warnings.extend(other.warnings);
        for (id, more) in other.arms {
            let counts = self.arms.entry(id).or_default();
            counts
                .iter_mut()
                .zip(more)
                .for_each(|(count, more)| *count += more);
        }
        self.log.arms = self.arms.len();
        self.events += other.events;
        self.left_out += other.left_out;
        self.has_rankings |= other.has_rankings;
        self.is_untimed |= other.is_untimed;
        self.looks_uniform &= other.looks_uniform;
        self.rewards.merge(&other.rewards);
        self.first.merge(&other.first);
        self.pages.merge(&other.pages);
        self.chained.merge(&other.chained);
        self.repeats.merge(other.repeats);
        self.options.merge(other.options);
        self.prediction.merge(other.prediction);
        for (side, more) in self.sides.iter_mut().zip(other.sides) {
            side.support.merge(more.support);
            side.unknown.merge(more.unknown);
            side.direct += more.direct;
            side.in_training += more.in_training;
            side.overlap.merge(more.overlap);
            side.as_logged += more.as_logged;
            // A feature is missing only if every part lacks it.
            side.missing_features
                .take_if(|_| more.missing_features.is_none());
        }
        Ok(())
    }

    /// The bytes for [`from_bytes`](Self::from_bytes) in another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("sums hold only text and numbers")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes)
            .map_err(|cause| Error::Setting(format!("these are not an evaluation's sums: {cause}")))
    }
}
