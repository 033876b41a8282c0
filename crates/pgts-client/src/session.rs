//! A client's state in one process, and its three threads: one follows the pool, one packs events
//! into batches, and one sends those. So a slow server delays neither the pool nor the spool.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;

use crate::batch::{self, Receipt};
use crate::error::{Error, Result};
use crate::link::Link;
use crate::outbox::{Batch, Body, Outbox, State};
use crate::published::{Published, local_time};
use crate::spool::{self, Spool, Spooled};
use crate::{ClientBuilder, process_id};

/// How long events gather into a batch, and how long while the server is slow or away.
const LINGER: Duration = Duration::from_millis(50);
const LONGEST_LINGER: Duration = Duration::from_secs(1);

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LAST_RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Session {
    pub process: u32,
    pub published: ArcSwapOption<Published>,
    pub outbox: Outbox,
    pub link: Link,
    pub spool: Option<Spool>,
    poll: Duration,
    keys: RandomState,
    drawn: AtomicU64,
}

impl Session {
    pub(crate) fn new(options: &ClientBuilder, link: Link, spool: Option<Spool>) -> Self {
        Self {
            process: process_id(),
            published: ArcSwapOption::empty(),
            outbox: Outbox::new(options.max_queue),
            link,
            spool,
            poll: options.poll,
            keys: RandomState::new(),
            drawn: 0.into(),
        }
    }

    pub(crate) fn spawn(self: &Arc<Self>) -> Result<()> {
        let jobs: [(_, fn(&Self)); 3] = [
            ("pgts-follow", Self::follow),
            ("pgts-pack", Self::pack),
            ("pgts-send", Self::send),
        ];
        for (name, job) in jobs {
            let (session, thread) = (self.clone(), std::thread::Builder::new().name(name.into()));
            if let Err(cause) = thread.spawn(move || job(&session)) {
                self.outbox.change(|state| state.is_closed = true);
                return Err(Error::Unavailable(format!(
                    "cannot start a thread: {cause}"
                )));
            }
        }
        Ok(())
    }

    /// A random number. A forked child inherits the hasher's keys, so its process id goes in too.
    pub(crate) fn random(&self) -> u64 {
        (self.keys).hash_one((self.process, self.drawn.fetch_add(1, Relaxed)))
    }

    /// 32 hexadecimal digits that start with the time, so that the server's indexes grow at one end.
    pub(crate) fn fresh_id(&self, time: f64) -> String {
        let id = u128::from((time * 1e6) as u64) << 64 | u128::from(self.random());
        format!("{id:032x}")
    }

    pub(crate) fn fetch(&self) -> Result<()> {
        let held = self.published.load_full();
        let fresh = Published::fetch(&self.link, held.as_deref())?;
        self.published.store(Some(fresh.into()));
        let mut state = self.outbox.lock();
        (state.pool_checked, state.pool_failure) = (Some(Instant::now()), None);
        Ok(())
    }

    fn follow(&self) {
        while !self
            .outbox
            .wait(self.poll, |state| state.is_closed)
            .is_closed
        {
            if let Err(cause) = self.fetch() {
                self.outbox.lock().pool_failure = Some(cause);
            }
        }
    }

    fn restore(&self, spool: &Spool) {
        let files = spool.list();
        self.outbox.change(|state| match files {
            Ok(files) => files.into_iter().for_each(|(path, events)| {
                let body = Body::File(path);
                state.status.queued += events as u64;
                state.add(Batch { body, events });
            }),
            Err(cause) => state.spool_failure = Some(cause),
        });
    }

    /// A batch that the spool cannot take stays in memory.
    fn keep(&self, body: Vec<u8>, events: usize) {
        let write = |spool: &Spool| spool.write(&self.fresh_id(local_time()), &body, events);
        let (body, failure) = match self.spool.as_ref().map(write) {
            Some(Ok(path)) => (Body::File(path), None),
            written => (Body::Memory(body), written.and_then(Result::err)),
        };
        self.outbox.change(|state| {
            state.spool_failure = failure;
            state.add(Batch { body, events });
        });
    }

    fn pack(&self) {
        self.spool.iter().for_each(|spool| self.restore(spool));
        let mut events = Vec::new();
        loop {
            let is_urgent = |state: &State| state.is_closed || state.asked > state.packed;
            drop(self.outbox.wait(LINGER, is_urgent));
            // Batches go one at a time, so making them faster than they leave would fall behind for good.
            let is_due = |state: &State| is_urgent(state) || state.batches.len() < 2;
            let mut state = self.outbox.wait(LONGEST_LINGER - LINGER, is_due);
            std::mem::swap(&mut events, &mut state.events);
            let (asked, is_closed) = (state.asked, state.is_closed);
            drop(state);
            let mut rest = &events[..];
            while !rest.is_empty() {
                let (body, count) = batch::pack(rest);
                self.keep(body, count);
                rest = &rest[count..];
            }
            events.clear();
            self.outbox.change(|state| state.packed = asked);
            if is_closed {
                return;
            }
        }
    }

    fn deliver(&self, batch: &Batch) -> Result<Receipt> {
        let path = match &batch.body {
            Body::Memory(body) => return batch::send(&self.link, body),
            Body::File(path) => path,
        };
        let mut receipt = Receipt::default();
        match spool::read(path)? {
            Spooled::Whole(body) => {
                receipt = batch::send(&self.link, &body)?;
                // If it stays, the next process sends it again, which does no harm.
                let _ = std::fs::remove_file(path);
            }
            Spooled::Gone => {}
            Spooled::Damaged => receipt
                .refused
                .resize_with(batch.events, || batch::Refusal {
                    message: format!("{} is damaged", path.display()),
                }),
        }
        Ok(receipt)
    }

    fn send(&self) {
        let mut pause = FIRST_RETRY;
        loop {
            let has_work = |state: &State| state.is_closed || !state.batches.is_empty();
            let state = self.outbox.wait(Duration::MAX, has_work);
            let Some(batch) = state.batches.front().filter(|_| !state.is_closed).cloned() else {
                return;
            };
            let asked = state.asked;
            drop(state);
            match self.deliver(&batch) {
                Ok(mut receipt) => {
                    pause = FIRST_RETRY;
                    self.outbox.change(|state| {
                        state.finish_first();
                        let (status, refused) = (&mut state.status, receipt.refused.len());
                        status.sent += batch.events.saturating_sub(refused) as u64;
                        status.refused += refused as u64;
                        status.late += receipt.rewards.late;
                        if let Some(refusal) = receipt.refused.pop() {
                            status.refusal = Some(refusal.message);
                        }
                    });
                }
                Err(cause) => {
                    self.outbox.change(|state| {
                        state.send_failure = Some(cause);
                        state.failures += 1;
                    });
                    // The jitter keeps many clients from coming back at the same moment.
                    let jitter = 0.5 + (self.random() % 1024) as f64 / 2048.0;
                    let is_urgent = |state: &State| state.is_closed || state.asked > asked;
                    drop(self.outbox.wait(pause.mul_f64(jitter), is_urgent));
                    pause = LAST_RETRY.min(pause * 2);
                }
            }
        }
    }
}
