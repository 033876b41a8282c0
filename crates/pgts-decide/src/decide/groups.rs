//! The hard rule of a ranking: arms are put in groups, and no two slots share a group.

use rand::RngExt;
use rand::seq::index;

use super::{Request, Row};
use crate::error::{Error, Result};
use crate::model::Table;
use crate::random::Stream;
use crate::schema::{Arm, Value, key};

/// The group of an arm that is not eligible.
const NONE: u32 = u32::MAX;

/// The eligible arms, grouped by the request's `distinct` feature. An arm without it is alone.
#[derive(Debug)]
pub(super) struct Groups {
    of: Vec<u32>,
    /// Group after group.
    pub members: Vec<u32>,
    /// Where each group's members start, and then where the last one's end.
    starts: Vec<u32>,
}

/// A key for the arm's value of the feature `name`, if it has one.
fn kind_of(arm: &Arm, name: &str) -> Result<Option<u64>> {
    Ok(match arm.features.get(name) {
        None | Some(Value::Absent) => None,
        // Empty text is what a form or a spreadsheet has for no value.
        Some(Value::Category(text)) => (!text.is_empty()).then(|| key(text)),
        Some(&Value::Boolean(flag)) => Some(flag.into()),
        Some(Value::Number(code)) => Some(!(code + 0.0).to_bits()),
        Some(_) => {
            return Err(Error::Invalid(format!(
                "`distinct` needs one value for each arm, but feature {name:?} of arm {:?} is a list",
                arm.id
            )));
        }
    })
}

/// Whether no two of the `arms` that have these ids share a value of the feature `name`.
pub fn are_distinct<'a>(arms: &[Arm], name: &str, ids: impl Iterator<Item = &'a str>) -> bool {
    let kind = |id| kind_of(arms.iter().find(|arm| arm.id() == id)?, name).ok()?;
    let mut seen = Table::default();
    ids.filter_map(kind)
        .all(|kind| seen.insert(kind, ()).is_none())
}

impl Groups {
    pub fn new(request: &Request, row: &Row) -> Result<Self> {
        let arms = request.arms();
        let (mut of, mut sizes) = (vec![NONE; arms.len()], Vec::with_capacity(arms.len() + 1));
        let mut by_kind = Table::default();
        for arm in (0..arms.len()).filter(|&arm| row.allows(arm)) {
            let kind = match &request.distinct {
                Some(name) => kind_of(&arms[arm], name)?,
                None => None,
            };
            let next = sizes.len() as u32;
            of[arm] = kind.map_or(next, |kind| *by_kind.entry(kind).or_insert(next));
            sizes.extend((of[arm] == next).then_some(0));
            sizes[of[arm] as usize] += 1;
        }
        // Each start begins at its group's end, and moves back as the members are placed.
        let (mut starts, mut count) = (sizes, 0);
        starts.push(0);
        for start in &mut starts {
            count += *start;
            *start = count;
        }
        let mut members = vec![0; count as usize];
        for arm in (0..arms.len()).rev().filter(|&arm| of[arm] != NONE) {
            let start = &mut starts[of[arm] as usize];
            *start -= 1;
            members[*start as usize] = arm as u32;
        }
        Ok(Self {
            of,
            members,
            starts,
        })
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether any group has more than one arm.
    pub fn are_binding(&self) -> bool {
        self.count() < self.members.len()
    }

    /// An arm that is not eligible has none.
    #[inline]
    pub fn of(&self, arm: usize) -> Option<usize> {
        (self.of[arm] != NONE).then_some(self.of[arm] as usize)
    }

    fn arms_of(&self, group: usize) -> &[u32] {
        &self.members[self.starts[group] as usize..self.starts[group + 1] as usize]
    }

    /// Whether one of the arms `above` keeps this one off the page.
    pub fn clashes(&self, arm: usize, above: &[usize]) -> bool {
        above.iter().any(|&other| self.of[other] == self.of[arm])
    }

    /// Each arm's number becomes the sum over its group.
    pub fn pooled(&self, numbers: &[f64]) -> Vec<f64> {
        let mut pooled = numbers.to_vec();
        for group in (0..self.count()).filter(|_| self.are_binding()) {
            let arms = self.arms_of(group).iter().map(|&arm| arm as usize);
            let sum = arms.clone().map(|arm| numbers[arm]).sum();
            arms.for_each(|arm| pooled[arm] = sum);
        }
        pooled
    }

    /// A random page: groups are picked uniformly, and then an arm of each.
    pub fn sample(&self, slots: usize, rng: &mut Stream) -> Vec<usize> {
        let groups = index::sample(rng, self.count(), slots).into_iter();
        let arms = groups.map(|group| self.arms_of(group));
        arms.map(|arms| arms[rng.random_range(0..arms.len())] as usize)
            .collect()
    }

    /// The chance that [`sample`](Self::sample) puts an arm right below these.
    #[inline]
    pub fn chance(&self, arm: usize, above: &[usize]) -> f64 {
        match self.of(arm).filter(|_| !self.clashes(arm, above)) {
            Some(group) => {
                let ways = (self.count() - above.len()) * self.arms_of(group).len();
                (ways as f64).recip()
            }
            None => 0.0,
        }
    }

    /// The arm in a slot of a fixed page that starts with the member at `place`, and goes on with
    /// one arm of each following group.
    pub fn run(&self, place: usize, slot: usize) -> usize {
        let first = self.of[self.members[place] as usize] as usize;
        let arms = self.arms_of((first + slot) % self.count());
        arms[(place - self.starts[first] as usize) % arms.len()] as usize
    }
}
