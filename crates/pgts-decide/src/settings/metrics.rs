//! What the settings `metrics`, `goal` and `limits` say together.

use std::cmp::Ordering;

use super::kinds::Outcome;
use super::named::ByMetric;
use super::table::Settings;
use crate::error::{Error, Result, check_fraction, check_number, ensure};

/// The one metric of a bandit that names none.
pub const REWARD: &str = "reward";

impl Settings {
    /// Each metric's name and kind. A bandit that names none has one, `reward`.
    #[inline]
    pub fn metrics(&self) -> impl Iterator<Item = (&str, Outcome)> + Clone {
        let only = self.metrics.is_empty().then_some((REWARD, self.outcome));
        self.metrics.iter().chain(only)
    }

    /// The kind of the metric with this name.
    #[inline]
    pub fn outcome_of(&self, metric: &str) -> Result<Outcome> {
        let only = (self.metrics.is_empty() && metric == REWARD).then_some(self.outcome);
        only.or_else(|| self.metrics.get(metric)).ok_or_else(|| {
            let metric: String = metric.chars().take(60).collect();
            Error::Invalid(format!("there is no metric {metric:?}; {}", self.listed()))
        })
    }

    fn listed(&self) -> String {
        let names: Vec<_> = self.metrics().map(|(name, _)| name).collect();
        format!("the metrics are {}", names.join(", "))
    }

    /// The metric that a reward with no name is of: the only one, or else `reward`.
    #[inline]
    pub fn unnamed_metric(&self) -> Result<&str> {
        let mut names = self.metrics().map(|(name, _)| name);
        match (names.next(), names.next()) {
            (Some(only), None) => Ok(only),
            _ if self.metrics.get(REWARD).is_some() => Ok(REWARD),
            _ => Err(Error::Invalid(format!(
                "a reward must name its metric; {}",
                self.listed()
            ))),
        }
    }

    /// A metric's weight in the goal.
    #[inline]
    pub fn weight(&self, metric: &str) -> f64 {
        match self.goal.is_empty() {
            true => f64::from(self.unnamed_metric().is_ok_and(|name| name == metric)),
            false => self.goal.get(metric).unwrap_or(0.0),
        }
    }

    /// The metric with the greatest weight, among those that have any. Figures that describe just one
    /// model, such as its motion, are of this one.
    pub fn leading_metric(&self) -> &str {
        let weights = self.metrics().map(|(name, _)| (name, self.weight(name)));
        let weights = weights.filter(|&(_, weight)| weight != 0.0);
        let leader = weights.reduce(|best, next| if next.1 > best.1 { next } else { best });
        leader.map_or(REWARD, |(name, _)| name)
    }

    /// Whether more of a metric is better, as its weight or else its limit says. It is `Equal` if
    /// neither does.
    pub fn direction(&self, metric: &str) -> Ordering {
        let of_limit = self.limits.get(metric).map_or(0.0, |limit| -limit.sign());
        let of = |number: f64| number.partial_cmp(&0.0).unwrap_or(Ordering::Equal);
        of(self.weight(metric)).then(of(of_limit))
    }

    /// What kind of number one decision's goal is. It is a rate only if it is just one rate.
    pub fn goal_outcome(&self) -> Outcome {
        let weights = self.metrics().map(|(name, _)| self.weight(name));
        match weights.filter(|&weight| weight != 0.0).eq([1.0]) {
            true => self.outcome,
            false => Outcome::Amount,
        }
    }

    /// Whether there is just the one `reward`, of which more is better without limit.
    #[inline]
    pub fn has_one_reward(&self) -> bool {
        self.metrics.is_empty() && self.goal.is_empty() && self.limits.is_empty()
    }

    /// Whether some limit is a total in a period, so that decisions must come with their times.
    #[inline]
    pub fn has_periods(&self) -> bool {
        self.limits
            .iter()
            .any(|(_, limit)| limit.period().is_some())
    }

    /// The settings of a bandit that learns one of these metrics as its reward.
    pub fn of_metric(&self, metric: &str) -> Result<Self> {
        Ok(Self {
            outcome: self.outcome_of(metric)?,
            metrics: ByMetric::default(),
            goal: ByMetric::default(),
            limits: ByMetric::default(),
            ..*self
        })
    }

    /// Says what is wrong with one decision's value of a metric, if anything. With no name, only 0
    /// is right for every bandit.
    #[inline]
    pub fn check_metric(&self, metric: Option<&str>, value: f64) -> Result<()> {
        let metric = match metric {
            None if self.metrics.is_empty() => return self.outcome.check_reward(value),
            None if value == 0.0 => return Ok(()),
            None => self.unnamed_metric()?,
            Some(metric) => metric,
        };
        match self.outcome_of(metric)? {
            Outcome::Rate => check_fraction(format_args!("the rate {metric:?}"), value),
            Outcome::Amount => check_number(format_args!("the amount {metric:?}"), value),
        }
    }

    /// Checks the settings, and makes `outcome` that of the leading metric.
    #[doc(hidden)]
    pub fn settled(mut self) -> Result<Self> {
        self.outcome = self
            .outcome_of(self.leading_metric())
            .unwrap_or(self.outcome);
        self.check().map(|()| self)
    }

    pub(super) fn check_metrics(&self) -> Result<()> {
        let known = |setting: &str, metric| {
            let unknown = |cause| Error::Invalid(format!("{setting}: {cause}"));
            self.outcome_of(metric).map_err(unknown)
        };
        for (metric, weight) in self.goal.iter() {
            known("goal", metric)?;
            check_number(format_args!("the weight of {metric:?} in the goal"), weight)?;
        }
        for (metric, limit) in self.limits.iter() {
            known("limits", metric)?;
            limit.check(metric)?;
        }
        ensure!(
            self.metrics().any(|(name, _)| self.weight(name) != 0.0),
            Invalid,
            "the goal must name a metric, or give one a weight other than 0; {}",
            self.listed()
        );
        ensure!(
            self.outcome_of(self.leading_metric())? == self.outcome,
            Invalid,
            "the outcome must be that of the metric {:?}",
            self.leading_metric()
        );
        Ok(())
    }
}
