//! Decisions whose windows are open, and sealing them into the log when they close.

use super::log::Shown;
use super::outages::Uptime;
use super::pages::paged;
use super::traffic::Traffic;
use super::{bandits, lease};
use crate::credits::Credits;
use crate::database::{Connection, bulk, params, row};
use crate::error::Result;
use crate::time::Micros;

/// Rows in one transaction. Decisions wait meanwhile, so it is short.
pub const BATCH: i64 = 1000;

row! {
    pub struct Pending {
        pub id: String,
        /// 0 for an event.
        pub opened: Micros,
        pub time: Micros,
        pub active: bool,
        pub trials: f64,
        pub reward: Option<f64>,
        pub successes: Option<f64>,
        pub slot: i64,
        pub arrived: Option<Micros>,
        pub reward_ids: Option<String>,
        pub credits: Option<String>,
        pub last_shown: Option<Micros>,
        pub delivery: Option<Micros>,
        pub arm: Option<i64>,
    }
}

/// A batch of those that were opened by a time.
fn oldest(db: &mut Connection, bandit: i64, due: Micros) -> Result<Vec<Pending>> {
    macro_rules! select {
        ($rest:literal) => {
            concat!(
                "SELECT id, opened, time, active, trials, reward, successes, slot, arrived, reward_ids, credits, last_shown, delivery, arm
                 FROM pgts_pending WHERE bandit = $1 AND ",
                $rest
            )
        };
    }
    let mut rows: Vec<Pending> = db.all(
        select!("opened <= $2 ORDER BY opened LIMIT $3"),
        params![bandit, due, BATCH],
    )?;
    // Among decisions that were opened together, PostgreSQL gives the rewarded ones last. The order
    // of the log must not depend on the rewards, so a batch that ends among those takes them by id.
    let last = rows.get(BATCH as usize - 1).map(|row| row.opened);
    if let Some(last) = last.filter(|&opened| opened > 0) {
        rows.retain(|row| row.opened < last);
        let room = BATCH - rows.len() as i64;
        rows.extend(db.all::<Pending>(
            select!("opened = $2 ORDER BY id LIMIT $3"),
            params![bandit, last, room],
        )?);
    }
    Ok(rows)
}

/// Moves due decisions to the log, and returns how many. Silence is a reward of 0.
pub fn seal(db: &mut Connection, bandit: i64, epoch: i64) -> Result<i64> {
    let Some(locked) = bandits::lock(db, bandit)? else {
        return Ok(0);
    };
    if lease::epoch(db)? != epoch {
        return Ok(0);
    }
    let settings = &locked.settings;
    let due = Uptime::read(db)?.last_due(settings.server.window().max(locked.wait));
    let mut rows = oldest(db, bandit, due)?;
    rows.sort_by(|a, b| (a.time, &a.id).cmp(&(b.time, &b.id)));
    let mut traffic = Traffic::default();
    let entries = (locked.sealed + 1..).zip(&rows).map(|(number, row)| {
        let (successes, total) =
            settings.counted(row.reward.unwrap_or(0.0), row.trials, row.successes);
        let (is_event, is_rewarded) = (row.opened == 0, row.reward.is_some());
        if row.active && !is_event {
            traffic.add(row.time, successes, total, is_rewarded, 1.0);
        }
        params![
            number,
            &*row.id,
            row.time,
            is_event,
            row.active,
            is_rewarded,
            row.trials,
            successes,
            row.slot,
            total,
            row.arrived,
            row.reward_ids.as_deref(),
            row.credits.as_deref(),
            row.last_shown,
            row.delivery,
            row.arm,
            row.opened
        ]
    });
    db.change(
        bulk!(insert "pgts_log (bandit, number, id, time, external, active, rewarded, trials, successes, slot, total, arrived, reward_ids,
            credits, last_shown, delivery, arm, opened)"
            values "$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18"),
        bandit,
        entries,
    )?;
    db.change(
        bulk!("DELETE FROM pgts_pending WHERE bandit + 0 = $1 AND id" in keys),
        bandit,
        rows.iter().map(|row| params![&*row.id]),
    )?;
    traffic.store(db, bandit)?;
    let count = rows.len() as i64;
    db.run(
        "UPDATE pgts_bandits SET sealed = $2 WHERE id = $1",
        params![bandit, locked.sealed + count],
    )?;
    Ok(count)
}

row! {
    pub struct Waiting {
        pub opened: Micros,
        pub id: String,
        pub time: Micros,
        pub reward: Option<f64>,
        pub arrived: Option<Micros>,
        pub slot: i64,
        pub credits: Credits,
        pub shown: Shown,
    }
}

/// Some shown decisions with open windows, oldest first: from the start, or after one that this gave.
pub fn open_after(
    db: &mut Connection,
    bandit: i64,
    after: Option<&Waiting>,
) -> Result<Vec<Waiting>> {
    let (opened, id) = after.map_or((1, ""), |after| (after.opened, &after.id));
    paged!(
        "opened, p.id, p.time, reward, arrived, slot, credits, catalog, context, shown, extras, assignment, CAST(NULL AS TEXT)",
        ["context", "shown"],
        "FROM (SELECT opened, id, time, reward, arrived, slot, credits FROM pgts_pending
            WHERE bandit = $1 AND active AND (opened, id) > ($2, $3) ORDER BY opened, id LIMIT $4) p
         CROSS JOIN pgts_decisions d WHERE d.bandit = $1 AND d.id = p.id ORDER BY opened, p.id"
    )
    .read(db, params![bandit, opened, id], BATCH)
}
