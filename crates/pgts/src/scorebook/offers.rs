//! An arm's rewards by what else was on offer, for the events that only the model can read.
//!
//! An item that is offered only to members earns more than one that all visitors may get, and the
//! model cannot tell why unless the context says who is a member. Within one offer the two have
//! like visitors. So offers are dealt into strata by a hash, and each arm is counted in those.

use super::account::Account;
use super::clusters::Cluster;
use super::reading::Doubt;
use super::weighted::{Weighted, stratified};
use crate::decide::RewardSums;
use crate::schema::{Arm, page, pair};

/// The keys under which an arm is counted. All pages share an account, so theirs are their options'.
fn members(arm: &Arm) -> impl Iterator<Item = u64> {
    page::option_keys(arm.id()).chain((!arm.is_page()).then_some(arm.key))
}

pub(super) fn add(account: &mut Account, arm: &Arm, stratum: u8, event: RewardSums) {
    for member in members(arm) {
        let cell = account
            .offers
            .entry(pair(member, stratum.into()))
            .or_default();
        (cell.trials, cell.total) = (cell.trials + event.trials, cell.total + event.total);
    }
}

/// What the model overlooks because arms a and b, or some of their options, were in other offers.
pub(crate) fn doubt_of_offers(sides: [(&Arm, &Account); 2]) -> Doubt {
    let [(a, a_account), (b, b_account)] = sides;
    let of_members = |(a, b): (u64, u64)| {
        let cell = |account: &Account, member: u64, stratum: u8| {
            let found = account.offers.get(&pair(member, stratum.into()));
            let Cluster { trials, total } = found.copied().unwrap_or_default();
            let sums = RewardSums {
                trials,
                total,
                ..RewardSums::default()
            };
            Weighted::new(sums, 1.0)
        };
        let strata = Vec::from_iter(
            (0..=u8::MAX).map(|at| [cell(a_account, a, at), cell(b_account, b, at)]),
        );
        let sum = |side: usize| {
            let cells = strata.iter().map(|stratum| stratum[side].once);
            cells.fold(RewardSums::default(), RewardSums::plus)
        };
        let wholes = [sum(0), sum(1)];
        let sides = stratified(strata).map(|side| side.effective(0.0));
        (wholes.iter().all(|whole| whole.trials > 0.0)).then(|| Doubt::of_strata(wholes, sides))
    };
    let differing = members(a).zip(members(b)).filter(|(a, b)| a != b);
    differing
        .filter_map(of_members)
        .fold(Doubt::NONE, Doubt::and)
}
