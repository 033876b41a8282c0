//! What a client is asked, and how it answers by the server's rules.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use pgts_decide::{Arm, Features, Holdout, Request, choose_baseline};
use pgts_wire::catalog::in_stock;
use pgts_wire::limits::check_id;
use pgts_wire::message::is_no_id;
use pgts_wire::{Baseline, SentArm, check_offer, check_request};

use crate::error::{Error, Result, ensure};
use crate::event::{Made, Naming};
use crate::published::Published;
use crate::size;

/// The arms on offer and the context, as for [`Request`], with what a holdout needs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Question {
    /// With none, all of the server's catalog.
    offer: Option<Request>,
    by_name: bool,
    context: Features,
    slots: usize,
    distinct: Option<Arc<str>>,
    baseline: Baseline,
    pub(crate) unit: Option<Arc<str>>,
    /// The visitor's first id, if that is to choose the group.
    pub(crate) grouped_by: Option<Arc<str>>,
    defer: bool,
    /// How many of its ids the catalog turned out to lack.
    skipped: usize,
}

/// Takes the request's arms or layout, context and slots. Its time is left out, as the client reads the clock.
impl From<Request> for Question {
    fn from(request: Request) -> Self {
        Self {
            context: request.context_features().clone(),
            slots: request.slots(),
            distinct: request.distinct.clone(),
            offer: Some(request),
            ..Self::catalog()
        }
    }
}

/// What the last call's arms were turned into. Most calls offer the same arms as the last, which
/// then cost nothing to prepare or to pack.
#[derive(Default)]
pub(crate) struct LastOffer(ArcSwapOption<(Request, Request)>);

impl LastOffer {
    fn get(&self, given: &Request, prepare: impl FnOnce() -> Result<Request>) -> Result<Request> {
        if let Some((last, prepared)) = self.0.load().as_deref()
            && std::ptr::eq(last.arms(), given.arms())
        {
            return Ok(prepared.clone());
        }
        let prepared = prepare()?;
        if !std::ptr::eq(prepared.arms(), given.arms()) {
            self.0.store(Some((given.clone(), prepared.clone()).into()));
        }
        Ok(prepared)
    }
}

impl Question {
    /// Offers these arms, with their features, for one slot.
    pub fn new(arms: impl Into<Arc<[Arm]>>) -> Self {
        Request::new(arms).into()
    }

    /// Offers every arm of the server's catalog.
    pub fn catalog() -> Self {
        Self {
            offer: None,
            by_name: false,
            context: Features::new(),
            slots: 1,
            distinct: None,
            baseline: Baseline::default(),
            unit: None,
            grouped_by: None,
            defer: false,
            skipped: 0,
        }
    }

    /// Takes the arms' features from the server's catalog, if it has one, by their ids.
    pub fn by_name(mut self) -> Self {
        self.by_name = true;
        self
    }

    /// Describes the visitor or the page.
    pub fn context(self, context: Features) -> Self {
        Self { context, ..self }
    }

    /// Asks for the best `k` arms.
    pub fn top(self, k: usize) -> Self {
        Self { slots: k, ..self }
    }

    /// The arm to serve to the held-out group, and when there is no pool. By default, the first.
    pub fn baseline(self, arm: impl Into<Arc<str>>) -> Self {
        self.baseline_ranking([&*arm.into()])
    }

    /// The same for a whole ranking, best first. For a layout, it is the id of one of its pages.
    pub fn baseline_ranking(mut self, arms: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.baseline = Baseline(arms.into_iter().map(Into::into).collect());
        self
    }

    /// Lets no two slots share a value of this feature of the arms.
    pub fn distinct(mut self, feature: impl Into<Arc<str>>) -> Self {
        self.distinct = Some(feature.into());
        self
    }

    /// A visitor's id, which keeps that visitor in one group. One such as `undefined` counts as none.
    pub fn unit(mut self, unit: impl Into<Arc<str>>) -> Self {
        self.unit = Some(unit.into()).filter(|unit| !is_no_id(unit));
        self
    }

    /// Whether the decision counts only once it is activated.
    pub fn defer(self, defer: bool) -> Self {
        Self { defer, ..self }
    }

    fn resolve(
        &mut self,
        published: Option<&Published>,
        last: &LastOffer,
    ) -> Result<(Request, Naming)> {
        let catalog = published.and_then(|held| Some((held, held.catalog.as_ref()?)));
        Ok(match (self.offer.take(), catalog) {
            (Some(offer), _) if offer.layout().is_some() => {
                let request = last.get(&offer, || Ok(offer.clone().tolerant()))?;
                let layout = request.layout().expect("it has one").clone();
                (request, Naming::Factors(layout))
            }
            (Some(offer), Some((held, (version, catalog)))) if self.by_name => {
                let described = || {
                    let named = offer.arms().iter().map(|arm| SentArm::of(arm, false));
                    let (arms, _) = in_stock(named.collect(), catalog);
                    let arms = arms.iter().map(|arm| arm.completed(Some(catalog)));
                    Ok(Request::new(arms.collect::<Result<Vec<_>, _>>()?))
                };
                let request = held.looked_up.get(&offer, described)?;
                self.baseline.skip_missing(catalog, &[]);
                self.skipped = offer.arms().len() - request.arms().len();
                let named = if self.skipped == 0 {
                    offer
                } else {
                    request.clone()
                };
                (request, Naming::Named(Some(*version), named))
            }
            (Some(offer), None) if self.by_name && published.is_none() => {
                (offer.clone(), Naming::Named(None, offer))
            }
            (Some(offer), _) => (
                last.get(&offer, || Ok(offer.clone().tolerant()))?,
                Naming::Described,
            ),
            (None, Some((_, (version, catalog)))) => {
                self.baseline.skip_missing(catalog, &[]);
                (catalog.into(), Naming::Whole(*version))
            }
            (None, None) => {
                ensure!(
                    published.is_none(),
                    "the server has no catalog, so name the arms"
                );
                let cause = "its catalog has not come yet, and no baseline was named";
                if self.baseline.is_empty() {
                    return Err(Error::Unavailable(cause.into()));
                }
                let offer = Request::new(Vec::from_iter(
                    self.baseline.0.iter().map(|id| Arm::new(&**id)),
                ));
                (offer.clone(), Naming::Named(None, offer))
            }
        })
    }

    pub(crate) fn answer(
        mut self,
        published: Option<&Published>,
        last: &LastOffer,
        id: &str,
        time: f64,
    ) -> Result<Made> {
        self.unit
            .iter()
            .try_for_each(|unit| check_id("`unit`", unit))?;
        let (request, naming) = self.resolve(published, last)?;
        let mut request = request
            .context(self.context.tolerant())
            .top(self.slots)
            .time(time);
        request.distinct.clone_from(&self.distinct);
        let listed = match &naming {
            Naming::Described | Naming::Factors(_) => request.arms(),
            Naming::Named(_, named) => named.arms(),
            Naming::Whole(_) => &[],
        };
        check_offer(listed.iter().map(|arm| Some(arm.features())))?;
        for factor in request.layout().iter().flat_map(|layout| layout.factors()) {
            size::checked(factor.options(), request.context_features())?;
        }
        check_request(&request)?;
        let (offer_bytes, context_bytes) = size::checked(listed, request.context_features())?;
        let baseline = &self.baseline.0[..];
        let decision = match published {
            Some(published) => {
                published.rules.check_slots(self.slots)?;
                let holdout = Holdout {
                    share: published.holdout,
                    baseline,
                    unit: self.grouped_by.as_deref().or(self.unit.as_deref()),
                    salt: &published.salt,
                };
                let decision = published.pool.choose_with_holdout(&request, &holdout)?;
                decision.with_model_version(published.version)
            }
            None => choose_baseline(&request, baseline)?,
        };
        Ok(Made {
            decision: decision.with_id(id),
            naming,
            holdout: published.map(|published| published.holdout),
            baseline: self.baseline,
            distinct: self.distinct,
            skipped: self.skipped,
            unit: self.unit,
            defer: self.defer,
            instance: published.and_then(|published| published.instance),
            offer_bytes,
            context_bytes,
        })
    }
}
