//! What replicas have noticed of requests: the arms offered together, and skewed features.

use crate::database::{Connection, Json, bulk, params, row};
use crate::error::Result;
use crate::limits;
use crate::time::Micros;

row! {
    /// A set of arms that has been offered together. The schema explains the fields.
    pub struct Test {
        pub id: i64,
        pub earliest: Micros,
        pub latest: Micros,
        pub decisions: i64,
        pub words: String,
        pub arms: String,
    }
}

pub fn add_tests(db: &mut Connection, bandit: i64, tests: &[Test]) -> Result<()> {
    db.change(
        bulk!(insert "pgts_tests (bandit, id, earliest, latest, decisions, words, arms)" values "$2, $3, $4, $5, $6, $7",
            "ON CONFLICT (id, bandit) DO UPDATE SET decisions = pgts_tests.decisions + excluded.decisions, latest = excluded.latest,
             words = excluded.words, arms = excluded.arms"),
        bandit,
        tests.iter().map(|test| params![test.id, test.earliest, test.latest, test.decisions, &*test.words, &*test.arms]),
    )
}

/// Those whose words hold either text, and that have this id if one is given. The last to start
/// comes first, so traffic does not change the order.
pub fn tests(
    db: &mut Connection,
    bandit: i64,
    [text, other]: [&str; 2],
    id: Option<i64>,
    count: i64,
) -> Result<Vec<Test>> {
    db.all(
        "SELECT id, earliest, latest, decisions, words, arms FROM pgts_tests
         WHERE bandit = $1 AND ($2 = '' OR REPLACE(words, $2, '') <> words OR REPLACE(words, $3, '') <> words)
         AND id = COALESCE($4, id) ORDER BY earliest DESC, id LIMIT $5",
        params![bandit, text, other, id, count],
    )
}

row! {
    #[derive(Clone)]
    pub struct Skew {
        pub kind: String,
        pub name: Json<String>,
        pub requests: i64,
        pub latest: Micros,
    }
}

/// Each is a kind, the JSON of a name, and a count.
pub fn add_skew(
    db: &mut Connection,
    bandit: i64,
    now: Micros,
    counts: &[(&str, String, i64)],
) -> Result<()> {
    db.change(
        bulk!(insert "pgts_skew (bandit, kind, name, requests, latest)" values "$2, $3, $4, $5",
            "ON CONFLICT (bandit, kind, name) DO UPDATE SET requests = pgts_skew.requests + excluded.requests, latest = excluded.latest"),
        bandit,
        counts.iter().map(|(kind, name, count)| params![*kind, &**name, *count, now]),
    )
}

pub fn add_skipped(db: &mut Connection, bandit: i64, ids: i64) -> Result<()> {
    if ids == 0 {
        return Ok(());
    }
    db.run(
        "UPDATE pgts_bandits SET skipped = skipped + $2 WHERE id = $1",
        params![bandit, ids],
    )
}

/// That of every bandit, the commonest first.
pub fn skew(db: &mut Connection) -> Result<Vec<(i64, Skew)>> {
    db.all(
        "SELECT bandit, kind, name, requests, latest FROM pgts_skew ORDER BY requests DESC, name",
        params![],
    )
}

/// Keeps the latest of each.
pub fn prune(db: &mut Connection, bandit: i64, before: Micros) -> Result<()> {
    db.run(
        "DELETE FROM pgts_tests WHERE bandit = $1
         AND latest < (SELECT latest FROM pgts_tests WHERE bandit = $1 ORDER BY latest DESC LIMIT 1 OFFSET $2)",
        params![bandit, limits::TESTS],
    )?;
    db.run(
        "DELETE FROM pgts_skew WHERE bandit = $1
         AND (latest < $3 OR latest < (SELECT latest FROM pgts_skew WHERE bandit = $1 ORDER BY latest DESC LIMIT 1 OFFSET $2))",
        params![bandit, limits::SKEWED_NAMES as i64, before],
    )
}
