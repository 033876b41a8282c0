//! Which arms lead under each draw, and so the exact share of the pool that each arm wins.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rand::RngExt;

use super::groups::Groups;
use super::scores::{LANES, Scores};
use crate::error::{Result, ensure};
use crate::random::Stream;

/// Up to this many arms the scores stay in the cache, so reading them twice is cheap.
const CACHED_ARMS: usize = 2048;

pub(super) const UNRANKABLE: &str =
    "the arms cannot be ranked, because some feature is too large to score";

type Lanes = [f32; LANES];

/// A bit for each lane in which `scores` reaches `cutoffs`.
#[inline(always)]
pub(super) fn reaching<S: Simd>(simd: S, scores: &Lanes, cutoffs: &Lanes) -> u64 {
    let mut bits = 0;
    for at in [0, 16, 32, 48] {
        let scores = f32x16::from_slice(simd, &scores[at..at + 16]);
        let cutoffs = f32x16::from_slice(simd, &cutoffs[at..at + 16]);
        bits |= scores.simd_ge(cutoffs).to_bitmask() << at;
    }
    bits
}

/// Lets `scores` into the `best`, but no higher than `above`.
#[inline(always)]
fn raise<S: Simd>(simd: S, best: &mut Lanes, scores: &Lanes, above: Option<&Lanes>) {
    for at in [0, 16, 32, 48] {
        let mut new = f32x16::from_slice(simd, &scores[at..at + 16]);
        if let Some(above) = above {
            new = new.min(f32x16::from_slice(simd, &above[at..at + 16]));
        }
        let best = &mut best[at..at + 16];
        new.max(f32x16::from_slice(simd, best)).store_slice(best);
    }
}

/// A bit for each lane of a block that holds a draw.
#[inline(always)]
fn used_lanes(draws: usize, block: usize) -> u64 {
    u64::MAX >> LANES.saturating_sub(draws - block * LANES)
}

/// The share of the draws under which each arm is first. Tied arms share a draw.
#[inline]
pub(super) fn first_chances(level: Level, scores: &Scores) -> Result<Vec<f64>> {
    if scores.arms <= CACHED_ARMS {
        let mut chances = vec![0.0; scores.arms];
        if dispatch!(level, simd => count_wins(simd, scores, &mut chances)) {
            return Ok(chances);
        }
    }
    Ok(Leaders::new(level, scores, 1)?.chances().swap_remove(0))
}

/// Says whether every draw had just one winner. If not, the chances are of no use.
#[inline(always)]
fn count_wins<S: Simd>(simd: S, scores: &Scores, chances: &mut [f64]) -> bool {
    let (rows, blocks) = (scores.values().as_chunks().0, scores.stride() / LANES);
    for block in 0..blocks {
        let mut best = [f32::NEG_INFINITY; LANES];
        for arm in rows.chunks_exact(blocks) {
            raise(simd, &mut best, &arm[block], None);
        }
        let (used, mut won, mut wins) = (used_lanes(scores.draws, block), 0, 0);
        for (arm, chance) in rows.chunks_exact(blocks).zip(&mut *chances) {
            let leads = reaching(simd, &arm[block], &best) & used;
            won |= leads;
            wins += leads.count_ones();
            *chance += f64::from(leads.count_ones());
        }
        if won != used || wins != used.count_ones() {
            return false;
        }
    }
    for chance in chances {
        *chance /= scores.draws as f64;
    }
    true
}

/// One place, by probabilities that add up to 1. Rounding never picks one that has none.
#[inline]
pub fn sample(probabilities: &[f64], rng: &mut Stream) -> usize {
    let last = || probabilities.iter().rposition(|&p| p > 0.0);
    sample_or_none(probabilities, rng)
        .or_else(last)
        .unwrap_or(0)
}

/// One place by its probability, or none with the probability that is left.
#[inline]
pub(super) fn sample_or_none(probabilities: &[f64], rng: &mut Stream) -> Option<usize> {
    let mut left: f64 = rng.random();
    probabilities.iter().position(|probability| {
        left -= probability;
        left < 0.0
    })
}

/// Each slot's probability given the slots above it, where a ranking comes from one of several
/// sources that have these `weights`. `chance(source, slot)` is that probability for one source.
pub(super) fn conditionals(
    mut weights: Vec<f64>,
    slots: usize,
    chance: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let given_above = |slot| {
        // By Bayes' rule the weights are now those given the slots above.
        let before: f64 = weights.iter().sum();
        for (source, weight) in weights.iter_mut().enumerate() {
            if *weight > 0.0 {
                *weight *= chance(source, slot) / before;
            }
        }
        weights.iter().sum::<f64>().min(1.0)
    };
    (0..slots).map(given_above).collect()
}

#[derive(Clone, Copy, Default)]
pub(super) struct Leader {
    draw: u32,
    arm: u32,
    score: f32,
}

impl Leader {
    pub fn arm(&self) -> usize {
        self.arm as usize
    }
}

/// The arms that each draw puts in the first slots, with all that tie for the last.
pub(super) struct Leaders {
    /// Draw after draw, and within each the best first.
    ranked: Vec<Leader>,
    /// Where each draw's leaders start, and then where the last one's end.
    starts: Vec<usize>,
    arms: usize,
    slots: usize,
}

#[inline(always)]
fn find_leaders<S: Simd>(simd: S, scores: &Scores, slots: usize) -> Vec<Leader> {
    let (rows, blocks) = (scores.values().as_chunks().0, scores.stride() / LANES);
    let mut found = Vec::with_capacity(slots * scores.draws);
    let (mut best, mut contenders) = (vec![[0.0; LANES]; slots], Vec::new());
    for block in 0..blocks {
        let used = used_lanes(scores.draws, block);
        best.fill([f32::NEG_INFINITY; LANES]);
        contenders.clear();
        // Among many arms, few beat the last slot so far in any lane, and only they are read again.
        for (arm, row) in rows.chunks_exact(blocks).enumerate() {
            if reaching(simd, &row[block], &best[slots - 1]) & used != 0 {
                contenders.push(arm);
                for slot in (0..slots).rev() {
                    let (above, here) = best.split_at_mut(slot);
                    raise(simd, &mut here[0], &row[block], above.last());
                }
            }
        }
        for &arm in &contenders {
            let row = &rows[arm * blocks + block];
            let mut leads = reaching(simd, row, &best[slots - 1]) & used;
            while leads != 0 {
                let lane = leads.trailing_zeros() as usize;
                found.push(Leader {
                    draw: (block * LANES + lane) as u32,
                    arm: arm as u32,
                    score: row[lane],
                });
                leads &= leads - 1;
            }
        }
    }
    found
}

impl Leaders {
    pub fn new(level: Level, scores: &Scores, slots: usize) -> Result<Self> {
        let found = dispatch!(level, simd => find_leaders(simd, scores, slots));
        let mut starts = vec![0; scores.draws + 1];
        for leader in &found {
            starts[leader.draw as usize] += 1;
        }
        ensure!(
            starts[..scores.draws].iter().all(|&count| count >= slots),
            Invalid,
            "{UNRANKABLE}"
        );
        (0..scores.draws).for_each(|draw| starts[draw + 1] += starts[draw]);
        let mut ranked = vec![Leader::default(); found.len()];
        for leader in found.into_iter().rev() {
            let start = &mut starts[leader.draw as usize];
            *start -= 1;
            ranked[*start] = leader;
        }
        for range in starts.windows(2).filter(|range| range[1] - range[0] > 1) {
            ranked[range[0]..range[1]].sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        Ok(Self {
            ranked,
            starts,
            arms: scores.arms,
            slots,
        })
    }

    /// From each draw's ranking in turn, with no ties.
    pub fn in_order(rankings: &[u32], arms: usize, slots: usize) -> Result<Self> {
        let are_arms = rankings.iter().all(|&arm| (arm as usize) < arms);
        ensure!(are_arms, Invalid, "{UNRANKABLE}");
        let leader = |(at, &arm): (usize, &u32)| Leader {
            draw: (at / slots) as u32,
            arm,
            score: -((at % slots) as f32),
        };
        Ok(Self {
            ranked: rankings.iter().enumerate().map(leader).collect(),
            starts: (0..=rankings.len()).step_by(slots).collect(),
            arms,
            slots,
        })
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn draws(&self) -> usize {
        self.starts.len() - 1
    }

    /// One draw's leaders, best first. Tied arms come in the order offered.
    pub fn under(&self, draw: usize) -> &[Leader] {
        &self.ranked[self.starts[draw]..self.starts[draw + 1]]
    }

    /// The same in groups that tie.
    pub fn ties(&self, draw: usize) -> impl Iterator<Item = &[Leader]> {
        self.under(draw).chunk_by(|a, b| a.score == b.score)
    }

    /// The group of ties that shares a slot, and the first slot that it shares.
    pub fn tie_at(&self, draw: usize, slot: usize) -> (usize, &[Leader]) {
        let leaders = self.under(draw);
        let score = leaders[slot].score;
        let first = leaders.partition_point(|leader| leader.score > score);
        let end = leaders.partition_point(|leader| leader.score >= score);
        (first, &leaders[first..end])
    }

    /// The share of the draws under which each arm gets each slot. Tied arms share their slots.
    pub fn chances(&self) -> Vec<Vec<f64>> {
        // Memory that is asked for as zeros costs nothing until it is written.
        let mut chances: Vec<_> = (0..self.slots).map(|_| vec![0.0; self.arms]).collect();
        for draw in 0..self.draws() {
            let mut first = 0;
            for tied in self.ties(draw) {
                let share = ((tied.len() * self.draws()) as f64).recip();
                for slot in chances.iter_mut().skip(first).take(tied.len()) {
                    for arm in tied.iter().map(Leader::arm) {
                        slot[arm] = f64::min(slot[arm] + share, 1.0);
                    }
                }
                first += tied.len();
            }
        }
        chances
    }

    /// Changes the last slot's [`chances`](Self::chances), given that each arm is offered that slot
    /// with the probability of its floor, and takes it unless its group has a higher one.
    pub fn raise_last(&self, chances: &mut [Vec<f64>], floors: &[f64], groups: &Groups) {
        let Some((last, higher)) = chances.split_last_mut() else {
            return;
        };
        last.fill(0.0);
        for slot in &*higher {
            (0..self.arms).for_each(|arm| last[arm] += slot[arm]);
        }
        let is_above = groups.pooled(last);
        (0..self.arms).for_each(|arm| last[arm] = floors[arm] * (1.0 - is_above[arm]));
        let (unoffered, floors) = (1.0 - floors.iter().sum::<f64>(), groups.pooled(floors));
        for draw in 0..self.draws() {
            // The draw's own arm keeps the slot if no arm is offered it, or one from above is.
            let (mut first, mut above) = (0, 0.0);
            for tied in self.ties(draw) {
                let theirs: f64 = tied.iter().map(|arm| floors[arm.arm()]).sum();
                if first + tied.len() >= self.slots {
                    let risen = (self.slots - 1 - first) as f64 / (tied.len() - 1).max(1) as f64;
                    for arm in tied.iter().map(Leader::arm) {
                        let kept = unoffered + above + risen * (theirs - floors[arm]);
                        last[arm] += kept / (tied.len() * self.draws()) as f64;
                    }
                    break;
                }
                (first, above) = (first + tied.len(), above + theirs);
            }
        }
        last.iter_mut()
            .for_each(|chance| *chance = chance.clamp(0.0, 1.0));
    }
}
