//! How an arm came to be shown, which decides what its reward can prove about it.

use std::sync::Arc;

use crate::decide::OptionChances;
use crate::schema::limits::TEST_ARMS;
use crate::schema::{key, pair};

/// What is known of the choice behind an observation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection {
    /// Nothing, as for counts.
    #[default]
    Unknown,
    /// The probability of the arm that was shown, but not those of the others.
    Propensity(f64),
    /// The key and the probability of each arm that was on offer.
    Chances(Arc<[(u64, f32)]>),
    /// It was part of a ranking or a page, or one of very many arms, so only the model can read it.
    Modelled {
        /// A hash of what was on offer.
        stratum: u8,
    },
    /// It is no part of a test, as when a holdout's rule chose it.
    Excluded,
    /// Its reward may yet come.
    Open,
}

impl Selection {
    /// Of a choice of `slots` arms, given each offered arm's key and probability of the first slot.
    #[inline]
    pub fn among(
        slots: usize,
        keys: impl ExactSizeIterator<Item = u64>,
        probabilities: &[f64],
    ) -> Self {
        if slots > 1 || keys.len() > TEST_ARMS {
            return Self::modelled(keys);
        }
        Self::Chances(keys.zip(probabilities.iter().map(|&p| p as f32)).collect())
    }

    /// Of a choice that only the model can read, given the keys of what was on offer in any order.
    pub fn modelled(keys: impl Iterator<Item = u64>) -> Self {
        let stratum = pair(keys.fold(0, u64::wrapping_add), 0) as u8;
        Self::Modelled { stratum }
    }

    /// Of a layout's page.
    pub fn of_page(offered: &OptionChances) -> Self {
        Self::modelled(offered.iter().flat_map(|(factor, options, _)| {
            let factor = key(factor);
            options.iter().map(move |option| pair(factor, key(option)))
        }))
    }

    /// Of a choice that a log records. `probabilities` is empty if the log has none.
    pub fn logged(
        slots: usize,
        keys: impl ExactSizeIterator<Item = u64>,
        probabilities: &[f64],
        propensity: Option<f64>,
    ) -> Self {
        match slots == 1 && probabilities.is_empty() {
            true => propensity.map_or(Self::Unknown, Self::Propensity),
            false => Self::among(slots, keys, probabilities),
        }
    }

    /// About the memory that it holds beyond itself.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Chances(chances) => 32 + size_of_val(&**chances),
            _ => 0,
        }
    }
}
