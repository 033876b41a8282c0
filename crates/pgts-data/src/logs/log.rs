use std::io::{self, Write};

use pgts::serving::Arrivals;
use pgts::{Bandit, Delays, Observation};

use super::pass::Omitted;
use super::stream::Stream;
use super::{Event, Input, Options, Origin, Progress, Summary, Survey, export, spelt};
use crate::text::{counted, file_name, listed, quoted};
use crate::time::{SECONDS_A_DAY, spelt_span};
use crate::{Error, Hint, Message, Place, Result, hinted, skew};

type Watch<'a> = &'a mut dyn FnMut(&Event, &Origin) -> Result<()>;

/// What a log with reward times says of the rewards that were still to come when it was cut.
struct Cut {
    /// The time of its last event or reward.
    end: f64,
    /// The longest that a reward takes.
    window: f64,
    delays: Delays,
    /// The chance of a reward in the first slot, over the whole log.
    rate: f64,
}

/// A log that has been read through once and found good.
///
/// It holds no events: each job streams the files again, so they must not change meanwhile.
pub struct Log {
    given: Vec<Input>,
    stream: Stream,
    summary: Summary,
    warnings: Vec<String>,
    cut: Option<Cut>,
    was_read_once: bool,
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
        let given = inputs.into_iter().map(Into::into).collect();
        Self::open_watched(given, options, &|_| progress(0.0), &mut |_, _| Ok(()))
    }

    /// Also shows `watch` the events of the first reading, which [may not stand](Self::was_read_once).
    pub(crate) fn open_watched(
        given: Vec<Input>,
        options: &Options,
        progress: Progress<'_>,
        watch: Watch<'_>,
    ) -> Result<Self> {
        let opened = Self::surveyed(given.clone(), options, progress, watch)?;
        opened.map_err(|omitted| given[0].error(Place::File, why_empty(&omitted)))
    }

    /// Whether the first reading gave the events as they are, with no need of another.
    pub(crate) fn was_read_once(&self) -> bool {
        self.was_read_once
    }

    /// Opens one part of a longer log, which may have no event to use. It also gives the number of
    /// bad lines that were skipped.
    pub fn open_part(
        inputs: Vec<Input>,
        options: &Options,
        progress: impl Fn(f64) -> bool + Sync,
    ) -> Result<(Option<Self>, usize)> {
        let opened = Self::surveyed(inputs, options, &|_| progress(0.0), &mut |_, _| Ok(()))?;
        Ok(match opened {
            Ok(log) => {
                let skipped = log.summary.skipped;
                (Some(log), skipped)
            }
            Err(omitted) => (None, omitted.bad_lines),
        })
    }

    /// The log or, if it has no event to use, what was left out.
    fn surveyed(
        given: Vec<Input>,
        options: &Options,
        progress: Progress<'_>,
        watch: Watch<'_>,
    ) -> Result<Result<Self, Omitted>> {
        let mut stream = Stream::new(&given, options, progress)?;
        let mut first = survey(&stream, progress, watch);
        let has_guessed_wrong = stream.has_guessed_wrong();
        if has_guessed_wrong {
            stream.make_sure(progress)?;
            first = survey(&stream, progress, &mut |_, _| Ok(()));
        }
        let (survey, omitted) = first?;
        if survey.rows == 0 {
            return Ok(Err(omitted));
        }
        stream.is_sound = omitted.bad_lines == 0;
        let mut log = Self {
            warnings: warnings(&omitted, &survey),
            summary: Summary::new(&survey, &omitted),
            cut: None,
            was_read_once: !has_guessed_wrong,
            given,
            stream,
            survey,
        };
        if let Some((shown, came)) = omitted.timeline.end().zip(omitted.reward_times.robust()) {
            let window = log.options().window().or(omitted.delays.robust());
            log.find_delays(shown.max(came), window.unwrap_or_default(), progress)?;
        }
        Ok(Ok(log))
    }

    fn find_delays(&mut self, mut end: f64, window: f64, progress: Progress<'_>) -> Result<()> {
        let (first, last) = self.survey.period.unwrap_or_default();
        // In a log of dates alone, an event has had on average half of its last day.
        if [first, last, end]
            .iter()
            .all(|time| time % SECONDS_A_DAY == 0.0)
        {
            end += SECONDS_A_DAY / 2.0;
        }
        // The curve's bins are shares of the window, which so cannot be 0.
        let (mut arrivals, mut successes) = (Arrivals::new(window.max(f64::MIN_POSITIVE)), 0.0);
        let mut has_closed = false;
        self.each(&|_| progress(0.0), |event, _| {
            let shown = event.time.unwrap_or(end);
            let age = if event.is_closed { window } else { end - shown };
            for slot in event.slots() {
                if let Some(came) = slot.reward_moment(shown, age.min(window)) {
                    arrivals.add_many(came - shown, age, event.weight * slot.successes);
                }
            }
            has_closed |= event.is_closed;
            successes += event.shown.successes;
            Ok(())
        })?;
        let (delays, rate) = (arrivals.delays(), successes / self.survey.trials);
        if !has_closed && delays.share(end - last) < 0.99 && end - first < 1.5 * window {
            let [span, window] = [end - first, window].map(spelt_span);
            self.warnings.push(format!(
                "the log covers {span}, which is too short to show how many rewards take up to {window}; rates may be too low, though arms can still be compared"
            ));
        }
        self.cut = Some(Cut {
            end,
            window,
            delays,
            rate,
        });
        Ok(())
    }

    /// How it was read.
    pub fn options(&self) -> &Options {
        &self.stream.options
    }

    /// How many seconds an event waits for its reward, if that is known.
    pub fn reward_window(&self) -> Option<f64> {
        let longest = self.cut.as_ref().map(|cut| cut.window);
        self.options().window().or(longest)
    }

    /// Whether it has reward times, so that its last events may still have been waiting.
    pub(crate) fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// The share of its rewards that an event can have had by the log's last event or reward.
    pub fn maturity(&self, event: &Event) -> f64 {
        let shown = event.time.filter(|_| !event.is_closed);
        let timed = self.cut.as_ref().zip(shown);
        timed.map_or(1.0, |(cut, shown)| cut.delays.share(cut.end - shown))
    }

    /// How much of a failure it is that a trial of this event has earned nothing so far, if its
    /// chance of a reward is about `rate`. Without one, the whole log's is taken.
    ///
    /// With maturity F, silence has the likelihood 1 - F × rate. A failure of this weight has the
    /// same slope in log odds, so both lead to the same estimate.
    pub fn silence(&self, event: &Event, rate: Option<f64>) -> f64 {
        let maturity = self.maturity(event);
        let Some(cut) = self.cut.as_ref().filter(|_| maturity < 1.0) else {
            return 1.0;
        };
        let rate = rate.unwrap_or(cut.rate);
        maturity * (1.0 - rate) / (1.0 - maturity * rate)
    }

    /// All that a bandit would learn, in memory.
    pub fn observations(&self) -> Result<Vec<Observation>> {
        let mut all = Vec::with_capacity(self.survey.rows);
        self.each(&|_| true, |event, _| {
            all.extend(event.observations(self.silence(&event, None)));
            Ok(())
        })?;
        Ok(all)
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
        let (mut written, mut describer) = (Ok(()), pgts_wire::Describer::default());
        let read = self.each(&|_| true, |event, origin| {
            if event.first_slot > 0 {
                return Err(origin.error(hinted!(
                    "a line of JSON is a whole ranking, but the slots above this row are not next to it; sort the table by ranking, and name its id with {}",
                    Hint::option("page")
                )));
            }
            written = export::write(&event, &mut describer, &mut out);
            written.as_ref().map_or(Err(Error::Cancelled), |()| Ok(()))
        });
        match written {
            Ok(()) => read.map(|()| out.flush()),
            failed => Ok(failed),
        }
    }

    /// The first file's name, for a title.
    pub fn name(&self) -> String {
        let first = file_name(self.given[0].path());
        match self.given.len() - 1 {
            0 => first,
            others => format!("{first} and {}", counted(others, "more file")),
        }
    }

    /// An error about the log as a whole.
    pub fn error(&self, cause: impl Into<Message>) -> Error {
        self.given[0].error(Place::File, cause)
    }

    /// Visits every event in order. `progress` is as in [`train`](crate::train::train).
    pub fn each(
        &self,
        progress: Progress<'_>,
        mut visit: impl FnMut(Event, Origin) -> Result<()>,
    ) -> Result<()> {
        let mut rows = 0;
        self.stream.each(progress, |event, origin| {
            rows += 1;
            // A live log may have grown, but only what was checked is used.
            if rows > self.survey.rows {
                Ok(())
            } else {
                visit(event, origin)
            }
        })?;
        if rows < self.survey.rows {
            return Err(changed(&self.given[0]));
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
        warnings
    }

    /// Says which features the model has learnt that the log lacks.
    pub fn missing_features(&self, model: &Bandit) -> Option<String> {
        let totals = model.totals();
        let sides = [
            (&totals.context_features, &self.survey.context),
            (&totals.arm_features, &self.survey.arm_features),
        ];
        let known = sides.into_iter().flat_map(|(known, seen)| {
            let is_there = |name: &str| !seen.is_complete || seen.features.contains_key(name);
            known
                .iter()
                .map(move |known| (known, is_there(&known.name)))
        });
        skew::missing(known, "the log lacks")
    }
}

fn changed(input: &Input) -> Error {
    input.error(Place::File, "the log has changed while being read")
}

fn survey(stream: &Stream, progress: Progress<'_>, watch: Watch<'_>) -> Result<(Survey, Omitted)> {
    let mut survey = Survey::default();
    let omitted = stream.each(progress, |event, origin| {
        if stream.has_guessed_wrong() {
            return Err(changed(&stream.inputs[0]));
        }
        survey.add(&event).map_err(|cause| origin.error(cause))?;
        watch(&event, &origin)
    })?;
    survey
        .settle()
        .map_err(|cause| stream.inputs[0].error(Place::File, cause))?;
    Ok((survey, omitted))
}

fn warnings(omitted: &Omitted, survey: &Survey) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(fault) = &omitted.first_fault {
        warnings.push(format!(
            "skipped {}; the first was {fault}",
            counted(omitted.bad_lines, "bad line")
        ));
    }
    warnings.extend(omitted.split.clone());
    if !omitted.odd.is_empty() {
        warnings.push(format!(
            "some values of {} count as absent, as they are nested, mixed, past a limit, or not of the feature's commonest type",
            listed(&omitted.odd)
        ));
    }
    // Among a few events, any may stand apart.
    if let Some(time) = omitted.timeline.outlier().filter(|_| survey.rows >= 20) {
        warnings.push(format!(
            "one event is dated {}, long after all the others",
            spelt(time)
        ));
    }
    if omitted.late_rewards > 0 {
        warnings.push(format!(
            "{} came after the window, and count as none",
            counted(omitted.late_rewards, "reward")
        ));
    }
    if omitted.apprenticed > 0 {
        warnings.push(format!(
            "{} are from apprentice mode, so their rewards are read from `_original_label_cost`; in that mode visitors saw your own first action, and the log cannot tell how others would have done",
            counted(omitted.apprenticed, "label")
        ));
    }
    warnings
}

fn why_empty(omitted: &Omitted) -> String {
    match (&omitted.first_fault, omitted.timeline.period()) {
        (_, Some((first, last))) if omitted.out_of_range > 0 => {
            let [first, last] = [first, last].map(|time| quoted(&spelt(time)));
            format!("no event is in range: the log runs from {first} to {last}")
        }
        (Some(fault), _) => format!("every line is bad; the first was {fault}"),
        _ if omitted.no_outcome > 0 => "no event has a label".into(),
        _ => "there are no events".into(),
    }
}
