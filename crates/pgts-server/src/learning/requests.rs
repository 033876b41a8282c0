//! The latest requests of a bandit, on which its limits are priced.

use pgts::{Arm, Group, Request};

use crate::error::Result;
use crate::service::Service;
use crate::store::bandits::State;
use crate::store::log;

/// So many are read, or fewer if they have this many arms in all.
const REQUESTS: i64 = 256;
const ARMS: usize = 16_384;

/// Newest first. A held-out visitor gets the same arm at any price, and so is offered only that.
pub fn latest_requests(service: &Service, state: &State) -> Result<Vec<Request>> {
    let database = &service.database;
    let (mut requests, mut arms) = (Vec::new(), 0);
    for texts in database.read(|db| log::latest(db, state.id, REQUESTS))? {
        let mut stored = service.catalogs.read(database, state.id, &texts)?;
        if stored.assignment.group == Some(Group::Baseline) {
            let shown = stored.offer.ranking.first().map(|place| &*place.arm);
            let shown = stored.arms.iter().filter(|arm| Some(arm.id()) == shown);
            stored.arms = shown
                .map(|arm| {
                    Arm::new(arm.id())
                        .with_features(arm.features().clone())
                        .with_min_share(1.0)
                })
                .collect();
        }
        arms += stored.arms.len();
        requests.push(Request::new(stored.arms).context(stored.context));
        if arms > ARMS && requests.len() >= 8 {
            break;
        }
    }
    Ok(requests)
}
