//! Making, changing and deleting bandits, and their catalogs.

use pgts::{Arm, Catalog};
use serde_json::{Map, Value, json};

use super::operator::{Operator, check_meaning, replace};
use crate::database::{from_json, to_json};
use crate::error::{Result, ensure};
use crate::learning::{Model, Summary};
use crate::limits;
use crate::settings::Settings;
use crate::store::bandits::{self, State};
use crate::store::catalogs::{self, Encoded};
use crate::store::{checkpoints, lease, lifts, pools};

/// The bandit that exists from the first start.
pub const DEFAULT: &str = "default";

/// Refuses settings that the bandit's stored rewards or its model could not be kept under.
pub(super) fn check_change(
    state: &State,
    new: &Settings,
    has_learnt: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    check_meaning(state, new)?;
    ensure!(
        state.settings.carries_over_to(new) || !has_learnt()?,
        Conflict,
        "a model that has learnt cannot change its outcome, or drop all its metrics; train another on the export, and upload that"
    );
    Ok(())
}

impl Operator<'_> {
    /// Returns the bandit of this name, which is made with these changes to the default settings if it is new.
    pub fn create(&self, name: &str, changes: &Map<String, Value>) -> Result<State> {
        limits::check_name(name)?;
        let database = &self.service.database;
        if let Some(state) = database.read(|db| bandits::named(db, name))? {
            return Ok(state);
        }
        let settings = Settings::default().with(changes)?;
        let model = Model::empty(&settings)?;
        let (saved, publication) = (model.saved(), model.publication(None));
        database.write(|db| {
            lease::lock(db)?;
            let all = bandits::all(db)?;
            if let Some(state) = all.iter().find(|state| state.name == name) {
                return Ok(state.clone());
            }
            ensure!(
                all.len() < limits::BANDITS,
                Conflict,
                "there are {} bandits, which is the limit; delete one first",
                limits::BANDITS
            );
            let id = bandits::insert(db, name, &settings)?;
            checkpoints::insert(db, id, "created", &saved)?;
            pools::publish(db, id, &publication)?;
            if settings.server.holdout > 0.0 {
                lifts::start(db, id, 0)?;
            }
            self.record(db, Some(name), "create", &json!(changes))?;
            tracing::info!(bandit = name, "created");
            bandits::get(db, id)
        })
    }

    pub fn put(&self, name: &str, changes: &Map<String, Value>) -> Result<State> {
        self.configure(self.create(name, changes)?, changes)
    }

    /// Changes the settings of a bandit that exists.
    pub fn configure(&self, state: State, changes: &Map<String, Value>) -> Result<State> {
        if state.settings.with(changes)? == state.settings {
            return Ok(state);
        }
        self.revise(state.id, "settings", json!(changes), |db, state| {
            let settings = state.settings.with(changes)?;
            let has_learnt = || {
                let summary: Summary = from_json(&bandits::with_summary(db, state.id)?.1)?;
                // An earlier change may have yet to show in the summary.
                Ok(summary.trials > 0.0 || state.applied + 1 != state.revision)
            };
            check_change(state, &settings, has_learnt)?;
            if !state.settings.carries_over_to(&settings) {
                replace(db, state, "created", Model::empty(&settings)?.saved())?;
            }
            if settings.server.holdout > 0.0 {
                lifts::start(db, state.id, state.sealed)?;
            }
            if state.settings.server.reward_window != settings.server.reward_window {
                state.wait = 0;
            }
            state.settings = settings;
            Ok(())
        })
    }

    pub fn delete(&self, id: i64) -> Result<()> {
        self.revise(id, "delete", json!({}), |db, state| {
            ensure!(
                state.name != DEFAULT,
                Conflict,
                "the bandit {DEFAULT:?} cannot be deleted; roll it back instead"
            );
            bandits::delete(db, id)
        })?;
        self.service.sync()
    }

    /// Stores the arms that `change` makes of the current version, and returns their version and
    /// their number. No arms at all mean no catalog.
    pub fn change_arms(
        &self,
        id: i64,
        change: impl Fn(i64) -> Result<Vec<Arm>>,
    ) -> Result<(i64, usize)> {
        let database = &self.service.database;
        // Comparing two catalogs takes a while, so no lock is held meanwhile.
        let stored = loop {
            let current = database.read(|db| bandits::get(db, id))?.catalog;
            let arms = change(current)?;
            limits::check_count("arms", arms.len(), limits::CATALOG_ARMS)?;
            let (text, count) = (to_json(&arms), arms.len());
            Catalog::new(arms)?;
            let Some(encoded) = database.read(|db| Encoded::after(db, id, current, &text))? else {
                break (current, count);
            };
            let is_stored = database.write(|db| {
                bandits::lock(db, id)?;
                let state = bandits::get(db, id)?;
                if state.catalog != current {
                    return Ok(false);
                }
                catalogs::succeed(db, id, current, &encoded)?;
                let detail = json!({"version": current + 1, "arms": count});
                self.record(db, Some(&state.name), "arms", &detail)
                    .map(|()| true)
            })?;
            if is_stored {
                break (current + 1, count);
            }
        };
        self.service.sync().map(|()| stored)
    }
}
