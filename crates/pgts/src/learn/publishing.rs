//! Running the refreshes that are due, and publishing their draws.

use std::borrow::Cow;
use std::sync::Arc;

use rand::RngExt;

use pgts_decide::tuning::TUNING;

use super::Observation;
use super::chains::redraw_arm;
use super::drift::Drift;
use super::idle::idle_arms;
use super::learner::{Learner, Report};
use super::part::{Part, Refresh};
use super::reason::follows_drift;
use super::schedule::is_arm_due;
use crate::decide::{Pool, Posterior, Published};
use crate::error::Result;
use crate::limits;
use crate::model::Table;
use crate::posterior::chains::{LANES, in_parallel_if};
use crate::random::{Stream, child_seed, stream};
use crate::settings::Settings;

/// A long batch is looked at after every so many observations.
const BETWEEN_CHECKS: usize = 1024;

pub(crate) enum Due {
    All,
    /// The keys of some arms.
    Arms(Vec<u64>),
}

/// The stream of the refresh that follows a pool.
fn next_stream(pool: &Pool) -> Stream {
    stream(child_seed(pool.seed, u64::MAX), pool.version)
}

/// Motion is learnt in order of time. A bandit that ages by time keeps the order given, since it
/// knows a wrong date by its neighbours.
fn in_order_of_time<'a>(events: &'a [Observation], settings: &Settings) -> Cow<'a, [Observation]> {
    let mut events = Cow::Borrowed(events);
    if follows_drift(settings)
        && !settings.needs_time()
        && !events.is_sorted_by_key(|event| event.time)
    {
        let time = |event: &Observation| event.time.unwrap_or(f64::INFINITY);
        events.to_mut().sort_by(|a, b| time(a).total_cmp(&time(b)));
    }
    events
}

/// A full refresh, on all cores if it is large.
fn refresh_part(
    part: &mut Part,
    old: &Posterior,
    refresh: Refresh,
    rng: &mut Stream,
) -> Result<(Posterior, f64)> {
    let is_large = part.rows.count() + TUNING.schedule.rows_per_arm * part.rows.arms.len()
        > TUNING.schedule.parallel_rows;
    in_parallel_if(is_large, || part.refresh(old, refresh, rng))
}

impl Learner {
    /// Learns observations that have been checked, and runs the refreshes that they call for.
    pub fn learn(
        &mut self,
        closed: &[Observation],
        waiting: Option<&[Observation]>,
        published: &Published,
        decisions: u64,
    ) {
        let closed = in_order_of_time(closed, &published.get().settings);
        let mut closed = &*closed;
        // What a stale model cannot explain would pass for motion, so a long batch is interrupted.
        while waiting.is_none() && closed.len() > BETWEEN_CHECKS {
            let early;
            (early, closed) = closed.split_at(BETWEEN_CHECKS);
            self.add(early, None, &published.get(), decisions);
            let Part { rows, schedule, .. } = &self.chance;
            if self.drift.is_moving()
                && schedule.staleness(rows.total_events()) > TUNING.drift.stale
            {
                self.refresh_if_due(published);
            }
        }
        self.add(closed, waiting, &published.get(), decisions);
        self.refresh_if_due(published);
    }

    /// Tracks the latest events, which is quick, and says what refresh they call for, if any.
    pub fn keep_up(&mut self, published: &Published) -> Option<Due> {
        let due = self.due(&published.get());
        if !matches!(due, Some(Due::All)) && self.report.failure.is_none() {
            let shifted = |key| self.drift.rebase_arm(key);
            self.fresh.track(&mut self.chance.rows, published, shifted);
        }
        self.fresh.clear();
        self.publish_motion(published);
        due
    }

    fn publish_motion(&mut self, published: &Published) {
        self.drift.publish(published, false);
        if let Some(sizes) = &mut self.sizes {
            sizes.drift.publish(published, true);
        }
    }

    fn due(&mut self, pool: &Pool) -> Option<Due> {
        let settings = &pool.settings;
        let aged = 1.0 - self.clock.decay_since(self.origin, settings.half_life);
        let is_due = |part: &Part| part.schedule.is_due(&part.rows, aged, settings.max_rows);
        if self.report.failure.is_some() {
            self.touched.clear();
            return (self.report.waits == 0).then_some(Due::All);
        }
        if self.parts().any(is_due) || self.chance.rows.arms.len() > limits::KNOWN_ARMS {
            return Some(Due::All);
        }
        let is_due = |key: &u64| {
            self.parts()
                .zip(pool.posteriors())
                .any(|(part, posterior)| is_arm_due(&part.rows, *key, posterior, settings.draws))
        };
        let arms: Vec<u64> = self.touched.keys().copied().filter(is_due).collect();
        if arms.is_empty() {
            self.touched.clear();
            return None;
        }
        Some(
            if arms.len() > 1
                && arms.len() as f64 > TUNING.arms.most_redrawn * self.chance.rows.arms.len() as f64
            {
                Due::All
            } else {
                Due::Arms(arms)
            },
        )
    }

    /// A failure is noted, and the last good pool goes on serving.
    pub fn refresh_if_due(&mut self, published: &Published) {
        _ = match self.keep_up(published) {
            Some(Due::All) => self.refresh(published, false, Table::default()),
            Some(Due::Arms(arms)) => self
                .refresh_arms(published, &arms)
                .or_else(|_| self.refresh(published, false, Table::default())),
            None => Ok(()),
        };
    }

    /// Redraws everything. Then folds rows and retires arms, `leaving` among them.
    pub fn refresh(
        &mut self,
        published: &Published,
        is_thorough: bool,
        mut leaving: Table<()>,
    ) -> Result<()> {
        let old = published.get();
        self.move_clock(self.clock, old.settings.half_life, 1.0);
        self.touched.clear();
        self.fresh.clear();
        let idle = idle_arms(&self.chance.rows, self.clock, &old.settings);
        leaving.extend(idle.into_iter().map(|key| (key, ())));
        if !follows_drift(&old.settings) {
            self.drift = Drift::default();
            self.forget_motion_of_sizes();
        } else if is_thorough && self.drift.moments.period.is_some() {
            // No later event may come to end the last moment of a log.
            self.drift.end_moment(self.clock.events);
            if let Some(sizes) = &mut self.sizes {
                sizes.drift.end_moment(self.clock.events);
            }
        }
        self.chance.design.epochs.are_pooled = self.drift.tide_ladder.is_moving();
        let refreshed = self.redraw(published, &old, is_thorough, &leaving);
        if let Err(cause) = &refreshed {
            let patience = (2 * self.report.patience).clamp(1, TUNING.schedule.longest_wait);
            self.report = Report {
                failure: Some(cause.to_string()),
                waits: patience,
                patience,
                ..self.report
            };
        }
        refreshed
    }

    fn redraw(
        &mut self,
        published: &Published,
        old: &Pool,
        is_thorough: bool,
        leaving: &Table<()>,
    ) -> Result<()> {
        let rng = &mut next_stream(old);
        let refresh = Refresh {
            settings: &old.settings,
            is_thorough,
            leaving,
            log_unit: 0.0,
        };
        let (chance, acceptance) = refresh_part(&mut self.chance, &old.chance, refresh, rng)?;
        let size = self.sizes.as_mut().map(|sizes| {
            sizes.prepare();
            let (old, log_unit) = (old.size.clone().unwrap_or_default(), sizes.log_unit());
            refresh_part(
                &mut sizes.part,
                &old,
                Refresh {
                    log_unit,
                    ..refresh
                },
                rng,
            )
        });
        // What is published must match the columns of each part, even if the other one failed.
        let (size, outcome) = match size.transpose() {
            Ok(size) => (size.map(|size| size.0), Ok(())),
            Err(cause) => (old.size.clone(), Err(cause)),
        };
        if !leaving.is_empty() {
            let arms = &self.chance.rows.arms;
            self.scorebook.retain(|key| arms.contains_key(&key));
        }
        self.drift.rebase_all(&self.chance.rows, &chance);
        if let Some((sizes, size)) = self.sizes.as_mut().zip(size.as_ref()) {
            sizes.drift.rebase_all(&sizes.part.rows, size);
        }
        published.change(|pool| {
            if !self.drift.has_begun && self.drift.open_tide == 0.0 {
                pool.present = Arc::default();
            }
            if self
                .sizes
                .as_ref()
                .is_none_or(|sizes| !sizes.drift.has_begun)
            {
                pool.size_present = Arc::default();
            }
            for (new, known) in pool
                .new_kinds
                .both_mut()
                .into_iter()
                .zip(chance.shared.vocabularies.both())
            {
                new.retain(|&key, _| known.kind(key).is_none());
            }
            (pool.version, pool.prior_seed) = (pool.version + 1, rng.random());
            (
                std::mem::replace(&mut pool.chance, chance),
                std::mem::replace(&mut pool.size, size),
            )
        });
        self.publish_motion(published);
        outcome?;
        (self.pending, self.report) = (
            0.0,
            Report {
                acceptance,
                ..Report::default()
            },
        );
        Ok(())
    }

    fn refresh_arms(&mut self, published: &Published, arms: &[u64]) -> Result<()> {
        let pool = published.get();
        let (rng, mut drawn) = (&mut next_stream(&pool), Vec::with_capacity(arms.len()));
        let (count, has_sizes) = (pool.settings.draws, pool.size.is_some());
        for (Part { rows, design, .. }, old) in self.parts_mut().zip(pool.posteriors()) {
            for &key in arms {
                // An arm's totals are published with its chance, so that is redrawn whenever its size is.
                if is_arm_due(rows, key, old, count) || (has_sizes && !rows.is_size) {
                    let draws = redraw_arm(rows, design, key, old, count.div_ceil(LANES), rng)?;
                    drawn.push((rows.is_size, key, draws));
                }
            }
        }
        drop(pool);
        self.touched.clear();
        for &(is_size, key, _) in &drawn {
            match self.sizes.as_mut().filter(|_| is_size) {
                Some(sizes) => sizes.drift.rebase_arm(key),
                None => self.drift.rebase_arm(key),
            }
        }
        published.change(|pool| {
            for (is_size, key, draws) in drawn {
                let posterior = pool
                    .size
                    .as_mut()
                    .filter(|_| is_size)
                    .unwrap_or(&mut pool.chance);
                Arc::make_mut(&mut posterior.arms).insert(key, draws);
            }
            (pool.version, pool.prior_seed) = (pool.version + 1, rng.random());
        });
        Ok(())
    }
}
