//! A cell that lists the arms on offer.

use std::sync::Arc;

use pgts::Arm;
use serde_json::Value as Json;

use super::event::offer;

/// Remembers the last list, which the next row most likely repeats.
#[derive(Default)]
pub(super) struct Candidates {
    text: String,
    arms: Arc<[Arm]>,
}

impl Candidates {
    pub(super) fn parse(&mut self, text: &str, shown: &str) -> Result<Arc<[Arm]>, String> {
        // A lone id may have a space or a comma in it.
        if text == shown {
            return offer(vec![Arm::new(shown)]);
        }
        if text != self.text {
            self.arms = offer(split(text))?;
            text.clone_into(&mut self.text);
        }
        Ok(self.arms.clone())
    }
}

/// Reads a JSON list, a list as Python, NumPy or PostgreSQL prints it, or ids with a separator.
fn split(text: &str) -> Vec<Arm> {
    if let Ok(items) = serde_json::from_str::<Vec<Json>>(text) {
        let arm = |item: Json| match item {
            Json::String(id) => Arm::new(id),
            other => Arm::new(other.to_string()),
        };
        return items.into_iter().map(arm).collect();
    }
    let within = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    let list = [('[', ']'), ('{', '}'), ('(', ')')]
        .into_iter()
        .find_map(within)
        .unwrap_or(text);
    let separator = ['|', ';', ',']
        .into_iter()
        .find(|&mark| list.contains(mark));
    list.split(|c: char| separator.map_or(c.is_whitespace(), |mark| c == mark))
        .map(|id| id.trim().trim_matches(['\'', '"']))
        .filter(|id| !id.is_empty())
        .map(Arm::new)
        .collect()
}
