//! Who is calling: each replica's copy of the keys.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use utoipa::ToSchema;

use crate::crypto::sha256;
use crate::database::Database;
use crate::error::Result;
use crate::store::keys::{self, Role};
use crate::time::{self, DAY, Micros, SECOND};

/// How every key that the server makes begins.
pub const PREFIX: &str = "pgts_";

/// A key's use is stored at most once in this time.
const BETWEEN_NOTES: Micros = 10 * SECOND;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Caller {
    /// The key's id. That of `PGTS_API_KEY` is `admin`.
    pub id: String,
    pub role: Role,
    /// The bandits that it is limited to, if it is.
    pub bandits: Option<Vec<String>>,
    /// When it stops working, in seconds since 1970.
    pub expires: Option<f64>,
}

impl Caller {
    pub fn administrator(id: &str) -> Arc<Self> {
        Arc::new(Self {
            id: id.into(),
            role: Role::Admin,
            bandits: None,
            expires: None,
        })
    }

    pub fn may_use(&self, bandit: &str) -> bool {
        self.bandits
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == bandit))
    }
}

struct Held {
    caller: Arc<Caller>,
    /// Its last use that this replica knows of.
    noted: AtomicI64,
}

impl Held {
    fn has_expired(&self, now: Micros) -> bool {
        (self.caller.expires).is_some_and(|expires| expires <= time::seconds(now))
    }
}

/// Keys are compared by their hashes, so the time that takes tells nothing about them.
pub struct Keys {
    first: Option<([u8; 32], Arc<Caller>)>,
    by_hash: RwLock<HashMap<Vec<u8>, Held>>,
    /// Uses that have yet to be stored. They are in order of id, so that replicas cannot deadlock.
    uses: Mutex<BTreeMap<String, Micros>>,
    /// The count of changes that `by_hash` is as of.
    changes: Mutex<i64>,
}

impl Keys {
    pub fn new(first: Option<&str>) -> Self {
        Self {
            first: first.map(|key| (sha256(key.as_bytes()), Caller::administrator("admin"))),
            by_hash: RwLock::default(),
            uses: Mutex::default(),
            changes: Mutex::new(0),
        }
    }

    pub fn are_required(&self) -> bool {
        self.first.is_some()
    }

    /// Whose key this is, if it is valid. It then counts as used.
    pub fn caller(&self, key: &str) -> Option<Arc<Caller>> {
        let hash = sha256(key.as_bytes());
        if let Some((first, caller)) = &self.first
            && *first == hash
        {
            return Some(caller.clone());
        }
        let (all, now) = (self.by_hash.read(), time::now());
        let held = all.get(&hash[..]).filter(|held| !held.has_expired(now))?;
        if now - held.noted.load(Relaxed) > BETWEEN_NOTES {
            held.noted.store(now, Relaxed);
            self.uses.lock().insert(held.caller.id.clone(), now);
        }
        Some(held.caller.clone())
    }

    /// When this key expired, if it has.
    pub fn expired(&self, key: &str) -> Option<Micros> {
        let all = self.by_hash.read();
        let held = all.get(&sha256(key.as_bytes())[..])?;
        let expires = held
            .caller
            .expires
            .filter(|_| held.has_expired(time::now()));
        expires.map(time::micros)
    }

    /// Among the keys that were used in the last two days, so that a nightly job's counts.
    pub fn until_next_expiry(&self) -> Option<Micros> {
        let (all, now) = (self.by_hash.read(), time::now());
        let used = (all.values()).filter(|held| now - held.noted.load(Relaxed) < 2 * DAY);
        let first = used
            .filter_map(|held| held.caller.expires)
            .reduce(f64::min)?;
        Some(time::micros(first) - now)
    }

    pub fn store_uses(&self, database: &Database) -> Result<()> {
        let uses = self.uses.lock().clone();
        if !uses.is_empty() {
            database.write(|db| {
                uses.iter()
                    .try_for_each(|(id, at)| keys::note_use(db, id, *at))
            })?;
            self.uses.lock().retain(|id, at| uses.get(id) != Some(at));
        }
        Ok(())
    }

    pub fn sync(&self, database: &Database) -> Result<()> {
        let mut held = self.changes.lock();
        let changes = database.read(keys::changes)?;
        if changes != *held {
            let entry = |key: keys::Key| {
                let caller = Arc::new(Caller {
                    id: key.id,
                    role: key.role.0,
                    bandits: key.bandits.map(|names| names.0),
                    expires: key.expires.map(time::seconds),
                });
                let noted = key.last_used.unwrap_or_default().into();
                (key.hash, Held { caller, noted })
            };
            let all = database.read(keys::all)?.into_iter().map(entry).collect();
            (*self.by_hash.write(), *held) = (all, changes);
        }
        Ok(())
    }
}
