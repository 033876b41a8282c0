//! The arms of a request, completed from the catalog and ready to be stored.

use std::borrow::Cow;
use std::sync::Arc;

use pgts::page;
use pgts::{Arm, Catalog, Layout, Request};
use pgts_wire::catalog::in_stock;
use pgts_wire::{Factors, SentArm, check_offer};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Error, Result, ensure};
use crate::limits;

/// A catalog, with its version.
pub type Version = (i64, Catalog);

/// The arms of a request: complete and checked, and in the form that is stored.
#[derive(Clone)]
pub struct Offered {
    /// It has no context yet.
    pub request: Request,
    /// The version of the catalog that they need.
    pub catalog: Option<i64>,
    pub json: Option<Box<RawValue>>,
    /// The JSON of a layout, which takes the place of the arms.
    pub factors: Option<Box<RawValue>>,
    /// The ids that were named, but that the catalog lacks.
    pub skipped: Vec<String>,
    listed: Listed,
}

#[derive(Clone)]
enum Listed {
    Sent(Vec<SentArm>),
    Whole(Catalog),
    Pages(Layout),
}

impl Offered {
    /// Without `sent`, the whole catalog is offered.
    pub fn new(sent: Option<Vec<SentArm>>, catalog: Option<&Version>) -> Result<Self> {
        let Some(sent) = sent else {
            let missing = || {
                Error::Invalid(
                    "missing field `arms`, which only a bandit with a catalog can do without"
                        .into(),
                )
            };
            return Ok(Self::whole(catalog.ok_or_else(missing)?));
        };
        check_offer(sent.iter().map(|arm| arm.features.as_ref()))?;
        let catalog = catalog.filter(|_| sent.iter().any(|arm| arm.features.is_none()));
        let arms = sent
            .iter()
            .map(|arm| arm.completed(catalog.map(|(_, catalog)| catalog)));
        let request = Request::new(arms.collect::<Result<Arc<_>, _>>()?);
        request.check()?;
        Ok(Self {
            request,
            catalog: catalog.map(|(version, _)| *version),
            json: Some(to_raw_value(&sent).map_err(Error::system)?),
            factors: None,
            skipped: Vec::new(),
            listed: Listed::Sent(sent),
        })
    }

    /// Arms or a layout.
    pub fn of(
        arms: Option<Vec<SentArm>>,
        factors: Option<Factors>,
        catalog: Option<&Version>,
    ) -> Result<Self> {
        let Some(factors) = factors else {
            return Self::new(arms, catalog);
        };
        ensure!(
            arms.is_none(),
            Invalid,
            "give `arms` or `factors`, but not both"
        );
        let layout = factors.layout()?;
        Ok(Self {
            request: Request::from(&layout),
            catalog: None,
            json: None,
            factors: Some(factors.to_raw()),
            skipped: Vec::new(),
            listed: Listed::Pages(layout),
        })
    }

    /// The same for a page that is waiting, which does without the ids that the catalog lacks.
    pub fn in_stock(
        arms: Option<Vec<SentArm>>,
        factors: Option<Factors>,
        catalog: Option<&Version>,
    ) -> Result<Self> {
        let (arms, skipped) = match (arms, catalog) {
            (Some(arms), Some((_, catalog))) if arms.len() <= limits::ARMS => {
                let (arms, skipped) = in_stock(arms, catalog);
                (Some(arms), skipped)
            }
            (arms, _) => (arms, Vec::new()),
        };
        Ok(Self {
            skipped,
            ..Self::of(arms, factors, catalog)?
        })
    }

    /// The arms of a decision that showed this one first: for a layout, only that page.
    pub fn around(&self, shown: &str) -> Result<Cow<'_, [Arm]>> {
        let Listed::Pages(layout) = &self.listed else {
            return Ok(self.arms().into());
        };
        let options = page::options(shown).ok_or_else(|| {
            let example = self.arms()[0].id();
            Error::Invalid(format!(
                "with `factors`, the arm is a page's id, such as {example:?}"
            ))
        })?;
        Ok(vec![layout.page(options)?].into())
    }

    pub fn whole((version, catalog): &Version) -> Self {
        Self {
            request: catalog.into(),
            catalog: Some(*version),
            json: None,
            factors: None,
            skipped: Vec::new(),
            listed: Listed::Whole(catalog.clone()),
        }
    }

    pub fn arms(&self) -> &[Arm] {
        self.request.arms()
    }

    /// The arm with this id, as it is stored.
    pub fn stored(&self, id: &str) -> Option<SentArm> {
        match &self.listed {
            Listed::Sent(sent) => sent.iter().find(|arm| arm.id == id).cloned(),
            Listed::Whole(catalog) => catalog.get(id).map(|_| SentArm::new(id, None)),
            Listed::Pages(_) => Some(SentArm::of(&self.around(id).ok()?[0], true)),
        }
    }
}
