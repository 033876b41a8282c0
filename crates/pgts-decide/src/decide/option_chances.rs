//! The probabilities of a layout's options.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::{Error, Result, check_fraction, ensure};
use crate::schema::{Layout, check_text, limits};

/// Writers round probabilities, so a factor's may add up to 1 only within this.
const ROUNDING: f64 = 0.01;

type ByFactor = IndexMap<Arc<str>, IndexMap<Arc<str>, f64>>;

/// A factor's name, and its options' ids.
type Named = (Arc<str>, Arc<[Arc<str>]>);

/// The probability that each option of a layout had of being on the page.
///
/// In JSON it is an object by factor, and within that by option.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "ByFactor")]
pub struct OptionChances {
    factors: Vec<Named>,
    /// Factor after factor.
    chances: Vec<f64>,
}

impl OptionChances {
    pub(super) fn new(layout: &Layout, chances: Vec<f64>) -> Self {
        let factors = layout.factors().iter();
        let factors = factors.map(|factor| (factor.name.clone(), factor.ids.clone()));
        Self {
            factors: factors.collect(),
            chances,
        }
    }

    /// Each factor's name, its options' ids, and their probabilities, which add up to 1.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[Arc<str>], &[f64])> {
        self.factors.iter().scan(0, |end, (name, ids)| {
            *end += ids.len();
            Some((&**name, &**ids, &self.chances[*end - ids.len()..*end]))
        })
    }

    /// The probability of one option.
    pub fn get(&self, factor: &str, option: &str) -> Option<f64> {
        let (_, ids, chances) = self.iter().find(|found| found.0 == factor)?;
        Some(chances[ids.iter().position(|id| **id == *option)?])
    }
}

impl Serialize for OptionChances {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct ByOption<'a>(&'a [Arc<str>], &'a [f64]);

        impl Serialize for ByOption<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(self.1))
            }
        }
        serializer.collect_map(
            self.iter()
                .map(|(name, ids, chances)| (name, ByOption(ids, chances))),
        )
    }
}

impl TryFrom<ByFactor> for OptionChances {
    type Error = Error;

    fn try_from(read: ByFactor) -> Result<Self> {
        let (mut factors, mut chances) = (Vec::new(), Vec::new());
        for (name, options) in read {
            check_text("a factor's name", &name)?;
            for (id, &chance) in &options {
                check_text("an option's id", id)?;
                check_fraction(format_args!("the probability of option {id:?}"), chance)?;
            }
            ensure!(
                (options.values().sum::<f64>() - 1.0).abs() <= ROUNDING,
                Invalid,
                "the probabilities of the options of factor {name:?} must add up to 1"
            );
            chances.extend(options.values());
            factors.push((name, options.into_keys().collect()));
        }
        ensure!(
            (1..=limits::FACTORS).contains(&factors.len()) && chances.len() <= limits::OPTIONS,
            Limit,
            "a layout has 1 to {} factors, and at most {} options in all",
            limits::FACTORS,
            limits::OPTIONS
        );
        Ok(Self { factors, chances })
    }
}
