//! Sorting visitors into levels by one feature, and putting a set of levels into words.

use std::fmt;

use foldhash::HashMap;
use pgts::Value;
use pgts_data::table::categories;
use serde::{Serialize, Serializer};

use super::beliefs::{Beliefs, commonest};

/// A bound may leave its quantile by this share of the visitors, to be a rounder number.
const LEEWAY: f64 = 0.004;
/// The most items of a list that get a grouping each.
const LIST_ITEMS: usize = 50;

/// What some visitors have for a feature.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Level {
    /// A range of numbers, by its median.
    Number(f64),
    /// A category, or an item of a list.
    Category(String),
    /// Any of the categories that are too many to list. It is `(others)` in JSON.
    #[serde(serialize_with = "others")]
    Others,
    /// No value. It is `null` in JSON.
    Absent,
}

fn others<S: Serializer>(serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&Level::Others)
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(&in_full(*number)),
            Self::Category(name) => f.write_str(name),
            Self::Others => f.write_str("(others)"),
            Self::Absent => f.write_str("(absent)"),
        }
    }
}

/// With every digit, since a rounded bound would describe other visitors.
fn in_full(number: f64) -> String {
    match number.abs() {
        0.0 | 1e-6..1e15 => number.to_string(),
        _ => format!("{number:e}"),
    }
}

pub(super) enum Kind {
    /// Level n holds the numbers up to bound n. With `is_exact`, each holds one value.
    Numbers {
        bounds: Vec<f64>,
        is_exact: bool,
    },
    Categories,
    /// The first level has one item of a list, and the second lacks it.
    Item,
}

pub(super) struct Grouping<'a> {
    pub feature: &'a str,
    pub kind: Kind,
    /// Some visitor has each.
    pub levels: Vec<Level>,
    /// Each member's level. A check may have one that no visitor has.
    pub codes: Vec<Option<u16>>,
}

fn number(value: &Value) -> Option<f64> {
    if let Value::Number(number) = value {
        Some(*number)
    } else {
        None
    }
}

/// The number with the fewest digits that is at least `low` and below `high`.
fn roundest(low: f64, high: f64) -> f64 {
    let rounded = (0..17).flat_map(|decimals| {
        [low, low.midpoint(high)].map(|near| format!("{near:.decimals$e}").parse().unwrap_or(low))
    });
    let mut candidates = [0.0].into_iter().chain(rounded);
    candidates
        .find(|number| (low..high).contains(number))
        .unwrap_or(low)
}

impl<'a> Grouping<'a> {
    /// Numbers are cut at these quantiles, and the `most` commonest categories are told apart. A
    /// list has one grouping for each common item, and a vector has none.
    pub(super) fn of(
        beliefs: &Beliefs<'a>,
        feature: &'a str,
        quantiles: &[f64],
        most: usize,
    ) -> Vec<Self> {
        let column = beliefs.column(feature);
        let seen = column
            .iter()
            .zip(beliefs.visitors)
            .map(|(&value, visitor)| (value, visitor.share));
        let numbers: Vec<_> = seen
            .clone()
            .filter_map(|(value, share)| Some((number(value)?, share)))
            .collect();
        let names = seen
            .clone()
            .flat_map(|(value, share)| categories(value).map(move |name| (name, share)));
        let (names, mut values) = (commonest(names), seen.map(|(value, _)| value));
        let named = values
            .clone()
            .filter(|value| categories(value).next().is_some())
            .count();
        if numbers.len() > named {
            vec![Self::of_numbers(
                feature, &column, beliefs, numbers, quantiles,
            )]
        } else if values.any(|value| matches!(value, Value::List(_))) {
            let of_item = |item: &str| {
                let code =
                    |value: &&Value| Some(u16::from(categories(value).all(|one| one != item)));
                let levels = vec![Level::Category(item.into()), Level::Absent];
                Self {
                    feature,
                    kind: Kind::Item,
                    levels,
                    codes: column.iter().map(code).collect(),
                }
            };
            names.into_iter().take(LIST_ITEMS).map(of_item).collect()
        } else if named > 0 {
            let places: HashMap<&str, usize> = names.iter().copied().zip(0..most).collect();
            let mut levels: Vec<_> = names
                .iter()
                .take(most)
                .map(|&name| Level::Category(name.into()))
                .collect();
            let has_others = names.len() > most;
            levels.extend(has_others.then_some(Level::Others));
            let codes = column.iter().map(|value| match categories(value).next() {
                Some(name) => places.get(name).copied().or(has_others.then_some(most)),
                None => Some(levels.len()),
            });
            let codes = codes.collect();
            vec![Self::new(feature, Kind::Categories, levels, codes, beliefs)]
        } else {
            Vec::new()
        }
    }

    /// The code past the last level stands for no value.
    fn new(
        feature: &'a str,
        kind: Kind,
        mut levels: Vec<Level>,
        codes: Vec<Option<usize>>,
        beliefs: &Beliefs<'_>,
    ) -> Self {
        if codes[..beliefs.visitors.len()].contains(&Some(levels.len())) {
            levels.push(Level::Absent);
        }
        let known = |code: Option<usize>| {
            code.filter(|&code| code < levels.len())
                .map(|code| code as u16)
        };
        let codes = codes.into_iter().map(known).collect();
        Self {
            feature,
            kind,
            levels,
            codes,
        }
    }

    fn of_numbers(
        feature: &'a str,
        column: &[&Value],
        beliefs: &Beliefs<'_>,
        mut numbers: Vec<(f64, f64)>,
        quantiles: &[f64],
    ) -> Self {
        // Each distinct number, with the share of the visitors who have at most that.
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = 0.0;
        let steps = numbers.chunk_by(|a, b| a.0 == b.0).map(|equal| {
            total += equal.iter().map(|one| one.1).sum::<f64>();
            (equal[0].0, total)
        });
        let steps: Vec<(f64, f64)> = steps.collect();
        let last = steps.len() - 1;
        let place = |share: f64| steps.partition_point(|step| step.1 < share).min(last);
        let is_exact = last <= quantiles.len();
        let mut bounds: Vec<f64> = if is_exact {
            steps
                .windows(2)
                .map(|two| roundest(two[0].0, two[1].0))
                .collect()
        } else {
            let bound = |&quantile: &f64| {
                let leeway = LEEWAY.min(quantile.min(1.0 - quantile) / 4.0);
                let [low, high] =
                    [-leeway, leeway].map(|by| place((quantile + by) * total).min(last - 1));
                roundest(steps[low].0, steps[high + 1].0)
            };
            quantiles.iter().map(bound).collect()
        };
        let below = |bound: f64| steps.partition_point(|step| step.0 <= bound);
        bounds.sort_by(f64::total_cmp);
        bounds.dedup_by_key(|bound| below(*bound));
        let ends = bounds
            .iter()
            .map(|&bound| below(bound))
            .chain([steps.len()]);
        let (mut start, mut before) = (0, 0.0);
        let median = |end: usize| {
            let middle = place(steps[end - 1].1.midpoint(before)).clamp(start, end - 1);
            (start, before) = (end, steps[end - 1].1);
            Level::Number(steps[middle].0)
        };
        let levels: Vec<_> = ends.map(median).collect();
        let code = |value: &&Value| {
            let level = |number| bounds.partition_point(|&bound| bound < number);
            Some(number(value).map_or(levels.len(), level))
        };
        let codes = column.iter().map(code).collect();
        Self::new(
            feature,
            Kind::Numbers { bounds, is_exact },
            levels,
            codes,
            beliefs,
        )
    }

    /// Those of some members whose levels are taken.
    pub(super) fn among(&self, members: &[usize], taken: &[bool]) -> Vec<usize> {
        let is_taken = |&at: &usize| self.codes[at].is_some_and(|code| taken[code as usize]);
        members.iter().copied().filter(is_taken).collect()
    }

    pub(super) fn only(&self, level: usize) -> Vec<bool> {
        (0..self.levels.len()).map(|at| at == level).collect()
    }

    /// Words for some of the levels, such as `age ≤ 35`. Those of numbers must be neighbours.
    pub(super) fn describe(&self, taken: &[bool]) -> String {
        let feature = self.feature;
        let side = |is_taken: bool| -> Vec<usize> {
            (0..taken.len())
                .filter(|&at| taken[at] == is_taken)
                .collect()
        };
        let (inside, outside) = (side(true), side(false));
        let has = |side: &[usize], level: Level| side.iter().any(|&at| self.levels[at] == level);
        let list = |side: &[usize]| {
            let names: Vec<_> = side.iter().map(|&at| self.levels[at].to_string()).collect();
            match &names[..] {
                [only] => only.clone(),
                _ => format!("{{{}}}", names.join(", ")),
            }
        };
        match &self.kind {
            Kind::Item => format!(
                "{feature} {} {}",
                if taken[0] { "has" } else { "lacks" },
                self.levels[0]
            ),
            _ if inside.len() == 1 && has(&inside, Level::Absent) => format!("{feature} is absent"),
            Kind::Categories => {
                let is_shorter = inside.len() <= outside.len() || has(&outside, Level::Others);
                match (
                    is_shorter && !has(&inside, Level::Others),
                    inside.len(),
                    outside.len(),
                ) {
                    (true, 1, _) => format!("{feature} = {}", list(&inside)),
                    (true, ..) => format!("{feature} in {}", list(&inside)),
                    (false, _, 1) if has(&outside, Level::Absent) => format!("{feature} is given"),
                    (false, _, 1) => format!("{feature} ≠ {}", list(&outside)),
                    (false, ..) => format!("{feature} not in {}", list(&outside)),
                }
            }
            Kind::Numbers { bounds, is_exact } => {
                let last = inside
                    .iter()
                    .rfind(|&&at| at <= bounds.len())
                    .map_or(0, |&at| at);
                let bound = |at: Option<usize>| Some(in_full(*bounds.get(at?)?));
                let range = match (bound(inside[0].checked_sub(1)), bound(Some(last))) {
                    _ if *is_exact && inside[0] == last => {
                        format!("{feature} = {}", self.levels[last])
                    }
                    (Some(low), Some(high)) => format!("{low} < {feature} ≤ {high}"),
                    (Some(low), None) => format!("{feature} > {low}"),
                    (None, Some(high)) => format!("{feature} ≤ {high}"),
                    (None, None) => format!("{feature} is given"),
                };
                if has(&inside, Level::Absent) {
                    format!("({range} or absent)")
                } else {
                    range
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_has_as_few_digits_as_keep_it_between_its_neighbours() {
        let pairs = [
            (39.0, 40.0),
            (40.7012, 40.7149),
            (-0.3, 0.2),
            (1_700_000_123.0, 1_700_090_000.0),
        ];
        assert_eq!(
            pairs.map(|(low, high)| in_full(roundest(low, high))),
            ["39", "40.71", "0", "1700050000"]
        );
    }
}
