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

/// Keeps a bandit's published pools to a steady number of bytes a second. Events shift their arms'
/// draws, so under traffic most of a pool changes between any two publications.
#[derive(Default)]
pub struct Allowance {
    /// When what has been written so far is paid for.
    paid: Option<Instant>,
}

impl Allowance {
    const BYTES_A_SECOND: f64 = (1 << 20) as f64;
    /// What a quiet bandit may write at once, in seconds of that rate.
    const BURST: Duration = Duration::from_secs(8);
    /// Even a huge pool is followed by the next one after this long.
    const LONGEST_WAIT: Duration = Duration::from_secs(10);

    pub fn spend(&mut self, bytes: usize, now: Instant) {
        let cost = Duration::from_secs_f64(bytes as f64 / Self::BYTES_A_SECOND);
        let paid = self.paid.map_or(now, |paid| paid.max(now)) + cost;
        self.paid = Some(paid.min(now + Self::BURST + Self::LONGEST_WAIT));
    }

    pub fn is_left(&self, now: Instant) -> bool {
        self.paid.is_none_or(|paid| paid <= now + Self::BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many pools go out in 100 seconds, if there is a new one ten times a second.
    fn published(bytes: usize) -> usize {
        let (start, mut allowance, mut count) = (Instant::now(), Allowance::default(), 0);
        for now in (0..1000).map(|tick| start + tick * Duration::from_millis(100)) {
            if allowance.is_left(now) {
                allowance.spend(bytes, now);
                count += 1;
            }
        }
        count
    }

    #[test]
    fn larger_pools_are_published_less_often_but_never_seldom() {
        assert_eq!([64 << 10, 1 << 20, 1 << 30].map(published), [1000, 108, 10]);
    }
}
