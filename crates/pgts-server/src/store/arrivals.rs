//! What became of each hour's events, for a day.

use std::collections::BTreeMap;

use crate::database::{Cells, Connection, FromCells, bulk, params, row};
use crate::error::{Error, Result};
use crate::time::{DAY, HOUR, Micros};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Credited,
    Duplicate,
    Late,
    BeforeDecision,
    UnknownVisitor,
    Refused,
}

impl Fate {
    const NAMES: [(Self, &str); 6] = [
        (Self::Credited, "credited"),
        (Self::Duplicate, "duplicate"),
        (Self::Late, "late"),
        (Self::BeforeDecision, "before_decision"),
        (Self::UnknownVisitor, "unknown_visitor"),
        (Self::Refused, "refused"),
    ];

    /// As it is stored and shown.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

impl FromCells for Fate {
    fn take(cells: &mut Cells) -> Result<Self> {
        let stored = String::take(cells)?;
        let found = Self::NAMES.into_iter().find(|(_, name)| *name == stored);
        found
            .map(|(fate, _)| fate)
            .ok_or_else(|| Error::damaged("an event's fate is unknown"))
    }
}

/// Changes to the counts: by hour, name and fate, each with the latest cause of a refusal.
#[derive(Default)]
pub struct Arrivals(BTreeMap<(Micros, String, Fate), (i64, Option<String>)>);

impl Arrivals {
    fn at(&mut self, time: Micros, name: &str, fate: Fate) -> &mut (i64, Option<String>) {
        self.0
            .entry((time / HOUR * HOUR, name.into(), fate))
            .or_default()
    }

    pub fn add(&mut self, time: Micros, name: &str, fate: Fate, count: i64) {
        self.at(time, name, fate).0 += count;
    }

    pub fn explain(&mut self, time: Micros, name: &str, cause: String) {
        self.at(time, name, Fate::Refused).1 = Some(cause.replace('\0', " "));
    }

    pub fn refuse(&mut self, time: Micros, name: &str, cause: String) {
        self.add(time, name, Fate::Refused, 1);
        self.explain(time, name, cause);
    }

    /// The caller holds the bandit's lock.
    pub fn store(&self, db: &mut Connection, bandit: i64) -> Result<()> {
        db.change(
            bulk!(insert "pgts_arrivals (bandit, time, name, fate, events, cause)" values "$2, $3, $4, $5, $6",
                "ON CONFLICT (bandit, time, name, fate) DO UPDATE SET events = pgts_arrivals.events + excluded.events, cause = excluded.cause"),
            bandit,
            self.0.iter().map(|((time, name, fate), (count, cause))| params![*time, &**name, fate.name(), *count, cause.as_deref()]),
        )
    }
}

row! {
    pub struct Counted {
        pub name: String,
        pub fate: Fate,
        pub events: i64,
        pub cause: Option<String>,
    }
}

/// Oldest first.
pub fn recent(db: &mut Connection, bandit: i64) -> Result<Vec<Counted>> {
    let since = db.now()? - DAY;
    db.all(
        "SELECT name, fate, events, cause FROM pgts_arrivals WHERE bandit = $1 AND time > $2 ORDER BY time",
        params![bandit, since],
    )
}

pub fn prune(db: &mut Connection, bandit: i64, now: Micros) -> Result<()> {
    db.run(
        "DELETE FROM pgts_arrivals WHERE bandit = $1 AND time <= $2",
        params![bandit, now - DAY],
    )
}
