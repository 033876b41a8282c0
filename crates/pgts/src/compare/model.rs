//! A test read from the model: in one context, or over a sample of real visitors.

use std::slice;

use pgts_decide::tuning::TUNING;

use super::draws::{Scored, contrast, figures};
use super::verdict::{Basis, Comparison, leader};
use super::worth::{Goal, Summand};
use crate::decide::{Pool, Request};
use crate::error::Result;
use crate::linalg::{add_scaled, mean, scale, variance};
use crate::schema::{Arm, Features, pair};
use crate::scorebook::{Account, Doubt, doubt, doubt_of_offers};
use crate::settings::Outcome;

/// Two estimates of one mean may differ by this many standard errors by chance.
const CHANCE: f64 = 3.0;

const OTHER_OFFERS: &str = "The leader was on offer to other visitors, or at other times, than some of the rest. Its figures may owe something to that, so the verdict rests on the offers that had both.";

/// `visitors` is a sample of the contexts that were learnt from.
pub(super) fn compare_by_model(
    goal: &Goal,
    request: &Request,
    visitors: &[Features],
    may_win: bool,
) -> Result<Comparison> {
    let (arms, context) = (request.arms(), request.context_features());
    let (pool, accounts) = (goal.summands[0].pool, goal.accounts());
    let mut features = pool.chance.shared.vocabularies.context.listed();
    let is_over_all = context.is_empty() && features.next().is_some() && !visitors.is_empty();
    let score = |of: &Summand| match is_over_all {
        true => over_visitors(of.pool, &request.clone().tolerant(), visitors, of.accounts),
        false => over_visitors(of.pool, request, slice::from_ref(context), &[]),
    };
    let mut parts = (goal.summands.iter().map(score)).collect::<Result<Vec<_>>>()?;
    let (mut scored, worths) = match goal.single() {
        Some((_, worths)) => (parts.remove(0), worths),
        None => (weighted_sum(&parts, &goal.summands), goal.worths.clone()),
    };

    // The model takes all trials as independent, and has learnt from open windows too.
    let closed: Vec<f64> = accounts.iter().map(Account::trials).collect();
    let busiest = (0..arms.len()).max_by(|&a, &b| closed[a].total_cmp(&closed[b]));
    let busiest = busiest.expect("a request has an arm");
    let others = |arm: usize| (0..arms.len()).filter(move |&other| other != arm);
    // Pages share one account, whose series cannot set two of them side by side.
    let of_times = |a: usize, b: usize| match arms[a].key == arms[b].key {
        true => Doubt::NONE,
        false => doubt(&accounts[a], &accounts[b]),
    };
    let effects = others(busiest).map(|at| of_times(at, busiest).effect);
    scored.effect *= effects.fold(1.0, f64::max);
    let open = |at: usize| (pool.evidence(&arms[at]).trials - accounts[at].first).max(0.0);
    let open_share = |at: usize| open(at) / (open(at) + accounts[at].first).max(1.0);
    let trials: Vec<f64> = (0..arms.len()).map(|at| closed[at] + open(at)).collect();

    let compared = figures(arms, &scored, &worths, &trials);
    let is_tried = |at: usize| closed[at] > 0.0;
    // Only the leader is judged, against each of the others.
    let leader = leader(&compared);
    let of_offers =
        |other: usize| doubt_of_offers([leader, other].map(|at| (&arms[at], &accounts[at])));
    let of_offers = Vec::from_iter((0..arms.len()).map(of_offers));
    let doubts =
        Vec::from_iter((0..arms.len()).map(|other| of_offers[other].and(of_times(leader, other))));
    // The relative lead that it may owe to its hours or its offers, or to the other's rewards being slower.
    let bias = |other: usize| doubts[other].bias + open_share(other);
    let is_fair = |other: usize| {
        is_tried(other)
            && doubts[other].thinning.is_finite()
            && bias(other) <= TUNING.verdicts.most_missed
    };
    let rewards = f64::from(others(leader).all(is_fair)) * scored.rates[leader] * closed[leader]
        / scored.effect;
    let lead = |_, other: usize| {
        let mut lead = contrast(&scored, &worths, leader, other).less(bias(other));
        lead.variance *= doubts[other].thinning;
        (may_win && is_tried(leader) && is_tried(other)).then_some(lead)
    };
    let mut test = Comparison::new(compared, Basis::Model, |_| rewards, lead);
    let is_flattered = |other: usize| {
        let Doubt { bias, thinning, .. } = of_offers[other];
        bias > TUNING.verdicts.most_missed || thinning.is_infinite()
    };
    if test.winner.is_none() && others(leader).any(is_flattered) {
        test.warnings.push(OTHER_OFFERS.into());
    }
    Ok(test)
}

/// Each metric has chains of its own, though their errors go together. So these are added as if
/// they all went the same way.
fn weighted_sum(parts: &[Scored], summands: &[Summand]) -> Scored {
    let (arms, draws) = (parts[0].rates.len(), parts[0].rewards[0].len());
    let (mut rewards, mut gross) = (vec![vec![0.0; draws]; arms], vec![0.0; arms]);
    let (mut errors, mut variances) = (0.0, 0.0);
    for (part, &Summand { weight, .. }) in parts.iter().zip(summands) {
        add_scaled(&mut gross, weight.abs(), &part.gross);
        let mut spread = 0.0;
        for (sums, own) in rewards.iter_mut().zip(&part.rewards) {
            add_scaled(sums, weight, own);
            spread += weight * weight * variance(own);
        }
        (errors, variances) = (errors + spread.sqrt(), variances + spread);
    }
    Scored {
        rewards,
        outcome: None,
        gross,
        rates: parts[0].rates.clone(),
        effect: (errors * errors / variances).max(1.0),
    }
}

/// The arms' mean rewards over some visitors. `accounts` are given if those are only a sample.
///
/// Each draw then takes a random half of them, so that the draws vary as such samples do.
fn over_visitors(
    pool: &Pool,
    request: &Request,
    visitors: &[Features],
    accounts: &[Account],
) -> Result<Scored> {
    let (arms, draws) = (request.arms().len(), pool.settings.draws);
    let (mut rewards, mut counts) = (vec![vec![0.0; draws]; arms], vec![0.0; draws]);
    let (mut rates, mut means) = (vec![0.0; arms], vec![Vec::new(); arms]);
    for (number, visitor) in visitors.iter().enumerate() {
        let request = request.clone().context(visitor.clone());
        let is_taken =
            |draw: usize| (pair(number as u64, draw as u64 / 2) >> 32) as usize % 2 == draw % 2;
        let taken = (0..draws).map(|draw| f64::from(accounts.is_empty() || is_taken(draw)));
        let taken: Vec<f64> = taken.collect();
        add_scaled(&mut counts, 1.0, &taken);
        for (at, found) in centred_rewards(pool, &request, visitors.len() > 1)?
            .chunks(draws)
            .enumerate()
        {
            let sums = rewards[at].iter_mut().zip(found).zip(&taken);
            sums.for_each(|((sum, reward), taken)| *sum += taken * reward);
            means[at].push(mean(found));
        }
        if pool.settings.outcome == Outcome::Amount {
            let found: Vec<_> = pool.rates(&request)?.chunks(draws).map(mean).collect();
            add_scaled(&mut rates, (visitors.len() as f64).recip(), &found);
        }
    }
    for rewards in &mut rewards {
        let sums = rewards.iter_mut().zip(&counts);
        sums.for_each(|(sum, count)| *sum /= count.max(1.0));
    }
    // Pages share one account, whose plain mean is none of theirs.
    if !request.arms().iter().any(Arm::is_page) {
        centre_on_plain_means(&mut rewards, &means, accounts);
    }
    let (outcome, gross) = (
        pool.settings.outcome,
        rewards.iter().map(|draws| mean(draws)),
    );
    let gross: Vec<f64> = gross.collect();
    Ok(Scored {
        rates: if outcome == Outcome::Rate {
            gross.clone()
        } else {
            rates
        },
        rewards,
        outcome: Some(outcome),
        gross,
        effect: 1.0,
    })
}

/// If each arm's plain mean agrees with the model's, the arms had like visitors, as in a randomised
/// trial. The plain means are then the better, since they are over all visitors and not a sample.
/// `means` has each arm's expected reward for each visitor.
fn centre_on_plain_means(rewards: &mut [Vec<f64>], means: &[Vec<f64>], accounts: &[Account]) {
    let factor = |(means, account): (&Vec<f64>, &Account)| {
        let (plain, centre) = (account.plain_mean()?, mean(means));
        let error = variance(means) * ((means.len() as f64).recip() + account.trials().recip());
        (plain > 0.0 && (plain - centre).abs() <= CHANCE * error.sqrt()).then(|| plain / centre)
    };
    let factors: Option<Vec<f64>> = means.iter().zip(accounts).map(factor).collect();
    for (rewards, factor) in rewards.iter_mut().zip(factors.unwrap_or_default()) {
        scale(rewards, factor);
    }
}

/// Every draw's expected reward. The mean of a few draws is noisy, so their scores are first
/// moved to have the posterior's own.
fn centred_rewards(pool: &Pool, request: &Request, is_averaged: bool) -> Result<Vec<f64>> {
    let mut rewards = pool.own_scores(request, is_averaged)?;
    for (draws, centre) in rewards
        .chunks_mut(pool.settings.draws)
        .zip(pool.centres(request)?)
    {
        let shift = f64::from(centre) - mean(draws);
        draws.iter_mut().for_each(|score| *score += shift);
    }
    pool.settings.outcome.make_rewards(&mut rewards);
    Ok(rewards)
}
