//! Catalogs that this replica has read, and the stored decisions that need them.

use foldhash::HashMap;
use parking_lot::Mutex;
use pgts::{Arm, Catalog, Features};

use crate::arms::{SentArm, Version};
use crate::database::{Database, from_json};
use crate::error::{Error, Result};
use crate::ranking::Assignment;
use crate::store::catalogs;
use crate::store::record::{Offer, Texts};

/// Of JSON. Past this the cache starts afresh.
const CACHED_BYTES: usize = 256 << 20;
const CACHED: usize = 4096;

#[derive(Default)]
pub struct Catalogs {
    /// By bandit and version, which never change their meaning, each with its size.
    cached: Mutex<HashMap<(i64, i64), (Catalog, usize)>>,
}

/// A stored decision or event, read back.
pub struct Stored {
    pub context: Features,
    pub arms: Vec<Arm>,
    pub offer: Offer,
    pub assignment: Assignment,
}

impl Catalogs {
    pub fn find(&self, database: &Database, bandit: i64, version: i64) -> Result<Option<Version>> {
        if let Some((catalog, _)) = self.cached.lock().get(&(bandit, version)) {
            return Ok(Some((version, catalog.clone())));
        }
        let Some(text) = database.read(|db| catalogs::arms(db, bandit, version))? else {
            return Ok(None);
        };
        let arms: Vec<Arm> = from_json(&text)?;
        if arms.is_empty() {
            return Ok(None);
        }
        let catalog = Catalog::new(arms).map_err(Error::damaged)?;
        let mut cached = self.cached.lock();
        if cached.len() >= CACHED
            || cached.values().map(|(_, bytes)| bytes).sum::<usize>() + text.len() > CACHED_BYTES
        {
            cached.clear();
        }
        cached.insert((bandit, version), (catalog.clone(), text.len()));
        Ok(Some((version, catalog)))
    }

    /// Stored arms, with the features that they had then. Without their JSON, the whole catalog.
    pub fn arms(
        &self,
        database: &Database,
        bandit: i64,
        version: Option<i64>,
        json: Option<&str>,
    ) -> Result<Vec<Arm>> {
        let missing = || Error::damaged("a catalog is missing");
        let catalog = version
            .map(|version| self.find(database, bandit, version)?.ok_or_else(missing))
            .transpose()?;
        let catalog = catalog.as_ref().map(|(_, catalog)| catalog);
        match json {
            None => Ok(catalog.ok_or_else(missing)?.arms().into()),
            Some(json) => from_json::<Vec<SentArm>>(json)?
                .iter()
                .map(|arm| arm.completed(catalog))
                .collect(),
        }
    }

    pub fn read(&self, database: &Database, bandit: i64, texts: &Texts) -> Result<Stored> {
        let offer: Offer = from_json(&texts.offer)?;
        Ok(Stored {
            context: from_json(&texts.context)?,
            arms: self.arms(
                database,
                bandit,
                texts.catalog,
                offer.arms.as_ref().map(|json| json.get()),
            )?,
            offer,
            assignment: texts
                .assignment
                .as_deref()
                .map_or(Ok(Assignment::default()), from_json)?,
        })
    }
}
