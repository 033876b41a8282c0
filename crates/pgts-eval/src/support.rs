//! Whether a log has tried what a policy would do. Replay and evaluation both ask.

use std::collections::BTreeMap;

use foldhash::HashSet;
use pgts_data::logs::{Event, Survey};
use pgts_data::text::{percent, significant};
use serde::{Deserialize, Serialize};

use crate::rate::Mean;

const NOTABLE_PROBABILITY: f64 = 0.005;
/// In standard errors.
const BEYOND_CHANCE: f64 = 4.0;
const ADVICE: &str = "A log supports other policies only if every arm keeps a chance, so serve with a `floor`, such as 0.05";

/// The arms that were on offer and never shown.
pub(crate) fn never_shown(survey: &Survey) -> HashSet<&str> {
    let arms = survey.arms.iter().filter(|(_, counts)| counts.shown == 0.0);
    arms.map(|(id, _)| &**id).collect()
}

/// Whether a mean importance weight with this variance is notably and surely other than 1.
pub(crate) fn is_off(weight: f64, variance: f64) -> bool {
    (weight - 1.0).abs() > NOTABLE_PROBABILITY.max(BEYOND_CHANCE * variance.sqrt())
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Support {
    /// The policy's probability of the shown arm over the log's.
    ratio: Mean,
    weight: f64,
    /// The policy's probability of arms to which the log gave none.
    excluded: f64,
    /// Its probability of arms that this part of the log never shows. Another part may.
    unseen: BTreeMap<String, f64>,
}

impl Support {
    /// `probabilities` are the policy's, or none if only `ratio` is known.
    pub(crate) fn add(
        &mut self,
        event: &Event,
        ratio: f64,
        probabilities: impl Iterator<Item = f64>,
        never_shown: &HashSet<&str>,
    ) {
        let (shown, weight) = (&event.shown, event.weight * event.trials);
        self.ratio.add(ratio, event.weight, event.trials);
        self.weight += weight;
        for (arm, probability) in probabilities
            .enumerate()
            .filter(|(_, probability)| *probability > 0.0)
        {
            let id = event.arms[arm].id();
            match shown.probabilities.get(arm) {
                Some(0.0) => self.excluded += weight * probability,
                None if never_shown.contains(id) => match self.unseen.get_mut(id) {
                    Some(sum) => *sum += weight * probability,
                    None => drop(self.unseen.insert(id.into(), weight * probability)),
                },
                _ => {}
            }
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.ratio += other.ratio;
        self.weight += other.weight;
        self.excluded += other.excluded;
        for (arm, probability) in other.unseen {
            *self.unseen.entry(arm).or_default() += probability;
        }
    }

    /// Clears the arms that another part of the log did show.
    pub(crate) fn acquit(&mut self, was_shown: impl Fn(&str) -> bool) {
        self.unseen.retain(|arm, _| !was_shown(arm));
    }

    pub(crate) fn mean_weight(&self) -> f64 {
        self.ratio.value()
    }

    /// The policy's mean probability of arms that the log could not, or never did, show.
    pub(crate) fn unsupported(&self) -> f64 {
        (self.excluded + self.unseen.values().sum::<f64>()) / self.weight
    }

    /// Says what is wrong, if anything, and what the `effect` on the figures is. `variance` is that
    /// of the mean weight where events are not independent, and otherwise 0.
    pub(crate) fn warning(&self, policy: &str, effect: &str, variance: f64) -> Option<String> {
        let (unsupported, ratio) = (self.unsupported(), self.mean_weight());
        let is_off = is_off(ratio, self.ratio.variance().max(variance));
        let (share, mean) = (percent(unsupported), significant(ratio));
        if unsupported > NOTABLE_PROBABILITY {
            Some(format!(
                "{policy} puts {share} of its probability on arms where the log has none (no support); {effect}. {ADVICE}"
            ))
        } else if is_off && ratio < 1.0 {
            Some(format!(
                "the importance weights average {mean}, not 1: {policy} puts probability where the log has none or next to none \
                 (no support), or the propensities are wrong; {effect}. {ADVICE}"
            ))
        } else if is_off {
            Some(format!(
                "the importance weights average {mean}, not 1: the propensities are too small, or more arms were on offer than the log lists"
            ))
        } else {
            None
        }
    }
}
