use pgts::Bandit;
use pgts_data::logs::{Event, Log};

use super::Outcome;
use super::doubts;
use super::reward_model::{Part, RewardModel, Splitter};
use crate::rate::Mean;
use crate::{Error, Result};

/// The policy to evaluate. It does not learn from the log.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Target<'a> {
    /// Any arm on offer, with equal probability.
    Uniform,
    /// A bandit as it stands, with its exploration and its floor.
    Model(&'a Bandit),
}

/// Inverse propensity, self-normalised and doubly robust estimates of a policy's mean reward.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Evaluation<'a> {
    target: Target<'a>,
    seed: u64,
}

/// With ρ the policy's probability of the shown arm over the log's, r the reward and q its model.
#[derive(Default)]
pub(super) struct Sums {
    pub events: f64,
    /// r
    pub logged: Mean,
    /// ρ r
    pub ips: Mean,
    /// r, weighted by ρ
    pub snips: Mean,
    /// The policy's mean of q, plus ρ (r - q)
    pub dr: Mean,
    /// ρ
    pub ratio: Mean,
    /// The policy's probability of arms that the log could not, or never did, show.
    pub unsupported: Mean,
    /// Events from the period that the model was trained on.
    pub in_training: f64,
}

impl<'a> Evaluation<'a> {
    /// An evaluation with seed 1.
    pub fn new(target: Target<'a>) -> Self {
        Self { target, seed: 1 }
    }

    /// The seed of the reward model and of its halves. Only the doubly robust estimate uses it.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Estimates the policy's mean reward on the log's events.
    pub fn run(&self, log: &Log) -> Result<Outcome> {
        self.run_with_progress(log, |_| true)
    }

    /// The same, and often tells `progress` the share that is done. If it returns `false`, the
    /// result is [`Error::Cancelled`].
    pub fn run_with_progress(
        &self,
        log: &Log,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<Outcome> {
        if log.survey.least_ratio.is_none() {
            return Err(log.error(doubts::NO_PROPENSITIES));
        }
        let mut warnings = log.caveats();
        let fit = |has_features| {
            RewardModel::fit(log, has_features, self.seed, &|share| progress(share / 2.0))
        };
        let model = match fit(true) {
            Err(Error::Input { cause, .. }) => {
                warnings.push(format!("the doubly robust estimate uses no features, as its model cannot take them: {cause}"));
                fit(false)?
            }
            other => other?,
        };
        let trained = match self.target {
            Target::Model(bandit) => bandit.totals().period,
            Target::Uniform => None,
        };
        let (mut sums, mut splitter) = (Sums::default(), Splitter::new(self.seed));
        let never_shown = log
            .survey
            .arms
            .iter()
            .filter(|(_, counts)| counts.shown == 0.0);
        let never_shown: foldhash::HashSet<&str> = never_shown.map(|(id, _)| &**id).collect();
        log.each(&|share| progress(0.5 + share / 2.0), |event, origin| {
            let parts = splitter.split(&event);
            let Some(propensity) = event.shown.propensity else {
                return Ok(());
            };
            let probabilities = self
                .probabilities(&event)
                .map_err(|cause| origin.error(cause))?;
            let ratio = probabilities[event.shown.arm] / propensity;
            for Part {
                half,
                reward,
                count,
            } in parts
            {
                let (expected, predicted) = model
                    .predict(&event, half, &probabilities)
                    .map_err(|cause| origin.error(cause))?;
                sums.logged.add(reward, event.weight, count);
                sums.ips.add(ratio * reward, event.weight, count);
                sums.snips.add(reward, event.weight * ratio, count);
                sums.dr
                    .add(expected + ratio * (reward - predicted), event.weight, count);
            }
            let lacks = |arm: usize| match event.shown.probabilities.get(arm) {
                Some(&logged) => logged == 0.0,
                None => never_shown.contains(event.arms[arm].id()),
            };
            let unsupported = (0..event.arms.len())
                .filter(|&arm| lacks(arm))
                .map(|arm| probabilities[arm]);
            sums.unsupported
                .add(unsupported.sum(), event.weight, event.trials);
            sums.ratio.add(ratio, event.weight, event.trials);
            sums.events += event.trials;
            if trained
                .zip(event.time)
                .is_some_and(|((first, last), time)| (first..=last).contains(&time))
            {
                sums.in_training += event.trials;
            }
            Ok(())
        })?;
        warnings.extend(doubts::about_weights(&sums));
        let mut note = "";
        if let Target::Model(bandit) = self.target {
            warnings.extend(doubts::about_training(bandit, log, &sums));
            warnings.extend(log.missing_features(bandit));
            if trained.is_none() || log.survey.untimed > 0.0 {
                note = doubts::NO_TIMES;
            }
        }
        Ok(Outcome::new(self.target, log, &sums, warnings, note))
    }

    fn probabilities(&self, event: &Event) -> Result<Vec<f64>, pgts::Error> {
        match self.target {
            Target::Uniform => Ok(vec![event.uniform(); event.arms.len()]),
            Target::Model(bandit) => bandit.probabilities(&event.request()),
        }
    }
}
