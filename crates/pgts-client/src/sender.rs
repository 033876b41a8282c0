//! Sends batches in order, and finds the events that can never get through.
//!
//! A failure does not say whether the batch caused it. So the sender then tries an empty batch. If
//! that fails too, the server is away and all events wait. If it passes, the batch goes in halves,
//! until one event fails by itself often enough to be given up.

use std::ops::Range;
use std::time::{Duration, Instant};

use pgts_wire::batch::{Batch as Contents, BatchReceipt as Receipt};

use crate::batch;
use crate::link::{Answer, Blame, Failure, parse, shortened};
use crate::outbox::{Batch, Body, State};
use crate::session::{FIRST_RETRY, LAST_RETRY, Session};
use crate::spool::{self, Spooled};

const EMPTY: &[u8] = br#"{"decisions":[]}"#;

/// How many empty batches must pass, with ever more failures of an event between them, before it is
/// given up. A gateway that fails at random does that to at most 4 events in a million.
fn proof_needed(blame: Blame) -> u32 {
    match blame {
        Blame::TooLarge => 1,
        Blame::Likely => 3,
        _ => 5,
    }
}

/// The client was closed, so the rest stays unsent.
struct Closed;

enum Verdict {
    Answered(Receipt),
    /// Other bodies get through, and this one does not.
    Blocked(Failure),
    OtherBandit(Failure),
}

struct Sender<'a> {
    session: &'a Session,
    pause: Duration,
}

/// Sends until the client is closed.
pub(crate) fn run(session: &Session) {
    let shared = &session.outbox.state;
    let mut sender = Sender {
        session,
        pause: FIRST_RETRY,
    };
    loop {
        let state = shared.wait(Duration::MAX, |state| {
            state.is_closed || !state.batches.is_empty()
        });
        let Some(batch) = state.batches.front().filter(|_| !state.is_closed).cloned() else {
            return;
        };
        drop(state);
        let Ok(is_spent) = sender.deliver(&batch) else {
            return;
        };
        // The packer may have moved the batch to the spool meanwhile.
        let body = shared.lock().batches[0].body.clone();
        if is_spent {
            body.discard();
        } else if let Some(path) = body.path().filter(|path| path.exists()) {
            shared.lock().passed_over.insert(path.into());
        }
        shared.change(State::finish_first);
    }
}

impl Sender<'_> {
    /// Settles all of a batch's events. Returns whether its file, if any, is of no more use.
    fn deliver(&mut self, batch: &Batch) -> Result<bool, Closed> {
        let path = match &batch.body {
            Body::Memory(body) => return self.deliver_body(body, batch),
            Body::File(path) => path,
        };
        match spool::read(path, batch.bytes) {
            Spooled::Whole(body) => return self.deliver_body(&body, batch),
            Spooled::Gone => self.settle(batch.events, Receipt::default()),
            Spooled::Unreadable(cause) => self.give_up(batch.events, cause),
        }
        Ok(false)
    }

    fn deliver_body(&mut self, body: &[u8], batch: &Batch) -> Result<bool, Closed> {
        let mut failure = match self.attempt(body, batch.events, batch.instance)? {
            Verdict::Answered(receipt) => {
                self.settle(batch.events, receipt);
                return Ok(true);
            }
            Verdict::OtherBandit(cause) => {
                self.give_up(batch.events, cause);
                return Ok(false);
            }
            Verdict::Blocked(cause) => cause,
        };
        let contents: Contents =
            serde_json::from_slice(body).expect("the body was packed or checked here");
        let mut too_large = usize::MAX;
        // The parts that are still to go, last first, after the one that has just been blocked.
        let (mut parts, mut blocked) = (
            Vec::<Range<usize>>::new(),
            Some((0..batch.events, body.len())),
        );
        loop {
            if let Some((part, bytes)) = blocked.take() {
                if failure.blame == Blame::TooLarge {
                    too_large = too_large.min(bytes);
                }
                let middle = part.start.midpoint(part.end);
                match part.len() {
                    ..=1 => self.give_up(part.len(), &failure),
                    _ => parts.extend([middle..part.end, part.start..middle]),
                }
            }
            let Some(part) = parts.pop() else {
                return Ok(true);
            };
            let body = batch::body(&contents.part(part.clone()));
            if body.len() < too_large {
                match self.attempt(&body, part.len(), batch.instance)? {
                    Verdict::Answered(receipt) => {
                        self.settle(part.len(), receipt);
                        continue;
                    }
                    Verdict::Blocked(cause) | Verdict::OtherBandit(cause) => failure = cause,
                }
            }
            blocked = Some((part, body.len()));
        }
    }

    fn post(&self, body: &[u8], instance: Option<u64>) -> Answer<Receipt> {
        parse(&self.session.link.post_batch(body, instance)?)
    }

    /// Sends a body until it is answered, or shown to be the cause of its failures.
    fn attempt(
        &mut self,
        body: &[u8],
        events: usize,
        instance: Option<u64>,
    ) -> Result<Verdict, Closed> {
        let (mut misses, mut proofs) = (0, 0);
        loop {
            let state = self.session.outbox.state.lock();
            let asked = (!state.is_closed).then_some(state.asked).ok_or(Closed)?;
            drop(state);
            let cause = match self.post(body, instance) {
                Ok(receipt) => {
                    self.pause = FIRST_RETRY;
                    return Ok(Verdict::Answered(receipt));
                }
                Err(cause) => cause,
            };
            misses += 1;
            match cause.blame {
                Blame::OtherBandit => return Ok(Verdict::OtherBandit(cause)),
                Blame::None => {
                    (misses, proofs) = (0, 0);
                    self.wait(cause, true, asked);
                }
                Blame::Silence if misses <= proofs + 1 => self.wait(cause, true, asked),
                Blame::Possible if misses <= proofs + 1 => self.wait(cause, false, asked),
                Blame::Likely if misses <= proofs => {}
                blame => match self.post(EMPTY, instance) {
                    Ok(_) if events > 1 || proofs + 1 >= proof_needed(blame) => {
                        self.pause = FIRST_RETRY;
                        return Ok(Verdict::Blocked(cause));
                    }
                    Ok(_) => (misses, proofs, self.pause) = (0, proofs + 1, FIRST_RETRY),
                    Err(cause) => {
                        (misses, proofs) = (0, 0);
                        self.wait(cause, true, asked);
                    }
                },
            }
        }
    }

    /// Pauses after a failure. If the server `is_away`, a `close` stops waiting for it. A flush
    /// since `asked` cuts the pause short, unless the server asked for the pause.
    fn wait(&mut self, cause: Failure, is_away: bool, asked: u64) {
        let (shared, retry_after) = (&self.session.outbox.state, cause.retry_after);
        shared.change(|state| {
            state.not_before = retry_after.map(|wait| Instant::now() + wait);
            state.send_failure = Some(cause);
            state.failures += u64::from(is_away);
        });
        drop(shared.wait(retry_after.unwrap_or_default(), |state| state.is_closed));
        let is_urgent = |state: &State| state.is_closed || state.asked > asked;
        drop(shared.wait(self.session.jittered(self.pause), is_urgent));
        self.pause = LAST_RETRY.min(self.pause * 2);
    }

    fn settle(&self, events: usize, mut receipt: Receipt) {
        for unit in &receipt.forgotten {
            self.session.visitors.lock().forget(unit);
        }
        let mut state = self.session.outbox.state.lock();
        state.settle(events, receipt.refused.len());
        state.status.late += receipt.rewards.late as u64;
        if let Some(refusal) = receipt.refused.pop() {
            state.status.refusal = Some(shortened(refusal.message));
        }
    }

    fn give_up(&self, events: usize, cause: impl ToString) {
        let mut state = self.session.outbox.state.lock();
        state.settle(events, events);
        state.status.refusal = Some(cause.to_string());
    }
}
