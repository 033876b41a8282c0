//! An event: a choice and what it earned. It is a line of a JSON Lines log or of a server's export,
//! and an item of `POST /events`.

use pgts_decide::{Arm, Group, OptionChances, Reward, limits};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use crate::node::Node;
use crate::ranking::{self, LoggedSlot, Probabilities, Shown};
use crate::time::Time;
use crate::{Baseline, Label, Result, SentFeatures, ensure, invalid};

/// A line of a log or of the export is one, and so is a decision with its `reward`.
#[derive(Default, Serialize, Deserialize)]
#[serde(expecting = "an object")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
// The arms stay text, since a log repeats them on nearly every line and need parse them only once.
pub struct Event<'a> {
    /// Your own id. An event whose id is already stored is skipped.
    #[serde(
        default,
        deserialize_with = "lenient::label",
        skip_serializing_if = "Option::is_none"
    )]
    pub id: Option<Label>,
    /// When it happened. Without this, now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The version of the pool that decided. A server does not keep it, since it is another model's.
    #[serde(
        default,
        deserialize_with = "lenient::count",
        skip_serializing_if = "Option::is_none"
    )]
    pub model_version: Option<u64>,
    /// What was known before the choice.
    #[serde(default)]
    pub context: SentFeatures,
    /// Everything that was on offer.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<crate::SentArm>>))]
    pub arms: Option<&'a RawValue>,
    /// Whether earlier lines of its log give the arms' features. A server refuses such a line.
    #[serde(
        default,
        deserialize_with = "lenient::flag",
        skip_serializing_if = "Option::is_none"
    )]
    pub described: Option<bool>,
    /// The shown arm's features, unless `arms` is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<SentFeatures>))]
    pub features: Option<&'a RawValue>,
    /// Every slot that was shown, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Vec<LoggedSlot<'a>>>,
    /// The arm that was shown. With `ranking`, the one that earned the reward, if not the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arm: Option<Label>,
    /// The probability that the arm had of being shown. It needs `arms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(exclusive_minimum = 0))]
    pub propensity: Option<f64>,
    /// That probability for every arm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<Probabilities<'a>>,
    /// The feature of the arms that no two slots could share.
    #[serde(
        default,
        deserialize_with = "lenient::label",
        skip_serializing_if = "Option::is_none"
    )]
    pub distinct: Option<Label>,
    /// If the arm is a layout's page, the factors that it was chosen from.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<std::collections::HashMap<String, Vec<crate::SentArm>>>))]
    pub factors: Option<&'a RawValue>,
    /// For a layout's page, the probability that each option had, by factor.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<std::collections::HashMap<String, std::collections::HashMap<String, f64>>>))]
    pub option_probabilities: Option<OptionChances>,
    /// The sum over the trials. `true` is 1, and `false` is 0.
    #[serde(deserialize_with = "number_or_click")]
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub reward: Reward,
    /// How many times it was shown. Without this, once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(minimum = 0, maximum = 1e12))]
    pub trials: Option<f64>,
    /// For several trials of an amount, how many of their rewards were not 0. With metrics, an
    /// object that says so for each amount.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(schema_with = crate::openapi::reward))]
    pub successes: Option<Reward>,
    /// How many events this one stands for, in a log that was thinned. Without this, 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(minimum = 1e-6, maximum = 1e12))]
    pub weight: Option<f64>,
    /// The `reward_range` that an export mapped `reward` from.
    #[serde(
        default,
        deserialize_with = "lenient::range",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(feature = "openapi", schema(min_items = 2, max_items = 2))]
    pub scaled_from: Option<[f64; 2]>,
    /// When the reward came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward_time: Option<Time>,
    /// Whether no reward is still to come. A server learns every event as final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed: Option<bool>,
    /// Who decided.
    #[serde(
        default,
        deserialize_with = "lenient::group",
        skip_serializing_if = "Option::is_none"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, pattern = "^(bandit|baseline)$"))]
    pub group: Option<Group>,
    /// The share of traffic that was held out.
    #[serde(
        default,
        deserialize_with = "lenient::number",
        skip_serializing_if = "Option::is_none"
    )]
    pub holdout: Option<f64>,
    /// What the held-out group got.
    #[serde(
        default,
        deserialize_with = "lenient::baseline",
        skip_serializing_if = "Baseline::is_empty"
    )]
    pub baseline: Baseline,
    /// The visitor.
    #[serde(
        default,
        deserialize_with = "lenient::label",
        skip_serializing_if = "Option::is_none"
    )]
    pub unit: Option<Label>,
}

/// What an event's slots earned, checked as far as that is the same for every bandit.
pub struct Outcomes {
    /// Best first. The rewarded one always has a reward.
    pub slots: Vec<Shown>,
    /// The place of the slot that the event's own `reward`, `successes` and `reward_time` belong to.
    pub rewarded: usize,
    /// How many times each slot was shown.
    pub trials: f64,
    /// How many events this one stands for.
    pub weight: f64,
}

impl Event<'_> {
    /// Takes out the ranking, and checks it against the arms that were on offer.
    pub fn outcomes(&mut self, arms: &[Arm]) -> Result<Outcomes> {
        let (trials, weight) = (self.trials.unwrap_or(1.0), self.weight.unwrap_or(1.0));
        ensure!(
            (0.0..=limits::TRIALS).contains(&trials),
            "`trials` is {trials}, but the number of trials must be from 0 to {:e}",
            limits::TRIALS
        );
        ensure!(
            (1e-6..=1e12).contains(&weight),
            "`weight` is {weight}, but must be from 1e-6 to 1e12"
        );
        // With a ranking, `arm` names the rewarded slot. Without one it is the only slot.
        let named = self.arm.take_if(|_| self.ranking.is_some());
        let only = self.arm.take().map(|arm| LoggedSlot {
            arm,
            propensity: self.propensity,
            conditional: None,
            probabilities: self.probabilities.take(),
            reward: None,
        });
        let mut slots = ranking::checked(self.ranking.take(), only, arms)?;
        let is_named = |slot: &Shown| {
            named
                .as_ref()
                .is_none_or(|arm| arm.0 == arms[slot.arm].id())
        };
        let rewarded = slots.iter().position(is_named).ok_or_else(|| {
            invalid("the shown arm is missing: give `arm`, or a `ranking` that holds it")
        })?;
        slots[rewarded].reward = Some(self.reward.clone());
        Ok(Outcomes {
            slots,
            rewarded,
            trials,
            weight,
        })
    }
}

fn number_or_click<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Reward, D::Error> {
    let number = |node: &Node| match *node {
        Node::Boolean(click) => Ok(f64::from(click)),
        _ => (node.number()).ok_or_else(|| {
            de::Error::custom(
                "`reward` must be a number or a boolean, or an object of them by metric",
            )
        }),
    };
    let reward: Reward = match Node::deserialize(deserializer)? {
        Node::Object(values) => {
            let values = values
                .iter()
                .map(|(metric, value)| Ok((&**metric, number(value)?)));
            values.collect::<Result<_, D::Error>>()?
        }
        other => return number(&other).map(Reward::Number),
    };
    reward.check_form().map_err(de::Error::custom)?;
    Ok(reward)
}

/// Readers of fields whose names a logger may well use for something else, such as a `group` of
/// "B". A value that is not ours is absent.
mod lenient {
    use super::*;

    macro_rules! readers {
        ($($name:ident -> $kind:ty = $read:expr;)*) => {$(
            pub fn $name<'de, D: Deserializer<'de>>(source: D) -> Result<Option<$kind>, D::Error> {
                Node::deserialize(source).map($read)
            }
        )*};
    }

    pub fn baseline<'de, D: Deserializer<'de>>(source: D) -> Result<Baseline, D::Error> {
        let text = <&RawValue>::deserialize(source)?.get();
        Ok(serde_json::from_str(text).unwrap_or_default())
    }

    readers! {
        label -> Label = |node| node.id().map(|id| Label::from(&*id));
        number -> f64 = |node| node.number();
        group -> Group = |node| crate::text::group(&node.id()?);
        flag -> bool = |node| matches!(node, Node::Boolean(true)).then_some(true);
        count -> u64 = |node| match node {
            Node::Integer(count) => count.try_into().ok(),
            _ => None,
        };
        range -> [f64; 2] = |node| match node {
            Node::Array(ends) if ends.len() == 2 => Some([ends[0].number()?, ends[1].number()?]),
            _ => None,
        };
    }
}
