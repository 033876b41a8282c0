//! Up to when rewards have been reported.
//!
//! A nightly job reports a day's rewards at once. Until it has run, that day's silence says nothing
//! of the arms, and its costs are all still to come.

use pgts_decide::tuning::TUNING;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reports {
    /// The time of the latest reward.
    pub heard: Option<f64>,
    /// The longest recent wait for news of a later one, and when that ended.
    pub silence: f64,
    pub silence_end: f64,
}

impl Reports {
    /// Notes a reward that happened at `time`, and is reported `now`.
    pub fn add(&mut self, time: f64, now: f64) {
        let silence = (now - self.heard.unwrap_or(time)).max(0.0);
        let is_old = now - self.silence_end > TUNING.waiting.silences_kept * self.silence;
        if silence >= self.silence || is_old {
            (self.silence, self.silence_end) = (silence, now);
        }
        self.heard = Some(self.heard.map_or(time, |heard| heard.max(time)));
    }

    /// If a reward is one of a batch that all have the time of their report, that of the report before.
    pub fn before_batch(self, time: f64, now: f64) -> Option<f64> {
        (time >= now && self.silence_end == now && self.heard == Some(now))
            .then_some(now - self.silence)
    }

    /// The time as of which rewards are known. A silence far longer than the usual is real.
    pub fn until(self, now: f64) -> f64 {
        let usual = now - TUNING.waiting.longest_silence * self.silence;
        self.heard.map_or(now, |heard| heard.max(usual).min(now))
    }
}
