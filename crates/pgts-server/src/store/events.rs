//! Visitors' events that a bandit lists. A writer holds the bandit's lock.

use foldhash::{HashMap, HashSet};

use super::arrivals::Fate;
use super::log::PRUNED;
use crate::database::{Connection, bulk, params, row};
use crate::error::Result;
use crate::limits;
use crate::reward::{Part, Reward};
use crate::time::Micros;

/// A decision or a login that comes late moves at most this many events of one id.
const MOVED: i64 = 10_000;

row! {
    /// The schema explains the fields.
    #[derive(Clone, PartialEq)]
    pub struct Event {
        pub id: String,
        pub unit: String,
        pub time: Micros,
        pub name: String,
        pub metric: Option<String>,
        pub value: f64,
        pub item: Option<String>,
        pub stored: Micros,
        pub decision: Option<String>,
        pub fate: Fate,
    }
}

impl Event {
    /// The time of one that happened just now, until it is stored by the database's clock.
    pub const NOW: Micros = -1;

    pub fn reward(&self, decision: &str) -> Reward {
        let part = Part {
            slot: None,
            metric: self.metric.clone(),
            value: self.value,
        };
        Reward {
            decision: decision.into(),
            parts: vec![part],
            arm: self.item.clone(),
            id: Some(self.id.clone()),
            time: Some(self.time),
            ..Reward::default()
        }
    }

    /// About what it takes with its indexes, unless a decision holds it. Those have a limit of their own.
    pub fn loose_bytes(&self) -> i64 {
        let texts = 3 * self.id.len() + 2 * self.unit.len() + self.name.len();
        let bytes = 160 + texts + self.item.as_ref().map_or(0, String::len);
        if self.decision.is_none() {
            bytes as i64
        } else {
            0
        }
    }
}

/// The stored events that have these ids.
pub fn known<'a>(
    db: &mut Connection,
    bandit: i64,
    ids: impl Iterator<Item = &'a str>,
) -> Result<Vec<Event>> {
    db.find(
        bulk!("SELECT id, unit, time, name, metric, value, item, stored, decision, fate FROM pgts_events WHERE bandit + 0 = $1 AND id" in keys),
        bandit,
        ids.map(|id| params![id]),
    )
}

/// The events of each unit from a time on.
pub fn since<'a>(
    db: &mut Connection,
    bandit: i64,
    keys: impl Iterator<Item = (&'a str, Micros)>,
) -> Result<Vec<Event>> {
    let mut earliest = HashMap::default();
    for (unit, time) in keys {
        let since = earliest.entry(unit).or_insert(time);
        *since = time.min(*since);
    }
    db.find(
        bulk!(each "SELECT id, unit, time, name, metric, value, item, stored, decision, fate FROM pgts_events WHERE bandit = $1 AND unit = ",
            " AND time >= ", " ORDER BY time LIMIT "),
        bandit,
        earliest.into_iter().map(|(unit, time)| params![unit, time, MOVED]),
    )
}

/// The events of each unit that have exactly this time.
pub fn at<'a>(
    db: &mut Connection,
    bandit: i64,
    keys: impl Iterator<Item = (&'a str, Micros)>,
) -> Result<Vec<Event>> {
    db.find(
        bulk!(each "SELECT id, unit, time, name, metric, value, item, stored, decision, fate FROM pgts_events WHERE bandit = $1 AND unit = ",
            " AND time = ", " ORDER BY time LIMIT "),
        bandit,
        HashSet::from_iter(keys).into_iter().map(|(unit, time)| params![unit, time, MOVED]),
    )
}

fn count_bytes(db: &mut Connection, bandit: i64, change: i64) -> Result<()> {
    if change == 0 {
        return Ok(());
    }
    db.run(
        "UPDATE pgts_bandits SET loose_bytes = loose_bytes + $2 WHERE id = $1",
        params![bandit, change],
    )
}

/// Stores events that are new or have moved, which changes the loose ones by so many bytes.
pub fn store(db: &mut Connection, bandit: i64, events: &[Event], bytes: i64) -> Result<()> {
    db.change(
        bulk!(insert "pgts_events (bandit, id, unit, time, name, metric, value, item, stored, decision, fate, loose)"
            values "$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12",
            "ON CONFLICT (id, bandit) DO UPDATE SET decision = excluded.decision, fate = excluded.fate, loose = excluded.loose"),
        bandit,
        events.iter().map(|event| {
            params![
                &*event.id, &*event.unit, event.time, &*event.name, event.metric.as_deref(), event.value, event.item.as_deref(),
                event.stored, event.decision.as_deref(), event.fate.name(), event.decision.is_none()
            ]
        }),
    )?;
    count_bytes(db, bandit, bytes)
}

pub fn delete(db: &mut Connection, bandit: i64, events: &[Event]) -> Result<()> {
    db.change(
        bulk!("DELETE FROM pgts_events WHERE bandit + 0 = $1 AND id" in keys),
        bandit,
        events.iter().map(|event| params![&*event.id]),
    )?;
    count_bytes(
        db,
        bandit,
        -events.iter().map(Event::loose_bytes).sum::<i64>(),
    )
}

/// Deletes some that happened before a time, and the oldest loose ones if those take too many
/// bytes. Returns how many.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<i64> {
    let held: i64 = db.one(
        "SELECT loose_bytes FROM pgts_bandits WHERE id = $1",
        params![bandit],
    )?;
    let mut old = Vec::new();
    for is_loose in [true, false] {
        let is_full = is_loose && held > limits::LOOSE_BYTES;
        old.extend(db.all::<Event>(
            "SELECT id, unit, time, name, metric, value, item, stored, decision, fate FROM pgts_events
             WHERE bandit = $1 AND loose = $2 AND time < $3 ORDER BY time LIMIT $4",
            params![bandit, is_loose, if is_full { Micros::MAX } else { before }, PRUNED],
        )?);
    }
    delete(db, bandit, &old).map(|()| old.len() as i64)
}
