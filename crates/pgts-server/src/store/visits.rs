//! What each unit has been shown, and when. A writer holds the bandit's lock.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use pgts_wire::Assignment;

use super::log::PRUNED;
use crate::crypto;
use crate::database::{Connection, Json, bulk, params, row};
use crate::error::Result;
use crate::time::Micros;

row! {
    /// A run of showings of one decision. The schema explains the fields.
    #[derive(Clone)]
    pub struct Visit {
        pub unit: String,
        pub time: Micros,
        pub id: String,
        pub request: String,
        pub decided: Micros,
        pub last_shown: Micros,
        pub visitor: Option<String>,
    }
}

impl Visit {
    /// Of a decision that is made at this time.
    pub fn first(unit: &str, id: &str, time: Micros) -> Self {
        Self {
            unit: unit.into(),
            time,
            id: id.into(),
            request: String::new(),
            decided: time,
            last_shown: time,
            visitor: None,
        }
    }

    fn tag(&self) -> i64 {
        if self.request.is_empty() {
            0
        } else {
            crypto::number(&self.request)
        }
    }

    fn key(&self) -> (Micros, &str, &str) {
        (self.time, &self.id, &self.request)
    }
}

/// The visits that one transaction has read or made: by unit, each with whether it must be stored.
#[derive(Default)]
pub struct Visits(HashMap<String, Vec<(Visit, bool)>>);

impl Visits {
    /// Reads, for each unit, so many of the latest that began by a time.
    pub fn load<'a>(
        &mut self,
        db: &mut Connection,
        bandit: i64,
        keys: impl Iterator<Item = (&'a str, Micros, i64)>,
    ) -> Result<()> {
        let found: Vec<Visit> = db.find(
            bulk!(each "SELECT unit, time, id, request, decided, last_shown, visitor FROM pgts_visits WHERE bandit = $1 AND unit = ",
                " AND time <= ", " ORDER BY time DESC LIMIT "),
            bandit,
            keys.collect::<HashSet<_>>().into_iter().map(|(unit, time, count)| params![unit, time, count]),
        )?;
        found.into_iter().for_each(|visit| self.suppose(visit));
        Ok(())
    }

    /// Adds one that is not to be stored.
    pub fn suppose(&mut self, visit: Visit) {
        self.add(visit, false);
    }

    pub fn put(&mut self, visit: Visit) {
        self.add(visit, true);
    }

    fn add(&mut self, visit: Visit, is_changed: bool) {
        let held = self.0.entry(visit.unit.clone()).or_default();
        match held.binary_search_by(|(held, _)| held.key().cmp(&visit.key())) {
            Ok(at) if is_changed => held[at] = (visit, true),
            Ok(_) => {}
            Err(at) => held.insert(at, (visit, is_changed)),
        }
    }

    pub fn has(&self, unit: &str) -> bool {
        self.0.contains_key(unit)
    }

    pub fn all(&self) -> impl Iterator<Item = &Visit> {
        self.0.values().flatten().map(|(visit, _)| visit)
    }

    /// Those of a person's ids that began by a time. The one that was shown last by then is first.
    pub fn before(&self, ids: &[&str], time: Micros) -> Vec<&Visit> {
        let held = ids.iter().filter_map(|id| self.0.get(*id)).flatten();
        let mut found: Vec<_> = held
            .map(|(visit, _)| visit)
            .filter(|visit| visit.time <= time)
            .collect();
        found.sort_by_key(|&visit| Reverse((visit.last_shown.min(time), visit.key())));
        found
    }

    pub fn store(&mut self, db: &mut Connection, bandit: i64) -> Result<()> {
        let changed = self
            .0
            .values_mut()
            .flatten()
            .filter_map(|(visit, is_changed)| std::mem::take(is_changed).then_some(&*visit));
        db.change(
            bulk!(insert "pgts_visits (bandit, unit, time, id, request, decided, last_shown, visitor, tag)" values "$2, $3, $4, $5, $6, $7, $8, $9",
                "ON CONFLICT (unit, bandit, time, id, tag) DO UPDATE SET last_shown = excluded.last_shown
                 WHERE excluded.last_shown > pgts_visits.last_shown"),
            bandit,
            changed.map(|visit| {
                params![&*visit.unit, visit.time, &*visit.id, &*visit.request, visit.decided, visit.last_shown, visit.visitor.as_deref(), visit.tag()]
            }),
        )
    }
}

/// The id under which one person's ids first met the bandit, if they have.
pub fn first_id(db: &mut Connection, bandit: i64, ids: &[String]) -> Result<Option<String>> {
    let firsts: Vec<(Micros, String)> = db.find(
        bulk!(each "SELECT time, COALESCE(visitor, unit) FROM pgts_visits WHERE bandit = $1 AND unit = ", " AND time >= ", " ORDER BY time LIMIT "),
        bandit,
        ids.iter().map(|id| params![&**id, 0i64, 1i64]),
    )?;
    Ok(firsts.into_iter().min().map(|(_, id)| id))
}

/// Notes a person's first id with each of their visits, so that it outlasts the first of those.
pub fn set_first_id(db: &mut Connection, bandit: i64, ids: &[&str], first: &str) -> Result<()> {
    db.execute_each(
        "UPDATE pgts_visits SET visitor = $3 WHERE unit = $2 AND bandit = $1",
        &Vec::from_iter(ids.iter().map(|id| params![bandit, *id, first])),
    )
    .map(drop)
}

/// Of these ids, those of requests that a kept decision answered, each with that decision's.
pub fn by_request<'a>(
    db: &mut Connection,
    bandit: i64,
    ids: impl Iterator<Item = &'a str>,
) -> Result<Vec<(String, String)>> {
    db.find(
        bulk!("SELECT request, id FROM pgts_visits WHERE bandit + 0 = $1 AND request <> '' AND request" in keys),
        bandit,
        ids.map(|id| params![id]),
    )
}

pub fn delete<'a>(
    db: &mut Connection,
    bandit: i64,
    visits: impl Iterator<Item = &'a Visit>,
) -> Result<()> {
    let rows = visits.map(|visit| {
        params![
            bandit,
            &*visit.unit,
            visit.time,
            &*visit.id,
            &*visit.request
        ]
    });
    db.execute_each(
        "DELETE FROM pgts_visits WHERE unit = $2 AND bandit = $1 AND time = $3 AND id = $4 AND request = $5",
        &rows.collect::<Vec<_>>(),
    )
    .map(drop)
}

/// Deletes some whose decisions were made before a time and are gone, and returns how many. Erasure
/// finds a decision through its visits, so those must not go first.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<i64> {
    let old: Vec<Visit> = db.all(
        "SELECT unit, time, id, request, decided, last_shown, visitor FROM pgts_visits v WHERE bandit = $1 AND decided < $2
         AND NOT EXISTS (SELECT 1 FROM pgts_decisions d WHERE d.bandit = $1 AND d.id = v.id) ORDER BY decided LIMIT $3",
        params![bandit, before, PRUNED],
    )?;
    delete(db, bandit, old.iter()).map(|()| old.len() as i64)
}

fn unvisited(db: &mut Connection, bandit: i64) -> Result<Option<String>> {
    db.one(
        "SELECT unvisited FROM pgts_bandits WHERE id = $1",
        params![bandit],
    )
}

/// Whether some decisions that an earlier release stored may still lack their visits.
pub fn are_behind(db: &mut Connection, bandit: i64) -> Result<bool> {
    Ok(unvisited(db, bandit)?.is_some())
}

/// Makes visits of some decisions that an earlier release stored. Returns whether more are waiting.
pub fn catch_up(db: &mut Connection, bandit: i64) -> Result<bool> {
    let Some(after) = unvisited(db, bandit)? else {
        return Ok(false);
    };
    type Row = ((String, Micros), Option<Json<Assignment>>);
    let page: Vec<Row> = db.all(
        "SELECT id, time, assignment FROM pgts_decisions WHERE bandit = $1 AND id > $2 ORDER BY id LIMIT $3",
        params![bandit, &*after, PRUNED],
    )?;
    let mut visits = Visits::default();
    for ((id, time), assignment) in &page {
        if let Some(unit) = assignment
            .as_ref()
            .and_then(|found| found.0.unit.as_deref())
        {
            visits.put(Visit::first(unit, id, *time));
        }
    }
    visits.store(db, bandit)?;
    let last = page.last().map(|((id, _), _)| &**id);
    db.run(
        "UPDATE pgts_bandits SET unvisited = $2 WHERE id = $1",
        params![bandit, last],
    )?;
    Ok(last.is_some())
}
