//! The requests that prices are set on.

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use crate::decide::Request;
use crate::learn::Observation;
use crate::schema::{Arm, Features};

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub context: Features,
    /// Without one, the arms that were shown last are taken to be on offer.
    pub offer: Option<Arc<[Arm]>>,
    pub weight: f64,
}

/// An event's arm by itself, without the shares that it had among others.
pub(super) fn alone(event: &Observation) -> Arc<[Arm]> {
    [Arm::new(event.arm.id.clone()).with_features(event.arm.features.clone())].into()
}

impl Case {
    /// A held-out visitor gets the same arm at any price, and its cost counts all the same.
    pub(super) fn of(event: &Observation, weight: f64) -> Self {
        Self {
            context: event.context.clone(),
            offer: if event.is_held_out {
                Some(alone(event))
            } else {
                event.offer.clone()
            },
            weight,
        }
    }

    /// How many cases like this one are worth keeping.
    pub(super) fn room(&self) -> usize {
        let arms = self.offer.as_ref().map_or(1, |offer| offer.len().max(1));
        (TUNING.limits.case_arms / arms).clamp(8, TUNING.limits.cases)
    }

    pub(super) fn request(&self, usual: &Arc<[Arm]>) -> Request {
        let arms = self.offer.as_ref().unwrap_or(usual).clone();
        Request::new(arms).context(self.context.clone()).tolerant()
    }
}
