//! An event rewards the latest decision that its visitor was shown before it happened or, as
//! `orders` explains, before the first event of its order.
//!
//! Events, decisions and logins may come in any order. So each event is stored with the decision
//! that it is credited to, and is placed again whenever something comes that could move it.

use foldhash::{HashMap, HashSet};
use pgts_wire::Assignment;

use super::{Visitors, orders};
use crate::credits::Credit;
use crate::database::from_json;
use crate::error::Result;
use crate::store::arrivals::Fate;
use crate::store::decisions;
use crate::store::events::{self, Event};
use crate::store::rewards::Join;
use crate::time::{DAY, Micros, SECOND};

/// The times by which the decision for a `time` must have been shown: the second is tried if the
/// first finds none. Senders cut their times to a millisecond, a second or a date. Nobody acts within
/// a second of a showing as a rule, so a decision of that same second is only a last resort.
fn deadlines(time: Micros) -> [Micros; 2] {
    [[DAY, SECOND / 1000], [DAY, SECOND]].map(|steps| {
        let step = steps.into_iter().find(|step| time % step == 0);
        time + step.map_or(0, |step| step - 1)
    })
}

/// If a visitor's latest decision cannot earn an event, this many are looked through.
const SEARCHED: i64 = 50;

enum Place {
    /// The id of a decision, and what it would get.
    Found(String, Vec<Credit>),
    Nowhere(Fate),
    /// The latest decision was not shown, or lacked the event's item.
    Deeper,
}

impl Visitors {
    /// Notes that deferred decisions have been shown after all.
    pub fn activate<'a>(
        &mut self,
        join: &mut Join,
        ids: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        if join.locked.settings.server.events.is_empty() {
            return Ok(());
        }
        for (id, texts) in decisions::texts_of(join.db, join.bandit, ids)? {
            let assignment = texts.assignment.as_deref().map(from_json::<Assignment>);
            if let Some(unit) = assignment.transpose()?.and_then(|found| found.unit) {
                self.people
                    .load(join.db, join.bandit, [&*unit].into_iter())?;
                let time = join.accounts.get(&id).map_or(0, |decision| decision.time);
                self.unsettled.push((unit, time));
            }
        }
        Ok(())
    }

    /// Stores and places the events that are new, and places again those that may have moved.
    pub(super) fn credit(&mut self, join: &mut Join, sent: Vec<&Event>) -> Result<()> {
        if sent.is_empty() && join.locked.settings.server.events.is_empty() {
            return Ok(());
        }
        let (people, unsettled) = (&self.people, &self.unsettled);
        let cut_to = |step: Micros| {
            unsettled.iter().flat_map(move |(unit, since)| {
                let ids = people.ids(unit).into_iter();
                ids.map(move |id| (id, since - since % step))
            })
        };
        let mut left = events::since(join.db, join.bandit, cut_to(SECOND))?;
        left.extend(events::at(join.db, join.bandit, cut_to(DAY))?);
        let mut seen = HashSet::default();
        left.retain(|event| seen.insert(event.id.clone()));
        let new = orders::sift(join, &mut self.arrivals, sent)?;
        orders::add_related(join, people, &new, &mut left)?;
        let old: HashMap<_, _> = left
            .iter()
            .map(|event| (event.id.clone(), event.clone()))
            .collect();
        left.extend(new);
        let mut left = orders::with_starts(people, left);
        let mut placed = Vec::new();
        for depth in [1, SEARCHED] {
            if left.is_empty() {
                break;
            }
            self.look_up(join, &left, depth)?;
            for (mut event, start) in std::mem::take(&mut left) {
                let [first, second] = deadlines(start);
                let mut place = self.place(join, &event, start, first, depth)?;
                if matches!(place, Place::Nowhere(_)) && second > first {
                    place = self.place(join, &event, start, second, depth)?;
                }
                match place {
                    Place::Deeper => {
                        left.push((event, start));
                        continue;
                    }
                    Place::Found(id, credits) => self.assign(join, &mut event, id, credits)?,
                    // What has been accepted is never taken back.
                    Place::Nowhere(_) if event.decision.is_some() => {}
                    Place::Nowhere(fate) => event.fate = fate,
                }
                placed.push(event);
            }
        }
        placed.retain(|event| old.get(&event.id) != Some(event));
        let mut bytes = 0;
        for event in &placed {
            let before = old.get(&event.id).map(|before| (before, -1));
            for (event, sign) in before.into_iter().chain([(event, 1)]) {
                self.arrivals
                    .add(event.stored, &event.name, event.fate, sign);
                bytes += sign * event.loose_bytes();
                match event.fate {
                    Fate::Credited => join.receipts.rewards += sign,
                    Fate::Late if sign > 0 => join.receipts.late += 1,
                    _ => {}
                }
            }
        }
        events::store(join.db, join.bandit, &placed, bytes)
    }

    /// Loads so many of the showings before each event, with their decisions.
    fn look_up(&mut self, join: &mut Join, events: &[(Event, Micros)], depth: i64) -> Result<()> {
        let keys = events.iter().flat_map(|(event, start)| {
            let ids = self.people.ids(&event.unit).into_iter();
            ids.flat_map(|id| deadlines(*start).map(|time| (id, time, depth)))
        });
        let keys: Vec<_> = keys.collect();
        self.visits
            .load(join.db, join.bandit, keys.iter().copied())?;
        // Whether there is a later one tells an event that came first from one of a stranger.
        let lacking = keys.iter().filter(|(id, ..)| !self.visits.has(id));
        let lacking: Vec<_> = lacking.map(|&(id, ..)| (id, Micros::MAX, 1)).collect();
        self.visits
            .load(join.db, join.bandit, lacking.into_iter())?;
        let earlier = events
            .iter()
            .flat_map(|(event, _)| event.decision.as_deref());
        join.load(self.visits.all().map(|visit| &*visit.id).chain(earlier))
    }

    /// The decision that was last shown `by` a time, for an event whose order began at `start`.
    fn place(
        &self,
        join: &mut Join,
        event: &Event,
        start: Micros,
        by: Micros,
        depth: i64,
    ) -> Result<Place> {
        let (ids, window) = (
            self.people.ids(&event.unit),
            &join.locked.settings.server.reward_window,
        );
        for visit in self.visits.before(&ids, by) {
            let decision = join.accounts.get(&visit.id);
            if decision.is_some_and(|decision| decision.active && !decision.external) {
                if window
                    .as_ref()
                    .is_some_and(|window| start > visit.last_shown + window.micros())
                {
                    return Ok(Place::Nowhere(Fate::Late));
                }
                if let Ok(Some(credits)) = join.credits(&event.reward(&visit.id))? {
                    return Ok(Place::Found(visit.id.clone(), credits));
                }
            }
            if depth < SEARCHED {
                return Ok(Place::Deeper);
            }
        }
        Ok(Place::Nowhere(
            match ids.iter().any(|id| self.visits.has(id)) {
                true => Fate::BeforeDecision,
                false => Fate::UnknownVisitor,
            },
        ))
    }

    /// Moves an event's credit to a decision.
    fn assign(
        &mut self,
        join: &mut Join,
        event: &mut Event,
        id: String,
        credits: Vec<Credit>,
    ) -> Result<()> {
        if event.decision.as_ref() == Some(&id) {
            return Ok(());
        }
        if let Some(earlier) = event
            .decision
            .take()
            .and_then(|id| join.accounts.change(&id))
        {
            earlier.credits.remove(&event.id, &credits[0].metric);
        }
        // The same order may have been reported by the decision's id too.
        let is_held = join
            .accounts
            .get(&id)
            .is_some_and(|found| found.credits.holds(&credits[0]));
        (event.fate, event.decision) = match is_held {
            true => (Fate::Duplicate, Some(id)),
            false => match join.credit(&id, credits) {
                Ok(()) => (Fate::Credited, Some(id)),
                Err(cause) => {
                    self.arrivals
                        .explain(event.stored, &event.name, cause.to_string());
                    (Fate::Refused, None)
                }
            },
        };
        Ok(())
    }
}
