use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, Guard};
use pgts_decide::{Catalog, Decision};
use pgts_wire::Label;
use pgts_wire::limits::check_id;
use pgts_wire::time::Time;

use crate::error::{Error, Result};
use crate::event::{Event, UNLOGGED};
use crate::options::check_key;
use crate::published::{Published, local_time};
use crate::session::Session;
use crate::visitors::showing;
use crate::{ClientBuilder, Question, Reward, Status, packer, process_id};

/// How often a flush asks whether its caller still waits.
const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

/// Decides from the server's pool in this process, and logs to the server in the background.
///
/// Share one between threads freely. A child of `fork` may go on using it: the child keeps the
/// pool, and gets a queue and a random stream of its own. Dropping a client closes it.
pub struct Client {
    session: ArcSwap<Session>,
}

/// A local time by the server's clock.
pub(crate) fn corrected(time: f64, published: Option<&Published>) -> f64 {
    time + published.map_or(0.0, |published| published.skew)
}

impl Client {
    /// Starts from the server's address, such as `http://localhost:8080`, and a bandit's name.
    pub fn builder(url: impl Into<String>, bandit: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(url.into(), bandit.into())
    }

    pub(crate) fn start(options: ClientBuilder) -> Result<Self> {
        let session = Arc::new(Session::new(options)?);
        match session.follower.fetch(&session.link) {
            Err(cause) if cause.is_lasting => return Err(cause.into()),
            _ => session.follower.beat(),
        }
        packer::restore(&session, Duration::ZERO);
        session.spawn()?;
        Ok(Self {
            session: session.into(),
        })
    }

    pub(crate) fn session(&self) -> Result<Guard<Arc<Session>>> {
        let held = self.session.load();
        if held.process == process_id() {
            return Ok(held);
        }
        let fresh = Arc::new(held.for_child());
        if Arc::ptr_eq(&self.session.compare_and_swap(&held, fresh.clone()), &held) {
            std::mem::forget(Arc::clone(&held));
            fresh.spawn()?;
        }
        Ok(self.session.load())
    }

    /// Whether the next decision would first wait for a fresh pool, as it does after a pause.
    pub fn is_behind(&self) -> bool {
        self.session.load().follower.is_behind(local_time())
    }

    /// Decides what to show, as the server would, and queues the decision for its log. It refuses
    /// a decision that the server would not store. Until a first pool has come it serves the baseline.
    /// If the bandit is sticky, a unit gets the decision that this client made for it before.
    ///
    /// It waits for the server in one case, and for at most a second: if the process has been frozen,
    /// or idle since a fork, the first call fetches what has changed.
    pub fn choose(&self, mut question: Question) -> Result<Decision> {
        let (session, time) = (self.session()?, local_time());
        session.catch_up(time);
        let published = session.follower.published.load();
        let (time, has_room) = (
            corrected(time, published.as_deref()),
            session.outbox.has_room(),
        );
        let mut id = session.fresh_id(time);
        if !has_room {
            id.insert_str(0, UNLOGGED);
        }
        let following = (published.as_deref()).filter(|held| {
            question.unit.is_some() && (held.sticky.is_some() || held.holdout > 0.0)
        });
        if let Some(unit) = following.and(question.unit.as_ref()) {
            question.grouped_by = session.visitors.lock().first_id(unit);
        }
        let made = question.answer(published.as_deref(), &session.last_offer, &id, time)?;
        if let Some(kept) =
            following.and_then(|held| session.visitors.lock().keep(&made, held, has_room))
        {
            if !made.defer {
                session.outbox.push_outcome(showing(&kept, &made)?)?;
            }
            return Ok(kept);
        }
        let decision = made.decision.clone();
        session
            .outbox
            .push_decision(has_room.then_some(made), published.is_none())?;
        Ok(decision)
    }

    /// Queues a reward, and says whether it will be sent. It will not if its decision was dropped,
    /// or if the queue's reserve is full.
    pub fn reward(&self, Reward(mut reward): Reward) -> Result<bool> {
        let session = self.session()?;
        let published = session.follower.published.load();
        let time = corrected(local_time(), published.as_deref());
        let earned = reward.checked_time(time)?.unwrap_or(time);
        if let Some(published) = published.as_deref() {
            let mut values = reward.reward.values();
            values
                .try_for_each(|(_, metric, value)| published.rules.check_reward(metric, value))?;
        }
        if reward.decision.starts_with(UNLOGGED) {
            return Ok(false);
        }
        reward.time = Some(Time::Seconds(earned));
        reward
            .id
            .get_or_insert_with(|| Label(session.fresh_id(time)));
        session.outbox.push_outcome(Event::Reward(reward))
    }

    /// Says that a deferred decision was shown after all. The answer is as for a reward.
    pub fn activate(&self, decision: &str) -> Result<bool> {
        check_id("a decision's id", decision)?;
        if decision.starts_with(UNLOGGED) {
            return Ok(false);
        }
        (self.session()?.outbox).push_outcome(Event::Activation(decision.into()))
    }

    /// Waits until the server has answered for all that was queued before this call.
    ///
    /// It waits through an outage, for `timeout` if there is one, but fails at once if waiting cannot
    /// help, as when the server refuses the key. Nothing leaves the queue because a flush failed.
    pub fn flush(&self, timeout: Option<Duration>) -> Result<()> {
        self.flush_while(timeout, || true)
    }

    /// As [`flush`](Self::flush), and it gives up when `is_waiting` first returns `false`.
    pub fn flush_while(
        &self,
        timeout: Option<Duration>,
        mut is_waiting: impl FnMut() -> bool,
    ) -> Result<()> {
        let (session, start) = (Guard::into_inner(self.session()?), Instant::now());
        let (outbox, timeout) = (&session.outbox, timeout.unwrap_or(Duration::MAX));
        let mut mark = outbox.mark();
        loop {
            let step = timeout.saturating_sub(start.elapsed()).min(BETWEEN_CHECKS);
            if outbox.wait_until_sent(&mut mark, step, |cause| cause.is_lasting)? {
                return Ok(());
            }
            if start.elapsed() >= timeout || !is_waiting() {
                let state = outbox.state.lock();
                let cause = state
                    .send_failure
                    .as_ref()
                    .map(|cause| format!(": {cause}"));
                let (queued, cause) = (state.status.queued, cause.unwrap_or_default());
                return Err(Error::TimedOut(format!(
                    "{queued} events are still queued{cause}"
                )));
            }
        }
    }

    /// For a signal that may end the process. Sends what is queued for up to `grace`, and then waits
    /// until the spool has the rest. The client stays open, since the process may go on.
    #[doc(hidden)]
    pub fn save(&self, grace: Duration) {
        let session = self.session.load_full();
        if session.process == process_id() {
            let _ = self.flush(Some(grace));
            session.outbox.pack_all(session.options.timeout);
        }
    }

    /// Fetches the pool, the catalog and the settings now, and not at the next poll.
    pub fn sync(&self) -> Result<()> {
        let session = Guard::into_inner(self.session()?);
        Ok(session.follower.fetch(&session.link)?)
    }

    /// Uses another key from now on. What is queued stays queued, and goes with the new key.
    pub fn set_key(&self, key: &str) -> Result<()> {
        check_key(key)?;
        let session = self.session()?;
        session.link.set_key(key);
        // This cuts short the pause that followed a refusal of the old key.
        session.outbox.mark();
        Ok(())
    }

    /// The server's catalog, if it has one.
    pub fn catalog(&self) -> Option<Catalog> {
        let session = self.session().ok()?;
        session.catch_up(local_time());
        let published = session.follower.published.load_full()?;
        Some(published.catalog.as_ref()?.1.clone())
    }

    /// Counts of what has become of this process's events, and any present failure.
    pub fn status(&self) -> Result<Status> {
        Ok(self.session()?.status())
    }

    /// Sends what is queued for as long as the server takes it, and stops. The spool keeps the
    /// rest. What it does not keep is lost: [`Status::queued`] less [`Status::spooled`].
    ///
    /// It returns whether this call stopped the client. If another thread's did, it still waits for
    /// the spool, so the process may end after either.
    pub fn close(&self) -> bool {
        let session = self.session.load_full();
        // A child that never used the client has nothing of its own to send.
        let outbox = &session.outbox;
        if session.process != process_id() {
            return false;
        }
        let timeout = session.options.timeout;
        if outbox.state.lock().not_before < Some(Instant::now() + timeout) {
            let _ = outbox.wait_until_sent(&mut outbox.mark(), Duration::MAX, |_| true);
        }
        let was_open = outbox.close();
        session.follower.close();
        // Other threads may have queued more meanwhile.
        outbox.pack_all(timeout);
        if !was_open {
            return false;
        }
        let status = session.status();
        let cause = status.failure.unwrap_or_default();
        if let lost @ 1.. = status.queued - status.spooled {
            log::warn!("{lost} events were not sent: {cause}");
        }
        if let (Some(spool), kept @ 1..) = (&session.spool, status.spooled) {
            let folder = spool.folder.display();
            let message = format!("{kept} events wait in {folder} for the next client: {cause}");
            session.options.warn(&message);
        }
        true
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// The events in the spool when `end` returns, of three that a slow packer had yet to take.
    fn spooled_after(end: fn(&Client)) -> u64 {
        let folder = tempfile::tempdir().unwrap();
        // Neither the sender nor the follower runs, so nothing connects.
        let options = Client::builder("http://127.0.0.1:1", "shop").spool(folder.path());
        let session = Arc::new(Session::new(options.timeout(Duration::from_secs(60))).unwrap());
        let client = Client {
            session: session.clone().into(),
        };
        for decision in ["a", "b", "c"] {
            client.activate(decision).unwrap();
        }
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(200));
                packer::run(&session);
            });
            end(&client);
            let spooled = session.status().spooled;
            session.outbox.close();
            spooled
        })
    }

    #[test]
    fn a_second_close_waits_for_the_spool() {
        let spooled = spooled_after(|client| {
            client.session.load().outbox.close();
            assert!(!client.close());
        });
        assert_eq!(spooled, 3);
    }

    #[test]
    fn saving_waits_for_the_spool_after_its_grace() {
        assert_eq!(spooled_after(|client| client.save(Duration::ZERO)), 3);
    }
}
