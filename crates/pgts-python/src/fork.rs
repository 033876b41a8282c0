//! Keeps `fork` from copying a bandit while a thread is inside it.
//!
//! The child has only the thread that forked, so a lock held by another would stay held for good,
//! over a half-made update. Calls that give up the GIL hold a [`Pass`], and a fork waits for them.
//! It also waits for refreshes in the background, whose threads hold no pass.
//! The gate is two counters, not a lock, because the child must be able to reset it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

static PASSES: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Other hooks of the same fork may use a bandit, and must not wait for that fork.
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

/// Holds off any fork until it is dropped.
pub struct Pass(());

impl Pass {
    /// Waits for any fork that has begun, so it must be called without the GIL.
    pub fn take() -> Self {
        loop {
            PASSES.fetch_add(1, SeqCst);
            if FORKS.load(SeqCst) == 0 || IS_FORKING.get() {
                return Self(());
            }
            PASSES.fetch_sub(1, SeqCst);
            wait_for_zero(&FORKS);
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        PASSES.fetch_sub(1, SeqCst);
    }
}

/// Locked only under the GIL, so a fork never copies it locked.
fn background_bandits() -> MutexGuard<'static, Vec<Weak<pgts::Bandit>>> {
    static ALL: Mutex<Vec<Weak<pgts::Bandit>>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn settle_before_forks(bandit: &Arc<pgts::Bandit>) {
    let mut all = background_bandits();
    all.retain(|known| known.strong_count() > 0);
    all.push(Arc::downgrade(bandit));
}

fn wait_for_zero(counter: &AtomicUsize) {
    while counter.load(SeqCst) > 0 {
        thread::sleep(Duration::from_micros(200));
    }
}

#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    if !IS_FORKING.replace(true) {
        FORKS.fetch_add(1, SeqCst);
    }
    py.detach(|| wait_for_zero(&PASSES));
    let bandits = Vec::from_iter(background_bandits().iter().filter_map(Weak::upgrade));
    py.detach(|| bandits.iter().for_each(|bandit| bandit.settle()));
}

#[pyfunction]
pub fn after_fork_in_parent() {
    if IS_FORKING.replace(false) {
        FORKS.fetch_sub(1, SeqCst);
    }
}

#[pyfunction]
pub fn after_fork_in_child() {
    IS_FORKING.set(false);
    FORKS.store(0, SeqCst);
    PASSES.store(0, SeqCst);
}
