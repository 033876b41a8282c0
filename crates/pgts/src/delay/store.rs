//! The decisions that wait for their rewards.

use std::collections::VecDeque;

use foldhash::HashMap;
use pgts_decide::selection::Selection;
use pgts_decide::tuning::TUNING;
use serde::Serialize;

use super::clock::{Clock, is_early};
use super::reports::Reports;
use super::rows::Rows;
use super::weighing::Weighing;
use super::{Arrivals, Delays};
use crate::error::{Error, Result, ensure};
use crate::learn::Observation;
use crate::posterior::Counts;
use crate::schema::{key, limits};
use crate::settings::{Outcome, Settings};

/// A waiting slot and its place in the index, with the room that both keep to grow.
const WAITING_BYTES: usize = 2 * (size_of::<Waiting>() + 16);

/// What became of a reward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Receipt {
    /// It will be learnt.
    Accepted,
    /// The decision already has a reward, so this one changed nothing.
    Duplicate,
    /// The decision's window had closed, or the decision was never shown.
    Late,
    /// It happened before the decision, which so cannot have earned it.
    Early,
}

impl Receipt {
    /// `"accepted"`, `"duplicate"`, `"late"` or `"early"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Duplicate => "duplicate",
            Self::Late => "late",
            Self::Early => "early",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Waiting {
    /// The key of the decision's id. A decision's slots are neighbours.
    pub id: u64,
    pub time: f64,
    pub reward: f64,
    /// Negative until a reward has come.
    pub delay: f32,
    pub row: u32,
    pub selection: Selection,
}

#[derive(Debug, Default)]
pub(crate) struct Store {
    /// In the order shown.
    pub(super) queue: VecDeque<Waiting>,
    /// The number of the queue's first item. Numbers wrap.
    front: u32,
    /// The number of each decision's first slot.
    by_id: HashMap<u64, u32>,
    pub(super) rows: Rows,
    /// What the queue's selections hold.
    selection_bytes: usize,
    pub(super) clock: Clock,
    pub(super) reports: Reports,
    /// The rewards of decisions that have left.
    pub(super) arrivals: Option<Arrivals>,
    /// How many more events may come before the learner is told of them.
    pub(super) patience: usize,
    /// When it was last told.
    pub(super) told_at: Option<f64>,
}

impl Store {
    /// How many decisions are waiting.
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    fn bytes(&self) -> usize {
        self.queue.len() * WAITING_BYTES + self.selection_bytes + self.rows.bytes
    }

    fn arrivals(&mut self, window: f64) -> &mut Arrivals {
        self.arrivals.take_if(|arrivals| arrivals.window != window);
        self.arrivals.get_or_insert_with(|| Arrivals::new(window))
    }

    /// Opens a decision's window, unless it is open. The slots have been checked.
    pub fn open(&mut self, id: &str, time: f64, slots: &[Observation], window: f64) {
        let id = key(id);
        if self.by_id.contains_key(&id) {
            return;
        }
        for shown in slots {
            let row = self.rows.hold(shown);
            self.push(Waiting {
                id,
                time,
                reward: 0.0,
                delay: -1.0,
                row,
                selection: shown.selection.clone(),
            });
            self.patience = self.patience.saturating_sub(1);
        }
        self.clock.see_decision(time, window);
    }

    pub(super) fn push(&mut self, waiting: Waiting) {
        let number = self.front.wrapping_add(self.queue.len() as u32);
        self.by_id.entry(waiting.id).or_insert(number);
        self.selection_bytes += waiting.selection.bytes();
        self.queue.push_back(waiting);
    }

    /// Gives a reward to one arm of a decision, by default the first. Its numbers have been checked.
    pub fn reward(
        &mut self,
        id: &str,
        arm: Option<&str>,
        reward: f64,
        time: Option<f64>,
        window: f64,
    ) -> Result<Receipt> {
        let receipt = match self.find(id, arm)?.map(|at| &mut self.queue[at]) {
            // A decision that is dated ahead of the clock may have the wrong time itself.
            Some(waiting)
                if self.clock.now.is_none_or(|now| waiting.time <= now)
                    && time.is_some_and(|time| is_early(time, waiting.time)) =>
            {
                Receipt::Early
            }
            Some(waiting) if waiting.delay >= 0.0 => Receipt::Duplicate,
            Some(waiting) => {
                let delay = time.map_or(self.clock.age(waiting.time), |time| time - waiting.time);
                if delay <= window {
                    // Such a batch has all that had happened, so only the wait until the last one is a delay.
                    let before = (self.clock.now)
                        .and_then(|now| self.reports.before_batch(time.unwrap_or(now), now));
                    let delay = before.map_or(delay, |before| before - waiting.time);
                    (waiting.reward, waiting.delay) = (reward, delay.max(0.0) as f32);
                    Receipt::Accepted
                } else {
                    Receipt::Late
                }
            }
            None => Receipt::Late,
        };
        if receipt == Receipt::Late && reward != 0.0 {
            self.arrivals(window).add_late(1.0);
        }
        if let (Receipt::Accepted, Some(time)) = (receipt, time) {
            self.clock.see(time, window);
        }
        if let (Receipt::Accepted, Some(now)) = (receipt, self.clock.now) {
            self.reports
                .add(time.map_or(now, |time| time.min(now)), now);
        }
        self.patience = self.patience.saturating_sub(1);
        Ok(receipt)
    }

    fn find(&self, id: &str, arm: Option<&str>) -> Result<Option<usize>> {
        let id_key = key(id);
        let first = self
            .by_id
            .get(&id_key)
            .map(|number| number.wrapping_sub(self.front) as usize);
        let (Some(first), Some(arm)) = (first, arm) else {
            return Ok(first);
        };
        let mut slots = self
            .queue
            .range(first..)
            .take_while(|slot| slot.id == id_key);
        let slot = slots.position(|slot| self.rows.get(slot.row).arm.id() == arm);
        let missing = || Error::Invalid(format!("arm {arm:?} was not shown in decision {id:?}"));
        Ok(Some(first + slot.ok_or_else(missing)?))
    }

    /// Lets time pass.
    pub fn reach(&mut self, time: f64) -> Result<()> {
        ensure!(
            self.clock
                .now
                .is_none_or(|now| time - now <= limits::TIME_AHEAD),
            Invalid,
            "the time {time} is more than ten years after the latest decision"
        );
        self.clock.reach(time);
        Ok(())
    }

    /// The time, once enough events agree on it, and whether it may be the first after a wrong one.
    pub fn now(&self) -> Option<(f64, bool)> {
        let now = self.clock.now?;
        Some((now, self.told_at.is_none_or(|then| now < then)))
    }

    /// Whether the learner should be told what has changed.
    pub fn is_due(&self, window: f64) -> bool {
        let has_aged = self
            .told_at
            .is_some_and(|then| self.clock.age(then) > window / TUNING.waiting.tellings);
        self.patience == 0 || has_aged || self.bytes() > limits::WAITING_BYTES
    }

    /// The delays of all the rewards so far.
    pub fn delays(&self, window: f64) -> Delays {
        let known = self
            .arrivals
            .clone()
            .filter(|arrivals| arrivals.window == window);
        let mut arrivals = known.unwrap_or_else(|| Arrivals::new(window));
        for waiting in self.queue.iter().filter(|waiting| waiting.reward != 0.0) {
            arrivals.add(waiting.delay.into(), self.clock.age(waiting.time));
        }
        arrivals.delays()
    }

    /// Takes out the decisions whose windows have closed, and gives their events and the
    /// provisional rows of the rest. To stay within `room` bytes, the oldest close early.
    pub fn take_events(&mut self, settings: &Settings, room: usize) -> [Vec<Observation>; 2] {
        let window = settings.reward_window;
        let delays = window.map(|window| self.delays(window)).unwrap_or_default();
        let mut closed = self.close(window);
        if self.bytes() > room {
            let kept = (TUNING.waiting.kept_share * room as f64) as usize;
            closed.extend(self.close_early(kept, window, &delays, settings.outcome));
        }
        self.arrivals.iter_mut().for_each(Arrivals::fade);
        let rows = self.provisional_rows(settings, &delays);
        // Telling costs a little for each decision, and much for each row.
        let count = self.queue.len();
        let cost =
            rows.len() / TUNING.waiting.rows_per_event + count / TUNING.waiting.decisions_per_event;
        self.patience = (count / TUNING.waiting.overdue_one_in).min(cost);
        self.told_at = self.clock.now;
        [closed, rows]
    }

    fn close(&mut self, window: Option<f64>) -> Vec<Observation> {
        let clock = self.clock;
        let is_over =
            |waiting: &Waiting| window.is_none_or(|window| clock.age(waiting.time) >= window);
        let (mut closed, mut younger) = (Vec::new(), Vec::new());
        for _ in 0..self
            .queue
            .iter()
            .rposition(is_over)
            .map_or(0, |last| last + 1)
        {
            let waiting = self.pop();
            match is_over(&waiting) {
                true => closed.push(self.release(waiting, window)),
                false => younger.push(waiting),
            }
        }
        for waiting in younger.into_iter().rev() {
            self.front = self.front.wrapping_sub(1);
            self.by_id.insert(waiting.id, self.front);
            self.queue.push_front(waiting);
        }
        closed
    }

    /// A reward must count as a whole trial here, so silence counts for less than its age says,
    /// which keeps the rate right on average.
    fn close_early(
        &mut self,
        room: usize,
        window: Option<f64>,
        delays: &Delays,
        outcome: Outcome,
    ) -> Vec<Observation> {
        let (mut closed, mut last_id) = (Vec::new(), None);
        let (mut trials, mut rewarded) = (0.0, 0.0);
        while self
            .queue
            .front()
            .is_some_and(|next| self.bytes() > room || Some(next.id) == last_id)
        {
            let waiting = self.pop();
            last_id = Some(waiting.id);
            trials += delays.share(self.clock.age(waiting.time));
            rewarded += f64::from(waiting.reward != 0.0);
            closed.push(self.release(waiting, window));
        }
        let weight = ((trials - rewarded) / (closed.len() as f64 - rewarded)).clamp(0.0, 1.0);
        for event in closed
            .iter_mut()
            .filter(|event| event.counts.successes == 0.0)
        {
            event.counts.trials = weight;
            event.total = (outcome == Outcome::Amount).then_some(0.0);
        }
        closed
    }

    fn pop(&mut self) -> Waiting {
        let waiting = self.queue.pop_front().expect("the caller has counted");
        self.front = self.front.wrapping_add(1);
        self.by_id.remove(&waiting.id);
        waiting
    }

    fn release(&mut self, waiting: Waiting, window: Option<f64>) -> Observation {
        if let Some(window) = window.filter(|_| waiting.reward != 0.0) {
            let age = self.clock.age(waiting.time);
            self.arrivals(window).add(waiting.delay.into(), age);
        }
        self.selection_bytes -= waiting.selection.bytes();
        let event = Observation {
            selection: waiting.selection,
            unit: None,
            counts: Counts {
                successes: waiting.reward,
                trials: 1.0,
            },
            total: None,
            time: Some(self.no_later_than_now(waiting.time)),
            ..self.rows.get(waiting.row).clone()
        };
        self.rows.release(waiting.row);
        event
    }

    /// How old a decision was when rewards were last reported, unless it had not been made.
    pub(super) fn reported_age(&self, waiting: &Waiting) -> Option<f64> {
        let until = self.clock.now.map(|now| self.reports.until(now));
        let age = until.map_or(0.0, |until| until - self.no_later_than_now(waiting.time));
        // A reward may be ahead of the clock, and its decision is then at least that old.
        Some(age.max(waiting.delay.into())).filter(|&age| age >= 0.0)
    }

    fn no_later_than_now(&self, time: f64) -> f64 {
        self.clock.now.map_or(time, |now| now.min(time))
    }

    fn provisional_rows(&self, settings: &Settings, delays: &Delays) -> Vec<Observation> {
        let mut weighing = Weighing::new(settings, delays);
        let mut places = vec![Weighing::NOWHERE; self.rows.capacity()];
        for waiting in &self.queue {
            let successes = match settings.outcome {
                Outcome::Rate => waiting.reward,
                _ => f64::from(waiting.reward != 0.0),
            };
            let Some(age) = self.reported_age(waiting) else {
                continue;
            };
            let (place, shown) = (
                &mut places[waiting.row as usize],
                self.rows.get(waiting.row),
            );
            let counts = Counts {
                successes,
                trials: 1.0,
            };
            weighing.add(
                place,
                shown,
                self.no_later_than_now(waiting.time),
                age,
                counts,
                waiting.reward,
            );
        }
        weighing.finish()
    }
}
