//! One pass over a log's files, with the checks that all formats share.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use pgts::{Arm, Features, Value};

use super::arm_features::ArmFeatures;
use super::event::Sink;
use super::jsonl::Types;
use super::rows::{self, Schema};
use super::time::{Calendar, spelt};
use super::vocabulary::MAX_COLUMNS;
use super::vw::Vw;
use super::yahoo::Yahoo;
use super::{Costs, Event, Format, Input, Options, Origin, Progress, dsjson, jsonl};
use crate::table::Streamed;
use crate::text::{grouped, quoted};
use crate::{Error, Hint, Message, Result, hinted};

const EVENTS_BETWEEN_REPORTS: u32 = 1024;

pub(super) struct Stream {
    pub inputs: Vec<Input>,
    pub options: Options,
    range: Range<f64>,
    parser: Parser,
    arm_features: Option<ArmFeatures>,
}

enum Parser {
    Table(Box<Schema>),
    Jsonl,
    Yahoo,
    Vw(Vw),
    Dsjson(Costs),
}

/// What a pass left out.
#[derive(Debug, Default)]
pub(super) struct Omitted {
    pub bad_lines: usize,
    pub first_fault: Option<String>,
    pub no_outcome: usize,
    pub out_of_range: usize,
    /// The times of all good lines, in range or not.
    pub period: Option<(f64, f64)>,
}

/// Tells a progress callback now and then.
pub(super) struct Pulse<'a>(Progress<'a>, u32);

impl<'a> Pulse<'a> {
    pub(super) fn new(progress: Progress<'a>) -> Self {
        Self(progress, 0)
    }

    pub(super) fn beat(&mut self, share: f64) -> Result<()> {
        self.1 = (self.1 + 1) % EVENTS_BETWEEN_REPORTS;
        if self.1 == 0 && !self.0(share) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }
}

impl Stream {
    pub(super) fn new(
        inputs: Vec<Input>,
        options: &Options,
        progress: Progress<'_>,
    ) -> Result<Self> {
        options.check()?;
        let inputs: Vec<_> = inputs
            .into_iter()
            .map(Input::rereadable)
            .collect::<Result<_>>()?;
        let first = inputs
            .first()
            .ok_or_else(|| Error::Setting("there is no log to read".into()))?;
        let arm_features = options
            .arm_features
            .clone()
            .map(|input| ArmFeatures::read(&input.rereadable()?, options));
        let arm_features = arm_features.transpose()?;
        for name in &options.categorical {
            if !arm_features
                .as_ref()
                .is_some_and(|table| Streamed::is_named(name, &table.names))
            {
                first.table()?.column(name)?;
            }
        }
        let calendar = rows::calendar(&inputs, options)?;
        let bound = |text: &Option<String>, open: f64| {
            let parse = |text: &str| {
                Calendar::starting(text, None, calendar.dates.or(options.dates)).parse(text)
            };
            text.as_ref()
                .map_or(Ok(open), |text| parse(text.trim()).map_err(Error::Options))
        };
        let range =
            bound(&options.since, f64::NEG_INFINITY)?..bound(&options.until, f64::INFINITY)?;
        if range.is_empty() {
            return Err(Error::Options(hinted!(
                "{} must be earlier than {}",
                Hint::option("since"),
                Hint::option("until")
            )));
        }
        let costs = options.costs.unwrap_or(Costs::NEGATED);
        let parser = match options.format {
            Format::Table => {
                Parser::Table(Schema::new(&inputs, options, calendar, &range, progress)?.into())
            }
            Format::Jsonl => Parser::Jsonl,
            Format::Yahoo => Parser::Yahoo,
            Format::Vw => Parser::Vw(Vw {
                costs,
                numbers: None,
            }),
            Format::Dsjson => Parser::Dsjson(costs),
        };
        let mut stream = Self {
            inputs,
            options: options.clone(),
            range,
            parser,
            arm_features,
        };
        if options.format == Format::Vw {
            let numbers = Some(stream.numbers(progress)?);
            stream.parser = Parser::Vw(Vw { costs, numbers });
        }
        Ok(stream)
    }

    /// The features that are numbers to the model, or have a value other than 1.
    fn numbers(&self, progress: Progress<'_>) -> Result<HashSet<String>> {
        let known = self
            .options
            .known_context
            .iter()
            .chain(&self.options.known_arm_features);
        let known = known.filter(|known| known.categories.is_none());
        let mut numbers: HashSet<_> = known.map(|known| known.name.clone()).collect();
        let mut pulse = Pulse::new(progress);
        self.each(|event, origin| {
            let all = event.arms.iter().map(Arm::features).chain([&event.context]);
            for (name, value) in all.flat_map(Features::iter) {
                if *value != Value::Number(1.0) && !numbers.contains(name) {
                    numbers.insert(name.into());
                }
            }
            if numbers.len() > MAX_COLUMNS {
                return Err(origin.error(format!(
                    "there are more than the limit of {} features",
                    grouped(MAX_COLUMNS)
                )));
            }
            pulse.beat(0.0)
        })?;
        Ok(numbers)
    }

    /// Visits each good event that is in range.
    pub(super) fn each<'a>(
        &'a self,
        mut visit: impl FnMut(Event, Origin<'a>) -> Result<()>,
    ) -> Result<Omitted> {
        let mut pass = Pass {
            stream: self,
            omitted: Omitted::default(),
            offered: Arc::default(),
            joined: Arc::default(),
        };
        let (mut types, mut yahoo, mut schema) = (Types::default(), Yahoo::default(), None);
        for input in &self.inputs {
            let sink: Sink<'_> = &mut |place, parsed| {
                let origin = Origin {
                    path: input.path(),
                    place,
                };
                match parsed
                    .and_then(|event| pass.admit(event).map_err(|cause| origin.error(cause)))
                {
                    Ok(event) => event.map_or(Ok(()), |event| visit(event, origin)),
                    Err(fault) if self.options.skip_bad_lines => {
                        pass.omitted.bad_lines += 1;
                        pass.omitted
                            .first_fault
                            .get_or_insert_with(|| fault.to_string());
                        Ok(())
                    }
                    Err(fault) => Err(fault),
                }
            };
            match &self.parser {
                Parser::Table(fresh) => schema.get_or_insert_with(|| fresh.clone()).read(
                    input,
                    &self.options,
                    &self.range,
                    sink,
                ),
                Parser::Jsonl => input.events(sink, |line| jsonl::parse(line, &mut types)),
                Parser::Yahoo => input.events(sink, |line| yahoo.parse(line)),
                Parser::Vw(vw) => vw.read(input, sink),
                Parser::Dsjson(costs) => {
                    input.events(sink, |line| dsjson::parse(line, *costs, &mut types))
                }
            }?;
        }
        Ok(pass.omitted)
    }
}

struct Pass<'a> {
    stream: &'a Stream,
    omitted: Omitted,
    /// The last offer as read, and with the table of arms joined.
    offered: Arc<[Arm]>,
    joined: Arc<[Arm]>,
}

impl Pass<'_> {
    fn admit(&mut self, event: Option<Event>) -> Result<Option<Event>, Message> {
        let Some(mut event) = event else {
            self.omitted.no_outcome += 1;
            return Ok(None);
        };
        event.check()?;
        let options = &self.stream.options;
        if !self.is_in_range(event.time)? {
            self.omitted.out_of_range += 1;
            return Ok(None);
        }
        if let Some(table) = &self.stream.arm_features {
            if !Arc::ptr_eq(&self.offered, &event.arms) {
                self.joined = table.join(&event.arms)?;
                self.offered = event.arms;
            }
            event.arms = self.joined.clone();
        }
        if options.no_context {
            event.context = Features::new();
        }
        if options.assume_uniform {
            event.shown.propensity = event.shown.propensity.or(Some(event.uniform()));
        }
        Ok((event.trials > 0.0).then_some(event))
    }

    fn is_in_range(&mut self, time: Option<f64>) -> Result<bool, Message> {
        let options = &self.stream.options;
        let Some(time) = time else {
            return match options
                .since
                .as_ref()
                .or(options.until.as_ref())
                .map(|bound| quoted(bound))
            {
                Some(bound) => Err(hinted!(
                    "the event has no time to compare with {bound}; a table needs {}",
                    Hint::option("time")
                )),
                None => Ok(true),
            };
        };
        let (earliest, latest) = self.omitted.period.unwrap_or((time, time));
        if time < latest && !options.any_order {
            let [latest, time] = [latest, time].map(spelt);
            return Err(hinted!(
                "time runs backwards, from {latest} to {time}; put the events and the files in order, or pass {}",
                Hint::switch("any_order")
            ));
        }
        self.omitted.period = Some((earliest.min(time), latest.max(time)));
        Ok(self.stream.range.contains(&time))
    }
}
