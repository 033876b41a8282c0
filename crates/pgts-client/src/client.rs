use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, Guard};
use pgts::{Catalog, Decision};

use crate::error::{Error, Result};
use crate::event::{Event, UNLOGGED, check_id};
use crate::link::Link;
use crate::published::{Published, local_time};
use crate::session::Session;
use crate::spool::Spool;
use crate::{ClientBuilder, Question, Reward, Status, process_id};

/// How often a flush asks whether its caller still waits.
const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

/// Decides from the server's pool in this process, and logs to the server in the background.
///
/// Share one between threads freely. A child of `fork` may go on using it: the child keeps the
/// pool, and gets a queue and a random stream of its own. Dropping a client closes it.
pub struct Client {
    options: ClientBuilder,
    session: ArcSwap<Session>,
}

fn now(published: Option<&Published>) -> f64 {
    local_time() + published.map_or(0.0, |published| published.skew)
}

impl Client {
    /// Starts from the server's address, such as `http://localhost:8080`, and a bandit's name.
    pub fn builder(url: impl Into<String>, bandit: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(url.into(), bandit.into())
    }

    pub(crate) fn start(options: ClientBuilder) -> Result<Self> {
        let spool = (options.spool.as_ref()).map(|folder| Spool::open(folder, &options.bandit));
        let session = Session::new(&options, Link::new(&options)?, spool.transpose()?);
        match session.fetch() {
            Err(cause @ Error::Refused { .. }) => return Err(cause),
            fetched => session.outbox.lock().pool_failure = fetched.err(),
        }
        let session = Arc::new(session);
        session.spawn()?;
        Ok(Self {
            options,
            session: session.into(),
        })
    }

    fn session(&self) -> Result<Guard<Arc<Session>>> {
        let held = self.session.load();
        if held.process == process_id() {
            return Ok(held);
        }
        // The parent's threads are gone and may have held its locks, so only the pool is taken over.
        let fresh = Session::new(&self.options, held.link.apart(), held.spool.clone());
        let published = held.published.load();
        (fresh.published).store(published.as_ref().map(|held| held.reseeded().into()));
        let fresh = Arc::new(fresh);
        if Arc::ptr_eq(&self.session.compare_and_swap(&held, fresh.clone()), &held) {
            std::mem::forget(Arc::clone(&held));
            fresh.spawn()?;
        }
        Ok(self.session.load())
    }

    /// Decides what to show, as the server would, and queues the decision for its log.
    ///
    /// It never waits for the server. Until a first pool has come it serves the baseline.
    pub fn choose(&self, question: Question) -> Result<Decision> {
        let session = self.session()?;
        let published = session.published.load();
        let (time, has_room) = (now(published.as_deref()), session.outbox.has_room());
        let mut id = session.fresh_id(time);
        if !has_room {
            id.insert_str(0, UNLOGGED);
        }
        let made = question.answer(published.as_deref(), &id, time)?;
        let decision = made.decision.clone();
        let event = has_room.then_some(Event::Decision(made));
        session.outbox.push_decision(event, published.is_none())?;
        Ok(decision)
    }

    /// Queues a reward, and says whether it will be sent. It will not if its decision was dropped,
    /// or if the queue's reserve is full.
    pub fn reward(&self, mut reward: Reward) -> Result<bool> {
        reward.check()?;
        let session = self.session()?;
        let published = session.published.load();
        if let Some(published) = published.as_deref() {
            published.settings.check_reward(reward.reward)?;
        }
        if reward.decision.starts_with(UNLOGGED) {
            return Ok(false);
        }
        let time = now(published.as_deref());
        reward.time.get_or_insert(time);
        reward.id.get_or_insert_with(|| session.fresh_id(time));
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
    /// It waits through an outage, for `timeout` if there is one, but fails at once if the server
    /// refuses the key. Nothing leaves the queue because a flush failed.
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
            let is_final = |cause: &Error| matches!(cause, Error::Refused { .. });
            if outbox.wait_until_sent(&mut mark, step, is_final)? {
                return Ok(());
            }
            if start.elapsed() >= timeout || !is_waiting() {
                let state = outbox.lock();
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

    /// Fetches the pool, the catalog and the settings now, and not at the next poll.
    pub fn sync(&self) -> Result<()> {
        Guard::into_inner(self.session()?).fetch()
    }

    /// The server's catalog, if it has one.
    pub fn catalog(&self) -> Option<Catalog> {
        let published = self.session.load().published.load_full()?;
        Some(published.catalog.as_ref()?.1.clone())
    }

    /// Counts of what has become of this process's events, and any present failure.
    pub fn status(&self) -> Result<Status> {
        let session = self.session()?;
        let state = session.outbox.lock();
        let failures = [
            &state.send_failure,
            &state.spool_failure,
            &state.pool_failure,
        ];
        Ok(Status {
            model_version: session.published.load().as_ref().map(|held| held.version),
            pool_age: state.pool_checked.map(|at| at.elapsed().as_secs_f64()),
            failure: failures.into_iter().flatten().next().map(Error::to_string),
            ..state.status.clone()
        })
    }

    /// Sends what is queued for as long as the server takes it, and stops. The spool keeps the
    /// rest, which without one is lost. [`Status::queued`] then says how much that is.
    ///
    /// It returns whether there was anything left to stop in this process.
    pub fn close(&self) -> bool {
        let session = self.session.load_full();
        // A child that never used the client has nothing of its own to send.
        if session.process != process_id() || session.outbox.lock().is_closed {
            return false;
        }
        let outbox = &session.outbox;
        let _ = outbox.wait_until_sent(&mut outbox.mark(), Duration::MAX, |_| true);
        // Other threads may have queued more meanwhile.
        let last = outbox.mark_and_close();
        outbox.wait_until_packed(&last, self.options.timeout);
        true
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close();
    }
}
