//! An inspection's answer in plain words: who should get what, and by how much that is better.

use pgts_data::text::{counted, listed, quoted_whole, significant};

use super::page::whole_percent;
use super::{ArmRate, Inspection};

/// An arm is called the best from this chance on.
const SURE: f64 = 0.95;

impl Inspection {
    pub(super) fn conclude(&self) -> String {
        let trials = counted(self.trials.round() as usize, "trial");
        match &self.arms[..] {
            [] => "The model has learnt nothing yet.".into(),
            _ if self.successes == 0.0 && !self.has_contrast() => {
                format!("There has been no reward in {trials}, so no arm can be called the best.")
            }
            _ if !self.has_contrast() => format!(
                "There has been no failure in {trials}, so no arm can be called the best. The log must also list the events that earned nothing."
            ),
            [only] => format!(
                "The only arm is {}, {}.",
                quoted_whole(&only.arm),
                self.with_value(only)
            ),
            [best, ..] => {
                let sentences = [
                    Some(self.about_one_arm(best)),
                    crate::factors::in_words(&self.factors),
                    self.about_features(),
                    self.about_gain(best),
                    self.about_limits(),
                ];
                sentences
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" ")
            }
        }
    }

    fn with_value(&self, arm: &ArmRate) -> String {
        let rewards = self.rewards();
        format!("with a {} of {}", rewards.noun(), rewards.show(arm.value))
    }

    fn about_limits(&self) -> Option<String> {
        let binding = self.limits.iter().filter(|status| status.price != 0.0);
        let prices = binding.map(|status| {
            format!(
                "{} for each unit of {}",
                significant(status.limit.sign() * status.price),
                quoted_whole(&status.metric)
            )
        });
        let prices = prices.reduce(|all, next| format!("{all} and {next}"))?;
        Some(format!(
            "To keep its limits, the bandit counts a price of {prices}, and so do these figures."
        ))
    }

    fn about_one_arm(&self, best: &ArmRate) -> String {
        let (arm, value) = (quoted_whole(&best.arm), self.with_value(best));
        let chance = format!(
            "The chance that no other is better is {}.",
            whole_percent(best.chance_best)
        );
        match best.chance_best >= SURE {
            true => format!("If everybody got one arm, the best would be {arm}, {value}. {chance}"),
            false => format!(
                "No one arm is clearly the best for everybody, but {arm} leads, {value}. {chance}"
            ),
        }
    }

    fn about_features(&self) -> Option<String> {
        self.importance.first()?;
        let clear = self
            .importance
            .iter()
            .filter(|one| one.is_clear())
            .map(|one| &one.feature);
        let is_used = |feature: &&String| {
            self.segments
                .iter()
                .any(|one| one.features.contains(feature))
        };
        let (used, unused): (Vec<_>, Vec<_>) = clear.partition(is_used);
        Some(
            match (
                used.is_empty(),
                unused.is_empty(),
                listed(used),
                listed(unused),
            ) {
                (true, true, ..) => "No feature clearly changes which arm wins.".into(),
                (false, true, used, _) => format!("Which arm wins depends on {used}."),
                (false, false, used, unused) => {
                    format!(
                        "Which arm wins depends on {used}. The model also chooses by {unused}, which the segments leave out."
                    )
                }
                (true, false, _, unused) => {
                    format!(
                        "The model chooses by {unused}, in a way that no simple groups describe."
                    )
                }
            },
        )
    }

    fn about_gain(&self, best: &ArmRate) -> Option<String> {
        let (gain, rewards) = (self.gain?, self.rewards());
        let rival = quoted_whole(self.control.as_ref().unwrap_or(&best.arm));
        let plan = match &self.segments[..] {
            [only] if Some(&only.arm) == self.control.as_ref() => {
                return Some("No arm is expected to beat the control.".into());
            }
            [only] => format!("Giving everybody {}", quoted_whole(&only.arm)),
            all => format!(
                "Giving each of {} its own arm",
                counted(all.len(), "segment")
            ),
        };
        Some(format!(
            "{plan} earns {} over giving everybody {rival} (95% interval: {}).",
            rewards.show_difference(gain.value),
            rewards.show_difference_interval(gain)
        ))
    }
}
