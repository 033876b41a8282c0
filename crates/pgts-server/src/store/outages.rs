//! Times in which no replica could store a reward. A reward window does not run during them.

use std::ops::Range;

use crate::database::{Connection, locking, params};
use crate::error::Result;
use crate::time::{Micros, SECOND};

/// A longer gap between two heartbeats is an outage.
pub const SILENCE: Micros = 3 * SECOND;

/// After an outage, clients get a whole window to send what they had queued, but at most this long.
const GRACE: Micros = 30 * SECOND;

const KEPT: i64 = 1000;

/// Records that a replica is up. A gap of more than `silence` since the last one was is an outage.
pub fn heartbeat(db: &mut Connection, silence: Micros) -> Result<()> {
    let alive: Micros = db.one(locking!("SELECT alive FROM pgts_lease"), params![])?;
    let now = db.now()?;
    if alive > 0 && now - alive > silence {
        db.run(
            "INSERT INTO pgts_outages (since, until) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            params![alive, now],
        )?;
        db.run(
            "DELETE FROM pgts_outages WHERE since < (SELECT since FROM pgts_outages ORDER BY since DESC LIMIT 1 OFFSET $1)",
            params![KEPT],
        )?;
    }
    db.run("UPDATE pgts_lease SET alive = $1", params![now])
}

/// The outages as of one moment, newest first.
pub struct Uptime {
    pub now: Micros,
    outages: Vec<Range<Micros>>,
}

impl Uptime {
    pub fn read(db: &mut Connection) -> Result<Self> {
        let now = db.now()?;
        let alive: Micros = db.one("SELECT alive FROM pgts_lease", params![])?;
        let past = db.all(
            "SELECT since, until FROM pgts_outages ORDER BY since DESC",
            params![],
        )?;
        // One that has only just ended is not yet in the table.
        let unrecorded = (now - alive > SILENCE).then_some((alive, now));
        let outages = unrecorded
            .into_iter()
            .chain(past)
            .map(|(since, until)| since..until);
        Ok(Self {
            now,
            outages: outages.collect(),
        })
    }

    /// The latest opening of a window that has closed. Events, which open at 0, are always due.
    pub fn last_due(&self, window: Micros) -> Micros {
        if self
            .outages
            .first()
            .is_some_and(|last| self.now < last.end + window.min(GRACE))
        {
            return 0;
        }
        let mut due = self.now - window;
        for outage in &self.outages {
            if outage.end <= due {
                break;
            }
            due -= outage.end - outage.start;
        }
        due.max(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_runs_only_while_a_replica_is_up() {
        let due = |now: i64, window: i64| {
            let outages = vec![900 * SECOND..950 * SECOND, 500 * SECOND..800 * SECOND];
            Uptime {
                now: now * SECOND,
                outages,
            }
            .last_due(window * SECOND)
                / SECOND
        };
        assert_eq!(
            [due(1000, 40), due(1000, 60), due(1000, 160)],
            [960, 890, 490]
        );
        assert_eq!([due(955, 10), due(979, 100), due(980, 100)], [0, 0, 830]);
    }
}
