//! Between a live learner and its messages.

use super::v3;
use crate::error::{Result, ensure};
use crate::learn::{
    Anchor, BigSale, Clock, Design, Epochs, Folded, Guard, Held, History, Learner, Observation,
    Part, Report, Reservoir, Row, Rows, Schedule, Sizes, Tracker,
};
use crate::model::Ordered;
use crate::posterior::Counts;
use crate::posterior::chains::{DenseFactor, Normal, Root};
use crate::schema::{Arm, Features, Value, key};
use crate::settings::Outcome;
use pgts_decide::format::{restore_sides, store_sides};
use pgts_decide::stored::{Stored, invalid, stored, stored_as};

stored! {
    Learner as v3::Learner {
        chance, sizes, clock, guard, origin, period, total, pending, reservoir, report, drift, scorebook;
        ..Learner::new(Outcome::Rate)
    }
    Clock as v3::Clock { events, seconds }
    Guard as v3::Guard { held, support }
    Held as v3::Held { observation, learnt_at }
    Reservoir as v3::Reservoir { contexts, offered, arms }
    Report as v3::Report { acceptance, failure, waits, patience }
    Sizes as v3::Sizes { part, unit, recent, median, sales, squares, errors, big, drift }
    BigSale as v3::BigSale { shown, units, learnt, weight, at }
    Schedule as v3::Schedule { drawn, decayed, observations, credit, cost, width, refreshes, must_restart }
    Counts as v3::Counts { successes, trials }
    History as v3::History {
        id, first, latest, rows, waiting, folded, total, sums, waiting_sums, weight, drawn,
        last_seen, kicks, tracker, price
    }
    Tracker as v3::Tracker { root, slope, information }
    Root as v3::Root { diagonal, head, upper }
    Folded as v3::Folded { keys, factor, anchors, tails }
    DenseFactor as v3::DenseFactor { precision, shift }
    Anchor as v3::Anchor { group, row, trials }
    Observation as v3::Observation {
        arm, context, counts, total, slot, repeats, time, is_held_out;
        ..Observation::new(Arm::new(""), 0.0, 0.0)
    }
}

stored_as! {
    Arm as v3::Arm:
        |arm| v3::Arm { id: arm.id.store(), features: arm.features.store() },
        |arm| Ok(Arm::new(arm.id).with_features(Stored::restore(arm.features)?));
}

impl Stored<v3::Part> for Part {
    fn store(&self) -> v3::Part {
        let Self {
            rows,
            design,
            schedule,
            kicks,
            records: _,
        } = self;
        v3::Part {
            is_size: rows.is_size,
            temper: rows.temper,
            arms: rows.arms.store(),
            retired: rows.retired.store(),
            tails: rows.tails.store(),
            weight: rows.weight.store(),
            vocabularies: store_sides(&design.vocabularies, &design.terms),
            scales: design.scales.store(),
            strictness: design.strictness,
            schedule: schedule.store(),
            kicks: kicks.store(),
            epoch_starts: design.epochs.starts.clone(),
            epoch_since: design.epochs.since,
        }
    }

    fn restore(form: v3::Part) -> Result<Self> {
        let (vocabularies, terms) = restore_sides(form.vocabularies)?;
        Ok(Self {
            rows: Rows {
                is_size: form.is_size,
                temper: form.temper,
                arms: Stored::restore(form.arms)?,
                retired: Stored::restore(form.retired)?,
                tails: Stored::restore(form.tails)?,
                weight: Stored::restore(form.weight)?,
                ..Rows::default()
            },
            design: Design {
                vocabularies,
                terms,
                scales: Stored::restore(form.scales)?,
                epochs: Epochs {
                    starts: form.epoch_starts,
                    since: form.epoch_since,
                    are_pooled: false,
                },
                strictness: form.strictness,
            },
            schedule: Stored::restore(form.schedule)?,
            kicks: Stored::restore(form.kicks)?,
            records: Default::default(),
        })
    }
}

impl Stored<v3::Arms> for Ordered<History> {
    fn store(&self) -> v3::Arms {
        let histories = self.values().map(History::store).collect();
        v3::Arms { histories }
    }

    fn restore(form: v3::Arms) -> Result<Self> {
        let restore = |arm: v3::History| Ok((key(&arm.id), History::restore(arm)?));
        form.histories.into_iter().map(restore).collect()
    }
}

impl Stored<v3::Rows> for Ordered<Row> {
    fn store(&self) -> v3::Rows {
        let mut rows = v3::Rows::default();
        for row in self.values() {
            rows.push(&row.context, row.features.as_deref(), row.counts.store());
        }
        rows
    }

    fn restore(form: v3::Rows) -> Result<Self> {
        let (count, mut words) = (form.trials.len(), &*form.words);
        let uneven = || invalid("its rows are not whole");
        let lengths = [&form.context_lengths, &form.feature_lengths].map(Vec::len);
        if lengths != [count; 2] || form.successes.len() != count {
            return Err(uneven());
        }
        let mut take = |length: u32| words.split_off(..length as usize).ok_or_else(uneven);
        let mut rows = Self::with_capacity_and_hasher(count, Default::default());
        for at in 0..count {
            let context = take(form.context_lengths[at])?;
            let length = form.feature_lengths[at].checked_sub(1);
            let features = length.map(&mut take).transpose()?;
            let row = Row {
                context: context.into(),
                features: features.map(Into::into),
                counts: Counts {
                    successes: form.successes[at],
                    trials: form.trials[at],
                },
            };
            rows.insert(Row::key(context, features), row);
        }
        words.is_empty().then_some(rows).ok_or_else(uneven)
    }
}

impl Stored<v3::Tails> for Ordered<Normal> {
    fn store(&self) -> v3::Tails {
        v3::Tails {
            keys: self.keys().copied().collect(),
            precisions: self.values().map(|normal| normal.precision).collect(),
            shifts: self.values().map(|normal| normal.shift).collect(),
        }
    }

    fn restore(form: v3::Tails) -> Result<Self> {
        ensure!(
            [form.precisions.len(), form.shifts.len()] == [form.keys.len(); 2],
            Invalid,
            "its summaries are not valid"
        );
        let numbers = form.precisions.into_iter().zip(form.shifts);
        let normals = numbers.map(|(precision, shift)| Normal { precision, shift });
        Ok(form.keys.into_iter().zip(normals).collect())
    }
}

impl Stored<v3::Features> for Features {
    fn store(&self) -> v3::Features {
        let store = |(name, value): (&str, &Value)| v3::Entry {
            name: name.into(),
            value: match value {
                &Value::Boolean(flag) => Some(v3::Value::Boolean(flag)),
                &Value::Number(number) => Some(v3::Value::Number(number)),
                Value::Category(text) => Some(v3::Value::Category(text.store())),
                Value::List(items) => Some(v3::Value::List(v3::Texts {
                    items: items.iter().map(Stored::store).collect(),
                })),
                Value::Vector(numbers) => Some(v3::Value::Vector(v3::Numbers {
                    items: numbers.to_vec(),
                })),
                _ => None,
            },
        };
        let entries = self.iter().map(store).collect();
        v3::Features { entries }
    }

    fn restore(form: v3::Features) -> Result<Self> {
        let value = |value| match value {
            v3::Value::Boolean(flag) => Value::from(flag),
            v3::Value::Number(number) => number.into(),
            v3::Value::Category(text) => text.into(),
            v3::Value::List(texts) => texts.items.into(),
            v3::Value::Vector(numbers) => numbers.items.into(),
        };
        let entries = form.entries.into_iter();
        let features = Self::from_iter(entries.map(|entry| (entry.name, entry.value.map(value))));
        // They were accepted once, though their types may not be the usual ones.
        features.check().map(|()| features.tolerant())
    }
}
