//! A bandit, with its place in the log.

use std::cell::RefCell;

use pgts::serving::{self, EvidenceMark, Snapshot};
use pgts::{Bandit, BanditBuilder};

use super::choice::Choice;
use super::delays::Timing;
use super::lesson::Lesson;
use super::summary::Summary;
use super::waiting::OpenWindows;
use crate::database::to_json;
use crate::error::{Error, Result, ensure};
use crate::service::Service;
use crate::settings::Settings;
use crate::store::amendments;
use crate::store::bandits::State;
use crate::store::checkpoints::{self, Checkpoint, Saved};
use crate::store::log;
use crate::store::pools::Publication;
use crate::store::retractions::Retractions;
use crate::time::{self, Micros, micros};

pub struct Model {
    id: i64,
    bandit: Bandit,
    settings: Settings,
    retractions: Retractions,
    /// The entries up to this one came before its oldest checkpoint, and cannot be learnt again.
    root: i64,
    /// The amendment up to which it is right.
    pub corrected: i64,
    /// The checkpoints that were passed over for amendments, newest first.
    pub stale: Vec<Checkpoint>,
    /// The last entry of the log that it has passed.
    pub number: i64,
    /// The time of the latest event that it has learnt.
    latest: Option<Micros>,
    /// Why it lacks the settings that were asked for.
    failure: Option<String>,
    pub timing: Timing,
    /// The decisions with open windows that it has learnt from.
    pub waiting: usize,
    /// Whether it has ever learnt from any.
    has_waited: bool,
    /// The checkpoint whose rows it has folded for their age, and whether no checkpoint has that yet.
    expired: i64,
    pub is_unsaved: bool,
    /// Whether the open windows have changed since it was last told to refresh.
    is_reweighed: bool,
    /// One in so many of them is learnt, so that they fit in memory.
    stride: u64,
    /// The evidence that its last publication had.
    sent: RefCell<Option<EvidenceMark>>,
}

impl Model {
    /// A model that is to learn from after `number`.
    pub fn new(id: i64, bandit: Bandit, number: i64) -> Self {
        Self {
            id,
            latest: bandit
                .totals()
                .period
                .map(|(_, end)| micros(end).min(time::now())),
            bandit,
            settings: Settings::default(),
            retractions: Retractions::default(),
            root: number,
            corrected: 0,
            stale: Vec::new(),
            number,
            failure: None,
            timing: Timing::default(),
            waiting: 0,
            has_waited: false,
            expired: 0,
            is_unsaved: false,
            is_reweighed: false,
            stride: 1,
            sent: RefCell::default(),
        }
    }

    pub fn empty(settings: &Settings) -> Result<Self> {
        Ok(Self::new(
            0,
            BanditBuilder::from(settings.model.values).build()?,
            0,
        ))
    }

    /// The newest checkpoint that today's model descends from, that no amendment has made stale and
    /// that can be read, with today's settings. The log holds all that came after any of them.
    pub fn restore(service: &Service, state: &State) -> Result<Self> {
        let database = &service.database;
        let (mut all, retractions) = database.read(|db| {
            Ok((
                checkpoints::all(db, state.id)?,
                Retractions::of(db, state.id)?,
            ))
        })?;
        all.retain(|checkpoint| checkpoint.ancestor);
        let root = all.last().map_or(0, |oldest| oldest.number);
        let (mut stale, mut failure) = (Vec::new(), Error::damaged("the bandit has no checkpoint"));
        let mut first_amended = None;
        for checkpoint in all {
            let Checkpoint {
                id,
                number,
                latest,
                corrected,
                ..
            } = checkpoint;
            // What has made a newer one stale has made this one stale too, if it had come so far.
            if corrected < state.amended && first_amended.is_none_or(|first| first > number) {
                first_amended = database
                    .read(|db| amendments::first(db, state.id, corrected, root + 1..=number))?;
            }
            if first_amended.is_some_and(|first| first <= number) {
                stale.push(checkpoint);
                continue;
            }
            let file = match database.read(|db| checkpoints::file(db, state.id, id)) {
                Err(Error::NotFound(_)) => Vec::new(),
                file => file?,
            };
            match Bandit::from_bytes(&file) {
                Ok(bandit) => {
                    let mut model = Self {
                        latest,
                        retractions,
                        root,
                        corrected: state.amended,
                        stale,
                        ..Self::new(state.id, bandit, number)
                    };
                    model.configure(&state.settings);
                    model.expire(service, state)?;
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

    /// Folds the rare rows that a checkpoint from before the retention had too, so that a visitor's
    /// values leave the model when they leave the log.
    pub fn expire(&mut self, service: &Service, state: &State) -> Result<()> {
        let database = &service.database;
        let (all, now) = database.read(|db| Ok((checkpoints::all(db, self.id)?, db.now()?)))?;
        let before = now - state.settings.server.retention.micros();
        let base = all.iter().find(|old| old.ancestor && old.time < before);
        let Some(base) = base.filter(|base| base.id != self.expired && !state.paused) else {
            return Ok(());
        };
        let file = match database.read(|db| checkpoints::file(db, self.id, base.id)) {
            Err(Error::NotFound(_)) => return Ok(()),
            file => file?,
        };
        if let Ok(older) = Bandit::from_bytes(&file) {
            self.is_unsaved |= serving::expire(&self.bandit, &older).map_err(Error::system)?;
        }
        // The evidence holds a sample of contexts too.
        self.sent.take();
        self.expired = base.id;
        Ok(())
    }

    /// Whether it is right up to the latest amendment, as it is if none changed what it has learnt.
    pub fn is_current(&mut self, service: &Service, state: &State) -> Result<bool> {
        if self.corrected < state.amended {
            let learnt = self.root + 1..=self.number;
            let first = |db: &mut _| amendments::first(db, self.id, self.corrected, learnt);
            if service.database.read(first)?.is_some() {
                return Ok(false);
            }
            self.corrected = state.amended;
        }
        Ok(true)
    }

    /// Whether it has learnt up to an entry, and has corrected the checkpoints on its way.
    pub fn has_reached(&self, number: i64) -> bool {
        let is_passed = |stale: &Checkpoint| stale.number <= self.number;
        self.number >= number && !self.stale.last().is_some_and(is_passed)
    }

    /// The published model, made again from a checkpoint and the log. Any replica can do that.
    pub fn rebuild(service: &Service, state: &State) -> Result<Self> {
        let mut model = Self::restore(service, state)?;
        while model.number < state.number {
            model.learn_page(service, state.number)?;
        }
        if let Err(cause) = model.refresh() {
            tracing::warn!(bandit = state.name, %cause, "the model keeps its last good pool");
        }
        Ok(model)
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.settings = settings.clone();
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

    /// Learns the next entries of the log, no further than `up_to`. Returns how many of their values
    /// were odd, and so count as absent.
    pub fn learn_page(&mut self, service: &Service, up_to: i64) -> Result<usize> {
        let database = &service.database;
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
        let (last, of_model) = (self.number + entries.len() as i64, self.bandit.settings());
        let lessons = entries
            .into_iter()
            .filter(|(entry, _)| entry.counts(&self.retractions))
            .map(|(entry, shown)| {
                let lesson = Lesson::read(service, self.id, &self.settings, entry, &shown)?;
                Ok((lesson, Choice::read(service, self.id, &shown)?))
            })
            .collect::<Result<Vec<_>>>()?;
        let observations: Vec<_> = lessons
            .iter()
            .flat_map(|(lesson, choice)| lesson.observations(&of_model).map(|of| choice.add_to(of)))
            .collect();
        let lessons: Vec<_> = lessons.iter().map(|(lesson, _)| lesson).collect();
        self.bandit.observe(&observations).map_err(|cause| {
            let first = lessons.first().map_or(0, |lesson| lesson.entry.time);
            Error::system(format_args!(
                "the events from {}: {cause}",
                time::spelt(first)
            ))
        })?;
        let times = lessons.iter().map(|lesson| lesson.entry.time);
        (self.number, self.latest) = (last, self.latest.max(times.max()));
        let pool = self.pool();
        Ok(lessons.iter().map(|lesson| lesson.odd_values(&pool)).sum())
    }

    /// Replaces what it has learnt from open windows. It comes before the log is learnt, so that a
    /// decision which has closed since the last call is never in the model twice.
    pub fn learn_waiting(&mut self, service: &Service, state: &State) -> Result<()> {
        let mut windows = OpenWindows {
            service,
            state,
            retractions: &self.retractions,
            timing: &self.timing,
            number: self.number,
            stride: &mut self.stride,
        };
        let count = windows.teach(&self.bandit)?;
        self.is_reweighed |= self.waiting + count > 0;
        self.waiting = count;
        self.has_waited |= count > 0;
        Ok(())
    }

    /// Brings the whole pool up to date, if it is not.
    pub fn refresh(&mut self) -> Result<()> {
        if self.is_reweighed || self.bandit.diagnostics().pending_trials > 0.0 {
            // `Bandit::refresh` would put an uploaded file's open windows in the place of ours.
            self.bandit
                .retire(&[])
                .map_err(|cause| Error::system(format_args!("a refresh failed: {cause}")))?;
        }
        self.is_reweighed = false;
        Ok(())
    }

    /// Takes over what the published model has spent under its limits, since the money is gone
    /// whichever model goes on. One that cannot be made again must not stop its own replacement.
    pub fn keep_spending(&self, service: &Service, state: &State) {
        if !state.settings.model.values.limits.is_empty() {
            match Self::rebuild(service, state) {
                Ok(old) => serving::keep_spending(&self.bandit, &old.bandit),
                Err(cause) => {
                    tracing::warn!(bandit = state.name, %cause, "what was spent under the limits is lost")
                }
            }
        }
    }

    pub fn pool(&self) -> Snapshot {
        Snapshot::of(&self.bandit)
    }

    /// What replicas that have the `earlier` pool need.
    pub fn publication(&self, earlier: Option<&Snapshot>) -> Publication {
        let pool = self.pool();
        let sent = self.sent.take().filter(|_| earlier.is_some());
        let evidence = self.bandit.evidence_since(sent.as_ref());
        self.sent.replace(Some(evidence.mark.clone()));
        let earlier = earlier.filter(|earlier| !pool.replaces(earlier));
        let summary = to_json(&Summary::of(
            &self.bandit,
            self.failure.clone(),
            &self.timing.delays,
            self.waiting,
        ));
        Publication {
            blocks: pool.blocks_since(earlier),
            is_whole: earlier.is_none(),
            number: self.number,
            corrected: self.corrected,
            summary,
            evidence,
        }
    }

    /// Without the open windows, which a retraction could not take out of a checkpoint.
    pub fn closed_part(&self) -> Result<Saved> {
        let mut saved = self.saved();
        if self.has_waited {
            let copy = Bandit::resume_from_bytes(&saved.file)?;
            serving::observe_waiting(&copy, &[])?;
            serving::tidy(&copy)?;
            saved.file = copy.to_bytes();
        }
        Ok(saved)
    }

    pub fn saved(&self) -> Saved {
        Saved {
            file: self.bandit.to_bytes(),
            number: self.number,
            latest: self.latest,
            learned: self.bandit.totals().trials,
            corrected: self.corrected,
        }
    }
}
