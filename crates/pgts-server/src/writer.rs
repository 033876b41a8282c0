//! Group commit: one thread stores all that has gathered while it was storing the last group.

use std::collections::BTreeMap;

use parking_lot::{Condvar, Mutex};
use prometheus_client::metrics::counter::Counter;
use tokio::sync::oneshot;

use crate::database::{Connection, Database};
use crate::error::{Error, Result, ensure};
use crate::reward::{Reward, Status};
use crate::store::record::{CatalogUse, Record};
use crate::store::rewards::{Join, Verdict};
use crate::store::{bandits, catalogs, decisions, waiting_rewards};
use crate::time::Micros;
use crate::visitors::{Asked, Instead, News, Visitors};

/// What may wait for the database, in all and for one bandit.
const WAITING_BYTES: usize = 128 << 20;
const BANDIT_BYTES: usize = WAITING_BYTES / 2;

/// What a request costs beyond its items, and what a reward or an activation does.
const REQUEST_BYTES: usize = 1024;
const ITEM_BYTES: usize = 256;

/// What one request has to store. It is stored whole, in this order.
#[derive(Default)]
pub struct Changes {
    pub catalogs: Vec<CatalogUse>,
    pub records: Vec<Record>,
    /// If its one record is a fresh decision for a unit.
    pub asked: Option<Asked>,
    pub activations: Vec<String>,
    pub rewards: Vec<Reward>,
    pub news: News,
    /// Rewards that were refused before they got here, and those that named no known decision.
    pub refused: i64,
    pub unmatched: i64,
}

/// What became of each of a request's changes.
pub struct Verdicts {
    /// Whether each record's id was new.
    pub records: Vec<bool>,
    /// With this, there is no verdict on its record.
    pub instead: Option<Instead>,
    pub activations: Vec<Verdict<Status>>,
    pub rewards: Vec<Verdict<Status>>,
}

/// One bandit's requests.
type Group = Vec<(Changes, oneshot::Sender<Result<Verdicts>>)>;

#[derive(Default)]
struct Waiting {
    /// In order of id, which is the order that all replicas take locks in.
    groups: BTreeMap<i64, Group>,
    bytes: usize,
    by_bandit: BTreeMap<i64, usize>,
    closed: bool,
}

/// Each call returns once its change is on disk.
#[derive(Default)]
pub struct Queue {
    waiting: Mutex<Waiting>,
    arrived: Condvar,
}

impl Queue {
    pub async fn store(&self, bandit: i64, changes: Changes) -> Result<Verdicts> {
        let (reply, answer) = oneshot::channel();
        let parts = changes.rewards.iter().map(|reward| reward.parts.len());
        let items = changes.activations.len() + 2 * changes.news.len() + parts.sum::<usize>();
        let catalogs = changes.catalogs.iter().flat_map(|(_, arms)| arms);
        let bytes = REQUEST_BYTES
            + catalogs.map(|arms| arms.len()).sum::<usize>()
            + ITEM_BYTES * items
            + changes.records.iter().map(Record::bytes).sum::<usize>();
        {
            let mut waiting = self.waiting.lock();
            ensure!(!waiting.closed, Unavailable, "the server is stopping");
            ensure!(
                waiting.bytes < WAITING_BYTES
                    && waiting.by_bandit.get(&bandit) < Some(&BANDIT_BYTES),
                Unavailable,
                "the database is not keeping up"
            );
            waiting.bytes += bytes;
            *waiting.by_bandit.entry(bandit).or_default() += bytes;
            waiting
                .groups
                .entry(bandit)
                .or_default()
                .push((changes, reply));
        }
        self.arrived.notify_one();
        answer.await.map_err(Error::system)?
    }

    pub async fn insert(&self, bandit: i64, records: Vec<Record>) -> Result<Vec<bool>> {
        Ok(self
            .store(
                bandit,
                Changes {
                    records,
                    ..Changes::default()
                },
            )
            .await?
            .records)
    }

    /// Fails with the first refusal. The others are stored all the same.
    pub async fn activate(&self, bandit: i64, activations: Vec<String>) -> Result<Vec<Status>> {
        self.store(
            bandit,
            Changes {
                activations,
                ..Changes::default()
            },
        )
        .await?
        .activations
        .into_iter()
        .collect()
    }

    /// Fails with the first refusal. The others are stored all the same.
    async fn reward(&self, bandit: i64, rewards: Vec<Reward>) -> Result<Vec<Status>> {
        self.store(
            bandit,
            Changes {
                rewards,
                ..Changes::default()
            },
        )
        .await?
        .rewards
        .into_iter()
        .collect()
    }

    /// Stores rewards, or else counts and returns the refusal that they have met.
    pub async fn reward_if_valid(
        &self,
        bandit: i64,
        rewards: Result<Vec<Reward>>,
    ) -> Result<Vec<Status>> {
        let changes = match rewards {
            Ok(rewards) => return self.reward(bandit, rewards).await,
            Err(Error::Invalid(_)) => Changes {
                refused: 1,
                ..Changes::default()
            },
            Err(Error::NotFound(_)) => Changes {
                unmatched: 1,
                ..Changes::default()
            },
            Err(cause) => return Err(cause),
        };
        self.store(bandit, changes).await?;
        rewards.map(|_| Vec::new())
    }

    pub fn close(&self) {
        self.waiting.lock().closed = true;
        self.arrived.notify_one();
    }

    fn take(&self) -> Option<BTreeMap<i64, Group>> {
        let mut waiting = self.waiting.lock();
        self.arrived.wait_while(&mut waiting, |waiting| {
            waiting.groups.is_empty() && !waiting.closed
        });
        waiting.bytes = 0;
        waiting.by_bandit.clear();
        Some(std::mem::take(&mut waiting.groups)).filter(|groups| !groups.is_empty())
    }

    /// Stores groups until the queue is closed.
    pub fn run(&self, database: &Database, commits: &Counter) {
        let mut is_failing = false;
        while let Some(groups) = self.take() {
            let outcome = database.write(|db| {
                let now = db.now()?;
                groups
                    .iter()
                    .map(|(bandit, group)| store(db, *bandit, now, group))
                    .collect::<Result<Vec<_>>>()
            });
            match (
                &outcome,
                std::mem::replace(&mut is_failing, outcome.is_err()),
            ) {
                (Err(cause), false) => tracing::error!(%cause, "cannot store requests"),
                (Ok(_), true) => tracing::info!("storing requests again"),
                _ => {}
            }
            commits.inc_by(outcome.is_ok().into());
            let (verdicts, refusal) = match outcome {
                Ok(verdicts) => (verdicts, bandits::deleted()),
                Err(cause) => (Vec::new(), cause),
            };
            let mut verdicts = verdicts.into_iter();
            for group in groups.into_values() {
                let mut verdicts = verdicts.next().unwrap_or_default().into_iter();
                for (_, reply) in group {
                    // The client may have gone.
                    let _ = reply.send(verdicts.next().ok_or_else(|| refusal.clone()));
                }
            }
        }
    }
}

/// A bandit that has been deleted gets no verdicts.
fn store(db: &mut Connection, bandit: i64, now: Micros, group: &Group) -> Result<Vec<Verdicts>> {
    let Some(locked) = bandits::lock(db, bandit)? else {
        return Ok(Vec::new());
    };
    let all = || group.iter().map(|(changes, _)| changes);
    for (version, arms) in all().flat_map(|changes| &changes.catalogs) {
        catalogs::keep(db, bandit, *version, arms.as_deref(), now)?;
    }
    let mut join = Join::new(db, bandit, &locked, now);
    join.receipts.refused = all().map(|changes| changes.refused).sum();
    join.receipts.unmatched = all().map(|changes| changes.unmatched).sum();
    let news: Vec<_> = all().map(|changes| &changes.news).collect();
    let units = all()
        .flat_map(|changes| &changes.records)
        .flat_map(|record| record.unit.as_deref());
    let mut visitors = Visitors::new(
        &mut join,
        units.chain(news.iter().flat_map(|news| news.units())),
    )?;
    for link in news.iter().flat_map(|news| &news.links) {
        visitors.link(&mut join, link)?;
    }

    let asked = all().filter_map(|changes| changes.records.first().zip(changes.asked.as_ref()));
    let mut answers = visitors
        .answer(&mut join, &asked.collect::<Vec<_>>())?
        .into_iter();
    let instead = all().map(|changes| changes.asked.as_ref().and_then(|_| answers.next()?));
    let instead: Vec<_> = instead.collect();
    let fresh = all().zip(&instead).filter(|(_, instead)| instead.is_none());
    let records: Vec<_> = fresh.flat_map(|(changes, _)| &changes.records).collect();
    let are_new = decisions::insert(join.db, bandit, now, &records)?;
    let new =
        || (records.iter().zip(&are_new)).filter_map(|(record, is_new)| is_new.then_some(*record));
    visitors.visit(&mut join, new())?;

    let activated: Vec<_> = all()
        .flat_map(|changes| &changes.activations)
        .map(String::as_str)
        .collect();
    let activations = join.activate(&activated)?;
    visitors.activate(&mut join, activated.into_iter())?;
    // Showings come before rewards, since they start a window anew.
    visitors.finish(&mut join, &news)?;

    let awaited = new()
        .filter(|_| locked.waiting_rewards > 0)
        .map(|record| &*record.id);
    let waited = waiting_rewards::take(join.db, bandit, &awaited.collect::<Vec<_>>())?;
    join.waiting_rewards -= waited.len() as i64;
    let sent = all().flat_map(|changes| &changes.rewards);
    let rewards = join.reward(&waited.iter().chain(sent).collect::<Vec<_>>())?;
    join.finish()?;

    let (mut are_new, mut activations, mut rewards) = (
        are_new.into_iter(),
        activations.into_iter(),
        rewards.into_iter().skip(waited.len()),
    );
    let verdicts = |(changes, instead): (&Changes, Option<Instead>)| Verdicts {
        records: (are_new.by_ref())
            .take(if instead.is_none() {
                changes.records.len()
            } else {
                0
            })
            .collect(),
        instead,
        activations: activations
            .by_ref()
            .take(changes.activations.len())
            .collect(),
        rewards: rewards.by_ref().take(changes.rewards.len()).collect(),
    };
    Ok(all().zip(instead).map(verdicts).collect())
}
