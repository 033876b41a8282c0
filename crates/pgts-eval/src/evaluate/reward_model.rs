//! The reward model of the doubly robust and direct estimates.

use pgts::serving::Snapshot;
use pgts::{Arm, Bandit, Observation, Outcome, Request};
use pgts_data::logs::{Event, Feeder, Log, Progress};
use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::Result;
use crate::rewards::{Part, parts};

/// Only the mean of the draws is used, and its noise adds no bias.
const DRAWS: usize = 16;
const MAX_ROWS: usize = 20_000;

/// Assigns events to two halves. Each pass over the log gets the same halves from the same seed.
pub(super) struct Splitter(Stream);

impl Splitter {
    pub(super) fn new(seed: u64) -> Self {
        Self(Stream::seed_from_u64(seed))
    }

    /// A row of counts is split trial by trial: were it assigned whole, an event's half would
    /// depend on its arm.
    pub(super) fn split(
        &mut self,
        parts: [Part; 2],
    ) -> impl Iterator<Item = (usize, Part)> + use<> {
        let halves = parts.map(|Part { reward, count }| {
            let whole = Binomial::new(count as u64, 0.5).expect("a half is a probability");
            let first =
                self.0.sample(whole) as f64 + count.fract() * f64::from(self.0.random::<bool>());
            [(0, first), (1, count - first)].map(|(half, count)| (half, Part { reward, count }))
        });
        halves
            .into_iter()
            .flatten()
            .filter(|(_, part)| part.count > 0.0)
    }
}

pub(super) enum RewardModel {
    /// The model under evaluation. It learnt from other events, so it is the same for every part
    /// of this log.
    Given(Snapshot),
    /// Each half of the log is predicted by a model that learnt only the other half.
    CrossFitted([Snapshot; 2]),
}

/// A model's means, less their prices, for the arms that were asked about, and 0 for the rest.
pub(super) struct Predicted {
    pub means: Vec<f64>,
    /// The shown arm's chance of any reward.
    pub chance: f64,
}

impl RewardModel {
    pub(super) fn given(model: &Bandit) -> Self {
        Self::Given(Snapshot::of(model))
    }

    pub(super) fn fit(log: &Log, seed: u64, progress: Progress<'_>) -> Result<Self> {
        let builder = Bandit::builder().draws(DRAWS).max_rows(MAX_ROWS);
        let outcome = log.options().scoring()?.goal_outcome();
        let builder = builder.outcome(outcome).seed(seed);
        let learnt_from = [builder.clone().build()?, builder.build()?];
        let (mut splitter, mut feeders) =
            (Splitter::new(seed), [Feeder::default(), Feeder::default()]);
        let feed = |feeders: &mut [Feeder; 2]| {
            let [first, second] = std::mem::take(feeders);
            let (first, second) = rayon::join(
                || first.teach(&learnt_from[0]),
                || second.teach(&learnt_from[1]),
            );
            first.and(second)
        };
        log.each(progress, |event, origin| {
            let silence = log.silence(&event, None);
            for (half, Part { reward, count }) in splitter.split(parts(&event, &event.shown)) {
                let share = if reward != 0.0 { 1.0 } else { silence };
                let trials = (event.weight * count * share).min(pgts::limits::TRIALS);
                let arm = seen(event.arm());
                let observation = match outcome == Outcome::Amount {
                    true => Observation::new(arm, f64::from(reward != 0.0) * trials, trials)
                        .total(reward * trials),
                    false => Observation::new(arm, reward * trials, trials),
                };
                feeders[half].push(observation.context(event.context.clone()), &event, &origin);
            }
            if feeders.iter().any(Feeder::is_full) {
                feed(&mut feeders)
            } else {
                Ok(())
            }
        })?;
        feed(&mut feeders)?;
        Ok(Self::CrossFitted(learnt_from.each_ref().map(Snapshot::of)))
    }

    /// Predicts the shown arm, and those that are needed, for an event in this half.
    pub(super) fn predict(
        &self,
        event: &Event,
        half: usize,
        is_needed: impl Fn(usize) -> bool,
    ) -> Result<Predicted, pgts::Error> {
        let model = match self {
            Self::Given(model) => model,
            Self::CrossFitted(learnt_from) => &learnt_from[1 - half],
        };
        let needed: Vec<_> = (0..event.arms.len())
            .filter(|&arm| arm == event.shown.arm || is_needed(arm))
            .collect();
        let arms: Vec<_> = needed.iter().map(|&arm| seen(&event.arms[arm])).collect();
        let request = Request::new(arms).context(event.context.clone());
        let mut predicted = Predicted {
            means: vec![0.0; event.arms.len()],
            chance: 0.0,
        };
        let mean = |draws: &[f64]| draws.iter().sum::<f64>() / draws.len() as f64;
        let rewards = model.rewards(&request)?;
        for (&arm, draws) in needed
            .iter()
            .zip(rewards.chunks(rewards.len() / needed.len()))
        {
            predicted.means[arm] = mean(draws) - event.arms[arm].price().unwrap_or_default();
        }
        predicted.chance = if model.settings().outcome == Outcome::Amount {
            let shown = Request::new(vec![seen(event.arm())]).context(event.context.clone());
            mean(&model.rates(&shown)?)
        } else {
            predicted.means[event.shown.arm] + event.arm().price().unwrap_or_default()
        };
        Ok(predicted)
    }
}

/// An arm without its value and shares, which say nothing of its reward.
fn seen(arm: &Arm) -> Arm {
    Arm::new(arm.id()).with_features(arm.features().clone())
}
