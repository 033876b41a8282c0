//! Training on a log that is spread over many machines.

use std::collections::BTreeMap;

use super::Bandit;
use super::insight::ArmTotals;
use crate::decide::Pool;
use crate::error::{Result, ensure};
use crate::format::{check_learner, invalid};
use crate::learn::{Observation, Partial, check, part_of};
use crate::schema::Arm;
use crate::settings::{Outcome, Span};

/// What some events say under a bandit's present draws. See [`Bandit::summarise`].
#[derive(Clone, Debug)]
pub struct LogSummary {
    /// One for each of the bandit's models. There is at least one.
    models: Vec<Partial>,
    /// The count and the sum of the losses of each metric that has no model of them yet.
    first_losses: BTreeMap<String, (f64, f64)>,
}

impl LogSummary {
    /// Adds another partition's summary, which must have been made under the same draws.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let mut sums = self.models.clone();
        check_count(sums.len(), other)?;
        (sums.iter_mut().zip(&other.models)).try_for_each(|(sum, more)| sum.merge(more))?;
        self.models = sums;
        for (metric, more) in &other.first_losses {
            let sums = self.first_losses.entry(metric.clone()).or_default();
            *sums = (sums.0 + more.0, sums.1 + more.1);
        }
        Ok(())
    }

    /// The trials that it covers.
    pub fn trials(&self) -> f64 {
        self.models[0].total.trials
    }

    /// The mean log loss of the bandit's chance of a reward on those trials, summed over its metrics.
    pub fn log_loss(&self) -> f64 {
        let mean = |model: &Partial| model.loss.0 / model.loss.1.max(f64::MIN_POSITIVE);
        self.models.iter().map(mean).sum()
    }

    /// For sending to a process that runs the same release. It is not a format to keep.
    pub fn to_bytes(&self) -> Vec<u8> {
        let models: Vec<_> = self.models.iter().map(Partial::to_bytes).collect();
        let losses = Vec::from_iter(&self.first_losses);
        postcard::to_allocvec(&(models, losses)).expect("a vector grows")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (models, losses): (Vec<&[u8]>, Vec<(String, _)>) =
            postcard::from_bytes(bytes).map_err(invalid)?;
        ensure!(!models.is_empty(), Invalid, "the summary is empty");
        Ok(Self {
            models: models
                .into_iter()
                .map(Partial::from_bytes)
                .collect::<Result<_>>()?,
            first_losses: losses.into_iter().collect(),
        })
    }
}

fn check_count(models: usize, summary: &LogSummary) -> Result<()> {
    ensure!(
        models == summary.models.len(),
        Invalid,
        "the summary was made under other draws"
    );
    Ok(())
}

impl Bandit {
    /// Summarises one partition of a log, and changes nothing. The bandit should have learnt a
    /// sample of that log, from which it has its features and their shapes.
    ///
    /// One pass of training [merges](LogSummary::merge) all the partitions' summaries, and gives the
    /// sum to [`with_summary`](Self::with_summary). Repeat that until the log loss has settled.
    pub fn summarise(&self, observations: &[Observation]) -> Result<LogSummary> {
        let (learner, pool) = (self.learner(), self.published.get());
        ensure!(
            !matches!(pool.settings.half_life, Some(Span::Events(_))),
            Invalid,
            "partitions have no order, so a half-life must be a time"
        );
        ensure!(
            !pool.settings.has_periods(),
            Invalid,
            "partitions cannot count toward a limit for each period; set that after training"
        );
        check(
            &crate::decide::Published::new((*pool).clone()),
            observations,
            &[],
        )?;
        let (settings, mut first_losses) = (&pool.settings, BTreeMap::new());
        for (metric, _) in settings
            .metrics()
            .filter(|(metric, _)| pool.models_of(metric).count() == 1)
        {
            let events = observations
                .iter()
                .filter_map(|event| event.of_metric(metric, settings));
            let losses = events
                .filter(|event| event.sum() < 0.0)
                .filter_map(|event| event.tally(Outcome::Amount).ok());
            let sums = losses
                .map(|loss| (loss.successes, loss.total))
                .reduce(|a, b| (a.0 + b.0, a.1 + b.1));
            first_losses.extend(sums.map(|sums| (metric.into(), sums)));
        }
        let summarise = |(learner, model): (_, &Pool)| {
            Partial::of(
                learner,
                model,
                &part_of(observations, &model.role, settings),
            )
        };
        Ok(LogSummary {
            models: learner.all().zip(pool.models()).map(summarise).collect(),
            first_losses,
        })
    }

    /// A bandit whose whole history is the summary, which must have been made under this one's draws.
    pub fn with_summary(&self, summary: &LogSummary) -> Result<Self> {
        let copy = self.copy();
        let (mut learner, pool) = (copy.learner(), copy.published.get());
        check_count(pool.models().count(), summary)?;
        for ((learner, pool), model) in learner.all_mut().zip(pool.models()).zip(&summary.models) {
            model.replace_rows(learner, pool)?;
            check_learner(learner, pool)?;
            model.prepare_step(learner, pool);
        }
        let time = learner.clock.seconds;
        drop(learner);
        copy.refresh()?;
        // A metric's first losses are spread over the arms for now. The next pass places them.
        for (metric, &(count, total)) in &summary.first_losses {
            let (totals, metric) = (copy.totals(), metric.as_str().into());
            let event = |arm: &ArmTotals| {
                let share = arm.trials / totals.trials;
                let losses = Observation::new(Arm::new(&*arm.arm), share * count, share * count);
                Observation {
                    time,
                    ..losses.total(share * total)
                }
                .only_of(&metric)
            };
            copy.observe(&Vec::from_iter(totals.arms.iter().map(event)))?;
            copy.refresh()?;
        }
        Ok(copy)
    }
}
