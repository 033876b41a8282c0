use std::sync::Arc;

use super::bounds::check_shares;
use crate::error::{Result, ensure};
use crate::schema::{Arm, Catalog, Features, Layout, Offer, check_slot, check_time, limits};

/// The arms on offer, and the context in which one is to be shown.
///
/// The arms are checked once, when it is made. To offer them again in another context, clone it,
/// which is cheap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(crate) offer: Offer,
    #[doc(hidden)]
    pub context: Features,
    pub(crate) slots: usize,
    #[doc(hidden)]
    pub distinct: Option<Arc<str>>,
    /// With a layout, the offer is only its first page.
    pub(crate) layout: Option<Layout>,
    #[doc(hidden)]
    pub time: Option<f64>,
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
            distinct: None,
            layout: None,
            time: None,
        }
    }

    /// Describes the visitor, the page or whatever else is the same for all arms.
    #[inline]
    pub fn context(self, context: Features) -> Self {
        Self { context, ..self }
    }

    /// Asks for a page of `k` arms under one draw. With fewer arms on offer, the page is shorter.
    #[inline]
    pub fn top(self, k: usize) -> Self {
        Self { slots: k, ..self }
    }

    /// Lets no two slots share a value of this feature of the arms, even if the page must be shorter.
    pub fn distinct(mut self, feature: impl Into<Arc<str>>) -> Self {
        self.distinct = Some(feature.into());
        self
    }

    /// When this happens, in seconds. The bandit reads no clock.
    #[inline]
    pub fn time(mut self, seconds: f64) -> Self {
        self.time = Some(seconds);
        self
    }

    /// Makes the features of the context and of every arm [tolerant](Features::tolerant).
    pub fn tolerant(mut self) -> Self {
        if !self.arms().iter().all(|arm| arm.features.is_tolerant()) {
            self.offer = Offer::new(self.arms().iter().cloned().map(Arm::tolerant).collect());
        }
        self.layout = self.layout.map(Layout::tolerant);
        self.context = self.context.tolerant();
        self
    }

    /// The arms on offer. A layout has only its first page here.
    #[inline]
    pub fn arms(&self) -> &[Arm] {
        &self.offer.arms
    }

    /// The features of the context.
    pub fn context_features(&self) -> &Features {
        &self.context
    }

    /// The most arms that will be ranked.
    #[inline]
    pub fn slots(&self) -> usize {
        self.slots.min(self.arms().len())
    }

    /// How many arms or options a decision has to score.
    #[doc(hidden)]
    #[inline]
    pub fn scored(&self) -> usize {
        self.layout
            .as_ref()
            .map_or(self.arms(), Layout::alone)
            .len()
    }

    /// The layout on offer, if that is what it was made from.
    #[inline]
    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// Refuses a layout, for a call that needs the arms listed.
    #[doc(hidden)]
    #[inline]
    pub fn check_listed(&self) -> Result<()> {
        ensure!(
            self.layout.is_none(),
            Invalid,
            "this call takes a list of arms, and a layout's pages are not listed"
        );
        Ok(())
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
        ensure!(self.slots > 0, Invalid, "k is 0, but must be 1 or more");
        ensure!(
            self.layout.is_none() || (self.slots == 1 && self.distinct.is_none()),
            Invalid,
            "a layout is one page, so it takes neither k nor distinct"
        );
        check_slot(self.slots - 1)?;
        self.time.map_or(Ok(()), check_time)?;
        self.offer.check()?;
        if self.offer.has_shares {
            check_shares(self.arms().iter().map(Arm::shares), "")?;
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

/// Offers every page of a layout, without listing them.
impl From<&Layout> for Request {
    #[inline]
    fn from(layout: &Layout) -> Self {
        Self {
            layout: Some(layout.clone()),
            ..Self::of(layout.first_page().clone())
        }
    }
}
