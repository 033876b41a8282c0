//! Going back: pauses, checkpoints, rollbacks and retractions.

use std::ops::Range;

use pgts::Bandit;
use serde_json::json;

use super::operator::{Operator, check_meaning, replace};
use crate::database::Connection;
use crate::error::{Error, Result, ensure};
use crate::learning::Model;
use crate::limits;
use crate::store::bandits::{self, State};
use crate::store::checkpoints::{self, Checkpoint, Saved};
use crate::store::retractions::Retractions;
use crate::store::{lifts, log, pools};
use crate::time::{MINUTE, Micros, seconds, spelt};

impl Operator<'_> {
    pub fn set_paused(&self, id: i64, paused: bool) -> Result<State> {
        self.revise(
            id,
            if paused { "pause" } else { "resume" },
            json!({}),
            |db, state| {
                if std::mem::replace(&mut state.paused, paused) != paused {
                    let now = db.now()?;
                    state.paused_at = (paused && state.early_until(now) > 0).then_some(now);
                }
                Ok(())
            },
        )
    }

    pub fn checkpoint(&self, id: i64) -> Result<Checkpoint> {
        let state = self.service.database.read(|db| bandits::get(db, id))?;
        let saved = Model::rebuild(self.service, &state)?.saved();
        self.service.database.write(|db| {
            ensure!(
                pools::lock(db, id)?.generation == state.generation,
                Conflict,
                "the model was replaced meanwhile"
            );
            let checkpoint = checkpoints::insert(db, id, "manual", &saved)?;
            self.record(
                db,
                Some(&state.name),
                "checkpoint",
                &json!({"checkpoint": checkpoint.id}),
            )?;
            Ok(checkpoint)
        })
    }

    pub fn roll_back(&self, id: i64, checkpoint: i64) -> Result<State> {
        let mut saved = self.service.database.read(|db| {
            let Checkpoint {
                number,
                latest,
                learned,
                ..
            } = restorable(db, id, checkpoint)?;
            Ok(Saved {
                file: checkpoints::file(db, id, checkpoint)?,
                number,
                latest,
                learned,
                corrected: 0,
            })
        })?;
        let damaged =
            |cause| Error::Conflict(format!("checkpoint {checkpoint} is damaged: {cause}"));
        let bandit = Bandit::from_bytes(&saved.file).map_err(damaged)?;
        let (then, state) = (
            bandit.settings(),
            self.service.database.read(|db| bandits::get(db, id))?,
        );
        if !state.settings.model.values.limits.is_empty() {
            let mut model = Model::new(id, bandit, 0);
            model.configure(&state.settings);
            model.keep_spending(self.service, &state);
            saved.file = model.saved().file;
        }
        self.revise(
            id,
            "rollback",
            json!({"checkpoint": checkpoint}),
            |db, state| {
                restorable(db, id, checkpoint)?;
                let changes = json!({"outcome": then.outcome});
                let settings = state
                    .settings
                    .with(changes.as_object().expect("it is an object"))?;
                check_meaning(state, &settings)?;
                state.settings = settings;
                replace(db, state, checkpoints::ROLLBACK, saved)
            },
        )
    }

    pub fn retract(&self, id: i64, range: Range<Micros>) -> Result<State> {
        ensure!(
            range.start < range.end,
            Invalid,
            "`since` must be before `until`"
        );
        let detail = json!({"since": seconds(range.start), "until": seconds(range.end)});
        self.revise(id, "retract", detail, |db, _| {
            ensure!(
                range.end <= db.now()? + MINUTE,
                Invalid,
                "`until` is in the future; to stop learning, pause the bandit"
            );
            let mut ancestors = checkpoints::all(db, id)?;
            ancestors.retain(|checkpoint| checkpoint.ancestor);
            let earlier = Retractions::of(db, id)?;
            // Only an uploaded model can have learnt a range that is retracted already.
            if earlier.cover(&range) && ancestors.iter().all(|old| old.cause != checkpoints::UPLOAD)
            {
                return Ok(());
            }
            limits::check_count("retractions", earlier.0.len() + 1, limits::RETRACTIONS)?;
            let base = checkpoint_before(db, id, &ancestors, &range)?;
            checkpoints::disown_after(db, id, base)?;
            checkpoints::retract_from(db, id, range.start)?;
            bandits::restart(db, id)?;
            lifts::restart(db, id)?;
            Retractions::add(db, id, &range)
        })
    }
}

/// A checkpoint that can be gone back to.
fn restorable(db: &mut Connection, bandit: i64, id: i64) -> Result<Checkpoint> {
    let found = checkpoints::all(db, bandit)?
        .into_iter()
        .find(|found| found.id == id);
    let found = found.ok_or_else(|| checkpoints::unknown(id))?;
    ensure!(
        !found.retracted,
        Conflict,
        "checkpoint {id} would bring retracted events back; choose one that is not `retracted`, or retract what came after {}",
        spelt(found.latest.unwrap_or(found.time))
    );
    Ok(found)
}

/// The id of the newest of the model's ancestors that has learnt nothing of a range.
fn checkpoint_before(
    db: &mut Connection,
    bandit: i64,
    ancestors: &[Checkpoint],
    range: &Range<Micros>,
) -> Result<i64> {
    let oldest = ancestors
        .last()
        .ok_or_else(|| Error::damaged("the bandit has no checkpoint"))?;
    let is_known = range.end > oldest.time || log::has_any(db, bandit, range)?;
    let base = ancestors
        .iter()
        .find(|checkpoint| is_known && checkpoint.latest < Some(range.start));
    base.map(|base| base.id).ok_or_else(|| {
        let latest = oldest.latest.filter(|latest| *latest >= range.start);
        Error::Conflict(format!(
            "the range is older than every checkpoint that the model descends from; they reach back to {}",
            spelt(latest.unwrap_or(oldest.time))
        ))
    })
}
