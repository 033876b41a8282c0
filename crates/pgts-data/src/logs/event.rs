//! What every format is read into.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashSet, HashSetExt};
use pgts::{Arm, Features, Observation, Value, limits};

use crate::text::{grouped, listed, quoted};
use crate::{Error, Message, Place, Result};

/// The squares of importance weights then stay finite.
const MIN_PROPENSITY: f64 = 1e-100;

/// An event, nothing where a line has no outcome, or what is wrong with the line.
pub(super) type Parsed = Result<Option<Event>, Message>;

/// Takes each event that a format reads, or the error of a bad line.
pub(super) type Sink<'a> = &'a mut dyn FnMut(Place, Result<Option<Event>>) -> Result<()>;

/// One decision and its outcome, or counts of many alike.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// Seconds since 1970.
    pub time: Option<f64>,
    /// What was known before the choice.
    pub context: Features,
    /// Events in a row that have the same offer share one allocation, so work on it can be cached.
    pub arms: Arc<[Arm]>,
    /// The first slot.
    pub shown: Slot,
    /// The slots of a ranking after the first.
    pub later: Vec<Slot>,
    /// How many times this was shown.
    pub trials: f64,
    /// How many events this one stands for, in a log that was thinned.
    pub weight: f64,
}

/// One place of a ranking, or the only choice.
#[derive(Debug, Clone, Default)]
pub struct Slot {
    /// A position in the event's arms.
    pub arm: usize,
    /// The arm's probability, given the slots before it.
    pub propensity: Option<f64>,
    /// Every arm's probability, or none.
    pub probabilities: Vec<f64>,
    /// Summed over the event's trials.
    pub reward: f64,
}

/// Where an event was read.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    /// The file.
    pub path: &'a Path,
    /// Where in the file.
    pub place: Place,
}

impl Origin<'_> {
    /// An error that names this file and line.
    pub fn error(self, cause: impl Into<Message>) -> Error {
        Error::input(self.path, self.place, cause)
    }
}

impl Event {
    /// One trial of the arm at position `shown`, with no context, time or propensity.
    pub fn new(arms: Arc<[Arm]>, shown: usize, reward: f64) -> Self {
        Self {
            time: None,
            context: Features::new(),
            arms,
            shown: Slot {
                arm: shown,
                reward,
                ..Slot::default()
            },
            later: Vec::new(),
            trials: 1.0,
            weight: 1.0,
        }
    }

    /// The arm in the first slot.
    pub fn arm(&self) -> &Arm {
        &self.arms[self.shown.arm]
    }

    /// The probability of each arm under a uniform choice.
    pub fn uniform(&self) -> f64 {
        (self.arms.len() as f64).recip()
    }

    /// Every slot, from the first.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        [&self.shown].into_iter().chain(&self.later)
    }

    /// The question that this event answered.
    pub fn request(&self) -> pgts::Request {
        pgts::Request::new(self.arms.clone()).context(self.context.clone())
    }

    /// These counts of one of the event's arms, in its context and at its time.
    pub fn observation(&self, arm: usize, successes: f64, trials: f64) -> Observation {
        let counts = Observation::new(self.arms[arm].clone(), successes, trials);
        let observation = counts.context(self.context.clone());
        match self.time {
            Some(time) => observation.time(time),
            None => observation,
        }
    }

    /// The checks that are the same in every format.
    pub(super) fn check(&self) -> Result<(), String> {
        let trials = self.trials;
        if !(0.0..=limits::TRIALS).contains(&trials) {
            return Err(format!(
                "the number of trials is {trials}, but must be from 0 to {:e}",
                limits::TRIALS
            ));
        }
        for slot in self.slots() {
            let reward = slot.reward;
            if !(0.0..=trials).contains(&reward) {
                return Err(if trials == 1.0 {
                    format!(
                        "the reward is {reward}, but must be from 0 to 1 unless it is a count with its trials"
                    )
                } else {
                    format!(
                        "the reward is {reward}, but must be from 0 to the number of trials ({trials})"
                    )
                });
            }
            if let Some(bad) = slot
                .propensity
                .filter(|p| !(MIN_PROPENSITY..=1.0).contains(p))
            {
                return Err(format!(
                    "the propensity is {bad:?}, but must be above 0 and at most 1"
                ));
            }
            if let Some(bad) = slot
                .probabilities
                .iter()
                .find(|p| !(0.0..=1.0).contains(*p))
            {
                return Err(format!("a probability is {bad:?}, but must be from 0 to 1"));
            }
        }
        Ok(())
    }
}

/// Checks the arms that one event has on offer.
pub(super) fn offer(arms: Vec<Arm>) -> Result<Arc<[Arm]>, String> {
    if arms.len() > limits::OFFERED_ARMS {
        let [count, limit] = [arms.len(), limits::OFFERED_ARMS].map(grouped);
        return Err(format!(
            "{count} arms on offer are more than the limit of {limit}"
        ));
    }
    let mut seen = HashSet::with_capacity(arms.len());
    for arm in &arms {
        check_text(arm.id())?;
        if !seen.insert(arm.id()) {
            return Err(format!("arm {} is on offer twice", quoted(arm.id())));
        }
    }
    drop(seen);
    Ok(arms.into())
}

pub(super) fn position(arms: &[Arm], shown: &str) -> Result<usize, String> {
    arms.iter()
        .position(|arm| arm.id() == shown)
        .ok_or_else(|| {
            let offered = match arms {
                [] => "none".into(),
                _ => listed(arms.iter().map(Arm::id)),
            };
            format!(
                "the shown arm {} is not among those on offer: {offered}",
                quoted(shown)
            )
        })
}

fn check_text(text: &str) -> Result<(), String> {
    if text.len() > limits::TEXT_BYTES {
        let limit = grouped(limits::TEXT_BYTES);
        return Err(format!(
            "{} is longer than the limit of {limit} bytes",
            quoted(text)
        ));
    }
    Ok(())
}

/// Refuses the values that no bandit would take.
pub(super) fn check_features(features: &Features) -> Result<(), String> {
    features.iter().try_for_each(|(name, value)| {
        check_text(name)?;
        match value {
            Value::Category(level) => check_text(level),
            Value::Number(number) if number.is_nan() || number.abs() > limits::MAGNITUDE => {
                Err(format!(
                    "feature {} is {number:e}, but must be a number within ±{:e}",
                    quoted(name),
                    limits::MAGNITUDE
                ))
            }
            _ => Ok(()),
        }
    })
}

/// Makes ids for actions that may have none of their own, or the same as another's.
#[derive(Default)]
pub(super) struct Namer(foldhash::HashMap<String, usize>);

impl Namer {
    pub(super) fn name(&mut self, mut id: String) -> String {
        if id.is_empty() {
            id.push_str("action");
        } else if id.len() > limits::TEXT_BYTES / 2 {
            let mut sum = flate2::Crc::new();
            sum.update(id.as_bytes());
            id = format!("{}…{:08x}", &id[..id.floor_char_boundary(100)], sum.sum());
        }
        match *self
            .0
            .entry(id.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 => id,
            count => format!("{id}#{count}"),
        }
    }
}
