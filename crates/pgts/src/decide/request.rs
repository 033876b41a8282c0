use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::schema::{Arm, Catalog, Features, Offer, check_slot, check_time, limits};

/// Shares that are meant to add up to 1 may miss it by rounding.
const SHARE_ROUNDING: f64 = 1e-9;

/// The arms on offer, and the context in which one is to be shown.
///
/// The arms are checked once, when it is made. To offer them again in another context, clone it,
/// which is cheap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(crate) offer: Offer,
    pub(crate) context: Features,
    pub(crate) slots: usize,
    pub(crate) time: Option<f64>,
}

impl Request {
    /// Offers these arms for one slot, with no context.
    pub fn new(arms: impl Into<Arc<[Arm]>>) -> Self {
        Self::of(Offer::new(arms.into()))
    }

    #[inline]
    fn of(offer: Offer) -> Self {
        Self {
            offer,
            context: Features::new(),
            slots: 1,
            time: None,
        }
    }

    /// Describes the visitor, the page or whatever else is the same for all arms.
    #[inline]
    pub fn context(self, context: Features) -> Self {
        Self { context, ..self }
    }

    /// Asks for the best `k` arms under one draw.
    #[inline]
    pub fn top(self, k: usize) -> Self {
        Self { slots: k, ..self }
    }

    /// When this happens, in seconds. The bandit reads no clock.
    #[inline]
    pub fn time(mut self, seconds: f64) -> Self {
        self.time = Some(seconds);
        self
    }

    /// The arms on offer.
    #[inline]
    pub fn arms(&self) -> &[Arm] {
        &self.offer.arms
    }

    /// Says what any bandit would find wrong with the request, if anything. A bandit also refuses
    /// a feature whose type is not the one that it has learnt.
    #[inline]
    pub fn check(&self) -> Result<()> {
        let count = self.arms().len();
        ensure!(count > 0, Invalid, "there are no arms to choose from");
        ensure!(
            count <= limits::OFFERED_ARMS,
            Limit,
            "{count} arms are on offer, but one call takes at most {}",
            limits::OFFERED_ARMS
        );
        ensure!(
            (1..=count).contains(&self.slots),
            Invalid,
            "k is {}, but must be from 1 to the number of arms ({count})",
            self.slots
        );
        check_slot(self.slots - 1)?;
        self.time.map_or(Ok(()), check_time)?;
        self.offer.check()?;
        if self.offer.has_shares {
            check_shares(self.arms().iter().map(Arm::shares))?;
        }
        self.context.check_of(" of the context")
    }
}

/// Offers all of a catalog's arms, without checking them again.
impl From<&Catalog> for Request {
    #[inline]
    fn from(catalog: &Catalog) -> Self {
        Self::of(catalog.offer.clone())
    }
}

/// Whether some probabilities lie within all of these bounds.
pub(super) fn check_shares(bounds: impl Iterator<Item = (f64, f64)>) -> Result<()> {
    let (least, most) = bounds.fold((0.0, 0.0), |sum, arm| (sum.0 + arm.0, sum.1 + arm.1));
    ensure!(
        least <= 1.0 + SHARE_ROUNDING,
        Invalid,
        "the shares cannot all hold: the arms' min_share add up to {least}, which is more than 1"
    );
    ensure!(
        most >= 1.0 - SHARE_ROUNDING,
        Invalid,
        "the shares cannot all hold: the arms' max_share add up to {most}, which is less than 1"
    );
    Ok(())
}
