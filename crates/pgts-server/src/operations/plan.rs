//! What it would take to give a bandit exactly some settings, with the defaults for all others.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::operator::{Operator, check_meaning};
use crate::error::Result;
use crate::limits;
use crate::settings::Settings;
use crate::store::bandits::{self, State};

#[derive(Serialize, ToSchema)]
pub struct Plan {
    /// Whether the bandit is there already.
    exists: bool,
    /// The settings that would change. For a new bandit, those that differ from the defaults.
    changes: BTreeMap<String, SettingChange>,
    /// The body of the `PUT` that makes the changes.
    #[schema(value_type = Object)]
    put: Map<String, Value>,
    /// What they would delete for good, in words.
    deletes: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct SettingChange {
    from: Value,
    to: Value,
}

fn changes(old: &Settings, new: &Settings) -> BTreeMap<String, SettingChange> {
    let (old, new) = (json!(old), json!(new));
    let names = [&old, &new].into_iter().filter_map(Value::as_object);
    let changed = names
        .flat_map(Map::keys)
        .filter(|name| old[name] != new[name]);
    let change = |name: &String| SettingChange {
        from: old[name].clone(),
        to: new[name].clone(),
    };
    changed.map(|name| (name.clone(), change(name))).collect()
}

fn deletes(state: &State, new: &Settings) -> Vec<String> {
    let (old, mut deleted) = (&state.settings, Vec::new());
    if state.decisions + state.events == 0 {
        return deleted;
    }
    let retention = &new.server.retention;
    if retention.seconds() < old.server.retention.seconds() {
        let age = String::from(retention.clone());
        deleted.push(format!(
            "the log and the checkpoints that are older than {age}"
        ));
    }
    deleted
}

impl Operator<'_> {
    /// Changes nothing. It refuses settings that a `PUT` would refuse.
    pub fn plan(&self, name: &str, mut put: Map<String, Value>) -> Result<Plan> {
        limits::check_name(name)?;
        let wanted = Settings::default().with(&put)?;
        let Some(state) = self.service.database.read(|db| bandits::named(db, name))? else {
            return Ok(Plan {
                exists: false,
                changes: changes(&Settings::default(), &wanted),
                put,
                deletes: Vec::new(),
            });
        };
        for (name, change) in changes(&state.settings, &wanted) {
            put.entry(name).or_insert(change.to);
        }
        let new = state.settings.with(&put)?;
        check_meaning(&state, &new)?;
        Ok(Plan {
            exists: true,
            changes: changes(&state.settings, &new),
            put,
            deletes: deletes(&state, &new),
        })
    }
}
