//! The flags that say how to read a log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pgts::{Bandit, ByMetric, Limit, Outcome, Span};
use pgts_data::logs::{Costs, Dates, Format, Log, Options, parse_span};

use crate::{metric_flags, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the log")]
pub struct LogFlags {
    /// The log's files, plain or gzip, or folders of them, in order of time
    #[arg(value_name = "LOG", required = true, help_heading = None)]
    pub files: Vec<PathBuf>,
    /// table (CSV, TSV or Parquet), jsonl, yahoo, vw or dsjson
    #[arg(long, default_value = "table")]
    format: Format,
    /// The column of the arm that was shown [default: arm]
    #[arg(long, value_name = "COLUMN")]
    arm: Option<String>,
    /// The column of the reward [default: reward]
    #[arg(long, value_name = "COLUMN")]
    reward: Option<String>,
    /// The column of the shown arm's probability [default: propensity, if there is one]
    #[arg(long, value_name = "COLUMN")]
    propensity: Option<String>,
    /// The column of the time: a date and time, or a Unix time
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The columns of the context [default: those that the model knows, or none]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    context: Vec<String>,
    /// Leave out the context; on a Yahoo! log this is the paper's setting
    #[arg(long, conflicts_with = "context")]
    no_context: bool,
    /// A column of impressions; the reward is then a count of clicks
    #[arg(long, value_name = "COLUMN")]
    trials: Option<String>,
    /// For amounts with --trials: a column that counts the rewards other than 0; the reward is then their total
    #[arg(long, value_name = "COLUMN", requires = "trials")]
    successes: Option<String>,
    /// What a reward is: a rate from 0 to 1, or an amount such as money [default: the model's, or rate]
    #[arg(long, value_parser = PossibleValuesParser::new(["rate", "amount"]).map(outcome))]
    pub outcome: Option<Outcome>,
    /// What was measured, each in a column of its name, such as revenue=amount,refund=rate [default: the model's]
    #[arg(long, value_name = "NAME=KIND,…", conflicts_with = "outcome", value_parser = metric_flags::metrics)]
    metrics: Option<ByMetric<Outcome>>,
    /// The metric to get the most of, or weights such as revenue=1,refund=-18 [default: the model's]
    #[arg(long, value_name = "NAME[=X],…", value_parser = metric_flags::goal)]
    goal: Option<ByMetric<f64>>,
    /// Bounds on metrics: cost=0.12 for each decision, cost=2000/7d in all, or quality=at-least:0.9 [default: the model's]
    #[arg(long, value_name = "NAME=X,…", value_parser = metric_flags::limits)]
    limits: Option<ByMetric<Limit>>,
    /// What showing these arms is known to cost
    #[arg(long, value_name = "ARM=X,…", value_parser = metric_flags::prices)]
    prices: Option<BTreeMap<String, f64>>,
    /// The column of the time at which each reward came, so that the log's last events are not read as failures
    #[arg(long, value_name = "COLUMN", requires = "time")]
    reward_time: Option<String>,
    /// How long an event waits for its reward [default: the model's, or the longest delay in the log]
    #[arg(long, value_name = "7d", value_parser = parse_duration)]
    pub reward_window: Option<f64>,
    /// The column of the visitor's id, by which intervals allow for repeat visits
    #[arg(long, value_name = "COLUMN")]
    unit: Option<String>,
    /// The column of each row's place in its ranking, counted from 0 or from 1
    #[arg(long, value_name = "COLUMN")]
    slot: Option<String>,
    /// With --slot, the column of an id that the neighbouring rows of one ranking share
    #[arg(long, value_name = "COLUMN")]
    page: Option<String>,
    /// The column that says bandit or baseline, in a log with a holdout
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// The arms that were on offer, for a table or one-line vw text [default: every arm in the log]
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        conflicts_with = "candidates"
    )]
    arms: Vec<String>,
    /// A column that lists the arms on offer [default: every arm in the log]
    #[arg(long, value_name = "COLUMN")]
    candidates: Option<String>,
    /// A table of the arms' features, joined by the column of --arm
    #[arg(long, value_name = "FILE")]
    arm_features: Option<PathBuf>,
    /// Read these columns as categories, even if they hold numbers
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Split these columns of text into lists of words
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    words: Vec<String>,
    /// Use only events from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Use only events before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// How to read a time that the log leaves in doubt: dmy or mdy (01/02/2024), excel or unix (45352)
    #[arg(long, value_name = "KIND")]
    dates: Option<Dates>,
    /// For vw and dsjson: the cost of no reward and of a full reward, such as 0,-1
    #[arg(long, value_name = "A,B", allow_hyphen_values = true)]
    costs: Option<Costs>,
    /// Take events with no propensity to be uniform choices
    #[arg(long)]
    assume_uniform: bool,
    /// Let time run backwards
    #[arg(long)]
    any_order: bool,
    /// Skip and count bad lines, in place of refusing the log
    #[arg(long)]
    skip_bad_lines: bool,
}

impl LogFlags {
    /// The files that are read, which no output may overwrite.
    pub fn inputs(&self) -> Vec<Option<&Path>> {
        self.files
            .iter()
            .chain(&self.arm_features)
            .map(|path| Some(path.as_path()))
            .collect()
    }

    /// Reads features as the types that they have in `model`.
    pub fn open(&self, model: Option<&Bandit>) -> pgts_data::Result<Log> {
        self.open_with(&match model {
            Some(model) => self.options_for(model)?,
            None => self.options(None),
        })
    }

    /// The options for reading a log as `model` would, unless the flags disagree with it.
    pub fn options_for(&self, model: &Bandit) -> pgts_data::Result<Options> {
        if self
            .outcome
            .is_some_and(|asked| asked != model.settings().outcome)
        {
            return Err(pgts_data::Error::Setting(
                "--outcome is not the model's own; leave it out".into(),
            ));
        }
        Ok(self.options(Some(model)))
    }

    /// The options that [`open`](Self::open) uses, for a command that adds to them.
    pub fn options(&self, model: Option<&Bandit>) -> Options {
        let mut options = Options::default();
        options.format = self.format;
        options.arm.clone_from(&self.arm);
        options.reward.clone_from(&self.reward);
        options.propensity.clone_from(&self.propensity);
        options.time.clone_from(&self.time);
        options.context.clone_from(&self.context);
        options.no_context = self.no_context;
        options.trials.clone_from(&self.trials);
        options.candidates.clone_from(&self.candidates);
        options.arm_features = self.arm_features.as_ref().map(Into::into);
        options.categorical.clone_from(&self.categorical);
        options.since.clone_from(&self.since);
        options.until.clone_from(&self.until);
        options.dates = self.dates;
        options.costs = self.costs;
        options.assume_uniform = self.assume_uniform;
        options.any_order = self.any_order;
        options.skip_bad_lines = self.skip_bad_lines;
        options.successes.clone_from(&self.successes);
        options.outcome = self.outcome.unwrap_or_default();
        options.metrics = self.metrics.unwrap_or_default();
        options.goal = self.goal.unwrap_or_default();
        options.limits = self.limits.unwrap_or_default();
        options.prices = self.prices.clone().unwrap_or_default();
        options.reward_time.clone_from(&self.reward_time);
        options.reward_window = self.reward_window;
        options.unit.clone_from(&self.unit);
        (options.slot, options.page) = (self.slot.clone(), self.page.clone());
        options.group.clone_from(&self.group);
        options.arms.clone_from(&self.arms);
        options.words.clone_from(&self.words);
        if let Some(model) = model {
            options.follow(model);
        }
        options
    }

    pub fn open_with(&self, options: &Options) -> pgts_data::Result<Log> {
        Log::open_with_progress(&self.files, options, terminal::progress("Checking the log"))
    }
}

fn outcome(name: String) -> Outcome {
    if name == "amount" {
        Outcome::Amount
    } else {
        Outcome::Rate
    }
}

pub fn parse_duration(text: &str) -> Result<f64, String> {
    match parse_span(text) {
        Ok(Span::Seconds(seconds)) => Ok(seconds),
        _ => Err("give a length of time with its unit, such as 30s, 10m, 1h or 7d".into()),
    }
}
