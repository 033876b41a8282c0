//! Teaching a bandit from a log.

use pgts::Bandit;
use serde::Serialize;

use crate::logs::{Feeder, Log, Summary, spelt};
use crate::text::{counted, grouped};
use crate::{Error, Hint, Result, hinted};

/// What a bandit has just been taught.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The events in the log.
    pub events: usize,
    /// The trials that the bandit has now learnt in all.
    pub trials: f64,
    /// The sum of their rewards.
    pub successes: f64,
    /// The arms that it knows.
    pub arms: usize,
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
        format!(
            "{}: {} The model has now learnt {} trials of {}.",
            self.name,
            self.log.description(),
            grouped(self.trials.round() as usize),
            counted(self.arms, "arm")
        )
    }
}

/// Returns a copy of `start` that has learnt every slot of every event, and has a fresh pool.
/// `start` itself never changes.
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
    let (bandit, mut feeder) = (
        Bandit::resume_from_bytes(&start.to_bytes())?,
        Feeder::default(),
    );
    log.each(&progress, |event, origin| {
        for (nth, slot) in event.slots().enumerate() {
            let observation = event.observation(
                slot.arm,
                event.weight * slot.reward,
                event.weight * event.trials,
            );
            feeder.push(observation.slot(nth), &event, origin);
        }
        if feeder.is_full() {
            feeder.feed(&bandit)
        } else {
            Ok(())
        }
    })?;
    feeder.feed(&bandit)?;
    let state = bandit.diagnostics();
    if state.pending_trials > 0.0 || state.failure.is_some() {
        bandit.refresh().map_err(Error::from)?;
    }
    let totals = bandit.totals();
    let outcome = Outcome {
        events: log.summary().events,
        trials: totals.trials,
        successes: totals.successes,
        arms: totals.arms.len(),
        log: log.summary().clone(),
        warnings,
        name: log.name(),
    };
    Ok((bandit, outcome))
}
