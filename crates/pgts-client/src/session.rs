//! A client's state in one process, and its four threads. One follows the pool, one packs events
//! into batches, one sends those, and one logs trouble. So a slow server delays neither the pool
//! nor the spool.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::follower::Follower;
use crate::link::Link;
use crate::outbox::Outbox;
use crate::question::LastOffer;
use crate::spool::Spool;
use crate::visitors::Visitors;
use crate::watched::Watched;
use crate::{ClientBuilder, Status, follower, monitor, packer, process_id, sender};

/// The pause after a failure doubles from the first of these to the second.
pub(crate) const FIRST_RETRY: Duration = Duration::from_millis(50);
pub(crate) const LAST_RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Session {
    pub process: u32,
    pub options: ClientBuilder,
    pub follower: Follower,
    pub outbox: Outbox,
    pub link: Link,
    pub spool: Option<Spool>,
    pub last_offer: LastOffer,
    pub visitors: Watched<Visitors>,
    keys: RandomState,
    drawn: AtomicU64,
}

impl Session {
    pub(crate) fn new(options: ClientBuilder) -> Result<Self> {
        let link = Link::new(&options)?;
        let spool = Spool::open(&options, link.address)?;
        Ok(Self::of(Follower::new(options.poll), options, link, spool))
    }

    /// For a child of `fork`. The parent's threads are gone and may have held its locks, so only
    /// the pool is taken over.
    pub(crate) fn for_child(&self) -> Self {
        let (options, spool) = (self.options.clone(), self.spool.clone());
        Self::of(self.follower.for_child(), options, self.link.apart(), spool)
    }

    fn of(follower: Follower, options: ClientBuilder, link: Link, spool: Option<Spool>) -> Self {
        Self {
            process: process_id(),
            outbox: Outbox::new(options.max_queue),
            options,
            follower,
            link,
            spool,
            last_offer: LastOffer::default(),
            visitors: Watched::default(),
            keys: RandomState::new(),
            drawn: 0.into(),
        }
    }

    pub(crate) fn spawn(self: &Arc<Self>) -> Result<()> {
        let jobs: [(_, fn(&Self)); 4] = [
            ("pgts-follow", follower::run),
            ("pgts-pack", packer::run),
            ("pgts-send", sender::run),
            ("pgts-monitor", monitor::run),
        ];
        for (name, job) in jobs {
            let (session, thread) = (self.clone(), std::thread::Builder::new().name(name.into()));
            if let Err(cause) = thread.spawn(move || job(&session)) {
                self.outbox.close();
                self.follower.close();
                return Err(Error::Unavailable(format!(
                    "cannot start a thread: {cause}"
                )));
            }
        }
        Ok(())
    }

    /// After a pause of the process, waits a moment for a fresh pool, if this client ever waits.
    #[inline]
    pub(crate) fn catch_up(&self, now: f64) {
        if self.options.waits_after_pause && self.follower.is_behind(now) {
            self.follower.catch_up();
        }
    }

    /// A random number. A forked child inherits the hasher's keys, so its process id goes in too.
    fn random(&self) -> u64 {
        (self.keys).hash_one((self.process, self.drawn.fetch_add(1, Relaxed)))
    }

    /// From half of `pause` to all of it, so that many clients do not come back at the same moment.
    pub(crate) fn jittered(&self, pause: Duration) -> Duration {
        pause.mul_f64(0.5 + (self.random() % 1024) as f64 / 2048.0)
    }

    /// 32 hexadecimal digits that start with the time, so that the server's indexes grow at one end.
    pub(crate) fn fresh_id(&self, time: f64) -> String {
        let id = u128::from((time * 1e6) as u64) << 64 | u128::from(self.random());
        format!("{id:032x}")
    }

    pub(crate) fn status(&self) -> Status {
        let (pool_age, pool_failure) = self.follower.health();
        let state = self.outbox.state.lock();
        let of_link = [state.send_failure.as_ref(), pool_failure.as_ref()];
        let mut failures = Vec::from_iter(of_link.into_iter().flatten().map(ToString::to_string));
        failures.dedup();
        failures.extend(state.spool_failure.clone());
        Status {
            model_version: self
                .follower
                .published
                .load()
                .as_ref()
                .map(|held| held.version),
            pool_age,
            spooled: state.spooled(),
            failure: (!failures.is_empty()).then(|| failures.join("; and ")),
            ..state.status.clone()
        }
    }
}
