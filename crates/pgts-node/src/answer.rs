//! A decision as `node/src/decision.ts` reads it: its numbers, its arms' ids if those have changed,
//! and the JSON of what only some decisions have.

use std::collections::BTreeMap;

use pgts_decide::{Arm, Decision, Group};
use serde_json::{Value, json};

use crate::calls::json;

/// The count of all the numbers, whether the arms have changed, whether there are extras, the
/// model's version, the time, the group and the count of slots.
const HEAD: usize = 7;

/// A slot has its arm's place, its propensity and its conditional, and then every arm's probability.
const SLOT_HEAD: usize = 3;

pub struct Answer {
    pub decision: Decision,
    has_new_arms: bool,
    /// By slot, unless no slot has one.
    payloads: Option<Vec<Option<Value>>>,
}

impl Answer {
    pub fn new(
        decision: Decision,
        last: Option<&Self>,
        payload: impl Fn(&str) -> Option<Value>,
    ) -> Self {
        let is_same = |last: &Self| std::ptr::eq(last.decision.arms(), decision.arms());
        let payloads = Vec::from_iter(decision.ranking().iter().map(|slot| payload(slot.arm())));
        Self {
            has_new_arms: !last.is_some_and(is_same),
            payloads: payloads.iter().any(Option::is_some).then_some(payloads),
            decision,
        }
    }

    /// If there is too little room, only the head is written.
    pub fn write(&self, numbers: &mut [f64]) {
        let decision = &self.decision;
        let (slots, width) = (
            decision.ranking(),
            SLOT_HEAD + decision.probabilities().len(),
        );
        let count = HEAD + slots.len() * width;
        numbers[..HEAD].copy_from_slice(&[
            count as f64,
            self.has_new_arms.into(),
            (self.payloads.is_some() || decision.option_probabilities().is_some()).into(),
            decision.model_version() as f64,
            decision.time().unwrap_or_default(),
            (decision.group() == Some(Group::Baseline)).into(),
            slots.len() as f64,
        ]);
        let room = numbers.get_mut(HEAD..count).unwrap_or_default();
        for (slot, room) in slots.iter().zip(room.chunks_exact_mut(width)) {
            let place = decision
                .arms()
                .iter()
                .position(|arm| arm.id() == slot.arm());
            room[..SLOT_HEAD].copy_from_slice(&[
                place.unwrap_or_default() as f64,
                slot.propensity(),
                slot.conditional().unwrap_or(slot.propensity()),
            ]);
            room[SLOT_HEAD..].copy_from_slice(slot.probabilities());
        }
    }

    pub fn arms(&self) -> String {
        json(&Vec::from_iter(self.decision.arms().iter().map(Arm::id)))
    }

    pub fn extras(&self) -> String {
        let options = self
            .decision
            .option_probabilities()
            .map(|chances| (BTreeMap::from_iter(self.decision.options()), chances));
        let (options, chances) = options.unzip();
        json!({"payloads": self.payloads, "options": options, "optionProbabilities": chances})
            .to_string()
    }
}
