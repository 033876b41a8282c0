//! What was read, for people and for JSON.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::pass::Omitted;
use super::{Survey, spelt};
use crate::table::{Seen, Vocabulary};
use crate::text::{counted, listed, significant};

/// What a log holds, and what of it was left out.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The events in use. A row of counts is as many as its trials.
    pub events: usize,
    /// The sum of their rewards.
    pub successes: f64,
    /// The arms that were ever on offer.
    pub arms: usize,
    /// The earliest and latest time, in seconds since 1970.
    pub period: Option<(f64, f64)>,
    /// The bad lines that were skipped on request.
    pub skipped: usize,
    /// Events that have no label, or are marked not to be learnt.
    pub no_outcome: usize,
    /// Rows before `since` or from `until` on.
    pub out_of_range: usize,
    /// Events with no propensity that are taken to have been uniform choices.
    pub assumed_uniform: usize,
    /// The features of the context.
    pub context_features: Vec<FeatureType>,
    /// The features of the arms that were shown.
    pub arm_features: Vec<FeatureType>,
}

/// How a feature is read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FeatureType {
    /// Its name.
    pub name: String,
    /// `"number"`, `"category"`, `"list"` or `"vector"`.
    #[serde(rename = "type")]
    pub kind: String,
}

/// Each type of feature, and its plural.
const KINDS: [(&str, &str); 4] = [
    ("number", "numbers"),
    ("category", "categories"),
    ("list", "lists"),
    ("vector", "vectors"),
];

impl FeatureType {
    fn of_seen(name: &str, seen: &Seen) -> Self {
        let kind = match seen {
            Seen::Number(..) => "number",
            Seen::Category(..) => "category",
            Seen::List(_) => "list",
            Seen::Vector(_) => "vector",
        };
        Self::new(name, kind)
    }

    /// A feature of one of those four types.
    pub fn new(name: &str, kind: &str) -> Self {
        let [name, kind] = [name, kind].map(Into::into);
        Self { name, kind }
    }

    /// A sentence on the types of the context's features, and one on the arms'.
    pub fn describe(context: &[Self], arms: &[Self]) -> String {
        let side = |whose: &str, features: &[Self]| {
            let kinds = KINDS.into_iter().filter_map(|(kind, plural)| {
                let names: Vec<_> = features
                    .iter()
                    .filter(|feature| feature.kind == kind)
                    .map(|feature| &feature.name)
                    .collect();
                (!names.is_empty()).then(|| {
                    format!(
                        "{} {}",
                        if names.len() == 1 { kind } else { plural },
                        listed(names)
                    )
                })
            });
            match kinds.collect::<Vec<_>>().join("; ") {
                kinds if kinds.is_empty() => format!("{whose}: none."),
                kinds => format!("{whose}: {kinds}."),
            }
        };
        format!(
            "{} {}",
            side("Context", context),
            side("Arm features", arms)
        )
    }
}

impl Summary {
    pub(super) fn new(survey: &Survey, omitted: &Omitted) -> Self {
        let types = |vocabulary: &Vocabulary| {
            let features = vocabulary.features.iter();
            features
                .map(|(name, seen)| FeatureType::of_seen(name, seen))
                .collect()
        };
        Self {
            events: survey.trials.round() as usize,
            successes: survey.successes,
            arms: survey.arms.len(),
            period: survey.period,
            skipped: omitted.bad_lines,
            no_outcome: omitted.no_outcome,
            out_of_range: omitted.out_of_range,
            assumed_uniform: omitted.assumed_uniform.round() as usize,
            context_features: types(&survey.context),
            arm_features: types(&survey.arm_features),
        }
    }

    /// Adds another part of the same log. `arms` stays exact if the parts had the same arms on offer.
    pub fn merge(&mut self, other: &Self) {
        self.events += other.events;
        self.successes += other.successes;
        self.arms = self.arms.max(other.arms);
        self.period = self
            .period
            .into_iter()
            .chain(other.period)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.skipped += other.skipped;
        self.no_outcome += other.no_outcome;
        self.out_of_range += other.out_of_range;
        self.assumed_uniform += other.assumed_uniform;
        for (own, others) in [
            (&mut self.context_features, &other.context_features),
            (&mut self.arm_features, &other.arm_features),
        ] {
            let known: HashSet<_> = own.iter().map(|feature| feature.name.clone()).collect();
            own.extend(
                others
                    .iter()
                    .filter(|feature| !known.contains(&feature.name))
                    .cloned(),
            );
        }
    }

    /// A few sentences on what was read, and as which types.
    pub fn description(&self) -> String {
        let period = self.period.map_or_else(String::new, |(first, last)| {
            format!(
                ", from {} to {} UTC",
                spelt(first.floor()),
                spelt(last.floor())
            )
        });
        let omitted = [
            (self.skipped, "bad line", ""),
            (self.no_outcome, "event", " with no outcome"),
            (self.out_of_range, "row", " out of range"),
        ];
        let omitted = omitted.into_iter().filter(|(count, ..)| *count > 0);
        let omitted: Vec<_> = omitted
            .map(|(count, noun, why)| counted(count, noun) + why)
            .collect();
        format!(
            "{} of {} with a total reward of {}{period}. {}{}",
            counted(self.events, "event"),
            counted(self.arms, "arm"),
            if self.successes.fract() == 0.0 {
                crate::text::grouped(self.successes as usize)
            } else {
                significant(self.successes)
            },
            FeatureType::describe(&self.context_features, &self.arm_features),
            if omitted.is_empty() {
                String::new()
            } else {
                format!(" Left out: {}.", omitted.join(", "))
            }
        )
    }
}
