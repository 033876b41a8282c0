use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pgts::Request;

use crate::catalogs::Catalogs;
use crate::database::Database;
use crate::error::{Error, Result, ensure};
use crate::failures::Failures;
use crate::keys::Keys;
use crate::limits;
use crate::metrics::Metrics;
use crate::pools::{Pools, Served};
use crate::quota::{Quota, READERS};
use crate::sightings::Sightings;
use crate::store::bandits;
use crate::visitors::messages::Strays;
use crate::writer::Queue;

/// What one replica's threads share.
pub struct Service {
    pub database: Database,
    pub pools: Pools,
    pub catalogs: Catalogs,
    pub keys: Keys,
    pub sightings: Sightings,
    pub strays: Strays,
    pub failures: Failures,
    pub queue: Queue,
    pub metrics: Metrics,
    stopping: AtomicBool,
}

impl Service {
    pub fn new(database: Database, key: Option<&str>) -> Self {
        Self {
            database,
            pools: Pools::default(),
            catalogs: Catalogs::default(),
            keys: Keys::new(key),
            sightings: Sightings::default(),
            strays: Strays::default(),
            failures: Failures::default(),
            queue: Queue::default(),
            metrics: Metrics::default(),
            stopping: false.into(),
        }
    }

    /// Fetches the pools, catalogs and settings that have changed.
    pub fn sync(&self) -> Result<()> {
        self.pools.sync(&self.database, &self.catalogs)
    }

    /// Takes note of a decision's arms, and of how its features differ from those that were learnt.
    pub fn notice(&self, bandit: &Served, request: &Request) {
        self.sightings.offered(bandit.state.id, request, 1);
        if let Ok(pool) = bandit.pool() {
            self.sightings
                .skewed(bandit.state.id, pool.draws.skew(request));
        }
    }

    pub fn stop(&self) {
        self.stopping.store(true, Relaxed);
        self.queue.close();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// Does work that waits for the database, away from the threads that decide.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking_in(&READERS, work).await
    }

    /// The same on one of these threads.
    pub async fn blocking_in<T: Send + 'static>(
        self: &Arc<Self>,
        threads: &'static Quota,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = threads.take(1).await?;
        let service = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&service)
        });
        task.await.map_err(Error::system)?
    }

    /// The bandit of this name, even if another replica made it a moment ago.
    pub async fn bandit(self: &Arc<Self>, name: &str) -> Result<Arc<Served>> {
        if let Some(served) = self.pools.get(name) {
            return Ok(served);
        }
        ensure!(
            limits::check_name(name).is_ok(),
            NotFound,
            "there is no such bandit"
        );
        let name = name.to_owned();
        self.blocking(move |service| {
            if service
                .database
                .read(|db| bandits::named(db, &name))?
                .is_some()
            {
                service.sync()?;
            }
            let unknown = || {
                Error::NotFound(format!(
                    "there is no bandit {name:?}; PUT /v1/bandits/{name} makes one"
                ))
            };
            service.pools.get(&name).ok_or_else(unknown)
        })
        .await
    }
}
