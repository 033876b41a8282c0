//! The entries in the OpenAPI document that cannot be derived.

use std::borrow::Cow;

use serde_json::json;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::{Baseline, Factors, Label, SentArm, SentFeatures, limits};

fn features() -> serde_json::Value {
    json!({
        "type": ["object", "null"],
        "description": "A number is numeric, a string or a boolean is a category, and null is absent. A list of strings is a set of categories, and a list of numbers is a vector. Any other value counts as absent, and is given back as an empty object.",
        "maxProperties": limits::FEATURES,
        "additionalProperties": {"type": ["number", "string", "boolean", "array", "object", "null"]},
    })
}

fn arm() -> serde_json::Value {
    let number = |description: &str, most: f64| json!({"type": ["number", "null"], "minimum": 0, "maximum": most, "description": description});
    json!({
        "type": ["object", "string", "integer"],
        "description": "An arm, or only its id. Without `features` it has the catalog's, if the bandit has a catalog.",
        "required": ["id"],
        "additionalProperties": false,
        "properties": {
            "id": label(),
            "features": features(),
            "value": number("What a success is worth, such as a bid. Arms are ranked by drawn reward times value.", pgts_decide::limits::MAGNITUDE),
            "price": {"type": ["number", "null"], "description": "What showing it is known to cost. It is taken off its drawn reward times value."},
            "payload": {"type": ["object", "array", "string", "number", "boolean", "null"], "description": "Any JSON, which a decision gives back. It is the flag's value for OpenFeature."},
            "min_share": number("The lowest probability that it may have.", 1.0),
            "max_share": number("The highest probability that it may have.", 1.0),
        },
    })
}

/// Of a [`pgts_decide::Reward`].
pub(crate) fn reward() -> Schema {
    let schema = json!({
        "type": ["number", "object", "array"],
        "description": "A number within the bandit's `reward_range`, or any amount, where a loss or a refund is negative. With `metrics`, an object that gives some of them their values. For a ranking, a list with one of those for each slot.",
        "maxItems": pgts_decide::limits::SLOTS,
        "additionalProperties": {"type": "number"},
        "examples": [1],
    });
    Schema::Object(serde_json::from_value(schema).expect("the schema is valid"))
}

fn label() -> serde_json::Value {
    json!({"type": ["string", "integer"], "description": "An integer means its digits."})
}

fn factors() -> serde_json::Value {
    json!({
        "type": "object",
        "description": "A layout: each factor's options. An option is an id, or has `id` and `features`.",
        "maxProperties": pgts_decide::limits::FACTORS,
        "additionalProperties": {"type": "array", "minItems": 1, "items": {"$ref": "#/components/schemas/Arm"}},
    })
}

fn baseline() -> serde_json::Value {
    json!({
        "type": ["string", "integer", "array", "object", "null"],
        "description": "What the held-out group gets: an arm, a list of them for a ranking, or an object that gives each factor its option.",
    })
}

macro_rules! described {
    ($($kind:ty: $name:literal = $schema:ident),*) => {$(
        impl PartialSchema for $kind {
            fn schema() -> RefOr<Schema> {
                RefOr::T(Schema::Object(serde_json::from_value($schema()).expect("the schema is valid")))
            }
        }

        impl ToSchema for $kind {
            fn name() -> Cow<'static, str> {
                $name.into()
            }
        }
    )*};
}
described!(SentFeatures: "Features" = features, SentArm: "Arm" = arm, Label: "Label" = label, Factors: "Factors" = factors, Baseline: "Baseline" = baseline);
