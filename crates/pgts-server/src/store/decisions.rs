//! Storing decisions and events, and finding one again.
//!
//! `bandit + 0` keeps a planner from reading all of a bandit's rows through the wrong index.

use foldhash::HashSet;

use super::accounts;
pub use super::accounts::Progress;
use super::pages::paged;
use super::record::{Enrolment, Record, Texts, fresh_id};
use crate::database::{Connection, bulk, params, to_json};
use crate::error::{Error, Result};
use crate::settings::USUAL_WAIT;
use crate::time::Micros;

pub fn unknown(id: &str) -> Error {
    Error::NotFound(format!("there is no decision {id:?}"))
}

/// Those of these ids that are taken.
pub fn known<'a>(
    db: &mut Connection,
    bandit: i64,
    ids: impl Iterator<Item = &'a str>,
) -> Result<Vec<String>> {
    db.find(
        bulk!("SELECT id FROM pgts_decisions WHERE bandit = $1 AND id" in keys),
        bandit,
        ids.map(|id| params![id]),
    )
}

/// Says for each record whether it was stored, which it is unless its id is taken. The caller
/// holds the bandit's lock.
pub fn insert(
    db: &mut Connection,
    bandit: i64,
    now: Micros,
    records: &[&Record],
) -> Result<Vec<bool>> {
    let known = known(db, bandit, records.iter().map(|record| &*record.id))?;
    let mut taken: HashSet<&str> = known.iter().map(String::as_str).collect();
    let are_new: Vec<bool> = records
        .iter()
        .map(|record| taken.insert(&record.id))
        .collect();
    let new = || {
        records
            .iter()
            .zip(&are_new)
            .filter(|(_, is_new)| **is_new)
            .map(|(record, _)| *record)
    };
    db.change(
        bulk!(insert "pgts_decisions (bandit, id, time, context, shown, offer, catalog, assignment, extras)" values "$2, $3, $4, $5, $6, $7, $8, $9"),
        bandit,
        new().map(|Record { id, time, texts, .. }| {
            params![&**id, time.unwrap_or(now), &*texts.context, &*texts.shown, &*texts.offer, texts.catalog, texts.assignment.as_deref(), texts.extras.as_deref()]
        }),
    )?;
    db.change(
        bulk!(insert "pgts_pending (bandit, id, opened, time, active, trials, reward, successes, arrived, slot, arm)" values "$2, $3, $4, $5, $6, $7, $8, $9, $10, $11"),
        bandit,
        new().map(|Record { id, time, active, event, arm, .. }| {
            params![
                &**id,
                if event.is_some() { 0 } else { now },
                time.unwrap_or(now),
                *active,
                event.map_or(1.0, |event| event.trials),
                event.map(|event| event.reward),
                event.and_then(|event| event.successes),
                event.and_then(|event| event.arrived),
                event.map_or(0, |event| event.slot),
                *arm,
            ]
        }),
    )?;
    let (all, events) = (
        new().count() as i64,
        new().filter(|record| record.event.is_some()).count() as i64,
    );
    let is_backdated = |record: &Record| {
        record.event.is_none() && record.time.is_some_and(|time| time < now - USUAL_WAIT)
    };
    if new().any(is_backdated) {
        db.run(
            "UPDATE pgts_bandits SET backdated = $2 WHERE id = $1",
            params![bandit, now],
        )?;
    }
    if all > 0 {
        db.run(
            "UPDATE pgts_bandits SET decisions = decisions + $2, events = events + $3, last_decision = $4 WHERE id = $1",
            params![bandit, all - events, events, now],
        )?;
    }
    Ok(are_new)
}

pub fn texts(db: &mut Connection, bandit: i64, id: &str) -> Result<Option<Texts>> {
    Ok(texts_of(db, bandit, [id].into_iter())?
        .pop()
        .map(|(_, texts)| texts))
}

pub fn texts_of<'a>(
    db: &mut Connection,
    bandit: i64,
    ids: impl Iterator<Item = &'a str>,
) -> Result<Vec<(String, Texts)>> {
    db.find(
        bulk!("SELECT id, context, shown, offer, catalog, assignment, extras FROM pgts_decisions WHERE bandit = $1 AND id" in keys),
        bandit,
        ids.map(|id| params![id]),
    )
}

/// Notes who a decision's visitor is, since they have logged in.
pub fn set_enrolment(db: &mut Connection, bandit: i64, id: &str, new: &Enrolment) -> Result<()> {
    db.run(
        "UPDATE pgts_decisions SET assignment = $3 WHERE bandit = $1 AND id = $2",
        params![bandit, id, &*to_json(new)],
    )
}

/// Empties a decision. Its new id starts with a control character, so no request can name it.
pub fn blank(db: &mut Connection, bandit: i64, id: &str, time: Micros) -> Result<()> {
    let new = format!("\u{1}{}", fresh_id());
    for statement in [
        "UPDATE pgts_pending SET id = $3, reward_ids = NULL WHERE bandit + 0 = $1 AND id = $2 AND time = $4",
        "UPDATE pgts_log SET id = $3, reward_ids = NULL WHERE bandit = $1 AND time = $4 AND id = $2",
        r#"UPDATE pgts_decisions SET id = $3, context = '{}', shown = '[]', offer = '{"arms":[],"ranking":[]}', catalog = NULL,
           assignment = NULL, extras = NULL WHERE bandit = $1 AND id = $2 AND time = $4"#,
    ] {
        db.run(statement, params![bandit, id, &*new, time])?;
    }
    Ok(())
}

pub fn progress(db: &mut Connection, bandit: i64, id: &str) -> Result<Option<Progress>> {
    Ok(accounts::find(db, bandit, vec![id])?.pop())
}

/// The latest decisions and events, sealed or not, each with its trials.
pub fn latest(db: &mut Connection, bandit: i64, count: i64) -> Result<Vec<(f64, Texts)>> {
    let mut found = paged!(
        "trials, context, shown, offer, catalog, assignment, extras",
        ["context", "shown", "offer"],
        "FROM (SELECT id, trials, opened FROM pgts_pending WHERE bandit = $1 ORDER BY opened DESC, id DESC LIMIT $2) p
         CROSS JOIN pgts_decisions d WHERE d.bandit = $1 AND d.id = p.id AND shown <> '[]' ORDER BY opened DESC, p.id DESC"
    )
    .read(db, params![bandit], count)?;
    let sealed = paged!(
        "trials, context, shown, offer, catalog, assignment, extras",
        ["context", "shown", "offer"],
        "FROM (SELECT id, trials, number FROM pgts_log WHERE bandit = $1 ORDER BY number DESC LIMIT $2) l
         CROSS JOIN pgts_decisions d WHERE d.bandit = $1 AND d.id = l.id AND shown <> '[]' ORDER BY number DESC"
    );
    found.extend(sealed.read::<(f64, Texts)>(db, params![bandit], count - found.len() as i64)?);
    Ok(found)
}
