//! Saying that a bandit's learning has stopped: in the log, and in the database for every replica.

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::database::Database;
use crate::store::bandits::State;
use crate::store::failures;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Sealing,
    Learning,
}

/// Those that this replica has met. They are kept here too, as the database may be the cause.
#[derive(Default)]
pub struct Failures(Mutex<HashMap<(i64, Stage), String>>);

impl Failures {
    /// Notes how a stage's latest attempt went.
    pub fn report(&self, database: &Database, state: &State, stage: Stage, cause: Option<String>) {
        let (name, cause) = match stage {
            Stage::Sealing => (
                "sealing",
                cause.map(|cause| format!("cannot close reward windows: {cause}")),
            ),
            Stage::Learning => (
                "learning",
                cause.map(|cause| format!("cannot learn: {cause}")),
            ),
        };
        let earlier = match &cause {
            Some(cause) => self.0.lock().insert((state.id, stage), cause.clone()),
            None => self.0.lock().remove(&(state.id, stage)),
        };
        match &cause {
            _ if cause == earlier => {}
            Some(cause) => tracing::error!(bandit = state.name, cause, "learning has stopped"),
            None => tracing::info!(bandit = state.name, "learning goes on"),
        }
        if cause != earlier || self.own(state.id).is_some() != state.failure.is_some() {
            // Should this fail, the next report finds that the two differ.
            let _ = database.write(|db| failures::set(db, state.id, name, cause.as_deref()));
        }
    }

    fn own(&self, bandit: i64) -> Option<String> {
        let all = self.0.lock();
        [Stage::Sealing, Stage::Learning]
            .iter()
            .find_map(|stage| all.get(&(bandit, *stage)).cloned())
    }

    pub fn of(&self, state: &State) -> Option<String> {
        self.own(state.id).or_else(|| state.failure.clone())
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
