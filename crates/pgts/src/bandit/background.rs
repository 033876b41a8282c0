//! Learning without waiting: events queue while a refresh runs on a thread of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};

use crate::decide::Published;
use crate::error::Result;
use crate::learn::{Learners, Observation, OpenSpending, Waiting, check};

/// A caller waits once this many observations are queued, which bounds their memory.
const MOST_QUEUED: usize = 1_000_000;

/// Closed observations, the waiting ones if they are to be replaced, and the decisions made by then.
type Batch = (
    Vec<Observation>,
    Option<(Vec<Observation>, OpenSpending)>,
    u64,
);

#[derive(Debug, Default)]
struct Queue {
    batches: Vec<Batch>,
    count: usize,
    /// The process in which a thread is at work. A forked child has no such thread.
    worker: Option<u32>,
}

impl Queue {
    fn has_worker(&self) -> bool {
        self.worker
            .is_some_and(|process| process == std::process::id())
    }
}

/// A learner, its pool, and the events on their way to it.
#[derive(Debug)]
pub(super) struct Core {
    learner: Mutex<Learners>,
    pub published: Arc<Published>,
    /// How many have been made. Each has the stream of its number, under the pool's seed.
    pub decisions: AtomicU64,
    queue: Mutex<Queue>,
    emptied: Condvar,
}

impl Core {
    pub fn new(learner: Learners, published: Arc<Published>, decisions: u64) -> Self {
        Self {
            learner: Mutex::new(learner),
            published,
            decisions: decisions.into(),
            queue: Mutex::default(),
            emptied: Condvar::new(),
        }
    }

    pub fn decisions(&self) -> u64 {
        self.decisions.load(Relaxed)
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The learner with no regard for the queue, unless another thread has it.
    pub fn try_learner(&self) -> Option<MutexGuard<'_, Learners>> {
        match self.learner.try_lock() {
            Ok(learner) => Some(learner),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// The learner, with all that was queued.
    pub fn learner(&self) -> MutexGuard<'_, Learners> {
        let mut learner = self.learner.lock().unwrap_or_else(PoisonError::into_inner);
        let mut queue = self.queue();
        let (batches, _) = (
            std::mem::take(&mut queue.batches),
            std::mem::take(&mut queue.count),
        );
        drop(queue);
        if !batches.is_empty() {
            self.emptied.notify_all();
            for (closed, waiting, decisions) in &batches {
                let waiting = waiting
                    .as_ref()
                    .map(|(rows, spending)| Waiting { rows, spending });
                learner.add(closed, waiting, &self.published, *decisions);
            }
        }
        learner
    }

    /// Checks observations that will be learnt later, and settles the types of their features.
    pub fn admit(&self, observations: &[Observation]) -> Result<()> {
        let _turn = match self.published.get().settings.background {
            true => (Some(self.queue()), None),
            false => (None, Some(self.learner())),
        };
        check(&self.published, observations, &[])
    }

    /// Learns at once if the learner is free, and otherwise queues.
    pub fn post(self: &Arc<Self>, closed: &[Observation], waiting: Option<Waiting>) -> Result<()> {
        let is_full = |queue: &mut Queue| queue.count >= MOST_QUEUED && queue.has_worker();
        let mut queue = self
            .emptied
            .wait_while(self.queue(), is_full)
            .unwrap_or_else(PoisonError::into_inner);
        let rows = waiting.map_or(&[][..], |waiting| waiting.rows);
        check(&self.published, closed, rows)?;
        let has_worker = queue.has_worker();
        if let Some(mut learner) = self
            .try_learner()
            .filter(|_| !has_worker && queue.batches.is_empty())
        {
            learner.add(closed, waiting, &self.published, self.decisions());
            if !learner.keep_up(&self.published) {
                return Ok(());
            }
        } else {
            queue.count += closed.len() + rows.len();
            queue.batches.push((
                closed.to_vec(),
                waiting.map(|waiting| (rows.to_vec(), waiting.spending.clone())),
                self.decisions(),
            ));
        }
        if !has_worker {
            queue.worker = Some(std::process::id());
            drop(queue);
            let core = self.clone();
            if std::thread::Builder::new()
                .name("pgts-refresh".into())
                .spawn(move || core.work())
                .is_err()
            {
                self.work();
            }
        }
        Ok(())
    }

    fn work(&self) {
        loop {
            self.learner().refresh_if_due(&self.published);
            let mut queue = self.queue();
            if queue.batches.is_empty() {
                queue.worker = None;
                return self.emptied.notify_all();
            }
        }
    }

    /// Returns once no thread is at work.
    pub fn wait_for_worker(&self) {
        drop(
            self.emptied
                .wait_while(self.queue(), |queue| queue.has_worker()),
        );
    }
}
