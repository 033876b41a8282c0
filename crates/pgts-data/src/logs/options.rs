//! How to read a log.

use std::collections::BTreeMap;
use std::str::FromStr;

use foldhash::HashSet;
use pgts::{Bandit, ByMetric, Limit, Model, Outcome, Settings};
use serde::{Deserialize, Deserializer, de};

use super::{Dates, Input};
use crate::table::{Spellings, Typing, is_named};
use crate::text::named;
use crate::{Error, Hint, Message, Result, Wording, hinted};

/// The format of a log's files. Any of them may be compressed with gzip.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Delimited text with a header, Parquet, or a frame.
    #[default]
    Table,
    /// One [`pgts::Decision`] and its reward a line: see [`json_line`](super::json_line).
    Jsonl,
    /// Yahoo!'s R6A and R6B click logs.
    Yahoo,
    /// Vowpal Wabbit's text, for `--cb_adf` or `--cb`.
    Vw,
    /// The JSON lines of Vowpal Wabbit and Azure Personalizer.
    Dsjson,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let formats = [
            ("table", Self::Table),
            ("jsonl", Self::Jsonl),
            ("yahoo", Self::Yahoo),
            ("vw", Self::Vw),
            ("dsjson", Self::Dsjson),
        ];
        named("format", text, &formats)
    }
}

/// What the costs in a Vowpal Wabbit log mean. As text, `0,-1`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Costs {
    nothing: f64,
    full: f64,
}

impl Costs {
    /// DSJSON's cost is minus the reward.
    pub(super) const NEGATED: Self = Self {
        nothing: 0.0,
        full: -1.0,
    };

    /// The cost of no reward and that of a full one. Costs between them are partial rewards.
    fn new(nothing: f64, full: f64) -> Result<Self> {
        if !(full - nothing).is_normal() {
            return Err(Error::Setting(
                "the two costs must be finite and must differ".into(),
            ));
        }
        Ok(Self { nothing, full })
    }

    pub(super) fn reward(self, cost: f64, outcome: Outcome) -> Result<f64, Message> {
        let reward = (cost - self.nothing) / (self.full - self.nothing);
        if outcome == Outcome::Amount && !(-1e-6..=1.0).contains(&reward) {
            return Ok(reward);
        }
        // The logs are written from single precision.
        if !(-1e-6..=1.0 + 1e-6).contains(&reward) {
            let Self { nothing, full } = self;
            return Err(hinted!(
                "the cost {cost} is not between {nothing} (no reward) and {full} (a full reward); state these with {}",
                Hint::option("costs")
            ));
        }
        Ok(reward.clamp(0.0, 1.0) + 0.0)
    }
}

impl FromStr for Costs {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text
            .split_once(',')
            .and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
        let (nothing, full) = numbers.ok_or_else(|| {
            Error::Setting(
                "give the cost of no reward and of a full reward, such as 0,-1 or 1,0".into(),
            )
        })?;
        Self::new(nothing, full)
    }
}

/// Reads an option as the command line spells it.
fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = Error>>(text: D) -> Result<T, D::Error> {
    String::deserialize(text)?
        .parse()
        .map_err(de::Error::custom)
}

fn parsed_some<'de, D: Deserializer<'de>, T: FromStr<Err = Error>>(
    text: D,
) -> Result<Option<T>, D::Error> {
    parsed(text).map(Some)
}

/// How to read a log. The names of columns are for tables only.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The format of all the files.
    #[serde(deserialize_with = "parsed")]
    pub format: Format,
    /// The column of the arm that was shown: `arm` by default.
    pub arm: Option<String>,
    /// The column of the reward: `reward` by default.
    pub reward: Option<String>,
    /// The column of the shown arm's probability: `propensity` by default, if there is one.
    pub propensity: Option<String>,
    /// The column of the time.
    pub time: Option<String>,
    /// The column of a row's place in its ranking. The first is 0 or, if no row has that, 1.
    pub slot: Option<String>,
    /// With `slot`, the column of an id that one ranking's rows share. They must be neighbours.
    pub page: Option<String>,
    /// A column of impressions. The reward is then a count.
    pub trials: Option<String>,
    /// For amounts with `trials`, the column that counts the rewards other than 0. The reward is then their total.
    pub successes: Option<String>,
    /// A column that lists the arms on offer. Without it, they are `arms`.
    pub candidates: Option<String>,
    /// The arms on offer in a table or in `--cb` text. Empty means all that the log shows.
    pub arms: Vec<String>,
    /// The column of the time at which each reward came. An event near the log's end may then still be waiting.
    pub reward_time: Option<String>,
    /// How many seconds an event waits for its reward. A later reward counts as none.
    pub reward_window: Option<f64>,
    /// What kind of number the rewards are.
    pub outcome: Outcome,
    /// What was measured of each event. In a table, each has a column of its name. With `trials`, an
    /// amount also needs one such as `cost_successes`, which counts its values other than 0.
    pub metrics: ByMetric<Outcome>,
    /// The weights by which the metrics add up to an event's reward.
    pub goal: ByMetric<f64>,
    /// Bounds on the metrics.
    pub limits: ByMetric<Limit>,
    /// What showing some of the arms is known to cost. Each event's arms carry these prices.
    pub prices: BTreeMap<String, f64>,
    /// The kind of model to read for. A linear one takes no lists or vectors.
    pub model: Model,
    /// The column, or the field of JSON Lines, of the visitor's id.
    pub unit: Option<String>,
    /// The column that says `bandit` or `baseline`, in a log with a holdout.
    pub group: Option<String>,
    /// Other columns, or fields of JSON Lines, to hand on as [`Event::kept`](super::Event::kept).
    pub keep: Vec<String>,
    /// Columns of text, of the log or of the arms' table, to split into lists of words.
    pub words: Vec<String>,
    /// The columns of the context.
    pub context: Vec<String>,
    /// Columns, of the log or of the arms' table, that hold categories however their cells look.
    pub categorical: Vec<String>,
    /// A table with a row of features for each arm.
    #[serde(skip)]
    pub arm_features: Option<Input>,
    /// The earliest time to use, spelt as in a log.
    pub since: Option<String>,
    /// The time from which nothing is used.
    pub until: Option<String>,
    /// How to read a time such as `01/02/2024` or `45352.5`, where the log does not settle it.
    #[serde(deserialize_with = "parsed_some")]
    pub dates: Option<Dates>,
    /// What costs mean. [`Format::Vw`] needs this.
    #[serde(deserialize_with = "parsed_some")]
    pub costs: Option<Costs>,
    /// Whether to leave out every feature of the context.
    pub no_context: bool,
    /// Whether an event with no propensity was chosen uniformly at random.
    pub assume_uniform: bool,
    /// Whether time may run backwards.
    pub any_order: bool,
    /// Whether to skip and count bad lines, in place of refusing the log.
    pub skip_bad_lines: bool,
    /// How warnings name these options.
    #[serde(skip)]
    pub wording: Wording,
    #[serde(skip)]
    pub(super) known_context: Typing,
    #[serde(skip)]
    pub(super) known_arm_features: Typing,
    #[serde(skip)]
    pub(super) known_arms: HashSet<String>,
    #[serde(skip)]
    known_window: Option<f64>,
}

impl Options {
    /// Reads features and rewards as the types that they have in this model. If `context` is empty, a table's
    /// context is then the columns that the model knows.
    pub fn follow(&mut self, model: &Bandit) {
        [self.known_context, self.known_arm_features] = Typing::of_model(model);
        self.known_arms = model.totals().arms.into_iter().map(|arm| arm.arm).collect();
        let settings = model.settings();
        (self.outcome, self.model, self.known_window) =
            (settings.outcome, settings.model, settings.reward_window);
        if self.metrics.is_empty() || self.metrics == settings.metrics {
            self.metrics = settings.metrics;
            self.goal = if self.goal.is_empty() {
                settings.goal
            } else {
                self.goal
            };
            self.limits = if self.limits.is_empty() {
                settings.limits
            } else {
                self.limits
            };
        }
    }

    /// The default settings, with the outcome, metrics, goal and limits that the log is read for.
    pub fn scoring(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        (settings.outcome, settings.metrics) = (self.outcome, self.metrics);
        (settings.goal, settings.limits) = (self.goal, self.limits);
        settings
            .settled()
            .map_err(|cause| Error::Setting(cause.to_string()))
    }

    /// After [`follow`](Self::follow), also reads the features that only a second model knows.
    pub fn follow_too(&mut self, model: &Bandit) {
        let [context, arms] = Typing::of_model(model);
        self.known_context.extend(context);
        self.known_arm_features.extend(arms);
        let arms = model.totals().arms.into_iter().map(|arm| arm.arm);
        self.known_arms.extend(arms);
    }

    pub(super) fn model(&self) -> Model {
        self.model
    }

    /// The model's own window holds only where the user has named a column of reward times.
    pub(super) fn window(&self) -> Option<f64> {
        self.reward_window
            .or(self.known_window.filter(|_| self.reward_time.is_some()))
    }

    /// Whether the arms' ids in delimited text are taken just as they are spelt.
    pub(super) fn declares_ids(&self) -> bool {
        is_named(self.arm.as_deref().unwrap_or("arm"), &self.categorical)
    }

    /// How the model spells its arms' ids.
    pub(super) fn spellings(&self) -> Spellings {
        Spellings::of(self.known_arms.iter().filter(|_| !self.declares_ids()))
    }

    pub(super) fn typing(&self, known: &Typing) -> Typing {
        Typing {
            categorical: self.categorical.clone(),
            words: self.words.clone(),
            finds_lists: self.model != Model::Linear,
            ..known.clone()
        }
    }

    /// Refuses an option that the format would ignore.
    pub(super) fn check(&self) -> Result<()> {
        let columns = [
            ("arm", self.arm.is_some() && self.arm_features.is_none()),
            ("reward", self.reward.is_some()),
            ("propensity", self.propensity.is_some()),
            ("time", self.time.is_some()),
            ("slot", self.slot.is_some()),
            ("trials", self.trials.is_some()),
            ("candidates", self.candidates.is_some()),
            ("context", !self.context.is_empty()),
            ("successes", self.successes.is_some()),
            ("reward_time", self.reward_time.is_some()),
            ("group", self.group.is_some()),
            ("unit", self.unit.is_some() && self.format != Format::Jsonl),
            (
                "words",
                !self.words.is_empty() && self.arm_features.is_none(),
            ),
            (
                "categorical",
                !self.categorical.is_empty() && self.arm_features.is_none(),
            ),
        ];
        let column = columns
            .into_iter()
            .find(|flag| flag.1 && self.format != Format::Table);
        let cause = match (column, self.format, self.costs) {
            (Some((flag, _)), ..) => {
                hinted!(
                    "{} names a column, and only {} has columns",
                    Hint::option(flag),
                    Hint::set("format", "table")
                )
            }
            (_, Format::Vw, None) => {
                hinted!(
                    "{} needs {}: 0,-1 if a click costs -1, or 1,0 if no click costs 1",
                    Hint::set("format", "vw"),
                    Hint::option("costs")
                )
            }
            (_, Format::Table | Format::Jsonl | Format::Yahoo, Some(_)) => {
                hinted!(
                    "{} is for {} and dsjson",
                    Hint::option("costs"),
                    Hint::set("format", "vw")
                )
            }
            _ if !self.keep.is_empty() && !matches!(self.format, Format::Table | Format::Jsonl) => {
                "only a table or JSON Lines has a column of a rule's choices".into()
            }
            _ if !self.arms.is_empty() && !matches!(self.format, Format::Table | Format::Vw) => {
                hinted!(
                    "{} is for tables and {}",
                    Hint::option("arms"),
                    Hint::set("format", "vw")
                )
            }
            _ if self.page.is_some() && self.slot.is_none() => {
                hinted!(
                    "{} needs {} too",
                    Hint::option("page"),
                    Hint::option("slot")
                )
            }
            _ if self.reward_time.is_some() && self.time.is_none() => hinted!(
                "{} needs {} too",
                Hint::option("reward_time"),
                Hint::option("time")
            ),
            _ if self
                .reward_window
                .is_some_and(|window| window.is_nan() || window <= 0.0) =>
            {
                hinted!("{} must be above 0", Hint::option("reward_window"))
            }
            _ if !self.metrics.is_empty() && self.successes.is_some() => hinted!(
                "with {}, an amount's counts are in a column such as cost_successes, so leave out {}",
                Hint::option("metrics"),
                Hint::option("successes")
            ),
            _ if !self.metrics.is_empty() => return Ok(()),
            _ if self.successes.is_some()
                && (self.outcome == Outcome::Rate || self.trials.is_none()) =>
            {
                hinted!(
                    "{} is for {} with {}",
                    Hint::option("successes"),
                    Hint::set("outcome", "amount"),
                    Hint::option("trials")
                )
            }
            _ if self.successes.is_none()
                && self.outcome == Outcome::Amount
                && self.trials.is_some() =>
            {
                hinted!(
                    "amounts with {} need {}, a column that counts the rewards other than 0",
                    Hint::option("trials"),
                    Hint::option("successes")
                )
            }
            _ => return Ok(()),
        };
        Err(Error::Options(cause))
    }
}
