//! A log's events as rounds, and the policies that play them.

use pgts::paper::Algorithm;
use pgts::{Outcome, Request};
use pgts_data::logs::{Event, Survey};

use super::vectors::EventVectors;
use crate::policy::{BanditPlayer, Engine, PaperPlayer, Player, PolicySpec, Round, UniformPlayer};
use crate::{Error, Result};

impl Round for Event {
    fn arm_count(&self) -> usize {
        self.arms.len()
    }

    fn request(&self) -> Request {
        Event::request(self)
    }

    fn time(&self) -> Option<f64> {
        self.time
    }
}

/// What every policy is told about the log.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub survey: &'a Survey,
    pub outcome: Outcome,
    /// How long a reward may take, if the log says when each one came.
    pub window: Option<f64>,
}

pub(super) fn player<'a>(
    spec: &PolicySpec,
    task: Task<'a>,
    seed: u64,
) -> Result<Box<dyn Player<Event> + 'a>> {
    Ok(match &spec.engine {
        Engine::Paper(settings) if settings.algorithm == Algorithm::Uniform => {
            Box::new(UniformPlayer::new(seed))
        }
        Engine::Paper(_) if task.outcome == Outcome::Amount => {
            return Err(Error::Setting(
                "it learns only rates; for amounts, use pg-ts-pool".into(),
            ));
        }
        Engine::Paper(settings) => {
            let vectors = EventVectors::new(task.survey, settings.theta);
            Box::new(PaperPlayer::new::<Event>(
                settings,
                vectors,
                task.window,
                seed,
            )?)
        }
        Engine::Pool(settings) => {
            let mut settings = *settings;
            (settings.outcome, settings.reward_window) = (task.outcome, task.window);
            Box::new(BanditPlayer::new(settings, seed)?)
        }
    })
}
