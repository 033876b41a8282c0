//! The production bandit at play.

use std::collections::BTreeMap;

use pgts::{Bandit, BanditBuilder, Decision, Observation, Settings};

use super::player::{Player, Reward, Round};
use crate::Result;

pub(crate) struct BanditPlayer {
    bandit: Bandit,
    has_window: bool,
    last: Option<Decision>,
    held: Vec<Observation>,
    /// Where rewards take time: what the bandit has yet to be told, by its time and then its order.
    news: BTreeMap<(i64, usize), News>,
    told: usize,
}

enum News {
    Shown(Decision),
    Reward { id: String, value: f64, time: f64 },
}

fn microseconds(time: f64) -> i64 {
    (time * 1e6) as i64
}

impl BanditPlayer {
    pub(crate) fn new(settings: Settings, seed: u64) -> Result<Self> {
        Ok(Self {
            bandit: BanditBuilder::from(settings).seed(seed).build()?,
            has_window: settings.reward_window.is_some(),
            last: None,
            held: Vec::new(),
            news: BTreeMap::new(),
            told: 0,
        })
    }

    fn tell_at(&mut self, time: f64, news: News) {
        self.told += 1;
        self.news.insert((microseconds(time), self.told), news);
    }
}

impl<R: Round> Player<R> for BanditPlayer {
    fn choose(&mut self, round: &R) -> Result<usize> {
        let request = match round.time() {
            Some(time) => round.request().time(time),
            None => round.request(),
        };
        let decision = self.last.insert(self.bandit.choose(&request)?);
        let mut arms = decision.arms().iter();
        Ok(arms
            .position(|arm| arm.id() == decision.arm())
            .expect("it was on offer"))
    }

    fn keep(&mut self, round: &R, _: usize, reward: Reward) -> Result<()> {
        let decision = self.last.take().expect("a choice came first");
        match round.time().filter(|_| self.has_window) {
            Some(time) => {
                let id = decision.id().to_string();
                self.tell_at(time, News::Shown(decision));
                if reward.value > 0.0 {
                    let (value, time) = (reward.value, reward.time.unwrap_or(time));
                    self.tell_at(time, News::Reward { id, value, time });
                }
            }
            None => self
                .held
                .extend(decision.observations(decision.arm(), reward.value)?),
        }
        Ok(())
    }

    fn learn(&mut self, now: Option<f64>) -> Result<()> {
        while let Some(first) = self
            .news
            .first_entry()
            .filter(|first| Some(first.key().0) <= now.map(microseconds))
        {
            match first.remove() {
                News::Shown(decision) => self.bandit.shown(&decision)?,
                News::Reward { id, value, time } => {
                    self.bandit.reward(&id, value, Some(time))?;
                }
            }
        }
        if !self.held.is_empty() {
            self.bandit.observe(&std::mem::take(&mut self.held))?;
        }
        Ok(())
    }
}
