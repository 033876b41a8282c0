//! From rewards as they are learnt to what they are worth to the user.

use super::evidence::Evidence;
use crate::decide::Pool;
use crate::error::Result;
use crate::schema::Arm;
use crate::scorebook::Account;
use crate::settings::Outcome;

/// An arm's value is `offset + factor × reward`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Worth {
    pub factor: f64,
    pub offset: f64,
}

impl Worth {
    pub fn times(self, reward: f64) -> f64 {
        self.offset + self.factor * reward
    }
}

/// One term of the goal: a metric's gains, or its losses.
pub(super) struct Summand<'a> {
    pub pool: &'a Pool,
    /// In the order of the arms.
    pub accounts: &'a [Account],
    /// With its sign.
    pub weight: f64,
}

impl Summand<'_> {
    pub fn outcome(&self) -> Outcome {
        self.pool.settings.outcome
    }
}

/// What arms are compared by: each one's worth of a weighted sum of rewards.
pub(super) struct Goal<'a> {
    /// There is at least one, and the first has the most trials.
    pub summands: Vec<Summand<'a>>,
    pub worths: Vec<Worth>,
}

impl<'a> Goal<'a> {
    /// The pool's own goal, or else one metric with no prices. A harmful one counts as negative.
    pub fn new(
        pool: &'a Pool,
        arms: &[Arm],
        evidence: &'a Evidence,
        metric: Option<&str>,
    ) -> Result<Self> {
        metric
            .map(|name| pool.settings.outcome_of(name))
            .transpose()?;
        let summand = |model: &'a Pool| Summand {
            pool: model,
            accounts: evidence.accounts(&model.role),
            weight: model.role.sign()
                * match metric {
                    Some(name) if *model.role.metric != *name => 0.0,
                    Some(name) if pool.settings.direction(name).is_lt() => -1.0,
                    Some(_) => 1.0,
                    None => pool.settings.weight(&model.role.metric),
                },
        };
        let mut summands: Vec<_> = pool
            .models()
            .map(summand)
            .filter(|of| of.weight != 0.0)
            .collect();
        // Nothing is known of the size of an amount that has never come.
        if summands.iter().any(|of| of.pool.usual_size().is_some()) {
            summands.retain(|of| of.pool.usual_size().is_some());
        }
        if summands.is_empty() {
            summands.push(summand(pool));
        }
        let trials = |of: &Summand| of.accounts.iter().map(Account::trials).sum::<f64>();
        summands.sort_by(|a, b| trials(b).total_cmp(&trials(a)));
        let worth = |arm: &Arm| {
            let (value, [low, high]) = (arm.value().unwrap_or(1.0), pool.settings.reward_range);
            Worth {
                factor: value * (high - low),
                offset: value * low - arm.price().filter(|_| metric.is_none()).unwrap_or(0.0),
            }
        };
        let worths = arms.iter().map(worth).collect();
        Ok(Self { summands, worths })
    }

    pub fn accounts(&self) -> &'a [Account] {
        self.summands[0].accounts
    }

    /// If the goal is just more of one reward: its outcome, and each arm's worth of that reward.
    pub fn single(&self) -> Option<(Outcome, Vec<Worth>)> {
        let [only] = &*self.summands else {
            return None;
        };
        let weighed = |worth: &Worth| Worth {
            factor: only.weight * worth.factor,
            ..*worth
        };
        (only.weight > 0.0).then(|| (only.outcome(), self.worths.iter().map(weighed).collect()))
    }
}
