//! The queue between callers and the server: events, and then the batches made of them.
//!
//! Dropping a reward while its decision is kept would turn a click into silence. So only decisions
//! are turned away, before anything is known of their outcome, and rewards have room in reserve.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Status;
use crate::error::{Error, Result};
use crate::event::{Event, Made};
use crate::link::Failure;
use crate::watched::Watched;

/// Decisions are turned away once the queue is this large, in memory and in the spool together.
const BYTES: usize = 256 << 20;

/// Rewards and activations may fill the queue to this multiple of its limits.
const RESERVE: usize = 4;

/// Events that take this much are packed without delay, since a batch is far smaller.
const UNPACKED_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) enum Body {
    Memory(Arc<[u8]>),
    File(PathBuf),
}

impl Body {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Memory(_) => None,
            Self::File(path) => Some(path),
        }
    }

    /// If its file stays all the same, the next client sends it again, which does no harm.
    pub(crate) fn discard(&self) {
        let _ = self.path().map(std::fs::remove_file);
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub body: Body,
    pub events: usize,
    pub bytes: usize,
    /// Of the bandit that it was made for, if that is known.
    pub instance: Option<u64>,
}

/// Events that are not in a batch yet.
#[derive(Default)]
pub(crate) struct Unpacked {
    pub events: Vec<Event>,
    pub bytes: usize,
    /// The address of each list of arms that `bytes` counts. Decisions often share one.
    offers: HashSet<usize>,
    last_offer: usize,
}

impl Unpacked {
    pub(crate) fn is_large(&self) -> bool {
        self.bytes >= UNPACKED_BYTES
    }

    fn new_offer_bytes(&mut self, made: &Made) -> usize {
        let offer = made.decision.arms().as_ptr().addr();
        let is_new =
            std::mem::replace(&mut self.last_offer, offer) != offer && self.offers.insert(offer);
        if is_new { made.offer_bytes } else { 0 }
    }
}

#[derive(Default)]
pub(crate) struct State {
    pub unpacked: Unpacked,
    pub batches: VecDeque<Batch>,
    /// Of all the events, packed or not.
    pub bytes: usize,
    /// How many times packing has been asked for, and how many of those have been served.
    pub asked: u64,
    pub packed: u64,
    /// The batches that have left the queue.
    pub finished: u64,
    /// The events of the first batch that have been answered for.
    settled: usize,
    pub is_closed: bool,
    /// Whether all has been packed since the close, so that no later request to pack is served.
    pub is_drained: bool,
    /// The latest attempts, if they failed.
    pub send_failure: Option<Failure>,
    pub spool_failure: Option<String>,
    /// How many times the server has been found to take nothing.
    pub failures: u64,
    /// Until when the server has asked to be left alone.
    pub not_before: Option<Instant>,
    /// Events in the spool that were made for another server's bandit.
    pub left_in_spool: u64,
    /// The bandit's instance when the spool was last read, or nothing if the server had not answered.
    pub restored_for: Option<Option<u64>>,
    /// Files that this client could not deliver, and will not take up again.
    pub passed_over: HashSet<PathBuf>,
    /// The count of each kind of loss that the caller has been told of.
    pub reported: [u64; 4],
    pub status: Status,
}

impl State {
    fn is_under(&self, max_queue: usize, multiple: usize) -> bool {
        (self.status.queued as usize) < max_queue.saturating_mul(multiple)
            && self.bytes < BYTES * multiple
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
        self.bytes += batch.bytes;
        self.batches.push_back(batch);
    }

    /// Counts some events of the first batch as answered for, `refused` of them with a refusal.
    pub(crate) fn settle(&mut self, events: usize, refused: usize) {
        self.settled += events;
        self.status.queued -= events as u64;
        self.status.sent += events.saturating_sub(refused) as u64;
        self.status.refused += refused as u64;
        self.send_failure = None;
    }

    pub(crate) fn finish_first(&mut self) {
        let batch = self.batches.pop_front().expect("only the sender removes");
        self.bytes -= batch.bytes;
        (self.finished, self.settled) = (self.finished + 1, 0);
    }

    /// The events that would outlive this process.
    pub(crate) fn spooled(&self) -> u64 {
        let files = self
            .batches
            .iter()
            .enumerate()
            .filter(|(_, batch)| batch.body.path().is_some());
        let left =
            files.map(|(place, batch)| batch.events - if place == 0 { self.settled } else { 0 });
        left.sum::<usize>() as u64
    }
}

pub(crate) struct Outbox {
    pub state: Watched<State>,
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
            state: Watched::default(),
            max_queue,
        }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.state.lock().is_under(self.max_queue, 1)
    }

    /// Queues a decision for which there was room, or counts one for which there was none.
    pub(crate) fn push_decision(&self, made: Option<Made>, is_fallback: bool) -> Result<()> {
        self.push(|state| {
            state.status.fallbacks += u64::from(is_fallback);
            state.status.skipped += made.as_ref().map_or(0, |made| made.skipped as u64);
            state.status.dropped += u64::from(made.is_none());
            made.map(|made| Event::Decision(made.into()))
        })
        .map(drop)
    }

    /// Queues a reward or an activation, and says whether there was room.
    pub(crate) fn push_outcome(&self, event: Event) -> Result<bool> {
        self.push(|state| {
            let has_room = state.is_under(self.max_queue, RESERVE);
            state.status.overflowed += u64::from(!has_room);
            has_room.then_some(event)
        })
    }

    fn push(&self, admit: impl FnOnce(&mut State) -> Option<Event>) -> Result<bool> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Error::Closed);
        }
        let Some(event) = admit(&mut state) else {
            return Ok(false);
        };
        let was_large = state.unpacked.is_large();
        let mut bytes = event.bytes();
        if let Event::Decision(made) = &event {
            bytes += state.unpacked.new_offer_bytes(made);
        }
        state.status.queued += 1;
        state.bytes += bytes;
        state.unpacked.bytes += bytes;
        state.unpacked.events.push(event);
        if !was_large && state.unpacked.is_large() {
            self.state.wake();
        }
        Ok(true)
    }

    /// Has all that is queued by now packed and sent without delay.
    pub(crate) fn mark(&self) -> Mark {
        self.state.change(State::mark)
    }

    /// Takes and sends nothing more. Returns whether it was open.
    pub(crate) fn close(&self) -> bool {
        (self.state).change(|state| !std::mem::replace(&mut state.is_closed, true))
    }

    /// Waits until all that is queued by now is packed, and so in the spool if there is one.
    pub(crate) fn pack_all(&self, limit: Duration) {
        let Mark { asked, .. } = self.mark();
        let is_done = |state: &State| state.packed >= asked || state.is_drained;
        drop(self.state.wait(limit, is_done));
    }

    /// Whether all before the mark was confirmed within `limit`. An attempt that fails meanwhile
    /// ends the wait with its error, if `is_final` says so.
    pub(crate) fn wait_until_sent(
        &self,
        mark: &mut Mark,
        limit: Duration,
        is_final: impl Fn(&Failure) -> bool,
    ) -> Result<bool> {
        let mut outcome = Ok(false);
        drop(self.state.wait(limit, |state| {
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
                    Some(cause) => Err(cause.clone().into()),
                    None => return false,
                };
            true
        }));
        outcome
    }
}
