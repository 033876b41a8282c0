//! A decision as `node/src/decision.ts` reads it: its numbers, and a description that seldom changes.

use pgts_decide::{Arm, Decision, Group};
use serde_json::json;

/// The count of all the numbers, whether the description has changed, the model's version, the
/// time, the group and the count of slots. Each slot then has its arm's place, its propensity and
/// every arm's probability.
const HEAD: usize = 6;

#[derive(Default)]
pub struct Last {
    decision: Option<Decision>,
    is_described_anew: bool,
}

impl Last {
    /// Keeps the decision, writes its numbers and returns its id.
    pub fn replace(&mut self, decision: Decision, numbers: &mut [f64]) -> &str {
        let is_same = |last: &Decision| std::ptr::eq(last.arms(), decision.arms());
        self.is_described_anew = !self.decision.as_ref().is_some_and(is_same);
        self.decision = Some(decision);
        self.write(numbers);
        self.decision.as_ref().map_or("", Decision::id)
    }

    /// If there is too little room, only the head is written.
    pub fn write(&self, numbers: &mut [f64]) {
        let Some(decision) = &self.decision else {
            return;
        };
        let (arms, slots) = (decision.arms(), decision.ranking());
        let count = HEAD + slots.len() * (2 + arms.len());
        numbers[..HEAD].copy_from_slice(&[
            count as f64,
            self.is_described_anew.into(),
            decision.model_version() as f64,
            decision.time().unwrap_or_default(),
            (decision.group() == Some(Group::Baseline)).into(),
            slots.len() as f64,
        ]);
        let room = numbers.get_mut(HEAD..count).unwrap_or_default();
        for (slot, room) in slots.iter().zip(room.chunks_exact_mut(2 + arms.len())) {
            let place = arms.iter().position(|arm| arm.id() == slot.arm());
            (room[0], room[1]) = (place.unwrap_or_default() as f64, slot.propensity());
            room[2..].copy_from_slice(slot.probabilities());
        }
    }

    pub fn description(&self) -> String {
        let arms = self.decision.iter().flat_map(Decision::arms);
        json!({"arms": Vec::from_iter(arms.map(Arm::id))}).to_string()
    }
}
