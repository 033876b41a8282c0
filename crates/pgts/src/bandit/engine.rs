use std::sync::{Arc, Mutex, MutexGuard};

use pgts_decide::Reward;
use serde_json::{Map, Value as Json};

use super::background::Core;
use crate::decide::{Decision, Pool, Published, SkewCounts};
use crate::error::Result;
use crate::learn::{Learners, Observation, Waiting, check};
use crate::model::Table;
use crate::random::fresh_seed;
use crate::schema::key;
use crate::settings::{Model, PriorScales, Settings};

/// A contextual bandit for rates or amounts, with exact propensities.
///
/// Learning refreshes a pool of draws from the posterior. A decision picks one draw and serves its
/// best arm, so the share of the pool under which an arm wins is exactly its probability.
///
/// Share one between threads freely: deciding never waits for learning. Calls that learn take turns.
///
/// ```
/// use pgts::{Arm, Bandit, Features, Request};
///
/// let bandit = Bandit::builder().seed(1).build()?;
/// let arms = [
///     Arm::new("a").with_features(Features::new().with("topic", "tech").with("price", 3.5)),
///     Arm::new("b").with_features(Features::new().with("topic", "food")),
/// ];
/// let request = Request::new(arms).context(Features::new().with("device", "ios"));
/// for _ in 0..200 {
///     let decision = bandit.choose(&request)?;
///     let clicked = decision.arm() == "b";
///     bandit.learn(&decision, f64::from(clicked))?;
/// }
/// assert!(bandit.choose(&request)?.probabilities()[1] > 0.9);
/// # Ok::<(), pgts::Error>(())
/// ```
#[derive(Debug)]
pub struct Bandit {
    pub(super) core: Arc<Core>,
    pub(super) published: Arc<Published>,
    pub(super) skew: Mutex<SkewCounts>,
    /// Locked before the learner, when both are.
    pub(super) waiting: Mutex<crate::delay::Stores>,
}

impl Bandit {
    pub(super) fn start(settings: Settings, seed: u64) -> Result<Self> {
        let (learners, pool) = Learners::start(settings, seed)?;
        Ok(Self::from_parts(learners, pool, 0))
    }

    pub(super) fn from_parts(learner: Learners, pool: Pool, decisions: u64) -> Self {
        let published = Arc::new(Published::new(pool));
        Self {
            core: Arc::new(Core::new(learner, published.clone(), decisions)),
            published,
            skew: Mutex::default(),
            waiting: Mutex::default(),
        }
    }

    pub(super) fn learner(&self) -> MutexGuard<'_, Learners> {
        self.core.learner()
    }

    /// Learns that a decision's arm earned `reward`, and any other slot nothing. A rate's reward
    /// is from 0 to 1.
    ///
    /// It learns each time it is called, and refreshes the pool when that is due. To reward
    /// another slot, or to learn many at once, pass [`Decision::observations`] to
    /// [`observe`](Self::observe).
    pub fn learn(&self, decision: &Decision, reward: f64) -> Result<()> {
        self.learn_metrics(decision, &reward.into())
    }

    /// The same with a value for each of some [metrics](crate::BanditBuilder::metric). One that is
    /// left out is 0.
    ///
    /// ```
    /// use pgts::{Arm, Bandit, Limit, Outcome, Request};
    ///
    /// let bandit = Bandit::builder()
    ///     .metric("revenue", Outcome::Amount)
    ///     .metric("cost", Outcome::Amount)
    ///     .goal("revenue", 1.0)
    ///     .limit("cost", Limit::Mean(0.12))
    ///     .build()?;
    /// let decision = bandit.choose(&Request::new([Arm::new("none"), Arm::new("coupon")]))?;
    /// bandit.learn_metrics(&decision, &[("revenue", 37.5), ("cost", 3.75)].into())?;
    /// assert_eq!(bandit.diagnostics().limits[0].spent, 3.75);
    /// # Ok::<(), pgts::Error>(())
    /// ```
    pub fn learn_metrics(&self, decision: &Decision, reward: &Reward) -> Result<()> {
        self.check_reward(reward)?;
        self.observe(&decision.observations_of(decision.arm(), reward)?)
    }

    /// Learns a reward for each slot of a ranking, from the first on.
    pub fn learn_slots(
        &self,
        decision: &Decision,
        rewards: impl IntoIterator<Item = impl Into<Reward>>,
    ) -> Result<()> {
        let rewards = Vec::from_iter(rewards.into_iter().map(Into::into));
        rewards
            .iter()
            .try_for_each(|reward| self.check_reward(reward))?;
        self.observe(&decision.slot_observations(&rewards)?)
    }

    /// Says what is wrong with one decision's reward, if anything.
    #[inline]
    pub fn check_reward(&self, reward: &Reward) -> Result<()> {
        reward.check(&self.published.get().settings)
    }

    /// Learns all of the observations or, on an error, none. Then refreshes the pool if that is due.
    pub fn observe(&self, observations: &[Observation]) -> Result<()> {
        self.take_in(observations, None)
    }

    /// Learns `closed` for good, and `waiting` until the next such rows replace them.
    pub(super) fn take_in(&self, closed: &[Observation], waiting: Option<Waiting>) -> Result<()> {
        if self.published.get().settings.background {
            return self.core.post(closed, waiting);
        }
        let mut learner = self.learner();
        check(
            &self.published,
            closed,
            waiting.map_or(&[], |waiting| waiting.rows),
        )?;
        learner.learn(closed, waiting, &self.published, self.core.decisions());
        Ok(())
    }

    /// Returns once the pool has had every refresh that is due. Only a bandit that refreshes in the
    /// [background](crate::BanditBuilder::background) needs it, such as before a `fork`.
    pub fn settle(&self) {
        self.core.wait_for_worker();
        self.learner().refresh_if_due(&self.published);
    }

    /// Redraws the whole pool now.
    pub fn refresh(&self) -> Result<()> {
        self.close_windows(None)?;
        self.retire(&[])
    }

    /// Lets time pass until `seconds`, for the half-life and for retiring arms, and refreshes.
    pub fn refresh_at(&self, seconds: f64) -> Result<()> {
        self.close_windows(Some(seconds))?;
        let mut learner = self.learner();
        learner.wait_until(seconds, &self.settings())?;
        learner.refresh(&self.published, &Table::default())
    }

    /// Refreshes, and drops the histories of these arms. What they taught about shared features
    /// stays. An arm that comes back starts anew, and an unknown one is ignored.
    pub fn retire(&self, arms: &[&str]) -> Result<()> {
        let leaving = arms.iter().map(|arm| (key(arm), ())).collect();
        self.learner().refresh(&self.published, &leaving)
    }

    /// Moves a linear model to [`Model::Auto`], and keeps what it has learnt.
    pub fn upgrade(&self) -> Result<()> {
        let mut settings = self.settings();
        (settings.model, settings.prior) = (Model::Auto, PriorScales::default());
        self.reconfigure(settings)
    }

    /// Changes some settings by name, as [`Settings::with`] does, and keeps what has been learnt. A
    /// new goal or new limits hold from the next decision on.
    pub fn configure(&self, changes: &Map<String, Json>) -> Result<()> {
        self.reconfigure(self.settings().with(changes)?)
    }

    /// A copy whose one reward is this metric, with no limits. Use it to predict one metric.
    pub fn of_metric(&self, metric: &str) -> Result<Self> {
        let (learners, pool) = self.learner().of_metric(&self.published.get(), metric)?;
        Ok(Self::from_parts(learners, pool, 0))
    }

    /// A copy with a pool of `draws` draws, which follows from this bandit's state alone.
    pub fn with_draws(&self, draws: usize) -> Result<Self> {
        let (copy, mut settings) = (self.copy(), self.settings());
        settings.draws = draws;
        copy.reconfigure(settings)?;
        Ok(copy)
    }

    pub(super) fn copy(&self) -> Self {
        let learner = self.learner();
        Self::from_parts(learner.clone(), Pool::clone(&self.published.get()), 0)
    }

    /// The new pool is made aside, so that decisions never see settings and draws that disagree.
    pub(super) fn reconfigure(&self, settings: Settings) -> Result<()> {
        let mut learner = self.learner();
        let (next, new) = learner.under(&self.published.get(), settings)?;
        *learner = next;
        self.published.change(|pool| {
            let new = Pool {
                new_kinds: pool.new_kinds.clone(),
                ..new
            };
            std::mem::replace(pool, new)
        });
        Ok(())
    }

    /// The settings that the bandit was built with.
    pub fn settings(&self) -> Settings {
        self.published.get().settings
    }

    /// Starts a new random stream: that of `seed`, or one of its own.
    ///
    /// A copy made by `fork` needs this, or it explores in step with its parent.
    pub fn reseed(&self, seed: Option<u64>) {
        let _turn = self.learner();
        self.published
            .change(|pool| pool.seed = seed.unwrap_or_else(fresh_seed));
    }
}
