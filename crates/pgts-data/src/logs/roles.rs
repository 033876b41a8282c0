//! Which column of a table says what about an event.

use std::sync::Arc;

use pgts::{Arm, Outcome, Reward, Settings};

use super::event::{Event, group};
use super::pages::slot_number;
use super::{Input, Options};
use crate::table::{FeatureColumns, Reader, Row, folded};
use crate::text::quoted;
use crate::time::Calendar;
use crate::{Error, Hint, Result, hinted};

/// Whether a column names the visitor, where no `unit` is given or found.
#[doc(hidden)]
pub fn is_visitor_column(name: &str) -> bool {
    ["userid", "visitorid", "customerid", "anonymousid"].contains(&&*folded(name))
}

/// Where the columns are in one file.
pub(super) struct Roles {
    pub arm: usize,
    pub trials: Option<usize>,
    pub candidates: Option<usize>,
    pub slot: Option<usize>,
    pub page: Option<usize>,
    conditional: Option<usize>,
    reward: Option<usize>,
    /// Each metric's column, and for an amount with trials that of its counts.
    metrics: Vec<(Arc<str>, usize, Option<usize>)>,
    scoring: Settings,
    successes: Option<usize>,
    propensity: Option<usize>,
    time: Option<usize>,
    reward_time: Option<usize>,
    unit: Option<usize>,
    is_unit_named: bool,
    group: Option<usize>,
    kept: Vec<usize>,
}

/// How the times of events, and those of rewards, are written.
pub(super) type Calendars = [Calendar; 2];

impl Roles {
    pub(super) fn find(input: &Input, reader: &Reader, options: &Options) -> Result<Self> {
        let is_json = reader
            .names()
            .first()
            .is_some_and(|name| name.starts_with('{'));
        let optional =
            |name: &Option<String>| name.as_ref().map(|name| reader.column(name)).transpose();
        let needed = |name: &Option<String>, role: &'static str| match reader
            .column(name.as_deref().unwrap_or(role))
        {
            Err(_) if is_json => Err(reader.error(hinted!(
                "this is JSON, not a table; pass {} or {}",
                Hint::set("format", "jsonl"),
                Hint::set("format", "dsjson")
            ))),
            Err(Error::Input { cause, .. }) if name.is_none() => Err(reader.error(hinted!(
                "{cause}; name the column with {}, or pass {} if this is not a table",
                Hint::option(role),
                Hint::option("format")
            ))),
            found => found,
        };
        // The output of a campaign says which arms each row could get.
        let is_campaign = options.arms.is_empty() && reader.column("model_version").is_ok();
        let eligible = reader.column("eligible").ok().filter(|&at| {
            let is_list = |row: Row<'_>| row.ids(at).is_some() || row.text(at).starts_with('[');
            is_campaign && first_row(input, at, is_list)
        });
        let (arm, scoring) = (needed(&options.arm, "arm")?, options.scoring()?);
        let mut metrics = Vec::new();
        for (metric, outcome) in scoring.metrics.iter() {
            let is_renamed = options.reward.is_some() && scoring.unnamed_metric()? == metric;
            let column = options
                .reward
                .as_deref()
                .filter(|_| is_renamed)
                .unwrap_or(metric);
            let has_counts = outcome == Outcome::Amount && options.trials.is_some();
            let counts = optional(&has_counts.then(|| format!("{column}_successes")))?;
            metrics.push((metric.into(), reader.column(column)?, counts));
        }
        // A feature of that name is more likely a unit of measure than a visitor.
        let unit = reader.column("unit").ok().filter(|&at| {
            !options.context.iter().any(|name| name == "unit")
                && first_row(input, at, |row| row.id(at).is_ok())
        });
        let visitor = || {
            reader
                .names()
                .iter()
                .position(|name| is_visitor_column(name))
        };
        // A campaign of rankings has a row for each slot, and those of one ranking share an id.
        let of_rankings =
            ["model_version", "slot", "id", "conditional"].map(|name| reader.column(name).ok());
        let [slot, page, conditional] = match of_rankings {
            [Some(_), slot @ Some(_), page, conditional @ Some(_)] => [slot, page, conditional],
            [.., conditional] => [None, None, conditional.filter(|_| options.page.is_some())],
        };
        Ok(Self {
            arm,
            slot: optional(&options.slot)?.or(slot),
            page: optional(&options.page)?.or(page),
            conditional,
            reward: metrics
                .is_empty()
                .then(|| needed(&options.reward, "reward"))
                .transpose()?,
            metrics,
            scoring,
            propensity: optional(&options.propensity)?.or_else(|| reader.column("propensity").ok()),
            time: optional(&options.time)?,
            reward_time: optional(&options.reward_time)?,
            trials: optional(&options.trials)?,
            successes: optional(&options.successes)?,
            candidates: optional(&options.candidates)?.or(eligible),
            unit: optional(&options.unit)?.or(unit).or_else(visitor),
            is_unit_named: options.unit.is_some(),
            group: optional(&options.group)?,
            kept: options
                .keep
                .iter()
                .map(|name| reader.column(name))
                .collect::<Result<_>>()?,
        })
    }

    /// A policy that sees the outcome, or the choice, would look far better than it is.
    pub(super) fn refuse_hindsight(&self, reader: &Reader, context: &FeatureColumns) -> Result<()> {
        let later: Vec<_> = self.outcomes().collect();
        match context.columns().find(|at| later.contains(at)) {
            Some(at) => Err(reader.error(format!(
                "column {} is not known before the choice, so it cannot be part of the context",
                quoted(&reader.names()[at])
            ))),
            None => Ok(()),
        }
    }

    /// The columns that are known only after the choice.
    fn outcomes(&self) -> impl Iterator<Item = usize> {
        let metrics = self
            .metrics
            .iter()
            .flat_map(|&(_, column, counts)| [Some(column), counts]);
        let others = [
            Some(self.arm),
            self.slot,
            self.reward,
            self.successes,
            self.reward_time,
        ];
        others.into_iter().chain(metrics).flatten()
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        let optional = [
            self.trials,
            self.candidates,
            self.page,
            self.conditional,
            self.propensity,
            self.time,
            self.unit,
            self.group,
        ];
        self.outcomes()
            .chain(optional.into_iter().flatten())
            .chain(self.kept.iter().copied())
    }

    /// An event with its counts and times, checked. It needs no knowledge of other rows.
    pub(super) fn outcome(
        &self,
        row: Row<'_>,
        calendars: Calendars,
        arms: &Arc<[Arm]>,
    ) -> Result<Event> {
        row.check_width()?;
        let number = |column: Option<usize>| column.map(|column| row.number(column)).transpose();
        let mut event = Event::new(arms.clone(), 0, number(self.reward)?.unwrap_or_default());
        event.shown.propensity = number(self.propensity)?;
        event.shown.conditional = number(self.conditional)?;
        event.first_slot = self.slot.map_or(Ok(0), |column| slot_number(row, column))?;
        event.trials = number(self.trials)?.unwrap_or(1.0);
        event.shown.successes = number(self.successes)?.unwrap_or_default();
        if !self.metrics.is_empty() {
            let (mut values, mut counts) = (Vec::new(), Vec::new());
            for (metric, column, of_counts) in &self.metrics {
                values.push((metric.clone(), row.number(*column)?));
                counts.extend(number(*of_counts)?.map(|count| (metric.clone(), count)));
            }
            event
                .shown
                .set_reward(Reward::Metrics(values), Some(Reward::Metrics(counts)));
        }
        event.time = self
            .time
            .map(|column| row.time(column, calendars[0]))
            .transpose()?;
        if let Some(column) = self.reward_time.filter(|_| event.shown.has_earned()) {
            if row.is_absent(column) {
                return Err(row.cell_error(column, "has no time, but the row has a reward"));
            }
            event.shown.reward_time = Some(row.time(column, calendars[1])?);
        }
        event
            .settle(&self.scoring)
            .map_err(|cause| row.error(cause))?;
        Ok(event)
    }

    /// Adds the cells that only an evaluation looks at.
    pub(super) fn annotate(&self, row: Row<'_>, event: &mut Event) -> Result<()> {
        let id = |column: usize| {
            if row.is_absent(column) {
                Ok(None)
            } else {
                row.id(column)
            }
        };
        event.unit = match self.unit.map_or(Ok(None), id) {
            // A column that was only guessed is no reason to refuse a row.
            Err(_) if !self.is_unit_named => None,
            unit => unit?,
        };
        if let Some(column) = self.group.filter(|&column| !row.is_absent(column)) {
            let text = row.text(column);
            let unknown = || {
                row.cell_error(
                    column,
                    format!("holds {}, not `bandit` or `baseline`", quoted(text)),
                )
            };
            event.group = Some(group(text).ok_or_else(unknown)?);
        }
        // A decimal comma must not reach those who parse the text as a number.
        let kept = |&column: &usize| match row.as_number(column) {
            Some(number) if row.text(column).contains(',') => Ok(Some(number.to_string().into())),
            _ => id(column),
        };
        event.kept = self.kept.iter().map(kept).collect::<Result<_>>()?;
        Ok(())
    }
}

/// Whether a table's first row passes a test. What is wrong with it is reported when it is read.
fn first_row(input: &Input, column: usize, test: impl FnOnce(Row<'_>) -> bool) -> bool {
    Reader::new(input).is_ok_and(|mut reader| {
        reader.only([column]);
        reader.next_row().ok().flatten().is_some_and(test)
    })
}
