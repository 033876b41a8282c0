//! One bandit's thread: it learns from the log, publishes pools and makes checkpoints.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pgts::serving::Snapshot;

use super::delays::Timing;
use super::model::Model;
use super::pace::{Allowance, Pace, RETRY};
use super::replay::Replay;
use crate::error::{Error, Result};
use crate::failures::Stage;
use crate::pools::Served;
use crate::service::Service;
use crate::store::bandits::{self, State};
use crate::store::checkpoints;
use crate::store::pools::{self, Cursor};
use crate::time;

const PUBLISHING: Duration = Duration::from_millis(100);
const CHECKPOINTING: Duration = Duration::from_secs(60);

/// Counts of events alone would leave a quiet bandit's pool stale for long.
const REFRESHING: Duration = Duration::from_secs(10);

/// How often the delay curve is estimated, when only the dashboard needs it.
const TIMING: Duration = Duration::from_secs(5);

/// A learner that is behind still publishes this often.
const LEARNING: Duration = Duration::from_secs(1);

/// How often open windows are read again while nothing happens to them but that they age.
fn ageing(state: &State) -> Duration {
    let window = state.sealed_after();
    Duration::from_micros(window as u64 / 1000).clamp(PUBLISHING, REFRESHING)
}

fn checkpointing(state: &State) -> Duration {
    let retention = state.settings.server.retention.micros();
    CHECKPOINTING.min(Duration::from_micros(retention as u64 / 2))
}

/// The leader's hold on a learner, which ends when this is dropped.
pub struct Handle {
    states: SyncSender<State>,
    ended: Arc<AtomicBool>,
}

impl Handle {
    pub fn start(service: Arc<Service>, epoch: i64) -> Result<(Self, JoinHandle<()>)> {
        let (states, received) = sync_channel::<State>(0);
        let handle = Self {
            states,
            ended: Arc::default(),
        };
        let ended = handle.ended.clone();
        let run = move || {
            let mut learner = Learner {
                service: &service,
                epoch,
                ended,
                work: None,
            };
            for state in received {
                let outcome = catch_unwind(AssertUnwindSafe(|| learner.step(&state)));
                let cause = outcome.map_or_else(
                    |_| Some("the learner crashed, and starts again from a checkpoint".into()),
                    |outcome| outcome.err().map(|cause| cause.to_string()),
                );
                let has_failed = cause.is_some();
                if !learner.ended.load(Relaxed) {
                    service
                        .failures
                        .report(&service.database, &state, Stage::Learning, cause);
                }
                if !has_failed {
                    continue;
                }
                thread::sleep(RETRY);
            }
        };
        let thread = thread::Builder::new().name("learner".into()).spawn(run);
        Ok((handle, thread.map_err(Error::system)?))
    }

    /// A busy learner misses this state and gets a later one, so it never works from an old one.
    pub fn tell(&self, state: State) {
        let _ = self.states.try_send(state);
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.ended.store(true, Relaxed);
    }
}

/// What is in memory, from one checkpoint on.
struct Work {
    model: Model,
    replay: Replay,
    generation: i64,
    revision: i64,
    /// What replicas are known to have: the pool, and its number in the log.
    published: Option<(Snapshot, i64)>,
    checkpointed: i64,
    /// Whether it was restored during a pause, and lacks the windows that were open at its start.
    lacks_windows: bool,
    /// Whether it has learnt since the last full refresh, and whether its summary has changed since it was published.
    is_stale: bool,
    has_news: bool,
    /// The counts of rewards and closed decisions that the delay curve is as of.
    timed: (i64, i64),
    timing: Pace,
    /// The counts of decisions and rewards that the open windows were weighed at, by today's curve.
    weighed: Option<(i64, i64)>,
    weighing: Pace,
    /// While there is one, the last good pool goes on serving.
    refresh_failure: Option<Error>,
    publishing: Pace,
    allowance: Allowance,
    checkpointing: Pace,
    expiring: Pace,
    refreshing: Pace,
}

struct Learner<'a> {
    service: &'a Service,
    epoch: i64,
    ended: Arc<AtomicBool>,
    work: Option<Work>,
}

impl Learner<'_> {
    fn step(&mut self, state: &State) -> Result<()> {
        if self.ended.load(Relaxed) || (self.work.is_none() && self.is_held(state)) {
            return Ok(());
        }
        // A pause holds the model where it was last published.
        let has_overshot = |work: &Work| {
            state.paused && work.revision != state.revision && work.model.number > state.number
        };
        let mut work = match self
            .work
            .take()
            .filter(|work| work.generation == state.generation && !has_overshot(work))
        {
            Some(work) => work,
            None => self.restore(state)?,
        };
        let outcome = self.advance(&mut work, state);
        self.work = Some(work);
        outcome
    }

    /// Whether a pause holds a pool that an earlier learner published, and that this release can read.
    fn is_held(&self, state: &State) -> bool {
        let is_served = |served: Arc<Served>| {
            served
                .pool()
                .is_ok_and(|pool| pool.cursor == Cursor::of(state))
        };
        state.paused
            && state.applied == state.revision
            && self.service.pools.get(&state.name).is_some_and(is_served)
    }

    fn restore(&self, state: &State) -> Result<Work> {
        let model = Model::restore(self.service, state)?;
        let pace = || Pace::since(Instant::now());
        Ok(Work {
            generation: state.generation,
            revision: state.revision,
            replay: Replay::default(),
            published: None,
            checkpointed: model.number,
            lacks_windows: state.paused_at.is_some(),
            is_stale: false,
            has_news: false,
            timed: (0, 0),
            timing: Pace::default(),
            weighed: None,
            weighing: Pace::default(),
            refresh_failure: None,
            publishing: pace(),
            allowance: Allowance::default(),
            checkpointing: pace(),
            expiring: pace(),
            refreshing: pace(),
            model,
        })
    }

    fn advance(&self, work: &mut Work, state: &State) -> Result<()> {
        if std::mem::replace(&mut work.revision, state.revision) != state.revision {
            work.model.configure(&state.settings);
            (work.timed, work.timing) = Default::default();
        }
        // Nothing is published before the model is back where it was.
        while !work.model.has_reached(state.number) {
            work.is_stale = true;
            if self.ended.load(Relaxed)
                || !self.learn_again(&mut work.model, state, state.number)?
            {
                return Ok(());
            }
        }
        self.time_rewards(work, state)?;
        if work.lacks_windows && state.paused_at.is_some() {
            work.model.learn_waiting(self.service, state)?;
            work.model.refresh()?;
        }
        work.lacks_windows = false;
        if !state.paused {
            self.correct(work, state)?;
            if work.expiring.is_due(checkpointing(state) / 2) {
                let start = Instant::now();
                work.model.expire(self.service, state)?;
                work.expiring = Pace::since(start);
            }
            let is_urgent = state.applied < state.revision || work.published.is_none();
            self.learn(work, state, is_urgent)?;
            if work.is_stale && work.refreshing.is_due(REFRESHING) {
                let start = Instant::now();
                work.refresh_failure = work.model.refresh().err();
                (work.is_stale, work.refreshing) =
                    (work.refresh_failure.is_some(), Pace::since(start));
            }
        }
        self.publish(work, state)?;
        self.checkpoint(work, state)?;
        work.refresh_failure.clone().map_or(Ok(()), Err)
    }

    /// Learns for a while towards an entry, and corrects the stale checkpoints that it passes.
    /// Returns false if a write was fenced off, so that it must go on under a newer state.
    fn learn_again(&self, model: &mut Model, state: &State, up_to: i64) -> Result<bool> {
        let start = Instant::now();
        while !model.has_reached(up_to) && start.elapsed() < LEARNING && !self.ended.load(Relaxed) {
            match model.stale.last().cloned() {
                Some(stale) if stale.number <= model.number => {
                    if stale.cause != checkpoints::PERIODIC {
                        model.refresh()?;
                    }
                    let saved = model.saved();
                    let rewrite = |db: &mut _| checkpoints::rewrite(db, state.id, stale.id, &saved);
                    if !self.fenced(state, rewrite)? {
                        return Ok(false);
                    }
                    model.stale.pop();
                }
                next => {
                    let end = next.map_or(up_to, |stale| stale.number.min(up_to));
                    model.learn_page(self.service, end)?;
                }
            }
        }
        Ok(true)
    }

    /// Brings in the amendments to what the model has learnt.
    fn correct(&self, work: &mut Work, state: &State) -> Result<()> {
        let corrected = work.model.corrected;
        let learn = |model: &mut Model, up_to| self.learn_again(model, state, up_to).map(drop);
        if let Some(model) = (work.replay).advance(self.service, state, &mut work.model, learn)? {
            let old = std::mem::replace(&mut work.model, model);
            (work.model.timing, work.published) = (old.timing, None);
            // Its prices must not go out before the open windows count toward them.
            if !state.settings.model.values.limits.is_empty() {
                work.model.learn_waiting(self.service, state)?;
            }
        }
        work.has_news |= work.model.corrected != corrected;
        Ok(())
    }

    fn time_rewards(&self, work: &mut Work, state: &State) -> Result<()> {
        let (start, counts) = (Instant::now(), (state.rewards + state.late, state.sealed));
        let has_changed = counts != work.timed;
        // Open decisions age, so while there are any the curve moves by itself.
        let has_moved = counts.0 > 0 && (has_changed || state.oldest.is_some());
        let period = match (state.learns_early(time::now()), has_changed) {
            (true, true) => PUBLISHING,
            (true, false) => ageing(state),
            (false, _) => TIMING,
        };
        if has_moved && work.timing.is_due(period) {
            let timing = (self.service.database).read(|db| Timing::estimate(db, state))?;
            work.has_news |= timing.delays != work.model.timing.delays;
            if (timing.wait - state.wait).abs() > state.wait / 10 && !state.paused {
                self.fenced(state, |db| bandits::set_wait(db, state.id, timing.wait))?;
            }
            if has_changed {
                work.weighed = None;
            }
            (work.model.timing, work.timed, work.timing) = (timing, counts, Pace::since(start));
        }
        Ok(())
    }

    /// Open and closed decisions are learnt in the same turn.
    fn learn(&self, work: &mut Work, state: &State, is_urgent: bool) -> Result<()> {
        let start = Instant::now();
        if work.model.waiting > 0 || state.learns_early(time::now()) {
            let counts = Some((state.decisions, state.rewards));
            let is_quiet = work.weighed == counts && work.model.number >= state.sealed;
            let period = if is_quiet { ageing(state) } else { PUBLISHING };
            if !is_urgent && !work.weighing.is_due(period) {
                return Ok(());
            }
            let earlier = work.model.waiting;
            work.model.learn_waiting(self.service, state)?;
            work.is_stale |= work.model.waiting + earlier > 0;
            work.has_news |= work.model.waiting != earlier;
            (work.weighed, work.weighing) = (counts, Pace::since(start));
            if is_urgent {
                work.model.refresh()?;
            }
        }
        // The next turn is ten times this one's weighing away, and the log must not fall behind meanwhile.
        let (limit, start) = (LEARNING.max(10 * start.elapsed()), Instant::now());
        while work.model.number < state.sealed
            && start.elapsed() < limit
            && !self.ended.load(Relaxed)
        {
            let dropped = work.model.learn_page(self.service, state.sealed)?;
            self.service.metrics.mended(state.id, dropped);
            work.is_stale = true;
        }
        Ok(())
    }

    fn publish(&self, work: &mut Work, state: &State) -> Result<()> {
        let (start, pool, number) = (Instant::now(), work.model.pool(), work.model.number);
        let is_current = |(held, at): &(Snapshot, i64)| {
            (*at == number && pool.is(held) && !work.has_news)
                || !work.publishing.is_due(PUBLISHING)
                || !work.allowance.is_left(start)
        };
        if state.applied == state.revision && work.published.as_ref().is_some_and(is_current) {
            return Ok(());
        }
        // After a failed commit nobody knows what replicas have, so the next pool goes out whole.
        let earlier = work.published.take();
        let publication = work
            .model
            .publication(earlier.as_ref().map(|(pool, _)| pool));
        if self.fenced(state, |db| pools::publish(db, state.id, &publication))? {
            (work.published, work.has_news) = (Some((pool, number)), false);
            let bytes = publication.blocks.iter().map(|(_, block)| block.len());
            let pieces = publication
                .evidence
                .pieces
                .iter()
                .map(|piece| piece.1.len());
            work.allowance.spend(bytes.chain(pieces).sum(), start);
            self.service.sync()?;
        }
        work.publishing = Pace::since(start);
        Ok(())
    }

    fn checkpoint(&self, work: &mut Work, state: &State) -> Result<()> {
        let (start, number) = (Instant::now(), work.model.number);
        let is_published = work.published.as_ref().is_some_and(|(_, at)| *at == number);
        let is_new =
            (number > work.checkpointed || work.model.is_unsaved) && !work.replay.is_running();
        if is_published && is_new && work.checkpointing.is_due(checkpointing(state)) {
            let saved = work.model.closed_part()?;
            let outcome = self.fenced(state, |db| {
                checkpoints::insert(db, state.id, checkpoints::PERIODIC, &saved).map(drop)
            });
            work.checkpointing = Pace::since(start);
            if outcome? {
                (work.checkpointed, work.model.is_unsaved) = (number, false);
            }
        }
        Ok(())
    }

    /// Writes, unless it has been ended, or a later learner or an operator has come between. Returns whether it did.
    fn fenced(
        &self,
        state: &State,
        write: impl FnOnce(&mut crate::database::Connection) -> Result<()>,
    ) -> Result<bool> {
        self.service.database.write(|db| {
            match !self.ended.load(Relaxed) && pools::fence(db, state, self.epoch)? {
                true => write(db).map(|()| true),
                false => Ok(false),
            }
        })
    }
}
