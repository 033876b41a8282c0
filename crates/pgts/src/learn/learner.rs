//! Everything learnt so far, and how an event joins it.

use std::collections::BTreeMap;

use pgts_decide::tuning::TUNING;

use super::clock::{Clock, Guard, horizon, weight_on_arrival};
use super::drift::{Arrival, Drift, OpenPeriods, period_of, without_offset};
use super::observation::{Observation, Tally};
use super::part::Part;
use super::reason::{Reason, follows_drift};
use super::reservoir::Reservoir;
use super::sizes::Sizes;
use super::tracking::Fresh;
use crate::decide::{Pool, RewardSums};
use crate::error::{Result, ensure};
use crate::limits;
use crate::model::Ordered;
use crate::posterior::Counts;
use crate::schema::check_time;
use crate::scorebook::Scorebook;
use crate::settings::{Outcome, Settings, Span};

/// How the last full refresh went.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub acceptance: f64,
    pub failure: Option<String>,
    /// After a failure, how many more observations to wait for before trying again.
    pub waits: u64,
    /// How many that was at first.
    pub patience: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Learner {
    pub chance: Part,
    pub sizes: Option<Sizes>,
    pub clock: Clock,
    pub guard: Guard,
    /// An event at this point has weight 1. Decay is applied in steps, each of which moves it.
    pub origin: Clock,
    /// The earliest and latest time passed in.
    pub period: Option<(f64, f64)>,
    /// Without decay, and with retired arms.
    pub total: RewardSums,
    /// The trials learnt since the last full refresh.
    pub pending: f64,
    pub reservoir: Reservoir,
    pub report: Report,
    /// The keys of the arms that have had events since the schedule was last looked at.
    pub touched: Ordered<()>,
    pub fresh: Fresh,
    pub drift: Drift,
    pub scorebook: Scorebook,
}

pub(super) fn sums_of(tally: Tally, outcome: Outcome) -> RewardSums {
    let size = if outcome == Outcome::Amount && tally.successes > 0.0 {
        tally.total / tally.successes
    } else {
        1.0
    };
    RewardSums {
        successes: tally.successes,
        trials: tally.trials,
        total: tally.total,
        total_of_squares: tally.total * size,
    }
}

impl Learner {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            chance: Part::new(false),
            sizes: (outcome == Outcome::Amount).then(Sizes::default),
            clock: Clock::default(),
            guard: Guard::default(),
            origin: Clock::default(),
            period: None,
            total: RewardSums::default(),
            pending: 0.0,
            reservoir: Reservoir::default(),
            report: Report::default(),
            touched: Ordered::default(),
            fresh: Fresh::default(),
            drift: Drift::default(),
            scorebook: Scorebook::default(),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.chance]
            .into_iter()
            .chain(self.sizes.as_ref().map(|sizes| &sizes.part))
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        [&mut self.chance]
            .into_iter()
            .chain(self.sizes.as_mut().map(|sizes| &mut sizes.part))
    }

    /// Learns observations that have been checked. `waiting`, if given, replaces those that wait.
    /// `decisions` is how many the bandit has made.
    pub fn add(
        &mut self,
        closed: &[Observation],
        waiting: Option<&[Observation]>,
        pool: &Pool,
        decisions: u64,
    ) {
        let settings = &pool.settings;
        let waited = self.chance.rows.weight.trials;
        if waiting.is_some() {
            self.parts_mut().for_each(Part::drop_waiting);
        }
        let mut events = 0.0;
        for observation in closed {
            if let Some(tally) = observation
                .tally(settings.outcome)
                .ok()
                .filter(|tally| !tally.is_empty())
            {
                self.add_closed(observation, tally, pool, decisions);
                events += tally.trials.min(TUNING.schedule.most_credit);
            }
        }
        if let Some(waiting) = waiting {
            self.fresh.clear();
            self.sizes
                .iter_mut()
                .for_each(|sizes| sizes.foresee(waiting));
        }
        let tides = waiting.map_or_else(BTreeMap::new, |rows| self.open_tides(rows, pool));
        for observation in waiting.unwrap_or_default() {
            if let Some(tally) = observation
                .waiting_tally(settings.outcome)
                .ok()
                .filter(|tally| !tally.is_empty())
            {
                let seconds = observation
                    .time
                    .map(|time| time.min(self.clock.seconds.unwrap_or(time)));
                let at = Clock {
                    seconds,
                    ..self.clock
                };
                self.origin.seconds = self.origin.seconds.or(seconds);
                self.clock.catch_up(at);
                self.begin_epoch_if_due(observation, false);
                let weight = self.origin.decay_since(at, settings.half_life);
                let period = observation.time.map(|time| period_of(time, settings));
                let tide = period.and_then(|period| tides.get(&period).copied());
                self.add_rows(
                    observation,
                    tally,
                    at,
                    weight,
                    Reason::Waiting(tide.unwrap_or(0.0)),
                );
            }
        }
        let grown = if waiting.is_some() {
            (self.chance.rows.weight.trials - waited).max(0.0)
        } else {
            0.0
        };
        for part in self.parts_mut() {
            part.schedule.credit += events.max(grown);
        }
        self.report.waits = self.report.waits.saturating_sub(closed.len().max(1) as u64);
    }

    /// For each period of the open windows, how far its tide is from that of the last closed one.
    fn open_tides(&mut self, waiting: &[Observation], pool: &Pool) -> BTreeMap<i64, f64> {
        let (settings, mut periods) = (&pool.settings, OpenPeriods::default());
        let Part {
            design, records, ..
        } = &mut self.chance;
        for observation in waiting.iter().filter(|_| follows_drift(settings)) {
            let Some(time) = observation.time else {
                continue;
            };
            design.record(observation, records);
            self.fresh.encode(design, records);
            let event = self
                .fresh
                .event(observation.arm.key, observation.counts, &pool.chance);
            periods.add(period_of(time, settings), event, &self.drift);
        }
        let rows = &self.chance.rows;
        periods.tides(&mut self.drift, rows.total_events() * rows.information())
    }

    pub(super) fn forget_motion_of_sizes(&mut self) {
        self.sizes
            .iter_mut()
            .for_each(|sizes| sizes.drift = Drift::default());
    }

    fn add_closed(&mut self, observation: &Observation, tally: Tally, pool: &Pool, decisions: u64) {
        let settings = &pool.settings;
        let seconds = observation.time.map(|time| {
            self.period = Some(self.period.map_or((time, time), |(first, last)| {
                (first.min(time), last.max(time))
            }));
            self.guard.admit(
                observation,
                time,
                self.clock.seconds.unwrap_or(time),
                settings,
            )
        });
        let (trials, events) = (self.clock.events, self.clock.events + tally.trials);
        let at = Clock { events, seconds };
        self.move_clock(at, settings.half_life, TUNING.schedule.most_decay);
        let weight = self.origin.decay_since(at, settings.half_life)
            * weight_on_arrival(tally.trials, settings.half_life);
        let arrival = Arrival {
            time: observation.time.filter(|_| observation.is_in_order),
            has_both: self.total.successes > 0.0 && self.total.successes < self.total.trials,
            believed: self.clock.seconds,
            shortest: TUNING.drift.shortest_update,
            decisions,
            trials,
        };
        let learnt = weight * observation.weight;
        let counts = self.note_event(observation, tally.counts().scaled(learnt), arrival, pool);
        let reason = Reason::New(arrival, pool);
        self.add_recorded(observation, (tally, counts), at, learnt, reason);
        self.scorebook
            .add(observation, tally, settings.outcome, weight);
        self.total = self.total.plus(sums_of(tally, settings.outcome));
        self.pending += tally.trials;
        self.chance.schedule.observations += 1.0;
        let weight = weight * tally.trials;
        self.reservoir
            .offer(observation, weight, &self.chance, settings.max_rows);
        if let Some(time) = self.clock.seconds.and_then(|now| self.guard.confirmed(now)) {
            self.jump(time, settings);
        }
    }

    /// Comes before an event of the present is recorded.
    #[inline]
    fn begin_epoch_if_due(&mut self, observation: &Observation, has_tide: bool) {
        let (Part { rows, design, .. }, arm) = (&mut self.chance, &observation.arm);
        let is_unknown = |key| design.vocabularies.arms.column_of_value(key).is_none();
        let is_launch = match arm.is_page() {
            true => arm.category_keys().any(is_unknown),
            false => !rows.arms.contains_key(&arm.key),
        };
        if (has_tide || is_launch)
            && design.epochs.may_begin(self.drift.now)
            && self.drift.elapsed < TUNING.drift.launch_moment
        {
            let time = observation.time.zip(self.clock.seconds);
            (design.epochs).begin(self.drift.now, time.map(|(time, now)| time.min(now)));
        } else if is_launch {
            design.epochs.since = self.drift.now;
        }
    }

    /// Records a new event's features, and shows it to the filter of drift and to tracking. Returns
    /// its counts with the tide and the arm's age taken out.
    fn note_event(
        &mut self,
        observation: &Observation,
        counts: Counts,
        arrival: Arrival,
        pool: &Pool,
    ) -> Counts {
        let known_offset = match follows_drift(&pool.settings) {
            true => self.drift.arrive(arrival),
            false => Some(0.0),
        };
        if known_offset.is_none() {
            self.begin_epoch_if_due(observation, self.drift.tide_ladder.is_moving());
        }
        let (
            Part {
                rows,
                design,
                records,
                ..
            },
            key,
        ) = (&mut self.chance, observation.arm.key);
        design.record(observation, records);
        let is_tracked = self.fresh.has_room(counts);
        if is_tracked || known_offset.is_none() {
            self.fresh.encode(design, records);
        }
        let mut weight = 1.0;
        let offset = known_offset.unwrap_or_else(|| {
            let mut event = self.fresh.event(key, counts, &pool.chance);
            if observation.arm.is_page() {
                (self.drift).give_to_option(&mut event, &observation.arm, arrival.trials);
            }
            weight = self.drift.weight(event.arm);
            self.drift.add(event, rows, &pool.chance)
        });
        let counts = without_offset(counts.scaled(weight), offset, rows, false);
        if is_tracked {
            self.fresh.push(key, counts);
        }
        counts
    }

    /// Adds an event that the filter of drift is not to learn from.
    pub(super) fn add_rows(
        &mut self,
        observation: &Observation,
        tally: Tally,
        at: Clock,
        weight: f64,
        reason: Reason,
    ) {
        let Part {
            rows,
            design,
            records,
            ..
        } = &mut self.chance;
        design.record(observation, records);
        let mut counts = tally.counts().scaled(weight);
        if let Reason::Waiting(tide) = reason {
            let offset = tide + self.drift.offset(observation.arm.key);
            counts = without_offset(counts, offset, rows, true);
        }
        self.add_recorded(observation, (tally, counts), at, weight, reason);
    }

    /// Adds the event that was recorded last to each part. The chance gets `counts`.
    pub(super) fn add_recorded(
        &mut self,
        observation: &Observation,
        (tally, counts): (Tally, Counts),
        at: Clock,
        weight: f64,
        reason: Reason,
    ) {
        let (is_new, is_waiting) = (
            matches!(reason, Reason::New(..)),
            matches!(reason, Reason::Waiting(_)),
        );
        let sums = sums_of(
            tally,
            if self.sizes.is_some() {
                Outcome::Amount
            } else {
                Outcome::Rate
            },
        );
        if observation.arm.is_page() {
            let parts = self
                .parts_mut()
                .take(1 + usize::from(tally.successes > 0.0));
            parts.for_each(|part| part.rows.make_room_for_pages());
        }
        let history = self
            .chance
            .add_recorded(&observation.arm, counts, is_waiting);
        history.last_seen.catch_up(at);
        if is_new {
            history.total = history.total.plus(sums);
        }
        if observation.slot == 0 {
            let kept = if is_waiting {
                &mut history.waiting_sums
            } else {
                &mut history.sums
            };
            *kept = kept.plus(sums.scaled(weight));
        }
        if let Some(sizes) = self.sizes.as_mut().filter(|_| tally.successes > 0.0) {
            sizes.add(observation, tally, weight, reason);
            sizes.part.schedule.observations += f64::from(is_new);
        }
        self.touched.insert(observation.arm.key, ());
    }

    /// Moves the clock far, and gives the events that were held their true weights.
    fn jump(&mut self, time: f64, settings: &Settings) {
        let (before, held) = (self.clock, std::mem::take(&mut self.guard.held));
        self.move_clock(
            Clock {
                seconds: Some(time),
                ..before
            },
            settings.half_life,
            1.0,
        );
        let believed = self.clock;
        (self.clock.seconds, self.origin.seconds, self.guard.support) =
            (Some(time), Some(time), held.len());
        for history in self.chance.rows.arms.values_mut() {
            history.last_seen.seconds = history.last_seen.seconds.map(|seen| seen.min(time));
        }
        let half_life = settings
            .half_life
            .filter(|span| matches!(span, Span::Seconds(_)));
        for held in held {
            let (at, learnt_at) = (
                Clock {
                    seconds: Some(held.time().min(time)),
                    ..before
                },
                Clock {
                    seconds: Some(held.learnt_at),
                    ..before
                },
            );
            let owed =
                self.clock.decay_since(at, half_life) - believed.decay_since(learnt_at, half_life);
            if let Ok(tally) = held.observation.tally(settings.outcome) {
                self.add_rows(&held.observation, tally, at, owed.max(0.0), Reason::Counted);
            }
        }
    }

    /// Lets time pass with no event.
    pub fn wait_until(&mut self, time: f64, settings: &Settings) -> Result<()> {
        check_time(time)?;
        let latest = self.clock.seconds.unwrap_or(time);
        ensure!(
            time - latest <= limits::TIME_AHEAD || self.guard.support < TUNING.clock.witnesses,
            Invalid,
            "the time {time} is more than ten years after the latest one learnt, {latest}"
        );
        self.period = self.period.map(|(first, last)| (first, last.max(time)));
        if self
            .guard
            .held
            .iter()
            .any(|held| (latest..=time).contains(&held.time()))
        {
            self.jump(time, settings);
        }
        self.move_clock(
            Clock {
                events: 0.0,
                seconds: Some(time),
            },
            settings.half_life,
            1.0,
        );
        Ok(())
    }

    /// Takes the time of the waiting decisions, which has its own guard. Events that close are then
    /// a window behind the clock, and must not set it back.
    pub fn follow(&mut self, now: f64, may_go_back: bool, settings: &Settings) {
        self.guard = Guard::settled();
        if may_go_back && self.clock.seconds > Some(now + horizon(settings)) {
            self.jump(now, settings);
            self.guard = Guard::settled();
        }
        let to = Clock {
            events: 0.0,
            seconds: Some(now),
        };
        self.move_clock(to, settings.half_life, TUNING.schedule.most_decay);
    }

    /// Applies the decay that is outstanding, if its factor is below `threshold`.
    pub fn move_clock(&mut self, to: Clock, half_life: Option<Span>, threshold: f64) {
        self.clock.catch_up(to);
        self.origin.seconds = self.origin.seconds.or(self.clock.seconds);
        let factor = self.clock.decay_since(self.origin, half_life);
        if factor < threshold {
            self.chance.decay(factor);
            self.scorebook.decay(factor);
            self.sizes.iter_mut().for_each(|sizes| sizes.decay(factor));
            self.origin = self.clock;
        }
    }
}
