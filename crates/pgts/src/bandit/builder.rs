use super::Bandit;
use crate::error::Result;
use crate::random::fresh_seed;
use crate::settings::{ByMetric, Limit, Model, Outcome, PriorScales, Settings, Span};

/// Makes a [`Bandit`] with other settings than the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BanditBuilder {
    settings: Settings,
    seed: Option<u64>,
    /// The model, if one was asked for by name.
    model: Option<Model>,
    /// What was added to the settings' own. The names are checked in the end.
    metrics: Vec<(String, Outcome)>,
    goal: Vec<(String, f64)>,
    limits: Vec<(String, Limit)>,
}

/// Starts from these settings, such as another bandit's.
impl From<Settings> for BanditBuilder {
    fn from(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }
}

impl Default for Bandit {
    fn default() -> Self {
        Self::builder()
            .build()
            .expect("the default settings are valid")
    }
}

impl Bandit {
    /// A bandit with the default settings and a random stream of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from the default settings.
    pub fn builder() -> BanditBuilder {
        BanditBuilder::default()
    }
}

impl BanditBuilder {
    /// Fixes the random stream.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The size of the pool: 64 by default. Probabilities come in steps of one over this, and
    /// time grows in proportion to it.
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.draws = draws;
        self
    }

    /// The share of decisions made uniformly at random: none by default. Above 0, every arm has
    /// some probability, so that any policy can later be evaluated on the log.
    pub fn floor(mut self, floor: f64) -> Self {
        self.settings.floor = floor;
        self
    }

    /// Shrinks the draws toward the mode by this factor: 0.5 by default, and 1 for exact Thompson
    /// sampling. For an arm's overall level the factor rises toward 1 as events accumulate, so
    /// that an unlucky arm is not starved.
    pub fn exploration(mut self, exploration: f64) -> Self {
        self.settings.exploration = exploration;
        self
    }

    /// The most distinct rows to keep exactly: 50,000 by default. Others are folded into an
    /// approximate summary. Memory and the length of a refresh grow with this; time per event
    /// does not.
    pub fn max_rows(mut self, rows: usize) -> Self {
        self.settings.max_rows = rows;
        self
    }

    /// Lets an event's weight halve over this span. By default nothing is forgotten.
    pub fn half_life(mut self, span: Span) -> Self {
        self.settings.half_life = Some(span);
        self
    }

    /// Retires an arm that has had no event for this span. By default arms stay for good.
    pub fn retire_after(mut self, span: Span) -> Self {
        self.settings.retire_after = Some(span);
        self
    }

    /// Fixes the scales of the prior, which makes the model [linear](Model::Linear).
    pub fn prior(mut self, prior: PriorScales) -> Self {
        (self.settings.prior, self.settings.model) = (prior, Model::Linear);
        self
    }

    /// The kind of model: by default one that [finds its own shape](Model::Auto).
    pub fn model(mut self, model: Model) -> Self {
        self.model = Some(model);
        self
    }

    /// Whether a reward is a rate from 0 to 1, which is the default, or an amount such as money.
    pub fn outcome(mut self, outcome: Outcome) -> Self {
        self.settings.outcome = outcome;
        self
    }

    /// How long a decision that was shown waits for its reward. By default none waits.
    pub fn reward_window(mut self, seconds: f64) -> Self {
        self.settings.reward_window = Some(seconds);
        self
    }

    /// Whether refreshes run on a thread of their own, so that learning never waits for one. A
    /// seed then no longer fixes the decisions. By default they do not.
    pub fn background(mut self, background: bool) -> Self {
        self.settings.background = background;
        self
    }

    /// The most coefficients to keep: a million by default. Past it, the least useful leave.
    pub fn max_coefficients(mut self, count: usize) -> Self {
        self.settings.max_coefficients = count;
        self
    }

    /// Adds a metric: something that is measured of each decision. A bandit with none has one,
    /// named `reward`, of its [`outcome`](Self::outcome).
    pub fn metric(mut self, name: &str, outcome: Outcome) -> Self {
        self.metrics.push((name.into(), outcome));
        self
    }

    /// Gives a metric a weight in the goal, which is the sum that decisions get the most of. With a
    /// negative weight, lower is better.
    pub fn goal(mut self, metric: &str, weight: f64) -> Self {
        self.goal.push((metric.into(), weight));
        self
    }

    /// Bounds a metric. The bandit then spends it where that gains most.
    pub fn limit(mut self, metric: &str, limit: Limit) -> Self {
        self.limits.push((metric.into(), limit));
        self
    }

    /// Checks the settings and makes the bandit.
    pub fn build(mut self) -> Result<Bandit> {
        if let Some(model) = self.model {
            self.settings.ask_for(model)?;
        }
        self.settings.metrics = joined(&self.settings.metrics, &self.metrics)?;
        self.settings.goal = joined(&self.settings.goal, &self.goal)?;
        self.settings.limits = joined(&self.settings.limits, &self.limits)?;
        Bandit::start(self.settings, self.seed.unwrap_or_else(fresh_seed))
    }
}

fn joined<T: Copy>(known: &ByMetric<T>, added: &[(String, T)]) -> Result<ByMetric<T>> {
    let added = added.iter().map(|(name, value)| (&**name, *value));
    ByMetric::new(known.iter().chain(added))
}
