//! The production bandit at play.

use std::collections::BTreeMap;

use pgts::{Bandit, BanditBuilder, Decision, Observation, Request, Settings};
use pgts_data::logs::Event;

use super::player::{ANOTHER_PAGE, Player, Reward};
use crate::Result;

pub(super) struct BanditPlayer {
    bandit: Bandit,
    has_window: bool,
    /// The last offer. A request keeps what has been worked out for its arms.
    offer: Request,
    last: Option<Decision>,
    held: Vec<Observation>,
    /// Where rewards take time: what the bandit has yet to be told, by its time and then its order.
    notices: BTreeMap<(i64, usize), Notice>,
    told: usize,
}

enum Notice {
    Shown(Decision),
    Reward {
        id: String,
        value: pgts::Reward,
        time: f64,
    },
}

fn microseconds(time: f64) -> i64 {
    (time * 1e6) as i64
}

impl BanditPlayer {
    pub(super) fn new(settings: Settings, seed: u64) -> Result<Self> {
        Ok(Self {
            bandit: BanditBuilder::from(settings).seed(seed).build()?,
            has_window: settings.reward_window.is_some(),
            offer: Request::new(Vec::new()),
            last: None,
            held: Vec::new(),
            notices: BTreeMap::new(),
            told: 0,
        })
    }

    fn tell_at(&mut self, time: f64, notice: Notice) {
        self.told += 1;
        self.notices.insert((microseconds(time), self.told), notice);
    }
}

impl Player for BanditPlayer {
    fn choose(&mut self, event: &Event) -> Result<usize> {
        if let Some(layout) = &event.layout {
            self.offer = layout.into();
        } else if !std::ptr::eq(self.offer.arms(), &*event.arms) {
            self.offer = Request::new(event.arms.clone());
        }
        let request = self.offer.clone().context(event.context.clone());
        let request = event.time.into_iter().fold(request, Request::time);
        let decision = self.last.insert(self.bandit.choose(&request)?);
        let mut arms = event.arms.iter();
        Ok(arms
            .position(|arm| arm.id() == decision.arm())
            .unwrap_or(ANOTHER_PAGE))
    }

    fn keep(&mut self, event: &Event, _: usize, reward: Reward) -> Result<()> {
        let decision = self.last.take().expect("a choice came first");
        let metrics = event
            .shown
            .metrics
            .iter()
            .map(|of| (of.metric.clone(), of.total));
        let value: pgts::Reward = if event.has_metrics {
            metrics.collect()
        } else {
            reward.value.into()
        };
        match event.time.filter(|_| self.has_window) {
            Some(time) => {
                let id = decision.id().to_string();
                self.tell_at(time, Notice::Shown(decision));
                if value.iter().any(|(_, value)| value != 0.0) {
                    let time = reward.time.unwrap_or(time);
                    self.tell_at(time, Notice::Reward { id, value, time });
                }
            }
            None => self
                .held
                .extend(decision.observations_of(decision.arm(), &value)?),
        }
        Ok(())
    }

    fn learn(&mut self, now: Option<f64>) -> Result<()> {
        while let Some(first) = self
            .notices
            .first_entry()
            .filter(|first| Some(first.key().0) <= now.map(microseconds))
        {
            match first.remove() {
                Notice::Shown(decision) => self.bandit.shown(&decision)?,
                Notice::Reward { id, value, time } => {
                    self.bandit.reward_metrics(&id, None, &value, Some(time))?;
                }
            }
        }
        if !self.held.is_empty() {
            self.bandit.observe(&std::mem::take(&mut self.held))?;
        }
        Ok(())
    }
}
