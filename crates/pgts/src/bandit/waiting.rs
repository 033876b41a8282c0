//! Decisions that wait for their rewards, joined by the bandit itself.

use std::sync::{MutexGuard, PoisonError};

use pgts_decide::Reward;

use super::Bandit;
use crate::decide::Decision;
use crate::delay::{Receipt, Stores};
use crate::error::{Error, Result};
use crate::learn::Waiting;
use crate::schema::{check_time, limits};
use crate::settings::Settings;

impl Bandit {
    /// Opens a decision's [reward window](crate::BanditBuilder::reward_window). If no
    /// [reward](Self::reward) comes within it, that is learnt as 0.
    ///
    /// The decision teaches from now on, by how much of its chance of a reward has passed, so do
    /// not also [`learn`](Self::learn) it. It needs a time. Showing it again changes nothing while
    /// its window is open.
    ///
    /// ```
    /// use pgts::{Arm, Bandit, Receipt, Request};
    ///
    /// let bandit = Bandit::builder().reward_window(7.0 * 86_400.0).build()?;
    /// let decision = bandit.choose(&Request::new([Arm::new("a"), Arm::new("b")]).time(0.0))?;
    /// bandit.shown(&decision)?;
    /// assert_eq!(bandit.reward(decision.id(), 1.0, Some(3600.0))?, Receipt::Accepted);
    /// assert_eq!(bandit.reward(decision.id(), 1.0, Some(3601.0))?, Receipt::Duplicate);
    /// # Ok::<(), pgts::Error>(())
    /// ```
    pub fn shown(&self, decision: &Decision) -> Result<()> {
        let settings = self.settings();
        let window = window(&settings)?;
        let Some(time) = decision.time() else {
            return Err(Error::Invalid(
                "a decision that waits for its reward needs a time; give its request one".into(),
            ));
        };
        let mut slots = decision.observe_slots(|_| 0.0)?;
        if settings.limits.is_empty() {
            slots.iter_mut().for_each(|slot| slot.offer = None);
        }
        self.core.admit(&slots)?;
        let mut store = self.store();
        store.open(decision.id(), time, &slots, window);
        self.teach_if_due(&mut store, &settings, window)
    }

    /// Reports the reward of a decision that was [`shown`](Self::shown), for its first slot.
    ///
    /// `time` is when the reward came. By default that is the latest time that the bandit knows.
    pub fn reward(&self, id: &str, reward: f64, time: Option<f64>) -> Result<Receipt> {
        self.reward_metrics(id, None, &reward.into(), time)
    }

    /// The same for one arm of a ranking. Each of its arms may have a reward.
    pub fn reward_arm(
        &self,
        id: &str,
        arm: &str,
        reward: f64,
        time: Option<f64>,
    ) -> Result<Receipt> {
        self.reward_metrics(id, Some(arm), &reward.into(), time)
    }

    /// Tells the learner all that the waiting decisions show, at `time` if one is given.
    pub(super) fn close_windows(&self, time: Option<f64>) -> Result<()> {
        time.map_or(Ok(()), check_time)?;
        let mut store = self.store();
        if store.len() == 0 {
            return Ok(());
        }
        time.map_or(Ok(()), |time| store.reach(time))?;
        self.teach(&mut store, &self.settings())
    }

    pub(super) fn store(&self) -> MutexGuard<'_, Stores> {
        let mut stores = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        stores.match_to(&self.published.get().settings);
        stores
    }

    /// As [`reward_arm`](Self::reward_arm) or, with no `arm`, as [`reward`](Self::reward), for some
    /// of the metrics. The others may come in later calls, and each metric's first value counts.
    pub fn reward_metrics(
        &self,
        id: &str,
        arm: Option<&str>,
        reward: &Reward,
        time: Option<f64>,
    ) -> Result<Receipt> {
        let settings = self.settings();
        let window = window(&settings)?;
        reward.check(&settings)?;
        time.map_or(Ok(()), check_time)?;
        let mut store = self.store();
        let receipt = store.reward(id, arm, reward, time, &settings, window)?;
        self.teach_if_due(&mut store, &settings, window)?;
        Ok(receipt)
    }

    fn teach_if_due(&self, store: &mut Stores, settings: &Settings, window: f64) -> Result<()> {
        match store.is_due(window) {
            true => self.teach(store, settings),
            false => Ok(()),
        }
    }

    fn teach(&self, store: &mut Stores, settings: &Settings) -> Result<()> {
        if let Some((now, may_go_back)) = store.now().filter(|_| settings.needs_time()) {
            let learner = match settings.background {
                true => self.core.try_learner(),
                false => Some(self.learner()),
            };
            if let Some(mut learner) = learner {
                learner.follow(now, may_go_back, settings);
            }
        }
        let ([mut closed, mut waiting], spending) =
            store.take_events(settings, limits::WAITING_BYTES)?;
        let take_in = |closed: &[_], rows: &[_]| {
            self.take_in(
                closed,
                Some(Waiting {
                    rows,
                    spending: &spending,
                }),
            )
        };
        if take_in(&closed, &waiting).is_ok() {
            return Ok(());
        }
        // The model can forget a feature that still waits, and then learn it as another type.
        for event in closed.iter_mut().chain(&mut waiting) {
            event.arm = event.arm.clone().tolerant();
            event.context = event.context.clone().tolerant();
        }
        take_in(&closed, &waiting)
    }
}

fn window(settings: &Settings) -> Result<f64> {
    let missing = || {
        Error::Invalid(
            "this bandit has no reward_window; set one, or pass the reward to learn".into(),
        )
    };
    settings.reward_window.ok_or_else(missing)
}
