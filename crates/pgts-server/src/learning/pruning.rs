//! Deleting what has passed a bandit's retention.

use std::time::{Duration, Instant};

use crate::database::Database;
use crate::error::Result;
use crate::store::bandits::{self, State};
use crate::store::{
    aliases, arrivals, catalogs, checkpoints, events, lifts, log, pools, sightings, traffic,
    visits, waiting_rewards,
};
use crate::time::DAY;

const LOG: Duration = Duration::from_secs(1);
const THE_REST: Duration = Duration::from_secs(10);

/// When each part was last finished.
#[derive(Default)]
pub struct Pruning {
    log: Option<Instant>,
    visitors: Option<Instant>,
    rest: Option<Instant>,
}

/// Does a part if it is due. Returns whether it has more to do, and then it stays due.
fn take_turn(
    last: &mut Option<Instant>,
    period: Duration,
    part: impl FnOnce() -> Result<bool>,
) -> Result<bool> {
    if last.is_some_and(|last| last.elapsed() < period) {
        return Ok(false);
    }
    *last = Some(Instant::now());
    let has_more = part()?;
    if has_more {
        *last = None;
    }
    Ok(has_more)
}

impl Pruning {
    /// Returns whether more is waiting.
    pub fn run(&mut self, database: &Database, state: &State) -> Result<bool> {
        let log = take_turn(&mut self.log, LOG, || prune_log(database, state.id))?;
        let visitors = take_turn(&mut self.visitors, THE_REST, || {
            prune_visitors(database, state)
        })?;
        take_turn(&mut self.rest, THE_REST, || {
            prune_the_rest(database, state).map(|()| false)
        })?;
        Ok(log || visitors)
    }
}

/// The log stays for as long as a checkpoint needs it.
fn prune_log(database: &Database, bandit: i64) -> Result<bool> {
    database.write(|db| {
        let (now, retention) = (
            db.now()?,
            pools::lock(db, bandit)?.settings.server.retention.micros(),
        );
        let (kept, dropped) = checkpoints::thin(checkpoints::all(db, bandit)?, now, retention);
        dropped
            .iter()
            .try_for_each(|old| checkpoints::delete(db, bandit, old.id))?;
        let base = kept
            .iter()
            .filter(|kept| kept.ancestor)
            .map(|kept| kept.number)
            .min();
        Ok(log::prune(db, bandit, now - retention, base.unwrap_or(0))? == log::PRUNED)
    })
}

/// Visitors, their events and rewards that wait, which come as fast as decisions do.
fn prune_visitors(database: &Database, state: &State) -> Result<bool> {
    let (bandit, settings) = (state.id, &state.settings.server);
    let now = database.read(|db| db.now())?;
    let units = database.write(|db| {
        lifts::lock(db, bandit)?;
        lifts::prune(db, bandit, now - settings.retention.micros())
    })?;
    let rewards = database.write(|db| {
        bandits::lock(db, bandit)?;
        waiting_rewards::expire(db, bandit, now, now - state.sealed_after().max(DAY))
    })?;
    let has_more = database.write(|db| {
        bandits::lock(db, bandit)?;
        let before = now - settings.retention.micros();
        let start = before.min(log::start(db, bandit)?.unwrap_or(now));
        let count = visits::prune(db, bandit, start)?.max(events::prune(db, bandit, before)?);
        Ok((count >= log::PRUNED)
            | aliases::prune(db, bandit, now, before)?
            | visits::catch_up(db, bandit)?)
    })?;
    Ok(has_more || units.max(rewards) >= log::PRUNED)
}

fn prune_the_rest(database: &Database, state: &State) -> Result<()> {
    let (bandit, now) = (state.id, database.read(|db| db.now())?);
    let before = now - state.settings.server.retention.micros();
    database.write(|db| sightings::prune(db, bandit, before))?;
    database.write(|db| {
        bandits::lock(db, bandit)?;
        traffic::prune(db, bandit, now, before)?;
        arrivals::prune(db, bandit, now)?;
        catalogs::prune(db, bandit, before)
    })
}
