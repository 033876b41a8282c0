//! What one slot of an event earned in each metric.

use std::sync::Arc;

use pgts_decide::{Observation, Outcome, Reward, Settings};
use serde::{Deserialize, Serialize};

use crate::ranking::positive_amounts;
use crate::{Result, ensure, invalid};

/// One metric over an event's trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Its name.
    pub metric: Arc<str>,
    /// Its sum.
    pub total: f64,
    /// For an amount, how many of the trials were not 0. A rate has none.
    pub count: Option<f64>,
}

impl Measured {
    /// Checks an event's `reward` and `successes`, and gives each metric that is not 0.
    pub fn all(
        reward: &Reward,
        counts: Option<&Reward>,
        trials: f64,
        settings: &Settings,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (name, total) in reward
            .iter()
            .filter(|&(name, total)| name.is_some() || total != 0.0)
        {
            let metric = name.map_or_else(|| settings.unnamed_metric(), Ok)?;
            let count = match settings.outcome_of(metric)? {
                Outcome::Rate => {
                    ensure!(
                        (0.0..=trials).contains(&total),
                        "the rate {metric:?} is {total:?}, but must be from 0 to {trials}"
                    );
                    None
                }
                _ => {
                    let given = counts.and_then(|counts| counts.get(metric, settings));
                    let count = positive_amounts(total, trials, given.unwrap_or_default());
                    Some(count.map_err(|cause| invalid(format!("metric {metric:?}: {cause}")))?)
                }
            };
            all.extend((total != 0.0).then(|| Self {
                metric: metric.into(),
                total,
                count,
            }));
        }
        Ok(all)
    }

    /// The same for `factor` times as many events.
    #[must_use]
    pub fn scaled(&self, factor: f64) -> Self {
        Self {
            metric: self.metric.clone(),
            total: factor * self.total,
            count: self.count.map(|count| factor * count),
        }
    }

    /// Adds it to an observation of the same trials.
    pub fn add_to(self, event: Observation) -> Observation {
        match self.count {
            Some(count) => event.metric_total(self.metric, count, self.total),
            None => event.metric(self.metric, self.total),
        }
    }

    /// Some of them as an event's `reward` and `successes`.
    pub fn written(all: &[Self]) -> (Reward, Reward) {
        let counts = all
            .iter()
            .filter_map(|of| Some((of.metric.clone(), of.count?)));
        (
            all.iter().map(|of| (of.metric.clone(), of.total)).collect(),
            counts.collect(),
        )
    }

    /// The goal that some of them add up to.
    pub fn goal(all: &[Self], settings: &Settings) -> f64 {
        all.iter()
            .fold(0.0, |sum, of| sum + settings.weight(&of.metric) * of.total)
    }
}
