//! PeriodRewards over short periods, for the dashboard.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use crate::database::{Connection, bulk, params, row};
use crate::error::Result;
use crate::time::{HOUR, MINUTE, Micros, SECOND};

/// The period that traffic is summed over.
pub const STEP: Micros = 5 * SECOND;

row! {
    /// The count and the rewards of one period's decisions. Periods from schema 1 have only trials and successes.
    #[derive(Default)]
    pub struct PeriodRewards {
        pub trials: f64,
        pub successes: f64,
        pub total: Option<f64>,
        pub squares: Option<f64>,
        pub rewarded: Option<f64>,
    }
}

impl PeriodRewards {
    pub fn add(&mut self, successes: f64, total: f64, is_rewarded: bool) {
        self.add_times(1.0, successes, total, is_rewarded);
    }

    fn add_times(&mut self, count: f64, successes: f64, total: f64, is_rewarded: bool) {
        self.trials += count;
        self.successes += count * successes;
        *self.total.get_or_insert(0.0) += count * total;
        *self.squares.get_or_insert(0.0) += count * total * total;
        *self.rewarded.get_or_insert(0.0) += count * f64::from(is_rewarded);
    }
}

#[derive(Default)]
pub struct Traffic(BTreeMap<Micros, PeriodRewards>);

impl Traffic {
    /// With a `sign` of -1 it takes a decision out again.
    pub fn add(&mut self, time: Micros, successes: f64, total: f64, is_rewarded: bool, sign: f64) {
        let sums = self.0.entry(time / STEP * STEP).or_default();
        sums.add_times(sign, successes, total, is_rewarded);
    }

    pub fn store(&self, db: &mut Connection, bandit: i64) -> Result<()> {
        db.change(
            bulk!(insert "pgts_traffic (bandit, time, trials, successes, total, squares, rewarded)" values "$2, $3, $4, $5, $6, $7",
                "ON CONFLICT (bandit, time) DO UPDATE SET trials = pgts_traffic.trials + excluded.trials,
                 successes = pgts_traffic.successes + excluded.successes, total = pgts_traffic.total + excluded.total,
                 squares = pgts_traffic.squares + excluded.squares, rewarded = pgts_traffic.rewarded + excluded.rewarded"),
            bandit,
            self.0.iter().map(|(time, sums)| params![*time, sums.trials, sums.successes, sums.total, sums.squares, sums.rewarded]),
        )
    }
}

/// The start of each period of length `step` that had traffic, with its sums.
pub fn since(
    db: &mut Connection,
    bandit: i64,
    since: Micros,
    step: Micros,
) -> Result<Vec<(Micros, PeriodRewards)>> {
    db.all(
        "SELECT time / $3 * $3, SUM(trials), SUM(successes), SUM(total),
            CASE WHEN COUNT(total) = COUNT(*) THEN SUM(squares) END, CASE WHEN COUNT(total) = COUNT(*) THEN SUM(rewarded) END
         FROM pgts_traffic WHERE bandit = $1 AND time >= $2 AND trials > 0 GROUP BY 1 ORDER BY 1",
        params![bandit, since, step],
    )
}

pub fn first(db: &mut Connection, bandit: i64, since: Micros) -> Result<Option<Micros>> {
    db.one(
        "SELECT MIN(time) FROM pgts_traffic WHERE bandit = $1 AND time >= $2",
        params![bandit, since],
    )
}

/// The time and the reward so far of the first `most` shown decisions whose windows were opened in
/// this range, and are open still.
pub fn open(
    db: &mut Connection,
    bandit: i64,
    opened: &Range<Micros>,
    most: i64,
) -> Result<Vec<(Micros, Option<f64>)>> {
    db.all(
        "SELECT time, reward FROM (SELECT time, reward, active FROM pgts_pending
            WHERE bandit = $1 AND opened >= $2 AND opened < $3 ORDER BY opened LIMIT $4) p WHERE active",
        params![bandit, opened.start.max(1), opened.end, most],
    )
}

/// How many decisions and events of this range are stored, or `most` if that is less.
pub fn stored(db: &mut Connection, bandit: i64, range: &Range<Micros>, most: i64) -> Result<i64> {
    db.one(
        "SELECT COUNT(*) FROM (SELECT time FROM pgts_log WHERE bandit = $1 AND time >= $2 AND time < $3
            UNION ALL SELECT time FROM pgts_pending WHERE bandit = $1 AND time >= $2 AND time < $3 LIMIT $4) s",
        params![bandit, range.start, range.end, most],
    )
}

row! {
    /// What became of the rewards of the last hour.
    #[derive(Default, PartialEq, Serialize, ToSchema)]
    pub struct Receipts {
        /// Those that were accepted.
        pub rewards: i64,
        pub late: i64,
        pub unmatched: i64,
        pub refused: i64,
    }
}

/// The caller holds the bandit's lock.
pub fn count(db: &mut Connection, bandit: i64, now: Micros, receipts: &Receipts) -> Result<()> {
    if *receipts == Receipts::default() {
        return Ok(());
    }
    let &Receipts {
        rewards,
        late,
        unmatched,
        refused,
    } = receipts;
    db.run(
        "UPDATE pgts_bandits SET rewards = rewards + $2, late = late + $3, unmatched = unmatched + $4, refused = refused + $5 WHERE id = $1",
        params![bandit, rewards, late, unmatched, refused],
    )?;
    db.run(
        "INSERT INTO pgts_receipts (bandit, time, rewards, late, unmatched, refused) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (bandit, time) DO UPDATE SET rewards = pgts_receipts.rewards + $3, late = pgts_receipts.late + $4,
         unmatched = pgts_receipts.unmatched + $5, refused = pgts_receipts.refused + $6",
        params![bandit, now / MINUTE * MINUTE, rewards, late, unmatched, refused],
    )
}

pub fn recent(db: &mut Connection, bandit: i64, now: Micros) -> Result<Receipts> {
    let found: Option<Receipts> = db.one(
        "SELECT CAST(SUM(rewards) AS BIGINT), CAST(SUM(late) AS BIGINT), CAST(SUM(unmatched) AS BIGINT), CAST(SUM(refused) AS BIGINT)
         FROM pgts_receipts WHERE bandit = $1 AND time > $2",
        params![bandit, now - HOUR],
    )?;
    Ok(found.unwrap_or_default())
}

pub fn prune(db: &mut Connection, bandit: i64, now: Micros, before: Micros) -> Result<()> {
    db.run(
        "DELETE FROM pgts_receipts WHERE bandit = $1 AND time < $2",
        params![bandit, now - HOUR],
    )?;
    db.run(
        "DELETE FROM pgts_traffic WHERE bandit = $1 AND time < $2",
        params![bandit, before - STEP],
    )
}
