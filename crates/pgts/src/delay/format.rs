//! Between the waiting decisions and the message that stores them.

use foldhash::HashSet;
use pgts_decide::selection::Selection;

use super::clock::Clock;
use super::reports::Reports;
use super::store::Waiting;
use super::{Arrivals, Store};
use crate::error::{Result, ensure};
use crate::format::{Stored, invalid, v3};
use crate::learn::Observation;
use crate::schema::check_time;
use crate::settings::Outcome;

/// A stored selection from this number up is a stratum of offers.
const FIRST_STRATUM: u32 = 256;

impl Store {
    pub fn store(&self) -> v3::Waiting {
        let mut form = v3::Waiting {
            arrivals: self.arrivals.store(),
            now: self.clock.now,
            ahead: self.clock.ahead.0,
            earliest_ahead: self.clock.ahead.1,
            behind: self.clock.behind,
            patience: self.patience as u64,
            told_at: self.told_at,
            heard: self.reports.heard,
            silence: self.reports.silence,
            silence_end: self.reports.silence_end,
            ..Default::default()
        };
        let mut numbers = vec![None; self.rows.capacity()];
        for waiting in &self.queue {
            let row = *numbers[waiting.row as usize].get_or_insert_with(|| {
                let shown = self.rows.get(waiting.row);
                form.shown.push(v3::Shown {
                    arm: shown.arm.store(),
                    context: shown.context.store(),
                    slot: shown.slot.store(),
                    repeats: shown.repeats.store(),
                });
                form.shown.len() as u32 - 1
            });
            let reward = (waiting.delay >= 0.0).then_some((waiting.reward, waiting.delay));
            form.push(waiting.id, row, waiting.time, reward);
            form.selections.push(match &waiting.selection {
                Selection::Chances(chances) => {
                    form.offered.extend(chances.iter().map(|arm| arm.0));
                    form.chances.extend(chances.iter().map(|arm| arm.1));
                    chances.len() as u32 + 1
                }
                &Selection::Modelled { stratum } => FIRST_STRATUM + u32::from(stratum),
                _ => 0,
            });
        }
        form
    }

    pub fn from_form(form: v3::Waiting, outcome: Outcome) -> Result<Self> {
        let restore = |shown: v3::Shown| {
            let mut row = Observation::new(Stored::restore(shown.arm)?, 0.0, 1.0)
                .context(Stored::restore(shown.context)?)
                .slot(Stored::restore(shown.slot)?);
            row.repeats = Stored::restore(shown.repeats)?;
            row.check(outcome).map(|()| Observation {
                is_served: true,
                ..row
            })
        };
        let rows: Vec<_> = form.shown.into_iter().map(restore).collect::<Result<_>>()?;
        let clocks = [
            form.now,
            form.told_at,
            form.heard,
            Some(form.earliest_ahead),
            Some(form.silence_end),
        ];
        let times = clocks.iter().flatten().chain(&form.times);
        times.copied().try_for_each(check_time)?;
        let (count, rewarded) = (form.ids.len(), form.is_rewarded.iter().filter(|&&is| is));
        ensure!(
            form.ahead.max(form.behind) < 1000
                && (0.0..f64::INFINITY).contains(&form.silence)
                && [form.rows.len(), form.times.len(), form.is_rewarded.len()] == [count; 3]
                && [form.rewards.len(), form.delays.len()] == [rewarded.count(); 2]
                && form.rows.iter().all(|&row| (row as usize) < rows.len())
                && form
                    .chances
                    .iter()
                    .all(|chance| (0.0..=1.0).contains(chance))
                && form.delays.iter().all(|&delay| delay >= 0.0),
            Invalid,
            "its waiting decisions are not valid"
        );

        let mut store = Self::default();
        store.clock = Clock {
            now: form.now,
            ahead: (form.ahead, form.earliest_ahead),
            behind: form.behind,
        };
        store.arrivals = Stored::restore(form.arrivals)?;
        store.patience = form.patience.min(count as u64) as usize;
        store.told_at = form.told_at;
        store.reports = Reports {
            heard: form.heard,
            silence: form.silence,
            silence_end: form.silence_end,
        };
        let (mut ids, mut rewards) = (HashSet::default(), form.rewards.iter().zip(&form.delays));
        let mut chances = form.offered.into_iter().zip(form.chances);
        for (at, (&id, &time)) in form.ids.iter().zip(&form.times).enumerate() {
            let continues = at > 0 && (form.ids[at - 1], form.times[at - 1]) == (id, time);
            ensure!(
                continues || ids.insert(id),
                Invalid,
                "a decision waits twice"
            );
            let reward = form.is_rewarded[at].then(|| rewards.next()).flatten();
            let (&reward, &delay) = reward.unwrap_or((&0.0, &-1.0));
            outcome.check_reward(reward)?;
            let row = store.rows.hold(&rows[form.rows[at] as usize]);
            store.push(Waiting {
                id,
                time,
                reward,
                delay,
                row,
                selection: match form.selections.get(at) {
                    None | Some(0) => Selection::Unknown,
                    Some(&code @ FIRST_STRATUM..) => Selection::Modelled {
                        stratum: (code - FIRST_STRATUM) as u8,
                    },
                    Some(&count) => {
                        Selection::Chances(chances.by_ref().take(count as usize - 1).collect())
                    }
                },
            });
        }
        Ok(store)
    }
}

impl Stored<v3::Arrivals> for Arrivals {
    fn store(&self) -> v3::Arrivals {
        v3::Arrivals {
            window: self.window,
            arrived: self.arrived.into(),
            watched: self.watched.into(),
            late: self.late,
        }
    }

    fn restore(form: v3::Arrivals) -> Result<Self> {
        let counts = form.arrived.iter().chain(&form.watched).chain([&form.late]);
        let is_sound = counts.copied().all(|count| (0.0..1e18).contains(&count));
        ensure!(is_sound, Invalid, "a count of rewards is out of range");
        let wrong_length = |_| invalid("the curve of delays has the wrong length");
        Ok(Self {
            window: form.window,
            arrived: form.arrived.try_into().map_err(wrong_length)?,
            watched: form.watched.try_into().map_err(wrong_length)?,
            late: form.late,
        })
    }
}
