//! Learning from decisions whose windows are still open.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use pgts::serving::{OpenSpending, WaitingRows, observe_open};
use pgts::{Bandit, Delays, Observation};
use pgts_wire::REWARD;

use super::choice::Choice;
use super::delays::Timing;
use super::lesson::Lesson;
use super::requests::latest_requests;
use crate::error::Result;
use crate::service::Service;
use crate::store::bandits::State;
use crate::store::log::{self, Entry, Shown};
use crate::store::pending;
use crate::store::retractions::Retractions;
use crate::time::{Micros, seconds};

/// What the rows of one bandit's open windows may take. The model holds a copy of them, and a
/// checkpoint two more for a moment.
const BYTES: usize = 256 << 20;

pub struct OpenWindows<'a> {
    pub service: &'a Service,
    pub state: &'a State,
    pub retractions: &'a Retractions,
    pub timing: &'a Timing,
    /// The last entry of the log that the model has passed.
    pub number: i64,
    /// One decision in so many is learnt. It doubles when their rows do not fit, and halves when there is room.
    pub stride: &'a mut u64,
}

impl OpenWindows<'_> {
    /// Replaces the bandit's provisional rows, and returns how many decisions they stand for.
    pub fn teach(&mut self, bandit: &Bandit) -> Result<usize> {
        let (rows, mut spending, count) = self.weigh(&bandit.settings())?;
        if !bandit.settings().limits.is_empty() {
            spending.set_requests(&latest_requests(self.service, self.state)?);
        }
        observe_open(bandit, &rows, &spending)?;
        Ok(count)
    }

    /// A sample counts only for itself, so that the model is no surer than its rows allow. Limits
    /// count every decision. Each metric has rows of its own, since it has its own delays.
    fn weigh(
        &mut self,
        of_model: &pgts::Settings,
    ) -> Result<(Vec<Observation>, OpenSpending, usize)> {
        let now = match self.state.paused_at {
            Some(paused_at) => paused_at,
            None => self.service.database.read(|db| db.now())?,
        };
        let metrics: Vec<Arc<str>> = of_model
            .metrics()
            .map(|(metric, _)| metric.into())
            .collect();
        let (prompt, room) = (Delays::default(), BYTES / metrics.len());
        let reported = self.reported_until(&metrics, now)?;
        loop {
            let start = |metric: &Arc<str>| {
                WaitingRows::new(of_model.of_metric(metric)?, &prompt, seconds(now), room)
            };
            let mut all = metrics.iter().map(start).collect::<Result<Vec<_>, _>>()?;
            let (mut spending, mut count) = (OpenSpending::new(of_model, seconds(now)), 0);
            self.each(now, |key, mut entry, shown| {
                if !entry.counts(self.retractions) {
                    return Ok(true);
                }
                count += 1;
                if self.state.paused_at.is_some() && entry.arrived > Some(now) {
                    (entry.successes, entry.total) = (0.0, None);
                    entry.credits.0.clear();
                }
                let is_sampled = key.is_multiple_of(*self.stride);
                if !is_sampled && of_model.limits.is_empty() {
                    return Ok(true);
                }
                let (State { id, settings, .. }, time) = (self.state, seconds(entry.time));
                let lesson = Lesson::read(self.service, *id, settings, entry, shown)?;
                let choice = Choice::read(self.service, *id, shown)?;
                for event in lesson.observations(of_model).map(|of| choice.add_to(of)) {
                    for ((metric, rows), until) in metrics.iter().zip(&mut all).zip(&reported) {
                        let Some(event) = event.of_metric(metric, of_model) else {
                            continue;
                        };
                        let age = seconds(*until) - time.min(seconds(now));
                        let share = match age >= 0.0 {
                            true => self.timing.share(metric, event.arm.id(), age),
                            false => 0.0,
                        };
                        spending.add(metric, &event, time, event.sum(), share);
                        if is_sampled {
                            rows.add_share(event, share)?;
                        }
                    }
                }
                Ok(!all.iter().any(WaitingRows::overflows))
            })?;
            if all.iter().any(WaitingRows::overflows) {
                *self.stride *= 2;
                continue;
            }
            let (mut rows, mut most) = (Vec::new(), 0);
            for (metric, (own, bytes)) in
                metrics.iter().zip(all.into_iter().map(WaitingRows::finish))
            {
                let is_named = !of_model.metrics.is_empty();
                rows.extend(
                    own.into_iter()
                        .map(|row| if is_named { row.only_of(metric) } else { row }),
                );
                most = most.max(bytes);
            }
            if most < room / 3 {
                *self.stride = self.stride.div_ceil(2);
            }
            return Ok((rows, spending, count));
        }
    }

    /// For each metric, the time as of which its rewards are known. If they come in batches, that is
    /// the time of the latest. A silence far longer than a batch's wait is real.
    fn reported_until(&self, metrics: &[Arc<str>], now: Micros) -> Result<Vec<Micros>> {
        let late = |metric: &Arc<str>| self.timing.batched.get(&**metric).unwrap_or(&0);
        let mut until = Vec::from_iter(metrics.iter().map(|metric| now - 2 * late(metric)));
        if !self.timing.batched.is_empty() {
            self.each(now, |_, entry, _| {
                for credit in entry.credits.counted() {
                    let metric = credit.metric.as_deref().unwrap_or(REWARD);
                    if let Some(at) = metrics.iter().position(|name| **name == *metric) {
                        until[at] = until[at].max(credit.time.min(now));
                    }
                }
                Ok(true)
            })?;
        }
        Ok(until)
    }

    /// Visits the decisions whose windows are open, or were when the bandit was paused, for as long
    /// as `visit` says to go on. Each comes with a number that is random, but always the same.
    fn each(
        &self,
        now: Micros,
        mut visit: impl FnMut(u64, Entry, &Shown) -> Result<bool>,
    ) -> Result<()> {
        let (database, State { id, settings, .. }) = (&self.service.database, self.state);
        let (hasher, until) = (
            FixedState::default(),
            (self.state.early_until(now)).min(self.state.paused_at.unwrap_or(Micros::MAX)),
        );
        if until == 0 {
            return Ok(());
        }
        let mut number = self.number;
        // Windows close during a pause too, and then wait in the log.
        while self.state.paused_at.is_some() && number < self.state.sealed {
            let page = database.read(|db| log::by_number(db, *id, number, self.state.sealed))?;
            number = page.last().map_or(i64::MAX, |(entry, _)| entry.number);
            for (entry, shown) in page {
                if !entry.external
                    && entry.time <= until
                    && !visit(hasher.hash_one(entry.number), entry, &shown)?
                {
                    return Ok(());
                }
            }
        }
        let mut last = None;
        loop {
            let mut page = database.read(|db| pending::open_after(db, *id, last.as_ref()))?;
            for waiting in &page {
                let (successes, total) = settings.counted(waiting.reward.unwrap_or(0.0), 1.0, None);
                let entry = Entry {
                    time: waiting.time,
                    active: true,
                    trials: 1.0,
                    successes,
                    total: Some(total),
                    slot: waiting.slot,
                    arrived: waiting.arrived,
                    credits: waiting.credits.clone(),
                    ..Entry::default()
                };
                if waiting.opened > until
                    || !visit(hasher.hash_one(&waiting.id), entry, &waiting.shown)?
                {
                    return Ok(());
                }
            }
            last = page.pop();
            if last.is_none() {
                return Ok(());
            }
        }
    }
}
