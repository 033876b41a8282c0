//! What has become of a decision, whether it still waits or is in the log. Whoever changes that
//! holds the bandit's lock.

use foldhash::HashMap;

use super::amendments::{self, Amendment};
use super::log::Entry;
use super::traffic::Traffic;
use crate::credits::{Credit, Credits};
use crate::database::{Connection, Json, bulk, params, row};
use crate::error::Result;
use crate::settings::Settings;
use crate::time::Micros;

row! {
    /// The schema explains the fields.
    #[derive(Clone)]
    pub struct Progress {
        pub id: String,
        /// Its place in the log, once it has been sealed.
        pub number: Option<i64>,
        pub time: Micros,
        pub opened: Micros,
        pub last_shown: Option<Micros>,
        pub external: bool,
        pub active: bool,
        pub rewarded: bool,
        /// Entries from schema 1 have only their successes.
        pub total: Option<f64>,
        pub successes: f64,
        pub trials: f64,
        pub slot: i64,
        pub arrived: Option<Micros>,
        pub delivery: Option<Micros>,
        pub reward_ids: Option<Json<Vec<String>>>,
        pub credits: Credits,
    }
}

pub fn find(db: &mut Connection, bandit: i64, mut ids: Vec<&str>) -> Result<Vec<Progress>> {
    ids.sort_unstable();
    ids.dedup();
    let mut found: Vec<Progress> = db.find(
        bulk!("SELECT id, NULL, time, opened, last_shown, opened = 0, active, reward IS NOT NULL, reward, CAST(0 AS DOUBLE PRECISION),
            trials, slot, arrived, delivery, reward_ids, credits FROM pgts_pending WHERE bandit + 0 = $1 AND id" in keys),
        bandit,
        ids.iter().map(|id| params![*id]),
    )?;
    found.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    ids.retain(|id| found.binary_search_by_key(id, |open| &open.id).is_err());
    found.extend(db.find::<Progress>(
        bulk!("SELECT l.id, number, l.time, COALESCE(opened, l.time), last_shown, external, active, rewarded, total, successes,
            trials, slot, arrived, delivery, reward_ids, credits FROM pgts_decisions d CROSS JOIN pgts_log l
            WHERE d.bandit = $1 AND l.bandit = $1 AND l.time = d.time AND l.id = d.id AND d.id" in keys),
        bandit,
        ids.iter().map(|id| params![*id]),
    )?);
    Ok(found)
}

impl Progress {
    /// Earlier releases stored one sum, and the ids of the rewards in it.
    fn recall_credits(&mut self, settings: &Settings) {
        if !self.rewarded || !self.credits.0.is_empty() {
            return;
        }
        let sum = Credit {
            slot: self.slot as usize,
            value: (self.total).unwrap_or(settings.unscaled(self.successes, self.trials)),
            time: self.arrived.unwrap_or(self.time),
            ..Credit::default()
        };
        let part = |id| Credit {
            id: Some(id),
            value: 0.0,
            ..sum.clone()
        };
        let ids = self.reward_ids.take().into_iter().flat_map(|ids| ids.0);
        self.credits.0.extend(ids.map(part));
        self.credits.0.push(sum);
    }

    /// Sets the columns that sum up the credits: `reward`, or the goal, in the slot that earned one first.
    fn sum_up(&mut self, settings: &Settings, now: Micros) {
        let credits = &self.credits;
        let rewards = credits
            .counted()
            .filter(|credit| credit.metric.is_none() || settings.has_metrics());
        let first = rewards.min_by_key(|credit| (credit.value == 0.0, credit.time, credit.slot));
        let slot = first.map_or(0, |credit| credit.slot);
        self.total = settings.summed(credits, slot);
        (self.slot, self.rewarded) = (slot as i64, self.total.is_some());
        self.arrived = credits.counted().map(|credit| credit.time).min();
        let has_earned = credits.counted().any(|credit| credit.value != 0.0);
        self.delivery = has_earned.then(|| self.delivery.unwrap_or(now - self.opened));
        if self.number.is_some() {
            let (successes, total) = settings.counted(self.total.unwrap_or(0.0), self.trials, None);
            (self.successes, self.total) = (successes, Some(total));
        }
    }

    pub fn entry(&self) -> Option<Entry> {
        Some(Entry {
            number: self.number?,
            time: self.time,
            external: self.external,
            active: self.active,
            trials: self.trials,
            successes: self.successes,
            total: self.total,
            slot: self.slot,
            arrived: self.arrived,
            credits: self.credits.clone(),
        })
    }

    fn count_in(&self, traffic: &mut Traffic, sign: f64) {
        if self.active && !self.external {
            let total = self.total.unwrap_or(self.successes);
            traffic.add(self.time, self.successes, total, self.rewarded, sign);
        }
    }
}

/// The decisions that one transaction works on: each as it was read, and as it is if it has changed.
#[derive(Default)]
pub struct Accounts(HashMap<String, (Progress, Option<Progress>)>);

impl Accounts {
    /// Reads those that it does not hold yet.
    pub fn load<'a>(
        &mut self,
        db: &mut Connection,
        bandit: i64,
        settings: &Settings,
        ids: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let ids = ids.filter(|id| !self.0.contains_key(*id)).collect();
        for mut found in find(db, bandit, ids)? {
            found.recall_credits(settings);
            self.0.insert(found.id.clone(), (found, None));
        }
        Ok(())
    }

    pub fn get(&self, id: &str) -> Option<&Progress> {
        let (read, changed) = self.0.get(id)?;
        Some(changed.as_ref().unwrap_or(read))
    }

    pub fn change(&mut self, id: &str) -> Option<&mut Progress> {
        let (read, changed) = self.0.get_mut(id)?;
        Some(changed.get_or_insert_with(|| read.clone()))
    }

    /// Stores what has changed. A change to what an entry of the log has earned is an amendment.
    pub fn store(
        self,
        db: &mut Connection,
        bandit: i64,
        settings: &Settings,
        now: Micros,
    ) -> Result<()> {
        let (mut changed, mut amended, mut traffic) = (Vec::new(), Vec::new(), Traffic::default());
        for (old, new) in self.0.into_values() {
            let Some(mut new) = new else { continue };
            new.sum_up(settings, now);
            if let Some((before, after)) = old.entry().zip(new.entry())
                && (old.active != new.active || old.credits.sums() != new.credits.sums())
            {
                old.count_in(&mut traffic, -1.0);
                new.count_in(&mut traffic, 1.0);
                let id = old.id;
                amended.push(Amendment { id, before, after });
            }
            changed.push((new.credits.to_json(), new));
        }
        let (mut open, mut sealed) = (Vec::new(), Vec::new());
        for (credits, new) in &changed {
            let mut row = params![
                bandit,
                new.opened,
                new.last_shown,
                new.active,
                new.total,
                new.slot,
                new.arrived,
                new.delivery,
                credits.as_deref()
            ];
            if let Some(number) = new.number {
                row.extend(params![number, new.rewarded, new.successes]);
                sealed.push(row);
            } else {
                row.push(new.id.as_str().into());
                open.push(row);
            }
        }
        db.execute_each(
            "UPDATE pgts_pending SET opened = $2, last_shown = $3, active = $4, reward = $5, slot = $6, arrived = $7, delivery = $8,
             credits = $9 WHERE bandit + 0 = $1 AND id = $10",
            &open,
        )?;
        db.execute_each(
            "UPDATE pgts_log SET opened = $2, last_shown = $3, active = $4, total = $5, slot = $6, arrived = $7, delivery = $8,
             credits = $9, rewarded = $11, successes = $12 WHERE bandit = $1 AND number = $10",
            &sealed,
        )?;
        traffic.store(db, bandit)?;
        amendments::record(db, bandit, &amended)
    }
}
