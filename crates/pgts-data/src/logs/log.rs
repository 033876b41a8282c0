use std::io::{self, Write};

use pgts::Bandit;

use super::stream::{Omitted, Pulse, Stream};
use super::{Event, Input, Options, Origin, Progress, Summary, Survey, jsonl, spelt};
use crate::text::{counted, file_name, listed, quoted};
use crate::{Error, Message, Place, Result};

/// A log that has been read through once and found good.
///
/// It holds no events: each job streams the files again, so they must not change meanwhile.
pub struct Log {
    stream: Stream,
    summary: Summary,
    warnings: Vec<String>,
    /// What the first pass counted.
    pub survey: Survey,
}

impl Log {
    /// Checks every line of the files, which are one log in the order given.
    pub fn open(
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &Options,
    ) -> Result<Self> {
        Self::open_with_progress(inputs, options, |_| true)
    }

    /// As [`open`](Self::open), and often calls `progress` with 0, as the length is not yet known.
    /// If that returns `false`, the result is [`Error::Cancelled`].
    pub fn open_with_progress(
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &Options,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<Self> {
        let stream = Stream::new(
            inputs.into_iter().map(Into::into).collect(),
            options,
            &progress,
        )?;
        let (mut survey, mut pulse) = (Survey::default(), Pulse::new(&progress));
        let omitted = stream.each(|event, origin| {
            survey.add(&event).map_err(|cause| origin.error(cause))?;
            pulse.beat(0.0)
        })?;
        let refuse = |cause| stream.inputs[0].error(Place::File, cause);
        survey.settle().map_err(refuse)?;
        if survey.rows == 0 {
            return Err(refuse(why_empty(&omitted)));
        }
        let skipped = omitted.first_fault.iter().map(|fault| {
            format!(
                "skipped {}; the first was {fault}",
                counted(omitted.bad_lines, "bad line")
            )
        });
        Ok(Self {
            warnings: skipped.collect(),
            summary: Summary::new(&survey, &omitted),
            stream,
            survey,
        })
    }

    /// What the log holds.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// What the user should know of how it was read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes the events as [`Format::Jsonl`](super::Format::Jsonl). The inner error is `out`'s.
    pub fn write_jsonl(&self, mut out: impl Write) -> Result<io::Result<()>> {
        let mut written = Ok(());
        let read = self.each(&|_| true, |event, _| {
            written = jsonl::write(&event, &mut out);
            written.as_ref().map_or(Err(Error::Cancelled), |()| Ok(()))
        });
        match written {
            Ok(()) => read.map(|()| out.flush()),
            failed => Ok(failed),
        }
    }

    /// The first file's name, for a title.
    pub fn name(&self) -> String {
        let first = file_name(self.stream.inputs[0].path());
        match self.stream.inputs.len() - 1 {
            0 => first,
            others => format!("{first} and {}", counted(others, "more file")),
        }
    }

    /// An error about the log as a whole.
    pub fn error(&self, cause: impl Into<Message>) -> Error {
        self.stream.inputs[0].error(Place::File, cause)
    }

    /// Visits every event in order. `progress` is as in [`train`](crate::train::train).
    pub fn each<'a>(
        &'a self,
        progress: Progress<'_>,
        mut visit: impl FnMut(Event, Origin<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut pulse, mut rows) = (Pulse::new(progress), 0);
        self.stream.each(|event, origin| {
            rows += 1;
            pulse.beat(rows as f64 / self.survey.rows as f64)?;
            // A live log may have grown, but only what was checked is used.
            if rows > self.survey.rows {
                Ok(())
            } else {
                visit(event, origin)
            }
        })?;
        if rows < self.survey.rows {
            return Err(self.error("the log has changed while being read"));
        }
        Ok(())
    }

    /// The warnings, and what a job that needs propensities cannot use.
    pub fn caveats(&self) -> Vec<String> {
        let (survey, mut warnings) = (&self.survey, self.warnings.clone());
        if survey.least_ratio.is_some() && survey.without_propensity > 0.0 {
            let events = counted(survey.without_propensity as usize, "event");
            warnings.push(format!("left out {events} with no propensity"));
        }
        if survey.has_rankings {
            warnings.push("only the first slot of each ranking is used".into());
        }
        warnings
    }

    /// Says which features the model has learnt that the log lacks.
    pub fn missing_features(&self, model: &Bandit) -> Option<String> {
        let totals = model.totals();
        let sides = [
            (&totals.context_features, &self.survey.context),
            (&totals.arm_features, &self.survey.arm_features),
        ];
        let missing = sides.into_iter().flat_map(|(known, seen)| {
            // An indicator is rightly absent wherever it is not true.
            let known = known.iter().filter(|known| {
                known
                    .categories
                    .as_ref()
                    .is_none_or(|levels| levels != &["true"])
            });
            known
                .map(|known| known.name.as_str())
                .filter(|name| !seen.features.contains_key(*name))
        });
        let missing: Vec<_> = missing.collect();
        (!missing.is_empty()).then(|| {
            format!(
                "the model has features that the log lacks, and that count as absent: {}",
                listed(missing)
            )
        })
    }
}

fn why_empty(omitted: &Omitted) -> String {
    match (&omitted.first_fault, omitted.period) {
        (_, Some((first, last))) if omitted.out_of_range > 0 => {
            let [first, last] = [first, last].map(|time| quoted(&spelt(time)));
            format!("no event is in range: the log runs from {first} to {last}")
        }
        (Some(fault), _) => format!("every line is bad; the first was {fault}"),
        _ if omitted.no_outcome > 0 => "no event has a label".into(),
        _ => "there are no events".into(),
    }
}
