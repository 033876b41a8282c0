//! Reads a log once, and lets every policy play each stretch of it.

use pgts::Span;
use pgts_data::logs::{Event, Log, Origin, Survey};
use pgts_data::text::{counted, grouped};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use rayon::prelude::*;

use super::Outcome;
use super::dealer::Dealer;
use super::outcome::Curve;
use super::player::{Player, Turn, play};
use crate::news::News;
use crate::simulate::PolicySpec;
use crate::{Error, Place, Result};

const MAX_EVENTS: f64 = 1e10;
/// A stretch ends when its events have this many arms and features between them.
const STRETCH: usize = 100_000;

/// A comparison of policies on one log.
///
/// Policies go in parallel on the current `rayon` pool. Neither the number of threads nor the
/// other policies in the list change a policy's result.
#[derive(Debug, Clone)]
#[must_use]
pub struct Replay {
    pub(super) policies: Vec<PolicySpec>,
    pub(super) batch: Span,
    pub(super) min_propensity: f64,
    pub(super) seed: u64,
}

impl Default for Replay {
    fn default() -> Self {
        let policies =
            ["pg-ts-pool", "uniform"].map(|name| name.parse().expect("the policy exists"));
        Self {
            policies: policies.into(),
            batch: Span::Events(1.0),
            min_propensity: 0.0,
            seed: 1,
        }
    }
}

impl Replay {
    /// `pg-ts-pool` and `uniform`, with seed 1 and no delay.
    pub fn new() -> Self {
        Self::default()
    }

    /// The policies to compare.
    pub fn policies(self, policies: impl IntoIterator<Item = PolicySpec>) -> Self {
        Self {
            policies: policies.into_iter().collect(),
            ..self
        }
    }

    /// Holds rewards back, and hands them over together: after so many kept events, or after each
    /// such length of the log's time.
    pub fn batch(self, batch: Span) -> Self {
        Self { batch, ..self }
    }

    /// Lets through every event whose propensity is below this, and weights it to make up.
    ///
    /// Exact rejection sampling keeps a share of events that is only the log's smallest
    /// propensity. This keeps more, but a policy then learns too little about rare arms.
    pub fn min_propensity(self, min_propensity: f64) -> Self {
        Self {
            min_propensity,
            ..self
        }
    }

    /// The seed of the policies and of rejection sampling.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Replays the log.
    pub fn run(&self, log: &Log) -> Result<Outcome> {
        self.run_with_progress(log, |_| true)
    }

    /// Replays the log, and often tells `progress` the share that is done. It is called from the
    /// worker threads. If it returns `false`, the result is [`Error::Cancelled`].
    pub fn run_with_progress(
        &self,
        log: &Log,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<Outcome> {
        let survey = &log.survey;
        let warnings = self.check(log)?;
        let mut seeder = Stream::seed_from_u64(self.seed);
        let mut players = self.players(survey, seeder.random())?;
        let (mut luck, mut dealer) = (
            Stream::from_rng(&mut seeder),
            Dealer::new(Stream::from_rng(&mut seeder)),
        );
        let mut uniform = Curve::new(survey.trials);
        let (mut stretch, mut size, mut index) = (Vec::new(), 0, 0);
        let mut deal = |event: Event, origin| {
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
            uniform.add(index, event.shown.reward, ratio.recip());
            uniform.reach(index, event.time);
            size += 1;
            if luck.random::<f64>() * ratio < bar {
                size += event.arms.len() + event.context.iter().len();
                // An event with many arms is seldom kept, so it counts for more when it is.
                let weight = event.arms.len() as f64 / ratio.min(bar);
                stretch.push(Turn {
                    event,
                    origin,
                    weight,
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
        log.each(&|_| true, |event, origin| match survey.has_counts {
            true => dealer.push(event, origin, &mut deal),
            false => deal(event, origin),
        })?;
        dealer.finish(&mut deal)?;
        play(&mut players, &stretch, survey, &progress)?;
        let traces = players.into_iter().map(|player| player.trace);
        Ok(Outcome::new(self, log, uniform, traces, warnings))
    }

    /// Each policy's click rate when it serves the simulated visitors itself: the truth that
    /// replaying their log estimates. Give it as many visits as a replay keeps.
    pub fn live(&self, news: &News) -> Result<Vec<crate::Rate>> {
        let origin = Origin {
            path: "simulated news".as_ref(),
            place: Place::File,
        };
        let mut survey = Survey::default();
        let surveyed = news
            .visitors()?
            .try_for_each(|visit| survey.add(&visit.event))
            .and_then(|()| survey.settle());
        surveyed.map_err(|cause| origin.error(cause))?;
        let players = self.players(&survey, self.seed)?.into_par_iter();
        let rates = players.map(|mut player| {
            for (index, visit) in news.visitors()?.enumerate() {
                let turn = Turn {
                    event: visit.event.clone(),
                    origin,
                    weight: 1.0,
                    index,
                };
                player.play(&turn, |arm| Some(visit.reward(arm)))?;
            }
            Ok(player.trace.curve.total().rate())
        });
        rates.collect()
    }

    fn players<'a>(&self, survey: &'a Survey, seed: u64) -> Result<Vec<Player<'a>>> {
        self.policies
            .iter()
            .map(|spec| Player::new(spec, self.batch, survey, seed))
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
            return refuse("--min-propensity must be from 0 to 1");
        }
        match self.batch {
            Span::Seconds(_) if survey.untimed > 0.0 => {
                return refuse(
                    "a batch of time needs the time of every event; a table needs --time",
                );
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
        if survey.least_ratio.is_none() && !survey.looks_uniform() {
            return Err(log.error(
                "the log has no propensities, and its arms were shown too unevenly for a uniform choice; \
                 name a column with --propensity, list the arms on offer with --candidates, or pass --assume-uniform",
            ));
        } else if survey.least_ratio.is_none() {
            let events = counted(survey.trials as usize, "event");
            warnings.push(format!("the log has no propensities, so its {events} are taken to be uniform choices; if they were not, the rates are biased"));
        }
        Ok(warnings)
    }
}
