//! The filter's update at the end of a moment.
//!
//! Given their independent priors, the tide and the arms' levels are updated jointly. The tide
//! learns from all arms with their levels integrated out, and each arm learns given the tide that
//! the others imply. The correlations that result are then dropped. A `large` moment is taken in
//! another way.

use pgts_decide::tuning::TUNING;

use super::large::{Left, gain};
use super::{ArmDrift, Drift, Point, Residuals};

/// A point of the timeline has the levels of this many arms.
const CHARTED_ARMS: usize = 12;

impl Drift {
    /// The factor on the likelihood. Where the static model is too sure of single events, their
    /// errors are large whether or not anything moves, so they count for less.
    fn temper(&mut self, elapsed: f64) -> f64 {
        let temper = (self.expected_errors + TUNING.drift.calibrated)
            / (self.errors + TUNING.drift.calibrated);
        let kept = (1.0 + elapsed / TUNING.drift.error_memory).recip();
        (self.errors, self.expected_errors) = (kept * self.errors, kept * self.expected_errors);
        temper.min(1.0)
    }

    pub(super) fn update(&mut self, trials: f64) {
        let (tuning, elapsed) = (&TUNING.drift, std::mem::take(&mut self.elapsed));
        let (temper, mut predicted_tide) = (self.temper(elapsed), self.tide.mean());
        (self.now, self.previewed) = (self.now + elapsed, 0.0);
        self.tide.advance(self.now);
        self.tide.serve(&self.tide_ladder);
        let (is_large, first_tide) = (elapsed > tuning.large_moment, predicted_tide);
        predicted_tide += match is_large {
            true => self.learn_tide_first(predicted_tide, temper),
            false => self.take_in_step(predicted_tide, temper),
        };
        let (tide_change, tide_variance) =
            (self.tide.mean() - predicted_tide, self.tide.variance());

        // Each arm's residuals, with the level that they were taken at and what they say of the tide.
        let (mut cells, mut of_tide) = (Vec::with_capacity(self.shown.len()), Residuals::default());
        let mut information = 0.0;
        for key in self.shown.drain(..) {
            let Some((place, _, arm)) = self.arms.get_full_mut(&key) else {
                continue;
            };
            let residuals = std::mem::take(&mut arm.residuals).scaled(temper);
            let predicted = arm.level.track.mean();
            arm.level.advance(self.now, &self.arm_ladder);
            let slope = residuals.slope_after(arm.level.track.mean() - predicted);
            let part = Residuals { slope, ..residuals }.blurred(arm.level.track.variance());
            of_tide.add(1.0, part);
            information += residuals.information;
            cells.push((place, residuals, predicted, part));
        }

        if self.arms_have_ages(&cells) {
            let mut pass = self.ageing.begin(tide_change, tide_variance);
            for &(place, residuals, ..) in &cells {
                let arm = &mut self.arms[place];
                let age = arm.born.map_or(0.0, |born| self.now - born);
                let state = (age, arm.level.track.variance());
                self.ageing
                    .learn(&mut pass, residuals, state, &mut arm.age_terms);
            }
        }
        for &(place, residuals, predicted, part) in &cells {
            let mut others = of_tide;
            others.add(-1.0, part);
            let variance = f64::from(!is_large) * tide_variance
                / (1.0 + others.information.max(0.0) * tide_variance);
            let change = tide_change + variance * others.slope_after(tide_change);
            let (arm, ladder) = (&mut self.arms[place], &mut self.arm_ladder);
            let gain = if is_large { gain(self.factors) } else { 1.0 };
            let damped = Residuals {
                slope: gain * residuals.slope,
                ..residuals
            };
            let logs = (arm.level).learn(damped.blurred(variance), predicted - change, ladder);
            let as_predicted = residuals.after(first_tide - predicted_tide);
            let moved = predicted_tide - first_tide + arm.level.track.mean() - predicted;
            let left = is_large.then(|| Left::new(as_predicted, moved, self.factors));
            arm.tastes
                .learn(self.now, temper, left, &mut self.taste_ladders);
            // An arm that has all the traffic cannot tell its own drift from the tide.
            let share = (1.0 - residuals.information / information) as f32;
            ladder.credit(logs, share, tuning.most_loss);
            arm.level.lasted = (arm.level.lasted - (1.0 - share) * elapsed as f32).max(0.0);
            arm.finish_rebase();
            arm.traffic += residuals.information;
            self.note_changed(place);
        }
        if is_large {
            self.reweigh_tastes(cells.iter().map(|cell| cell.0));
        } else if !cells.is_empty() {
            let logs = self.tide.learn(of_tide, predicted_tide);
            self.tide_ladder.credit(logs, 1.0, tuning.tide_memory);
        }
        // An arm with all the traffic shows its drift only as a tide, and the others get too few
        // events to prove theirs. So once there is a tide, the arms' whole posterior is used.
        self.tide_ladder
            .reweigh(tuning.most_still, tuning.tide_memory);
        let most_still = if self.tide_ladder.is_moving() {
            1.0
        } else {
            tuning.most_still
        };
        self.arm_ladder.reweigh(most_still, tuning.furthest_behind);
        self.tide.serve(&self.tide_ladder);

        self.take_turns(elapsed);
        if self.now >= self.timeline.due {
            self.chart(trials);
        }
    }

    /// The joint update is linear in the tide. So if the tide has taken a large step, as after an
    /// outage, the residuals are first taken again at about its new value. Returns that step.
    fn take_in_step(&mut self, predicted: f64, temper: f64) -> f64 {
        let mut pooled = Residuals::default();
        for arm in self.shown.iter().filter_map(|key| self.arms.get(key)) {
            pooled.add(temper, arm.residuals.blurred(arm.level.track.variance()));
        }
        let variance = self.tide.variance();
        if (variance * pooled.blurred(variance).slope).abs() <= TUNING.tracks.converged.into() {
            return 0.0;
        }
        let mut tide = self.tide.clone();
        tide.learn(pooled, predicted);
        tide.serve(&self.tide_ladder);
        let step = tide.mean() - predicted;
        self.retake_residuals(step);
        step
    }

    pub(super) fn retake_residuals(&mut self, step: f64) {
        for key in &self.shown {
            if let Some(arm) = self.arms.get_mut(key) {
                arm.residuals = arm.residuals.after(step);
            }
        }
    }

    /// Until an arm has joined after the start, the curve of age has nothing to learn from.
    fn arms_have_ages<T, U, V>(&self, cells: &[(usize, T, U, V)]) -> bool {
        self.ageing.evidence != 0.0 || cells.iter().any(|cell| self.arms[cell.0].born.is_some())
    }

    fn note_changed(&mut self, place: usize) {
        if let Some((&key, arm)) = self.arms.get_index_mut(place) {
            arm.aged = arm
                .born
                .map_or(0.0, |born| self.ageing.effect(self.now - born));
            self.unpublished.insert(key, ());
        }
    }

    /// Brings some arms up to date in turn: as many as the time that has passed pays for.
    fn take_turns(&mut self, elapsed: f64) {
        let turns = TUNING
            .drift
            .turns
            .saturating_mul((elapsed / TUNING.drift.shortest_update) as usize);
        for _ in 0..turns.min(self.arms.len()) {
            self.turn = (self.turn + 1) % self.arms.len();
            let ArmDrift { level, tastes, .. } = &mut self.arms[self.turn];
            level.advance(self.now, &self.arm_ladder);
            tastes.advance(self.now, &self.taste_ladders);
            self.note_changed(self.turn);
        }
    }

    fn chart(&mut self, trials: f64) {
        let traffic = |(&key, arm): (&u64, &mut ArmDrift)| {
            let level = arm.absorbed + arm.level.track.mean() + arm.aged;
            let traffic = std::mem::take(&mut arm.traffic);
            (traffic > 0.0).then_some((traffic, key, level as f32))
        };
        let mut busiest: Vec<_> = self.arms.iter_mut().filter_map(traffic).collect();
        busiest.sort_by(|a, b| b.0.total_cmp(&a.0));
        busiest.truncate(CHARTED_ARMS);
        let point = Point {
            trials,
            seconds: self.moments.period.map(|period| period.1),
            tide: self.tide.shift.mean,
            arms: busiest.iter().map(|arm| arm.1).collect(),
            levels: busiest.iter().map(|arm| arm.2).collect(),
        };
        self.timeline.push(self.now, point);
    }
}
