//! A catalog in the file, and how it differs from the server's.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use pgts_wire::SentArm;
use pgts_wire::catalog::check_described;
use pgts_wire::text::listed;
use serde::Deserialize;
use serde_json::Value;

use super::file::read_text;

pub struct Catalog {
    /// The list as it was written.
    pub json: Value,
    arms: Vec<SentArm>,
}

/// In one form, however each was spelt.
fn read_arms(list: &Value) -> Result<Vec<SentArm>> {
    let list = list
        .as_array()
        .context("`arms` must be a list of arms, or the name of a JSON file")?;
    let read = |(place, arm): (usize, &Value)| {
        let mut arm = SentArm::deserialize(arm).with_context(|| format!("arm {}", place + 1))?;
        check_described(&arm.id, arm.features.get_or_insert_default())?;
        Ok(arm)
    };
    list.iter().enumerate().map(read).collect()
}

fn read_file(path: &Path) -> Result<Value> {
    let parsed = serde_json::from_str(&read_text(path)?);
    match parsed.with_context(|| format!("{} is not JSON", path.display()))? {
        Value::Object(mut body) if body.contains_key("arms") => Ok(body["arms"].take()),
        list @ Value::Array(_) => Ok(list),
        _ => bail!("{} must hold a list of arms", path.display()),
    }
}

impl Catalog {
    /// From a list, or from the name of a file in `folder`.
    pub fn declared(arms: Value, folder: &Path) -> Result<Self> {
        let json = match arms {
            Value::String(name) => read_file(&folder.join(name))?,
            list => list,
        };
        let arms = read_arms(&json)?;
        let whole = arms.iter().map(|arm| arm.completed(None));
        pgts::Catalog::new(whole.collect::<Result<Vec<_>, _>>()?)?;
        Ok(Self { json, arms })
    }

    /// In words. There are none if the server's list is the same.
    pub fn differences_from(&self, held: &Value) -> Result<Vec<String>> {
        let held = read_arms(held)?;
        let mut unmatched: HashMap<_, _> = held.iter().map(|arm| (&arm.id, arm)).collect();
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for arm in &self.arms {
            match unmatched.remove(&arm.id) {
                None => added.push(&arm.id),
                Some(old) if old != arm => changed.push(&arm.id),
                Some(_) => {}
            }
        }
        let ids = held.iter().map(|arm| &arm.id);
        let removed = ids.filter(|id| unmatched.contains_key(id)).collect();
        let kinds = [("added", added), ("changed", changed), ("removed", removed)];
        let found = kinds.into_iter().filter(|(_, ids)| !ids.is_empty());
        let mut lines =
            Vec::from_iter(found.map(|(how, ids)| format!("arms {how}: {}", listed(ids))));
        // The first arm is the baseline of a request that names none.
        if lines.is_empty() && held != self.arms {
            lines.push("arms: their order changes".into());
        }
        Ok(lines)
    }
}
