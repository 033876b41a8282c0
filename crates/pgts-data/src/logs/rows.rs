//! A log that is a table.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pgts::{Arm, limits};

use super::candidates::{Candidates, as_offer};
use super::event::{Event, Sink};
use super::offer::position;
use super::pages::OpenPage;
use super::roles::{Calendars, Roles};
use super::stream::Pulse;
use super::{Format, Input, Options, Progress};
use crate::table::{FeatureColumns, LINES_BETWEEN_NOTES, Levels, Reader, Row};
use crate::time::{Calendar, order_of};
use crate::{Place, Result};

/// What must be known of all the files before the first event can be made.
#[derive(Clone)]
pub(super) struct Schema {
    calendars: Calendars,
    ids: Levels,
    /// Whether ids in delimited text are taken just as they are spelt.
    ids_are_declared: bool,
    context: FeatureColumns,
    /// What the column of slots calls the first: 0 or 1.
    first_slot: usize,
    /// The arms on offer, unless a column lists them, and the position of each.
    arms: Arc<[Arm]>,
    positions: HashMap<String, usize>,
}

/// Looks at a column's first time, and further only if its day and month could be swapped.
pub(super) fn calendar(
    inputs: &[Input],
    name: Option<&str>,
    options: &Options,
) -> Result<Calendar> {
    let (Some(name), mut calendar) = (name, None) else {
        return Ok(Calendar::default());
    };
    for input in inputs {
        let mut reader = Reader::new(input)?;
        let column = reader.column(name)?;
        reader.only([column]);
        while let Some(row) = reader.next_unchecked_row()? {
            if row.is_absent(column) {
                continue;
            }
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

/// The arms of a table's first rows. Other formats give none.
pub(super) fn first_arms(input: &Input, options: &Options) -> Result<Vec<String>> {
    const ROWS: usize = 100;
    let mut ids = Vec::new();
    if options.format == Format::Table {
        let mut reader = Reader::new(input)?;
        let column = Roles::find(input, &reader, options)?.arm;
        reader.only([column]);
        while ids.len() < ROWS
            && let Some(row) = reader.next_unchecked_row()?
        {
            ids.push(row.text(column).into());
        }
    }
    Ok(ids)
}

impl Schema {
    pub(super) fn new(
        inputs: &[Input],
        options: &Options,
        of_events: Calendar,
        range: &Range<f64>,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let (first, typing) = (
            Reader::new(&inputs[0])?,
            options.typing(&options.known_context),
        );
        Roles::find(&inputs[0], &first, options)?;
        let names = match &options.context[..] {
            _ if options.no_context => Vec::new(),
            [] => typing.known_columns(&first),
            names => names.to_vec(),
        };
        let mut of_rewards = calendar(inputs, options.reward_time.as_deref(), options)?;
        of_rewards.dates = of_rewards.dates.or(of_events.dates);
        let mut schema = Self {
            calendars: [of_events, of_rewards],
            ids: Levels::knowing(options.spellings()),
            ids_are_declared: options.declares_ids(),
            context: FeatureColumns::new(&first, &names, &typing)?,
            first_slot: 1,
            arms: Arc::default(),
            positions: HashMap::default(),
        };
        let (mut shown, mut pulse) = (HashSet::default(), Pulse::new(progress));
        for input in inputs {
            schema.look_through(input, options, range, &mut shown, &mut pulse)?;
        }
        let mut ids = schema.respelt(&options.arms);
        ids.extend(shown);
        ids.sort_unstable();
        schema.positions = ids.iter().cloned().zip(0..).collect();
        schema.arms = as_offer(ids).map_err(|cause| inputs[0].error(Place::File, cause))?;
        Ok(schema)
    }

    /// Spells ids that are whole numbers as the model does.
    fn respelt(&self, ids: &[String]) -> Vec<String> {
        ids.iter()
            .map(|id| self.ids.spellings.respelt(id).into())
            .collect()
    }

    fn open(&mut self, input: &Input, options: &Options) -> Result<(Reader, Roles)> {
        let reader = Reader::new(input)?;
        let roles = Roles::find(input, &reader, options)?;
        self.context.move_to(&reader)?;
        roles.refuse_hindsight(&reader, &self.context)?;
        Ok((reader, roles))
    }

    /// Finds the arms that were shown, and the types of columns of delimited text.
    fn look_through(
        &mut self,
        input: &Input,
        options: &Options,
        range: &Range<f64>,
        shown: &mut HashSet<String>,
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let (mut reader, roles) = self.open(input, options)?;
        let needs_arms = roles.candidates.is_none() && options.arms.is_empty();
        if !needs_arms
            && roles.slot.is_none()
            && reader.data_type(roles.arm).is_some()
            && !self.context.needs_counting(&reader)
        {
            return Ok(());
        }
        reader.only(roles.columns());
        while let Some(row) = reader.next_unchecked_row()? {
            pulse.beat(0.0)?;
            // What is wrong with a row is reported when its event is made.
            let Ok(event) = roles.outcome(row, self.calendars, &self.arms) else {
                continue;
            };
            self.context.count(row);
            self.first_slot = self.first_slot.min(event.first_slot);
            if needs_arms
                && shown.len() <= limits::OFFERED_ARMS
                && event.time.is_none_or(|time| range.contains(&time))
                && let Ok(id) = self.ids.id(row, roles.arm, self.ids_are_declared)
                && !shown.contains(id.as_str())
            {
                shown.insert(id.as_str().into());
            }
        }
        if !options.skip_bad_lines || roles.trials.is_some() {
            reader.check_no_total()?;
        }
        Ok(())
    }

    pub(super) fn read(
        &mut self,
        input: &Input,
        options: &Options,
        range: &Range<f64>,
        sink: Sink<'_>,
    ) -> Result<()> {
        let ((mut reader, roles), mut candidates) =
            (self.open(input, options)?, Candidates::default());
        reader.only(roles.columns().chain(self.context.columns()));
        let mut page = OpenPage::default();
        for number in 0.. {
            if number % LINES_BETWEEN_NOTES == 0 {
                input.note_share_read(reader.share_read());
            }
            let Some(row) = reader.next_unchecked_row()? else {
                break;
            };
            let event = roles
                .outcome(row, self.calendars, &self.arms)
                .and_then(|mut event| {
                    // One that is out of range will be left out, and its arm may be none of the log's.
                    if event.time.is_none_or(|time| range.contains(&time)) {
                        self.complete(&mut event, row, &roles, &mut candidates)?;
                    }
                    Ok(Some(event))
                });
            let id = || roles.page.map_or(Ok(None), |column| row.id(column));
            match event.and_then(|event| Ok((event, id()?))) {
                Ok((Some(event), id)) if roles.slot.is_some() => {
                    page.push(id, row.place(), event, sink)?
                }
                alone => sink(row.place(), alone.map(|(event, _)| event))?,
            }
        }
        page.close(sink)
    }

    fn complete(
        &mut self,
        event: &mut Event,
        row: Row<'_>,
        roles: &Roles,
        candidates: &mut Candidates<Arc<[Arm]>>,
    ) -> Result<()> {
        let id = self.ids.id(row, roles.arm, self.ids_are_declared)?;
        if let Some(column) = roles.candidates {
            let is_shown = |text: &str| self.ids.spellings.respelt(text) == id.as_str();
            event.arms =
                candidates.read(row, column, is_shown, |ids| as_offer(self.respelt(&ids)))?;
        }
        event.shown.arm = match self
            .positions
            .get(id.as_str())
            .filter(|_| roles.candidates.is_none())
        {
            Some(&known) => known,
            None => position(&event.arms, id.as_str()).map_err(|cause| row.error(cause))?,
        };
        event.first_slot = event.first_slot.saturating_sub(self.first_slot);
        event.context = self.context.read(row)?;
        roles.annotate(row, event)
    }
}
