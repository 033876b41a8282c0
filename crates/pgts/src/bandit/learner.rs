//! Everything learnt so far, and when it is time to refresh the pool from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Map;
use super::batch::{Batch, Event, check_not_far_ahead};
use super::clock::{Clock, weight_on_arrival};
use super::folded::Folded;
use super::frame::Moments;
use super::history::History;
use super::pool::Published;
use super::refresh::Report;
use super::vocabulary::Sides;
use super::{Observation, Settings, Span};
use crate::error::Result;
use crate::posterior::Counts;

/// A full refresh is due when new events reach this share of all events, or of `max_rows` if that
/// is less. Its cost is in proportion to the rows, so the cost per event is flat.
const FULL_REFRESH_SHARE: f64 = 0.05;

/// An arm is redrawn alone when this share of its trials, or of its successes, is new.
const ARM_REFRESH_SHARE: f64 = 0.2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Learner {
    pub arms: Map<Arc<str>, History>,
    /// What retired arms taught about the shared coefficients.
    pub legacy: Option<Folded>,
    pub moments: Sides<Moments>,
    pub later_slots: usize,
    /// The sum over arms of (1 + varying columns)², which bounds memory.
    pub squared_groups: usize,
    pub clock: Clock,
    /// The earliest time learnt.
    pub began: Option<f64>,
    /// An event at this point has weight 1. Decay is applied in steps, each of which moves it.
    pub origin: Clock,
    pub successes: f64,
    /// Trials with decay, and those since the last full refresh.
    pub weight: f64,
    pub fresh: f64,
    pub report: Report,
}

impl Learner {
    pub fn observe(&mut self, published: &Published, observations: &[Observation]) -> Result<()> {
        let pool = published.get();
        let (batch, settings) = (Batch::new(self, &pool, observations)?, pool.settings);
        let (old, new) = (&pool.vocabularies, &batch.vocabularies);
        let grew = !(Arc::ptr_eq(&old.context, &new.context) && Arc::ptr_eq(&old.arms, &new.arms));
        drop(pool);

        // Nothing below refuses.
        if grew {
            published.change(|pool| pool.vocabularies = batch.vocabularies);
        }
        (self.later_slots, self.squared_groups) = (batch.later_slots, batch.squared_groups);
        let aged = self.move_clock(batch.clock, settings.half_life, 1.0 - FULL_REFRESH_SHARE);
        let mut touched: Vec<usize> = batch
            .events
            .into_iter()
            .map(|event| self.add(event, &settings))
            .collect();
        let scale = self.weight.min(settings.max_rows as f64);
        let refreshed = if aged || (self.fresh > 0.0 && self.fresh >= FULL_REFRESH_SHARE * scale) {
            self.refresh(published, &[])
        } else {
            touched.sort_unstable();
            touched.dedup();
            touched.retain(|&arm| is_due(&self.arms[arm]));
            touched
                .into_iter()
                .try_for_each(|arm| self.refresh_arm(published, arm))
        };
        // The events are learnt all the same, and the last good pool goes on serving.
        if let Err(cause) = refreshed {
            self.report.failure = Some(cause.to_string());
            self.fresh = 0.0;
        }
        Ok(())
    }

    /// Lets time pass with no event.
    pub fn wait_until(&mut self, time: f64, settings: &Settings) -> Result<()> {
        check_not_far_ahead(time, self.clock)?;
        self.move_clock(
            Clock {
                events: 0.0,
                seconds: Some(time),
            },
            settings.half_life,
            1.0,
        );
        Ok(())
    }

    /// Applies the decay that is outstanding if its factor is below `threshold`, and says if it did.
    pub fn move_clock(&mut self, to: Clock, half_life: Option<Span>, threshold: f64) -> bool {
        self.clock.catch_up(to);
        self.origin.seconds = self.origin.seconds.or(self.clock.seconds);
        let factor = self.clock.decay_since(self.origin, half_life);
        if factor >= threshold {
            return false;
        }
        self.arms
            .values_mut()
            .for_each(|history| history.decay(factor));
        if let Some(legacy) = &mut self.legacy {
            legacy.decay(factor);
        }
        self.weight *= factor;
        self.origin = self.clock;
        true
    }

    /// Returns the arm's position.
    fn add(&mut self, event: Event, settings: &Settings) -> usize {
        let Event {
            arm,
            context,
            features,
            slot,
            counts,
            at,
        } = event;
        let weight = self.origin.decay_since(at, settings.half_life)
            * weight_on_arrival(counts.trials, settings.half_life);
        self.successes += counts.successes;
        self.weight += weight * counts.trials;
        self.fresh += counts.trials;
        self.began = self.began.into_iter().chain(at.seconds).reduce(f64::min);
        self.moments.context.add(&context, counts.trials);

        let entry = self.arms.entry(arm);
        let position = entry.index();
        let history = entry.or_insert_with(|| History {
            first: features.clone(),
            ..History::default()
        });
        // Each description of an arm counts once: by traffic, the favourite would soon be all of them.
        if history.total == Counts::default() || history.latest != features {
            self.moments.arms.add(&features, 1.0);
        }
        history.add(context, features, slot, counts, weight);
        history.last_seen.catch_up(at);
        position
    }
}

fn is_due(History { fresh, weight, .. }: &History) -> bool {
    fresh.trials > ARM_REFRESH_SHARE * weight.trials
        || fresh.successes > ARM_REFRESH_SHARE * weight.successes
}
