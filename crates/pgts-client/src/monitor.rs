//! Logs what goes wrong in the background, where there is no caller to tell.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::link::Failure;
use crate::session::Session;

const TICK: Duration = Duration::from_millis(100);

/// Each kind of trouble is logged at most once in this time.
const QUIET: Duration = Duration::from_secs(60);

/// When each kind of trouble was last logged, and its count then.
struct Log<'a> {
    session: &'a Session,
    told: HashMap<(&'static str, bool), (Instant, u64)>,
}

impl Log<'_> {
    /// A failure that lasts is another kind than an outage, so that it is never held back by one.
    fn tell(
        &mut self,
        kind: (&'static str, bool),
        count: u64,
        message: impl FnOnce(u64) -> String,
    ) {
        let before = match self.told.get(&kind) {
            Some((at, _)) if at.elapsed() < QUIET => return,
            told => told.map_or(0, |told| told.1),
        };
        self.told.insert(kind, (Instant::now(), count));
        let message = message(count.saturating_sub(before));
        self.session.options.warn(&message);
    }

    fn failure(&mut self, effect: &'static str, failure: Option<Failure>) {
        if let Some(cause) = failure {
            self.tell((effect, cause.is_lasting), 0, |_| {
                format!("{effect}: {cause}")
            });
        }
    }

    fn count(&mut self, what: &'static str, count: u64, cause: Option<&str>) {
        if count > self.told.get(&(what, false)).map_or(0, |told| told.1) {
            let cause = cause.unwrap_or_default();
            self.tell((what, false), count, |new| format!("{new} {what}{cause}"));
        }
    }

    fn look(&mut self) {
        let follower = &self.session.follower;
        let state = self.session.outbox.state.lock();
        let (status, left) = (state.status.clone(), state.left_in_spool);
        let (send_failure, spool_failure) =
            (state.send_failure.clone(), state.spool_failure.clone());
        // The log is the caller's code, so it runs under no lock.
        drop(state);
        let effect = match follower.published.load().is_some() {
            true => "deciding from an old pool",
            false => "serving only the baseline",
        };
        self.failure(effect, follower.health().1);
        self.failure("events wait in the queue", send_failure);
        if let Some(cause) = spool_failure {
            self.tell(("spool", false), 0, |_| cause);
        }
        let refusal = status.refusal.as_deref();
        self.count(
            "events were refused, the last because ",
            status.refused,
            refusal,
        );
        self.count(
            "decisions were not logged, because the queue was full",
            status.dropped,
            None,
        );
        self.count("rewards were lost to a full queue", status.overflowed, None);
        self.count("events stay in the spool, since they were made for another server's bandit or a deleted one", left, None);
    }
}

/// Logs trouble, and keeps the follower's pulse, until the client is closed.
pub(crate) fn run(session: &Session) {
    let mut log = Log {
        session,
        told: HashMap::new(),
    };
    while !session
        .outbox
        .state
        .wait(TICK, |state| state.is_closed)
        .is_closed
    {
        session.follower.catch_up();
        log.look();
    }
}
