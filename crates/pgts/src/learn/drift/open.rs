//! The tide while windows are still open.
//!
//! The filter learns an event once its window has closed, which may take a week. Until then a copy
//! of the tide runs on through the waiting rows, so that an arm that joins in a slump is not blamed
//! for it. Arms' own levels wait, since an arm whose rewards are slow would look as if it had failed.

use std::collections::BTreeMap;

use pgts_decide::tuning::TUNING;

use super::{Drift, Event, Residuals};
use crate::settings::Settings;

/// The number of the period that a time is in. Waiting rows are merged only within one.
pub(crate) fn period_of(time: f64, settings: &Settings) -> i64 {
    let window = settings.reward_window.unwrap_or(TUNING.drift.usual_window);
    (time * TUNING.drift.open_periods / window).floor() as i64
}

/// Each period's residuals at the filter's present tide.
#[derive(Default)]
pub(crate) struct OpenPeriods(BTreeMap<i64, Residuals>);

impl OpenPeriods {
    pub(crate) fn add(&mut self, period: i64, event: Event, drift: &Drift) {
        let own = drift.arms.get(&event.arm).map_or(0.0, |arm| {
            arm.level.track.mean() + f64::from(arm.tastes.shift(event.context).mean)
        });
        let score = event.score + drift.offset(event.arm) + own;
        let residuals = Residuals::of(event.counts, score);
        self.0.entry(period).or_default().add(1.0, residuals);
    }

    /// How far each period's tide is from the filter's, which is told their mean. The closed windows
    /// have this much `information`.
    pub(crate) fn tides(&self, drift: &mut Drift, information: f64) -> BTreeMap<i64, f64> {
        let (mut tide, mut ladder) = (drift.tide.clone(), drift.tide_ladder.clone());
        let (mut now, predicted, tuning) = (drift.now, tide.mean(), &TUNING.drift);
        let step = |(&period, &residuals): (&i64, &Residuals)| {
            now += residuals.information;
            tide.advance(now);
            if residuals.information.is_normal() {
                ladder.credit(tide.learn(residuals, predicted), 1.0, tuning.tide_memory);
                ladder.reweigh(tuning.most_still, tuning.tide_memory);
            }
            tide.serve(&ladder);
            (period, tide.mean() - predicted)
        };
        let mut tides: BTreeMap<i64, f64> = self.0.iter().map(step).collect();
        let weights = || self.0.values().map(|residuals| residuals.information);
        let sum: f64 = weights()
            .zip(tides.values())
            .map(|(weight, tide)| weight * tide)
            .sum();
        let mean = sum / weights().sum::<f64>().max(f64::MIN_POSITIVE);
        // Only closed windows say where the tide is 0. Until some have, it is 0 on average.
        let kept = if information >= tuning.anchoring {
            mean
        } else {
            0.0
        };
        tides.values_mut().for_each(|tide| *tide += kept - mean);
        if std::mem::replace(&mut drift.open_tide, kept) != kept {
            drift.unpublished.insert(0, ());
        }
        tides
    }
}
