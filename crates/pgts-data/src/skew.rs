//! Where a log or a table differs from what a model has learnt: features that it lacks, and values
//! that the model has never seen. Another spelling, such as `IOS` for `ios`, is the usual cause.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use pgts::{Features, KnownFeature, Totals};
use serde::{Deserialize, Serialize};

use crate::logs::Event;
use crate::table::{FeatureColumns, categories, essence};
use crate::text::{listed, percent, quoted};

/// New values come all the time, and fewer than this share of events cannot move an estimate.
const NOTABLE_SHARE: f64 = 0.001;
/// Up to this share of a list's items, or of a campaign's values, may be new: rare words always are.
const USUAL_SHARE: f64 = 0.5;
/// A feature with more values is like an id, and its new ones are too many to compare with them.
const COMPARED_VALUES: usize = 1000;
const EXAMPLES: usize = 3;
const WARNINGS: usize = 5;

/// Names those of a model's features that are not there, in a sentence that says who `lacks` them.
pub(crate) fn missing<'a>(
    known: impl IntoIterator<Item = (&'a KnownFeature, bool)>,
    lacks: &str,
) -> Option<String> {
    // An indicator is rightly absent wherever it is not true.
    let is_indicator = |known: &KnownFeature| {
        known
            .categories
            .as_ref()
            .is_some_and(|all| all == &["true"])
    };
    let missing = known
        .into_iter()
        .filter(|(known, is_there)| !is_there && !is_indicator(known));
    let names = listed(missing.map(|(known, _)| &known.name));
    (!names.is_empty())
        .then(|| format!("the model has features that {lacks}, and that count as absent: {names}"))
}

/// The values that a model has learnt for one feature, or its arms.
struct Values {
    exact: HashSet<String>,
    by_likeness: HashMap<String, String>,
}

/// What `0101` and `101`, or `IOS` and `ios`, have in common.
fn likeness(text: &str) -> String {
    let number = text.parse::<i128>();
    number.map_or_else(|_| essence(text), |number| number.to_string())
}

impl Values {
    fn new(values: impl Iterator<Item = String> + Clone) -> Self {
        Self {
            by_likeness: values
                .clone()
                .map(|value| (likeness(&value), value))
                .collect(),
            exact: values.collect(),
        }
    }

    /// The learnt value of which `text` is another spelling.
    fn twin(&self, text: &str) -> Option<&String> {
        self.by_likeness.get(&likeness(text))
    }
}

/// The arms and categories that a model has learnt.
pub struct Known {
    arms: Values,
    /// By the name of the feature: of the context, and of the arms.
    sides: [HashMap<String, Values>; 2],
}

impl Known {
    /// Nothing for a model that has learnt nothing.
    pub fn of(totals: &Totals) -> Option<Self> {
        let values = |known: &KnownFeature| {
            Some((
                known.name.clone(),
                Values::new(known.categories.as_ref()?.iter().cloned()),
            ))
        };
        (totals.trials > 0.0).then(|| Self {
            arms: Values::new(totals.arms.iter().map(|arm| arm.arm.clone())),
            sides: [&totals.context_features, &totals.arm_features]
                .map(|side| side.iter().filter_map(values).collect()),
        })
    }

    /// Names those of the arms that the model has not learnt.
    pub(crate) fn new_arms(&self, arms: &[pgts::Arm]) -> Option<String> {
        let ids = arms.iter().map(pgts::Arm::id);
        let new = listed(ids.filter(|id| !self.arms.exact.contains(*id)));
        (!new.is_empty()).then(|| {
            format!("the model has learnt nothing of some arms, so it explores them: {new}")
        })
    }
}

/// The unknown values of one feature.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Sightings {
    count: f64,
    /// How many values a campaign has read, known or not.
    read: f64,
    /// The first few by the alphabet, which no split of the rows changes. Those that are marked
    /// `false`, and so come first, are other spellings of a known value.
    examples: BTreeSet<(bool, String)>,
}

impl Sightings {
    fn add(&mut self, text: &str, count: f64, known: &Values) {
        let is_new = known.exact.len() > COMPARED_VALUES || known.twin(text).is_none();
        self.count += count;
        self.keep([(is_new, text.into())]);
    }

    fn keep(&mut self, examples: impl IntoIterator<Item = (bool, String)>) {
        self.examples.extend(examples);
        while self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.read += other.read;
        self.keep(other.examples);
    }

    fn describe(&self, known: &Values) -> String {
        let examples = self.examples.iter().map(|example| &example.1);
        let twin = examples.clone().find_map(|example| known.twin(example));
        let twin =
            twin.map(|twin| format!(" (it knows {}, so the spelling differs)", quoted(twin)));
        format!("such as {}{}", listed(examples), twin.unwrap_or_default())
    }
}

/// The arms and categories that some rows had, and that a model has never seen.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Unknown {
    arms: Sightings,
    sides: [BTreeMap<String, Sightings>; 2],
}

impl Unknown {
    /// Counts a log's event.
    pub fn add(&mut self, known: &Known, event: &Event) {
        let arm = event.arm();
        if !arm.is_page() && !known.arms.exact.contains(arm.id()) {
            self.arms.add(arm.id(), event.trials, &known.arms);
        }
        let sides: [&Features; 2] = [&event.context, arm.features()];
        for ((found, known), features) in self.sides.iter_mut().zip(&known.sides).zip(sides) {
            for (name, value) in features.iter() {
                let Some(known) = known.get(name) else {
                    continue;
                };
                let new = || categories(value).filter(|text| !known.exact.contains(*text));
                if let Some(text) = new().next()
                    && new().count() as f64 > USUAL_SHARE * categories(value).count() as f64
                {
                    let sightings = found.entry(name.into()).or_default();
                    sightings.add(text, event.trials, known);
                }
            }
        }
    }

    /// What a campaign's columns have read. They count each text, so no row is looked at twice.
    pub(crate) fn of_columns(known: &Known, columns: &FeatureColumns) -> Self {
        let mut unknown = Self::default();
        // Of a column of ids the model keeps no value.
        for (name, known) in known.sides[0]
            .iter()
            .filter(|side| !side.1.exact.is_empty())
        {
            let sightings = unknown.sides[0].entry(name.clone()).or_default();
            for (text, count) in columns.categories(name) {
                sightings.read += count as f64;
                if !known.exact.contains(text) {
                    sightings.add(text, count as f64, known);
                }
            }
        }
        unknown
    }

    /// Adds the counts of other rows.
    pub fn merge(&mut self, other: Self) {
        self.arms.merge(other.arms);
        for (own, more) in self.sides.iter_mut().zip(other.sides) {
            for (name, more) in more {
                own.entry(name).or_default().merge(more);
            }
        }
    }

    /// The quoted name, the sightings and the examples of the notable features, commonest first.
    fn features(
        &self,
        known: &Known,
        is_notable: impl Fn(&Sightings) -> bool,
    ) -> Vec<(String, &Sightings, String)> {
        let mut features = Vec::new();
        for (found, known) in self.sides.iter().zip(&known.sides) {
            let notable = found.iter().filter(|(_, seen)| is_notable(seen));
            features.extend(notable.filter_map(|(name, seen)| {
                Some((quoted(name), seen, seen.describe(known.get(name)?)))
            }));
        }
        features.sort_by(|a, b| b.1.count.total_cmp(&a.1.count));
        features.truncate(WARNINGS);
        features
    }

    /// The warnings about a log of so many events. `model` is what they call the model.
    pub fn warnings(&self, known: &Known, model: &str, events: f64) -> Vec<String> {
        let is_notable = |seen: &Sightings| seen.count > NOTABLE_SHARE * events;
        let arms = is_notable(&self.arms).then(|| {
            let (share, examples) = (percent(self.arms.count / events), self.arms.describe(&known.arms));
            format!("{share} of the events show an arm that is unknown to {model}, {examples}; it treats them as new arms")
        });
        let features = self.features(known, is_notable).into_iter().map(|(name, seen, examples)| {
            let share = percent(seen.count / events);
            format!("{share} of the events have a value of {name} that is unknown to {model}, {examples}; it has learnt nothing of them")
        });
        arms.into_iter().chain(features).collect()
    }

    /// The warnings about a campaign's columns that are mostly new, or have a known value misspelt.
    pub(crate) fn campaign_warnings(&self, known: &Known) -> impl Iterator<Item = String> {
        let is_notable = |seen: &Sightings| {
            seen.count > USUAL_SHARE * seen.read || seen.examples.iter().any(|(is_new, _)| !is_new)
        };
        self.features(known, is_notable)
            .into_iter()
            .map(|(name, seen, examples)| {
                let share = percent(seen.count / seen.read);
                format!(
                    "{share} of the values in column {name} are unknown to the model, {examples}"
                )
            })
    }
}
