//! Checking observations in full before any is learnt, so that an update happens whole or not at all.

use super::Observation;
use crate::decide::{FirstKinds, Pool, Published};
use crate::error::{Result, ensure};

#[inline]
fn check_one(
    pool: &Pool,
    observation: &Observation,
    is_waiting: bool,
    new: &mut FirstKinds,
) -> Result<()> {
    let tally = observation.check_metrics(&pool.settings, is_waiting)?;
    ensure!(
        observation.time.is_some() || !pool.settings.needs_time(),
        Invalid,
        "this bandit forgets by time, so each event needs one"
    );
    ensure!(
        observation.time.is_some() || !pool.settings.has_periods(),
        Invalid,
        "this bandit has a limit for each period, so each event needs a time"
    );
    // What has no trials teaches nothing, not even a type.
    let mut unused = FirstKinds::default();
    let new = if tally.is_empty() { &mut unused } else { new };
    let arms = std::slice::from_ref(&observation.arm);
    new.check(Some(pool), &observation.context, arms).map(drop)
}

/// If all is well, also settles the types of new features. Callers must take turns.
pub(crate) fn check(
    published: &Published,
    closed: &[Observation],
    waiting: &[Observation],
) -> Result<()> {
    let (pool, mut new) = (published.get(), FirstKinds::default());
    for (index, observation) in closed.iter().chain(waiting).enumerate() {
        check_one(&pool, observation, index >= closed.len(), &mut new).map_err(
            |cause| match closed.len() + waiting.len() {
                1 => cause,
                _ => cause.of_observation(index),
            },
        )?;
    }
    drop(pool);
    let FirstKinds(new) = new;
    if !(new.context.is_empty() && new.arms.is_empty()) {
        published.change(|pool| {
            pool.new_kinds.context.extend(new.context);
            pool.new_kinds.arms.extend(new.arms);
        });
    }
    Ok(())
}
