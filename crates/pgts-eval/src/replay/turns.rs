//! A policy's turns: what it keeps, and when it learns.

use std::time::Instant;

use pgts::Span;
use pgts_data::logs::{Event, Origin, Progress, Survey};
use rayon::prelude::*;

use super::curve::Trace;
use crate::policy::{Player, PolicySpec, Reward, Task, UniformPlayer};
use crate::{Error, Result};

const SECONDS_BETWEEN_REPORTS: f64 = 0.05;

/// An event that rejection sampling has let through.
pub(super) struct Turn {
    pub event: Event,
    pub origin: Origin,
    pub weight: f64,
    /// The share of its rewards that have come by the log's end.
    pub maturity: f64,
    /// How many events came before it.
    pub index: usize,
}

/// A policy, and its record so far.
pub(super) struct Contestant<'a> {
    player: Box<dyn Player + 'a>,
    pub trace: Trace,
    batch: Span,
    /// The log's first time.
    start: f64,
    /// How many seconds an event waits for its reward.
    window: f64,
    /// The events held back, and the number of the batch of time that they are in.
    held: usize,
    period: f64,
}

impl<'a> Contestant<'a> {
    pub(super) fn new(spec: &PolicySpec, batch: Span, task: &Task<'a>, seed: u64) -> Result<Self> {
        Ok(Self {
            player: UniformPlayer::of(spec, seed)
                .map_or_else(|| task.player(spec, seed), Ok)
                .map_err(|cause| Error::Setting(format!("{spec}: {cause}")))?,
            trace: Trace::new(task),
            batch,
            start: task.survey.period.unwrap_or_default().0,
            window: task.window.unwrap_or(f64::INFINITY),
            held: 0,
            period: 0.0,
        })
    }

    /// `outcome` gives an arm's reward, if that is known.
    pub(super) fn play(
        &mut self,
        turn: &Turn,
        outcome: impl FnOnce(usize) -> Option<f64>,
    ) -> Result<()> {
        let Turn { event, origin, .. } = turn;
        let is_due = match (self.batch, event.time) {
            (Span::Seconds(length), Some(time)) => {
                let period = ((time - self.start) / length).floor().max(self.period);
                std::mem::replace(&mut self.period, period) < period && self.held > 0
            }
            (batch, _) => matches!(batch, Span::Events(size) if self.held as f64 >= size),
        };
        if is_due {
            self.player
                .learn(event.time)
                .map_err(|cause| origin.error(cause))?;
            self.held = 0;
        }
        let arm = self
            .player
            .choose(event)
            .map_err(|cause| origin.error(cause))?;
        if let Some(reward) = outcome(arm) {
            let time = (event.time).and_then(|shown| event.shown.reward_moment(shown, self.window));
            self.player
                .keep(
                    event,
                    arm,
                    Reward {
                        value: reward,
                        time,
                    },
                )
                .map_err(|cause| origin.error(cause))?;
            self.trace.keep(turn, reward);
            self.held += 1;
        }
        Ok(())
    }
}

/// Lets every player take its turns.
pub(super) fn play(
    players: &mut [Contestant<'_>],
    stretch: &[Turn],
    survey: &Survey,
    progress: Progress<'_>,
) -> Result<()> {
    // The share is that of the stretch's start, so that it never falls.
    let report = || match progress(
        stretch
            .first()
            .map_or(0.0, |turn| turn.index as f64 / survey.trials),
    ) {
        true => Ok(()),
        false => Err(Error::Cancelled),
    };
    let played = players.par_iter_mut().with_max_len(1).map(|player| {
        let (began, mut reported) = (Instant::now(), 0.0);
        for turns in stretch.chunks(8) {
            for turn in turns {
                let shown = &turn.event.shown;
                player.play(turn, |arm| (arm == shown.arm).then_some(shown.reward))?;
            }
            if began.elapsed().as_secs_f64() > reported + SECONDS_BETWEEN_REPORTS {
                report()?;
                reported = began.elapsed().as_secs_f64();
            }
        }
        player.trace.seconds += began.elapsed().as_secs_f64();
        Ok(())
    });
    // In order, so that the error is the same on any number of threads.
    played
        .collect::<Vec<Result<()>>>()
        .into_iter()
        .collect::<Result<()>>()?;
    report()
}
