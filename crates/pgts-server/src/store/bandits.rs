//! The list of bandits, with their settings and counts.

use std::collections::hash_map::Entry;
use std::sync::LazyLock;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::database::{Cells, Connection, FromCells, from_json, locking, params, row, to_json};
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::time::Micros;
use crate::{crypto, limits};

row! {
    /// A bandit's row and its model's, as of one moment. The schema explains the fields.
    #[derive(Clone, Debug)]
    pub struct State {
        pub id: i64,
        pub name: String,
        pub instance: i64,
        pub settings: Settings,
        pub paused: bool,
        pub paused_at: Option<Micros>,
        pub decisions: i64,
        pub events: i64,
        pub rewards: i64,
        pub late: i64,
        pub skipped: i64,
        pub unmatched: i64,
        pub sealed: i64,
        pub generation: i64,
        pub revision: i64,
        pub applied: i64,
        pub version: i64,
        pub number: i64,
        pub published: Micros,
        /// When the oldest window that is still open was opened.
        pub oldest: Option<Micros>,
        pub refused: i64,
        pub waiting_rewards: i64,
        pub catalog: i64,
        pub last_decision: Option<Micros>,
        pub replaced: Micros,
        /// How far into the log the lift has been counted, if it is counted at all.
        pub lifted: Option<i64>,
        pub failure: Option<String>,
        pub wait: Micros,
        pub backdated: Micros,
        pub amended: i64,
        pub corrected: i64,
    }
}

impl State {
    /// Those that are stored, but not yet in the published model.
    pub fn pending(&self) -> i64 {
        self.decisions + self.events - self.number + (self.amended - self.corrected)
    }

    /// How long a decision waits before it is sealed.
    pub fn sealed_after(&self) -> Micros {
        self.settings.server.window().max(self.wait)
    }

    /// The decisions that were opened by this time are learnt while they still wait. Without
    /// `learn_early` they are those that have had their window, and wait only for stragglers.
    pub fn early_until(&self, now: Micros) -> Micros {
        let server = &self.settings.server;
        let overdue = (self.wait > server.window()).then(|| now - server.window());
        let backdated = server.reward_window.is_none().then_some(self.backdated);
        // A limit must count each decision from the start.
        match server.learn_early || !self.settings.model.values.limits.is_empty() {
            true => Micros::MAX,
            // Silence must be the lowest reward.
            false if server.reward_range[0] < 0.0 => 0,
            false => overdue.max(backdated).unwrap_or(0),
        }
    }

    /// Whether any decision that waits is learnt.
    pub fn learns_early(&self, now: Micros) -> bool {
        let until = self.early_until(now);
        until > 0 && self.oldest.is_some_and(|opened| opened <= until)
    }
}

macro_rules! select_state {
    ($rest:literal $(, $more:literal)?) => {
        concat!(
            "SELECT id, name, instance, settings, paused, paused_at, decisions, events, rewards, late, skipped, unmatched, sealed,
                generation, revision, applied, version, number, time,
                (SELECT MIN(opened) FROM pgts_pending p WHERE p.bandit = b.id),
                refused, waiting_rewards, catalog, last_decision, replaced,
                (SELECT l.number FROM pgts_lifts l WHERE l.bandit = b.id),
                (SELECT MIN(cause) FROM pgts_failures f WHERE f.bandit = b.id),
                wait, backdated, amended, corrected", $($more,)?
            " FROM pgts_bandits b JOIN pgts_models m ON m.bandit = b.id WHERE name IS NOT NULL ",
            $rest
        )
    };
}

pub fn all(db: &mut Connection) -> Result<Vec<State>> {
    db.all(select_state!("ORDER BY name"), params![])
}

pub fn named(db: &mut Connection, name: &str) -> Result<Option<State>> {
    db.first(select_state!("AND name = $1"), params![name])
}

pub fn get(db: &mut Connection, id: i64) -> Result<State> {
    db.first(select_state!("AND id = $1"), params![id])?
        .ok_or_else(deleted)
}

/// With the JSON that was published with the pool, as of the same moment.
pub fn with_summary(db: &mut Connection, id: i64) -> Result<(State, String)> {
    db.first(select_state!("AND id = $1", ", summary"), params![id])?
        .ok_or_else(deleted)
}

pub fn with_summaries(db: &mut Connection) -> Result<Vec<(State, String)>> {
    db.all(select_state!("ORDER BY name", ", summary"), params![])
}

pub fn deleted() -> Error {
    Error::NotFound("the bandit has been deleted".into())
}

row! {
    pub struct Locked {
        pub settings: Settings,
        pub sealed: i64,
        pub waiting_rewards: i64,
        pub wait: Micros,
    }
}

/// Every poll reads every bandit's settings, and checking them is slow beside the rest.
impl FromCells for Settings {
    fn take(cells: &mut Cells) -> Result<Self> {
        static CHECKED: LazyLock<Mutex<HashMap<String, Settings>>> = LazyLock::new(Mutex::default);
        let (text, mut checked) = (String::take(cells)?, CHECKED.lock());
        if checked.len() > 2 * limits::BANDITS {
            checked.clear();
        }
        Ok(match checked.entry(text) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(free) => {
                let settings: Self = from_json(free.key())?;
                free.insert(settings).clone()
            }
        })
    }
}

/// Locks the bandit's decisions and log.
pub fn lock(db: &mut Connection, id: i64) -> Result<Option<Locked>> {
    db.first(
        locking!(
            "SELECT settings, sealed, waiting_rewards, wait FROM pgts_bandits WHERE id = $1 AND name IS NOT NULL"
        ),
        params![id],
    )
}

/// Locks everything of a bandit for a change by an operator, and fences off the learner until it
/// has seen that change.
pub fn revise(db: &mut Connection, id: i64) -> Result<State> {
    // In this order, decisions do not wait behind a learner that is publishing.
    db.run(
        "UPDATE pgts_models SET revision = revision + 1 WHERE bandit = $1",
        params![id],
    )?;
    lock(db, id)?;
    get(db, id)
}

/// As part of a revision, sends the learner back to the newest checkpoint.
pub fn restart(db: &mut Connection, id: i64) -> Result<()> {
    db.run(
        "UPDATE pgts_models SET generation = generation + 1 WHERE bandit = $1",
        params![id],
    )
}

pub fn insert(db: &mut Connection, name: &str, settings: &Settings) -> Result<i64> {
    let id = db.one(
        "SELECT COALESCE(MAX(id), 0) + 1 FROM pgts_bandits",
        params![],
    )?;
    let instance = 1 + crypto::number(&crypto::secret::<16>()).rem_euclid((1 << 53) - 1);
    db.execute(
        "INSERT INTO pgts_bandits (id, name, instance, settings) VALUES ($1, $2, $3, $4)",
        params![id, name, instance, &*to_json(settings)],
    )?;
    db.execute("INSERT INTO pgts_models (bandit) VALUES ($1)", params![id])?;
    Ok(id)
}

pub fn update(db: &mut Connection, state: &State) -> Result<()> {
    db.execute(
        "UPDATE pgts_bandits SET settings = $2, paused = $3, paused_at = $4, wait = $5 WHERE id = $1",
        params![
            state.id,
            &*to_json(&state.settings),
            state.paused,
            state.paused_at,
            state.wait
        ],
    )
    .map(drop)
}

pub fn set_wait(db: &mut Connection, id: i64, wait: Micros) -> Result<()> {
    db.run(
        "UPDATE pgts_bandits SET wait = $2 WHERE id = $1",
        params![id, wait],
    )
}

/// Frees the name at once. A long log is then cleared away bit by bit, so that nothing waits for it.
pub fn delete(db: &mut Connection, id: i64) -> Result<()> {
    db.execute(
        "UPDATE pgts_bandits SET name = NULL WHERE id = $1",
        params![id],
    )
    .map(drop)
}

/// A deleted bandit that still has rows.
pub fn next_deleted(db: &mut Connection) -> Result<Option<i64>> {
    db.first(
        "SELECT id FROM pgts_bandits JOIN pgts_models ON bandit = id WHERE name IS NULL LIMIT 1",
        params![],
    )
}

/// Removes some of a deleted bandit's rows. Its own row stays, so that its id is never used again.
pub fn clear_away(db: &mut Connection, id: i64) -> Result<()> {
    let steps = [
        "DELETE FROM pgts_pending WHERE bandit + 0 = $1 AND id IN (SELECT id FROM pgts_pending WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_log WHERE bandit = $1 AND number IN (SELECT number FROM pgts_log WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_decisions WHERE bandit = $1 AND id IN (SELECT id FROM pgts_decisions WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_model_files WHERE bandit = $1 AND id = (SELECT MIN(id) FROM pgts_model_files WHERE bandit = $1)",
        "DELETE FROM pgts_waiting_rewards WHERE bandit + 0 = $1 AND decision IN (SELECT decision FROM pgts_waiting_rewards WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_units WHERE bandit + 0 = $1 AND unit IN (SELECT unit FROM pgts_units WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_catalogs WHERE bandit = $1 AND version IN (SELECT version FROM pgts_catalogs WHERE bandit = $1 LIMIT 20)",
        "DELETE FROM pgts_amendments WHERE bandit = $1 AND number IN (SELECT number FROM pgts_amendments WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_evidence WHERE bandit = $1",
        "DELETE FROM pgts_tallies WHERE bandit = $1",
        "DELETE FROM pgts_visits WHERE bandit + 0 = $1 AND unit IN (SELECT unit FROM pgts_visits WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_events WHERE bandit + 0 = $1 AND id IN (SELECT id FROM pgts_events WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_aliases WHERE bandit + 0 = $1 AND id IN (SELECT id FROM pgts_aliases WHERE bandit = $1 LIMIT 1000)",
        "DELETE FROM pgts_arrivals WHERE bandit = $1",
        "DELETE FROM pgts_tests WHERE bandit = $1",
        "DELETE FROM pgts_skew WHERE bandit = $1",
        "DELETE FROM pgts_lifts WHERE bandit = $1",
        "DELETE FROM pgts_receipts WHERE bandit = $1",
        "DELETE FROM pgts_failures WHERE bandit = $1",
        "DELETE FROM pgts_traffic WHERE bandit = $1",
        "DELETE FROM pgts_checkpoints WHERE bandit = $1",
        "DELETE FROM pgts_retractions WHERE bandit = $1",
        "DELETE FROM pgts_blocks WHERE bandit = $1",
        "DELETE FROM pgts_models WHERE bandit = $1",
    ];
    for step in steps {
        if db.execute(step, params![id])? > 0 {
            break;
        }
    }
    Ok(())
}
