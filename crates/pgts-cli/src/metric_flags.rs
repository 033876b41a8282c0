//! Metrics, a goal, limits and prices as flags spell them: `name=value,…`, or the same in JSON.

use std::collections::BTreeMap;

use pgts::{ByMetric, Limit, Outcome, Span};
use pgts_data::choose::CampaignLimit;
use pgts_data::logs::parse_span;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

/// `value` reads what follows a name's `=`, if anything does. `example` says what would have done.
fn by_name<T: DeserializeOwned>(
    text: &str,
    example: &str,
    value: impl Fn(Option<&str>) -> Option<Json>,
) -> Result<T, String> {
    let pair = |pair: &str| {
        let (name, given) = pair
            .rsplit_once('=')
            .map_or((pair, None), |(name, given)| (name, Some(given.trim())));
        Some((name.trim().to_owned(), value(given)?))
    };
    let pairs = serde_json::from_str::<Map<_, _>>(text)
        .ok()
        .or_else(|| text.split(',').map(pair).collect());
    let pairs = pairs.ok_or_else(|| format!("give it as in {example}"))?;
    serde_json::from_value(pairs.into()).map_err(|cause| cause.to_string())
}

fn number(text: &str) -> Option<Json> {
    serde_json::Number::from_f64(text.trim().parse().ok()?).map(Json::Number)
}

pub fn metrics(text: &str) -> Result<ByMetric<Outcome>, String> {
    by_name(text, "revenue=amount,refund=rate", |kind| {
        kind.map(Json::from)
    })
}

pub fn goal(text: &str) -> Result<ByMetric<f64>, String> {
    by_name(text, "revenue, or revenue=1,refund=-18", |weight| {
        number(weight.unwrap_or("1"))
    })
}

pub fn prices(text: &str) -> Result<BTreeMap<String, f64>, String> {
    by_name(text, "coupon=0.15", |price| number(price?))
}

/// `total` reads a total's period, which follows a slash.
fn limit(text: &str, total: impl Fn(Json, &str) -> Option<Json>) -> Option<Json> {
    match (text.strip_prefix("at-least:"), text.split_once('/')) {
        (Some(least), _) => Some(json!({"at_least": number(least)?})),
        (_, Some((amount, per))) => total(number(amount)?, per.trim()),
        _ => number(text),
    }
}

pub fn limits(text: &str) -> Result<ByMetric<Limit>, String> {
    let total = |total, per: &str| match parse_span(per) {
        Ok(Span::Seconds(per)) => Some(json!({"total": total, "per": per})),
        _ => None,
    };
    by_name(
        text,
        "cost=0.12, cost=2000/7d or quality=at-least:0.9",
        |given| limit(given?, total),
    )
}

pub fn campaign_limits(text: &str) -> Result<BTreeMap<String, CampaignLimit>, String> {
    let total = |total, per: &str| (per == "all").then(|| json!({"total": total}));
    by_name(
        text,
        "cost=0.12, cost=2000/all or quality=at-least:0.9",
        |given| limit(given?, total),
    )
}
