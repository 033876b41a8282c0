//! Running the refreshes that are due, and publishing their draws.

use std::sync::Arc;

use rand::RngExt;

use super::learner::{Learner, Report};
use super::part::Part;
use crate::decide::{Pool, Posterior, Published};
use crate::error::Result;
use crate::limits;
use crate::model::Table;
use crate::posterior::chains::in_parallel_if;
use crate::random::{Stream, child_seed, stream};
use crate::settings::Settings;

/// From so many rows and arms on, other threads are worth waking.
const LARGE: usize = 3000;

pub(crate) enum Due {
    All,
    /// The keys of some arms.
    Arms(Vec<u64>),
}

/// The stream of the refresh that follows a pool.
fn next_stream(pool: &Pool) -> Stream {
    stream(child_seed(pool.seed, u64::MAX), pool.version)
}

impl Part {
    fn refresh(
        &mut self,
        old: &Posterior,
        settings: &Settings,
        is_thorough: bool,
        leaving: &Table<()>,
        log_unit: f64,
        rng: &mut Stream,
    ) -> Result<(Posterior, f64)> {
        in_parallel_if(self.row_count() + 8 * self.arms.len() > LARGE, || {
            let assembly = self.sample(old, settings, is_thorough, rng)?;
            let sets = assembly
                .problem
                .blocks
                .iter()
                .map(|block| &block.own)
                .chain([&assembly.problem.shared]);
            let (sum, count) = sets
                .filter(|set| !set.variances.is_empty())
                .fold((0.0, 0.0), |(sum, count), set| {
                    (sum + f64::from(set.acceptance), count + 1.0)
                });
            let posterior = self.posterior(&assembly, leaving, log_unit);
            self.keep_small(assembly, settings, leaving);
            Ok((posterior, if count > 0.0 { sum / count } else { 1.0 }))
        })
    }
}

impl Learner {
    /// Tracks the latest events, which is quick, and says what refresh they call for, if any.
    pub fn keep_up(&mut self, published: &Published) -> Option<Due> {
        let due = self.due(&published.get());
        if !matches!(due, Some(Due::All)) && self.report.failure.is_none() {
            self.chance.track_fresh(published);
        }
        self.chance.fresh.clear();
        due
    }

    fn due(&mut self, pool: &Pool) -> Option<Due> {
        let settings = &pool.settings;
        let aged = 1.0 - self.clock.decay_since(self.origin, settings.half_life);
        let is_due = |part: &Part| {
            let room = (settings.max_rows + part.arms.len()) as f64;
            part.schedule.must_restart || part.schedule.is_due(part.events(part.weight), aged, room)
        };
        if self.report.failure.is_some() {
            self.touched.clear();
            return (self.report.waits == 0).then_some(Due::All);
        }
        if self.parts().any(is_due) || self.chance.arms.len() > limits::KNOWN_ARMS {
            return Some(Due::All);
        }
        let is_due = |key: &u64| {
            self.parts()
                .zip(pool.posteriors())
                .any(|(part, posterior)| part.is_arm_due(*key, posterior, settings.draws))
        };
        let arms: Vec<u64> = self.touched.keys().copied().filter(is_due).collect();
        if arms.is_empty() {
            self.touched.clear();
            return None;
        }
        Some(
            if arms.len() > 1 && 2 * arms.len() > self.chance.arms.len() {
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

    /// The keys of the tenth of the arms that have gone unseen for longest.
    fn idlest(&self) -> Table<()> {
        let mut arms: Vec<_> = self
            .chance
            .arms
            .iter()
            .map(|(&key, history)| (history.last_seen.events, key))
            .collect();
        arms.sort_by(|a, b| a.0.total_cmp(&b.0));
        arms[..arms.len().div_ceil(10)]
            .iter()
            .map(|arm| (arm.1, ()))
            .collect()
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
        self.chance.fresh.clear();
        if let Some(span) = old.settings.retire_after {
            let idle = self.chance.arms.iter().filter(|(_, history)| {
                history.waiting.is_empty() && self.clock.spans_since(history.last_seen, span) > 1.0
            });
            leaving.extend(idle.map(|(&key, _)| (key, ())));
        }
        if self.chance.arms.len() > limits::KNOWN_ARMS {
            leaving.extend(self.idlest());
        }
        let refreshed = self.redraw(published, &old, is_thorough, &leaving);
        if let Err(cause) = &refreshed {
            let patience = (2 * self.report.patience).clamp(1, 4096);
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
        let (rng, settings) = (&mut next_stream(old), &old.settings);
        let (chance, acceptance) =
            self.chance
                .refresh(&old.chance, settings, is_thorough, leaving, 0.0, rng)?;
        let size = self.sizes.as_mut().map(|sizes| {
            sizes.prepare();
            sizes.part.refresh(
                &old.size.clone().unwrap_or_default(),
                settings,
                is_thorough,
                leaving,
                sizes.log_unit(),
                rng,
            )
        });
        // What is published must match the columns of each part, even if the other one failed.
        let (size, outcome) = match size.transpose() {
            Ok(size) => (size.map(|size| size.0), Ok(())),
            Err(cause) => (old.size.clone(), Err(cause)),
        };
        published.change(|pool| {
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
        for (part, posterior) in self.parts_mut().zip(pool.posteriors()) {
            for &key in arms {
                if part.is_arm_due(key, posterior, pool.settings.draws)
                    || !(part.is_size || pool.size.is_none())
                {
                    drawn.push((
                        part.is_size,
                        key,
                        part.sample_arm(key, posterior, &pool.settings, rng)?,
                    ));
                }
            }
        }
        drop(pool);
        self.touched.clear();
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
