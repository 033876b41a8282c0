//! A log, and how to read it.

use pgts::Bandit;
use pgts_data::logs::{Costs, Input, Log, Options};
use pgts_data::train::{Outcome, open_and_train};
use pyo3::prelude::*;

use crate::error::Raise;
use crate::table::Source;
use crate::work::Caller;

/// `pgts._log_reading.Reading`.
#[derive(FromPyObject)]
pub struct Reading {
    sources: Vec<Source>,
    format: String,
    arm: Option<String>,
    reward: Option<String>,
    propensity: Option<String>,
    time: Option<String>,
    trials: Option<String>,
    candidates: Option<String>,
    unit: Option<String>,
    group: Option<String>,
    successes: Option<String>,
    reward_time: Option<String>,
    context: Vec<String>,
    categorical: Vec<String>,
    words: Vec<String>,
    arms: Vec<String>,
    arm_features: Option<Source>,
    since: Option<String>,
    until: Option<String>,
    dates: Option<String>,
    costs: Option<(f64, f64)>,
    outcome: Option<String>,
    reward_window: Option<f64>,
    no_context: bool,
    assume_uniform: bool,
    any_order: bool,
    skip_bad_lines: bool,
}

pub type Part = (Option<Vec<u8>>, usize);

/// A [`Reading`] that needs Python no longer.
pub struct Unopened {
    inputs: Vec<Input>,
    pub options: Options,
}

impl Reading {
    pub fn detach(self) -> PyResult<Unopened> {
        let mut options = Options::default();
        options.format = self.format.parse().map_err(pgts_data::Error::raise)?;
        (options.arm, options.reward) = (self.arm, self.reward);
        (options.propensity, options.time) = (self.propensity, self.time);
        (options.trials, options.candidates) = (self.trials, self.candidates);
        (options.unit, options.group) = (self.unit, self.group);
        (options.successes, options.reward_time) = (self.successes, self.reward_time);
        (options.context, options.categorical) = (self.context, self.categorical);
        (options.words, options.arms) = (self.words, self.arms);
        (options.since, options.until) = (self.since, self.until);
        options.arm_features = self.arm_features.map(Source::input).transpose()?;
        let dates = self.dates.map(|order| order.parse());
        options.dates = dates.transpose().map_err(pgts_data::Error::raise)?;
        let costs = self.costs.map(|(nothing, full)| Costs::new(nothing, full));
        options.costs = costs.transpose().map_err(Raise::raise)?;
        if let Some(outcome) = self.outcome {
            let mut settings = pgts::Settings::default();
            (settings.set("outcome", outcome.into())).map_err(Raise::raise)?;
            options.outcome = settings.outcome;
        }
        options.reward_window = self.reward_window;
        (options.no_context, options.assume_uniform) = (self.no_context, self.assume_uniform);
        (options.any_order, options.skip_bad_lines) = (self.any_order, self.skip_bad_lines);
        let inputs = self.sources.into_iter().map(Source::input);
        let inputs = inputs.collect::<PyResult<_>>()?;
        Ok(Unopened { inputs, options })
    }
}

impl Unopened {
    /// Reads features as the types that they have in the model.
    pub fn following(mut self, model: &Bandit) -> Self {
        self.options.follow(model);
        self
    }

    pub fn open(self, caller: &Caller) -> pgts_data::Result<Log> {
        Log::open_with_progress(self.inputs, &self.options, |_| caller.is_waiting())
    }

    pub fn train(self, start: &Bandit, caller: &Caller) -> pgts_data::Result<(Bandit, Outcome)> {
        open_and_train(start, self.inputs, &self.options, |_| caller.is_waiting())
    }

    /// What `job` makes of one part of a log, if that has events, and the bad rows skipped.
    pub fn with_part(
        self,
        caller: &Caller,
        job: impl FnOnce(&Log) -> pgts_data::Result<Vec<u8>>,
    ) -> pgts_data::Result<Part> {
        let (log, skipped) = Log::open_part(self.inputs, &self.options, |_| caller.is_waiting())?;
        Ok((log.as_ref().map(job).transpose()?, skipped))
    }
}
