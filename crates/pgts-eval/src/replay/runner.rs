//! Reads a log once, and lets every policy play each stretch of it.

use pgts::{ByMetric, Settings, Span};
use pgts_data::logs::{Event, Log, Origin, Survey};
use pgts_data::text::{counted, grouped};
use pgts_data::{Hint, Place, hinted};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use rayon::prelude::*;

use super::curve::Curve;
use super::result::{Background, ReplayResult};
use super::setup::Replay;
use super::shuffle::Shuffler;
use super::turns::{Contestant, Turn, play};
use crate::metrics::{MetricTallies, for_each_decision, unused_prices};
use crate::news::News;
use crate::policy::{PolicySpec, Task};
use crate::rewards::{Rewards, price};
use crate::support::{Support, never_shown};
use crate::tally::Terms;
use crate::{Error, Result};

const MAX_EVENTS: f64 = 1e10;
/// A stretch ends when its events have this many arms and features between them.
const STRETCH: usize = 100_000;

/// The log's goal and limits. A policy sees only the events that it keeps, so a total for each
/// period would never bind: it gets the same budget for each decision instead.
fn scoring(log: &Log) -> Result<Settings> {
    let mut scoring = log.options().scoring()?;
    let limits = scoring
        .limits
        .iter()
        .map(|(metric, limit)| Some((metric, for_each_decision(limit, log.summary())?)));
    let limits = limits.collect::<Option<Vec<_>>>().ok_or_else(|| {
        Error::Options(hinted!(
            "a limit for each period needs the events' times; a table needs {}",
            Hint::option("time")
        ))
    })?;
    scoring.limits = ByMetric::new(limits)?;
    Ok(scoring)
}

impl Replay {
    /// Replays the log.
    pub fn run(&self, log: &Log) -> Result<ReplayResult> {
        self.run_with_progress(log, |_| true)
    }

    /// Replays the log, and often tells `progress` the share that is done. It is called from the
    /// worker threads. If it returns `false`, the result is [`Error::Cancelled`].
    pub fn run_with_progress(
        &self,
        log: &Log,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<ReplayResult> {
        let survey = &log.survey;
        let warnings = self.check(log)?;
        let mut seeder = Stream::seed_from_u64(self.seed);
        let task = Task {
            scoring: scoring(log)?,
            window: log.reward_window(),
            ..Task::new(survey)
        };
        let mut players = self.players(&task, seeder.random())?;
        let (mut luck, mut shuffler) = (
            Stream::from_rng(&mut seeder),
            Shuffler::new(
                Stream::from_rng(&mut seeder),
                task.scoring.outcome == pgts::Outcome::Amount,
            ),
        );
        let mut all = Background {
            uniform: Curve::new(survey.trials),
            logged: Curve::new(survey.trials),
            tallies: Default::default(),
            support: Support::default(),
            rewards: Rewards::new(task.scoring.goal_outcome()),
            metrics: MetricTallies::new(&task.scoring),
        };
        let never_shown = never_shown(survey);
        let (mut stretch, mut size, mut index) = (Vec::new(), 0, 0);
        let mut admit = |event: Event, origin| {
            let propensity = match (event.shown.propensity, survey.least_ratio) {
                (None, Some(_)) => return Ok(()),
                (logged, _) => logged.unwrap_or(event.uniform()),
            };
            // Thinning by this ratio leaves a log in which every arm on offer was equally likely.
            let ratio = propensity / event.uniform() / event.weight;
            let bar = survey
                .least_ratio
                .unwrap_or(1.0)
                .max(self.min_propensity / event.uniform());
            let maturity = log.maturity(&event);
            let reward = event.shown.reward - price(&event, &event.shown, maturity);
            all.metrics.add(&event, &[[0.0, 1.0]], maturity, 1.0);
            all.uniform.add(index, reward, ratio.recip(), maturity);
            all.uniform.reach(index, event.time);
            all.logged.add(index, reward, event.weight, maturity);
            for (tally, ratio) in all
                .tallies
                .iter_mut()
                .zip([event.uniform() / propensity, 0.0])
            {
                let terms = Terms::new(maturity, reward, [ratio, 1.0]);
                tally.add(terms, event.weight, 1.0, event.unit.as_deref());
            }
            let chances = std::iter::repeat_n(event.uniform(), event.arms.len());
            all.support
                .add(&event, event.uniform() / propensity, chances, &never_shown);
            size += 1;
            if luck.random::<f64>() * ratio < bar {
                size += event.arms.len() + event.context.iter().len();
                // An event with many arms is seldom kept, so it counts for more when it is.
                let weight = event.uniform().recip() / ratio.min(bar);
                stretch.push(Turn {
                    event,
                    origin,
                    weight,
                    maturity,
                    index,
                });
            }
            index += 1;
            if size >= STRETCH {
                play(&mut players, &stretch, survey, &progress)?;
                stretch.clear();
                size = 0;
            }
            Ok(())
        };
        let mut rewards = Rewards::new(task.scoring.goal_outcome());
        log.each(&|_| true, |event, origin| {
            rewards.add(&event);
            match survey.has_counts {
                true => shuffler.push(event, origin, &mut admit),
                false => admit(event, origin),
            }
        })?;
        shuffler.finish(&mut admit)?;
        play(&mut players, &stretch, survey, &progress)?;
        let traces = players.into_iter().map(|player| player.trace).collect();
        all.rewards = rewards;
        Ok(ReplayResult::new(self, log, all, traces, warnings))
    }

    /// Each policy's click rate when it serves the simulated visitors itself: the truth that
    /// replaying their log estimates. Give it as many visits as a replay keeps.
    pub fn live(&self, news: &News) -> Result<Vec<crate::Rate>> {
        let origin = Origin {
            path: std::path::Path::new("simulated news").into(),
            place: Place::File,
        };
        let survey = Survey::of(news.visitors()?.map(|visit| visit.event));
        let survey = survey.map_err(|cause| origin.error(cause))?;
        let players = self
            .players(&Task::new(&survey), self.seed)?
            .into_par_iter();
        let rates = players.map(|mut player| {
            for (index, visit) in news.visitors()?.enumerate() {
                let turn = Turn {
                    event: visit.event.clone(),
                    origin: origin.clone(),
                    weight: 1.0,
                    maturity: 1.0,
                    index,
                };
                player.play(&turn, |arm| Some(visit.reward(arm)))?;
            }
            Ok(Rewards::new(pgts::Outcome::Rate).estimate(player.trace.curve.total()))
        });
        rates.collect()
    }

    fn players<'a>(&self, task: &Task<'a>, seed: u64) -> Result<Vec<Contestant<'a>>> {
        self.policies
            .iter()
            .map(|spec| Contestant::new(spec, self.batch, task, seed))
            .collect()
    }

    /// Returns the warnings.
    fn check(&self, log: &Log) -> Result<Vec<String>> {
        let (survey, refuse) = (&log.survey, |cause: &str| Err(Error::Setting(cause.into())));
        if !(1..=PolicySpec::MAX_COMPARED).contains(&self.policies.len()) {
            return refuse(&format!(
                "the number of policies must be from 1 to {}",
                PolicySpec::MAX_COMPARED
            ));
        }
        if !(0.0..=1.0).contains(&self.min_propensity) {
            return Err(Error::Options(hinted!(
                "{} must be from 0 to 1",
                Hint::option("min_propensity")
            )));
        }
        match self.batch {
            Span::Seconds(_) if survey.untimed > 0.0 => {
                return Err(Error::Options(hinted!(
                    "a batch of time needs the time of every event; a table needs {}",
                    Hint::option("time")
                )));
            }
            Span::Seconds(length) | Span::Events(length) if length > 0.0 => {}
            _ => return refuse("the batch must be above 0"),
        }
        if survey.trials > MAX_EVENTS {
            return Err(log.error(format!(
                "replay takes at most {} events",
                grouped(MAX_EVENTS as usize)
            )));
        }
        let mut warnings = log.caveats();
        warnings.extend(unused_prices(log));
        if survey.has_rankings {
            warnings.push("only the first slot of each ranking is used".into());
        }
        if survey.least_ratio.is_none() && !survey.looks_uniform() {
            return Err(log.error(hinted!(
                "the log has no propensities, and its arms were shown too unevenly for a uniform choice; \
                 name a column with {}, list the arms on offer with {}, or pass {}",
Hint::option("propensity"), Hint::option("candidates"), Hint::switch("assume_uniform"))
            ));
        } else if survey.least_ratio.is_none() {
            let events = counted(survey.trials as usize, "event");
            warnings.push(format!("the log has no propensities, so its {events} are taken to be uniform choices; if they were not, the rates are biased"));
        }
        Ok(warnings)
    }
}
