//! A moment with much information, such as a day of a log that has only dates.
//!
//! Each term could explain all of its residuals. If all did so at once they would overshoot, further
//! each day. So they take turns: the tide, then the arms' levels, and then their tastes. Terms that
//! share a turn and may overlap take only a part of their steps.

use pgts_decide::tuning::TUNING;

use super::track::LEAST_SHARE;
use super::{Drift, Residuals};

/// The share of its step that each of so many terms takes.
pub(super) fn gain(terms: u32) -> f64 {
    (TUNING.drift.most_gain / f64::from(terms)).min(1.0)
}

/// The larger of the information that was expected and that of the rewards that came. Two rewards
/// where none was expected are no great surprise.
fn information(residuals: Residuals) -> f64 {
    residuals.information + residuals.slope.max(0.0)
}

pub(super) fn is_surprising(residuals: Residuals) -> bool {
    let variance = f64::midpoint(residuals.information, information(residuals));
    residuals.slope.powi(2) > TUNING.drift.surprising * variance
}

/// A day with no rewards says only that the rate is low. Each term would follow it as far as its
/// prior allows, and they would not come back together. So it counts as a steep but finite fall.
fn bounded(residuals: Residuals) -> Residuals {
    match is_surprising(residuals) {
        true => residuals.leaving(LEAST_SHARE),
        false => residuals,
    }
}

/// What the tide and an arm's level make of its events, for each unit of their information.
#[derive(Clone, Copy)]
pub(super) struct Left {
    /// The rewards that they explain.
    pub explained: f64,
    /// The information that there is then.
    pub information: f64,
    /// How many options of a page share each event.
    pub factors: u32,
}

impl Left {
    /// They have `moved` by so much. They get the whole of a surprise, whether or not they have
    /// caught up with it, and what is left for the tastes is how the arm's contexts differ.
    pub fn new(residuals: Residuals, moved: f64, factors: u32) -> Self {
        let after = residuals.after(match is_surprising(residuals) {
            true => residuals.change_for(residuals.slope),
            false => moved,
        });
        Self {
            explained: (residuals.slope - after.slope) / residuals.information,
            information: after.information / residuals.information,
            factors: factors.max(1),
        }
    }

    /// Whether nearly all of the rewards stayed away. The rest say nothing of the arm's tastes.
    pub fn has_collapsed(self) -> bool {
        self.information < 2.0 * LEAST_SHARE
    }
}

/// As [`Residuals::blurred`], also where far more rewards came than were expected.
fn blurred(residuals: Residuals, variance: f64) -> Residuals {
    residuals.scaled((1.0 + information(residuals) * variance).recip())
}

impl Drift {
    /// Updates the tide by what most arms agree on, and takes its step out of their residuals. An
    /// arm that is far from the others may have broken, and counts for little. Returns the step.
    pub(super) fn learn_tide_first(&mut self, predicted: f64, temper: f64) -> f64 {
        for key in &self.shown {
            if let Some(arm) = self.arms.get_mut(key) {
                arm.residuals = bounded(arm.residuals);
            }
        }
        let (tuning, [mut alike, mut pooled]) = (&TUNING.drift, [Residuals::default(); 2]);
        let shown = || self.shown.iter().filter_map(|key| self.arms.get(key));
        shown().for_each(|arm| alike.add(1.0, blurred(arm.residuals, tuning.voting_variance)));
        if !alike.information.is_normal() {
            return 0.0;
        }
        let usual = alike.change_for(alike.slope);
        for arm in shown() {
            let own = arm.residuals.after(usual).scaled(temper);
            let (residuals, variance) = (arm.residuals.scaled(temper), arm.level.track.variance());
            let apart = own
                .change_for(own.slope)
                .powi(2)
                .min(tuning.break_variance.into());
            pooled.add(
                1.0,
                match is_surprising(own) {
                    true => blurred(residuals, variance + apart),
                    false => residuals.blurred(variance),
                },
            );
        }
        let logs = self.tide.learn(pooled, predicted);
        self.tide_ladder.credit(logs, 1.0, tuning.most_large_loss);
        self.tide_ladder
            .reweigh(tuning.most_still, tuning.tide_memory);
        self.tide.serve(&self.tide_ladder);
        let step = self.tide.mean() - predicted;
        self.retake_residuals(step);
        step
    }

    /// Weighs the tastes' speeds by the whole moment, so that those which stayed put do not outvote
    /// one that moved. Then serves the tastes of the arms at these places.
    pub(super) fn reweigh_tastes(&mut self, places: impl Iterator<Item = usize>) {
        for ladder in self.taste_ladders.values_mut() {
            ladder.reweigh(TUNING.drift.most_still_tastes, TUNING.drift.furthest_behind);
        }
        places.for_each(|at| self.arms[at].tastes.advance(self.now, &self.taste_ladders));
    }

    /// A copy that has ended the present moment, if that is large and there is news of it. No later
    /// event may come for a day, and decisions should not wait for one.
    pub(super) fn preview(&mut self) -> Option<Self> {
        let has_grown = self.elapsed > TUNING.drift.preview_growth * self.previewed;
        if self.elapsed <= TUNING.drift.large_moment || (!has_grown && self.unpublished.is_empty())
        {
            return None;
        }
        let mut ahead = self.clone();
        ahead.update(0.0);
        self.unpublished.clear();
        self.previewed = self.elapsed;
        Some(ahead)
    }
}
