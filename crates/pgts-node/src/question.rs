//! From a request's arms, JSON and numbers to what the client is asked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use neon::prelude::{Finalize, JsBox};
use pgts_client::{Client, Error, Question};
use pgts_decide::schema::check_spelling;
use pgts_decide::{Arm, Catalog, Features, Request};
use pgts_wire::catalog::in_stock;
use pgts_wire::{DecisionRequest, SentArm};
use serde::Deserialize;
use serde_json::Value;

use crate::calls::{Result, parse};

pub type OfferBox = JsBox<RefCell<Offer>>;

/// Arms that have been read once, for any number of decisions.
#[derive(Default)]
pub enum Offer {
    /// All of the server's catalog.
    #[default]
    Whole,
    /// None has features, so they take the catalog's.
    Named(Request),
    /// All have features, or it is a layout.
    Described(Request),
    /// Only some have features. The others take those of the catalog as it is at each decision.
    Mixed(Vec<SentArm>, Request),
}

impl Finalize for Offer {}

/// Numbers by an arm's id, which take the place of the arm's own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rules {
    values: Option<HashMap<String, f64>>,
    #[serde(default)]
    prices: HashMap<String, f64>,
    #[serde(default)]
    min_share: HashMap<String, f64>,
    #[serde(default)]
    max_share: HashMap<String, f64>,
}

impl Rules {
    fn check(&self, arms: &[Arm]) -> Result<()> {
        let all = [
            ("prices", &self.prices),
            ("minShare", &self.min_share),
            ("maxShare", &self.max_share),
        ];
        for (name, numbers) in all.into_iter().filter(|(_, numbers)| !numbers.is_empty()) {
            let lacks = |arm: &Arm| !numbers.contains_key(arm.id());
            check_spelling(name, numbers.keys().map(String::as_str), arms, lacks)?;
        }
        Ok(())
    }

    fn apply(&self, arm: &Arm) -> Result<Arm> {
        let (id, mut ruled) = (arm.id(), arm.clone());
        if let Some(values) = &self.values {
            // An arm left out would be worth 1, which among bids is never what was meant.
            let missing = || Error::Invalid(format!("the value of arm {id:?} is not in values"));
            ruled = ruled.with_value(*values.get(id).ok_or_else(missing)?);
        }
        let given = |numbers: &HashMap<_, f64>| numbers.get(id).copied().into_iter();
        ruled = given(&self.prices).fold(ruled, Arm::with_price);
        ruled = given(&self.min_share).fold(ruled, Arm::with_min_share);
        Ok(given(&self.max_share).fold(ruled, Arm::with_max_share))
    }
}

fn request(arms: &[SentArm], catalog: Option<&Catalog>) -> Result<Request> {
    let arms = arms.iter().map(|arm| arm.completed(catalog));
    Ok(Request::new(
        arms.collect::<std::result::Result<Vec<_>, _>>()?,
    ))
}

impl Offer {
    /// From a request that has only its arms or its factors.
    pub fn read(json: &str) -> Result<Self> {
        let sent: DecisionRequest = parse(json)?;
        if let Some(factors) = sent.factors {
            return Ok(Self::Described(Request::from(&factors.layout()?)));
        }
        let Some(arms) = sent.arms else {
            return Ok(Self::Whole);
        };
        let plain = request(&arms, None)?;
        plain.check()?;
        Ok(
            match arms.iter().filter(|arm| arm.features.is_some()).count() {
                0 => Self::Named(plain),
                described if described == arms.len() => Self::Described(plain),
                _ => Self::Mixed(arms, plain),
            },
        )
    }

    pub fn question(&self, client: &Client, rules: Option<&str>) -> Result<Question> {
        let mut offered = match self {
            Self::Named(offered) | Self::Described(offered) => offered.clone(),
            Self::Mixed(arms, plain) => match client.catalog() {
                Some(catalog) => request(&in_stock(arms.clone(), &catalog).0, Some(&catalog))?,
                None => plain.clone(),
            },
            Self::Whole => match rules.and_then(|_| client.catalog()) {
                Some(all) => Request::new(Vec::from_iter(
                    all.arms().iter().map(|arm| Arm::new(arm.id())),
                )),
                None => return Ok(Question::catalog()),
            },
        };
        if let Some(rules) = rules.map(parse::<Rules>).transpose()? {
            offered.check_listed()?;
            rules.check(offered.arms())?;
            let ruled = offered.arms().iter().map(|arm| rules.apply(arm));
            offered = Request::new(ruled.collect::<Result<Vec<_>>>()?);
        }
        Ok(match self {
            Self::Whole | Self::Named(_) => Question::from(offered).by_name(),
            Self::Described(_) | Self::Mixed(..) => offered.into(),
        })
    }

    /// An arm's own payload, or else its catalog's. A decision that a visitor has kept gets today's.
    pub fn payload(&self, client: &Client, id: &str) -> Option<Value> {
        let of_catalog = || client.catalog()?.get(id)?.payload().cloned();
        let own = |offered: &Request| {
            offered
                .arms()
                .iter()
                .find(|arm| arm.id() == id)?
                .payload()
                .cloned()
        };
        match self {
            Self::Whole => of_catalog(),
            Self::Named(offered) => own(offered).or_else(of_catalog),
            Self::Described(offered) => own(offered),
            Self::Mixed(arms, offered) => {
                let is_named = arms
                    .iter()
                    .any(|arm| arm.id == id && arm.features.is_none());
                own(offered).or_else(|| is_named.then(of_catalog)?)
            }
        }
    }
}

/// For each name, `numbers` has a 0 and a number, or else a vector's length and its numbers.
fn with_numbers(mut context: Features, names: &[Arc<str>], mut numbers: &[f64]) -> Features {
    for name in names {
        let length = numbers[0] as usize;
        let values;
        (values, numbers) = numbers[1..].split_at(length.max(1));
        context = match length {
            0 => context.with(name.clone(), values[0]),
            _ => context.with(name.clone(), values),
        };
    }
    context
}

/// Adds all of a request but its arms.
pub fn completed(
    offered: Question,
    json: &str,
    names: &[Arc<str>],
    numbers: &[f64],
) -> Result<Question> {
    let sent: DecisionRequest = parse(json)?;
    if sent.id.is_some() {
        let message = "a client makes each decision's `id` itself; for a visitor's id, use `unit`";
        return Err(Error::Invalid(message.into()));
    }
    let mut question = offered
        .context(with_numbers(sent.context.0, names, numbers))
        .top(sent.k.unwrap_or(1))
        .defer(sent.defer.unwrap_or(false));
    question = (sent.unit.into_iter()).fold(question, |all, unit| all.unit(unit.0));
    question = sent.distinct.into_iter().fold(question, Question::distinct);
    Ok(question.baseline_ranking(sent.baseline.0))
}
