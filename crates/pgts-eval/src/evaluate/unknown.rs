//! The arms and categories of a log that a model has never seen. An id that is spelt another way,
//! such as `11111.0` for `11111`, is the usual cause.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use pgts::{Bandit, Features, KnownFeature, Value};
use pgts_data::logs::{Event, Seen};
use pgts_data::text::{listed, quoted};
use serde::{Deserialize, Serialize};

use crate::rate::percent;

/// New values come all the time, and this few cannot move an estimate.
const NOTABLE_SHARE: f64 = 0.001;
/// The share of a list's items that may be new before that is notable, as rare words always are.
const USUAL_NEW_ITEMS: f64 = 0.5;
const EXAMPLES: usize = 3;
const WARNINGS: usize = 5;

type Categories = HashMap<String, HashSet<String>>;

pub(super) struct Known {
    arms: HashSet<String>,
    context: Categories,
    arm_features: Categories,
}

impl Known {
    /// Nothing for a model that has learnt nothing.
    pub(super) fn of(model: &Bandit) -> Option<Self> {
        let totals = model.totals();
        let categories = |features: Vec<KnownFeature>| {
            let pair =
                |known: KnownFeature| Some((known.name, known.categories?.into_iter().collect()));
            features.into_iter().filter_map(pair).collect()
        };
        (totals.trials > 0.0).then(|| Self {
            arms: totals.arms.into_iter().map(|arm| arm.arm).collect(),
            context: categories(totals.context_features),
            arm_features: categories(totals.arm_features),
        })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Sightings {
    events: f64,
    /// The first few in the order of the alphabet, which no split of the log changes.
    examples: BTreeSet<String>,
}

impl Sightings {
    fn add(&mut self, events: f64, examples: impl IntoIterator<Item = String>) {
        self.events += events;
        self.examples.extend(examples);
        while self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
    }

    /// The examples, and a value that the model does know if it is one of them spelt otherwise.
    fn describe(&self, known: Option<&HashSet<String>>) -> String {
        let is_same = |a: &str, b: &str| {
            a.trim().eq_ignore_ascii_case(b.trim())
                || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a))
        };
        let known = known.into_iter().flatten();
        let twin = known
            .filter(|known| self.examples.iter().any(|example| is_same(example, known)))
            .min();
        let twin =
            twin.map(|twin| format!(" (it knows {}, so the spelling differs)", quoted(twin)));
        format!(
            "such as {}{}",
            listed(&self.examples),
            twin.unwrap_or_default()
        )
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Unknown {
    arms: Sightings,
    context: BTreeMap<String, Sightings>,
    arm_features: BTreeMap<String, Sightings>,
}

fn note(
    found: &mut BTreeMap<String, Sightings>,
    known: &Categories,
    features: &Features,
    events: f64,
) {
    for (name, value) in features.iter() {
        let Some(levels) = known.get(name) else {
            continue;
        };
        let example = match value {
            Value::List(items) => {
                let mut new = items.iter().filter(|item| !levels.contains(&***item));
                let is_notable = new.clone().count() as f64 > USUAL_NEW_ITEMS * items.len() as f64;
                new.next().filter(|_| is_notable).map(|item| &**item)
            }
            _ => Seen::level(value).filter(|level| !levels.contains(*level)),
        };
        if let Some(example) = example {
            found
                .entry(name.into())
                .or_default()
                .add(events, [example.into()]);
        }
    }
}

impl Unknown {
    pub(super) fn add(&mut self, known: &Known, event: &Event) {
        let arm = event.arm();
        if !known.arms.contains(arm.id()) {
            self.arms.add(event.trials, [arm.id().into()]);
        }
        note(
            &mut self.context,
            &known.context,
            &event.context,
            event.trials,
        );
        note(
            &mut self.arm_features,
            &known.arm_features,
            arm.features(),
            event.trials,
        );
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.arms.add(other.arms.events, other.arms.examples);
        for (own, more) in [
            (&mut self.context, other.context),
            (&mut self.arm_features, other.arm_features),
        ] {
            for (name, more) in more {
                own.entry(name).or_default().add(more.events, more.examples);
            }
        }
    }

    pub(super) fn warnings(&self, known: &Known, model: &str, events: f64) -> Vec<String> {
        let is_notable = |seen: &Sightings| seen.events > NOTABLE_SHARE * events;
        let arms = is_notable(&self.arms).then(|| {
            let (share, examples) = (percent(self.arms.events / events), self.arms.describe(Some(&known.arms)));
            format!("{share} of the events show an arm that is unknown to {model}, {examples}; it treats them as new arms")
        });
        let sides = [
            (&self.context, &known.context),
            (&self.arm_features, &known.arm_features),
        ];
        let mut features: Vec<_> = sides
            .into_iter()
            .flat_map(|(found, known)| {
                found
                    .iter()
                    .map(|(name, seen)| (name, seen, known.get(name)))
            })
            .filter(|(_, seen, _)| is_notable(seen))
            .collect();
        features.sort_by(|a, b| b.1.events.total_cmp(&a.1.events));
        let features = features.into_iter().take(WARNINGS).map(|(name, seen, known)| {
            let (share, name, examples) = (percent(seen.events / events), quoted(name), seen.describe(known));
            format!("{share} of the events have a value of {name} that is unknown to {model}, {examples}; it has learnt nothing of them")
        });
        arms.into_iter().chain(features).collect()
    }
}
