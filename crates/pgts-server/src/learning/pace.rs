use std::time::{Duration, Instant};

/// How long background work rests after an error.
pub const RETRY: Duration = Duration::from_millis(500);

/// Keeps a chore to a top rate, and to about a tenth of the time.
#[derive(Default)]
pub struct Pace {
    /// A chore that has never been done is due.
    done: Option<Instant>,
    took: Duration,
}

impl Pace {
    pub fn since(start: Instant) -> Self {
        Self {
            done: Some(Instant::now()),
            took: start.elapsed(),
        }
    }

    pub fn is_due(&self, period: Duration) -> bool {
        self.done
            .is_none_or(|done| done.elapsed() >= period.max(10 * self.took))
    }
}
