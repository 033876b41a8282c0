//! Model files with their places in the log. A writer holds the model's lock.

use std::collections::{HashMap, HashSet};

use crate::database::{Connection, params, row};
use crate::error::{Error, Result};
use crate::time::{DAY, HOUR, Micros};

row! {
    /// The schema explains the fields.
    #[derive(Clone, Debug)]
    pub struct Checkpoint {
        pub id: i64,
        pub time: Micros,
        pub cause: String,
        pub number: i64,
        pub latest: Option<Micros>,
        pub learned: f64,
        pub ancestor: bool,
        pub retracted: bool,
        pub bytes: i64,
        pub corrected: i64,
    }
}

/// The cause of the checkpoints that the learner makes by itself, which are thinned out first.
pub const PERIODIC: &str = "periodic";
pub const UPLOAD: &str = "upload";
pub const ROLLBACK: &str = "rollback";

/// What one bandit's checkpoints may take, unless the few that recovery needs take more.
const BYTES: i64 = 1 << 30;

/// What a new checkpoint holds.
pub struct Saved {
    pub file: Vec<u8>,
    pub number: i64,
    pub latest: Option<Micros>,
    pub learned: f64,
    pub corrected: i64,
}

/// Newest first.
pub fn all(db: &mut Connection, bandit: i64) -> Result<Vec<Checkpoint>> {
    db.all("SELECT id, time, cause, number, latest, learned, ancestor, retracted, bytes, corrected FROM pgts_checkpoints WHERE bandit = $1 ORDER BY id DESC", params![bandit])
}

pub fn file(db: &mut Connection, bandit: i64, id: i64) -> Result<Vec<u8>> {
    let file = db.first(
        "SELECT content FROM pgts_model_files WHERE bandit = $1 AND id = $2",
        params![bandit, id],
    )?;
    file.ok_or_else(|| unknown(id))
}

pub fn unknown(id: i64) -> Error {
    Error::NotFound(format!("there is no checkpoint {id}"))
}

pub fn insert(db: &mut Connection, bandit: i64, cause: &str, saved: &Saved) -> Result<Checkpoint> {
    let (time, bytes) = (db.now()?, saved.file.len() as i64);
    let id = db.one(
        "SELECT COALESCE(MAX(id), 0) + 1 FROM pgts_checkpoints WHERE bandit = $1",
        params![bandit],
    )?;
    let &Saved {
        number,
        latest,
        learned,
        corrected,
        ..
    } = saved;
    db.execute(
        "INSERT INTO pgts_checkpoints (bandit, id, time, cause, number, latest, learned, bytes, corrected, ancestor) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, TRUE)",
        params![bandit, id, time, cause, number, latest, learned, bytes, corrected],
    )?;
    db.execute(
        "INSERT INTO pgts_model_files (bandit, id, content) VALUES ($1, $2, $3)",
        params![bandit, id, &*saved.file],
    )?;
    Ok(Checkpoint {
        id,
        time,
        cause: cause.into(),
        number,
        latest,
        learned,
        ancestor: true,
        retracted: false,
        bytes,
        corrected,
    })
}

/// Puts a corrected model in a checkpoint's place, unless that has been deleted.
pub fn rewrite(db: &mut Connection, bandit: i64, id: i64, saved: &Saved) -> Result<()> {
    db.run(
        "UPDATE pgts_checkpoints SET latest = $3, learned = $4, bytes = $5, corrected = $6 WHERE bandit = $1 AND id = $2",
        params![bandit, id, saved.latest, saved.learned, saved.file.len() as i64, saved.corrected],
    )?;
    db.run(
        "UPDATE pgts_model_files SET content = $3 WHERE bandit = $1 AND id = $2",
        params![bandit, id, &*saved.file],
    )
}

/// The model no longer descends from the checkpoints after this one. They can still be gone back to.
pub fn disown_after(db: &mut Connection, bandit: i64, id: i64) -> Result<()> {
    db.execute(
        "UPDATE pgts_checkpoints SET ancestor = FALSE WHERE bandit = $1 AND id > $2",
        params![bandit, id],
    )
    .map(drop)
}

/// Marks the checkpoints that have learnt anything from this time on.
pub fn retract_from(db: &mut Connection, bandit: i64, since: Micros) -> Result<()> {
    db.run(
        "UPDATE pgts_checkpoints SET retracted = TRUE WHERE bandit = $1 AND NOT ancestor AND latest >= $2",
        params![bandit, since],
    )
}

pub fn delete(db: &mut Connection, bandit: i64, id: i64) -> Result<()> {
    db.execute(
        "DELETE FROM pgts_checkpoints WHERE bandit = $1 AND id = $2",
        params![bandit, id],
    )?;
    db.execute(
        "DELETE FROM pgts_model_files WHERE bandit = $1 AND id = $2",
        params![bandit, id],
    )
    .map(drop)
}

/// Parts checkpoints, newest first, into those to keep and those to delete.
///
/// Within the retention stay the last 15, the first of each hour for two days and then of each
/// day, and those that an operator made among the last 200. Fewer stay if those take too many bytes.
pub fn thin(
    all: Vec<Checkpoint>,
    now: Micros,
    retention: Micros,
) -> (Vec<Checkpoint>, Vec<Checkpoint>) {
    let (needed, mut periods) = (needed(&all, now, retention), HashSet::new());
    let mut kept = Vec::new();
    for (newer, checkpoint) in all.iter().enumerate().rev() {
        let step = if now - checkpoint.time < 2 * DAY {
            HOUR
        } else {
            DAY
        };
        let is_wanted = checkpoint.time >= now - retention
            && (periods.insert((checkpoint.ancestor, step, checkpoint.time / step))
                || newer < 15
                || (checkpoint.cause != PERIODIC && newer < 200));
        if is_wanted || needed.contains(&checkpoint.id) {
            kept.push(checkpoint);
        }
    }
    while kept.iter().map(|kept| kept.bytes).sum::<i64>() > BYTES
        && let Some(at) = least_useful(&kept, &needed, now)
    {
        kept.remove(at);
    }
    let kept: HashSet<_> = kept.iter().map(|kept| kept.id).collect();
    all.into_iter()
        .partition(|checkpoint| kept.contains(&checkpoint.id))
}

/// The ids of the six or fewer that stay whatever their size.
fn needed(all: &[Checkpoint], now: Micros, retention: Micros) -> HashSet<i64> {
    let ancestors = || all.iter().filter(|checkpoint| checkpoint.ancestor);
    // With this one, all of the retention can be retracted. The log is kept from it on.
    let base = ancestors().find(|old| old.time < now - retention);
    // The first of each half of the retention take its place in turn, so that the log is pruned.
    let retained = ancestors().take_while(|old| old.time >= now - retention);
    let half = |old: &Checkpoint| old.time / (retention / 2).max(1);
    let successors: HashMap<_, _> = retained.map(|old| (half(old), old)).collect();
    // The newest keeps its id from being used again.
    let ends = [base, ancestors().next(), all.first()]
        .into_iter()
        .flatten();
    ends.chain(successors.into_values())
        .map(|needed| needed.id)
        .collect()
}

/// Of checkpoints that are oldest first, the one to delete next: those that cannot be gone back to,
/// then periodic ones, and among equals the one that leaves the smallest gap for its age.
fn least_useful(kept: &[&Checkpoint], needed: &HashSet<i64>, now: Micros) -> Option<usize> {
    let worth = |&at: &usize| {
        let before = kept[at.saturating_sub(1)].time;
        let after = kept.get(at + 1).map_or(now, |after| after.time);
        let gap = 1e9 * (after - before) as f64 / (now - before).max(1) as f64;
        (!kept[at].retracted, kept[at].cause != PERIODIC, gap as i64)
    };
    (0..kept.len())
        .filter(|&at| !needed.contains(&kept[at].id))
        .min_by_key(worth)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MINUTE;

    const RETENTION: Micros = 30 * DAY;

    /// Makes a checkpoint every five minutes, and shows `check` what is kept, newest first.
    fn live(days: i64, bytes: i64, check: impl Fn(&[Checkpoint], Micros)) -> Vec<Checkpoint> {
        let mut kept = Vec::new();
        for id in 0..days * 24 * 12 {
            let time = id * 5 * MINUTE;
            let checkpoint = Checkpoint {
                id,
                time,
                cause: if id == days * 24 * 11 {
                    "manual"
                } else {
                    PERIODIC
                }
                .into(),
                number: id,
                latest: Some(time),
                learned: 0.0,
                ancestor: true,
                retracted: false,
                bytes,
                corrected: 0,
            };
            kept.insert(0, checkpoint);
            kept = thin(kept, time, RETENTION).0;
            assert_eq!(kept[0].id, id);
            check(&kept, (time - RETENTION).max(0));
        }
        kept
    }

    #[test]
    fn a_month_of_checkpoints_stays_small_and_covers_the_retention() {
        live(40, 1 << 20, |kept, start| {
            assert!(kept.len() <= 15 + 49 + 30, "{}", kept.len());
            assert!((start - DAY - HOUR..=start).contains(&kept.last().unwrap().time));
            assert!(
                kept.windows(2)
                    .all(|pair| pair[0].time - pair[1].time <= DAY)
            );
        });
    }

    #[test]
    fn a_wide_models_checkpoints_fit_their_bytes_and_still_let_the_log_be_pruned() {
        let [wide, _huge] = [(100 << 20, 10), (2 << 30, 6)].map(|(bytes, most)| {
            live(90, bytes, |kept, start| {
                assert!(kept.len() <= most, "{}", kept.len());
                let oldest = kept.last().unwrap().time;
                assert!((start - RETENTION / 2..=start).contains(&oldest));
            })
        });
        assert!(wide.iter().any(|kept| kept.cause == "manual"));
        assert!(wide[0].time - wide[1].time < DAY);
    }
}
