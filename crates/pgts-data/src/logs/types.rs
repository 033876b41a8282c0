//! Finds the line on which a feature changes its type, so that the line can be named or skipped.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use pgts::{Arm, Features, Value};

use super::Event;
use crate::text::quoted;

/// Later features are left to the bandit, so that memory does not grow with the log.
const REMEMBERED: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Number,
    /// A list is a category with several values.
    Category,
    Vector(usize),
}

impl Type {
    /// An empty list may as well be an absent vector.
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(_) => Some(Self::Number),
            Value::Category(_) | Value::Boolean(_) => Some(Self::Category),
            Value::List(items) if !items.is_empty() => Some(Self::Category),
            Value::Vector(numbers) => Some(Self::Vector(numbers.len())),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number => f.write_str("a number"),
            Self::Category => f.write_str("a category"),
            Self::Vector(length) => write!(f, "a vector of length {length}"),
        }
    }
}

#[derive(Default)]
pub(super) struct Types {
    context: HashMap<Box<str>, Type>,
    arms: HashMap<Box<str>, Type>,
    checked: Arc<[Arm]>,
}

impl Types {
    pub(super) fn check(&mut self, event: &Event) -> Result<(), String> {
        if !Arc::ptr_eq(&self.checked, &event.arms) {
            event
                .arms
                .iter()
                .try_for_each(|arm| check(&mut self.arms, arm.features()))?;
            self.checked = event.arms.clone();
        }
        check(&mut self.context, &event.context)
    }
}

fn check(known: &mut HashMap<Box<str>, Type>, features: &Features) -> Result<(), String> {
    for (name, value) in features.iter() {
        match (known.get(name), Type::of(value)) {
            (Some(&was), Some(is)) if was != is => {
                return Err(format!(
                    "feature {} has been {was}, but is now {is}",
                    quoted(name)
                ));
            }
            (None, Some(is)) if known.len() < REMEMBERED => drop(known.insert(name.into(), is)),
            _ => {}
        }
    }
    Ok(())
}
