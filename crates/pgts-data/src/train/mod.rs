//! Teaching a bandit from a log.

mod audit;

use std::sync::mpsc;
use std::thread;

use pgts::serving::{Selection, Snapshot, with_threads};
use pgts::{Bandit, Observation, Request};
use serde::Serialize;

pub use self::audit::Weights;
use self::audit::{Audit, Noted};
use crate::logs::{Event, Feeder, Input, Log, Options, Origin, Progress, Summary, spelt};
use crate::text::{counted, grouped, quoted};
use crate::{Error, Hint, Result, hinted};

/// The most events that give a first guess at the rates of those that are still waiting.
const PILOT_EVENTS: usize = 50_000;

/// The size of a new model's first batch, from which it has its scales.
const FIRST_BATCH: usize = 5_000;

/// A later batch adds at most this share to what has been learnt. After more the bandit would start
/// its chains again, which costs about seven times as much.
const GROWTH: f64 = 0.42;

/// Fewer trials than this may all earn a reward by luck.
const FEWEST_TRIALS: f64 = 30.0;

/// What a bandit has just been taught.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The events in the log.
    pub events: usize,
    /// The trials that the bandit has now learnt in all.
    pub trials: f64,
    /// The sum of their rewards or, for amounts, how many of those were not 0.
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
    /// How the events were weighed, if they were.
    #[serde(skip)]
    #[doc(hidden)]
    pub weights: Option<Weights>,
}

impl Outcome {
    fn new(start: &Bandit, taught: &Bandit, log: &Log, waiting: f64) -> Self {
        let mut warnings = log.warnings().to_vec();
        warnings.extend(log.missing_features(start));
        // With metrics or losses, a cost or a score for every event is usual.
        if Snapshot::of(taught).pool.is_plain()
            && log.survey.rewarded >= log.survey.trials.max(FEWEST_TRIALS)
        {
            warnings.push(format!(
                "all {} have a reward; if the log lists only clicks or orders, add the events that earned nothing, or the model cannot tell how often an arm earns one",
                counted(log.summary().events, "event")
            ));
        }
        if let Some(((first, last), (since, until))) = start.totals().period.zip(log.survey.period)
            && since < last
        {
            let period = format!(
                "the period that the model was trained on ({} to {})",
                spelt(first),
                spelt(last)
            );
            warnings.push(match first < until {
                true => format!("the log overlaps {period}; an event in both now counts twice"),
                false => format!("the log is older than {period}, so what has changed since is averaged away; train on the oldest log first"),
            });
        }
        let (totals, prices) = (taught.totals(), &log.options().prices);
        if let Some(arm) = prices
            .keys()
            .find(|arm| !log.survey.arms.contains_key(arm.as_str()))
        {
            warnings.push(format!(
                "arm {} has a price, but is not in the log",
                quoted(arm)
            ));
        }
        Self {
            events: log.summary().events,
            trials: totals.trials,
            successes: totals.successes,
            total: totals.total,
            arms: totals.arms.len(),
            waiting: waiting.round() as usize,
            log: log.summary().clone(),
            warnings,
            name: log.name(),
            weights: None,
        }
    }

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
            "{}: {}{waiting}{} The model has now learnt {} trials of {}.",
            self.name,
            self.log.description(),
            self.weights
                .as_ref()
                .map(Weights::description)
                .unwrap_or_default(),
            grouped(self.trials.round() as usize),
            counted(self.arms, "arm")
        )
    }
}

/// Returns a copy of `start` that has learnt every slot of every event, and has a fresh pool.
/// `start` itself never changes. It uses as many threads as the current rayon pool has, and the
/// result does not depend on their number.
///
/// If the log's policy knew more than the context, or its visitors come back, the events are learnt
/// a second time, with weights.
///
/// `progress` is often told the share that is done. If it returns `false`, the result is
/// [`Error::Cancelled`].
pub fn train(
    start: &Bandit,
    log: &Log,
    progress: impl Fn(f64) -> bool + Sync,
) -> Result<(Bandit, Outcome)> {
    train_with(start, log, &progress, None)
}

fn train_with(
    start: &Bandit,
    log: &Log,
    progress: Progress<'_>,
    weights: Option<&Weights>,
) -> Result<(Bandit, Outcome)> {
    // How much an event's silence means depends on its chance of a reward, which a pilot gives.
    let pilot = log.is_cut().then(|| {
        let step = log.survey.rows.div_ceil(PILOT_EVENTS);
        teach(start, log.options(), weights, |teacher| {
            read(log, &|_| progress(0.0), step, None, teacher)
        })
    });
    let pilot = pilot.transpose()?.map(|pilot| pilot.0);
    let (bandit, audit, waiting) = teach(start, log.options(), weights, |teacher| {
        read(log, progress, 1, pilot.as_ref(), teacher)
    })?;
    if let Some(weights) = audit.weights() {
        drop((bandit, pilot));
        return train_with(start, log, progress, Some(&weights));
    }
    let outcome = Outcome {
        weights: weights.cloned(),
        ..Outcome::new(start, &bandit, log, waiting)
    };
    Ok((bandit, outcome))
}

/// Gives the result of [`Log::open`] and then [`train`], in less time: it learns as it checks.
///
/// Three kinds of log are still read again. One in any order must be sorted. With reward times, what
/// silence means shows only at the end. In Vowpal Wabbit's text, a late line may show that a word is a number.
pub fn open_and_train(
    start: &Bandit,
    inputs: impl IntoIterator<Item = impl Into<Input>>,
    options: &Options,
    progress: impl Fn(f64) -> bool + Sync,
) -> Result<(Bandit, Outcome)> {
    let inputs = inputs.into_iter().map(Into::into).collect();
    let (bandit, audit, (log, is_learnt)) = teach(start, options, None, |teacher| {
        let mut is_learning = options.reward_time.is_none() && !options.any_order;
        let log = Log::open_watched(inputs, options, &progress, &mut |event, origin| {
            is_learning &= event.slots().all(|slot| slot.reward_time.is_none());
            match is_learning {
                true => teacher.push(event, 1.0, origin),
                false => Ok(()),
            }
        })?;
        let is_learnt = is_learning && log.was_read_once() && !log.is_cut();
        if is_learnt {
            teacher.finish()?;
        }
        Ok((log, is_learnt))
    })?;
    let weights = audit.weights().filter(|_| is_learnt);
    if !is_learnt || weights.is_some() {
        drop(bandit);
        return train_with(start, &log, &progress, weights.as_ref());
    }
    let outcome = Outcome::new(start, &bandit, &log, 0.0);
    Ok((bandit, outcome))
}

/// Teaches one event in every `step`, and counts the trials that are waiting.
fn read(
    log: &Log,
    progress: Progress<'_>,
    step: usize,
    pilot: Option<&Bandit>,
    teacher: &mut Teacher<'_>,
) -> Result<f64> {
    let (mut seen, mut waiting) = (0, 0.0);
    log.each_by_time(progress, |event, origin| {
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
        teacher.push(&event, log.silence(&event, rate), &origin)
    })?;
    teacher.finish().map(|()| waiting)
}

#[derive(Default)]
struct Batch {
    feeder: Feeder,
    noted: Vec<Noted>,
}

/// Cuts a log's events into batches. Their ends follow from the counts alone, so a log gives one
/// model however it is read.
struct Teacher<'a> {
    batch: Batch,
    /// Without these, the events are audited.
    weights: Option<&'a Weights>,
    /// The observations before this batch, those of the starting model included.
    taught: usize,
    needs_time: bool,
    /// Takes a batch, and whether it is the last.
    learn: &'a mut dyn FnMut(Batch, bool) -> Result<()>,
}

impl Teacher<'_> {
    fn push(&mut self, event: &Event, silence: f64, origin: &Origin) -> Result<()> {
        if self.needs_time && event.time.is_none() {
            return Err(origin.error(hinted!(
                "the model forgets by time or has a limit for each period, so it needs the time of every event; a table needs {}",
                Hint::option("time")
            )));
        }
        let room = FIRST_BATCH
            .saturating_sub(self.taught)
            .max((GROWTH * self.taught as f64) as usize);
        if self.batch.feeder.len() >= room || self.batch.feeder.is_full() {
            self.taught = self.taught.saturating_add(self.batch.feeder.len());
            (self.learn)(std::mem::take(&mut self.batch), false)?;
        }
        let (first, keys) = (&event.shown, event.arms.iter().map(|arm| arm.key));
        let selection = match &event.option_probabilities {
            _ if silence < 1.0 => Selection::Open,
            Some(offered) => Selection::of_page(offered),
            None => Selection::logged(
                event.slots().count(),
                keys,
                &first.probabilities,
                first.propensity,
            ),
        };
        for (mut observation, slot) in event.observations(silence).zip(event.slots()) {
            if let Some(weights) = self.weights {
                observation.weight = weights.of(event, slot);
            } else if silence == 1.0 {
                let place = self.batch.feeder.len();
                self.batch.noted.push(Noted::new(event, slot, place));
            }
            observation.selection = selection.clone();
            let observation =
                (event.unit.as_deref().into_iter()).fold(observation, Observation::unit);
            self.batch.feeder.push(observation, event, origin);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        (self.learn)(std::mem::take(&mut self.batch), true)
    }
}

/// A copy of `start` that has learnt what `read` pushes, the audit of that, and what it returned.
fn teach<T: Send>(
    start: &Bandit,
    options: &Options,
    weights: Option<&Weights>,
    read: impl FnOnce(&mut Teacher<'_>) -> Result<T> + Send,
) -> Result<(Bandit, Audit, T)> {
    if (start.settings().outcome, start.settings().metrics) != (options.outcome, options.metrics) {
        let cause = "the log was not read for the model's outcome and metrics; call `Options::follow` first";
        return Err(Error::Setting(cause.into()));
    }
    let bandit = Bandit::resume_from_bytes(&start.to_bytes())?;
    let mut audit = Audit::default();
    let mut learn = |batch: &Batch, is_last: bool| {
        batch.feeder.teach(&bandit)?;
        let state = is_last.then(|| bandit.diagnostics());
        if state.is_some_and(|state| state.pending_trials > 0.0 || state.failure.is_some()) {
            bandit.refresh()?;
        }
        audit.add(&bandit, batch.feeder.observations(), &batch.noted);
        Ok::<_, Error>(())
    };
    let read = |learn: &mut dyn FnMut(Batch, bool) -> Result<()>| {
        read(&mut Teacher {
            batch: Batch::default(),
            weights,
            taught: start.totals().trials as usize,
            needs_time: start.settings().needs_time() || start.settings().has_periods(),
            learn,
        })
    };
    let found = match rayon::current_num_threads() {
        1 => with_threads(1, || read(&mut |batch, is_last| learn(&batch, is_last))),
        // The next batch is read while this one is learnt.
        threads => thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel(0);
            // The reader frees it too, or both threads would be counting references to the same names.
            let (give_back, spent) = mpsc::channel();
            let reader = scope.spawn(move || {
                read(&mut |batch, is_last| {
                    sender
                        .send((batch, is_last))
                        .map_err(|_| Error::Cancelled)?;
                    spent.try_iter().for_each(drop);
                    Ok(())
                })
            });
            let learnt = with_threads(threads, || {
                let mut batches = batches.into_iter();
                batches.try_for_each(|(batch, is_last)| {
                    learn(&batch, is_last).map(|()| _ = give_back.send(batch))
                })
            });
            let found = reader
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            learnt.and(found)
        }),
    }?;
    Ok((bandit, audit, found))
}
