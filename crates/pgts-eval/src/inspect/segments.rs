//! Groups of contexts that want different arms: a small decision tree on the model's predictions.

use indexmap::IndexSet;
use pgts::Value;
use serde::Serialize;

use super::beliefs::{Beliefs, Draws, argmax, categories, commonest, landmarks, number, summarise};
use super::curves::plain;
use crate::Rate;

const MAX_SEGMENTS: usize = 8;
const LEAST_SHARE: f64 = 0.05;
const CATEGORIES: usize = 20;
const THRESHOLDS: usize = 20;
/// The share of draws under which a split must earn more.
const LEAST_CONFIDENCE: f64 = 0.9;
/// A split must earn this share of all that choosing by context does. Smaller ones fit the sample.
const LEAST_GAIN: f64 = 0.04;
/// Features that matter only together gain nothing from one split. So two at once are tried among
/// this many, and are taken if they earn this many times what one does.
const PAIRED_FEATURES: usize = 3;
const PAIRED_GAIN: f64 = 3.0;

/// Contexts that can be described in a few words, and the arm that is best for them together.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Segment {
    /// Such as `device = ios and age ≤ 35`, or `everybody`.
    pub description: String,
    /// Its share of the sampled contexts.
    pub share: f64,
    /// Its best arm.
    pub arm: String,
    /// That arm's expected reward there.
    pub value: f64,
    /// Its second best arm.
    pub runner_up: String,
    /// The best arm's lead over that one.
    pub gain: Rate,
}

#[derive(Clone, Copy)]
enum Test<'a> {
    AtMost(f64),
    Is(&'a str),
    Has(&'a str),
    Absent,
}

/// A feature, a test of it, and the answer that a segment's contexts give.
type Condition<'a> = (&'a str, Test<'a>, bool);

impl Test<'_> {
    fn holds(self, value: &Value) -> bool {
        match self {
            Self::AtMost(bound) => number(value).is_some_and(|number| number <= bound),
            Self::Is(name) | Self::Has(name) => categories(value).any(|category| category == name),
            Self::Absent => *value == Value::Absent,
        }
    }

    /// Whether a context that gives this answer to this test must give that answer to that one.
    fn implies(self, answer: bool, (other, theirs): (Self, bool)) -> bool {
        match (self, other) {
            // A later split of a segment is always the tighter one.
            (Self::AtMost(_), Self::AtMost(_)) => answer == theirs,
            (Self::Is(_), Self::Is(_) | Self::Absent) => answer && !theirs,
            _ => false,
        }
    }
}

struct Leaf<'a> {
    conditions: Vec<Condition<'a>>,
    members: Vec<usize>,
}

struct Tree<'a> {
    beliefs: &'a Beliefs<'a>,
    features: &'a [&'a str],
    /// Each context's posterior mean for each arm.
    means: Vec<Vec<f64>>,
}

impl<'a> Tree<'a> {
    fn draws(&self, members: &[usize]) -> Draws {
        let all: Vec<_> = members.iter().map(|&at| &self.beliefs.draws[at]).collect();
        Draws::mean_of_sample(&all)
    }

    /// The total reward of these contexts under their best single arm.
    fn reward(&self, members: &[usize]) -> f64 {
        let total = |arm: usize| members.iter().map(|&at| self.means[at][arm]).sum();
        (0..self.beliefs.arms.len()).map(total).fold(0.0, f64::max)
    }

    /// Every way to split a leaf in two by one of these features.
    fn halves(&self, leaf: &Leaf<'a>, features: &[&'a str]) -> Vec<Vec<Leaf<'a>>> {
        let mut found = Vec::new();
        for &feature in features {
            let column: Vec<_> = self.beliefs.column(feature).collect();
            for test in tests(leaf.members.iter().map(|&at| column[at])) {
                let (yes, no): (Vec<_>, Vec<_>) =
                    leaf.members.iter().partition(|&&at| test.holds(column[at]));
                if yes.len().min(no.len()) as f64 >= LEAST_SHARE * column.len() as f64 {
                    found.push(vec![
                        leaf.child((feature, test, true), yes),
                        leaf.child((feature, test, false), no),
                    ]);
                }
            }
        }
        found
    }

    /// The first of the ways that earn most, and what it adds.
    fn best(&self, leaf: &Leaf<'_>, ways: Vec<Vec<Leaf<'a>>>) -> Option<(f64, Vec<Leaf<'a>>)> {
        let before = self.reward(&leaf.members);
        let with_gain = |children: Vec<Leaf<'a>>| {
            let after: f64 = children.iter().map(|one| self.reward(&one.members)).sum();
            (after - before, children)
        };
        let gainful = ways
            .into_iter()
            .map(with_gain)
            .filter(|way| way.0 > 1e-9 * before);
        gainful.min_by(|a, b| b.0.total_cmp(&a.0))
    }

    /// The best split, if it is credible, and what it adds.
    fn split(&self, leaf: &Leaf<'a>, has_room_for_four: bool) -> Option<(f64, Vec<Leaf<'a>>)> {
        let once = self.best(leaf, self.halves(leaf, self.features));
        let paired = &self.features[..self.features.len().min(PAIRED_FEATURES)];
        let split_again = |half: Leaf<'a>| {
            let best = self.best(&half, self.halves(&half, paired));
            best.map_or_else(|| vec![half], |best| best.1)
        };
        let twice = has_room_for_four.then(|| {
            let firsts = self.halves(leaf, paired).into_iter();
            let ways = firsts.map(|halves| halves.into_iter().flat_map(&split_again).collect());
            self.best(leaf, ways.collect())
        });
        let needed = PAIRED_GAIN * once.as_ref().map_or(0.0, |once| once.0);
        let best = twice.flatten().filter(|twice| twice.0 > needed).or(once);
        best.filter(|best| self.is_credible(leaf, &best.1))
    }

    fn is_credible(&self, leaf: &Leaf<'_>, children: &[Leaf<'_>]) -> bool {
        let before = self.draws(&leaf.members).best();
        let mut gains = vec![0.0; self.beliefs.draws[0].count()];
        for child in children {
            let draws = self.draws(&child.members);
            for (gain, lead) in gains.iter_mut().zip(draws.lead(draws.best(), before)) {
                *gain += lead * child.members.len() as f64;
            }
        }
        gains.iter().filter(|&&gain| gain > 0.0).count() as f64
            >= LEAST_CONFIDENCE * gains.len() as f64
    }

    /// The one category that a segment's conditions leave to this feature, among all the contexts.
    fn only_category(&self, leaf: &Leaf<'_>, feature: &str) -> Option<&'a str> {
        let tests = leaf.conditions.iter().filter(|one| one.0 == feature);
        let is_left = |value: &&Value| tests.clone().all(|one| one.1.holds(value) == one.2);
        let mut left = self.beliefs.column(feature).filter(is_left);
        let first = left.next()?;
        categories(first)
            .next()
            .filter(|_| left.all(|value| value == first))
    }

    fn describe(&self, leaf: &Leaf<'_>) -> Segment {
        let draws = self.draws(&leaf.members);
        let (best, means) = (draws.best(), draws.means().collect::<Vec<_>>());
        let second = argmax(
            means
                .iter()
                .enumerate()
                .map(|(arm, &mean)| if arm == best { f64::NEG_INFINITY } else { mean }),
        );
        let words = |&(feature, test, answer): &Condition<'_>| {
            let lacks_it = |&at: &usize| {
                self.beliefs.contexts[at]
                    .get(feature)
                    .and_then(number)
                    .is_none()
            };
            match (test, answer) {
                (Test::AtMost(bound), true) => format!("{feature} ≤ {}", plain(bound)),
                (Test::AtMost(bound), false) if leaf.members.iter().any(lacks_it) => {
                    format!("{feature} > {} or absent", plain(bound))
                }
                (Test::AtMost(bound), false) => format!("{feature} > {}", plain(bound)),
                (Test::Is(name), true) => format!("{feature} = {name}"),
                (Test::Is(name), false) => match self.only_category(leaf, feature) {
                    Some(other) => format!("{feature} = {other}"),
                    None => format!("{feature} ≠ {name}"),
                },
                (Test::Has(name), _) => {
                    format!("{feature} {} {name}", if answer { "has" } else { "lacks" })
                }
                (Test::Absent, _) => {
                    format!("{feature} is {}", if answer { "absent" } else { "given" })
                }
            }
        };
        let words: IndexSet<_> = leaf.conditions.iter().map(words).collect();
        let words = Vec::from_iter(words);
        Segment {
            description: if words.is_empty() {
                "everybody".into()
            } else {
                words.join(" and ")
            },
            share: leaf.members.len() as f64 / self.means.len() as f64,
            arm: self.beliefs.arms[best].id().into(),
            value: means[best],
            runner_up: self.beliefs.arms[second].id().into(),
            gain: summarise(draws.lead(best, second)),
        }
    }
}

impl<'a> Leaf<'a> {
    fn child(&self, condition: Condition<'a>, members: Vec<usize>) -> Self {
        let (feature, test, answer) = condition;
        let needed = self.conditions.iter().filter(|earlier| {
            earlier.0 != feature || !test.implies(answer, (earlier.1, earlier.2))
        });
        Self {
            conditions: needed.copied().chain([condition]).collect(),
            members,
        }
    }
}

fn tests<'a>(values: impl Iterator<Item = &'a Value> + Clone) -> impl Iterator<Item = Test<'a>> {
    let bounds = landmarks(
        values.clone(),
        (1..THRESHOLDS).map(|nth| nth as f64 / THRESHOLDS as f64),
    );
    let test = if values.clone().any(|value| matches!(value, Value::List(_))) {
        Test::Has
    } else {
        Test::Is
    };
    let names = commonest(values.flat_map(categories))
        .into_iter()
        .take(CATEGORIES);
    bounds
        .into_iter()
        .map(Test::AtMost)
        .chain(names.map(move |(name, _)| test(name)))
        .chain([Test::Absent])
}

/// Splits on these features while that pays. The largest segment comes first.
pub(super) fn segments(beliefs: &Beliefs<'_>, features: &[&str]) -> Vec<Segment> {
    let tree = Tree {
        beliefs,
        features,
        means: beliefs
            .draws
            .iter()
            .map(|draws| draws.means().collect())
            .collect(),
    };
    let all: Vec<_> = (0..tree.means.len()).collect();
    let at_stake = all.iter().map(|&at| tree.reward(&[at])).sum::<f64>() - tree.reward(&all);
    let mut leaves = vec![Leaf {
        conditions: Vec::new(),
        members: all,
    }];
    while leaves.len() < MAX_SEGMENTS {
        let splits = leaves.iter().enumerate().filter_map(|(at, leaf)| {
            Some((at, tree.split(leaf, leaves.len() + 3 <= MAX_SEGMENTS)?))
        });
        match splits.max_by(|a, b| a.1.0.total_cmp(&b.1.0)) {
            Some((at, (gain, children))) if gain > LEAST_GAIN * at_stake => {
                drop(leaves.splice(at..=at, children))
            }
            _ => break,
        }
    }
    leaves.sort_by_key(|leaf| std::cmp::Reverse(leaf.members.len()));
    leaves.iter().map(|leaf| tree.describe(leaf)).collect()
}
