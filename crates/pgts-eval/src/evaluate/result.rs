//! What an evaluation found.

use pgts_data::logs::Summary;
use serde::Serialize;

use super::prediction::Prediction;
use crate::rewards::Rewards;
use crate::verdict::Verdict;
use crate::{FactorResult, MetricContrast, Rate};

/// The result of an [`Evaluation`](super::Evaluation). Its figures are about a ranking's first slot,
/// unless they say otherwise.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EvaluationResult {
    /// The policy's name.
    pub policy: String,
    /// The name of the policy that it is compared with.
    pub against: String,
    /// Whether the figures are rates, or mean amounts in the log's unit.
    pub outcome: pgts::Outcome,
    /// The events that the estimates rest on.
    pub events: usize,
    /// Inverse propensity scoring: unbiased, and the noisiest.
    pub ips: Rate,
    /// The same over the mean weight: slightly biased, and always within the rewards' range.
    pub snips: Rate,
    /// Doubly robust: a reward model that never saw the event, corrected by IPS of its errors.
    pub dr: Rate,
    /// What the log's own policy earned.
    pub logged: Rate,
    /// The self-normalised estimate for the policy that is compared with.
    pub baseline: Rate,
    /// `snips` less `baseline`, paired event by event.
    pub difference: Rate,
    /// What the difference shows: that of the whole `ranking`, if there is one.
    pub verdict: Verdict,
    /// The verdict and its reason, in plain words.
    pub conclusion: String,
    /// About how many events in all would settle an undecided verdict, four times in five, if the
    /// difference is as estimated.
    pub events_needed: Option<u64>,
    /// Whether the intervals allow for many events of one unit.
    pub clustered: bool,
    /// The reward model's own guess, if it was asked for. The log cannot check it.
    pub direct: Option<f64>,
    /// Each slot, if the log holds rankings and both policies rank.
    pub slots: Vec<SlotContrast>,
    /// The reward of all those slots together.
    pub ranking: Option<Contrast>,
    /// Whether each slot is weighed by the whole page down to it, and not by its own arm alone.
    pub chained: bool,
    /// For a layout, what the log's own pages earned with each option.
    pub factors: Vec<FactorResult>,
    /// Each metric, if the log has metrics. The other figures are then of their goal.
    pub metrics: Vec<MetricContrast>,
    /// How well a trained model predicted the log.
    pub prediction: Option<Prediction>,
    /// How many events of the policy's own would be as precise: (Σw)² / Σw².
    pub effective_sample_size: f64,
    /// The mean importance weight, which should be near 1.
    pub mean_weight: f64,
    /// The policy's mean probability of arms to which the log gives none, or that it never shows.
    pub unsupported: f64,
    /// What was read.
    pub log: Summary,
    /// Reasons to doubt the estimates.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) name: String,
    #[serde(skip)]
    pub(super) note: &'static str,
    #[serde(skip)]
    pub(super) rewards: Rewards,
    #[serde(skip)]
    pub(super) is_against_the_log: bool,
    #[serde(skip)]
    pub(super) has_rankings: bool,
}

impl EvaluationResult {
    /// What the verdict is about: the whole ranking, or else the one slot.
    pub(super) fn judged(&self) -> Contrast {
        self.ranking.unwrap_or(Contrast {
            estimate: self.snips,
            baseline: self.baseline,
            difference: self.difference,
        })
    }

    /// What one of those figures is called.
    pub(super) fn noun(&self) -> String {
        let scope = match (self.ranking, self.has_rankings) {
            (Some(_), _) => " over all slots",
            (None, true) => " in the first slot",
            _ => "",
        };
        format!("{}{scope}", self.rewards.noun())
    }
}

/// Two policies' self-normalised estimates.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// The policy's.
    pub estimate: Rate,
    /// That of the policy that it is compared with.
    pub baseline: Rate,
    /// The first less the second, paired event by event.
    pub difference: Rate,
}

/// One slot of a ranking.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct SlotContrast {
    /// Its place, counted from 0.
    pub slot: usize,
    /// What the policies earn there.
    #[serde(flatten)]
    pub contrast: Contrast,
}
