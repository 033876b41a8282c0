//! The best page under each draw of a block, by coordinate ascent.
//!
//! Factors are first set one after another. Then two that have a grid move together, since a step
//! in one alone often cannot leave a poor pair of options. Where no two grids share a factor, that
//! finds the very best page for a single rate.

use fearless_simd::{Simd, dispatch};
use pgts_simd::single::exp;

use super::effects::{Effects, Grid};
use crate::decide::goal::LARGEST;
use crate::lanes::{LANES, Lanes, Wide, ln_sigmoid};
use crate::schema::Factor;

/// The ascent stops after this many rounds, if it has not settled.
const MOST_ROUNDS: usize = 4;

/// Two factors move together if they have at most this many pairs of options.
const MOST_TOGETHER: usize = 1024;

/// For each lane, the place of an option within its factor.
pub(super) type Choices = [u32; LANES];

/// One reward that counts toward the goal.
pub(super) struct Reward<'a> {
    /// Of the log odds that there is one.
    pub chance: &'a Effects,
    /// For an amount, of minus the log of its size, and the log of the size's unit.
    pub size: Option<(&'a Effects, f32)>,
    pub weight: f32,
}

/// The best so far, in each lane.
struct Best {
    value: Lanes,
    place: Choices,
}

impl Best {
    const NONE: Self = Self {
        value: Lanes([f32::NEG_INFINITY; LANES]),
        place: [0; LANES],
    };

    #[inline(always)]
    fn offer(&mut self, place: usize, value: &Lanes) {
        for lane in 0..LANES {
            let leads = value.0[lane] > self.value.0[lane];
            self.value.0[lane] = if leads {
                value.0[lane]
            } else {
                self.value.0[lane]
            };
            self.place[lane] = if leads {
                place as u32
            } else {
                self.place[lane]
            };
        }
    }
}

pub(super) struct Ascent<'a> {
    factors: &'a [Factor],
    rewards: &'a [Reward<'a>],
    /// Each reward's chance, and then its size if it has one.
    posteriors: Vec<&'a Effects>,
    /// `None` until the factor is first set.
    pub choices: Vec<Option<Choices>>,
    /// For each option, what the page would be worth with it, at its factor's last step. That is
    /// in log odds or log amounts, up to a constant, if one reward counts.
    pub worth: Vec<Lanes>,
    /// If several count, about the most that the best page earns in any of them.
    pub stake: Option<f32>,
}

impl<'a> Ascent<'a> {
    pub fn run(factors: &'a [Factor], rewards: &'a [Reward<'a>]) -> Self {
        let of_reward = |reward: &Reward<'a>| [Some(reward.chance), reward.size.map(|size| size.0)];
        let mut ascent = Self {
            factors,
            rewards,
            posteriors: rewards.iter().flat_map(of_reward).flatten().collect(),
            choices: vec![None; factors.len()],
            worth: rewards[0].chance.options.clone(),
            stake: None,
        };
        dispatch!(pgts_simd::level(), simd => ascent.climb(simd));
        ascent
    }

    /// Whether a page is ranked by one sum, so that factors with no grid do not affect each other.
    fn is_additive(&self) -> bool {
        self.posteriors.len() == 1
    }

    #[inline(always)]
    fn climb<S: Simd>(&mut self, simd: S) {
        let grids = self.posteriors.iter().flat_map(|effects| &effects.grids);
        let mut pairs = Vec::from_iter(grids.map(|grid| grid.factors));
        let is_linked =
            |factor: &usize| !self.is_additive() || pairs.as_flattened().contains(factor);
        let linked = Vec::from_iter((0..self.factors.len()).filter(is_linked));
        pairs.retain(|&[a, b]| {
            self.factors[a].ids.len() * self.factors[b].ids.len() <= MOST_TOGETHER
        });
        for factor in 0..self.factors.len() {
            self.move_one(simd, factor);
        }
        for _ in 0..MOST_ROUNDS {
            let before = self.choices.clone();
            for &pair in &pairs {
                self.move_two(simd, pair);
            }
            for &factor in &linked {
                self.move_one(simd, factor);
            }
            if before == self.choices {
                break;
            }
        }
        if self.rewards.len() > 1 {
            let (mut stake, mut next) = (f32::MIN_POSITIVE, 0);
            for reward in self.rewards {
                let log = self.log_reward(simd, reward, &mut next, &|at| {
                    self.rest(self.posteriors[at], &[])
                });
                stake = stake.max(reward.weight * log.mean().exp());
            }
            self.stake = Some(stake);
        }
    }

    /// The logarithm of a reward's expected size, unweighted. `score` gives each posterior's score,
    /// and `next` moves past this reward's.
    #[inline(always)]
    fn log_reward<S: Simd>(
        &self,
        simd: S,
        reward: &Reward,
        next: &mut usize,
        score: &impl Fn(usize) -> Lanes,
    ) -> Lanes {
        let (mut log, chance) = (Lanes::ZERO, Wide::load(simd, &score(*next)));
        let [a, b, c, d] = chance.0;
        Wide([ln_sigmoid(a), ln_sigmoid(b), ln_sigmoid(c), ln_sigmoid(d)]).store(&mut log);
        *next += 1;
        if let Some((_, log_unit)) = reward.size {
            log = log + log_unit - score(*next);
            *next += 1;
        }
        log
    }

    /// What ranks pages, given each posterior's score: the weighted sum of the rewards or, if there
    /// is only one, its log odds or its logarithm.
    #[inline(always)]
    fn goal<S: Simd>(&self, simd: S, score: impl Fn(usize) -> Lanes) -> Lanes {
        let (mut goal, mut next) = (Lanes::ZERO, 0);
        match self.rewards {
            [only] if only.size.is_none() => return score(0) * only.weight.signum(),
            [only] => return self.log_reward(simd, only, &mut next, &score) * only.weight.signum(),
            _ => {}
        }
        for reward in self.rewards {
            let log = self
                .log_reward(simd, reward, &mut next, &score)
                .clamped(LARGEST);
            let [a, b, c, d] = Wide::load(simd, &log).0;
            Wide([exp(a), exp(b), exp(c), exp(d)]).add_to(reward.weight, &mut goal);
        }
        goal
    }

    /// What a page scores without the `moving` factors. One sum ranks alike without it.
    #[inline(always)]
    fn rest(&self, effects: &Effects, moving: &[usize]) -> Lanes {
        let mut rest = Lanes::ZERO;
        if self.is_additive() {
            return rest;
        }
        let fixed = |factor: usize| {
            self.choices[factor]
                .as_ref()
                .filter(|_| !moving.contains(&factor))
        };
        for (at, factor) in self.factors.iter().enumerate() {
            for (lane, &place) in fixed(at).into_iter().flatten().enumerate() {
                rest.0[lane] += effects.options[factor.start + place as usize].0[lane];
            }
        }
        for grid in &effects.grids {
            if let [Some(first), Some(second)] = grid.factors.map(fixed) {
                for lane in 0..LANES {
                    let cell = grid.cell([first[lane] as usize, second[lane] as usize]);
                    rest.0[lane] += cell.map_or(0.0, |cell| cell.0[lane]);
                }
            }
        }
        rest + effects.base
    }

    /// What each option of a factor adds, by itself and with the factors that are not `moving`.
    #[inline(always)]
    fn gains(&self, effects: &Effects, factor: usize, moving: &[usize]) -> Vec<Lanes> {
        let mut gains = effects.options[self.factors[factor].places()].to_vec();
        for (grid, side) in effects.grids.iter().flat_map(|grid| [(grid, 0), (grid, 1)]) {
            let other = grid.factors[1 - side];
            let is_fixed = grid.factors[side] == factor && !moving.contains(&other);
            let Some(choices) = self.choices[other].as_ref().filter(|_| is_fixed) else {
                continue;
            };
            // Few options of the other factor are chosen in any lane.
            for (place, &theirs) in grid.starts[1 - side].iter().enumerate() {
                let (mut is_chosen, mut is_ever) = (Lanes::ZERO, false);
                for (is_chosen, &choice) in is_chosen.0.iter_mut().zip(choices) {
                    *is_chosen = if choice == place as u32 { 1.0 } else { 0.0 };
                    is_ever |= choice == place as u32;
                }
                let Some(theirs) = theirs.filter(|_| is_ever) else {
                    continue;
                };
                for (gain, ours) in gains.iter_mut().zip(&grid.starts[side]) {
                    if let Some(ours) = ours {
                        *gain += grid.cells[ours + theirs] * is_chosen;
                    }
                }
            }
        }
        gains
    }

    #[inline(always)]
    fn move_one<S: Simd>(&mut self, simd: S, factor: usize) {
        let mut scores = Vec::with_capacity(self.posteriors.len());
        for effects in &self.posteriors {
            scores.push((
                self.rest(effects, &[factor]),
                self.gains(effects, factor, &[]),
            ));
        }
        let mut best = Best::NONE;
        for (place, option) in self.factors[factor].places().enumerate() {
            self.worth[option] = self.goal(
                simd,
                #[inline(always)]
                |at| scores[at].0 + scores[at].1[place],
            );
            best.offer(place, &self.worth[option]);
        }
        self.choices[factor] = Some(best.place);
    }

    #[inline(always)]
    fn move_two<S: Simd>(&mut self, simd: S, pair: [usize; 2]) {
        let mut scores = Vec::with_capacity(self.posteriors.len());
        for effects in &self.posteriors {
            let is_between = |grid: &&Grid| grid.factors.iter().all(|factor| pair.contains(factor));
            scores.push((
                self.rest(effects, &pair),
                self.gains(effects, pair[0], &pair),
                self.gains(effects, pair[1], &pair),
                Vec::from_iter(effects.grids.iter().filter(is_between)),
            ));
        }
        let ([height, width], mut best) = (pair.map(|at| self.factors[at].ids.len()), Best::NONE);
        for (a, b) in (0..height).flat_map(|a| (0..width).map(move |b| (a, b))) {
            let worth = self.goal(
                simd,
                #[inline(always)]
                |at| {
                    let (rest, firsts, seconds, grids) = &scores[at];
                    let mut score = *rest + firsts[a] + seconds[b];
                    for grid in grids {
                        let places = if grid.factors == pair { [a, b] } else { [b, a] };
                        score += *grid.cell(places).unwrap_or(&Lanes::ZERO);
                    }
                    score
                },
            );
            best.offer(a << 16 | b, &worth);
        }
        self.choices[pair[0]] = Some(best.place.map(|place| place >> 16));
        self.choices[pair[1]] = Some(best.place.map(|place| place & 0xffff));
    }
}

impl Grid {
    /// The cell of an option of each factor.
    #[inline(always)]
    fn cell(&self, [a, b]: [usize; 2]) -> Option<&Lanes> {
        Some(&self.cells[self.starts[0][a]? + self.starts[1][b]?])
    }
}
