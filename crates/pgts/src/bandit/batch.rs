//! Checking observations in full before any is learnt, so that an update happens whole or not at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Map;
use super::clock::Clock;
use super::history::differences;
use super::learner::Learner;
use super::pool::Pool;
use super::vocabulary::{Entries, Owner, Sides, Vocabulary};
use super::{Observation, Settings, limits};
use crate::error::{Error, Result, ensure};
use crate::posterior::Counts;
use crate::schema::check_time;

pub(super) struct Event {
    pub arm: Arc<str>,
    pub context: Entries,
    pub features: Entries,
    pub slot: u8,
    pub counts: Counts,
    pub at: Clock,
}

/// Valid events, and what the learner's sizes will be once they are in.
pub(super) struct Batch {
    pub events: Vec<Event>,
    pub vocabularies: Sides<Arc<Vocabulary>>,
    pub later_slots: usize,
    pub squared_groups: usize,
    pub clock: Clock,
    /// The first features and varying columns of each arm that is new or has changed.
    grown: Map<Arc<str>, (Entries, BTreeSet<u32>)>,
    arm_count: usize,
}

/// An arm's part in `Learner::squared_groups`.
pub(super) fn squared_groups(varying: &BTreeSet<u32>) -> usize {
    (1 + varying.len()).pow(2)
}

pub(super) fn check_not_far_ahead(time: f64, clock: Clock) -> Result<()> {
    check_time(time)?;
    let latest = clock.seconds.unwrap_or(time);
    ensure!(
        time - latest <= limits::TIME_AHEAD,
        Invalid,
        "the time {time} is more than ten years after the latest one learnt, {latest}"
    );
    Ok(())
}

impl Batch {
    pub fn new(learner: &Learner, pool: &Pool, observations: &[Observation]) -> Result<Self> {
        let mut batch = Self {
            events: Vec::with_capacity(observations.len()),
            vocabularies: pool.vocabularies.clone(),
            later_slots: learner.later_slots,
            squared_groups: learner.squared_groups,
            clock: learner.clock,
            grown: Map::default(),
            arm_count: learner.arms.len(),
        };
        for (index, observation) in observations.iter().enumerate() {
            batch
                .add(learner, &pool.settings, observation)
                .map_err(|cause| match observations.len() {
                    1 => cause,
                    _ => Error::Observation {
                        index,
                        cause: Box::new(cause),
                    },
                })?;
        }
        Ok(batch)
    }

    fn add(
        &mut self,
        learner: &Learner,
        settings: &Settings,
        observation: &Observation,
    ) -> Result<()> {
        let Observation {
            arm,
            context,
            slot,
            time,
            ..
        } = observation;
        let tally = observation.tally(settings.outcome)?;
        let counts = &Counts {
            successes: tally.successes,
            trials: tally.trials,
        };
        match time {
            Some(time) => check_not_far_ahead(*time, self.clock)?,
            None => {
                ensure!(
                    !settings.needs_time(),
                    Invalid,
                    "this bandit forgets by time, so each event needs one"
                );
            }
        }
        if counts.trials == 0.0 {
            self.vocabularies
                .context
                .read(Owner::Context, context, drop)?;
            return self
                .vocabularies
                .arms
                .read(Owner::Arm(&arm.id), &arm.features, drop)
                .map(drop);
        }
        let event = Event {
            arm: arm.id.clone(),
            context: Vocabulary::intern(&mut self.vocabularies.context, Owner::Context, context)?,
            features: Vocabulary::intern(
                &mut self.vocabularies.arms,
                Owner::Arm(&arm.id),
                &arm.features,
            )?,
            slot: *slot as u8,
            counts: *counts,
            at: self.clock.advance(counts.trials, *time),
        };
        self.later_slots = self.later_slots.max(*slot);
        self.grow_arm(learner, &event);
        self.events.push(event);
        check_size(
            &self.vocabularies,
            self.later_slots,
            self.arm_count,
            self.squared_groups,
            settings.draws,
        )
    }

    fn grow_arm(&mut self, learner: &Learner, event: &Event) {
        let known = learner.arms.get(&event.arm);
        if known.is_some_and(|history| history.latest == event.features) {
            return;
        }
        let (first, varying) = self
            .grown
            .entry(event.arm.clone())
            .or_insert_with(|| match known {
                Some(history) => (history.first.clone(), history.varying.clone()),
                None => {
                    self.arm_count += 1;
                    self.squared_groups += 1;
                    (event.features.clone(), BTreeSet::new())
                }
            });
        self.squared_groups -= squared_groups(varying);
        varying.extend(differences(first, &event.features));
        self.squared_groups += squared_groups(varying);
    }
}

pub(super) fn check_size(
    vocabularies: &Sides<Arc<Vocabulary>>,
    later_slots: usize,
    arms: usize,
    squared_groups: usize,
    draws: usize,
) -> Result<()> {
    let (context, features) = (
        vocabularies.context.columns.len(),
        vocabularies.arms.columns.len(),
    );
    let widest = || {
        let widest = vocabularies
            .context
            .widest()
            .max(vocabularies.arms.widest());
        widest.map_or_else(String::new, |(width, name)| {
            format!("; the widest feature is {name:?}, with {width}")
        })
    };
    ensure!(
        context <= limits::CONTEXT_COLUMNS,
        Limit,
        "the context has {context} columns, past the limit of {}{}",
        limits::CONTEXT_COLUMNS,
        widest()
    );
    ensure!(
        context * features <= limits::SHARED_COLUMNS,
        Limit,
        "{context} context columns × {features} arm columns is past the limit of {}{}",
        limits::SHARED_COLUMNS,
        widest()
    );
    ensure!(
        arms <= limits::KNOWN_ARMS,
        Limit,
        "there are more than {} arms; retire old ones",
        limits::KNOWN_ARMS
    );
    ensure!(
        (context + later_slots)
            .pow(2)
            .saturating_mul(squared_groups)
            <= limits::CELLS.saturating_sub(context * draws * arms),
        Limit,
        "{arms} arms with {context} context columns are past the limit of {} for arms × columns²; \
         retire old arms or use fewer features{}",
        limits::CELLS,
        widest()
    );
    Ok(())
}
