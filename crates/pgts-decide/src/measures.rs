//! An observation of several metrics, and its part for each of them.

use std::sync::Arc;

use crate::decide::Decision;
use crate::error::{Error, Result, ensure};
use crate::logistic::Counts;
use crate::observation::{Measure, Measures, Observation, Tally};
use crate::reward::Reward;
use crate::settings::Settings;

impl Observation {
    /// Gives a metric's value. Over several trials that is a rate's successes, and an amount needs
    /// [`metric_total`](Self::metric_total). A metric that is left out is 0.
    pub fn metric(self, name: impl Into<Arc<str>>, value: f64) -> Self {
        self.measured(name.into(), value, None)
    }

    /// Gives an amount over several trials: how many of them were not 0, and their sum.
    pub fn metric_total(self, name: impl Into<Arc<str>>, count: f64, total: f64) -> Self {
        self.measured(name.into(), count, Some(total))
    }

    fn measured(mut self, metric: Arc<str>, successes: f64, total: Option<f64>) -> Self {
        let measure = Measure {
            metric,
            successes,
            total,
        };
        self.measures = Measures::Named(self.named().iter().cloned().chain([measure]).collect());
        self
    }

    /// Gives one event its reward, in place of any that it had.
    #[inline]
    pub fn rewarded(mut self, reward: &Reward) -> Self {
        let measure = |(metric, successes): &(Arc<str>, f64)| Measure {
            metric: metric.clone(),
            successes: *successes,
            total: None,
        };
        (self.counts.successes, self.measures) = match reward {
            Reward::Number(value) => (*value, Measures::Unnamed),
            Reward::Metrics(values) => (0.0, Measures::Named(values.iter().map(measure).collect())),
        };
        Self {
            total: None,
            ..self
        }
    }

    #[inline]
    fn named(&self) -> &[Measure] {
        match &self.measures {
            Measures::Named(named) => named,
            _ => &[],
        }
    }

    /// The sum of its own rewards.
    #[doc(hidden)]
    #[inline]
    pub fn sum(&self) -> f64 {
        self.total.unwrap_or(self.counts.successes)
    }

    /// A metric's `successes` and `total`, unless it is of another metric alone.
    #[inline]
    fn numbers(&self, metric: &str, settings: &Settings) -> Option<(f64, Option<f64>)> {
        let own = (self.counts.successes, self.total);
        if let Measures::Only(only) = &self.measures {
            return (**only == *metric).then_some(own);
        }
        Some(
            match self.named().iter().find(|named| *named.metric == *metric) {
                Some(named) => (named.successes, named.total),
                None if self.sum() != 0.0
                    && settings.unnamed_metric().is_ok_and(|name| name == metric) =>
                {
                    own
                }
                None => (0.0, None),
            },
        )
    }

    /// The sum of one metric over its trials, unless it is of another metric alone.
    #[doc(hidden)]
    #[inline]
    pub fn sum_of(&self, metric: &str, settings: &Settings) -> Option<f64> {
        let (successes, total) = self.numbers(metric, settings)?;
        Some(total.unwrap_or(successes))
    }

    /// The sum of the goal over its trials.
    #[doc(hidden)]
    pub fn goal(&self, settings: &Settings) -> f64 {
        let part = |(metric, _)| Some(settings.weight(metric) * self.sum_of(metric, settings)?);
        settings.metrics().filter_map(part).sum()
    }

    /// The same event with one metric as its reward, unless it is of another metric alone.
    #[doc(hidden)]
    #[inline]
    pub fn of_metric(&self, metric: &str, settings: &Settings) -> Option<Self> {
        let (successes, total) = self.numbers(metric, settings)?;
        Some(Self {
            counts: Counts {
                successes,
                ..self.counts
            },
            total,
            measures: Measures::Unnamed,
            ..self.clone()
        })
    }

    /// Makes its own reward that of this metric, and has it say nothing of any other.
    #[doc(hidden)]
    pub fn only_of(mut self, metric: &Arc<str>) -> Self {
        self.measures = Measures::Only(metric.clone());
        self
    }

    /// The same event with only its gain as its reward, or only its loss.
    #[doc(hidden)]
    #[inline]
    pub fn of_side(mut self, is_loss: bool) -> Self {
        if (self.sum() < 0.0) != is_loss {
            (self.counts.successes, self.total) = (0.0, None);
        } else if is_loss {
            *self.total.as_mut().unwrap_or(&mut self.counts.successes) *= -1.0;
        }
        self
    }

    /// Checks every metric, and gives the last one's numbers.
    #[doc(hidden)]
    #[inline]
    pub fn check_metrics(&self, settings: &Settings, is_waiting: bool) -> Result<Tally> {
        let tally = |counts, total, outcome| self.tally_of(counts, total, outcome, is_waiting);
        let own = |outcome| tally(self.counts, self.total, outcome);
        match &self.measures {
            Measures::Only(metric) => return own(settings.outcome_of(metric)?),
            Measures::Unnamed if settings.metrics.is_empty() => return own(settings.outcome),
            _ => {}
        }
        let mut unnamed = None;
        let mut last = if self.sum() != 0.0 || self.counts.successes != 0.0 {
            own(settings.outcome_of(unnamed.insert(settings.unnamed_metric()?))?)?
        } else {
            tally(self.counts, None, settings.outcome)?
        };
        for (
            at,
            Measure {
                metric,
                successes,
                total,
            },
        ) in self.named().iter().enumerate()
        {
            let (outcome, earlier) = (settings.outcome_of(metric)?, &self.named()[..at]);
            ensure!(
                unnamed != Some(metric) && earlier.iter().all(|other| other.metric != *metric),
                Invalid,
                "the metric {metric:?} is given twice"
            );
            if self.counts.trials == 1.0 && total.is_none() {
                settings.check_metric(Some(metric), *successes)?;
                continue;
            }
            let counts = Counts {
                successes: *successes,
                ..self.counts
            };
            let blame = |cause| Error::Invalid(format!("metric {metric:?}: {cause}"));
            last = tally(counts, *total, outcome).map_err(blame)?;
        }
        Ok(last)
    }
}

impl Decision {
    /// As [`observations`](Self::observations), for a reward that may have several metrics.
    pub fn observations_of(&self, arm: &str, reward: &Reward) -> Result<Vec<Observation>> {
        let mut slots = self.observations(arm, 0.0)?;
        if let Some(at) = slots.iter().position(|slot| slot.arm.id() == arm) {
            let rewarded = slots.remove(at).rewarded(reward);
            slots.insert(at, rewarded);
        }
        Ok(slots)
    }
}
