//! Which ids are one person's. A writer holds the bandit's lock.

use foldhash::{HashMap, HashSet};

use super::log::PRUNED;
use super::rewards::Verdict;
use super::visits;
use crate::database::{Connection, bulk, params};
use crate::error::{Error, Result};
use crate::limits;
use crate::time::Micros;
use crate::visitors::messages::Link;

/// About what an id's row takes, with its indexes.
fn bytes(id: &str) -> i64 {
    128 + 4 * id.len() as i64
}

fn count_bytes(db: &mut Connection, bandit: i64, change: i64) -> Result<()> {
    db.run(
        "UPDATE pgts_bandits SET alias_bytes = alias_bytes + $2 WHERE id = $1",
        params![bandit, change],
    )
}

fn write(
    db: &mut Connection,
    bandit: i64,
    now: Micros,
    person: &str,
    ids: &[String],
) -> Result<()> {
    db.change(
        bulk!(insert "pgts_aliases (bandit, id, person, time)" values "$2, $3, $4",
            "ON CONFLICT (id, bandit) DO UPDATE SET person = excluded.person, time = excluded.time"),
        bandit,
        ids.iter().map(|id| params![&**id, person, now]),
    )
}

/// The people behind some units. A person is named by their user's id, and a unit that was never
/// linked is in neither table.
#[derive(Default)]
pub struct People {
    person: HashMap<String, String>,
    ids: HashMap<String, Vec<String>>,
}

impl People {
    pub fn load<'a>(
        &mut self,
        db: &mut Connection,
        bandit: i64,
        units: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let units: HashSet<_> = units
            .filter(|unit| !self.person.contains_key(*unit))
            .collect();
        let people: Vec<String> = db.find(
            bulk!("SELECT person FROM pgts_aliases WHERE bandit + 0 = $1 AND id" in keys),
            bandit,
            units.into_iter().map(|unit| params![unit]),
        )?;
        let people: HashSet<_> = people.iter().map(String::as_str).collect();
        let rows: Vec<(String, String)> = db.find(
            bulk!("SELECT id, person FROM pgts_aliases WHERE bandit + 0 = $1 AND person" in keys),
            bandit,
            people.into_iter().map(|person| params![person]),
        )?;
        for (id, person) in rows {
            self.ids.entry(person.clone()).or_default().push(id.clone());
            self.person.insert(id, person);
        }
        Ok(())
    }

    /// The ids of all the people that have been loaded.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.person.keys()
    }

    /// All the ids of a unit's person, its own among them.
    pub fn ids<'a>(&'a self, unit: &'a str) -> Vec<&'a str> {
        match self.person.get(unit) {
            Some(person) => self.ids[person].iter().map(String::as_str).collect(),
            None => vec![unit],
        }
    }

    /// The id under which a unit's person first met the bandit.
    pub fn first_id(&self, db: &mut Connection, bandit: i64, unit: &str) -> Result<String> {
        let first = match self.person.get(unit) {
            Some(person) => visits::first_id(db, bandit, &self.ids[person])?,
            None => None,
        };
        Ok(first.unwrap_or_else(|| unit.into()))
    }

    /// Returns whether the link is new. Two people may share a device, so its id stays with the
    /// first to log in, and only `alias` joins two users.
    pub fn link(
        &mut self,
        db: &mut Connection,
        bandit: i64,
        now: Micros,
        link: &Link,
    ) -> Result<Verdict<bool>> {
        let person_of = |id: &String| self.person.get(id).unwrap_or(id).clone();
        let (earlier, person) = (person_of(&link.alias), person_of(&link.user));
        if earlier == person {
            return Ok(Ok(false));
        }
        if self.person.contains_key(&link.alias) && !(link.may_merge && earlier == link.alias) {
            return Ok(Err(Error::Invalid(
                "the earlier id is another user's already".into(),
            )));
        }
        let ids = [self.ids(&person), self.ids(&earlier)].concat();
        if let Err(cause) = limits::check_count("ids of one visitor", ids.len(), limits::ALIASES) {
            return Ok(Err(cause.into()));
        }
        let ids: Vec<String> = ids.into_iter().map(Into::into).collect();
        let new = ids.iter().filter(|id| !self.person.contains_key(*id));
        count_bytes(db, bandit, new.map(|id| bytes(id)).sum())?;
        write(db, bandit, now, &person, &ids)?;
        self.person
            .extend(ids.iter().map(|id| (id.clone(), person.clone())));
        self.ids.remove(&earlier);
        self.ids.insert(person, ids);
        Ok(Ok(true))
    }
}

pub fn delete(db: &mut Connection, bandit: i64, ids: &[String]) -> Result<()> {
    let mut freed = 0;
    for id in ids {
        let count = db.execute(
            "DELETE FROM pgts_aliases WHERE id = $2 AND bandit + 0 = $1",
            params![bandit, &**id],
        )?;
        freed += count as i64 * bytes(id);
    }
    count_bytes(db, bandit, -freed)
}

/// Looks at some people who were last seen to matter before a time, or at the oldest if all take
/// too many bytes. Those with no decision are forgotten. Returns whether more are waiting.
pub fn prune(db: &mut Connection, bandit: i64, now: Micros, before: Micros) -> Result<bool> {
    let held: i64 = db.one(
        "SELECT alias_bytes FROM pgts_bandits WHERE id = $1",
        params![bandit],
    )?;
    let is_full = held > limits::LOOSE_BYTES;
    let old: Vec<String> = db.all(
        "SELECT id FROM pgts_aliases WHERE bandit = $1 AND time < $2 ORDER BY time LIMIT $3",
        params![bandit, if is_full { now } else { before }, PRUNED / 4],
    )?;
    let (mut people, mut has_freed) = (People::default(), false);
    people.load(db, bandit, old.iter().map(String::as_str))?;
    for (person, ids) in &people.ids {
        if visits::first_id(db, bandit, ids)?.is_some() {
            write(db, bandit, now, person, ids)?;
        } else {
            delete(db, bandit, ids)?;
            has_freed = true;
        }
    }
    Ok(old.len() as i64 == PRUNED / 4 && (has_freed || !is_full))
}
