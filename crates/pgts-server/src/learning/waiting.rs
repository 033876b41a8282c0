//! Learning from decisions whose windows are still open.

use pgts::serving::{Snapshot, observe_waiting, weigh_waiting};
use pgts::{Bandit, Delays, Observation};

use super::lesson::Lesson;
use crate::error::Result;
use crate::service::Service;
use crate::store::bandits::State;
use crate::store::log::Entry;
use crate::store::pending;
use crate::store::retractions::Retractions;
use crate::time::seconds;

/// They are merged and thinned in parts of this size, which bounds their memory.
const PART: usize = 100_000;

/// How many new features that come in two types are settled in one turn.
const CONFLICTS: usize = 8;

pub struct OpenWindows<'a> {
    pub service: &'a Service,
    pub state: &'a State,
    pub retractions: &'a Retractions,
    pub delays: &'a Delays,
}

impl OpenWindows<'_> {
    /// Replaces the bandit's provisional rows, and returns how many decisions they stand for.
    pub fn teach(&self, bandit: &Bandit) -> Result<usize> {
        let mut conforms = false;
        for _ in 0..=CONFLICTS {
            let (rows, count) = self.weigh(bandit, conforms)?;
            match observe_waiting(bandit, &rows) {
                // The rows before this one settle the type that it differs from.
                Err(pgts::Error::Observation { index, .. }) if index > 0 => {
                    observe_waiting(bandit, &rows[..index])?;
                }
                Err(_) if !conforms => {}
                outcome => return Ok(outcome.map(|()| count)?),
            }
            conforms = true;
        }
        observe_waiting(bandit, &[])?;
        Ok(0)
    }

    fn weigh(&self, bandit: &Bandit, conforms: bool) -> Result<(Vec<Observation>, usize)> {
        let (database, State { id, settings, .. }) = (&self.service.database, self.state);
        let (pool, of_model) = (Snapshot::of(bandit), bandit.settings());
        let (now, mut after, mut count) = (seconds(database.read(|db| db.now())?), 0, 0);
        let (mut open, mut rows, mut is_last) =
            (Vec::new(), Vec::new(), !settings.server.learn_early);
        while !is_last {
            let page = database.read(|db| pending::opened_after(db, *id, after))?;
            for waiting in &page {
                after = waiting.opened;
                let (successes, total) = settings.counted(waiting.reward.unwrap_or(0.0), 1.0, None);
                let entry = Entry {
                    time: waiting.time,
                    active: true,
                    trials: 1.0,
                    successes,
                    total: Some(total),
                    slot: waiting.slot,
                    ..Entry::default()
                };
                if entry.counts(self.retractions) {
                    let mut lesson = Lesson::read(self.service, *id, entry, &waiting.shown)?;
                    for slot in (0..lesson.slots()).filter(|_| conforms) {
                        lesson.conform(slot, &pool);
                    }
                    open.extend(lesson.observations(of_model.outcome));
                    count += 1;
                }
            }
            is_last = page.len() < pending::BATCH as usize;
            if is_last || open.len() >= PART {
                rows.extend(weigh_waiting(&open, self.delays, now, &of_model)?);
                open.clear();
            }
        }
        Ok((rows, count))
    }
}
