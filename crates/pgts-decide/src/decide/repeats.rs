//! Filling a ranking slot by slot, where an arm's score depends on the arms above it.
//!
//! The model has one effect for each category of the arms: what an arm loses, or gains, when a
//! higher slot has its value too. Under each draw, every slot goes to the arm that is best given
//! those above. A ranking is thus a function of the draw, and counting draws gives exact chances.
//!
//! A lower slot earns less for the same price. So where arms have prices, its own effect counts too.

use std::cell::OnceCell;

use fearless_simd::{Level, Simd, dispatch};

use super::groups::Groups;
use super::ranking::{Leaders, reaching};
use super::{Draws, Pool, Request, Scores};
use crate::error::Result;
use crate::lanes::{LANES, Lanes};
use crate::model::{Feature, Sides, Table};
use crate::schema::pair;

type Mask = [bool; LANES];

/// One value of one arm.
#[derive(Clone, Copy, Debug)]
struct Held {
    /// Its feature's place among the effects.
    feature: u32,
    /// Its place among the values that any arm has.
    value: u32,
}

/// The learnt effects of repeating the categories of a request's arms.
#[derive(Debug, Default)]
pub struct Repeats {
    /// For each category and each block of draws, in log odds.
    effects: Vec<Vec<Lanes>>,
    /// Arm after arm.
    held: Vec<Held>,
    /// Where each arm's values end.
    ends: Vec<u32>,
    values: usize,
    /// For each slot below the first and each block of draws, how far its log odds are above those
    /// of the slot before. It ends with the last slot that has been learnt.
    steps: Vec<Vec<Lanes>>,
}

impl Repeats {
    pub const NONE: &Self = &Self {
        effects: Vec::new(),
        held: Vec::new(),
        ends: Vec::new(),
        values: 0,
        steps: Vec::new(),
    };

    /// `effect_of` gives the effect of a category, by the key of its name.
    pub(super) fn new(request: &Request, effect_of: impl Fn(u64) -> Option<Vec<Lanes>>) -> Self {
        let (mut repeats, mut features, mut values) =
            (Self::default(), Table::default(), Table::default());
        for arm in request.arms() {
            for entry in arm.features.entries() {
                let feature = *features.entry(entry.name_key).or_insert_with(|| {
                    repeats.effects.push(effect_of(entry.name_key)?);
                    Some(repeats.effects.len() as u32 - 1)
                });
                let Some(feature) = feature else { continue };
                for key in entry.category_keys() {
                    let next = values.len() as u32;
                    let value = *values.entry(key).or_insert(next);
                    repeats.held.push(Held { feature, value });
                }
            }
            repeats.ends.push(repeats.held.len() as u32);
        }
        repeats.values = values.len();
        repeats
    }

    /// Whether the scores of the first slot rank the arms for all slots.
    pub(super) fn is_empty(&self) -> bool {
        self.values == self.held.len() && self.steps.is_empty()
    }

    #[inline(always)]
    fn of(&self, arm: usize) -> &[Held] {
        let Some(&end) = self.ends.get(arm) else {
            return &[];
        };
        let start = arm.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.held[start as usize..end as usize]
    }

    /// Equal for arms that have the same values.
    pub(super) fn key(&self, arm: usize) -> u64 {
        let keys = self.of(arm).iter().map(|held| pair(0, held.value.into()));
        keys.fold(0, u64::wrapping_add)
    }

    /// Each draw's ranking. Of arms that tie, the first on offer is taken. The scores become those
    /// of the last slot.
    pub(super) fn fill(
        &self,
        level: Level,
        scores: &mut Scores,
        groups: &Groups,
        slots: usize,
    ) -> Result<Leaders> {
        let mut ranked = vec![0; scores.stride() * slots];
        for (block, ranked) in ranked.chunks_exact_mut(LANES * slots).enumerate() {
            let mut page = Page::new(self, scores, groups, block);
            for slot in 0..slots {
                if let Some(step) = slot.checked_sub(1).and_then(|above| self.steps.get(above)) {
                    page.scores
                        .scale_rewards(block, &Lanes(step[block].0.map(f32::exp)));
                }
                let best = dispatch!(level, simd => page.best_arms(simd));
                for (lane, &arm) in best.iter().enumerate() {
                    ranked[lane * slots + slot] = arm;
                    page.place(lane, arm as usize);
                }
            }
        }
        ranked.truncate(scores.draws * slots);
        Leaders::in_order(&ranked, scores.arms, slots)
    }
}

/// The pages of one block of draws, as far as they have been filled.
struct Page<'a> {
    repeats: &'a Repeats,
    groups: &'a Groups,
    scores: &'a mut Scores,
    block: usize,
    /// What a repeat adds to a score or, where scores are rewards, multiplies it by.
    effects: Vec<Lanes>,
    /// What turns a score into the least that repeats could raise to it.
    least: Lanes,
    /// For each value and each group, the lanes whose page has it.
    has_value: Vec<Mask>,
    has_group: Vec<Mask>,
}

impl<'a> Page<'a> {
    fn new(repeats: &'a Repeats, scores: &'a mut Scores, groups: &'a Groups, block: usize) -> Self {
        let are_rewards = scores.floor.worth.is_some();
        let form = |effect: Lanes| match are_rewards {
            true => Lanes(effect.0.map(f32::exp)),
            false => effect,
        };
        let effects = repeats.effects.iter().map(|effect| effect[block]);
        let undo_gain = |sum, effect: Lanes| sum - Lanes(effect.0.map(|x| x.max(0.0)));
        Self {
            repeats,
            groups,
            scores,
            block,
            least: form(effects.clone().fold(Lanes::ZERO, undo_gain)),
            effects: effects.map(form).collect(),
            has_value: vec![[false; LANES]; repeats.values],
            has_group: vec![[false; LANES]; groups.count()],
        }
    }

    /// A reward that its price outweighs stays as it is.
    #[inline(always)]
    fn changed(&self, mut score: Lanes, effect: &Lanes) -> Lanes {
        if self.scores.floor.worth.is_none() {
            return score + *effect;
        }
        for (score, factor) in score.0.iter_mut().zip(effect.0) {
            *score *= if *score > 0.0 { factor } else { 1.0 };
        }
        score
    }

    /// Each lane's best arm for the next slot, or `u32::MAX` if its scores are not numbers.
    #[inline(always)]
    fn best_arms<S: Simd>(&self, simd: S) -> [u32; LANES] {
        let (rows, blocks) = (
            self.scores.values().as_chunks().0,
            self.scores.stride() / LANES,
        );
        let mut best = Lanes([f32::NEG_INFINITY; LANES]);
        let (mut needed, mut arms) = (best, [u32::MAX; LANES]);
        for (arm, row) in rows.chunks_exact(blocks).enumerate() {
            // Among many arms, few can beat the best so far in any lane.
            let contends = reaching(simd, &row[self.block], &needed.0) != 0;
            let Some(group) = self.groups.of(arm).filter(|_| contends) else {
                continue;
            };
            let mut score = Lanes(row[self.block]);
            for values in self.repeats.of(arm).chunk_by(|a, b| a.feature == b.feature) {
                let mut is_repeat = [false; LANES];
                for held in values {
                    let has_it = &self.has_value[held.value as usize];
                    (0..LANES).for_each(|lane| is_repeat[lane] |= has_it[lane]);
                }
                let effect = &self.effects[values[0].feature as usize];
                score.take(&self.changed(score, effect), &is_repeat);
            }
            let is_taken = &self.has_group[group];
            for lane in 0..LANES {
                let leads = !is_taken[lane] & (score.0[lane] > best.0[lane]);
                best.0[lane] = if leads { score.0[lane] } else { best.0[lane] };
                arms[lane] = if leads { arm as u32 } else { arms[lane] };
            }
            needed = self.changed(best, &self.least);
        }
        arms
    }

    fn place(&mut self, lane: usize, arm: usize) {
        if let Some(group) = (arm < self.scores.arms)
            .then(|| self.groups.of(arm))
            .flatten()
        {
            self.has_group[group][lane] = true;
            for held in self.repeats.of(arm) {
                self.has_value[held.value as usize][lane] = true;
            }
        }
    }
}

impl Draws {
    /// One block of a column's coefficient, shrunk toward its centre.
    pub(super) fn lanes(&self, column: u32, block: usize, shrink: f32) -> Option<Lanes> {
        let place = self.place(column)?;
        Some(self.deviations[block][place] * shrink + self.centres[place] as f32)
    }
}

impl Pool {
    /// What a ranking of the request's arms must allow for. The effects are shrunk as levels are.
    pub(super) fn repeats(&self, request: &Request) -> Repeats {
        let shared = &self.chance.shared;
        let Sides { context, arms } = &shared.vocabularies;
        if request.slots() == 1 {
            return Repeats::default();
        }
        let shrink = OnceCell::new();
        let effect = |column: u32| -> Option<Vec<Lanes>> {
            let (draws, shrink) = (
                &shared.draws[0],
                *shrink.get_or_init(|| self.shrink(request.arms()).level),
            );
            let blocks = 0..draws.deviations.len();
            blocks
                .map(|block| draws.lanes(column, block, shrink))
                .collect()
        };
        let has_effect = |(_, feature): (_, &Feature)| context.repeat_column(feature.key).is_some();
        let mut repeats = match arms.listed().any(has_effect) {
            true => Repeats::new(request, |name_key| effect(context.repeat_column(name_key)?)),
            false => Repeats::default(),
        };
        if request.offer.has_prices {
            let slots = (1..request.slots()).map_while(|slot| effect(context.slot_column(slot)?));
            let mut above = vec![Lanes::ZERO; self.settings.draws.div_ceil(LANES)];
            for here in slots {
                let step = here.iter().zip(&above).map(|(&here, &above)| here - above);
                repeats.steps.push(step.collect());
                above = here;
            }
        }
        repeats
    }
}
