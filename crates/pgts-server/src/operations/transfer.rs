//! Models and logs on their way out and in.

use pgts::Bandit;
use serde_json::{Map, Value, json};

use super::operator::{Operator, check_meaning, replace};
use crate::error::{Result, ensure};
use crate::learning::Model;
use crate::settings::{ModelSettings, Settings};
use crate::store::bandits::{self, State};
use crate::store::checkpoints;
use crate::time::{self, DAY, micros, spelt};

impl Operator<'_> {
    /// A full disk must not keep an operator from taking the data out, so this cannot fail.
    pub fn note_reading(&self, bandit: &str, action: &str, detail: &Value) {
        if let Err(cause) = self
            .service
            .database
            .write(|db| self.record(db, Some(bandit), action, detail))
        {
            tracing::warn!(bandit, key = self.key, action, %cause, "cannot add to the audit record");
        }
    }

    pub fn download(&self, id: i64, checkpoint: Option<i64>) -> Result<Vec<u8>> {
        let state = self.service.database.read(|db| bandits::get(db, id))?;
        let file = match checkpoint {
            Some(checkpoint) => self
                .service
                .database
                .read(|db| checkpoints::file(db, id, checkpoint))?,
            None => Model::rebuild(self.service, &state)?.saved().file,
        };
        self.note_reading(&state.name, "download", &json!({"checkpoint": checkpoint}));
        Ok(file)
    }

    /// Also returns the settings that changed, each with its old and its new value.
    pub fn upload(&self, name: &str, file: &[u8]) -> Result<(State, Map<String, Value>)> {
        let bandit = Bandit::from_bytes(file)?;
        let latest = pgts::serving::clock(&bandit).map_or(0, micros);
        ensure!(
            latest <= time::now() + DAY || !bandit.settings().needs_time(),
            Invalid,
            "the model's clock is at {}, so it would take today's events for old ones; train it without the events that are dated so late",
            spelt(latest)
        );
        let model = ModelSettings::of(&bandit.settings());
        let (uploaded, old) = (Model::new(0, bandit, 0), self.create(name, &Map::new())?);
        uploaded.keep_spending(self.service, &old);
        let (saved, id) = (uploaded.saved(), old.id);
        let mut changed = Map::new();
        let state = self.revise(
            id,
            "upload",
            json!({"bytes": file.len(), "learned": saved.learned}),
            |db, state| {
                let mut server = state.settings.server.clone();
                // A file with no range may have been trained on this bandit's export.
                server.reward_range = model.values.other_range().unwrap_or(server.reward_range);
                let settings = Settings { model, server }.settled()?;
                check_meaning(state, &settings)?;
                changed = state.settings.model.changes_to(&settings.model);
                state.settings = settings;
                replace(db, state, checkpoints::UPLOAD, saved)
            },
        )?;
        Ok((state, changed))
    }
}
