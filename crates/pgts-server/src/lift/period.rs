//! The lift over a period: whole days and hours from their tallies, and the rest from the log.

use std::ops::Range;

use super::counting::Roll;
use super::tally::Tally;
use super::verdict::Lift;
use crate::database::{Connection, from_json};
use crate::error::Result;
use crate::store::lifts::{self, Span};
use crate::store::{bandits, log};
use crate::time::{DAY, HOUR, Micros, seconds, spelt};

/// A part of an hour is read from the log only if it has fewer entries than this.
const MOST_ENTRIES: i64 = 100_000;

/// The start of the first span of this length that does not start before `time`.
fn next(time: Micros, length: Micros) -> Micros {
    Span::around(time + length - 1, length).start
}

/// The nearest time to `time` from which on the sums are known. `round` takes it to a whole span.
fn reachable(
    db: &mut Connection,
    roll: &Roll,
    time: Micros,
    round: fn(Micros, Micros) -> Micros,
) -> Result<Micros> {
    if time < db.now()? - roll.settings.server.retention.micros() {
        return Ok(round(time, DAY));
    }
    match lifts::entries_in(db, roll.bandit, time..next(time, HOUR), MOST_ENTRIES)? {
        MOST_ENTRIES => Ok(round(time, HOUR)),
        _ => Ok(time),
    }
}

/// Of the decisions from `time` on.
fn from(db: &mut Connection, roll: &mut Roll, time: Micros) -> Result<Tally> {
    let (hour, day, mut sum) = (next(time, HOUR), next(time, DAY), Tally::default());
    for (length, starts) in [(HOUR, hour..day), (DAY, day..Micros::MAX)] {
        for tally in lifts::tallies(db, roll.bandit, length, starts)? {
            sum.add(&from_json(&tally)?, 1.0);
        }
    }
    let mut after = (time, 0);
    loop {
        let page = log::assignments_by_time(db, roll.bandit, after, hour)?;
        let Some((last, _)) = page.last() else {
            return Ok(sum);
        };
        after = (last.time, last.number);
        let counted = page.iter().filter(|(of, _)| of.number <= roll.count.number);
        for one in roll.assigned(db, counted.map(|(entry, json)| (entry, json)))? {
            sum.enter(&roll.visit(&one), 1.0);
        }
    }
}

/// Of the decisions that were made in a period, either end of which may be open. It is catching up
/// while it has counted less than `sealed` entries of the log.
///
/// A period is a difference of sums, so `db` must see them all as of one moment.
pub fn read(
    db: &mut Connection,
    bandit: i64,
    sealed: i64,
    period: Range<Option<Micros>>,
) -> Result<Lift> {
    let state = bandits::get(db, bandit)?;
    let Some(count) = lifts::get(db, bandit)? else {
        return Ok(Lift::new(&Tally::default(), &state.settings));
    };
    let mut roll = Roll::new(db, &state, &count)?;
    let mut tally = roll.stored(db, Span::ALL)?;
    let mut reach = |time: Option<Micros>, round: fn(Micros, Micros) -> Micros| {
        let reached = time
            .map(|time| reachable(db, &roll, time, round))
            .transpose();
        reached.map(|time| time.map(|time| time.max(tally.undated.unwrap_or(0))))
    };
    let since = reach(period.start, |time, length| {
        Span::around(time, length).start
    })?;
    let until = reach(period.end, next)?;
    let later = until.map(|until| from(db, &mut roll, until)).transpose()?;
    let later = later.unwrap_or_default();
    tally.add(&later, -1.0);
    if let Some(since) = since {
        let so_far = std::mem::replace(&mut tally, from(db, &mut roll, since)?);
        tally.add(&later, -1.0);
        if tally.sum(|stratum| stratum.named) > 0.0 {
            tally.enrol(&so_far);
        }
    }
    let mut lift = Lift::new(&tally, &state.settings);
    (lift.since, lift.until) = (since.map(seconds), until.map(seconds));
    lift.catching_up = count.number < sealed;
    for (end, asked, used) in [("starts", period.start, since), ("ends", period.end, until)] {
        if let Some(time) = used.filter(|_| used != asked).map(spelt) {
            let warning = format!("The period {end} at {time}, since no finer sums are at hand.");
            lift.warnings.push(warning);
        }
    }
    Ok(lift)
}
