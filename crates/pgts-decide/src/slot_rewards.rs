//! A reward for each slot of a ranking.

use crate::decide::Decision;
use crate::error::{Result, ensure};
use crate::observation::Observation;
use crate::reward::Reward;

impl Decision {
    /// What there is to learn if each slot earned its own reward, from the first on.
    pub fn slot_observations(&self, rewards: &[Reward]) -> Result<Vec<Observation>> {
        let (slots, given) = (self.ranking().len(), rewards.len());
        ensure!(
            slots == given,
            Invalid,
            "the decision has {slots} slots, but {given} rewards were given"
        );
        let slots = self.observe_slots(|_| 0.0)?.into_iter().zip(rewards);
        Ok(slots.map(|(slot, reward)| slot.rewarded(reward)).collect())
    }
}
