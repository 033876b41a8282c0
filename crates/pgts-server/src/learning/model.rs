//! A bandit, with its place in the log.

use pgts::serving::{self, Snapshot};
use pgts::{Arm, Bandit, BanditBuilder, Delays, Features, Observation};

use super::summary::Summary;
use crate::columns::{Columns, Fault, Side};
use crate::database::{from_json, to_json};
use crate::error::{Error, Result, ensure};
use crate::service::Service;
use crate::settings::Settings;
use crate::store::bandits::State;
use crate::store::checkpoints::{self, Checkpoint, Saved};
use crate::store::log::{self, Entry};
use crate::store::pending;
use crate::store::pools::Publication;
use crate::store::retractions::Retractions;
use crate::time::{self, Micros, micros, seconds};

/// Waiting decisions are merged and thinned in parts of this size, which bounds their memory.
const WEIGHED: usize = 100_000;

pub struct Model {
    id: i64,
    bandit: Bandit,
    columns: Columns,
    retractions: Retractions,
    /// The last entry of the log that it has passed.
    pub number: i64,
    /// The time of the latest event that it has learnt.
    latest: Option<Micros>,
    /// Why it lacks the settings that were asked for.
    failure: Option<String>,
    pub delays: Delays,
    /// The decisions with open windows that it has learnt from.
    pub waiting: usize,
}

impl Model {
    /// A model that is to learn from after `number`.
    pub fn new(id: i64, bandit: Bandit, number: i64) -> Self {
        Self {
            id,
            columns: Columns::of(&Snapshot::of(&bandit)),
            latest: bandit
                .totals()
                .period
                .map(|(_, end)| micros(end).min(time::now())),
            bandit,
            retractions: Retractions::default(),
            number,
            failure: None,
            delays: Delays::default(),
            waiting: 0,
        }
    }

    pub fn empty(settings: &Settings) -> Result<Self> {
        Ok(Self::new(
            0,
            BanditBuilder::from(settings.model.values).build()?,
            0,
        ))
    }

    /// The newest checkpoint that today's model descends from and that can be read, with today's
    /// settings. The log holds all that came after any of them.
    pub fn restore(service: &Service, state: &State) -> Result<Self> {
        let (all, retractions) = service.database.read(|db| {
            Ok((
                checkpoints::all(db, state.id)?,
                Retractions::of(db, state.id)?,
            ))
        })?;
        let mut failure = Error::damaged("the bandit has no checkpoint");
        for &Checkpoint {
            id, number, latest, ..
        } in all.iter().filter(|checkpoint| checkpoint.ancestor)
        {
            let file = match service
                .database
                .read(|db| checkpoints::file(db, state.id, id))
            {
                Err(Error::NotFound(_)) => Vec::new(),
                file => file?,
            };
            match Bandit::from_bytes(&file) {
                Ok(bandit) => {
                    let mut model = Self {
                        latest,
                        retractions,
                        ..Self::new(state.id, bandit, number)
                    };
                    model.configure(&state.settings);
                    return Ok(model);
                }
                Err(cause) => {
                    tracing::warn!(bandit = state.name, checkpoint = id, %cause, "passing over a damaged checkpoint");
                    failure = Error::damaged(format_args!(
                        "no checkpoint can be read; upload a model or roll back ({cause})"
                    ));
                }
            }
        }
        Err(failure)
    }

    /// The published model, made again from a checkpoint and the log. Any replica can do that.
    pub fn rebuild(service: &Service, state: &State) -> Result<Self> {
        let mut model = Self::restore(service, state)?;
        while model.number < state.number {
            model.learn_page(service, state.number, drop)?;
        }
        if let Err(cause) = model.refresh() {
            tracing::warn!(bandit = state.name, %cause, "the model keeps its last good pool");
        }
        Ok(model)
    }

    pub fn configure(&mut self, settings: &Settings) {
        let (old, new) = (
            self.bandit.settings(),
            settings.model.applied_to(&self.bandit.settings()),
        );
        let outcome = if new == old {
            Ok(())
        } else {
            serving::reconfigure(&mut self.bandit, new)
        };
        self.failure = outcome
            .err()
            .map(|cause| format!("the model keeps its old settings: {cause}"));
    }

    /// Learns the next entries of the log, no further than `up_to`.
    pub fn learn_page(
        &mut self,
        service: &Service,
        up_to: i64,
        mut noted: impl FnMut(&'static str),
    ) -> Result<()> {
        let (database, mut noted) = (&service.database, |fault: Fault| noted(fault.label()));
        let entries = database.read(|db| log::by_number(db, self.id, self.number, up_to))?;
        let is_gapless = !entries.is_empty()
            && entries
                .iter()
                .zip(self.number + 1..)
                .all(|((entry, _), number)| entry.number == number);
        ensure!(
            is_gapless,
            Unavailable,
            "the log has a gap after entry {}",
            self.number
        );
        let mut lessons = Vec::with_capacity(entries.len());
        for (entry, shown) in entries
            .iter()
            .filter(|(entry, _)| entry.counts(&self.retractions))
        {
            lessons.push((
                entry,
                from_json::<Features>(&shown.context)?,
                service
                    .catalogs
                    .arms(database, self.id, shown.catalog, Some(&shown.arms))?,
            ));
        }
        let mut observations = Vec::with_capacity(lessons.len());
        for (entry, context, shown) in &lessons {
            observations.extend(self.observations(entry, context, shown, &mut noted));
        }
        if self.bandit.observe(&observations).is_err() {
            for (entry, context, shown) in &lessons {
                // Columns were given to features that the model has not taken.
                self.columns = Columns::of(&self.pool());
                self.insist(entry, context, shown, &mut noted)?;
                (self.number, self.latest) = (entry.number, self.latest.max(Some(entry.time)));
            }
            self.columns = Columns::of(&self.pool());
        }
        self.latest = self
            .latest
            .max(lessons.iter().map(|(entry, ..)| entry.time).max());
        self.number = entries[entries.len() - 1].0.number;
        Ok(())
    }

    /// Replaces what it has learnt from open windows. It comes before the log is learnt, so that a
    /// decision which has closed since the last call is never in the model twice.
    pub fn learn_waiting(&mut self, service: &Service, settings: &Settings) -> Result<()> {
        let database = &service.database;
        let (now, mut after, mut count) = (seconds(database.read(|db| db.now())?), 0, 0);
        let (mut open, mut weighed) = (Vec::new(), Vec::new());
        while settings.server.learn_early {
            let page = database.read(|db| pending::opened_after(db, self.id, after))?;
            for waiting in &page {
                after = waiting.opened;
                let (successes, total) = settings.counted(waiting.reward.unwrap_or(0.0), 1.0, None);
                let entry = Entry {
                    time: waiting.time,
                    active: true,
                    trials: 1.0,
                    successes,
                    total: Some(total),
                    slot: waiting.slot,
                    ..Entry::default()
                };
                if entry.counts(&self.retractions) {
                    let shown = service.catalogs.arms(
                        database,
                        self.id,
                        waiting.shown.catalog,
                        Some(&waiting.shown.arms),
                    )?;
                    open.extend(self.observations(
                        &entry,
                        &from_json(&waiting.shown.context)?,
                        &shown,
                        drop,
                    ));
                    count += 1;
                }
            }
            let is_last = page.len() < pending::BATCH as usize;
            if is_last || open.len() >= WEIGHED {
                weighed.extend(serving::weigh_waiting(
                    &std::mem::take(&mut open),
                    &self.delays,
                    now,
                    &self.bandit.settings(),
                )?);
            }
            if is_last {
                break;
            }
        }
        self.bandit.observe_waiting(&[], &weighed)?;
        self.waiting = count;
        Ok(())
    }

    fn observations(
        &mut self,
        entry: &Entry,
        context: &Features,
        shown: &[Arm],
        mut noted: impl FnMut(Fault),
    ) -> Vec<Observation> {
        let context = self.columns.admit(Side::Context, context, &mut noted);
        let observe = |(slot, arm): (usize, &Arm)| {
            let successes = if slot as i64 == entry.slot {
                entry.successes
            } else {
                0.0
            };
            let observation = Observation::new(
                self.columns.admit_arm(arm, &mut noted),
                successes,
                entry.trials,
            );
            observation
                .context(context.clone())
                .slot(slot)
                .time(seconds(entry.time))
        };
        shown.iter().enumerate().map(observe).collect()
    }

    /// Learns an entry that may be past one of the model's limits, giving up as little as it can.
    fn insist(
        &mut self,
        entry: &Entry,
        context: &Features,
        shown: &[Arm],
        mut noted: impl FnMut(Fault),
    ) -> Result<()> {
        let whole = self.observations(entry, context, shown, drop);
        if self.bandit.observe(&whole).is_ok() {
            return Ok(());
        }
        let leap = pgts::limits::TIME_AHEAD / 2.0;
        while let Some((_, end)) = self
            .bandit
            .totals()
            .period
            .filter(|(_, end)| end + leap < seconds(entry.time))
        {
            self.bandit.refresh_at(end + leap)?;
        }
        if self.bandit.observe(&whole).is_ok() {
            return Ok(());
        }
        noted(Fault::NoRoom);
        let bare: Vec<Arm> = shown.iter().map(|arm| Arm::new(arm.id())).collect();
        let bare = self.observations(entry, &Features::new(), &bare, drop);
        // Arms leave only to make room for an arm, and never for features.
        loop {
            match self.bandit.observe(&bare) {
                Err(pgts::Error::Limit(_)) if serving::retire_idlest(&self.bandit)? > 0 => {
                    tracing::warn!("the model is full, so its idlest arms were retired");
                }
                outcome => {
                    return outcome.map_err(|cause| {
                        Error::system(format_args!(
                            "the event of {}: {cause}",
                            time::spelt(entry.time)
                        ))
                    });
                }
            }
        }
    }

    /// Brings the whole pool up to date, if it is not.
    pub fn refresh(&mut self) -> Result<()> {
        if self.bandit.diagnostics().pending_trials > 0.0 || self.waiting > 0 {
            self.bandit
                .refresh()
                .map_err(|cause| Error::system(format_args!("a refresh failed: {cause}")))?;
        }
        Ok(())
    }

    pub fn pool(&self) -> Snapshot {
        Snapshot::of(&self.bandit)
    }

    /// What replicas that have the `earlier` pool need.
    pub fn publication(&self, earlier: Option<&Snapshot>) -> Publication {
        let pool = self.pool();
        let earlier = earlier.filter(|earlier| !pool.replaces(earlier));
        let summary = to_json(&Summary::of(
            &self.bandit,
            self.failure.clone(),
            &self.delays,
            self.waiting,
        ));
        Publication {
            blocks: pool.blocks_since(earlier),
            is_whole: earlier.is_none(),
            number: self.number,
            summary,
        }
    }

    pub fn saved(&self) -> Saved {
        Saved {
            file: self.bandit.to_bytes(),
            number: self.number,
            latest: self.latest,
            learned: self.bandit.totals().trials,
        }
    }
}
