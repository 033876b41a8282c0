//! What is asked of a policy at play, in a simulated world or on a log.

use pgts::paper::{Algorithm, Theta};
use pgts::{Outcome, Settings};
use pgts_data::logs::{Event, Survey};
use pgts_data::table::Encoding;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;

use super::bandit::BanditPlayer;
use super::paper::PaperPlayer;
use super::{Engine, PolicySpec};
use crate::{Error, Result};

/// What every policy is told before its first event.
pub(crate) struct Task<'a> {
    pub survey: &'a Survey,
    /// How the paper's policies take the features of the context, and those of the arms.
    pub encodings: [Encoding; 2],
    /// Their θ, unless their settings name one.
    pub theta: Theta,
    /// Its outcome, metrics, goal and limits are those of the rewards.
    pub scoring: Settings,
    /// How long a reward may take, if the log says when each one came.
    pub window: Option<f64>,
}

impl<'a> Task<'a> {
    /// For rates that are known at once, with the features that the survey has seen.
    pub(crate) fn new(survey: &'a Survey) -> Self {
        let encodings = [&survey.context, &survey.arm_features].map(Encoding::of_vocabulary);
        Self {
            survey,
            theta: if encodings[1].is_empty() {
                Theta::PerArm
            } else {
                Theta::Shared
            },
            encodings,
            scoring: Settings::default(),
            window: None,
        }
    }

    pub(crate) fn player(&self, spec: &PolicySpec, seed: u64) -> Result<Box<dyn Player + 'a>> {
        Ok(match &spec.engine {
            Engine::Paper(_)
                if self.scoring.goal_outcome() == Outcome::Amount
                    || !self.scoring.limits.is_empty() =>
            {
                let cause = "it learns only rates; for amounts and limits, use pg-ts-pool";
                return Err(Error::Setting(cause.into()));
            }
            Engine::Paper(settings) => Box::new(PaperPlayer::new(settings, self, seed)?),
            Engine::Pool(settings) => {
                let mut settings = *settings;
                (settings.outcome, settings.reward_window) = (self.scoring.outcome, self.window);
                (settings.metrics, settings.goal, settings.limits) =
                    (self.scoring.metrics, self.scoring.goal, self.scoring.limits);
                Box::new(BanditPlayer::new(settings, seed)?)
            }
        })
    }
}

/// What a choice earned.
#[derive(Clone, Copy)]
pub(crate) struct Reward {
    pub value: f64,
    /// When it became known, if that was after the choice.
    pub time: Option<f64>,
}

/// The choice of any page of a layout but the one that an event showed, which is its only arm.
pub(super) const ANOTHER_PAGE: usize = usize::MAX;

pub(crate) trait Player: Send {
    /// A position in the event's arms. What the event showed is not looked at.
    fn choose(&mut self, event: &Event) -> Result<usize>;

    /// Holds back the reward of the last choice. A choice that is not kept never happened.
    fn keep(&mut self, event: &Event, arm: usize, reward: Reward) -> Result<()>;

    /// Learns what was held back, as far as it is known by this time.
    fn learn(&mut self, now: Option<f64>) -> Result<()>;
}

/// A uniform choice that reads no features and no rewards, and so can play any log.
pub(crate) struct UniformPlayer(Stream);

impl PolicySpec {
    pub(crate) fn is_uniform(&self) -> bool {
        matches!(&self.engine, Engine::Paper(of) if of.algorithm == Algorithm::Uniform)
    }
}

impl UniformPlayer {
    /// Nothing for any other policy.
    pub(crate) fn of(spec: &PolicySpec, seed: u64) -> Option<Box<dyn Player>> {
        spec.is_uniform()
            .then(|| Box::new(Self(Stream::seed_from_u64(seed))) as _)
    }
}

impl Player for UniformPlayer {
    fn choose(&mut self, event: &Event) -> Result<usize> {
        Ok(match event.layout {
            Some(_) if self.0.random_bool(event.uniform()) => event.shown.arm,
            Some(_) => ANOTHER_PAGE,
            None => self.0.random_range(0..event.arms.len()),
        })
    }

    fn keep(&mut self, _: &Event, _: usize, _: Reward) -> Result<()> {
        Ok(())
    }

    fn learn(&mut self, _: Option<f64>) -> Result<()> {
        Ok(())
    }
}
