//! How a stored decision's arm came to be shown, which says what its reward proves in a test.

use pgts::limits::TEST_ARMS;
use pgts::serving::Selection;
use pgts::{Arm, Group, Observation};
use pgts_wire::Assignment;

use crate::database::from_json;
use crate::error::Result;
use crate::service::Service;
use crate::store::log::Shown;
use crate::store::record::{Enrolment, Offer};

pub struct Choice {
    selection: Selection,
    assignment: Assignment,
}

impl Choice {
    pub fn read(service: &Service, bandit: i64, shown: &Shown) -> Result<Self> {
        let found: Enrolment = from_json(shown.assignment.as_deref().unwrap_or("{}"))?;
        let assignment = Assignment {
            unit: found.visitor().map(Into::into),
            ..found.assignment
        };
        let offer: Option<Offer> = shown.offer.as_deref().map(from_json).transpose()?;
        let arms = |offer: &Offer| {
            let json = offer.arms.as_ref().map(|json| json.get());
            (service.catalogs).arms(&service.database, bandit, shown.catalog, json)
        };
        let selection = match offer.as_ref().map(|offer| (offer, &*offer.ranking)) {
            None => Selection::Open,
            // Without its holdout, its probabilities are those of both groups, so both must count.
            _ if assignment.group == Some(Group::Baseline) && assignment.holdout.is_some() => {
                Selection::Excluded
            }
            Some((
                Offer {
                    option_probabilities: Some(offered),
                    ..
                },
                _,
            )) => Selection::of_page(offered),
            Some((offer, [only])) if (1..=TEST_ARMS).contains(&only.probabilities.len()) => {
                let arms = arms(offer)?;
                let own = own_chances(&arms, &only.probabilities, &assignment);
                Selection::among(1, arms.iter().map(|arm| arm.key), &own)
            }
            Some((_, [only])) if only.probabilities.is_empty() => only
                .propensity
                .map_or(Selection::Unknown, Selection::Propensity),
            // A whole catalog may be very large, and its version says what it holds.
            Some((Offer { arms: None, .. }, _)) => {
                Selection::modelled(shown.catalog.iter().map(|&version| version as u64))
            }
            Some((offer, _)) => Selection::modelled(arms(offer)?.iter().map(|arm| arm.key)),
        };
        Ok(Self {
            selection,
            assignment,
        })
    }

    pub fn add_to(&self, mut observation: Observation) -> Observation {
        observation.selection = self.selection.clone();
        observation.is_held_out = self.assignment.group == Some(Group::Baseline);
        (self.assignment.unit.as_deref().into_iter()).fold(observation, Observation::unit)
    }
}

/// The arms' probabilities within the bandit's group, given those of both groups together.
pub fn own_chances(arms: &[Arm], chances: &[f64], assignment: &Assignment) -> Vec<f64> {
    let holdout = assignment.holdout.unwrap_or(0.0);
    let baseline = assignment.baseline.first().or(arms.first().map(Arm::id));
    let own = |(arm, chance): (&Arm, &f64)| {
        let rest = chance - holdout * f64::from(Some(arm.id()) == baseline);
        // What rounding leaves of the holdout's own share is no chance.
        if rest < 1e-12 {
            0.0
        } else {
            (rest / (1.0 - holdout)).min(1.0)
        }
    };
    arms.iter().zip(chances).map(own).collect()
}
