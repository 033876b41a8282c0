//! The waiting decisions as model format 2 stores them. These types must never change.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::store::Waiting;
use super::{Arrivals, Store};
use crate::error::{Error, Result, ensure};
use crate::learn::Observation;
use crate::schema::{Arm, Features, check_time};
use crate::settings::Outcome;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// JSON of each row's arm, context and slot, since a feature's value has no tag.
    rows: String,
    queue: Vec<StoredSlot>,
    arrivals: Option<StoredArrivals>,
    now: Option<f64>,
    ahead: (u32, f64),
    behind: u32,
    patience: u64,
    told_at: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct StoredSlot {
    id: [u8; 8],
    row: u32,
    time: f64,
    /// The reward and its delay.
    reward: Option<(f64, f32)>,
}

#[derive(Serialize, Deserialize)]
struct StoredArrivals {
    window: f64,
    arrived: Vec<f64>,
    watched: Vec<f64>,
    late: f64,
}

impl Store {
    /// Empty if nothing has ever waited.
    pub fn to_bytes(&self) -> Vec<u8> {
        if self.queue.is_empty() && self.arrivals.is_none() && self.told_at.is_none() {
            return Vec::new();
        }
        let (mut rows, mut numbers) = (Vec::new(), vec![None; self.rows.capacity()]);
        let slot = |waiting: &Waiting| StoredSlot {
            id: waiting.id.to_le_bytes(),
            row: *numbers[waiting.row as usize].get_or_insert_with(|| {
                let shown = self.rows.get(waiting.row);
                rows.push((&shown.arm, &shown.context, shown.slot));
                rows.len() as u32 - 1
            }),
            time: waiting.time,
            reward: (waiting.delay >= 0.0).then_some((waiting.reward, waiting.delay)),
        };
        let stored = Stored {
            queue: self.queue.iter().map(slot).collect(),
            rows: serde_json::to_string(&rows).expect("a row holds only text and numbers"),
            arrivals: self.arrivals.as_ref().map(|arrivals| StoredArrivals {
                window: arrivals.window,
                arrived: arrivals.arrived.into(),
                watched: arrivals.watched.into(),
                late: arrivals.late,
            }),
            now: self.clock.now,
            ahead: self.clock.ahead,
            behind: self.clock.behind,
            patience: self.patience as u64,
            told_at: self.told_at,
        };
        postcard::to_allocvec(&stored).expect("every sequence has a length")
    }

    pub fn from_bytes(bytes: &[u8], outcome: Outcome) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let stored: Result<Stored> = postcard::from_bytes(bytes).map_err(invalid);
        let store = stored.and_then(|stored| stored.into_store(outcome));
        store.map_err(|cause| {
            Error::ModelFile(format!(
                "the model's waiting decisions are damaged: {cause}"
            ))
        })
    }
}

fn invalid(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}

impl Stored {
    fn into_store(self, outcome: Outcome) -> Result<Store> {
        let rows: Vec<(Arm, Features, usize)> =
            serde_json::from_str(&self.rows).map_err(invalid)?;
        let shown =
            |(arm, context, slot)| Observation::new(arm, 0.0, 1.0).context(context).slot(slot);
        let rows: Vec<_> = rows.into_iter().map(shown).collect();
        rows.iter().try_for_each(|row| row.check(outcome))?;
        let times = self
            .now
            .into_iter()
            .chain(self.told_at)
            .chain([self.ahead.1]);
        times
            .chain(self.queue.iter().map(|slot| slot.time))
            .try_for_each(check_time)?;
        ensure!(
            self.ahead.0.max(self.behind) < 1000,
            Invalid,
            "their clock is out of range"
        );

        let mut store = Store::default();
        store.clock = Clock {
            now: self.now,
            ahead: self.ahead,
            behind: self.behind,
        };
        store.arrivals = self
            .arrivals
            .map(StoredArrivals::into_arrivals)
            .transpose()?;
        (store.patience, store.told_at) = (
            self.patience.min(self.queue.len() as u64) as usize,
            self.told_at,
        );
        let mut ids = HashSet::default();
        for slots in self.queue.chunk_by(|a, b| a.id == b.id) {
            let is_whole =
                ids.insert(slots[0].id) && slots.iter().all(|slot| slot.time == slots[0].time);
            ensure!(is_whole, Invalid, "a decision is there twice");
            for slot in slots {
                let row = rows
                    .get(slot.row as usize)
                    .ok_or_else(|| invalid("a row is missing"))?;
                let (reward, delay) = slot.reward.unwrap_or((0.0, -1.0));
                outcome.check_reward(reward)?;
                ensure!(
                    slot.reward.is_none() || delay >= 0.0,
                    Invalid,
                    "a delay is {delay}"
                );
                let (id, row) = (u64::from_le_bytes(slot.id), store.rows.hold(row));
                store.push(Waiting {
                    id,
                    time: slot.time,
                    reward,
                    delay,
                    row,
                });
            }
        }
        Ok(store)
    }
}

impl StoredArrivals {
    fn into_arrivals(self) -> Result<Arrivals> {
        let counts = self.arrived.iter().chain(&self.watched).chain([&self.late]);
        let is_sound = counts.copied().all(|count| (0.0..1e18).contains(&count));
        ensure!(is_sound, Invalid, "a count of rewards is out of range");
        let wrong_length = |_| invalid("the curve of delays has the wrong length");
        Ok(Arrivals {
            window: self.window,
            arrived: self.arrived.try_into().map_err(wrong_length)?,
            watched: self.watched.try_into().map_err(wrong_length)?,
            late: self.late,
        })
    }
}
