//! Rewards that wait for their decision. The caller holds the bandit's lock.

use super::log::PRUNED;
use super::traffic::{self, Receipts};
use crate::crypto;
use crate::database::{Connection, Json, bulk, params, to_json};
use crate::error::Result;
use crate::reward::Reward;
use crate::time::Micros;

/// Returns whether it is new.
pub fn keep(db: &mut Connection, bandit: i64, now: Micros, reward: &Reward) -> Result<bool> {
    // One id may come once for each slot and metric.
    let cells = Vec::from_iter(reward.parts.iter().map(|part| (part.slot, &part.metric)));
    let id = &*crypto::number(&to_json(&(&reward.id, &reward.arm, cells))).to_string();
    let count = db.execute(
        "INSERT INTO pgts_waiting_rewards (bandit, decision, id, stored, reward) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        params![bandit, &*reward.decision, id, now, &*to_json(reward)],
    )?;
    Ok(count > 0)
}

/// Takes out the rewards of these decisions, in the order in which they happened.
pub fn take(db: &mut Connection, bandit: i64, decisions: &[&str]) -> Result<Vec<Reward>> {
    let mut found: Vec<(Micros, Json<Reward>)> = db.find(
        bulk!("SELECT stored, reward FROM pgts_waiting_rewards WHERE bandit + 0 = $1 AND decision" in keys),
        bandit,
        decisions.iter().map(|id| params![*id]),
    )?;
    db.change(
        bulk!("DELETE FROM pgts_waiting_rewards WHERE bandit + 0 = $1 AND decision" in keys),
        bandit,
        found.iter().map(|(_, reward)| params![&*reward.0.decision]),
    )?;
    found.sort_by_key(|(stored, reward)| reward.0.time.unwrap_or(*stored));
    Ok(found.into_iter().map(|(_, reward)| reward.0).collect())
}

pub fn count(db: &mut Connection, bandit: i64, change: i64) -> Result<()> {
    if change == 0 {
        return Ok(());
    }
    db.run(
        "UPDATE pgts_bandits SET waiting_rewards = waiting_rewards + $2 WHERE id = $1",
        params![bandit, change],
    )
}

/// Gives up on some that were stored before a time, and counts them as unmatched. Returns how many.
pub fn expire(db: &mut Connection, bandit: i64, now: Micros, before: Micros) -> Result<i64> {
    let unmatched = db.execute(
        "DELETE FROM pgts_waiting_rewards WHERE bandit + 0 = $1 AND decision IN
         (SELECT decision FROM pgts_waiting_rewards WHERE bandit = $1 AND stored < $2 ORDER BY stored LIMIT $3)",
        params![bandit, before, PRUNED],
    )? as i64;
    count(db, bandit, -unmatched)?;
    traffic::count(
        db,
        bandit,
        now,
        &Receipts {
            unmatched,
            ..Receipts::default()
        },
    )?;
    Ok(unmatched)
}
