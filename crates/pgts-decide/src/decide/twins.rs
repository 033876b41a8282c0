//! Arms that the model cannot tell apart.
//!
//! A small pool favours some of them by chance. So they swap scores at random before each
//! decision, which gives them exactly equal probabilities. `twins` holds, for each arm, the first
//! of its kind, or is empty.

use std::hash::Hash;

use rand::RngExt;

use crate::random::Stream;

/// Keeps together only those twins whose `terms` are equal.
pub(super) fn split<T: Hash + Eq>(twins: &mut [u32], terms: impl Fn(usize) -> T) {
    let mut firsts = foldhash::HashMap::default();
    for (arm, first) in twins.iter_mut().enumerate() {
        let own = terms(arm);
        if own != terms(*first as usize) {
            *first = *firsts.entry((*first, own)).or_insert(arm as u32);
        }
    }
}

/// Shares each kind's chances equally among those of its arms that are `open`.
#[inline]
pub(super) fn level(twins: &[u32], chances: &mut [f64], open: impl Fn(usize) -> bool) {
    if twins.is_empty() {
        return;
    }
    // Among many arms most have no twin, and those are passed over.
    let later =
        (twins.iter().enumerate()).filter(|&(arm, &first)| first as usize != arm && open(arm));
    let mut kinds = foldhash::HashMap::default();
    for (arm, &first) in later.clone() {
        let of_first = || match open(first as usize) {
            true => (chances[first as usize], 1.0),
            false => (0.0, 0.0),
        };
        let (sum, count) = kinds.entry(first).or_insert_with(of_first);
        (*sum, *count) = (*sum + chances[arm], *count + 1.0);
    }
    for (arm, first) in later {
        let (sum, count): (f64, f64) = kinds[first];
        chances[arm] = (sum / count).min(1.0);
        if open(*first as usize) {
            chances[*first as usize] = chances[arm];
        }
    }
}

/// Replaces each ranked arm by a random one of its kind, with none twice.
pub(super) fn shuffle(twins: &[u32], ranking: &mut [usize], rng: &mut Stream) {
    if twins.is_empty() {
        return;
    }
    let mut unused: Vec<(u32, Vec<usize>)> = Vec::new();
    for arm in ranking {
        let kind = twins[*arm];
        let at = unused.iter().position(|&(other, _)| other == kind);
        let at = at.unwrap_or_else(|| {
            let members = (kind as usize..twins.len()).filter(|&arm| twins[arm] == kind);
            unused.push((kind, members.collect()));
            unused.len() - 1
        });
        let members = &mut unused[at].1;
        *arm = members.swap_remove(rng.random_range(0..members.len()));
    }
}
