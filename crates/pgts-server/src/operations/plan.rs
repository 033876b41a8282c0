//! What it would take to give a bandit exactly some settings, with the defaults for all others.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::bandits::check_change;
use super::operator::Operator;
use crate::database::from_json;
use crate::error::Result;
use crate::learning::Summary;
use crate::limits;
use crate::settings::Settings;
use crate::store::bandits;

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

fn deletes(old: &Settings, new: &Settings) -> Vec<String> {
    let mut deleted = Vec::new();
    let retention = &new.server.retention;
    if retention.seconds() < old.server.retention.seconds() {
        let age = String::from(retention.clone());
        deleted.push(format!(
            "the log and the checkpoints that are older than {age}"
        ));
    }
    for (metric, _) in old.model.values.metrics() {
        if new.model.values.outcome_of(metric).is_err() {
            deleted.push(format!(
                "all that the model has learnt of the metric {metric:?}"
            ));
        }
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
        let (_, summary) =
            (self.service.database).read(|db| bandits::with_summary(db, state.id))?;
        // An uploaded model has learnt, though nothing has been stored.
        let has_learnt = from_json::<Summary>(&summary)?.trials > 0.0;
        check_change(&state, &new, || Ok(has_learnt))?;
        let has_data = has_learnt || state.decisions + state.events > 0;
        Ok(Plan {
            exists: true,
            changes: changes(&state.settings, &new),
            put,
            deletes: if has_data {
                deletes(&state.settings, &new)
            } else {
                Vec::new()
            },
        })
    }
}
