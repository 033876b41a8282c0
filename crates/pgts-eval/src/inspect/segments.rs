//! Groups of visitors that want different arms: a small decision tree on the model's predictions.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::beliefs::{Beliefs, argmax};
use super::group::{Figure, Group};
use super::grouping::{Grouping, Kind};
use crate::{Rate, Result};

const MAX_SEGMENTS: usize = 8;
const CATEGORIES: usize = 250;
/// Numbers are cut at this many even quantiles, and at the ends for small groups.
const QUANTILES: u8 = 64;
const TAILS: [f64; 4] = [0.002, 0.006, 0.994, 0.998];
/// The share of draws under which a split must earn more.
const LEAST_CONFIDENCE: f64 = 0.9;
/// A split must earn this share of all that choosing by context does. Smaller ones fit the noise.
const LEAST_GAIN: f64 = 0.04;
/// A category joins others in a segment if it gains at least this share of what they typically do.
const LEAST_LIKENESS: f64 = 0.25;
/// Features that matter only together gain nothing from one split. So two at once are tried among
/// this many groupings, on this many visitors, and are taken if they earn this many times what one does.
const PAIRED_GROUPINGS: usize = 3;
const PAIRED_VISITORS: usize = 2_000;
const PAIRED_GAIN: f64 = 3.0;

/// Visitors who can be described in a few words, and the arm that is best for them together.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Segment {
    /// Such as `device = ios and age ≤ 35`, or `everybody`.
    pub description: String,
    /// Its share of the visitors.
    pub share: f64,
    /// Its best arm.
    pub arm: String,
    /// That arm's expected reward there.
    pub value: f64,
    /// The share of its visitors for whom that arm is also the best one by one.
    pub agreement: f64,
    /// Its second best arm.
    pub runner_up: String,
    /// The best arm's lead over that one.
    pub gain: Rate,
    /// The best arm's lead over the control, if one was named.
    pub over_control: Option<Rate>,
    /// The mean of each metric under its best arm, if the bandit has metrics.
    pub metrics: BTreeMap<String, f64>,
    /// The features that its description names.
    #[serde(skip)]
    pub(super) features: Vec<String>,
}

#[derive(Clone)]
struct Leaf {
    /// For some groupings, the levels that its members may have.
    conditions: IndexMap<usize, Vec<bool>>,
    members: Vec<usize>,
}

/// A grouping, and the levels that go to the first side.
type Cut = (usize, Vec<bool>);

struct Tree<'a> {
    beliefs: &'a Beliefs<'a>,
    groupings: Vec<Grouping<'a>>,
}

fn highest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::NEG_INFINITY, f64::max)
}

fn add(sums: &mut [f64], factor: f64, more: &[f64]) {
    sums.iter_mut()
        .zip(more)
        .for_each(|(sum, more)| *sum += factor * more);
}

/// The first of the options that gain most.
fn most_gainful<T>(options: impl Iterator<Item = (f64, T)>) -> Option<(f64, T)> {
    options.min_by(|a, b| b.0.total_cmp(&a.0))
}

impl Tree<'_> {
    /// What each arm would earn from these members, for each visitor of all.
    fn totals(&self, members: &[usize]) -> Vec<f64> {
        let mut totals = vec![0.0; self.beliefs.arms.len()];
        for &at in self.beliefs.sorted(members).0 {
            add(
                &mut totals,
                self.beliefs.visitors[at].share,
                &self.beliefs.means[at],
            );
        }
        totals
    }

    fn reward(&self, members: &[usize]) -> f64 {
        highest(self.totals(members).into_iter())
    }

    /// What choosing for each of these visitors earns over their best single arm.
    fn at_stake(&self, members: &[usize]) -> f64 {
        let each = self.beliefs.sorted(members).0.chunks(1);
        each.map(|one| self.reward(one)).sum::<f64>() - self.reward(members)
    }

    /// The levels of one grouping that are best split off from the rest, and what that gains.
    fn cut(&self, grouping: &Grouping<'_>, members: &[usize]) -> Option<(f64, Vec<bool>)> {
        let (levels, arms) = (grouping.levels.len(), self.beliefs.arms.len());
        let (mut sums, mut shares) = (vec![vec![0.0; arms]; levels], vec![0.0; levels]);
        for &at in self.beliefs.sorted(members).0 {
            let (level, share) = (
                usize::from(grouping.codes[at]?),
                self.beliefs.visitors[at].share,
            );
            add(&mut sums[level], share, &self.beliefs.means[at]);
            shares[level] += share;
        }
        let mut totals = vec![0.0; arms];
        sums.iter().for_each(|level| add(&mut totals, 1.0, level));
        let usual = argmax(totals.iter().copied());
        let gain = |side: &[f64]| {
            let rest = totals.iter().zip(side).map(|(total, side)| total - side);
            highest(side.iter().copied()) + highest(rest) - totals[usual]
        };
        let Kind::Numbers { bounds, .. } = &grouping.kind else {
            // For each rival, the categories in which it clearly beats the usual arm.
            let for_rival = |rival: usize| {
                let leads = sums
                    .iter()
                    .map(|level| (level[rival] - level[usual]).max(0.0));
                let leads = leads
                    .zip(&shares)
                    .map(|(lead, share)| (lead, lead / share.max(f64::MIN_POSITIVE)));
                let typical = leads.clone().map(|(lead, each)| lead * each).sum::<f64>()
                    / leads.clone().map(|(lead, _)| lead).sum::<f64>();
                let joins = |each: f64| each >= LEAST_LIKENESS * typical;
                let gain = leads
                    .clone()
                    .filter(|lead| joins(lead.1))
                    .map(|lead| lead.0)
                    .sum();
                (gain, leads.map(|lead| joins(lead.1)).collect())
            };
            return most_gainful((0..arms).map(for_rival));
        };
        // The lowest numbers, with or without the visitors who have none.
        let (mut options, absent) = (Vec::new(), bounds.len() + 1);
        for has_absent in [false, true].into_iter().take(1 + levels - absent) {
            let mut side = if has_absent {
                sums[absent].clone()
            } else {
                vec![0.0; arms]
            };
            for (last, level) in sums[..absent].iter().enumerate() {
                add(&mut side, 1.0, level);
                options.push((gain(&side), (last, has_absent)));
            }
        }
        let (gain, (last, has_absent)) = most_gainful(options.into_iter())?;
        Some((
            gain,
            (0..levels)
                .map(|at| at <= last || (at == absent && has_absent))
                .collect(),
        ))
    }

    /// The best cut by any of the first `groupings`, if it gains more than `least`.
    fn best_cut(&self, members: &[usize], groupings: usize, least: f64) -> Option<(f64, Cut)> {
        let cuts = self
            .groupings
            .iter()
            .take(groupings)
            .enumerate()
            .filter_map(|(at, grouping)| {
                let (gain, taken) = self.cut(grouping, members)?;
                Some((gain, (at, taken)))
            });
        most_gainful(cuts).filter(|cut| cut.0 > least)
    }

    /// Both sides of a cut, unless one has no visitor.
    fn halves(&self, leaf: &Leaf, (at, taken): &Cut) -> Option<[Leaf; 2]> {
        let halves = [true, false].map(|side| {
            let mut conditions = leaf.conditions.clone();
            let allowed = conditions
                .entry(*at)
                .or_insert_with(|| vec![true; taken.len()]);
            allowed
                .iter_mut()
                .zip(taken)
                .for_each(|(allowed, &taken)| *allowed &= taken == side);
            let members = self.groupings[*at].among(&leaf.members, allowed);
            Leaf {
                conditions,
                members,
            }
        });
        let has_visitor = |half: &Leaf| !self.beliefs.sorted(&half.members).0.is_empty();
        halves.iter().all(has_visitor).then_some(halves)
    }

    /// Splits by this cut, and then each half by its best one, where that gains more than `least`.
    fn quarters(&self, leaf: &Leaf, first: &Cut, least: f64) -> Option<(f64, Vec<Leaf>)> {
        let again = |half: Leaf| {
            let cut = self.best_cut(&half.members, PAIRED_GROUPINGS, least);
            cut.and_then(|cut| self.halves(&half, &cut.1))
                .map_or(vec![half], Vec::from)
        };
        let children: Vec<_> = self
            .halves(leaf, first)?
            .into_iter()
            .flat_map(again)
            .collect();
        let after: f64 = children
            .iter()
            .map(|child| self.reward(&child.members))
            .sum();
        Some((after - self.reward(&leaf.members), children))
    }

    /// The first cut of the two that together gain most.
    fn first_of_two(&self, leaf: &Leaf) -> Option<Cut> {
        let visitors = self.beliefs.sorted(&leaf.members).0;
        // An odd step does not fall in with rows that alternate.
        let some = visitors
            .iter()
            .step_by(visitors.len().div_ceil(PAIRED_VISITORS) | 1);
        let some = Leaf {
            conditions: IndexMap::new(),
            members: some.copied().collect(),
        };
        let firsts = self
            .groupings
            .iter()
            .take(PAIRED_GROUPINGS)
            .enumerate()
            .flat_map(|(at, grouping)| {
                let levels = grouping.levels.len();
                (0..levels.min(QUANTILES.into())).map(move |level| match grouping.kind {
                    Kind::Numbers { .. } => (at, (0..levels).map(|other| other <= level).collect()),
                    _ => (at, grouping.only(level)),
                })
            });
        let tried = firsts.filter_map(|first| Some((self.quarters(&some, &first, 0.0)?.0, first)));
        most_gainful(tried).map(|best| best.1)
    }

    /// The best split, if it is credible and gains more than `least`, and what it gains.
    fn split(&self, leaf: &Leaf, has_room_for_four: bool, least: f64) -> Option<(f64, Vec<Leaf>)> {
        let once = self.best_cut(&leaf.members, usize::MAX, least);
        let once = once.and_then(|(gain, cut)| Some((gain, self.halves(leaf, &cut)?.into())));
        let needed = once.as_ref().map_or(least, |once| PAIRED_GAIN * once.0);
        let twice = (has_room_for_four && self.at_stake(&leaf.members) > needed)
            .then(|| self.quarters(leaf, &self.first_of_two(leaf)?, least));
        let best = twice.flatten().filter(|twice| twice.0 > needed).or(once)?;
        let gains = self
            .gain(&best.1, argmax(self.totals(&leaf.members)))?
            .draws;
        let gainful = gains.iter().filter(|&&gain| gain > 0.0).count();
        (gainful as f64 >= LEAST_CONFIDENCE * gains.len() as f64).then_some(best)
    }

    /// What giving each leaf its best arm earns over giving this arm to all of them.
    fn gain(&self, leaves: &[Leaf], arm: usize) -> Option<Figure> {
        let groups = leaves
            .iter()
            .map(|leaf| Group::of(self.beliefs, &leaf.members));
        groups
            .map(|group| group.lead(group.best(), arm).times(group.share))
            .reduce(Figure::plus)
    }

    fn describe(&self, leaf: &Leaf, control: Option<usize>) -> Result<Segment> {
        let group = Group::of(self.beliefs, &leaf.members);
        let (best, second) = (group.best(), group.runner_up());
        let conditions = leaf
            .conditions
            .iter()
            .map(|(&at, taken)| (&self.groupings[at], taken));
        let words: Vec<_> = conditions
            .clone()
            .map(|(grouping, taken)| grouping.describe(taken))
            .collect();
        let features: IndexSet<_> = conditions.map(|(grouping, _)| grouping.feature).collect();
        Ok(Segment {
            description: if words.is_empty() {
                "everybody".into()
            } else {
                words.join(" and ")
            },
            share: group.share,
            arm: self.beliefs.id(best),
            value: group.reward(best).value,
            agreement: self.beliefs.wins(&leaf.members)[best],
            runner_up: self.beliefs.id(second),
            gain: group.lead(best, second).summary(),
            over_control: control.map(|control| group.lead(best, control).summary()),
            metrics: self.beliefs.metrics(&leaf.members)?.swap_remove(best),
            features: features.into_iter().map(String::from).collect(),
        })
    }
}

/// Splits on these features while that pays. It gives the segments, the largest first, and what
/// following them earns over the control or else over the best single arm.
pub(super) fn segments<'a>(
    beliefs: &'a Beliefs<'a>,
    features: &[&'a str],
    control: Option<usize>,
) -> Result<(Vec<Segment>, Option<Rate>)> {
    let even = (1..QUANTILES).map(|nth| f64::from(nth) / f64::from(QUANTILES));
    let quantiles: Vec<_> = even.chain(TAILS).collect();
    let groupings = features
        .iter()
        .flat_map(|feature| Grouping::of(beliefs, feature, &quantiles, CATEGORIES));
    let tree = Tree {
        beliefs,
        groupings: groupings.collect(),
    };
    let root = Leaf {
        conditions: IndexMap::new(),
        members: beliefs.everybody(),
    };
    let (least, single) = (
        LEAST_GAIN * tree.at_stake(&root.members),
        argmax(tree.totals(&root.members)),
    );
    // Each leaf with its best split. The one that gains most is made first.
    let mut leaves = vec![(tree.split(&root, true, least), root)];
    loop {
        let room = MAX_SEGMENTS + 1 - leaves.len();
        let splits = leaves.iter().enumerate().filter_map(|(at, (split, _))| {
            split
                .as_ref()
                .filter(|split| split.1.len() <= room)
                .map(|split| (split.0, at))
        });
        let Some((_, children)) = most_gainful(splits).and_then(|(_, at)| leaves.remove(at).0)
        else {
            break;
        };
        let has_room_for_four = room >= children.len() + 3;
        leaves.extend(
            children
                .into_iter()
                .map(|child| (tree.split(&child, has_room_for_four, least), child)),
        );
    }
    let leaves: Vec<_> = leaves.into_iter().map(|(_, leaf)| leaf).collect();
    let segments = leaves.iter().map(|leaf| tree.describe(leaf, control));
    let mut segments = segments.collect::<Result<Vec<_>>>()?;
    segments.sort_by(|a, b| b.share.total_cmp(&a.share));
    let against = control.or((leaves.len() > 1).then_some(single));
    let gain = against.and_then(|arm| tree.gain(&leaves, arm));
    Ok((segments, gain.map(Figure::summary)))
}
