//! What the formats with one JSON object a line have in common.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};

use crate::text::{printable, quoted};

/// Writers round their probabilities.
pub(super) const ROUNDING: f64 = 0.01;

pub(super) fn from_line<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    if !text.starts_with('{') {
        return Err("each line must be one JSON object".into());
    }
    serde_json::from_str(text)
        .map_err(|error| not_finite(text, error.column()).unwrap_or_else(|| cause(&error)))
}

/// Parses the text of one field of a line.
pub(super) fn from_field<'a, T: Deserialize<'a>>(name: &str, text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("{} of `{name}`", cause(&error)))
}

fn cause(error: &serde_json::Error) -> String {
    let cause = error
        .to_string()
        .replace(" at line 1 column ", " at column ");
    printable(&cause[..cause.floor_char_boundary(300)])
}

/// Python and JavaScript write `NaN` and `Infinity`, which JSON lacks. Names the one at `column`.
fn not_finite(text: &str, column: usize) -> Option<String> {
    let (before, rest) = text.split_at_checked(column.checked_sub(1)?)?;
    let word = ["NaN", "Infinity"]
        .into_iter()
        .find(|word| rest.starts_with(word))?;
    let key = before
        .rsplit_once("\":")
        .and_then(|(before, _)| before.rsplit_once('"'));
    let name = key.map_or("a value".into(), |(_, key)| quoted(key));
    Some(format!(
        "{name} holds {word} at column {column}, but a number must be finite; write null for an absent value"
    ))
}

/// A JSON value that keeps repeated keys, and borrows its text. The parser limits the depth.
#[derive(Debug)]
pub(super) enum Node<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    /// In order of key, so that a writer's order changes nothing.
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl Node<'_> {
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(fields) = self else {
            return None;
        };
        fields
            .iter()
            .find(|field| field.0 == key)
            .map(|field| &field.1)
    }

    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// A scalar as an id spells it. A whole number is its digits.
    pub(super) fn id(&self) -> Option<Arc<str>> {
        match self {
            Self::Boolean(truth) => Some(truth.to_string().into()),
            Self::Integer(number) => Some(number.to_string().into()),
            Self::Float(number) => Some(number.to_string().into()),
            Self::Text(text) => Some((**text).into()),
            Self::Null | Self::Array(_) | Self::Object(_) => None,
        }
    }
}

/// A key that is copied only if it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Node<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Node<'de>, E> {
        Ok(Node::Boolean(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node<'de>, E> {
        Ok(Node::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node<'de>, E> {
        Ok(Node::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node<'de>, E> {
        Ok(Node::Float(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node<'de>, E> {
        Ok(Node::Text(text.to_owned().into()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Node<'de>, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Array)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Node<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some((Key(key), value)) = entries.next_entry()? {
            fields.push((key, value));
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Node::Object(fields))
    }
}
