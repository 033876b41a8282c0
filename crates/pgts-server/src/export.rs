//! The log as JSON Lines, a page at a time.

use std::ops::Range;
use std::sync::Arc;

use pgts::Arm;
use pgts::serving::Owner;
use pgts_wire::ranking::LoggedSlot;
use pgts_wire::{Describer, Event, Label, Listing, Measured, SentFeatures};

use crate::catalogs::Stored;
use crate::earnings;
use crate::error::{Error, Result};
use crate::pools::Served;
use crate::service::Service;
use crate::store::log::{self, Entry};
use crate::store::retractions::Retractions;
use crate::time::{Micros, Time, seconds};

/// A page ends with the line that makes it this long.
const PAGE_BYTES: usize = 4 << 20;

pub struct Form {
    pub with_events: bool,
    /// Whether odd values are kept.
    pub as_sent: bool,
    /// Whether every line has its arms' features, however large they are.
    pub is_standalone: bool,
}

pub struct Export {
    bandit: Arc<Served>,
    /// The time and number of the last entry read.
    after: (Micros, i64),
    until: Micros,
    form: Form,
    describer: Describer,
}

impl Export {
    /// About what one takes while its client reads it.
    pub const BYTES: usize = 4 * PAGE_BYTES;

    pub fn new(bandit: Arc<Served>, range: Range<Micros>, form: Form) -> Self {
        Self {
            bandit,
            after: (range.start, 0),
            until: range.end,
            form,
            describer: Describer::default(),
        }
    }

    /// The next lines, in order of time, until there are none.
    pub fn next_page(&mut self, service: &Service) -> Result<Option<Vec<u8>>> {
        let bandit = self.bandit.state.id;
        let (retractions, entries) = service.database.read(|db| {
            Ok((
                Retractions::of(db, bandit)?,
                log::by_time(db, bandit, self.after, self.until)?,
            ))
        })?;
        let mut page = Vec::new();
        for (entry, (id, texts)) in &entries {
            if entry.counts(&retractions) && (self.form.with_events || !entry.external) {
                let stored = service.catalogs.read(&service.database, bandit, texts)?;
                if !self.write(id, entry, stored, &mut page)? {
                    break;
                }
            }
            self.after = (entry.time, entry.number);
            if page.len() > PAGE_BYTES {
                break;
            }
        }
        Ok((!entries.is_empty()).then_some(page))
    }

    /// Returns whether the line was written. If not, its arms' descriptions have filled the page.
    fn write(
        &mut self,
        id: &str,
        entry: &Entry,
        mut stored: Stored,
        page: &mut Vec<u8>,
    ) -> Result<bool> {
        if !self.form.as_sent {
            let pool = &self.bandit.pool()?.draws.pool;
            let usual = |arm: &Arm| {
                let features = pool.without_odd(Owner::Arm(arm.id()), arm.features());
                arm.clone().with_features(features)
            };
            stored.arms = stored.arms.iter().map(usual).collect();
            stored.context = pool.without_odd(Owner::Context, &stored.context);
        }
        let listing = match self.form.is_standalone {
            true => Some(Listing::whole(&stored.arms)),
            false => self.describer.list(&stored.arms, page, PAGE_BYTES),
        };
        let Some(listing) = listing else {
            return Ok(false);
        };
        let settings = &self.bandit.state.settings;
        stored.extras.credit(entry, settings);
        let ranking = &stored.offer.ranking;
        let rewarded = ranking
            .get(entry.slot as usize)
            .ok_or_else(|| Error::damaged("a slot is missing"))?;
        let (has_amounts, weight) = (settings.has_amounts(), stored.extras.weight.unwrap_or(1.0));
        let reward =
            |(successes, total): (f64, f64)| if has_amounts { total } else { successes } / weight;
        let trials = Some(entry.trials / weight).filter(|&trials| trials != 1.0);
        // A slot's `reward` and `successes`.
        let earned = |slot, sums: (f64, f64)| match settings.has_metrics() {
            true => {
                let all = earnings::earned(entry, &stored.extras, slot, &settings.model.values);
                Measured::written(&Vec::from_iter(
                    all.iter().map(|of| of.scaled(weight.recip())),
                ))
            }
            false => (reward(sums).into(), (sums.0 / weight).into()),
        };
        let (reward, successes) = earned(
            entry.slot as usize,
            (entry.successes, entry.total.unwrap_or(entry.successes)),
        );
        let slots = ranking.iter().enumerate().map(|(nth, place)| LoggedSlot {
            reward: stored.extras.of_slot(nth).map(|sums| earned(nth, sums).0),
            conditional: place.conditional,
            ..LoggedSlot::new(&place.arm, place.propensity, &place.probabilities)
        });
        let time = |time| Time::Seconds(seconds(time));
        let line = Event {
            id: Some(id.into()),
            time: Some(time(entry.time)),
            model_version: stored
                .offer
                .model_version
                .and_then(|version| version.try_into().ok()),
            context: SentFeatures(stored.context),
            arms: Some(&listing.arms),
            described: listing.described,
            ranking: Some(slots.collect()),
            arm: Some(rewarded.arm.as_str().into()),
            reward,
            trials,
            successes: (trials.is_some() && (has_amounts || settings.has_metrics()))
                .then_some(successes),
            weight: stored.extras.weight,
            scaled_from: Some(settings.server.reward_range).filter(|range| *range != [0.0, 1.0]),
            reward_time: entry.arrived.map(time),
            // It tells a reader that no reward is still to come.
            closed: Some(true),
            group: stored.assignment.group,
            holdout: stored.assignment.holdout,
            baseline: stored.assignment.baseline,
            distinct: stored.offer.distinct.as_deref().map(Into::into),
            factors: stored.offer.factors.as_deref(),
            option_probabilities: stored.offer.option_probabilities.clone(),
            unit: stored.assignment.unit.map(Label),
            ..Event::default()
        };
        serde_json::to_writer(&mut *page, &line).map_err(Error::system)?;
        page.push(b'\n');
        Ok(true)
    }
}
