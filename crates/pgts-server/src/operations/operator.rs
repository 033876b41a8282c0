//! What all changes have in common: each is whole, and is recorded with its key.

use serde_json::Value;

use crate::database::Connection;
use crate::error::{Result, ensure};
use crate::service::Service;
use crate::settings::Settings;
use crate::store::audit;
use crate::store::bandits::{self, State};
use crate::store::checkpoints::{self, Saved};

pub struct Operator<'a> {
    pub service: &'a Service,
    /// The id of the key that acts. What the server does by itself has none, and is not recorded.
    pub key: Option<&'a str>,
}

impl Operator<'_> {
    pub(super) fn record(
        &self,
        db: &mut Connection,
        bandit: Option<&str>,
        action: &str,
        detail: &Value,
    ) -> Result<()> {
        self.key
            .map_or(Ok(()), |key| audit::record(db, key, bandit, action, detail))
    }

    /// Makes one whole change to a bandit.
    pub(super) fn revise(
        &self,
        id: i64,
        action: &str,
        detail: Value,
        change: impl FnOnce(&mut Connection, &mut State) -> Result<()>,
    ) -> Result<State> {
        let state = self.service.database.write(|db| {
            let mut state = bandits::revise(db, id)?;
            change(db, &mut state)?;
            self.record(db, Some(&state.name), action, &detail)?;
            bandits::update(db, &state).map(|()| state)
        })?;
        tracing::info!(bandit = state.name, key = self.key, action, "changed");
        Ok(state)
    }
}

/// Puts another model in the published one's place. It goes on with what that had not yet learnt.
pub fn replace(db: &mut Connection, state: &mut State, cause: &str, saved: Saved) -> Result<()> {
    // Under a pause it is served as it is, without the open windows.
    state.paused_at = None;
    bandits::restart(db, state.id)?;
    checkpoints::disown_after(db, state.id, 0)?;
    checkpoints::insert(
        db,
        state.id,
        cause,
        &Saved {
            number: state.number,
            ..saved
        },
    )
    .map(drop)
}

/// Refuses settings under which the stored rewards would mean something else.
pub fn check_meaning(state: &State, new: &Settings) -> Result<()> {
    let (old, has_rewards) = (&state.settings, state.rewards + state.events > 0);
    let ranges = [old, new].map(|settings| settings.server.reward_range);
    let is_silence_the_same = state.sealed == 0 || (ranges[0][0] == 0.0 && ranges[1][0] == 0.0);
    let advice = "make a new bandit, and send it this one's export as events";
    ensure!(
        old.carries_over_to(new) || (!has_rewards && is_silence_the_same),
        Conflict,
        "outcome cannot change once the bandit has rewards, and its metrics must go on including {:?} as it is; {advice}",
        old.model.values.leading_metric()
    );
    ensure!(
        ranges[0] == ranges[1] || state.sealed == 0 || (!has_rewards && is_silence_the_same),
        Conflict,
        "reward_range cannot change once rewards have been learnt on its scale; {advice}"
    );
    Ok(())
}
