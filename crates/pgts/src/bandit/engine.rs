use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::frame::{Frame, Moments};
use super::layout::Layout;
use super::learner::Learner;
use super::pool::{Draws, Pool, Published, Shrink};
use super::vocabulary::{Sides, Vocabulary};
use super::{
    BanditBuilder, Decision, Diagnostics, Estimate, Observation, Request, Settings, Totals, insight,
};
use crate::error::Result;
use crate::random::fresh_seed;

/// A contextual bandit for rewards from 0 to 1, with exact propensities.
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
    pub(super) learner: Mutex<Learner>,
    pub(super) published: Published,
    /// Each decision has the stream of its number, under the pool's seed.
    pub(super) decisions: AtomicU64,
    /// Locked before the learner, when both are.
    pub(super) waiting: Mutex<crate::delay::Store>,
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

    pub(super) fn start(settings: Settings, seed: u64) -> Result<Self> {
        let frame = Frame::new(&Vocabulary::default(), &Moments::default());
        let blank = Pool {
            settings,
            version: 0,
            seed,
            prior_seed: 0,
            vocabularies: Sides::default(),
            layout: Arc::new(Layout {
                frames: Sides {
                    context: frame.clone(),
                    arms: frame,
                },
                later_slots: 0,
            }),
            shrink: Shrink::NONE,
            shared: Arc::new(Draws {
                mode: vec![0.0],
                ..Draws::default()
            }),
            arms: Default::default(),
        };
        let bandit = Self::from_parts(Learner::default(), blank, 0);
        bandit.refresh()?;
        Ok(bandit)
    }

    pub(super) fn from_parts(learner: Learner, pool: Pool, decisions: u64) -> Self {
        Self {
            learner: Mutex::new(learner),
            published: Published::new(pool),
            decisions: decisions.into(),
            waiting: Mutex::default(),
        }
    }

    pub(super) fn learner(&self) -> MutexGuard<'_, Learner> {
        self.learner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Learns that a decision's arm earned `reward`, from 0 to 1, and any other slot nothing.
    ///
    /// It learns each time it is called, and refreshes the pool when that is due. To reward
    /// another slot, or to learn many at once, pass [`Decision::observations`] to
    /// [`observe`](Self::observe).
    pub fn learn(&self, decision: &Decision, reward: f64) -> Result<()> {
        self.settings().outcome.check_reward(reward)?;
        self.observe(&decision.observations(decision.arm(), reward)?)
    }

    /// Learns all of the observations or, on an error, none. Then refreshes the pool if that is due.
    pub fn observe(&self, observations: &[Observation]) -> Result<()> {
        self.learner().observe(&self.published, observations)
    }

    /// Learns the events whose windows have closed. This learner waits for the others to close too.
    pub fn observe_waiting(&self, closed: &[Observation], _waiting: &[Observation]) -> Result<()> {
        self.observe(closed)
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
        learner.refresh(&self.published, &[])
    }

    /// Refreshes, and drops the histories of these arms. What they taught about shared features
    /// stays. An arm that comes back starts anew, and an unknown one is ignored.
    pub fn retire(&self, arms: &[&str]) -> Result<()> {
        self.learner().refresh(&self.published, arms)
    }

    /// Each offered arm's rate, with its central interval at `level` and its chance of being best.
    pub fn predict(&self, request: &Request, level: f64) -> Result<Vec<Estimate>> {
        insight::estimates(&self.published.get(), request, level)
    }

    /// The state of the pool. It waits for any refresh that is running.
    pub fn diagnostics(&self) -> Diagnostics {
        insight::diagnostics(&self.learner(), &self.published.get())
    }

    /// What has been learnt from. It waits for any refresh that is running.
    pub fn totals(&self) -> Totals {
        insight::totals(&self.learner(), &self.published.get())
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
