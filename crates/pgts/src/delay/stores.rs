//! The waiting decisions of each metric, since each has delays of its own.

use std::sync::Arc;

use super::{Delays, Receipt, Store};
use crate::error::Result;
use crate::format::v3;
use crate::learn::observation::Measures;
use crate::learn::{Observation, OpenSpending};
use crate::settings::{REWARD, Settings};
use pgts_decide::Reward;

#[derive(Debug, Default)]
pub(crate) struct Stores(Vec<(Arc<str>, Store)>);

impl Stores {
    fn get(&self, metric: &str) -> Option<&Store> {
        Some(&self.0.iter().find(|(name, _)| **name == *metric)?.1)
    }

    /// How many decisions are waiting.
    pub fn len(&self) -> usize {
        self.0
            .iter()
            .map(|(_, store)| store.len())
            .max()
            .unwrap_or(0)
    }

    pub fn delays(&self, metric: &str, window: f64) -> Delays {
        self.get(metric).unwrap_or(&Store::default()).delays(window)
    }

    /// Keeps a store for each of the metrics, and for no other.
    pub fn match_to(&mut self, settings: &Settings) {
        if self
            .0
            .iter()
            .map(|(name, _)| &**name)
            .eq(settings.metrics().map(|(name, _)| name))
        {
            return;
        }
        let mut old = std::mem::take(&mut self.0);
        for (metric, _) in settings.metrics() {
            let kept = old.iter_mut().find(|(name, _)| **name == *metric);
            self.0.push((
                metric.into(),
                kept.map(|kept| std::mem::take(&mut kept.1))
                    .unwrap_or_default(),
            ));
        }
    }

    pub fn open(&mut self, id: &str, time: f64, slots: &[Observation], window: f64) {
        self.0
            .iter_mut()
            .for_each(|(_, store)| store.open(id, time, slots, window));
    }

    /// Each metric that the reward gives is taken or turned down by itself. It is accepted if any is.
    pub fn reward(
        &mut self,
        id: &str,
        arm: Option<&str>,
        reward: &Reward,
        time: Option<f64>,
        settings: &Settings,
        window: f64,
    ) -> Result<Receipt> {
        let names_none = settings
            .metrics()
            .all(|(metric, _)| reward.get(metric, settings).is_none());
        let mut receipts = Vec::new();
        for (metric, store) in &mut self.0 {
            if let Some(value) = reward.get(metric, settings).or(names_none.then_some(0.0)) {
                receipts.push(store.reward(id, arm, value, time, window)?);
            }
        }
        let best = [Receipt::Accepted, Receipt::Duplicate, Receipt::Early]
            .into_iter()
            .find(|best| receipts.contains(best));
        Ok(best.unwrap_or(Receipt::Late))
    }

    pub fn reach(&mut self, time: f64) -> Result<()> {
        self.0
            .iter_mut()
            .try_for_each(|(_, store)| store.reach(time))
    }

    /// As [`Store::now`].
    pub fn now(&self) -> Option<(f64, bool)> {
        let times = self.0.iter().filter_map(|(_, store)| store.now());
        times.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    pub fn is_due(&self, window: f64) -> bool {
        self.0.iter().any(|(_, store)| store.is_due(window))
    }

    /// As [`Store::take_events`] for each metric, with what the rest may yet spend.
    pub fn take_events(
        &mut self,
        settings: &Settings,
        room: usize,
    ) -> Result<([Vec<Observation>; 2], OpenSpending)> {
        let mut spending = self
            .now()
            .map_or_else(Default::default, |now| OpenSpending::new(settings, now.0));
        let (mut all, room) = ([Vec::new(), Vec::new()], room / self.0.len().max(1));
        for (metric, store) in &mut self.0 {
            let events = store.take_events(&settings.of_metric(metric)?, room);
            for (all, mut events) in all.iter_mut().zip(events) {
                if !settings.metrics.is_empty() {
                    events
                        .iter_mut()
                        .for_each(|event| event.measures = Measures::Only(metric.clone()));
                }
                all.append(&mut events);
            }
            if let Some(window) = settings
                .reward_window
                .filter(|_| settings.limits.get(metric).is_some())
            {
                let delays = store.delays(window);
                for waiting in store.queue.iter().rev() {
                    let share = store
                        .reported_age(waiting)
                        .map_or(0.0, |age| delays.share(age));
                    spending.add(
                        metric,
                        store.rows.get(waiting.row),
                        waiting.time,
                        waiting.reward,
                        share,
                    );
                }
            }
        }
        Ok((all, spending))
    }

    /// That of `reward`, and the others.
    pub fn store(&self, settings: &Settings) -> (v3::Waiting, Vec<v3::WaitingMetric>) {
        let others = self
            .0
            .iter()
            .filter(|(metric, _)| **metric != *REWARD && settings.outcome_of(metric).is_ok());
        let other = |(metric, store): &(Arc<str>, Store)| v3::WaitingMetric {
            metric: metric.to_string(),
            waiting: store.store(),
        };
        (
            self.get(REWARD).unwrap_or(&Store::default()).store(),
            others.map(other).collect(),
        )
    }

    pub fn from_form(
        of_reward: v3::Waiting,
        others: Vec<v3::WaitingMetric>,
        settings: &Settings,
    ) -> Result<Self> {
        let has_reward = settings.outcome_of(REWARD).is_ok();
        let others = others
            .into_iter()
            .map(|other| (other.metric, other.waiting));
        let restore = |(metric, form): (String, _)| {
            let store = Store::from_form(form, settings.outcome_of(&metric)?)?;
            Ok((metric.into(), store))
        };
        let all = has_reward
            .then(|| (REWARD.into(), of_reward))
            .into_iter()
            .chain(others);
        all.map(restore).collect::<Result<_>>().map(Self)
    }
}
