//! The terms on which one row of a campaign is offered the arms.

use crate::error::{Result, check_number, ensure};
use crate::random::{Stream, stream};
use crate::schema::{Offer, key_of_bytes};

/// What one row of a table adds to a request that all rows share.
///
/// Each slice is empty, or has an item for each arm in the order offered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row<'a> {
    /// With `key`, it fixes the choice, whatever other rows there are and in whatever order.
    pub seed: u64,
    /// What tells this row from the others, such as a customer's id.
    pub key: &'a [u8],
    /// Which arms the row may get.
    pub eligible: &'a [bool],
    /// The arms' values for this row, in place of their own.
    pub values: &'a [f64],
    /// What is taken off each arm's expected reward × value, beside its own price, to ration it.
    pub prices: &'a [f64],
}

/// The arm that a [`Row`] gets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// Its place among the arms offered.
    pub arm: usize,
    /// The exact probability that it had.
    pub propensity: f64,
}

impl Row<'_> {
    pub(crate) fn check(&self, offer: &Offer) -> Result<()> {
        let count = offer.arms.len();
        for (name, length) in [
            ("eligibility", self.eligible.len()),
            ("values", self.values.len()),
            ("prices", self.prices.len()),
        ] {
            ensure!(
                length == 0 || length == count,
                Invalid,
                "the row has {name} for {length} arms, but {count} are on offer"
            );
        }
        ensure!(
            self.eligible.is_empty() || self.eligible.contains(&true),
            Invalid,
            "no arm is eligible"
        );
        if self.values.is_empty() && self.prices.is_empty() {
            return Ok(());
        }
        for arm in (0..count).filter(|&arm| self.allows(arm)) {
            let (id, value) = (offer.arms[arm].id(), self.value(offer, arm));
            check_number(
                format_args!("the price of arm {id:?}"),
                self.price(offer, arm),
            )?;
            check_number(format_args!("the value of arm {id:?}"), value)?;
            ensure!(
                value >= 0.0,
                Invalid,
                "the value of arm {id:?} is negative: {value}"
            );
        }
        Ok(())
    }

    pub(crate) fn stream(&self) -> Stream {
        stream(self.seed, key_of_bytes(self.key))
    }

    #[inline]
    pub(super) fn allows(&self, arm: usize) -> bool {
        self.eligible.get(arm).is_none_or(|&eligible| eligible)
    }

    #[inline]
    pub(super) fn value(&self, offer: &Offer, arm: usize) -> f64 {
        let given = self.values.get(arm).copied();
        given.or(offer.arms[arm].value).unwrap_or(1.0)
    }

    #[inline]
    pub(super) fn price(&self, offer: &Offer, arm: usize) -> f64 {
        offer.arms[arm].price.unwrap_or(0.0) + self.prices.get(arm).unwrap_or(&0.0)
    }
}
