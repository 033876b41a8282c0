//! What every format is read into.

use std::path::Path;
use std::sync::Arc;

use pgts::{
    Arm, Features, Group, Layout, Observation, OptionChances, Outcome, Reward, Settings, limits,
};

use pgts_wire::ranking::{positive_amounts, settle_probabilities};
pub(super) use pgts_wire::text::group;
use pgts_wire::{Measured, REWARD};

use crate::text::{printable, quoted};
use crate::time::{SECONDS_A_DAY, spelt};
use crate::{Error, Hint, Message, Place, Result, hinted};

/// Two machines' clocks, or a time that was cut to the second, can put a reward this far early.
const CLOCK_SKEW: f64 = 60.0;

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
    /// The place of `shown` in its ranking. It is above 0 where a table lacks the rows of the slots
    /// above. Such an event has no propensities, and only teaches.
    pub first_slot: usize,
    /// The feature of the arms that no two slots could share.
    pub distinct: Option<Arc<str>>,
    /// If the arm is a page, the layout that it was chosen from. It is then the only one in `arms`.
    pub layout: Option<Layout>,
    /// For a page, the probability that each option had.
    pub option_probabilities: Option<OptionChances>,
    /// How many times this was shown.
    pub trials: f64,
    /// How many events this one stands for, in a log that was thinned.
    pub weight: f64,
    /// What kind of number the rewards are.
    pub outcome: Outcome,
    /// Whether it was read for [metrics](super::Options::metrics).
    pub has_metrics: bool,
    /// The visitor. Events of one unit are not independent.
    pub unit: Option<Arc<str>>,
    /// Who decided, in a log with a holdout.
    pub group: Option<Group>,
    /// The cells that [`Options::keep`](super::Options::keep) names, spelt as ids are.
    pub kept: Vec<Option<Arc<str>>>,
    /// Whether the log says that no reward is still to come.
    pub is_closed: bool,
}

/// One place of a ranking, or the only choice.
#[derive(Debug, Clone, Default)]
pub struct Slot {
    /// A position in the event's arms.
    pub arm: usize,
    /// The probability that this arm got this slot.
    pub propensity: Option<f64>,
    /// That probability given the slots above, if the log has it.
    pub conditional: Option<f64>,
    /// Every arm's probability, or none.
    pub probabilities: Vec<f64>,
    /// Summed over the event's trials. With metrics it is their goal, before any price.
    pub reward: f64,
    /// The metrics that are not 0.
    pub metrics: Vec<Measured>,
    /// A `reward` and its `successes` as they were read, if either names metrics.
    pub(super) unsettled: Option<Box<(Reward, Option<Reward>)>>,
    /// For amounts, how many of the rewards were not 0. For a rate it equals `reward`.
    pub successes: f64,
    /// When the reward came, if there was one and the log says. Midnight stands for a date with no
    /// time of day, and so may precede the event.
    pub reward_time: Option<f64>,
}

/// Where an event was read.
#[derive(Debug, Clone)]
pub struct Origin {
    /// The file.
    pub path: Arc<Path>,
    /// Where in the file.
    pub place: Place,
}

impl Origin {
    /// An error that names this file and line.
    pub fn error(&self, cause: impl Into<Message>) -> Error {
        Error::input(&self.path, self.place, cause)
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
            first_slot: 0,
            distinct: None,
            layout: None,
            option_probabilities: None,
            trials: 1.0,
            weight: 1.0,
            outcome: Outcome::Rate,
            has_metrics: false,
            unit: None,
            group: None,
            kept: Vec::new(),
            is_closed: false,
        }
    }

    /// The arm in the first slot.
    pub fn arm(&self) -> &Arm {
        &self.arms[self.shown.arm]
    }

    /// The probability of each arm, or of each page of a layout, under a uniform choice.
    pub fn uniform(&self) -> f64 {
        let sizes = self.layout.iter().flat_map(Layout::factors);
        let pages: f64 = sizes.map(|factor| factor.options().len() as f64).product();
        (pages * self.arms.len() as f64).recip()
    }

    /// Every slot, from the first.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> + Clone {
        [&self.shown].into_iter().chain(&self.later)
    }

    /// The question that this event answered.
    pub fn request(&self) -> pgts::Request {
        pgts::Request::new(self.arms.clone()).context(self.context.clone())
    }

    pub(super) fn slots_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        [&mut self.shown].into_iter().chain(&mut self.later)
    }

    /// What a bandit learns from each slot, with the event's weight. A trial that has earned
    /// nothing counts as `silence`, which is 1 unless a reward [may yet come](super::Log::silence).
    pub fn observations(&self, silence: f64) -> impl Iterator<Item = Observation> {
        self.slots().enumerate().map(move |(nth, slot)| {
            let counts = slot.metrics.iter().map(|of| of.count.unwrap_or(of.total));
            let rewarded = counts.fold(slot.successes, f64::max);
            let trials = self.trials - (1.0 - silence) * (self.trials - rewarded);
            let counts = Observation::new(
                self.arms[slot.arm].clone(),
                self.weight * slot.successes,
                self.weight * trials.max(rewarded),
            )
            .below(self.slots().take(nth).map(|above| &self.arms[above.arm]))
            .slot(self.first_slot + nth);
            let counts = match self.outcome {
                _ if self.has_metrics => {
                    let all = slot.metrics.iter().map(|of| of.scaled(self.weight));
                    all.fold(counts.rewarded(&0.0.into()), |event, of| of.add_to(event))
                }
                Outcome::Rate => counts,
                _ => counts.total(self.weight * slot.reward),
            };
            let mut counts = counts.context(self.context.clone());
            counts.offer = self.has_metrics.then(|| self.arms.clone());
            counts.is_held_out = self.group == Some(Group::Baseline);
            self.time.into_iter().fold(counts, Observation::time)
        })
    }

    /// Makes the checks that are the same in every format, and fills in what follows from the rest.
    pub(super) fn settle(&mut self, scoring: &Settings) -> Result<(), Message> {
        let (trials, time) = (self.trials, self.time);
        if !(0.0..=limits::TRIALS).contains(&trials) {
            return Err(format!(
                "the number of trials is {trials}, but must be from 0 to {:e}",
                limits::TRIALS
            )
            .into());
        }
        let (outcome, was_settled) = (scoring.goal_outcome(), self.has_metrics);
        (self.outcome, self.has_metrics) = (outcome, !scoring.has_one_reward());
        check_features(&self.context)?;
        self.slots_mut().try_for_each(|slot| {
            if let Some(given) = slot.unsettled.take_if(|_| scoring.has_one_reward()) {
                slot.take_only_reward(&given, scoring)?;
            }
            match outcome {
                _ if was_settled => {}
                _ if !scoring.has_one_reward() => slot.settle_metrics(trials, scoring)?,
                Outcome::Rate => slot.settle_rate(trials)?,
                _ => slot.successes = positive_amounts(slot.reward, trials, slot.successes)?,
            }
            slot.settle_time(time)?;
            settle_probabilities(&mut slot.conditional, &mut [])?;
            Ok(settle_probabilities(
                &mut slot.propensity,
                &mut slot.probabilities,
            )?)
        })
    }
}

impl Slot {
    /// Takes a reward as it was read, with the counts of its amounts.
    pub(super) fn set_reward(&mut self, reward: Reward, counts: Option<Reward>) {
        match (
            reward.number(),
            counts.as_ref().map_or(Some(0.0), Reward::number),
        ) {
            (Some(reward), Some(count)) => (self.reward, self.successes) = (reward, count),
            _ => self.unsettled = Some(Box::new((reward, counts))),
        }
    }

    /// Whether anything came of it, even if the goal does not count that.
    pub fn has_earned(&self) -> bool {
        let is_given = |given: &(Reward, _)| given.0.iter().any(|(_, value)| value != 0.0);
        self.reward != 0.0
            || !self.metrics.is_empty()
            || self.unsettled.as_deref().is_some_and(is_given)
    }

    /// The sum of one metric over the event's trials.
    pub fn metric(&self, name: &str) -> f64 {
        self.metrics
            .iter()
            .find(|of| *of.metric == *name)
            .map_or(0.0, |of| of.total)
    }

    fn take_only_reward(
        &mut self,
        (reward, counts): &(Reward, Option<Reward>),
        scoring: &Settings,
    ) -> Result<(), Message> {
        if let Some(other) = reward
            .iter()
            .find_map(|(name, _)| name.filter(|name| *name != REWARD))
        {
            let other = quoted(other);
            return Err(hinted!(
                "the reward has a metric {other}; name the metrics with {}",
                Hint::option("metrics")
            ));
        }
        let only = |given: &Reward| given.get(REWARD, scoring).unwrap_or_default();
        (self.reward, self.successes) = (only(reward), counts.as_ref().map_or(0.0, only));
        Ok(())
    }

    fn settle_metrics(&mut self, trials: f64, scoring: &Settings) -> Result<(), Message> {
        let unnamed = || (self.reward.into(), Some(self.successes.into()));
        let (reward, counts) = self.unsettled.as_deref().cloned().unwrap_or_else(unnamed);
        self.metrics = Measured::all(&reward, counts.as_ref(), trials, scoring)?;
        (self.reward, self.unsettled) = (Measured::goal(&self.metrics, scoring), None);
        self.successes = match scoring.goal_outcome() {
            Outcome::Rate => self.reward,
            _ if self.reward == 0.0 => 0.0,
            _ if trials == 1.0 => 1.0,
            _ => self
                .metrics
                .iter()
                .map(|of| of.count.unwrap_or(of.total))
                .fold(0.0, f64::max),
        };
        Ok(())
    }

    fn settle_rate(&mut self, trials: f64) -> Result<(), Message> {
        let (reward, amounts) = (self.reward, Hint::set("outcome", "amount"));
        self.successes = reward;
        if (0.0..=trials).contains(&reward) {
            Ok(())
        } else if trials == 1.0 {
            Err(hinted!(
                "the reward is {reward}, but must be from 0 to 1 unless it is a count with its trials; for money and other amounts, use {}",
                amounts
            ))
        } else {
            Err(hinted!(
                "the reward is {reward}, but must be from 0 to the number of trials ({trials}); for money and other amounts, use {}",
                amounts
            ))
        }
    }

    /// When the reward came, for an event at `shown`. One that has only a date is put in the middle
    /// of the hours that it can have had, which end no later than `wait` seconds after the event.
    pub fn reward_moment(&self, shown: f64, wait: f64) -> Option<f64> {
        let (earliest, latest) = self.reward_period(shown)?;
        Some(earliest.midpoint(latest.min(shown + wait).max(earliest)))
    }

    /// The earliest and latest time at which the reward can have come, for an event at `shown`.
    fn reward_period(&self, shown: f64) -> Option<(f64, f64)> {
        let came = self.reward_time?;
        // Where events have only dates too, the two are compared as they are.
        let is_date = came % SECONDS_A_DAY == 0.0 && shown % SECONDS_A_DAY != 0.0;
        let latest = if is_date { came + SECONDS_A_DAY } else { came };
        Some((came.max(shown), latest))
    }

    fn settle_time(&mut self, shown: Option<f64>) -> Result<(), String> {
        self.reward_time = self
            .reward_time
            .filter(|_| self.has_earned() && shown.is_some());
        let Some((shown, came)) = shown.zip(self.reward_time) else {
            return Ok(());
        };
        let (earliest, latest) = self.reward_period(shown).unwrap_or_default();
        if latest + CLOCK_SKEW < shown {
            return Err(format!(
                "the reward came at {}, before its event at {}",
                spelt(came),
                spelt(shown)
            ));
        }
        if latest <= earliest {
            self.reward_time = Some(earliest);
        }
        Ok(())
    }
}

pub(super) fn check_features(features: &Features) -> Result<(), String> {
    features
        .check()
        .map_err(|cause| printable(&cause.to_string()))
}
