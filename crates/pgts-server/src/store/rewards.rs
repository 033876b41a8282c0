//! The one rule that joins rewards to decisions. The caller holds the bandit's lock, so none is
//! sealed meanwhile.
//!
//! A reward is judged by when it happened, and not by when it came. So it may change a decision
//! that is in the log already.

use foldhash::HashMap;
use pgts::serving::is_early;
use pgts_wire::SentArm;

use super::accounts::{Accounts, Progress};
use super::bandits::Locked;
use super::decisions;
use super::traffic::{self, Receipts};
use super::{visits, waiting_rewards};
use crate::credits::Credit;
use crate::database::{Connection, from_json};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::reward::{Part, Reward, Status};
use crate::time::{Micros, seconds};

/// A refusal of one request. It leaves the others in its transaction alone.
pub type Verdict<T> = Result<T>;

/// One bandit's part in a transaction. It ends with `finish`.
pub struct Join<'a> {
    pub db: &'a mut Connection,
    pub bandit: i64,
    pub locked: &'a Locked,
    pub now: Micros,
    pub accounts: Accounts,
    pub receipts: Receipts,
    /// How many rewards wait for their decisions.
    pub waiting_rewards: i64,
}

impl<'a> Join<'a> {
    pub fn new(db: &'a mut Connection, bandit: i64, locked: &'a Locked, now: Micros) -> Self {
        Self {
            db,
            bandit,
            locked,
            now,
            accounts: Accounts::default(),
            receipts: Receipts::default(),
            waiting_rewards: locked.waiting_rewards,
        }
    }

    pub fn load<'i>(&mut self, ids: impl Iterator<Item = &'i str>) -> Result<()> {
        (self.accounts).load(self.db, self.bandit, &self.locked.settings, ids)
    }

    /// Loads the decisions that callers name. The id of a request that a sticky decision answered
    /// means that decision, and these are returned.
    fn load_named(&mut self, ids: &[&str]) -> Result<HashMap<String, String>> {
        self.load(ids.iter().copied())?;
        let unknown = ids
            .iter()
            .copied()
            .filter(|id| self.accounts.get(id).is_none());
        let meant = visits::by_request(self.db, self.bandit, unknown)?;
        self.load(meant.iter().map(|(_, id)| &**id))?;
        Ok(meant.into_iter().collect())
    }

    pub fn finish(self) -> Result<()> {
        let (db, bandit) = (self.db, self.bandit);
        (self.accounts).store(db, bandit, &self.locked.settings, self.now)?;
        waiting_rewards::count(
            db,
            bandit,
            self.waiting_rewards - self.locked.waiting_rewards,
        )?;
        traffic::count(db, bandit, self.now, &self.receipts)
    }

    pub fn reward(&mut self, rewards: &[&Reward]) -> Result<Vec<Verdict<Status>>> {
        let meant = self.load_named(&Vec::from_iter(
            rewards.iter().map(|reward| &*reward.decision),
        ))?;
        let mut verdicts = Vec::with_capacity(rewards.len());
        for reward in rewards {
            let renamed = meant.get(&reward.decision).map(|id| Reward {
                decision: id.clone(),
                ..Reward::clone(reward)
            });
            let verdict = self.judge(renamed.as_ref().unwrap_or(reward))?;
            match &verdict {
                Ok(Status::Accepted) => self.receipts.rewards += 1,
                Ok(Status::Late) => self.receipts.late += 1,
                Ok(Status::Duplicate | Status::Waiting) => {}
                Err(Error::NotFound(_)) => self.receipts.unmatched += 1,
                Ok(Status::Early) | Err(_) => self.receipts.refused += 1,
            }
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn judge(&mut self, reward: &Reward) -> Result<Verdict<Status>> {
        let settings = &self.locked.settings;
        if let Err(refusal) = (reward.parts.iter()).try_for_each(|part| settings.check_part(part)) {
            return Ok(Err(refusal));
        }
        let mut credits = match self.credits(reward)? {
            Ok(Some(credits)) => credits,
            Ok(None) => return self.wait(reward),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let decision = self.accounts.get(&reward.decision).expect("it is known");
        let (held, aggregation) = (&decision.credits, settings.server.reward_aggregation);
        credits.retain(|new| !held.holds(new));
        let is_new = credits.iter().any(|new| held.would_count(new, aggregation));
        Ok(
            if reward
                .time
                .is_some_and(|time| is_early(seconds(time), seconds(decision.time)))
            {
                Ok(Status::Early)
            } else if !is_new || decision.external {
                Ok(Status::Duplicate)
            } else if self.is_late(decision, reward.time) {
                Ok(Status::Late)
            } else {
                (self.credit(&reward.decision, credits)).map(|()| Status::Accepted)
            },
        )
    }

    /// A reward with no time happened now. It is in time for as long as the window has not run out
    /// by the server's own count, which starts when the decision is stored and stops in an outage.
    fn is_late(&self, decision: &Progress, time: Option<Micros>) -> bool {
        let Some(window) = &self.locked.settings.server.reward_window else {
            return false;
        };
        let end = decision.last_shown.unwrap_or(decision.time) + window.micros();
        match time {
            Some(time) => time > end,
            None if decision.number.is_some() => self.now > end,
            None => {
                self.locked.wait > window.micros() && self.now > decision.opened + window.micros()
            }
        }
    }

    /// Gives the credits of one reward to a decision that has been loaded.
    pub fn credit(&mut self, decision: &str, credits: Vec<Credit>) -> Verdict<()> {
        let unknown = || decisions::unknown(decision);
        let held = &mut self.accounts.change(decision).ok_or_else(unknown)?.credits;
        if credits.iter().any(|credit| credit.id.is_some()) {
            limits::check_count(
                "rewards of one decision",
                held.ids() + 1,
                limits::REWARD_IDS,
            )?;
            let count = held.0.len() + credits.len();
            limits::check_count("values of one decision's rewards", count, limits::CREDITS)?;
        }
        for credit in credits {
            held.add(credit, self.locked.settings.server.reward_aggregation);
        }
        Ok(())
    }

    /// What a reward would give its decision, unless that is unknown.
    pub fn credits(&mut self, reward: &Reward) -> Result<Verdict<Option<Vec<Credit>>>> {
        let (id, settings) = (&reward.decision, &self.locked.settings);
        let Some(decision) = self.accounts.get(id) else {
            return Ok(Ok(None));
        };
        let mut shown: Vec<SentArm> = Vec::new();
        if reward.arm.is_some() || reward.parts.iter().any(|part| part.slot > Some(0)) {
            let texts = decisions::texts(self.db, self.bandit, id)?;
            shown = texts.map_or(Ok(shown), |texts| from_json(&texts.shown))?;
        }
        let credit = |part: &Part| {
            let slot = match (part.slot, &reward.arm) {
                (Some(slot), _) => slot,
                (None, None) => 0,
                (None, Some(arm)) => (shown.iter().position(|shown| *shown.id == **arm))
                    .ok_or_else(|| {
                        Error::Invalid(format!("arm {arm:?} was not shown in decision {id:?}"))
                    })?,
            };
            ensure!(
                slot < shown.len().max(1),
                Invalid,
                "there are more rewards than the {} slots of decision {id:?}",
                shown.len()
            );
            Ok(Credit {
                slot,
                metric: settings.stored_metric(part),
                delivery: if settings.has_metrics() {
                    self.now - decision.opened
                } else {
                    0
                },
                value: part.value,
                time: reward.time.unwrap_or(self.now).max(decision.time),
                id: reward.id.clone(),
                is_spare: false,
            })
        };
        Ok((reward.parts.iter().map(credit).collect::<Result<_>>()).map(Some))
    }

    fn wait(&mut self, reward: &Reward) -> Result<Verdict<Status>> {
        let limit = limits::WAITING_REWARDS;
        Ok(if !reward.may_wait {
            Err(decisions::unknown(&reward.decision))
        } else if self.waiting_rewards >= limit {
            Err(Error::NotFound(format!(
                "its decision is unknown, and {limit} rewards already wait for theirs"
            )))
        } else if waiting_rewards::keep(self.db, self.bandit, self.now, reward)? {
            self.waiting_rewards += 1;
            Ok(Status::Waiting)
        } else {
            Ok(Status::Duplicate)
        })
    }

    pub fn activate(&mut self, ids: &[&str]) -> Result<Vec<Verdict<Status>>> {
        let meant = self.load_named(ids)?;
        let verdict = |id: &&str| {
            let id = meant.get(*id).map_or(*id, String::as_str);
            let decision = self
                .accounts
                .get(id)
                .ok_or_else(|| decisions::unknown(id))?;
            Ok(if decision.active {
                Status::Duplicate
            } else if decision.number.is_some() {
                Status::Late
            } else {
                self.accounts
                    .change(id)
                    .into_iter()
                    .for_each(|shown| shown.active = true);
                Status::Accepted
            })
        };
        Ok(ids.iter().map(verdict).collect())
    }
}
