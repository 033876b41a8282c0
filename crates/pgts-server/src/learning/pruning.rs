//! Deleting what has passed a bandit's retention.

use std::time::{Duration, Instant};

use crate::database::Database;
use crate::error::Result;
use crate::store::bandits::{self, State};
use crate::store::{catalogs, checkpoints, early_rewards, lifts, log, pools, sightings, traffic};
use crate::time::DAY;

const LOG: Duration = Duration::from_secs(1);
const THE_REST: Duration = Duration::from_secs(10);

/// When each part was last done.
#[derive(Default)]
pub struct Pruning {
    log: Option<Instant>,
    rest: Option<Instant>,
}

fn take_turn(last: &mut Option<Instant>, period: Duration) -> bool {
    let is_due = last.is_none_or(|last| last.elapsed() >= period);
    if is_due {
        *last = Some(Instant::now());
    }
    is_due
}

impl Pruning {
    /// Returns whether more is waiting.
    pub fn run(&mut self, database: &Database, state: &State) -> Result<bool> {
        let has_more = take_turn(&mut self.log, LOG) && prune_log(database, state.id)?;
        if has_more {
            self.log = None;
        }
        if take_turn(&mut self.rest, THE_REST) {
            prune_the_rest(database, state)?;
        }
        Ok(has_more)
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

fn prune_the_rest(database: &Database, state: &State) -> Result<()> {
    let (bandit, settings) = (state.id, &state.settings.server);
    let now = database.read(|db| db.now())?;
    let before = now - settings.retention.micros();
    database.write(|db| {
        lifts::prune(db, bandit, before)?;
        sightings::prune(db, bandit, before)
    })?;
    database.write(|db| {
        bandits::lock(db, bandit)?;
        traffic::prune(db, bandit, now, before)?;
        catalogs::prune(db, bandit, before)?;
        early_rewards::expire(
            db,
            bandit,
            now,
            now - settings.reward_window.micros().max(DAY),
        )
    })
}
