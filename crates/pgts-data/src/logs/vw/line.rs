//! One line of Vowpal Wabbit's text: its labels, its tag and its features.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use pgts::{Features, FeaturesBuilder, Symbol};

use crate::text::quoted;

/// The table of names is emptied at this size, so that memory does not grow with the log.
const REMEMBERED: usize = 1 << 18;

pub(super) struct Line<'a> {
    /// The words before the features, without the tag.
    pub head: &'a str,
    pub tag: Option<&'a str>,
    pub body: &'a str,
}

impl<'a> Line<'a> {
    pub(super) fn split(line: &'a str) -> Result<Self, String> {
        let (head, body) = match line.split_once('|') {
            Some(parts) => parts,
            None if line == "shared" => ("shared ", ""),
            None => return Err("the line has no `|` before its features".into()),
        };
        // The features would pass for part of the namespace, and be lost.
        let is_joined = |part: &str| {
            part.chars()
                .find(|c| c.is_whitespace())
                .is_some_and(|c| !c.is_ascii())
        };
        if !body.is_ascii() && body.split('|').any(is_joined) {
            return Err(
                "a namespace is followed by a no-break space, or another that is not a plain one"
                    .into(),
            );
        }
        let (before, last) = head
            .trim_end()
            .rsplit_once(char::is_whitespace)
            .unwrap_or(("", head.trim_end()));
        // A tag touches the bar or starts with a quote. A label that touches it is a tag too.
        if last.is_empty() || (head.ends_with(char::is_whitespace) && !last.starts_with('\'')) {
            return Ok(Self {
                head: head.trim_end(),
                tag: None,
                body,
            });
        }
        if before.is_empty() && (last == "shared" || last.split(':').count() == 3) {
            return Err(format!(
                "{} touches the `|`, which makes it a tag; put a space between",
                quoted(last)
            ));
        }
        Ok(Self {
            head: before.trim_end(),
            tag: Some(last.trim_start_matches('\'')),
            body,
        })
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = Result<Label<'a>, String>> + use<'a> {
        self.head.split_whitespace().map(Label::parse)
    }
}

/// `action:cost:probability`, of which the last one or two may be left out.
pub(super) struct Label<'a> {
    pub action: &'a str,
    pub cost: Option<f64>,
    pub probability: Option<f64>,
}

impl<'a> Label<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let malformed = || format!("{} is not a label, `action:cost:probability`", quoted(text));
        let mut parts = text.splitn(3, ':');
        let action = parts.next().unwrap_or_default();
        let mut number = || {
            parts
                .next()
                .map(|part| part.parse().map_err(|_| malformed()))
                .transpose()
        };
        let (cost, probability) = (number()?, number()?);
        if cost.is_none() && action.parse::<f64>().is_err() {
            return Err(malformed());
        }
        Ok(Self {
            action,
            cost,
            probability,
        })
    }
}

/// A word of a line's features.
pub(super) struct Word<'a> {
    pub namespace: &'a str,
    /// Empty for a bare `:value`.
    pub name: &'a str,
    /// The number that was written, if one was.
    pub weight: Option<f64>,
    scale: f64,
    /// How many unnamed numbers come before it in its namespace.
    position: usize,
}

/// The words of some text, each with the number after its last colon, if there is one.
fn weighted(mut text: &str) -> impl Iterator<Item = (&str, Option<f64>)> {
    std::iter::from_fn(move || {
        text = text.trim_ascii_start();
        let (mut end, mut colon) = (0, None);
        for byte in text.bytes().take_while(|byte| !byte.is_ascii_whitespace()) {
            colon = if byte == b':' { Some(end) } else { colon };
            end += 1;
        }
        let word;
        (word, text) = text.split_at(end);
        let parts = colon.and_then(|at| Some((&word[..at], Some(word[at + 1..].parse().ok()?))));
        (end > 0).then(|| parts.unwrap_or((word, None)))
    })
}

pub(super) fn words(body: &str) -> impl Iterator<Item = Word<'_>> {
    body.split('|').flat_map(|part| {
        let mut words = weighted(part);
        let first = if part.starts_with([' ', '\t']) {
            None
        } else {
            words.next()
        };
        let ((namespace, scale), mut unnamed) = (first.unwrap_or_default(), 0);
        words.map(move |(name, weight)| {
            let position = unnamed;
            unnamed += usize::from(name.is_empty());
            Word {
                namespace,
                name,
                weight,
                scale: scale.unwrap_or(1.0),
                position,
            }
        })
    })
}

impl Word<'_> {
    /// Writes the feature's name as Vowpal Wabbit's audit prints it.
    pub(super) fn qualify(&self, name: &mut String) {
        name.clear();
        if !self.namespace.is_empty() {
            name.extend([self.namespace, "^"]);
        }
        match self.name {
            "" => name.push_str(&format!("[{}]", self.position)),
            own => name.push_str(own),
        }
    }
}

/// The features that have a value other than 1 somewhere. The rest are indicators, which cost a
/// model half as many columns.
pub(super) struct Numbers {
    pub names: HashSet<String>,
    /// Whether they were found in the first lines, and those have since proved too few.
    pub is_outdated: AtomicBool,
}

/// Adds up each feature's values on a line, with few allocations.
#[derive(Default)]
pub(super) struct Sums {
    positions: HashMap<Box<str>, usize>,
    names: Vec<Name>,
    /// The names on this line.
    present: Vec<usize>,
    scratch: String,
}

struct Name {
    symbol: Symbol,
    is_number: bool,
    sum: Option<f64>,
}

impl Sums {
    /// Each feature of a line with its value, and whether it is one of the `numbers`.
    pub(super) fn of(
        &mut self,
        body: &str,
        numbers: &HashSet<String>,
    ) -> impl ExactSizeIterator<Item = (&Symbol, f64, bool)> {
        for at in self.present.drain(..) {
            self.names[at].sum = None;
        }
        if self.names.len() > REMEMBERED {
            *self = Self::default();
        }
        for word in words(body) {
            word.qualify(&mut self.scratch);
            let name = self.scratch.as_str();
            let at = self.positions.get(name).copied().unwrap_or_else(|| {
                self.names.push(Name {
                    symbol: Symbol::new(name),
                    is_number: numbers.contains(name),
                    sum: None,
                });
                self.positions.insert(name.into(), self.names.len() - 1);
                self.names.len() - 1
            });
            let sum = self.names[at].sum.get_or_insert_with(|| {
                self.present.push(at);
                0.0
            });
            *sum += word.scale * word.weight.unwrap_or(1.0);
        }
        let names = self.present.iter().map(|&at| &self.names[at]);
        names.map(|name| (&name.symbol, name.sum.unwrap_or_default(), name.is_number))
    }

    pub(super) fn features(&mut self, body: &str, numbers: &Numbers) -> Result<Features, String> {
        let sums = self.of(body, &numbers.names);
        let mut builder = FeaturesBuilder::with_capacity(sums.len());
        for (name, sum, is_number) in sums {
            match is_number {
                true => builder.set(name, sum),
                false if sum == 1.0 => builder.set(name, true),
                false => numbers.is_outdated.store(true, Relaxed),
            }
        }
        let features = builder.build();
        crate::logs::event::check_features(&features).map(|()| features)
    }
}
