//! The slots of a choice that has been made, and the checks that they must pass.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pgts_decide::{Arm, Reward, limits};
use serde::{Deserialize, Serialize};

use crate::text::{listed, quoted};
use crate::{Label, Result, ensure, invalid};

/// How far from 1 probabilities may add up, since writers round them.
pub const ROUNDING: f64 = 0.01;

/// The squares of importance weights then stay finite.
const MIN_PROPENSITY: f64 = 1e-100;

/// A logger that works in single precision writes 1 as anything up to this.
const ROUNDED_ONE: f64 = 1.0 + 1e-6;

/// One place of a ranking.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a slot, with its `arm`")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LoggedSlot<'a> {
    /// The arm that was shown here.
    pub arm: Label,
    /// The probability that the arm had of getting this slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(exclusive_minimum = 0))]
    pub propensity: Option<f64>,
    /// That probability given the slots above.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(exclusive_minimum = 0))]
    pub conditional: Option<f64>,
    /// Every arm's probability of getting this slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Probabilities<'a>>,
    /// What it earned, in an event in which several slots earned something.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub reward: Option<Reward>,
}

/// Every arm's probability: in the order of the arms on offer, or by id.
#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "`probabilities` must be a list of numbers, or an object of them by arm"
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub enum Probabilities<'a> {
    /// One for each arm.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<f64>))]
    InOrder(Cow<'a, [f64]>),
    /// An arm that is left out has 0.
    ByArm(BTreeMap<String, f64>),
}

/// A slot that has been checked against the arms on offer.
#[derive(Debug)]
pub struct Shown {
    /// A position in the arms.
    pub arm: usize,
    /// The probability that this arm got this slot.
    pub propensity: Option<f64>,
    /// That probability given the slots above.
    pub conditional: Option<f64>,
    /// Every arm's probability, or none.
    pub probabilities: Vec<f64>,
    /// What it earned, if that is given.
    pub reward: Option<Reward>,
}

impl<'a> LoggedSlot<'a> {
    /// With no reward of its own. `probabilities` is empty if they are not known.
    pub fn new(arm: &str, propensity: Option<f64>, probabilities: &'a [f64]) -> Self {
        Self {
            arm: arm.into(),
            propensity,
            conditional: None,
            probabilities: (!probabilities.is_empty())
                .then(|| Probabilities::InOrder(probabilities.into())),
            reward: None,
        }
    }

    fn checked(self, arms: &[Arm]) -> Result<Shown> {
        let arm = position(arms, &self.arm.0)?;
        // A decision that was made from a layout lists no probabilities.
        let is_listed = match &self.probabilities {
            Some(Probabilities::InOrder(list)) => !(list.is_empty() && arms[arm].is_page()),
            given => given.is_some(),
        };
        let probabilities = match self.probabilities {
            None => Vec::new(),
            Some(Probabilities::InOrder(list)) => list.into_owned(),
            Some(Probabilities::ByArm(map)) => Vec::from_iter(
                arms.iter()
                    .map(|arm| map.get(arm.id()).copied().unwrap_or(0.0)),
            ),
        };
        let sum: f64 = probabilities.iter().sum();
        ensure!(
            !is_listed || (probabilities.len() == arms.len() && (sum - 1.0).abs() <= ROUNDING),
            "`probabilities` must add up to 1, with one for each of the {} arms on offer",
            arms.len()
        );
        let listed = probabilities.get(arm).copied();
        let mut shown = Shown {
            arm,
            propensity: self.propensity.or(listed),
            conditional: self.conditional,
            probabilities,
            reward: self.reward,
        };
        settle_probabilities(&mut shown.conditional, &mut [])?;
        settle_probabilities(&mut shown.propensity, &mut shown.probabilities)?;
        if let Some((given, listed)) = self.propensity.zip(listed) {
            ensure!(
                (given - listed).abs() <= ROUNDING,
                "the propensity is {given:?}, but `probabilities` gives {listed}"
            );
        }
        Ok(shown)
    }
}

/// The id of the arm in the first slot of a `ranking`, or else that of the `only` one.
pub fn first_id<'a>(ranking: &'a Option<Vec<LoggedSlot>>, only: &'a Option<Label>) -> &'a str {
    let first = ranking.iter().flatten().next().map(|slot| &slot.arm);
    first.or(only.as_ref()).map_or("", |arm| &arm.0)
}

/// The slots of `ranking`, or else the `only` one, which a choice's own fields describe.
pub fn checked(
    ranking: Option<Vec<LoggedSlot>>,
    only: Option<LoggedSlot>,
    arms: &[Arm],
) -> Result<Vec<Shown>> {
    let slots = ranking.unwrap_or_else(|| Vec::from_iter(only));
    ensure!(
        !slots.is_empty(),
        "the shown arm is missing: give `arm` or `ranking`"
    );
    ensure!(
        slots.len() <= limits::SLOTS,
        "a ranking has at most {} slots",
        limits::SLOTS
    );
    let mut all: Vec<Shown> = Vec::with_capacity(slots.len());
    for slot in slots {
        let shown = slot.checked(arms)?;
        ensure!(
            all.iter().all(|earlier| earlier.arm != shown.arm),
            "arm {} is ranked twice",
            quoted(arms[shown.arm].id())
        );
        all.push(shown);
    }
    Ok(all)
}

/// The place of the arm that was shown.
pub fn position(arms: &[Arm], shown: &str) -> Result<usize> {
    arms.iter()
        .position(|arm| arm.id() == shown)
        .ok_or_else(|| {
            let offered = match arms {
                [] => "none".into(),
                _ => listed(arms.iter().map(Arm::id)),
            };
            invalid(format!(
                "the shown arm {} is not among those on offer: {offered}",
                quoted(shown)
            ))
        })
}

/// Checks a slot's probabilities, and makes a 1 that was rounded up a 1 again.
#[inline]
pub fn settle_probabilities(propensity: &mut Option<f64>, probabilities: &mut [f64]) -> Result<()> {
    for probability in propensity.iter_mut().chain(&mut *probabilities) {
        if (1.0..=ROUNDED_ONE).contains(probability) {
            *probability = 1.0;
        }
    }
    if let Some(given) = *propensity {
        ensure!(
            (MIN_PROPENSITY..=1.0).contains(&given),
            "the propensity is {given:?}, but must be above 0 and at most 1"
        );
    }
    match probabilities.iter().find(|p| !(0.0..=1.0).contains(*p)) {
        Some(bad) => Err(invalid(format!(
            "a probability is {bad:?}, but must be from 0 to 1"
        ))),
        None => Ok(()),
    }
}

/// How many of the amounts that add up to `total` were not 0. For one trial `given` may be 0.
#[inline]
pub fn positive_amounts(total: f64, trials: f64, given: f64) -> Result<f64> {
    pgts_decide::Outcome::Amount.check_reward(total)?;
    let successes = if given == 0.0 && total != 0.0 && trials == 1.0 {
        1.0
    } else {
        given
    };
    ensure!(
        (0.0..=trials).contains(&successes) && (successes > 0.0) == (total != 0.0),
        "{trials} trials with a total of {total} cannot have {successes} successes; `successes` counts the rewards other than 0"
    );
    Ok(successes)
}
