//! Holds the lease, seals what is due, prunes what is old, and keeps a learner for each bandit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::learner::Handle;
use super::pace::RETRY;
use super::pruning::Pruning;
use crate::error::{Error, Result};
use crate::failures::Stage;
use crate::lift;
use crate::service::Service;
use crate::store::bandits::{self, State};
use crate::store::outages::Uptime;
use crate::store::{lease, pending};

const TICK: Duration = Duration::from_millis(50);
const RENEWING: Duration = Duration::from_secs(1);

/// How long a stop waits for the learners. All that a busy one loses is in the log.
const ENDING: Duration = Duration::from_secs(1);

struct Leader<'a> {
    service: &'a Arc<Service>,
    epoch: Option<i64>,
    renew_at: Instant,
    bandits: HashMap<i64, Led>,
}

/// What the leader keeps for one bandit.
struct Led {
    learner: Handle,
    thread: JoinHandle<()>,
    pruning: Pruning,
    rest_until: Instant,
}

pub fn lead(service: &Arc<Service>) {
    let mut leader = Leader {
        service,
        epoch: None,
        renew_at: Instant::now(),
        bandits: HashMap::new(),
    };
    while !service.is_stopping() {
        match leader.tick() {
            Ok(true) => {}
            Ok(false) => thread::sleep(TICK),
            Err(cause) => {
                tracing::warn!(%cause, "cannot keep up the log");
                thread::sleep(RETRY);
            }
        }
    }
    let threads: Vec<_> = leader.bandits.into_values().map(|led| led.thread).collect();
    if let Some(epoch) = leader.epoch {
        // Should this fail, the lease runs out by itself.
        let _ = service.database.write(|db| lease::release(db, epoch));
    }
    let start = Instant::now();
    while !threads.iter().all(JoinHandle::is_finished) && start.elapsed() < ENDING {
        thread::sleep(TICK / 10);
    }
}

impl Leader<'_> {
    /// Returns whether more work is waiting.
    fn tick(&mut self) -> Result<bool> {
        self.hold_lease()?;
        let Some(epoch) = self.epoch else {
            return Ok(false);
        };
        let database = &self.service.database;
        let (states, uptime, deleted) = database.read(|db| {
            Ok((
                bandits::all(db)?,
                Uptime::read(db)?,
                bandits::next_deleted(db)?,
            ))
        })?;
        self.bandits
            .retain(|id, _| states.iter().any(|state| state.id == *id));
        let mut is_busy = deleted.is_some();
        for mut state in states {
            self.hold_lease()?;
            if self.epoch != Some(epoch) {
                return Ok(true);
            }
            let bandit = match self.bandits.entry(state.id) {
                Entry::Occupied(bandit) => bandit.into_mut(),
                Entry::Vacant(free) => {
                    let (learner, thread) = Handle::start(self.service.clone(), epoch)?;
                    free.insert(Led {
                        learner,
                        thread,
                        pruning: Pruning::default(),
                        rest_until: Instant::now(),
                    })
                }
            };
            // One bandit's failure must not hold up the others.
            if Instant::now() >= bandit.rest_until {
                is_busy |= bandit.keep_up(self.service, &mut state, &uptime, epoch);
            }
            bandit.learner.tell(state);
        }
        if let Some(id) = deleted {
            database.write(|db| bandits::clear_away(db, id))?;
        }
        Ok(is_busy)
    }

    fn hold_lease(&mut self) -> Result<()> {
        let is_alone = !self.service.database.is_shared();
        if Instant::now() < self.renew_at || (is_alone && self.epoch.is_some()) {
            return Ok(());
        }
        let epoch = self.service.database.write(|db| {
            if is_alone {
                let earlier = lease::epoch(db)?;
                lease::release(db, earlier)?;
            }
            lease::hold(db, self.epoch)
        })?;
        self.renew_at = Instant::now() + RENEWING;
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.bandits.clear();
            self.service.failures.clear();
            self.service.metrics.learner.set(epoch.is_some().into());
            match epoch {
                Some(epoch) => tracing::info!(epoch, "this replica is the learner"),
                None => tracing::info!("another replica has become the learner"),
            }
        }
        Ok(())
    }
}

impl Led {
    /// Returns whether more work is waiting.
    fn keep_up(
        &mut self,
        service: &Service,
        state: &mut State,
        uptime: &Uptime,
        epoch: i64,
    ) -> bool {
        let database = &service.database;
        // Pruning comes first, as it may make room on a full disk.
        let pruned = self.pruning.run(database, state);
        let due = uptime.last_due(state.sealed_after());
        let sealed = match state.oldest.is_some_and(|opened| opened <= due) {
            true => database.write(|db| pending::seal(db, state.id, epoch)),
            false => Ok(0),
        };
        state.sealed += sealed.as_ref().unwrap_or(&0);
        service.failures.report(
            database,
            state,
            Stage::Sealing,
            sealed.as_ref().err().map(Error::to_string),
        );
        let lifted = match state.lifted.is_some_and(|number| number < state.sealed) {
            true => database.write(|db| lift::count(db, state)),
            false => Ok(false),
        };
        for cause in [&pruned, &lifted]
            .into_iter()
            .filter_map(|outcome| outcome.as_ref().err())
        {
            tracing::warn!(bandit = state.name, %cause, "cannot keep up the log");
        }
        let outcomes = [pruned, sealed.map(|count| count == pending::BATCH), lifted];
        if outcomes.iter().any(Result::is_err) {
            self.rest_until = Instant::now() + RETRY;
        }
        outcomes.into_iter().flatten().any(|has_more| has_more)
    }
}
