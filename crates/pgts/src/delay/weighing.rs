//! From waiting decisions to provisional rows: weighted by age, merged, and thinned if too many.

use foldhash::{HashMap, HashSet};
use pgts_decide::tuning::TUNING;
use rand::RngExt;

use super::Delays;
use super::rows::{bare_bytes, features_bytes, row_key};
use crate::error::{Result, ensure};
use crate::learn::Observation;
use crate::learn::drift::period_of;
use crate::posterior::Counts;
use crate::random::stream;
use crate::schema::{check_time, pair};
use crate::settings::{Outcome, Settings, Span};

/// Decisions that showed one row.
struct Merged<'a> {
    shown: &'a Observation,
    time: f64,
    counts: Counts,
    total: f64,
}

pub(super) struct Weighing<'a> {
    settings: &'a Settings,
    delays: &'a Delays,
    merged: Vec<Merged<'a>>,
}

impl<'a> Weighing<'a> {
    /// The place of a row that has not been added yet.
    pub const NOWHERE: u32 = u32::MAX;

    pub fn new(settings: &'a Settings, delays: &'a Delays) -> Self {
        Self {
            settings,
            delays,
            merged: Vec::new(),
        }
    }

    /// Adds events of one row. `place` remembers where that row was last merged.
    #[inline]
    pub fn add(
        &mut self,
        place: &mut u32,
        shown: &'a Observation,
        time: f64,
        age: f64,
        counts: Counts,
        total: f64,
    ) {
        let trials = counts.trials * self.delays.share(age);
        // Amounts stay apart, since their spread is learnt too.
        let stays_apart = total != 0.0 && self.settings.outcome == Outcome::Amount;
        let is_near = |merged: &&mut Merged| match self.settings.half_life {
            Some(Span::Seconds(length)) => {
                (time - merged.time).abs() <= TUNING.waiting.merged_share * length
            }
            Some(_) => true,
            None => period_of(time, self.settings) == period_of(merged.time, self.settings),
        };
        if let Some(merged) = self
            .merged
            .get_mut(*place as usize)
            .filter(is_near)
            .filter(|_| !stays_apart)
        {
            merged.counts.successes += counts.successes;
            merged.counts.trials += trials;
            if self.settings.half_life.is_none() {
                merged.time = merged.time.max(time);
            }
            return;
        }
        if !stays_apart {
            *place = self.merged.len() as u32;
        }
        self.merged.push(Merged {
            shown,
            time,
            counts: Counts { trials, ..counts },
            total,
        });
    }

    pub fn finish(mut self) -> Vec<Observation> {
        self.thin();
        let has_totals = self.settings.outcome == Outcome::Amount;
        let observation = |merged: &Merged| Observation {
            counts: merged.counts,
            total: has_totals.then_some(merged.total),
            time: Some(merged.time),
            ..merged.shown.clone()
        };
        self.merged.iter().map(observation).collect()
    }

    /// Lets one row with no reward stand for a run of its arm's, chosen in proportion to its
    /// trials. Each arm's sums stay exact, and so does the likelihood on average.
    fn thin(&mut self) {
        #[derive(Default)]
        struct Run {
            /// The trials at which a run ends.
            length: f64,
            trials: f64,
            chosen: usize,
        }
        let is_silent = |merged: &Merged| merged.counts.successes == 0.0;
        let silent = self
            .merged
            .iter()
            .filter(|merged| is_silent(merged))
            .count();
        let room = self
            .settings
            .max_rows
            .max(TUNING.waiting.silent_per_rewarded * (self.merged.len() - silent));
        if silent <= room {
            return;
        }
        let key = |merged: &Merged| pair(merged.shown.arm.key, merged.shown.slot as u64);
        let (mut runs, mut all) = (HashMap::<u64, Run>::default(), 0.0);
        for merged in self.merged.iter().filter(|merged| is_silent(merged)) {
            runs.entry(key(merged)).or_default().length +=
                merged.counts.trials / TUNING.waiting.silent_per_arm;
            all += merged.counts.trials;
        }
        let rng = &mut stream(silent as u64, 0);
        for at in 0..self.merged.len() {
            if !is_silent(&self.merged[at]) {
                continue;
            }
            let run = runs.entry(key(&self.merged[at])).or_default();
            let trials = std::mem::take(&mut self.merged[at].counts.trials);
            run.trials += trials;
            if rng.random::<f64>() * run.trials < trials {
                run.chosen = at;
            }
            if run.trials >= run.length.min(all / room as f64) && run.trials > 0.0 {
                self.merged[run.chosen].counts.trials = std::mem::take(&mut run.trials);
            }
        }
        for run in runs.values().filter(|run| run.trials > 0.0) {
            self.merged[run.chosen].counts.trials = run.trials;
        }
        self.merged
            .retain(|merged| merged.counts.trials > 0.0 || !is_silent(merged));
    }
}

/// Turns events whose windows are still open into rows for
/// [`observe_waiting`](crate::serving::observe_waiting), within a limit on memory.
///
/// Each event counts for the share of rewards that have come by its age. Equal rows are merged.
/// Past `max_rows`, or half of the limit, those with no reward are sampled.
#[derive(Debug)]
pub struct WaitingRows<'a> {
    settings: Settings,
    delays: &'a Delays,
    now: f64,
    limit: usize,
    /// The first `weighed` are rows, and the rest are events as they were added.
    rows: Vec<Observation>,
    weighed: usize,
    memory: Memory,
    weighed_bytes: usize,
}

/// What some rows take. Arms from a catalog share their features, which count once.
#[derive(Debug, Default)]
struct Memory {
    bytes: usize,
    addresses: HashSet<usize>,
}

impl Memory {
    fn add(&mut self, row: &Observation) {
        let features = &row.arm.features;
        self.bytes += bare_bytes(row);
        if self.addresses.insert(features.entries().as_ptr().addr()) {
            self.bytes += features_bytes(features);
        }
    }
}

impl<'a> WaitingRows<'a> {
    /// None yet, as of the time `now`. While events are added it may take a quarter more than `limit` bytes.
    pub fn new(settings: Settings, delays: &'a Delays, now: f64, limit: usize) -> Result<Self> {
        check_time(now)?;
        Ok(Self {
            settings,
            delays,
            now,
            limit,
            rows: Vec::new(),
            weighed: 0,
            memory: Memory::default(),
            weighed_bytes: 0,
        })
    }

    /// Adds an event, which needs its time.
    pub fn add(&mut self, event: Observation) -> Result<()> {
        self.add_share(event, 1.0)
    }

    /// Adds an event that counts for only this share of what the delays give it.
    pub fn add_share(&mut self, mut event: Observation, share: f64) -> Result<()> {
        ensure!(
            event.time.is_some(),
            Invalid,
            "an event that waits needs its time"
        );
        let tally = event.tally(self.settings.outcome)?;
        (event.counts.successes, event.total) = (tally.successes, Some(tally.total));
        event.counts.trials *= share;
        self.memory.add(&event);
        self.rows.push(event);
        if self.memory.bytes > self.weighed_bytes + self.limit / 4 {
            self.weigh();
        }
        Ok(())
    }

    /// Whether the rows that cannot be sampled away are past the limit. Start again with fewer events.
    pub fn overflows(&self) -> bool {
        self.weighed_bytes > self.limit
    }

    /// The rows, and the bytes that they take.
    pub fn finish(mut self) -> (Vec<Observation>, usize) {
        self.weigh();
        (self.rows, self.weighed_bytes)
    }

    fn weigh(&mut self) {
        let mut settings = self.settings;
        let row_bytes = self.memory.bytes / self.rows.len().max(1);
        settings.max_rows = settings.max_rows.min(1 + self.limit / 2 / row_bytes.max(1));
        let (mut weighing, mut places) =
            (Weighing::new(&settings, self.delays), HashMap::default());
        for (index, row) in self.rows.iter().enumerate() {
            let time = row.time.map_or(self.now, |time| time.min(self.now));
            // At an infinite age the share is 1, so a row is not weighed twice.
            let age = if index < self.weighed {
                f64::INFINITY
            } else {
                self.now - time
            };
            let place = places.entry(row_key(row)).or_insert(Weighing::NOWHERE);
            weighing.add(
                place,
                row,
                time,
                age,
                row.counts,
                row.total.unwrap_or_default(),
            );
        }
        (self.rows, self.memory) = (weighing.finish(), Memory::default());
        self.rows.iter().for_each(|row| self.memory.add(row));
        (self.weighed, self.weighed_bytes) = (self.rows.len(), self.memory.bytes);
    }
}
