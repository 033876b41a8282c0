//! Following the log, so that reading the lift costs the same however long the log is.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use pgts::Group;

use super::tally::{Placement, REWARD, Tally, Visit};
use super::upgrade;
use crate::crypto;
use crate::database::{Connection, from_json, to_json};
use crate::earnings;
use crate::error::Result;
use crate::settings::Settings;
use crate::store::amendments::Amendment;
use crate::store::bandits::{self, State};
use crate::store::lifts::{self, Count, Span, Unit};
use crate::store::log::{self, Entry};
use crate::store::record::{Enrolment, Extras};
use crate::store::retractions::Retractions;
use crate::time::{DAY, HOUR};

/// An entry of the log that was made under a holdout.
pub(super) struct Assigned<'a> {
    entry: &'a Entry,
    placement: Placement,
    /// Where its unit belongs, if this entry enrols it.
    first_placement: Placement,
    /// The key of its unit, and the one that schema 2 gave that.
    unit: Option<(i64, Option<i64>)>,
}

fn group_of(is_baseline: bool) -> Group {
    [Group::Bandit, Group::Baseline][usize::from(is_baseline)]
}

/// What turns entries of the log into visits.
pub(super) struct Roll<'a> {
    pub bandit: i64,
    pub settings: &'a Settings,
    pub count: &'a Count,
    pub retractions: Retractions,
    /// Those that have been read or enrolled.
    units: HashMap<i64, Unit>,
}

impl<'a> Roll<'a> {
    pub fn new(db: &mut Connection, state: &'a State, count: &'a Count) -> Result<Self> {
        Ok(Self {
            bandit: state.id,
            settings: &state.settings,
            count,
            retractions: Retractions::of(db, state.id)?,
            units: HashMap::new(),
        })
    }

    /// Those of the entries that count, each given with the JSON of its assignment. It also reads
    /// their units.
    pub fn assigned<'e>(
        &mut self,
        db: &mut Connection,
        entries: impl IntoIterator<Item = (&'e Entry, &'e Option<String>)>,
    ) -> Result<Vec<Assigned<'e>>> {
        let mut all = Vec::new();
        for (entry, assignment) in entries {
            if entry.counts(&self.retractions)
                && !entry.external
                && let Some(found) = assignment
                    .as_deref()
                    .map(from_json::<Enrolment>)
                    .transpose()?
                && let Some((holdout, group)) = found.assignment.holdout.zip(found.assignment.group)
            {
                let first = found
                    .first_placement
                    .map(|(holdout, is_baseline)| (holdout, group_of(is_baseline)));
                let old = |unit: &str| crypto::number(&to_json(&(holdout, group, unit)));
                let has_old = self.count.has_old_sums();
                all.push(Assigned {
                    entry,
                    placement: (holdout, group),
                    first_placement: first.unwrap_or((holdout, group)),
                    unit: found
                        .visitor()
                        .map(|unit| (lifts::unit_key(unit), has_old.then(|| old(unit)))),
                });
            }
        }
        let keys = all.iter().filter_map(|one| one.unit);
        let keys = keys.flat_map(|(key, old)| old.into_iter().chain([key]));
        for unit in lifts::units(db, self.bandit, keys)? {
            if unit.run == self.count.run {
                self.units.entry(unit.unit).or_insert(unit);
            }
        }
        Ok(all)
    }

    /// Enrols the entry's unit, if this is its first decision with a chance of either group.
    fn enrol(&mut self, one: &Assigned) {
        let (Some((key, old)), (holdout, group)) = (one.unit, one.first_placement) else {
            return;
        };
        let is_old = old.is_some_and(|old| self.units.contains_key(&old));
        let new = Unit {
            unit: key,
            run: self.count.run,
            time: one.entry.time,
            holdout: Some(holdout),
            is_baseline: group == Group::Baseline,
            first: if is_old { 0 } else { one.entry.number },
        };
        let unit = self.units.entry(key).or_insert(new);
        if unit.holdout == Some(1.0) && holdout < 1.0 {
            *unit = new;
        }
        unit.time = unit.time.max(one.entry.time);
    }

    pub fn visit(&self, one: &Assigned) -> Visit {
        let entry = one.entry;
        let unit = one.unit.and_then(|(key, _)| self.units.get(&key));
        let enrolment = unit.and_then(|unit| {
            let group = group_of(unit.is_baseline);
            // What came before the unit was enrolled, under a holdout of 1, is no part of the trial.
            let is_enrolled = one.placement.0 < 1.0 || entry.number >= unit.first;
            Some((unit.holdout.filter(|_| is_enrolled)?, group))
        });
        let slots = entry.credits.counted().map(|credit| credit.slot);
        let mut rewards = BTreeMap::<String, f64>::new();
        for slot in BTreeSet::from_iter(slots.chain([entry.slot as usize])) {
            if self.settings.has_metrics() {
                for earned in
                    earnings::earned(entry, &Extras::default(), slot, &self.settings.model.values)
                {
                    *rewards.entry(earned.metric.to_string()).or_default() += earned.total;
                }
                continue;
            }
            let credited = entry
                .credits
                .sum(slot, None)
                .filter(|_| slot as i64 != entry.slot);
            let credited = credited.map(|sum| self.settings.counted(sum, 1.0, None).1);
            let own = entry.total.filter(|_| slot as i64 == entry.slot);
            *rewards.entry(REWARD.into()).or_default() += own.or(credited).unwrap_or_default();
        }
        let scattered = || FixedState::default().hash_one(entry.number) as usize;
        Visit {
            placement: one.placement,
            enrolment: enrolment.unwrap_or(one.placement),
            is_first: one.unit.is_none() || unit.is_some_and(|unit| unit.first == entry.number),
            has_unit: one.unit.is_some(),
            lot: one.unit.map_or_else(scattered, |(key, _)| key as usize),
            rewards: rewards.into_iter().collect(),
        }
    }

    /// Takes some entries out of the stored tallies, and puts others in.
    fn store(mut self, db: &mut Connection, out: &[Assigned], new: &[Assigned]) -> Result<()> {
        let mut hours = BTreeMap::<_, Tally>::new();
        let mut enter = |roll: &Self, one: &Assigned, sign: f64| {
            let tally = hours.entry(Span::around(one.entry.time, HOUR)).or_default();
            tally.enter(&roll.visit(one), sign);
        };
        out.iter().for_each(|one| enter(&self, one, -1.0));
        // A unit leaves with its first decision.
        let stays = |old: &Assigned| {
            new.iter()
                .any(|one| (one.entry.number, one.unit) == (old.entry.number, old.unit))
        };
        let leaving = out.iter().filter(|one| !stays(one));
        let leaving: Vec<i64> = (leaving.filter(|one| self.visit(one).is_first))
            .filter_map(|one| Some(one.unit?.0))
            .collect();
        self.units.retain(|key, _| !leaving.contains(key));
        lifts::forget(db, self.bandit, &leaving)?;
        for one in new {
            self.enrol(one);
            enter(&self, one, 1.0);
        }
        lifts::store_units(db, self.bandit, self.units.values())?;
        let mut changes = hours.clone();
        for (hour, tally) in &hours {
            for span in [Span::around(hour.start, DAY), Span::ALL] {
                changes.entry(span).or_default().add(tally, 1.0);
            }
        }
        for (span, change) in changes {
            let mut tally = self.stored(db, span)?;
            tally.add(&change, 1.0);
            lifts::store_tally(db, self.bandit, span, &to_json(&tally))?;
        }
        Ok(())
    }

    pub fn stored(&self, db: &mut Connection, span: Span) -> Result<Tally> {
        let found = lifts::tallies(db, self.bandit, span.length, span.start..span.start + 1)?;
        match found.first() {
            Some(tally) => from_json(tally),
            None if span == Span::ALL => upgrade::tally(&self.count.sums, db.now()?),
            None => Ok(Tally::default()),
        }
    }
}

/// Counts some more of the log. Returns whether more is waiting.
pub fn count(db: &mut Connection, state: &State) -> Result<bool> {
    let Some(count) = lifts::lock(db, state.id)? else {
        return Ok(false);
    };
    let entries = log::assignments(db, state.id, count.number)?;
    let mut roll = Roll::new(db, state, &count)?;
    let new = roll.assigned(db, entries.iter().map(|(entry, json)| (entry, json)))?;
    roll.store(db, &[], &new)?;
    let last = entries.last();
    let number = last.map_or(count.number.max(state.sealed), |(entry, _)| entry.number);
    lifts::advance(db, state.id, number)?;
    Ok(number < state.sealed)
}

/// Follows entries that now belong to another unit. Each has the JSON of its assignment before and after.
pub fn reassign(
    db: &mut Connection,
    bandit: i64,
    all: &[(Entry, [Option<String>; 2])],
) -> Result<()> {
    let Some(count) = lifts::lock(db, bandit)? else {
        return Ok(());
    };
    let state = bandits::get(db, bandit)?;
    let mut roll = Roll::new(db, &state, &count)?;
    let counted = || all.iter().filter(|(entry, _)| entry.number <= count.number);
    let before = roll.assigned(db, counted().map(|(entry, [json, _])| (entry, json)))?;
    let after = roll.assigned(db, counted().map(|(entry, [_, json])| (entry, json)))?;
    roll.store(db, &before, &after)
}

/// Follows changes to entries that have been counted. Their assignments must still be stored.
pub fn amend(db: &mut Connection, bandit: i64, all: &[Amendment]) -> Result<()> {
    let Some(count) = lifts::lock(db, bandit)? else {
        return Ok(());
    };
    let counted: Vec<_> = (all.iter().filter(|one| one.before.number <= count.number)).collect();
    if counted.is_empty() {
        return Ok(());
    }
    let found = lifts::assignments(db, bandit, counted.iter().map(|one| &*one.id))?;
    let (state, found): (_, HashMap<_, _>) =
        (bandits::get(db, bandit)?, found.into_iter().collect());
    let mut roll = Roll::new(db, &state, &count)?;
    let known = || (counted.iter()).filter_map(|&one| Some((one, found.get(&one.id)?)));
    let before = roll.assigned(db, known().map(|(one, json)| (&one.before, json)))?;
    let after = roll.assigned(db, known().map(|(one, json)| (&one.after, json)))?;
    roll.store(db, &before, &after)
}
