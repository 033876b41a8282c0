//! Who is calling: each replica's copy of the keys.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use utoipa::ToSchema;

use crate::crypto::sha256;
use crate::database::Database;
use crate::error::Result;
use crate::store::keys::{self, Role};

/// How every key that the server makes begins.
pub const PREFIX: &str = "pgts_";

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Caller {
    /// The key's id. That of `PGTS_API_KEY` is `admin`.
    pub id: String,
    pub role: Role,
    /// The bandits that it is limited to, if it is.
    pub bandits: Option<Vec<String>>,
}

impl Caller {
    pub fn administrator(id: &str) -> Arc<Self> {
        Arc::new(Self {
            id: id.into(),
            role: Role::Admin,
            bandits: None,
        })
    }

    pub fn may_use(&self, bandit: &str) -> bool {
        self.bandits
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == bandit))
    }
}

/// Keys are compared by their hashes, so the time that takes tells nothing about them.
pub struct Keys {
    first: Option<([u8; 32], Arc<Caller>)>,
    by_hash: RwLock<HashMap<Vec<u8>, Arc<Caller>>>,
    /// The count of changes that `by_hash` is as of.
    changes: Mutex<i64>,
}

impl Keys {
    pub fn new(first: Option<&str>) -> Self {
        Self {
            first: first.map(|key| (sha256(key.as_bytes()), Caller::administrator("admin"))),
            by_hash: RwLock::default(),
            changes: Mutex::new(0),
        }
    }

    pub fn are_required(&self) -> bool {
        self.first.is_some()
    }

    pub fn caller(&self, key: &str) -> Option<Arc<Caller>> {
        let hash = sha256(key.as_bytes());
        match &self.first {
            Some((first, caller)) if *first == hash => Some(caller.clone()),
            _ => self.by_hash.read().get(&hash[..]).cloned(),
        }
    }

    pub fn sync(&self, database: &Database) -> Result<()> {
        let mut held = self.changes.lock();
        let changes = database.read(keys::changes)?;
        if changes != *held {
            let entry = |key: keys::Key| {
                let bandits = key.bandits.map(|names| names.0);
                (
                    key.hash,
                    Arc::new(Caller {
                        id: key.id,
                        role: key.role.0,
                        bandits,
                    }),
                )
            };
            let all = database.read(keys::all)?.into_iter().map(entry).collect();
            (*self.by_hash.write(), *held) = (all, changes);
        }
        Ok(())
    }
}
