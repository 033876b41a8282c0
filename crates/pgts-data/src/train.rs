//! Teaching a bandit from a log.

use std::sync::mpsc;
use std::thread;

use pgts::serving::with_threads;
use pgts::{Bandit, Request};
use serde::Serialize;

use crate::logs::{Feeder, Log, Progress, Summary, spelt};
use crate::text::{counted, grouped};
use crate::{Error, Hint, Result, hinted};

/// The most events that give a first guess at the rates of those that are still waiting.
const PILOT_EVENTS: usize = 50_000;

/// What a bandit has just been taught.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The events in the log.
    pub events: usize,
    /// The trials that the bandit has now learnt in all.
    pub trials: f64,
    /// The sum of their rewards or, for amounts, how many of those were above 0.
    pub successes: f64,
    /// The sum of their rewards.
    pub total: f64,
    /// The arms that it knows.
    pub arms: usize,
    /// The events that could still have got a reward when the log ended.
    pub waiting: usize,
    /// What was read.
    pub log: Summary,
    /// What the user should know.
    pub warnings: Vec<String>,
    #[serde(skip)]
    name: String,
}

impl Outcome {
    /// A few sentences on what was learnt.
    pub fn description(&self) -> String {
        let waiting = match self.waiting {
            0 => String::new(),
            count => format!(
                " Still waiting for a reward at the log's end, and so counted in part: {}.",
                counted(count, "event")
            ),
        };
        format!(
            "{}: {}{waiting} The model has now learnt {} trials of {}.",
            self.name,
            self.log.description(),
            grouped(self.trials.round() as usize),
            counted(self.arms, "arm")
        )
    }
}

/// Returns a copy of `start` that has learnt every slot of every event, and has a fresh pool.
/// `start` itself never changes. It uses as many threads as the current rayon pool has, and the
/// result does not depend on their number.
///
/// `progress` is often told the share that is done. If it returns `false`, the result is
/// [`Error::Cancelled`].
pub fn train(
    start: &Bandit,
    log: &Log,
    progress: impl Fn(f64) -> bool + Sync,
) -> Result<(Bandit, Outcome)> {
    if start.settings().needs_time() && log.survey.untimed > 0.0 {
        return Err(log.error(hinted!(
            "the model forgets by time, so it needs the time of every event; a table needs {}",
            Hint::option("time")
        )));
    }
    if start.settings().outcome != log.options().outcome {
        return Err(
            log.error("the log was not read for the model's outcome; call `Options::follow` first")
        );
    }
    let mut warnings = log.warnings().to_vec();
    warnings.extend(log.missing_features(start));
    if let Some(((first, last), (since, until))) = start.totals().period.zip(log.survey.period)
        && since < last
        && first < until
    {
        let [first, last] = [first, last].map(spelt);
        warnings.push(format!(
            "the log overlaps the period that the model was trained on ({first} to {last}); an event in both now counts twice"
        ));
    }
    // How much an event's silence means depends on its chance of a reward, which a pilot gives.
    let pilot = log.end().map(|_| {
        let step = log.survey.rows.div_ceil(PILOT_EVENTS);
        taught(start, log, &|_| progress(0.0), step, None)
    });
    let pilot = pilot.transpose()?.map(|pilot| pilot.0);
    let (bandit, waiting) = taught(start, log, &progress, 1, pilot.as_ref())?;
    let totals = bandit.totals();
    let outcome = Outcome {
        events: log.summary().events,
        trials: totals.trials,
        successes: totals.successes,
        total: totals.total,
        arms: totals.arms.len(),
        waiting: waiting.round() as usize,
        log: log.summary().clone(),
        warnings,
        name: log.name(),
    };
    Ok((bandit, outcome))
}

/// Teaches a copy of `start` one event in every `step`. Also counts the trials that are waiting.
fn taught(
    start: &Bandit,
    log: &Log,
    progress: Progress<'_>,
    step: usize,
    pilot: Option<&Bandit>,
) -> Result<(Bandit, f64)> {
    let bandit = Bandit::resume_from_bytes(&start.to_bytes())?;
    let feeder = Feeder::expecting(log.survey.rows / step, start);
    let threads = rayon::current_num_threads();
    let waiting = if threads == 1 {
        read(log, progress, step, pilot, feeder, |mut batch| {
            batch.feed(&bandit)
        })
    } else {
        // The next batch is read while this one is learnt.
        let (sender, batches) = mpsc::sync_channel::<Feeder<'_>>(0);
        let learn = || {
            batches
                .into_iter()
                .try_for_each(|mut batch| batch.feed(&bandit))
        };
        thread::scope(|scope| {
            let send = move |batch| sender.send(batch).map_err(|_| Error::Cancelled);
            let reader = scope.spawn(|| read(log, progress, step, pilot, feeder, send));
            let learnt = with_threads(threads, learn);
            let waiting = reader
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            learnt.and(waiting)
        })
    }?;
    let state = bandit.diagnostics();
    if state.pending_trials > 0.0 || state.failure.is_some() {
        with_threads(threads, || bandit.refresh())?;
    }
    Ok((bandit, waiting))
}

/// Hands `learn` the observations of [`taught`] in batches, and counts the trials that are waiting.
fn read<'a>(
    log: &'a Log,
    progress: Progress<'_>,
    step: usize,
    pilot: Option<&Bandit>,
    mut feeder: Feeder<'a>,
    mut learn: impl FnMut(Feeder<'a>) -> Result<()>,
) -> Result<f64> {
    let (mut seen, mut waiting) = (0, 0.0);
    log.each(progress, |event, origin| {
        seen += 1;
        if seen % step != 0 {
            return Ok(());
        }
        let silent = event.trials - event.shown.successes;
        let is_waiting = log.maturity(&event) < 1.0 && silent > 0.0;
        let rate = pilot.filter(|_| is_waiting).map(|pilot| {
            let request = Request::new([event.arm().clone()]).context(event.context.clone());
            pilot.predict(&request, 0.5).map(|rates| rates[0].rate)
        });
        let rate = rate.transpose().map_err(|cause| origin.error(cause))?;
        waiting += if is_waiting { silent } else { 0.0 };
        for observation in event.observations(log.silence(&event, rate)) {
            feeder.push(observation, &event, origin);
        }
        if feeder.is_full() {
            learn(feeder.take())?;
        }
        Ok(())
    })?;
    learn(feeder)?;
    Ok(waiting)
}
