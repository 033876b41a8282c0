//! An arm's level, which drifts and may also break away for a while, as when its page fails.
//!
//! On every rung an arm is either following that rung or broken, a hidden Markov chain of two
//! states. So one outage is soon noticed, and does not make all arms look fast.

use std::array::from_fn;

use pgts_decide::tuning::TUNING;

use super::ladder::{BROKEN, Ladder, Rungs, STILL, growth, log_growth};
use super::track::{Residuals, Track};

/// Keeps the logarithm of the chance of no break finite.
const MOST_CHANCE: f32 = 0.9999;

#[derive(Clone, Debug, Default)]
pub(crate) struct Level {
    pub track: Track,
    /// On each rung, the chance that the arm is broken.
    pub broken: Rungs,
    /// How long other arms have been shown while it was broken. With all the traffic, its break
    /// might as well be a tide.
    pub lasted: f32,
}

impl Level {
    pub(crate) fn chance_broken(&self, ladder: &Ladder) -> f32 {
        ladder.mean(|rung| self.broken[rung])
    }

    /// How much the arm's events say of it as it usually is.
    #[inline]
    pub(super) fn weight(&self, ladder: &Ladder) -> f64 {
        match self.chance_broken(ladder) {
            chance if chance < TUNING.drift.least_broken => 1.0,
            chance => (1.0 - (1.0 - TUNING.drift.broken_weight) * chance).into(),
        }
    }

    pub(super) fn advance(&mut self, now: f64, ladder: &Ladder) {
        let (elapsed, chance) = (self.track.advance(now), self.chance_broken(ladder));
        let rate = TUNING.drift.mending * elapsed;
        let slowing = 1.0 + TUNING.drift.break_ageing * TUNING.drift.mending * self.lasted;
        let stays = (1.0 + rate / slowing).recip();
        self.lasted = if chance < TUNING.drift.least_broken {
            0.0
        } else {
            self.lasted + elapsed
        };
        let breaks = TUNING.drift.breaking / TUNING.drift.mending * rate * stays;
        self.broken = self.broken.map(|old| old * stays + (1.0 - old) * breaks);

        // The broken rung is a mixture of the break that lasts and a new one, with their moments.
        let lasting = chance * stays / (chance * stays + (1.0 - chance) * breaks).max(1e-30);
        let usual = ladder.mean(|rung| self.track.means[rung]);
        let Track {
            means, variances, ..
        } = &mut self.track;
        let distance = means[BROKEN] - usual;
        let fresh = TUNING.drift.break_variance + variances[STILL] + lasting * distance * distance;
        means[BROKEN] = usual + lasting * distance;
        variances[BROKEN] = lasting * variances[BROKEN] + (1.0 - lasting) * fresh;
        self.serve(ladder);
    }

    /// As [`Track::learn`], with each rung's likelihood averaged over the chance of a break.
    pub(super) fn learn(&mut self, residuals: Residuals, predicted: f64, ladder: &Ladder) -> Rungs {
        let weight = self.weight(ladder);
        let before = (weight < 1.0).then(|| self.track.clone());
        let logs = self.track.learn(residuals, predicted);
        // Only the broken rung takes a broken arm's events in full.
        if let Some(before) = before {
            let full = std::mem::replace(&mut self.track, before);
            self.track.learn(residuals.scaled(weight), predicted);
            (self.track.means[BROKEN], self.track.variances[BROKEN]) =
                (full.means[BROKEN], full.variances[BROKEN]);
        }
        let ratios = growth(logs.map(|log| (logs[BROKEN] - log).min(30.0)));
        let mixed: Rungs = from_fn(|rung| self.broken[rung] * ratios[rung]);
        self.broken = from_fn(|rung| {
            let chance = (self.broken[rung] + mixed[rung]) / (1.0 + mixed[rung]);
            chance.clamp(0.0, MOST_CHANCE)
        });
        self.serve(ladder);
        let mixed = log_growth(mixed);
        from_fn(|rung| logs[rung].max(logs[BROKEN] - 30.0) + mixed[rung])
    }

    fn serve(&mut self, ladder: &Ladder) {
        if self.chance_broken(ladder) < TUNING.drift.least_broken {
            return self.track.serve(ladder);
        }
        let moment = |pick: fn((f32, f32)) -> f32| {
            let broken = pick(self.track.moments(BROKEN));
            ladder.mean(|rung| {
                let following = pick(self.track.moments(rung));
                following + self.broken[rung] * (broken - following)
            })
        };
        let (mean, square) = (moment(|both| both.0), moment(|both| both.1));
        self.track.serve_moments(mean, square);
    }
}
