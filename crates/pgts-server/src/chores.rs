//! What every replica does in the background, apart from storing requests.

use std::thread;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::service::Service;
use crate::store::outages::{self, SILENCE};

pub const FOLLOWING: Duration = Duration::from_millis(100);
const DRAINING: Duration = Duration::from_millis(100);
pub const EACH_SECOND: Duration = Duration::from_secs(1);

/// Does `work` once in each period until the replica stops. A run of failures is logged once.
pub fn repeat(service: &Service, period: Duration, what: &str, work: impl Fn() -> Result<()>) {
    let mut is_failing = false;
    while !service.is_stopping() {
        let outcome = work();
        match (
            &outcome,
            std::mem::replace(&mut is_failing, outcome.is_err()),
        ) {
            (Err(cause), false) => tracing::warn!(%cause, "cannot {what}"),
            (Ok(()), true) => tracing::info!("can {what} again"),
            _ => {}
        }
        let done = Instant::now();
        while done.elapsed() < period && !service.is_stopping() {
            thread::sleep(FOLLOWING);
        }
    }
}

pub fn follow(service: &Service) {
    repeat(service, FOLLOWING, "follow the pools", || service.sync());
}

/// It has a thread of its own, since a late heartbeat counts as an outage.
pub fn beat(service: &Service) {
    repeat(
        service,
        EACH_SECOND / 2,
        "record that this replica is up",
        || {
            service.keys.sync(&service.database)?;
            service.database.write(|db| outages::heartbeat(db, SILENCE))
        },
    );
}

pub fn take_notes(service: &Service) {
    repeat(service, EACH_SECOND, "store notes on requests", || {
        service.sightings.flush(&service.database)?;
        service.keys.store_uses(&service.database)
    });
}

pub fn drain(service: &Service) {
    if !service.database.is_shared() {
        repeat(service, DRAINING, "empty the write-ahead log", || {
            service.database.drain()
        });
    }
}
