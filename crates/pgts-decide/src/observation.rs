//! What there is to learn from, and the rule of what it may be.

use std::sync::Arc;

use crate::decide::{Decision, Group};
use crate::error::{MAX_TRIALS, Result, check_counts, check_fraction, check_number, ensure};
use crate::logistic::Counts;
use crate::schema::{Arm, Entry, Features, check_slot, check_time, key};
use crate::selection::Selection;
use crate::settings::{Outcome, USE_AMOUNTS};

/// What came of showing an arm: one event, or counts of many alike.
#[derive(Clone, Debug)]
#[must_use]
pub struct Observation {
    #[doc(hidden)]
    pub arm: Arm,
    #[doc(hidden)]
    pub context: Features,
    /// As given. Learn from [`tally`](Self::tally).
    #[doc(hidden)]
    pub counts: Counts,
    #[doc(hidden)]
    pub total: Option<f64>,
    #[doc(hidden)]
    pub slot: usize,
    /// The names of the arm's categories whose value a higher slot had too.
    #[doc(hidden)]
    pub repeats: Vec<Arc<str>>,
    #[doc(hidden)]
    pub time: Option<f64>,
    /// False if its time is only that of its arrival, and so cannot show motion.
    #[doc(hidden)]
    pub is_in_order: bool,
    /// Whether a holdout's rule chose the arm. Such a rule may know what the context does not.
    #[doc(hidden)]
    pub is_held_out: bool,
    #[doc(hidden)]
    pub selection: Selection,
    /// The key of the visitor.
    #[doc(hidden)]
    pub unit: Option<u64>,
    #[doc(hidden)]
    pub measures: Measures,
    /// The arms that it was chosen from, if they are known. Limits are priced on these.
    #[doc(hidden)]
    pub offer: Option<Arc<[Arm]>>,
    /// Whether it is known to be of a decision of the bandit, and not of another system.
    #[doc(hidden)]
    pub is_served: bool,
    /// Of the pool that made that decision, if the bandit gave it.
    #[doc(hidden)]
    pub model_version: Option<u64>,
    /// How much the model makes of it. Totals, limits and verdicts count it once whatever this is.
    #[doc(hidden)]
    pub weight: f64,
}

/// Which metrics an observation is of.
#[derive(Clone, Debug, Default)]
pub enum Measures {
    /// Its own counts are of the metric that needs no name, and any other is 0.
    #[default]
    Unnamed,
    /// The same, but for these.
    Named(Arc<[Measure]>),
    /// Its own counts are of this metric, and it says nothing of any other.
    Only(Arc<str>),
}

/// What an observation's own `successes` and `total` would be, if this metric were its reward.
#[derive(Clone, Debug)]
pub struct Measure {
    pub metric: Arc<str>,
    pub successes: f64,
    pub total: Option<f64>,
}

/// An observation's numbers, checked and in one form for either outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
    /// For amounts, how many rewards were not 0.
    pub successes: f64,
    pub trials: f64,
    /// The sum of the rewards. For a rate it equals `successes`.
    pub total: f64,
}

impl Tally {
    #[inline]
    pub fn counts(self) -> Counts {
        Counts {
            successes: self.successes,
            trials: self.trials,
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.trials == 0.0 && self.successes == 0.0
    }
}

impl Observation {
    /// The arm was shown `trials` times, and its rewards add up to `successes`.
    ///
    /// For [amounts](Outcome::Amount), one event is `new(arm, amount, 1.0)`. Counts of several
    /// need a [`total`](Self::total).
    #[inline]
    pub fn new(arm: Arm, successes: f64, trials: f64) -> Self {
        Self {
            arm,
            context: Features::new(),
            counts: Counts { successes, trials },
            total: None,
            slot: 0,
            repeats: Vec::new(),
            time: None,
            is_in_order: true,
            is_held_out: false,
            selection: Selection::Unknown,
            unit: None,
            measures: Measures::Unnamed,
            offer: None,
            is_served: false,
            model_version: None,
            weight: 1.0,
        }
    }

    /// The context in which it was shown.
    #[inline]
    pub fn context(self, context: Features) -> Self {
        Self { context, ..self }
    }

    /// Its place in a ranking, counted from 0, which is the default.
    #[inline]
    pub fn slot(self, slot: usize) -> Self {
        Self { slot, ..self }
    }

    /// The arms in the slots above it. They give its [`slot`](Self::slot), and also teach what an
    /// arm loses below one of its own kind.
    #[inline]
    pub fn below<'a>(mut self, above: impl Iterator<Item = &'a Arm> + Clone) -> Self {
        self.slot = above.clone().count();
        let theirs = above.flat_map(|arm| arm.features.entries());
        let is_repeat = |ours: &&Entry| theirs.clone().any(|theirs| ours.shares_a_value(theirs));
        let repeats = self.arm.features.entries().iter().filter(is_repeat);
        self.repeats = repeats.map(|entry| entry.name.clone()).collect();
        self
    }

    /// When it was shown, in seconds. A half-life in time needs this.
    #[inline]
    pub fn time(mut self, seconds: f64) -> Self {
        self.time = Some(seconds);
        self
    }

    /// The probability that the arm had of being shown. A comparison then needs no model.
    #[inline]
    pub fn propensity(mut self, probability: f64) -> Self {
        self.selection = Selection::Propensity(probability);
        self
    }

    /// The visitor's id. A comparison then allows for visitors who come back.
    #[inline]
    pub fn unit(mut self, id: &str) -> Self {
        self.unit = Some(key(id));
        self
    }

    /// For amounts, the sum of the rewards. `successes` is then how many of them were not 0.
    #[inline]
    pub fn total(mut self, amount: f64) -> Self {
        self.total = Some(amount);
        self
    }

    /// Says what any bandit with this outcome would find wrong with the observation, if anything.
    pub fn check(&self, outcome: Outcome) -> Result<()> {
        self.tally(outcome).map(drop)
    }

    /// Checks everything that does not depend on what has been learnt, and gives the numbers.
    #[inline]
    #[doc(hidden)]
    pub fn tally(&self, outcome: Outcome) -> Result<Tally> {
        self.tally_of(self.counts, self.total, outcome, false)
    }

    /// The same for decisions that are still waiting, whose successes may exceed their trials.
    /// An amount other than 0 always needs its total.
    #[doc(hidden)]
    pub fn waiting_tally(&self, outcome: Outcome) -> Result<Tally> {
        self.tally_of(self.counts, self.total, outcome, true)
    }

    /// Either of those, with these numbers in place of its own.
    #[inline]
    pub(crate) fn tally_of(
        &self,
        counts: Counts,
        total: Option<f64>,
        outcome: Outcome,
        is_waiting: bool,
    ) -> Result<Tally> {
        let Counts { successes, trials } = counts;
        if is_waiting {
            check_counts(0.0, trials)?;
            check_counts(successes, MAX_TRIALS)?;
            return self.checked(successes, Self::total_for(counts, total, outcome)?);
        }
        if trials == 1.0 && total.is_none() {
            if outcome == Outcome::Amount {
                outcome.check_reward(successes)?;
                return self.checked(f64::from(successes != 0.0), successes);
            }
            ensure!(
                !(successes > 1.0 && successes.is_finite()),
                Invalid,
                "successes is {successes:?}, but must be from 0 to the number of trials (1); {USE_AMOUNTS}"
            );
        }
        let total = Self::total_for(counts, total, outcome)?;
        check_counts(successes, trials)?;
        self.checked(successes, total)
    }

    #[inline]
    fn total_for(counts: Counts, total: Option<f64>, outcome: Outcome) -> Result<f64> {
        let Counts { successes, trials } = counts;
        let Some(total) = total else {
            ensure!(
                outcome == Outcome::Rate || successes == 0.0,
                Invalid,
                "{trials} trials of an amount need a total; successes is then how many of the rewards were not 0"
            );
            return Ok(successes);
        };
        ensure!(
            outcome == Outcome::Amount,
            Invalid,
            "a total of {total:?} was given, but this bandit learns a rate; {USE_AMOUNTS}"
        );
        check_number("the total", total)?;
        ensure!(
            (total != 0.0) == (successes > 0.0),
            Invalid,
            "the total is {total:?} and successes is {successes:?}, but successes must count the rewards other than 0"
        );
        Ok(total)
    }

    #[inline]
    fn checked(&self, successes: f64, total: f64) -> Result<Tally> {
        self.arm.check()?;
        self.context.check_of(" of the context")?;
        check_slot(self.slot)?;
        if let Selection::Propensity(propensity) = self.selection {
            check_fraction("the propensity", propensity)?;
        }
        self.time.map_or(Ok(()), check_time)?;
        Ok(Tally {
            successes,
            trials: self.counts.trials,
            total,
        })
    }
}

impl Decision {
    /// What there is to learn if `arm` earned `reward`, and the other slots nothing.
    ///
    /// The reward may be any amount. A bandit that learns a rate refuses one outside 0 to 1.
    pub fn observations(&self, arm: &str, reward: f64) -> Result<Vec<Observation>> {
        check_number("the reward", reward)?;
        ensure!(
            self.ranking().iter().any(|slot| slot.arm() == arm),
            Invalid,
            "arm {arm:?} was not shown in decision {:?}",
            self.id
        );
        let earned = |slot: &Arm| if slot.id() == arm { reward } else { 0.0 };
        self.observe_slots(earned)
    }

    /// What there is to learn from each slot, given what its arm earned.
    #[doc(hidden)]
    #[inline]
    pub fn observe_slots(&self, earned: impl Fn(&Arm) -> f64) -> Result<Vec<Observation>> {
        let mut slots: Vec<Observation> = Vec::with_capacity(self.ranking().len());
        let keys = self.arms.iter().map(|arm| arm.key);
        let selection = match self.option_probabilities() {
            Some(offered) => Selection::of_page(offered),
            None => Selection::among(self.ranking().len(), keys, self.probabilities()),
        };
        // A decision that is learnt again is one visitor who came back.
        let is_modelled = matches!(selection, Selection::Modelled { .. });
        let unit = (!is_modelled).then(|| key(self.id()));
        for slot in self.ranking() {
            let arm = self.offered(slot)?;
            let shown =
                Observation::new(arm.clone(), earned(arm), 1.0).context(self.context.clone());
            slots.push(Observation {
                time: self.time,
                is_held_out: self.group() == Some(Group::Baseline),
                offer: Some(self.arms.clone()),
                is_served: true,
                model_version: Some(self.model_version),
                selection: selection.clone(),
                unit,
                ..shown.below(slots.iter().map(|above| &above.arm))
            });
        }
        Ok(slots)
    }
}
