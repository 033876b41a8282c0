//! Turns queued events into batches, and keeps those in the spool if there is one.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::batch;
use crate::error::Result;
use crate::event::Event;
use crate::outbox::{Batch, Body, State};
use crate::published::local_time;
use crate::session::Session;
use crate::spool::Spool;

/// How long events gather into a batch, and how long while the server is slow or away.
const LINGER: Duration = Duration::from_millis(50);
const LONGEST_LINGER: Duration = Duration::from_secs(1);

/// How often a client with nothing to send looks for batches that others have left, and how old
/// those must be. A younger one is probably still being sent by its maker.
const ORPHANED: Duration = Duration::from_secs(5);

/// Packs until the client is closed.
pub(crate) fn run(session: &Session) {
    let shared = &session.outbox.state;
    let mut looked = Instant::now();
    loop {
        let is_urgent = |state: &State| {
            state.is_closed || state.asked > state.packed || state.unpacked.is_large()
        };
        drop(shared.wait(LINGER, is_urgent));
        // Batches go one at a time, so making them faster than they leave would fall behind for good.
        let is_due = |state: &State| is_urgent(state) || state.batches.len() < 2;
        let mut state = shared.wait(LONGEST_LINGER - LINGER, is_due);
        let unpacked = std::mem::take(&mut state.unpacked);
        let (asked, is_closed) = (state.asked, state.is_closed);
        let (restored_for, is_idle) = (state.restored_for, state.batches.is_empty());
        drop(state);
        let known = known_instance(session);
        if let Some(spool) = &session.spool {
            if restored_for != known {
                restore(session, Duration::ZERO);
            } else if is_idle && !is_closed && looked.elapsed() > ORPHANED {
                restore(session, ORPHANED);
                looked = Instant::now();
            }
            spool_strays(session, spool);
        }
        pack(session, &unpacked.events, known.flatten());
        shared.change(|state| {
            state.bytes -= unpacked.bytes;
            (state.packed, state.is_drained) = (asked, is_closed);
        });
        if is_closed {
            return;
        }
    }
}

/// An event that names no bandit's instance is for the `current` one.
fn pack(session: &Session, events: &[Event], current: Option<u64>) {
    let instance = |event: &Event| event.instance().or(current);
    for mut rest in events.chunk_by(|one, next| instance(one) == instance(next)) {
        while !rest.is_empty() {
            let (body, events) = batch::pack(rest);
            let mut batch = Batch {
                bytes: body.len(),
                body: Body::Memory(body.into()),
                events,
                instance: instance(&rest[0]),
            };
            if let Some(spool) = &session.spool {
                batch.body = written(session, spool, &batch).unwrap_or(batch.body);
            }
            session.outbox.state.change(|state| state.add(batch));
            rest = &rest[events..];
        }
    }
}

fn noted<T>(session: &Session, result: Result<T>) -> Option<T> {
    let failure = result
        .as_ref()
        .err()
        .map(|cause| format!("the spool fails: {cause}"));
    session.outbox.state.lock().spool_failure = failure;
    result.ok()
}

/// A batch that the spool cannot take stays in memory, as a stray.
fn written(session: &Session, spool: &Spool, batch: &Batch) -> Option<Body> {
    let Body::Memory(body) = &batch.body else {
        return None;
    };
    let path = spool.write(&session.fresh_id(local_time()), batch, body);
    noted(session, path).map(Body::File)
}

/// Tries the spool again with the batches that it could not take.
fn spool_strays(session: &Session, spool: &Spool) {
    let shared = &session.outbox.state;
    let state = shared.lock();
    let numbered = (state.finished..).zip(&state.batches);
    let strays = numbered.filter(|(_, batch)| matches!(batch.body, Body::Memory(_)));
    let strays = Vec::from_iter(strays.map(|(number, batch)| (number, batch.clone())));
    drop(state);
    for (number, batch) in strays {
        let Some(body) = written(session, spool, &batch) else {
            return;
        };
        let mut state = shared.lock();
        match (number.checked_sub(state.finished), body) {
            (Some(place), body) => state.batches[place as usize].body = body,
            // It has been sent meanwhile.
            (None, body) => body.discard(),
        }
    }
}

/// The bandit's instance, once the server has answered. An earlier release of the server gives none.
fn known_instance(session: &Session) -> Option<Option<u64>> {
    (session.follower.published.load().as_ref()).map(|held| held.instance)
}

/// Queues the batches that other clients have left in the spool, if they have at least this age.
pub(crate) fn restore(session: &Session, least_age: Duration) {
    let known = known_instance(session);
    let list = |spool: &Spool| noted(session, spool.list(known.flatten(), least_age));
    // Taken first, or a batch that is sent during the listing would be queued again.
    let state = session.outbox.state.lock();
    let queued = state.batches.iter().filter_map(|batch| batch.body.path());
    let mut seen: HashSet<_> = queued.map(ToOwned::to_owned).collect();
    seen.extend(state.passed_over.iter().cloned());
    drop(state);
    let Some((found, others)) = session.spool.as_ref().and_then(list) else {
        return;
    };
    session.outbox.state.change(|state| {
        for batch in found {
            if !batch.body.path().is_some_and(|path| seen.contains(path)) {
                state.status.queued += batch.events as u64;
                state.add(batch);
            }
        }
        state.left_in_spool = known.map_or(0, |_| others as u64);
        state.restored_for = known;
    });
}
