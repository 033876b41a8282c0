//! Finding all that is stored of one visitor, and erasing it.

use std::collections::BTreeSet;

use pgts::{Bandit, Observation};
use serde_json::json;

use super::operator::Operator;
use crate::database::Connection;
use crate::error::{Result, ensure};
use crate::keys::Caller;
use crate::store::accounts::{self, Progress};
use crate::store::aliases::{self, People};
use crate::store::bandits::{self, State};
use crate::store::checkpoints::{self, Saved};
use crate::store::events::{self, Event};
use crate::store::record::Texts;
use crate::store::rewards::Join;
use crate::store::visits::{self, Visit, Visits};
use crate::store::{amendments, decisions};
use crate::time::Micros;

/// So many of an id's latest decisions are read at a time.
const DECISIONS: i64 = 1000;

/// What one bandit holds of a visitor.
pub struct Holding {
    pub bandit: State,
    visits: Vec<Visit>,
    /// Oldest first.
    pub decisions: Vec<(Progress, Texts)>,
    pub events: Vec<Event>,
}

impl Holding {
    fn read(db: &mut Connection, bandit: State, ids: &[String]) -> Result<Self> {
        let mut visits = Visits::default();
        visits.load(
            db,
            bandit.id,
            ids.iter().map(|id| (&**id, Micros::MAX, DECISIONS)),
        )?;
        let mut found = accounts::find(
            db,
            bandit.id,
            visits.all().map(|visit| &*visit.id).collect(),
        )?;
        found.sort_by_key(|decision| decision.time);
        let texts = decisions::texts_of(db, bandit.id, found.iter().map(|decision| &*decision.id))?;
        let mut texts: foldhash::HashMap<_, _> = texts.into_iter().collect();
        let whole = |decision: Progress| texts.remove(&decision.id).map(|texts| (decision, texts));
        let mut events = events::since(db, bandit.id, ids.iter().map(|id| (&**id, Micros::MIN)))?;
        events.sort_by_key(|event| event.time);
        Ok(Self {
            visits: visits.all().cloned().collect(),
            decisions: found.into_iter().filter_map(whole).collect(),
            events,
            bandit,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.visits.is_empty() && self.events.is_empty()
    }

    /// Each decision leaves an empty entry, since the log has no gaps.
    fn erase(&self, db: &mut Connection) -> Result<()> {
        let (bandit, now) = (self.bandit.id, db.now()?);
        let Some(locked) = bandits::lock(db, bandit)? else {
            return Ok(());
        };
        let mut join = Join::new(db, bandit, &locked, now);
        join.load(self.decisions.iter().map(|(decision, _)| &*decision.id))?;
        for (decision, _) in &self.decisions {
            if let Some(decision) = join.accounts.change(&decision.id) {
                decision.active = false;
                decision.credits.0.clear();
            }
        }
        join.finish()?;
        for (decision, _) in &self.decisions {
            decisions::blank(db, bandit, &decision.id, decision.time)?;
        }
        visits::delete(db, bandit, self.visits.iter())?;
        events::delete(db, bandit, &self.events)
    }
}

/// A visitor, as the bandits that a key may use know them.
pub struct Unit {
    /// The id that was asked for, and all that any of those bandits links to it.
    pub ids: Vec<String>,
    /// One for each of those bandits.
    pub holdings: Vec<Holding>,
}

impl Operator<'_> {
    pub fn unit(&self, caller: &Caller, id: &str) -> Result<Unit> {
        let database = &self.service.database;
        let mut all = database.read(bandits::all)?;
        all.retain(|bandit| caller.may_use(&bandit.name));
        for bandit in &all {
            while database.read(|db| visits::are_behind(db, bandit.id))? {
                database.write(|db| {
                    bandits::lock(db, bandit.id)?;
                    visits::catch_up(db, bandit.id)
                })?;
            }
        }
        database.read(|db| {
            let (mut ids, mut known) = (BTreeSet::from([id.to_owned()]), 0);
            while std::mem::replace(&mut known, ids.len()) < ids.len() {
                for bandit in &all {
                    let mut people = People::default();
                    people.load(db, bandit.id, ids.iter().map(String::as_str))?;
                    ids.extend(people.all().cloned());
                }
            }
            let ids = Vec::from_iter(ids);
            let holdings = all
                .into_iter()
                .map(|bandit| Holding::read(db, bandit, &ids));
            let holdings = holdings.collect::<Result<_>>()?;
            Ok(Unit { ids, holdings })
        })
    }

    /// Returns how many ids, decisions and events it erased. The links go last, so that an erasure
    /// which is cut short can be asked for again.
    pub fn erase(&self, caller: &Caller, id: &str) -> Result<[usize; 3]> {
        let (database, mut decisions, mut events) = (&self.service.database, 0, 0);
        let unit = loop {
            let unit = self.unit(caller, id)?;
            let seen = self.observations(&unit)?;
            for holding in &unit.holdings {
                self.erase_from_oldest_checkpoint(holding, &seen)?;
            }
            for holding in unit.holdings.iter().filter(|holding| !holding.is_empty()) {
                database.write(|db| holding.erase(db))?;
                decisions += holding.decisions.len();
                events += holding.events.len();
            }
            // Only a full page may have left some out.
            let count = |holding: &Holding| holding.visits.len().max(holding.events.len()) as i64;
            if unit
                .holdings
                .iter()
                .all(|holding| count(holding) < DECISIONS)
            {
                break unit;
            }
        };
        database.write(|db| {
            let mut all: Vec<_> = unit
                .holdings
                .iter()
                .map(|holding| holding.bandit.id)
                .collect();
            all.sort_unstable();
            for bandit in all {
                bandits::lock(db, bandit)?;
                aliases::delete(db, bandit, &unit.ids)?;
            }
            self.record(
                db,
                None,
                "erase",
                &json!({"decisions": decisions, "events": events}),
            )
        })?;
        database.settle()?;
        let was_known = unit.ids.len() > 1 || decisions + events > 0;
        Ok([
            if was_known { unit.ids.len() } else { 0 },
            decisions,
            events,
        ])
    }

    /// The contexts and the arms that a model may have kept.
    fn observations(&self, unit: &Unit) -> Result<Vec<Observation>> {
        let (service, mut seen) = (self.service, Vec::new());
        for Holding {
            bandit, decisions, ..
        } in &unit.holdings
        {
            for (decision, texts) in decisions {
                let context: pgts::Features = crate::database::from_json(&texts.context)?;
                let shown = service.catalogs.arms(
                    &service.database,
                    bandit.id,
                    texts.catalog,
                    Some(&texts.shown),
                )?;
                let observe =
                    |arm| Observation::new(arm, 0.0, decision.trials).context(context.clone());
                seen.extend(shown.into_iter().map(observe));
            }
        }
        Ok(seen)
    }

    /// The learner replays the log without the visitor, but only from the oldest checkpoint on. One
    /// that was uploaded may hold the rows of any bandit's export.
    fn erase_from_oldest_checkpoint(&self, holding: &Holding, seen: &[Observation]) -> Result<()> {
        let (database, id) = (&self.service.database, holding.bandit.id);
        let (state, mut all) =
            database.read(|db| Ok((bandits::get(db, id)?, checkpoints::all(db, id)?)))?;
        all.retain(|checkpoint| checkpoint.ancestor);
        let Some(root) = all
            .last()
            .filter(|root| root.learned > 0.0 && !seen.is_empty())
        else {
            return Ok(());
        };
        let is_in_it = |(decision, _): &(Progress, Texts)| {
            decision.number.is_some_and(|number| number <= root.number)
        };
        if ![checkpoints::UPLOAD, checkpoints::ROLLBACK].contains(&&*root.cause)
            && !holding.decisions.iter().any(is_in_it)
        {
            return Ok(());
        }
        let mut cleaned = Vec::new();
        for checkpoint in all
            .iter()
            .filter(|checkpoint| checkpoint.number == root.number)
        {
            let file = database.read(|db| checkpoints::file(db, id, checkpoint.id))?;
            // Nothing is ever read from a damaged one.
            if let Ok(bandit) = Bandit::from_bytes(&file)
                && pgts::serving::erase(&bandit, seen)?
            {
                let saved = Saved {
                    file: bandit.to_bytes(),
                    number: checkpoint.number,
                    latest: checkpoint.latest,
                    learned: checkpoint.learned,
                    corrected: checkpoint.corrected,
                };
                cleaned.push((checkpoint.id, saved));
            }
        }
        if cleaned.is_empty() {
            return Ok(());
        }
        self.revise(id, "erase", json!({"checkpoint": root.id}), |db, now| {
            ensure!(
                now.revision == state.revision + 1,
                Unavailable,
                "the bandit was changed meanwhile; send it again"
            );
            for (checkpoint, saved) in &cleaned {
                checkpoints::rewrite(db, id, *checkpoint, saved)?;
            }
            amendments::mark(db, id, &[root.number + 1])?;
            bandits::restart(db, id)
        })
        .map(drop)
    }
}
