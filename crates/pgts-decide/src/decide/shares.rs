//! Probabilities that respect each arm's least and greatest share.
//!
//! Probability is poured out over time, as in the serial rule of Bogomolnaia and Moulin (2001).
//! Each draw pours into its best arm that is not yet full, so what exceeds a greatest share goes to
//! that draw's runner-up. Pouring stops when just enough is left to top up the least shares.

use fearless_simd::Level;
use rand::RngExt;

use super::bounds::Bounds;
use super::groups::Groups;
use super::ranking::{Leaders, conditionals, first_chances};
use super::scores::Scores;
use super::{sample, twins};
use crate::error::Result;
use crate::random::Stream;

/// Each time that arms fill up, all are ranked again. After so many times, what is left to pour
/// goes to the arms in proportion to their room.
const MOST_ROUNDS: usize = 128;

struct Pouring<'a> {
    bounds: &'a [Bounds],
    poured: Vec<f64>,
}

impl Pouring<'_> {
    fn room(&self, arm: usize) -> f64 {
        self.bounds[arm].1 - self.poured[arm]
    }

    fn is_open(&self, arm: usize) -> bool {
        self.room(arm) > 0.0
    }

    /// What would be left after pouring for `time` and topping up, and how fast that is falling.
    fn left_after(&self, rates: &[f64], time: f64) -> (f64, f64) {
        let arms = self.poured.iter().zip(rates).zip(self.bounds);
        arms.fold(
            (1.0, 0.0),
            |(left, speed), ((poured, rate), bounds)| match poured + rate * time {
                level if level > bounds.0 => (left - level, speed + rate),
                _ => (left - bounds.0, speed),
            },
        )
    }

    /// Pours at these rates until an arm is full, `longest` has passed, or nothing is left.
    /// Returns for how long, or `None` if nothing is left.
    fn pour(&mut self, rates: &[f64], longest: f64) -> Option<f64> {
        let filling = (0..rates.len()).filter(|&arm| rates[arm] > 0.0);
        let mut time = filling.fold(longest, |time, arm| time.min(self.room(arm) / rates[arm]));
        let (mut left, mut speed) = self.left_after(rates, time);
        let is_last = left <= 1e-12;
        // What is left is concave and piecewise linear, so Newton's method ends on its root.
        for _ in 0..=rates.len() {
            if left >= -1e-14 || speed == 0.0 || time == 0.0 {
                break;
            }
            time = (time + left / speed).max(0.0);
            (left, speed) = self.left_after(rates, time);
        }
        for ((poured, rate), &(_, most)) in self.poured.iter_mut().zip(rates).zip(self.bounds) {
            *poured += rate * time;
            if *poured >= most * (1.0 - 1e-12) {
                *poured = most;
            }
        }
        (!is_last).then_some(time)
    }
}

/// Each arm's probability of the first slot. The floor is poured first, evenly, and then the
/// `fading` floors. It bars full arms in `scores`. The bounds must have passed [`check_shares`].
pub(super) fn bounded_chances(
    level: Level,
    scores: &mut Scores,
    bounds: &[Bounds],
    mut floor: f64,
    fading: Option<Vec<f64>>,
) -> Result<Vec<f64>> {
    let mut fading = fading.map(|floors| (floors, 1.0 - floor));
    let arms = 0..bounds.len();
    let mut pouring = Pouring {
        bounds,
        poured: vec![0.0; bounds.len()],
    };
    for round in 0..=MOST_ROUNDS {
        let open = arms.clone().filter(|&arm| pouring.is_open(arm)).count();
        if open == 0 {
            break;
        }
        let (rates, longest) = if round == MOST_ROUNDS {
            (arms.clone().map(|arm| pouring.room(arm)).collect(), 1.0)
        } else if floor > 0.0 {
            let even = |arm| f64::from(pouring.is_open(arm)) / open as f64;
            (arms.clone().map(even).collect(), floor)
        } else if let Some((floors, share)) = fading.take() {
            let room = |arm: usize| (share * floors[arm]).min(pouring.room(arm)).max(0.0);
            (arms.clone().map(room).collect(), 1.0)
        } else {
            let full = arms.clone().filter(|&arm| !pouring.is_open(arm));
            full.for_each(|arm| scores.bar(arm));
            let mut chances = first_chances(level, scores)?;
            twins::level(&scores.twins, &mut chances, |arm| pouring.is_open(arm));
            (chances, 1.0)
        };
        match pouring.pour(&rates, longest) {
            Some(time) => floor -= time,
            None => break,
        }
    }
    let topped_up = pouring.poured.iter().zip(bounds);
    Ok(topped_up.map(|(poured, arm)| poured.max(arm.0)).collect())
}

/// Rankings of several slots whose first has the probabilities `first`.
///
/// Each starts from one draw's ranking or, for the floor, a run of arms from a random one on. An arm
/// that leads too often then gives way to one that leads too seldom. If the newcomer's group had a
/// slot, the old leader takes that one.
pub(super) struct BoundedRankings<'a> {
    leaders: &'a Leaders,
    groups: &'a Groups,
    first: Vec<f64>,
    /// The probability of each start: the draws, and then the runs.
    weights: Vec<f64>,
    /// For each arm, the chance that it gives way when it leads, and that it is the one to step in.
    gives_way: Vec<f64>,
    steps_in: Vec<f64>,
}

impl<'a> BoundedRankings<'a> {
    pub fn new(leaders: &'a Leaders, groups: &'a Groups, first: Vec<f64>, floor: f64) -> Self {
        let (arms, draws, runs) = (0..first.len(), leaders.draws(), groups.members.len());
        let mut weights = vec![(1.0 - floor) / draws as f64; draws];
        if floor > 0.0 {
            weights.resize(draws + runs, floor / runs as f64);
        }
        let mut rankings = Self {
            leaders,
            groups,
            first,
            weights,
            gives_way: Vec::new(),
            steps_in: Vec::new(),
        };
        let (first, mut leads) = (&rankings.first, vec![0.0; arms.len()]);
        for (start, weight) in rankings.weights.iter().enumerate() {
            leads[rankings.arm_at(start, 0)] += weight;
        }
        let lack = |arm: usize| f64::max(first[arm] - leads[arm], 0.0);
        let lacking: f64 = arms.clone().map(lack).sum();
        let gives_way = |arm: usize| match first[arm] < leads[arm] && lacking > 0.0 {
            true => 1.0 - first[arm] / leads[arm],
            false => 0.0,
        };
        rankings.gives_way = arms.clone().map(gives_way).collect();
        rankings.steps_in = (arms.map(|arm| lack(arm) / lacking.max(f64::MIN_POSITIVE))).collect();
        rankings
    }

    fn arm_at(&self, start: usize, slot: usize) -> usize {
        match start.checked_sub(self.leaders.draws()) {
            None => self.leaders.under(start)[slot].arm(),
            Some(place) => self.groups.run(place, slot),
        }
    }

    /// The same once `first` has the first slot.
    fn arm_below(&self, first: usize, start: usize, slot: usize) -> usize {
        match self.arm_at(start, slot) {
            _ if slot == 0 => first,
            arm if self.groups.clashes(arm, &[first]) => self.arm_at(start, 0),
            arm => arm,
        }
    }

    pub fn sample(&self, rng: &mut Stream) -> Vec<usize> {
        let start = sample(&self.weights, rng);
        let mut first = self.arm_at(start, 0);
        if rng.random_bool(self.gives_way[first]) {
            first = sample(&self.steps_in, rng);
        }
        let slots = 0..self.leaders.slots();
        slots
            .map(|slot| self.arm_below(first, start, slot))
            .collect()
    }

    /// Every arm's probability of each slot.
    pub fn chances(&self) -> Vec<Vec<f64>> {
        let displaced = self.groups.pooled(&self.steps_in);
        let later = |slot| {
            let mut chances = vec![0.0; self.first.len()];
            for (start, weight) in self.weights.iter().enumerate() {
                let (leader, here) = (self.arm_at(start, 0), self.arm_at(start, slot));
                let swapped = weight * self.gives_way[leader] * displaced[here].min(1.0);
                chances[here] = f64::min(chances[here] + (weight - swapped), 1.0);
                chances[leader] = f64::min(chances[leader] + swapped, 1.0);
            }
            chances
        };
        let later = (1..self.leaders.slots()).map(later);
        [self.first.clone()].into_iter().chain(later).collect()
    }

    pub fn conditionals(&self, served: &[usize]) -> Vec<f64> {
        conditionals(self.weights.clone(), served.len(), |start, slot| {
            if slot > 0 {
                return f64::from(self.arm_below(served[0], start, slot) == served[slot]);
            }
            let leader = self.arm_at(start, 0);
            let gives_way = self.gives_way[leader];
            gives_way * self.steps_in[served[0]]
                + (1.0 - gives_way) * f64::from(leader == served[0])
        })
    }
}
