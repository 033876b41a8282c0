//! The reward model of the doubly robust estimate, cross-fitted: each half of the log is predicted
//! by a model that learnt only the other half.

use pgts::{Arm, Bandit, PriorScales, Request};
use pgts_data::logs::{Event, Feeder, Log, Progress};
use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use crate::Result;

/// Only the mean of the draws is used, and its noise adds no bias.
const DRAWS: usize = 16;
const MAX_ROWS: usize = 20_000;

/// Trials of an event that are in one half and have one reward.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub half: usize,
    pub reward: f64,
    pub count: f64,
}

/// Deals events to the halves. Each pass over the log gets the same deal from the same seed.
pub(super) struct Splitter(Stream);

impl Splitter {
    pub(super) fn new(seed: u64) -> Self {
        Self(Stream::seed_from_u64(seed))
    }

    /// A row of counts is split trial by trial: were it dealt whole, an event's half would depend
    /// on its arm.
    pub(super) fn split(&mut self, event: &Event) -> impl Iterator<Item = Part> + use<> {
        let (successes, trials) = (event.shown.reward, event.trials);
        let groups = match trials == 1.0 {
            true => [(successes, 1.0), (0.0, 0.0)],
            false => [(1.0, successes), (0.0, trials - successes)],
        };
        let parts = groups.map(|(reward, count)| {
            let whole = Binomial::new(count as u64, 0.5).expect("a half is a probability");
            let first =
                self.0.sample(whole) as f64 + count.fract() * f64::from(self.0.random::<bool>());
            [
                Part {
                    half: 0,
                    reward,
                    count: first,
                },
                Part {
                    half: 1,
                    reward,
                    count: count - first,
                },
            ]
        });
        parts.into_iter().flatten().filter(|part| part.count > 0.0)
    }
}

pub(super) struct RewardModel {
    learnt_from: [Bandit; 2],
    has_features: bool,
}

impl RewardModel {
    pub(super) fn fit(
        log: &Log,
        has_features: bool,
        seed: u64,
        progress: Progress<'_>,
    ) -> Result<Self> {
        // The bandit's own scales are wide so that it explores. These are for predicting.
        let mut prior = PriorScales::default();
        (prior.arm_constant, prior.arm_slope) = (0.7, 0.25);
        let builder = Bandit::builder()
            .draws(DRAWS)
            .max_rows(MAX_ROWS)
            .prior(prior)
            .seed(seed);
        let learnt_from = [builder.clone().build()?, builder.build()?];
        let (mut splitter, mut feeders) =
            (Splitter::new(seed), [Feeder::default(), Feeder::default()]);
        let feed = |[first, second]: &mut [Feeder<'_>; 2]| {
            let (first, second) = rayon::join(
                || first.feed(&learnt_from[0]),
                || second.feed(&learnt_from[1]),
            );
            first.and(second)
        };
        log.each(progress, |event, origin| {
            for Part {
                half,
                reward,
                count,
            } in splitter.split(&event)
            {
                let trials = (event.weight * count).min(pgts::limits::TRIALS);
                let observation = match has_features {
                    true => pgts::Observation::new(event.arm().clone(), reward * trials, trials)
                        .context(event.context.clone()),
                    false => {
                        pgts::Observation::new(Arm::new(event.arm().id()), reward * trials, trials)
                    }
                };
                feeders[half].push(observation, &event, origin);
            }
            if feeders.iter().any(Feeder::is_full) {
                feed(&mut feeders)
            } else {
                Ok(())
            }
        })?;
        feed(&mut feeders)?;
        Ok(Self {
            learnt_from,
            has_features,
        })
    }

    /// The predicted reward under these probabilities of the arms, and that of the shown arm.
    pub(super) fn predict(
        &self,
        event: &Event,
        half: usize,
        probabilities: &[f64],
    ) -> Result<(f64, f64), pgts::Error> {
        let is_needed = |&arm: &usize| probabilities[arm] > 0.0 || arm == event.shown.arm;
        let needed: Vec<_> = (0..event.arms.len()).filter(is_needed).collect();
        let arms = needed.iter().map(|&arm| match self.has_features {
            true => event.arms[arm].clone(),
            false => Arm::new(event.arms[arm].id()),
        });
        let request = Request::new(arms.collect::<Vec<_>>()).context(event.context.clone());
        let (mut expected, mut shown) = (0.0, 0.0);
        for (&arm, estimate) in needed
            .iter()
            .zip(self.learnt_from[1 - half].predict(&request, 0.5)?)
        {
            expected += probabilities[arm] * estimate.rate;
            if arm == event.shown.arm {
                shown = estimate.rate;
            }
        }
        Ok((expected, shown))
    }
}
