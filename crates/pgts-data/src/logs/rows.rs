//! A log that is a table.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use pgts::Arm;

use super::candidates::Candidates;
use super::event::{Event, Sink, check_features, offer, position};
use super::stream::Pulse;
use super::time::{Calendar, order_of};
use super::{Input, Options, Progress};
use crate::table::{Kind, Reader, Row, Streamed};
use crate::{Error, Hint, Place, Result, hinted};

/// What must be known of all the files before the first event can be made.
#[derive(Clone)]
pub(super) struct Schema {
    pub calendar: Calendar,
    ids: Streamed,
    context: Vec<Streamed>,
    /// Every arm in the log, in order of id, unless a column lists those on offer.
    arms: Arc<[Arm]>,
}

/// Where the columns are in one file.
struct Roles {
    arm: usize,
    reward: usize,
    propensity: Option<usize>,
    time: Option<usize>,
    trials: Option<usize>,
    candidates: Option<usize>,
    context: Vec<usize>,
}

impl Roles {
    fn find(reader: &Reader, options: &Options, context: &[Streamed]) -> Result<Self> {
        let is_json = reader
            .names()
            .first()
            .is_some_and(|name| name.starts_with('{'));
        let optional =
            |name: &Option<String>| name.as_ref().map(|name| reader.column(name)).transpose();
        let needed = |name: &Option<String>, role: &'static str| match reader
            .column(name.as_deref().unwrap_or(role))
        {
            Err(Error::Input { path, place, .. }) if is_json => {
                let cause = hinted!(
                    "this is JSON, not a table; pass {} or {}",
                    Hint::set("format", "jsonl"),
                    Hint::set("format", "dsjson")
                );
                Err(Error::input(&path, place, cause))
            }
            Err(Error::Input {
                path, place, cause, ..
            }) if name.is_none() => Err(Error::input(
                &path,
                place,
                hinted!(
                    "{cause}; name the column with {}, or pass {} if this is not a table",
                    Hint::option(role),
                    Hint::option("format")
                ),
            )),
            found => found,
        };
        let roles = Self {
            arm: needed(&options.arm, "arm")?,
            reward: needed(&options.reward, "reward")?,
            propensity: optional(&options.propensity)?.or_else(|| reader.column("propensity").ok()),
            time: optional(&options.time)?,
            trials: optional(&options.trials)?,
            candidates: optional(&options.candidates)?,
            context: context
                .iter()
                .map(|column| reader.column(&column.name))
                .collect::<Result<_>>()?,
        };
        // A policy that sees the outcome, or the choice, would look far better than it is.
        match roles
            .context
            .iter()
            .find(|&&at| at == roles.reward || at == roles.arm)
        {
            Some(&at) => Err(reader.error(format!(
                "column {} is not known before the choice, so it cannot be part of the context",
                crate::text::quoted(&reader.names()[at])
            ))),
            None => Ok(roles),
        }
    }

    /// An event with all that needs no knowledge of other rows.
    fn outcome(&self, row: Row<'_>, calendar: Calendar, arms: &Arc<[Arm]>) -> Result<Event> {
        row.check_width()?;
        let number = |column: Option<usize>| column.map(|column| row.number(column)).transpose();
        let mut event = Event::new(arms.clone(), 0, row.number(self.reward)?);
        event.shown.propensity = number(self.propensity)?;
        event.trials = number(self.trials)?.unwrap_or(1.0);
        if let Some(column) = self.time {
            let time = calendar.read(row.text(column), row.as_number(column));
            event.time = Some(time.map_err(|cause| row.error(cause))?);
        }
        Ok(event)
    }
}

/// Looks at the first time, and further only if its day and month could be swapped.
pub(super) fn calendar(inputs: &[Input], options: &Options) -> Result<Calendar> {
    let (Some(name), mut calendar) = (&options.time, None) else {
        return Ok(Calendar::default());
    };
    for input in inputs {
        let mut reader = input.table()?;
        let column = reader.column(name)?;
        while let Some(row) = reader.next_unchecked_row()? {
            let text = row.text(column);
            let is_first = calendar.is_none();
            let calendar = calendar.get_or_insert_with(|| {
                Calendar::starting(text, row.as_number(column), options.dates)
            });
            let order = order_of(text);
            calendar.dates = calendar.dates.or(order.flatten());
            if calendar.dates.is_some() || (is_first && order.is_none()) {
                return Ok(*calendar);
            }
        }
    }
    Ok(calendar.unwrap_or_default())
}

impl Schema {
    pub(super) fn new(
        inputs: &[Input],
        options: &Options,
        calendar: Calendar,
        range: &Range<f64>,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let arm = options.arm.as_deref().unwrap_or("arm");
        let is_declared = Streamed::is_named(arm, &options.categorical);
        let mut schema = Self {
            calendar,
            ids: Streamed::new(
                arm,
                if is_declared {
                    Kind::Declared
                } else {
                    Kind::Categories
                },
            ),
            context: context_columns(&inputs[0].table()?, options),
            arms: Arc::default(),
        };
        let (mut ids, mut pulse) = (BTreeSet::new(), Pulse::new(progress));
        for input in inputs {
            let mut reader = input.table()?;
            let roles = Roles::find(&reader, options, &schema.context)?;
            for (column, &at) in schema.context.iter_mut().zip(&roles.context) {
                column.heed(&reader, at);
            }
            let mut total = None;
            while let Some(row) = reader.next_unchecked_row()? {
                pulse.beat(0.0)?;
                total = row.is_total().then(|| (row.place(), total.is_some()));
                // What is wrong with a row is reported when its event is made.
                let Ok(event) = roles.outcome(row, calendar, &schema.arms) else {
                    continue;
                };
                for (column, &at) in schema.context.iter_mut().zip(&roles.context) {
                    column.count(row, at);
                }
                if roles.candidates.is_none()
                    && event.check().is_ok()
                    && event.time.is_none_or(|time| range.contains(&time))
                {
                    ids.extend(schema.ids.level(row, roles.arm));
                }
            }
            if let (Some((place, false)), false) =
                (total, options.skip_bad_lines && roles.trials.is_none())
            {
                return Err(reader.total_error(place));
            }
        }
        let arms = offer(ids.into_iter().map(Arm::new).collect());
        schema.arms = arms.map_err(|cause| inputs[0].error(Place::File, cause))?;
        Ok(schema)
    }

    pub(super) fn read(
        &mut self,
        input: &Input,
        options: &Options,
        range: &Range<f64>,
        sink: Sink<'_>,
    ) -> Result<()> {
        let mut reader = input.table()?;
        let (roles, mut candidates) = (
            Roles::find(&reader, options, &self.context)?,
            Candidates::default(),
        );
        while let Some(row) = reader.next_unchecked_row()? {
            sink(
                row.place(),
                self.event(row, &roles, range, &mut candidates).map(Some),
            )?;
        }
        Ok(())
    }

    fn event(
        &mut self,
        row: Row<'_>,
        roles: &Roles,
        range: &Range<f64>,
        candidates: &mut Candidates,
    ) -> Result<Event> {
        let mut event = roles.outcome(row, self.calendar, &self.arms)?;
        let at_row = |cause| row.error(cause);
        event.check().map_err(at_row)?;
        // It will be left out, and its arm may be none of the log's.
        if event.time.is_some_and(|time| !range.contains(&time)) {
            return Ok(event);
        }
        let id = self.ids.level(row, roles.arm)?;
        event.shown.arm = match roles.candidates {
            Some(column) => {
                event.arms = candidates.parse(row.text(column), &id).map_err(at_row)?;
                position(&event.arms, &id).map_err(at_row)?
            }
            None => {
                let found = self.arms.binary_search_by(|arm| arm.id().cmp(&id));
                found.map_err(|_| row.error("the file has changed while being read"))?
            }
        };
        let columns = self.context.iter_mut().zip(&roles.context);
        let values = columns.map(|(column, &at)| Ok((column.name.clone(), column.value(row, at)?)));
        event.context = values.collect::<Result<_>>()?;
        check_features(&event.context).map_err(at_row)?;
        Ok(event)
    }
}

fn context_columns(first: &Reader, options: &Options) -> Vec<Streamed> {
    let known = options.known_context.iter().map(|known| &known.name);
    let names: Vec<_> = match &options.context[..] {
        _ if options.no_context => Vec::new(),
        [] => known.filter(|name| first.column(name).is_ok()).collect(),
        names => names.iter().collect(),
    };
    let column =
        |name: &String| Streamed::feature(name, &options.categorical, &options.known_context);
    names.into_iter().map(column).collect()
}
