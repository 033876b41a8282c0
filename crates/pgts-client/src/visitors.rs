//! This process's recent visitors: the decision that each keeps, and the id that chose their group.

use std::collections::HashMap;
use std::sync::Arc;

use pgts_decide::decide::are_distinct;
use pgts_decide::schema::page;
use pgts_decide::{Decision, Slot};
use pgts_wire::message::{Kind, Message, is_no_id};
use pgts_wire::time::Time;

use crate::error::Result;
use crate::event::{Event, Made};
use crate::published::Published;
use crate::track::queued;

/// What each of the two generations may take.
const GENERATION_BYTES: usize = 64 << 20;

/// A visitor keeps so many decisions, since they may meet several offers in turn.
const KEPT: usize = 8;

#[derive(Clone)]
struct Visitor {
    first_id: Arc<str>,
    /// How many visitors had come before that id.
    arrival: u64,
    /// Whether this is an anonymous id with which somebody has logged in.
    is_claimed: bool,
    /// The last one shown comes last. Each has its bytes.
    decisions: Vec<(Decision, usize)>,
}

/// When the newer generation is full it becomes the older. Whoever comes back moves to the newer,
/// so those who are forgotten have been away longest.
#[derive(Default)]
pub(crate) struct Visitors {
    newer: HashMap<Arc<str>, Visitor>,
    older: HashMap<Arc<str>, Visitor>,
    bytes: usize,
    arrivals: u64,
    /// Of the bandit that made the decisions.
    instance: Option<u64>,
    /// The address of the last decision's arms, which the next one mostly shares.
    last_arms: usize,
}

impl Visitors {
    fn find(&mut self, unit: &str) -> Option<&mut Visitor> {
        if let Some((unit, visitor)) = self.older.remove_entry(unit) {
            self.insert(unit, visitor);
        }
        self.newer.get_mut(unit)
    }

    fn insert(&mut self, unit: Arc<str>, visitor: Visitor) {
        let decisions = visitor.decisions.iter().map(|(_, bytes)| bytes);
        self.spend(2 * (size_of::<Visitor>() + unit.len()) + decisions.sum::<usize>());
        self.newer.insert(unit, visitor);
    }

    fn spend(&mut self, bytes: usize) {
        if self.bytes > GENERATION_BYTES {
            (self.older, self.bytes, self.last_arms) = (std::mem::take(&mut self.newer), 0, 0);
        }
        self.bytes += bytes;
    }

    /// The id whose hash gives a unit's group.
    pub(crate) fn first_id(&mut self, unit: &str) -> Option<Arc<str>> {
        Some(self.find(unit)?.first_id.clone())
    }

    /// Forgets a visitor whose decision the server no longer has, as after an erasure.
    pub(crate) fn forget(&mut self, unit: &str) {
        self.older.remove(unit);
        self.newer.remove(unit);
    }

    /// As on the server, a device's id stays with the first user who logs in with it. If both ids
    /// are known, the one that came first gives the group and the decisions.
    pub(crate) fn link(&mut self, user: &str, anonymous: &str) {
        if is_no_id(user) || is_no_id(anonymous) {
            return;
        }
        let Some(earlier) = self.find(anonymous).filter(|found| !found.is_claimed) else {
            return;
        };
        let mut joined = earlier.clone();
        earlier.is_claimed = true;
        if let Some(mut later) = self.older.remove(user).or(self.newer.remove(user)) {
            if later.arrival <= joined.arrival {
                std::mem::swap(&mut later, &mut joined);
            }
            let group = joined.decisions.last().map(|(kept, _)| kept.group());
            later
                .decisions
                .retain(|(kept, _)| Some(kept.group()) == group);
            joined.decisions.splice(..0, later.decisions);
            joined
                .decisions
                .drain(..joined.decisions.len().saturating_sub(KEPT));
            let device = Visitor {
                is_claimed: true,
                ..joined.clone()
            };
            self.insert(anonymous.into(), device);
        }
        self.insert(user.into(), joined);
    }

    /// The decision that the unit keeps in place of a fresh one. If there is none, it keeps the
    /// fresh one from now on, provided that `is_logged`.
    pub(crate) fn keep(
        &mut self,
        fresh: &Made,
        published: &Published,
        is_logged: bool,
    ) -> Option<Decision> {
        if self.instance != published.instance {
            *self = Self {
                instance: published.instance,
                ..Self::default()
            };
        }
        let (unit, decision) = (fresh.unit.as_ref()?, &fresh.decision);
        if self.find(unit).is_none() {
            self.arrivals += 1;
            let new = Visitor {
                arrival: self.arrivals,
                first_id: unit.clone(),
                is_claimed: false,
                decisions: Vec::new(),
            };
            self.insert(unit.clone(), new);
        }
        let since = decision.time()? - published.sticky?;
        let held = &mut self.find(unit)?.decisions;
        held.retain(|(kept, _)| kept.time() > Some(since));
        let is_offered = |slot: &Slot| match fresh.layout() {
            Some(layout) => {
                page::options(slot.arm()).is_some_and(|options| layout.places(options).is_ok())
            }
            // A `max_share` of 0 withdraws an arm, though not from a held-out visitor.
            None => decision.arms().iter().any(|arm| {
                arm.id() == slot.arm()
                    && (arm.max_share() != Some(0.0)
                        || decision.ranking().iter().any(|new| new.arm() == arm.id()))
            }),
        };
        let is_distinct = |page: &Decision| {
            let ids = page.ranking().iter().map(Slot::arm);
            (fresh.distinct.as_deref()).is_none_or(|name| are_distinct(decision.arms(), name, ids))
        };
        let fits = |(kept, _): &(Decision, usize)| {
            kept.ranking().len() == decision.ranking().len()
                && kept.ranking().iter().all(is_offered)
                && (is_distinct(kept) || !is_distinct(decision))
        };
        if let Some(at) = held.iter().rposition(fits) {
            held[at..].rotate_left(1);
            return held.last().map(|(kept, _)| kept.clone());
        }
        if is_logged {
            let arms = decision.arms().as_ptr().addr();
            let is_shared = std::mem::replace(&mut self.last_arms, arms) == arms;
            let bytes =
                size_of::<Made>() + fresh.bytes() + if is_shared { 0 } else { fresh.offer_bytes };
            self.spend(bytes);
            let held = &mut self.find(unit)?.decisions;
            held.drain(..held.len().saturating_sub(KEPT - 1));
            held.push((decision.clone(), bytes));
        }
        None
    }
}

/// Tells the server that a decision was shown again in place of a fresh one, which opens its window anew.
pub(crate) fn showing(kept: &Decision, fresh: &Made) -> Result<Event> {
    queued(&Message {
        kind: Some(Kind::Shown),
        user_id: fresh.unit.as_deref().map(Into::into),
        decision: Some(kept.id().into()),
        timestamp: fresh.decision.time().map(Time::Seconds),
        ..Message::default()
    })
}
