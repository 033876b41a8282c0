//! Two arms' accounts, side by side.

use super::account::Account;
use super::clusters::effect_of_units;
use super::duel;
use super::series::{Overlap, Source};
use super::weighted::{Weighted, information, mean, stratified};
use crate::decide::RewardSums;

/// An arm's key, and its account.
type Party<'a> = (u64, &'a Account);

/// What two arms earned from like visitors at like times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matched {
    /// As effective trials. Both are empty if the arms were never shown side by side.
    pub sides: [RewardSums; 2],
    /// The factor by which clusters have raised the variance.
    pub effect: f64,
    /// The share of the visitors that could get only one of the two, and are left out.
    pub missed: f64,
}

impl Matched {
    pub fn is_empty(&self) -> bool {
        self.sides.iter().any(|side| side.trials <= 0.0)
    }
}

/// The overlap of each kind of series that both arms have.
fn overlaps(a: &Account, b: &Account, is_wanted: impl Fn(Source) -> bool) -> Vec<Overlap> {
    let unit_size = a.units.size().max(b.units.size());
    let wanted = a.series.iter().filter(|first| is_wanted(first.source));
    let overlaps = wanted.filter_map(|first| {
        let mut others = b.series.iter();
        let second = others.find(|of| (of.source, of.is_timed) == (first.source, first.is_timed));
        Some(Overlap::of([first, second?], unit_size))
    });
    overlaps.collect()
}

/// From all events but those that only the model can read.
pub(crate) fn matched((a_key, a): Party, (b_key, b): Party) -> Matched {
    let duels = [a.duels.get(&b_key), b.duels.get(&a_key)];
    let (sides, missed) = duel::read(duels.map(|duel| duel.copied().unwrap_or_default()));
    let mut parts = vec![(sides, 1.0, missed)];
    let overlaps = overlaps(a, b, |source| source != Source::Contexts);
    parts.extend(overlaps.iter().map(|of| (of.sides, of.effect, of.missed)));
    let units = effect_of_units([&a.units, &b.units]);
    let (mut all, mut effects, mut missed, mut strata) = (0.0, 0.0, 0.0, Vec::new());
    for (sides, effect, share) in parts {
        let sides = [a.capped(sides[0]), b.capped(sides[1])];
        let sides = sides.map(|side| side.scaled((effect * units).recip()));
        // A part with nothing in it still says that visitors were missed, if no other has more.
        let weight = information(sides).max(if share > 0.0 { 1e-9 } else { 1e-18 });
        (all, effects, missed) = (
            all + weight,
            effects + weight * effect,
            missed + weight * share,
        );
        strata.push(sides.map(|side| Weighted::new(side, 1.0)));
    }
    Matched {
        sides: stratified(strata).map(|side| side.effective(0.0)),
        effect: units * effects / all,
        missed: missed / all,
    }
}

/// What the model overlooks when it compares arm a with arm b.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doubt {
    /// The factor by which clusters raise the variance.
    pub effect: f64,
    /// The further factor if only the moments and offers in which both were shown are to count.
    pub thinning: f64,
    /// The relative lead that a owes to the moments and offers in which it was shown.
    pub bias: f64,
}

impl Doubt {
    pub const NONE: Self = Self {
        effect: 1.0,
        thinning: 1.0,
        bias: 0.0,
    };

    /// From both arms' sums over all their events, and over the strata that have both.
    pub(super) fn of_strata(wholes: [RewardSums; 2], sides: [RewardSums; 2]) -> Self {
        let lead = |[a, b]: [RewardSums; 2]| 2.0 * (mean(a) - mean(b)) / (mean(a) + mean(b));
        Self {
            effect: 1.0,
            thinning: (information(wholes) / information(sides)).max(1.0),
            bias: (lead(wholes) - lead(sides)).max(0.0),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            effect: self.effect * other.effect,
            thinning: self.thinning.max(other.thinning),
            bias: self.bias + other.bias,
        }
    }
}

pub(crate) fn doubt(a: &Account, b: &Account) -> Doubt {
    let mut doubt = Doubt {
        effect: effect_of_units([&a.units, &b.units]),
        ..Doubt::NONE
    };
    let overlaps = overlaps(a, b, |_| true).into_iter();
    let largest = overlaps.max_by(|x, y| information(x.wholes).total_cmp(&information(y.wholes)));
    // A few stray counts say nothing about a model that has learnt mostly from something else.
    let is_main = |of: &Overlap| 4.0 * of.wholes[0].trials >= a.trials();
    if let Some(overlap) = largest.filter(is_main) {
        doubt = doubt.and(Doubt::of_strata(overlap.wholes, overlap.sides));
        doubt.effect *= overlap.effect.max(1.0);
    }
    doubt
}
