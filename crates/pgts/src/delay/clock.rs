//! The time by which windows close. One wrong time must not close them all.

use pgts_decide::tuning::TUNING;

/// The seconds by which two machines' clocks may differ.
const SKEW: f64 = 10.0;
const DAY: f64 = 86_400.0;

/// Whether a reward that names a decision happened before it. One at midnight UTC may have only a
/// date, and is then of any time in that day.
pub fn is_early(reward: f64, decision: f64) -> bool {
    reward + if reward % DAY == 0.0 { DAY } else { SKEW } < decision
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    /// `None` until the first few events have agreed on it.
    pub now: Option<f64>,
    /// How many events in a row have been far ahead, and the earliest of them.
    pub ahead: (u32, f64),
    /// How many decisions in a row have been a whole window behind.
    pub behind: u32,
}

impl Clock {
    pub fn see(&mut self, time: f64, window: f64) {
        if self
            .now
            .is_some_and(|now| time <= now + TUNING.clock.window_step * window)
        {
            return self.reach(time);
        }
        let (count, earliest) = self.ahead;
        self.ahead = (
            count + 1,
            if count == 0 { time } else { earliest.min(time) },
        );
        if self.ahead.0 >= TUNING.clock.window_witnesses {
            self.reach(self.ahead.1);
        }
    }

    pub fn see_decision(&mut self, time: f64, window: f64) {
        let is_behind = self.now.is_some_and(|now| time < now - window);
        self.behind = if is_behind { self.behind + 1 } else { 0 };
        if self.behind >= TUNING.clock.window_objections {
            *self = Self::default();
        }
        self.see(time, window);
    }

    /// Moves on to a time that is not in doubt.
    pub fn reach(&mut self, time: f64) {
        self.now = Some(self.now.map_or(time, |now| now.max(time)));
        self.ahead.0 = 0;
    }

    /// The age of what happened at `time`, which is 0 if the clock has not got there.
    #[inline]
    pub fn age(&self, time: f64) -> f64 {
        self.now.map_or(0.0, |now| (now - time).max(0.0))
    }
}
