//! One pass over a log's files, in any format.

use std::ops::Range;

use super::arm_features::ArmFeatures;
use super::dsjson::Dsjson;
use super::event::{Parsed, Sink};
use super::jsonl::Jsonl;
use super::pass::{Omitted, Pass};
use super::rows::{self, Schema};
use super::vw::Vw;
use super::yahoo::Yahoo;
use super::{Event, Format, Input, Options, Origin, Progress};
use crate::table::{Reader, is_named};
use crate::time::Calendar;
use crate::{Error, Hint, Message, Result, hinted};

const EVENTS_BETWEEN_REPORTS: u32 = 1024;

pub(super) struct Stream {
    /// A folder has been replaced by its parts.
    pub inputs: Vec<Input>,
    pub options: Options,
    /// See [`Options::scoring`].
    pub scoring: pgts::Settings,
    pub range: Range<f64>,
    pub arm_features: Option<ArmFeatures>,
    /// Whether a pass has found no bad line.
    pub is_sound: bool,
    parser: Parser,
}

enum Parser {
    Table(Box<Schema>),
    Jsonl,
    Yahoo,
    Vw(Vw),
    Dsjson,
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
    pub(super) fn new(given: &[Input], options: &Options, progress: Progress<'_>) -> Result<Self> {
        options.check()?;
        let scoring = options.scoring()?;
        for (arm, &price) in &options.prices {
            let checked = pgts::Arm::new(&**arm).with_price(price).check();
            checked.map_err(|cause| Error::Setting(cause.to_string()))?;
        }
        let inputs = Input::parts_of(given)?;
        let first = inputs
            .first()
            .ok_or_else(|| Error::Setting("there is no log to read".into()))?;
        let arm_features = (options.arm_features.as_ref())
            .map(|input| ArmFeatures::read(input, options, || rows::first_arms(first, options)));
        let arm_features = arm_features.transpose()?;
        for name in options.categorical.iter().chain(&options.words) {
            let mut of_arms = arm_features.iter().flat_map(|table| &table.names);
            if !of_arms.any(|column| is_named(column, &[name])) {
                Reader::new(first)?.columns(name)?;
            }
        }
        let calendar = rows::calendar(&inputs, options.time.as_deref(), options)?;
        let bound = |text: &Option<String>, open: f64| {
            let parse = |text: &str| {
                Calendar::starting(text, None, calendar.dates.or(options.dates)).parse(text)
            };
            text.as_ref().map_or(Ok(open), |text| {
                parse(text.trim()).map_err(Error::of_options)
            })
        };
        let range =
            bound(&options.since, f64::NEG_INFINITY)?..bound(&options.until, f64::INFINITY)?;
        if range.is_empty() {
            let (since, until) = (Hint::option("since"), Hint::option("until"));
            return Err(Error::Options(hinted!(
                "{} must be earlier than {}",
                since,
                until
            )));
        }
        let parser = match options.format {
            Format::Table => {
                Parser::Table(Schema::new(&inputs, options, calendar, &range, progress)?.into())
            }
            Format::Jsonl => Parser::Jsonl,
            Format::Yahoo => Parser::Yahoo,
            Format::Vw => Parser::Vw(Vw::guess(&inputs, options, progress)?),
            Format::Dsjson => Parser::Dsjson,
        };
        Ok(Self {
            inputs,
            options: options.clone(),
            scoring,
            range,
            arm_features,
            is_sound: false,
            parser,
        })
    }

    /// Whether the first lines have misled it, so that its events are wrong.
    pub(super) fn has_guessed_wrong(&self) -> bool {
        matches!(&self.parser, Parser::Vw(vw) if vw.has_guessed_wrong())
    }

    /// Takes from all the lines what it had guessed.
    pub(super) fn make_sure(&mut self, progress: Progress<'_>) -> Result<()> {
        self.parser = Parser::Vw(Vw::new(&self.inputs, &self.options, progress)?);
        Ok(())
    }

    /// Visits each good event that is in range. `progress` is told how much of the files is read.
    pub(super) fn each(
        &self,
        progress: Progress<'_>,
        mut visit: impl FnMut(Event, Origin) -> Result<()>,
    ) -> Result<Omitted> {
        let (options, mut pass, mut schema) = (&self.options, Pass::new(self), None);
        let (mut jsonl, mut dsjson, mut yahoo) =
            (Jsonl::new(options), Dsjson::new(options), Yahoo::default());
        let (mut split, mut pulse) = (None, Pulse::new(progress));
        for (nth, input) in self.inputs.iter().enumerate() {
            let sink: Sink<'_> = &mut |place, parsed| {
                pulse.beat((nth as f64 + input.share_read()) / self.inputs.len() as f64)?;
                let origin = Origin {
                    path: input.path.clone(),
                    place,
                };
                pass.take(parsed, origin, &mut visit)
            };
            match &self.parser {
                Parser::Table(fresh) => schema.get_or_insert_with(|| fresh.clone()).read(
                    input,
                    options,
                    &self.range,
                    sink,
                ),
                Parser::Jsonl => read_lines(input, sink, |line| jsonl.parse(line)),
                Parser::Yahoo => read_lines(input, sink, |line| yahoo.parse(line)),
                Parser::Vw(vw) => vw.read(input, options, &mut split, sink),
                Parser::Dsjson => dsjson.read(input, sink),
            }?;
        }
        pass.release(None, &mut visit)?;
        Ok(Omitted {
            apprenticed: dsjson.apprenticed,
            split,
            ..pass.omitted
        })
    }
}

/// Reads a format that has one event a line. Empty lines and `#` comments are passed over, and
/// so are lines of which `parse` makes nothing.
pub(super) fn read_lines<T: Into<Option<Parsed>>>(
    input: &Input,
    sink: Sink<'_>,
    mut parse: impl FnMut(&str) -> T,
) -> Result<()> {
    input.lines(|place, line| match line {
        Ok(line) if line.is_empty() || line.starts_with('#') => Ok(()),
        _ => {
            let parsed = line.map_or_else(
                |cause| Some(Err(Message::from(cause))),
                |line| parse(line).into(),
            );
            parsed.map_or(Ok(()), |parsed| {
                sink(place, parsed.map_err(|cause| input.error(place, cause)))
            })
        }
    })
}
