//! What a visitor keeps: a decision for the sticky span, and a group after logging in.

use foldhash::{HashMap, HashSet};
use pgts_wire::SentArm;

use super::Visitors;
use super::messages::Showing;
use crate::database::from_json;
use crate::error::Result;
use crate::store::decisions;
use crate::store::record::{Enrolment, Record, Texts};
use crate::store::rewards::Join;
use crate::store::visits::{self, Visit};
use crate::time::Micros;

/// A unit keeps one of this many latest showings, since it may meet several offers in turn.
const KEEPABLE: i64 = 8;

/// Whether a decision that showed these arms can answer a request.
type MayKeep = dyn Fn(&[SentArm]) -> bool + Send + Sync;

/// What the store must know of a request whose fresh decision may have to give way.
pub struct Asked {
    pub may_keep: Box<MayKeep>,
    /// Under a holdout, the id whose hash chose its group.
    pub grouped_by: Option<String>,
    /// Whether its id is the caller's own, which may be sent again or be rewarded.
    pub has_own_id: bool,
}

/// Why a fresh decision was not stored.
pub enum Instead {
    /// The visitor keeps the decision with this id.
    Kept(String, Texts),
    /// It must be made again, in the group of the visitor's first id.
    Regrouped(String),
}

enum Choice {
    /// The decision with this id.
    Keep(String),
    /// By the visitor's first id.
    Regroup(String),
    Fresh,
}

fn is_live(join: &Join, visit: &Visit) -> bool {
    let span = join.locked.settings.server.sticky.as_ref();
    span.is_some_and(|span| visit.decided + span.micros() > join.now)
}

impl Visitors {
    /// For each request, what takes the place of its decision, if anything does.
    pub fn answer(
        &mut self,
        join: &mut Join,
        requests: &[(&Record, &Asked)],
    ) -> Result<Vec<Option<Instead>>> {
        let own_ids = requests.iter().filter(|(_, asked)| asked.has_own_id);
        let own_ids: Vec<_> = own_ids.map(|(record, _)| &*record.id).collect();
        let (mut stored, mut answered) = (HashSet::default(), HashMap::default());
        if join.locked.settings.server.sticky.is_some() {
            stored.extend(decisions::known(
                join.db,
                join.bandit,
                own_ids.iter().copied(),
            )?);
            answered.extend(visits::by_request(
                join.db,
                join.bandit,
                own_ids.into_iter(),
            )?);
            let units = requests
                .iter()
                .flat_map(|(record, _)| record.unit.as_deref());
            let ids = units.flat_map(|unit| self.people.ids(unit));
            let keys = ids.map(|id| (id, Micros::MAX, KEEPABLE));
            self.visits.load(join.db, join.bandit, keys)?;
            let live = self.visits.all().filter(|visit| is_live(join, visit));
            let live = live.map(|visit| &*visit.id);
            let ids: HashSet<_> = live.chain(answered.values().map(String::as_str)).collect();
            join.load(ids.iter().copied())?;
            self.keepable
                .extend(decisions::texts_of(join.db, join.bandit, ids.into_iter())?);
        }
        let mut answers = Vec::with_capacity(requests.len());
        for &(record, asked) in requests {
            let unit = record.unit.as_deref().unwrap_or_default();
            let earlier = answered
                .get(&record.id)
                .filter(|id| self.keepable.contains_key(*id));
            let kept = |id: &String| Instead::Kept(id.clone(), self.keepable[id].clone());
            let choice = self.kept(join, unit, record, asked)?;
            answers.push(if stored.contains(&record.id) {
                None
            } else if let Some(id) = earlier {
                Some(kept(id))
            } else if let Choice::Keep(id) = choice {
                let answer = kept(&id);
                answered.insert(record.id.clone(), id.clone());
                self.showings.push(Showing {
                    unit: unit.into(),
                    decision: id,
                    time: None,
                    request: asked.has_own_id.then(|| record.id.clone()),
                    is_deferred: !record.active,
                });
                Some(answer)
            } else if let Choice::Regroup(first) = choice {
                Some(Instead::Regrouped(first))
            } else {
                // The unit's other requests in this transaction are to keep this decision.
                if join.locked.settings.server.sticky.is_some() {
                    stored.insert(record.id.clone());
                    self.keepable
                        .insert(record.id.clone(), record.texts.clone());
                    self.visits
                        .suppose(Visit::first(unit, &record.id, join.now));
                }
                None
            });
        }
        Ok(answers)
    }

    /// What a unit gets for this request. A decision that a login brought in from another device
    /// is kept only if the visitor has none of their own, and it is of their group.
    fn kept(&self, join: &mut Join, unit: &str, fresh: &Record, asked: &Asked) -> Result<Choice> {
        let mut merged = None;
        for visit in self.visits.before(&self.people.ids(unit), Micros::MAX) {
            // One that was sealed without ever being shown can earn nothing.
            let can_earn = join.accounts.get(&visit.id).is_none_or(|decision| {
                !decision.external && (decision.active || decision.number.is_none())
            });
            if let Some(texts) = self.keepable.get(&visit.id)
                && can_earn
                && is_live(join, visit)
                && visit.id != fresh.id
                && (asked.may_keep)(&from_json::<Vec<SentArm>>(&texts.shown)?)
            {
                let found = Enrolment::of(texts)?;
                if !found.is_merged {
                    return Ok(Choice::Keep(visit.id.clone()));
                }
                if found.assignment.group == Enrolment::of(&fresh.texts)?.assignment.group {
                    merged.get_or_insert(&visit.id);
                }
            }
        }
        if let Some(by) = &asked.grouped_by
            && let first = self.people.first_id(join.db, join.bandit, unit)?
            && first != *by
        {
            return Ok(Choice::Regroup(first));
        }
        Ok(merged.cloned().map_or(Choice::Fresh, Choice::Keep))
    }

    /// Notes decisions that have just been stored.
    pub fn visit<'a>(
        &mut self,
        join: &mut Join,
        records: impl Iterator<Item = &'a Record>,
    ) -> Result<()> {
        for record in records {
            let Some(unit) = &record.unit else { continue };
            let mut visit = Visit::first(unit, &record.id, record.time.unwrap_or(join.now));
            let first = self.people.first_id(join.db, join.bandit, unit)?;
            if first != *unit {
                let enrolment = Enrolment {
                    first_id: Some(first.clone()),
                    ..Enrolment::of(&record.texts)?
                };
                decisions::set_enrolment(join.db, join.bandit, &record.id, &enrolment)?;
                visit.visitor = Some(first);
            }
            self.unsettled.push((unit.clone(), visit.time));
            self.visits.put(visit);
        }
        Ok(())
    }

    /// Notes that decisions were shown again. Each stays one trial, and its window starts anew.
    pub(super) fn show(&mut self, join: &mut Join, showings: &[&Showing]) -> Result<()> {
        let (now, window) = (join.now, &join.locked.settings.server.reward_window);
        join.load(showings.iter().map(|showing| &*showing.decision))?;
        let sent = showings
            .iter()
            .filter_map(|showing| Some((&*showing.unit, showing.time?)));
        let keys = sent.flat_map(|(unit, time)| {
            let ids = self.people.ids(unit).into_iter();
            ids.map(move |id| (id, time, 1))
        });
        self.visits.load(join.db, join.bandit, keys)?;
        for Showing {
            unit,
            decision: id,
            time,
            request,
            is_deferred,
        } in showings
        {
            let Some(decision) = join.accounts.change(id).filter(|found| !found.external) else {
                continue;
            };
            let time = time.unwrap_or(now).max(decision.time);
            decision.last_shown = decision.last_shown.max(Some(time));
            decision.opened = now;
            decision.active |= !is_deferred && decision.number.is_none();
            let goes_on = |run: &&Visit| {
                (&run.unit, &run.id) == (unit, id)
                    && request.is_none()
                    && window
                        .as_ref()
                        .is_none_or(|window| time <= run.last_shown + window.micros())
            };
            let latest = self
                .visits
                .before(&self.people.ids(unit), time)
                .first()
                .copied();
            let visit = match latest.filter(goes_on) {
                Some(run) => Visit {
                    last_shown: run.last_shown.max(time),
                    ..run.clone()
                },
                None => Visit {
                    request: request.clone().unwrap_or_default(),
                    decided: decision.time,
                    ..Visit::first(unit, id, time)
                },
            };
            self.unsettled.push((unit.clone(), time));
            self.visits.put(visit);
        }
        Ok(())
    }
}
