//! Motion from a log that no one machine can read in order.
//!
//! A sample of the log gives a timeline, whose points cut it into periods. Each partition sums its
//! residuals by period and arm. Those sums add up in any order, and the filter then takes each
//! period as one moment.

use super::{ArmDrift, Drift, Event, Residuals};
use crate::decide::Posterior;
use crate::lanes::Entry;
use crate::learn::rows::Rows;
use crate::model::Ordered;

/// The events of one period.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stratum {
    /// The tide at which the residuals were taken.
    pub tide: f64,
    pub trials: f64,
    /// By the arms' keys.
    pub arms: Ordered<Residuals>,
}

impl Stratum {
    pub(crate) fn add(&mut self, event: Event) {
        let residuals = Residuals::of(event.counts, event.score + self.tide);
        self.trials += event.counts.trials;
        self.arms.entry(event.arm).or_default().add(1.0, residuals);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.trials += other.trials;
        for (&key, &residuals) in &other.arms {
            self.arms.entry(key).or_default().add(1.0, residuals);
        }
    }
}

impl Drift {
    /// An empty stratum for each point of the timeline. There are none if the events had no times.
    pub(crate) fn strata(&self) -> Vec<Stratum> {
        let timed = self.timeline.points.iter();
        let timed = timed.filter(|point| point.seconds.is_some());
        let stratum = |point: &super::Point| Stratum {
            tide: point.tide.into(),
            ..Stratum::default()
        };
        timed.map(stratum).collect()
    }

    /// The filter after all of `strata`, which must be for this one's timeline. The tastes stay as
    /// they are here, and arms have no ages.
    pub(crate) fn replayed(&self, strata: &[Stratum], rows: &Rows, posterior: &Posterior) -> Self {
        let Some((first, last)) = self.moments.period.filter(|_| !strata.is_empty()) else {
            return Self::default();
        };
        let mut drift = Self {
            has_begun: true,
            tide_ladder: self.tide_ladder.clone(),
            arm_ladder: self.arm_ladder.clone(),
            unpublished: self.arms.keys().map(|&key| (key, ())).collect(),
            ..Self::default()
        };
        let ends = self
            .timeline
            .points
            .iter()
            .filter_map(|point| point.seconds);
        let (ends, mut trials) = (ends.take(strata.len() - 1).chain([last]), 0.0);
        for (stratum, end) in strata.iter().zip(ends) {
            for (&key, residuals) in &stratum.arms {
                if residuals.information.is_normal() {
                    let new = || unknown_arm(key, rows, posterior, drift.now);
                    let arm = drift.arms.entry(key).or_insert_with(new);
                    let predicted = drift.tide.mean() + arm.level.track.mean();
                    arm.residuals = residuals.after(predicted - stratum.tide);
                    drift.shown.push(key);
                }
            }
            trials += stratum.trials;
            drift.elapsed = stratum.trials * rows.information();
            (drift.moments.period, drift.timeline.due) = (Some((first, end)), 0.0);
            drift.update(trials);
        }
        drift.moments = self.moments.clone();
        drift.timeline.spacing = drift.now / strata.len() as f64;
        drift.timeline.due = drift.now + drift.timeline.spacing;
        drift.taste_ladders = self.taste_ladders.clone();
        for (key, arm) in &mut drift.arms {
            if let Some(known) = self.arms.get(key) {
                arm.tastes = known.tastes.clone();
                let tastes = arm.tastes.by_column.values_mut();
                tastes.for_each(|taste| taste.track.time = drift.now);
            }
        }
        drift
    }
}

/// An arm whose level is to be learnt afresh, as a distance from what the static model has.
fn unknown_arm(key: u64, rows: &Rows, posterior: &Posterior, now: f64) -> ArmDrift {
    ArmDrift {
        born: None,
        absorbed: posterior.mean_score(key, &[], &[Entry::new(0, 1.0)]).into(),
        ..ArmDrift::new(None, rows, posterior, now)
    }
}
