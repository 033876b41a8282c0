//! The queue between callers and the server: events, and then the batches made of them.
//!
//! Dropping a reward while its decision is kept would turn a click into silence. So only decisions
//! are turned away, before anything is known of their outcome, and rewards have room in reserve.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::Status;
use crate::error::{Error, Result};
use crate::event::Event;

/// Decisions are turned away once batches take this much memory, however few they are.
const MEMORY: usize = 256 << 20;

/// Or once so many wait to be packed, in a form that takes several times the memory.
const UNPACKED: usize = 250_000;

/// Rewards and activations may fill the queue to this multiple of its limits.
const RESERVE: usize = 4;

pub(crate) enum Body {
    Memory(Vec<u8>),
    File(PathBuf),
}

pub(crate) struct Batch {
    pub body: Body,
    pub events: usize,
}

impl Batch {
    fn memory(&self) -> usize {
        match &self.body {
            Body::Memory(bytes) => bytes.len(),
            Body::File(_) => 0,
        }
    }
}

#[derive(Default)]
pub(crate) struct State {
    pub events: Vec<Event>,
    pub batches: VecDeque<Arc<Batch>>,
    memory: usize,
    /// How many times packing has been asked for, and how many of those have been served.
    pub asked: u64,
    pub packed: u64,
    /// The batches that have left the queue.
    finished: u64,
    pub is_closed: bool,
    /// The latest attempts, if they failed.
    pub send_failure: Option<Error>,
    pub spool_failure: Option<Error>,
    pub pool_failure: Option<Error>,
    /// How many attempts to send have failed.
    pub failures: u64,
    pub pool_checked: Option<Instant>,
    pub status: Status,
}

impl State {
    fn is_under(&self, max_queue: usize, multiple: usize) -> bool {
        (self.status.queued as usize) < max_queue.saturating_mul(multiple)
            && self.memory < MEMORY * multiple
            && self.events.len() < UNPACKED * multiple
    }

    fn mark(&mut self) -> Mark {
        self.asked += 1;
        Mark {
            asked: self.asked,
            failures: self.failures,
            batch: None,
        }
    }

    pub(crate) fn add(&mut self, batch: Batch) {
        self.memory += batch.memory();
        self.batches.push_back(batch.into());
    }

    pub(crate) fn finish_first(&mut self) {
        let batch = self.batches.pop_front().expect("only the sender removes");
        self.memory -= batch.memory();
        self.status.queued -= batch.events as u64;
        self.finished += 1;
        self.send_failure = None;
    }
}

pub(crate) struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
    max_queue: usize,
}

/// A point that a flush waits for.
pub(crate) struct Mark {
    asked: u64,
    failures: u64,
    /// The last batch that matters, which is known once packing has been done.
    batch: Option<u64>,
}

impl Outbox {
    pub(crate) fn new(max_queue: usize) -> Self {
        Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            max_queue,
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and wakes whoever waits on it.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub(crate) fn wait(
        &self,
        limit: Duration,
        mut is_done: impl FnMut(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = (self.changed).wait_timeout_while(self.lock(), limit, |state| !is_done(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(crate) fn has_room(&self) -> bool {
        self.lock().is_under(self.max_queue, 1)
    }

    /// Queues a decision for which there was room, or counts one for which there was none.
    pub(crate) fn push_decision(&self, event: Option<Event>, is_fallback: bool) -> Result<()> {
        let mut state = self.open()?;
        state.status.fallbacks += u64::from(is_fallback);
        state.status.dropped += u64::from(event.is_none());
        state.status.queued += u64::from(event.is_some());
        state.events.extend(event);
        Ok(())
    }

    /// Queues a reward or an activation, and says whether there was room.
    pub(crate) fn push_outcome(&self, event: Event) -> Result<bool> {
        let mut state = self.open()?;
        let has_room = state.is_under(self.max_queue, RESERVE);
        state.status.overflowed += u64::from(!has_room);
        state.status.queued += u64::from(has_room);
        state.events.extend(has_room.then_some(event));
        Ok(has_room)
    }

    fn open(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.lock())
            .filter(|state| !state.is_closed)
            .ok_or(Error::Closed)
    }

    /// Has all that is queued by now packed and sent without delay.
    pub(crate) fn mark(&self) -> Mark {
        self.change(State::mark)
    }

    /// Has all that is queued packed, and takes and sends nothing more.
    pub(crate) fn mark_and_close(&self) -> Mark {
        self.change(|state| {
            state.is_closed = true;
            state.mark()
        })
    }

    /// Waits until all before the mark is packed, and so in the spool if there is one.
    pub(crate) fn wait_until_packed(&self, mark: &Mark, limit: Duration) {
        drop(self.wait(limit, |state| state.packed >= mark.asked));
    }

    /// Whether all before the mark was confirmed within `limit`. An attempt that fails meanwhile
    /// ends the wait with its error, if `is_final` says so.
    pub(crate) fn wait_until_sent(
        &self,
        mark: &mut Mark,
        limit: Duration,
        is_final: impl Fn(&Error) -> bool,
    ) -> Result<bool> {
        let mut outcome = Ok(false);
        drop(self.wait(limit, |state| {
            if state.packed >= mark.asked {
                let last = state.finished + state.batches.len() as u64;
                if state.finished >= *mark.batch.get_or_insert(last) {
                    outcome = Ok(true);
                    return true;
                }
            }
            let failure = state.send_failure.as_ref();
            outcome =
                match failure.filter(|&cause| state.failures > mark.failures && is_final(cause)) {
                    _ if state.is_closed => Err(Error::Closed),
                    Some(Error::Refused { status, message }) => Err(Error::Refused {
                        status: *status,
                        message: message.clone(),
                    }),
                    Some(other) => Err(Error::Unavailable(other.to_string())),
                    None => return false,
                };
            true
        }));
        outcome
    }
}
