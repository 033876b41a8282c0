//! Choosing what a test is read from.

use super::evidence::Evidence;
use super::linking::Linked;
use super::model::compare_by_model;
use super::verdict::{Basis, Comparison};
use super::worth::Goal;
use crate::decide::{Pool, Present, Request};
use crate::error::{Result, ensure};
use crate::schema::{Arm, limits};
use crate::scorebook::Account;

const IN_CONTEXT: &str =
    "In a given context the figures come from the model, so they are only as right as it is.";

const MODELLED: &str = "Most of these arms' events are from rankings, from very large offers, or have a context but no propensity. So the figures come from the model, and are only as right as it is. Of a ranking, the winner is the best for one slot, and the other slots still need the rest.";

const OF_PAGES: &str =
    "The figures are for whole pages, and come from the model, so they are only as right as it is.";

const MISSED: &str = "Some visitors had no chance of getting one of these arms, so no arm can be named the winner for all of them, and the figures come from the model. A floor gives every arm a chance.";

/// By the goal, or else by one metric.
pub(crate) fn compare(
    pool: &Pool,
    request: &Request,
    evidence: &Evidence,
    metric: Option<&str>,
) -> Result<Comparison> {
    request.check()?;
    ensure!(
        request.layout().is_none(),
        Invalid,
        "a layout is compared one factor at a time; name that with `by`"
    );
    let arms = request.arms();
    ensure!(
        arms.len() <= limits::COMPARED_ARMS,
        Limit,
        "{} arms are to be compared, but one call takes at most {}",
        arms.len(),
        limits::COMPARED_ARMS
    );
    let goal = Goal::new(pool, arms, evidence, metric)?;
    let accounts = goal.accounts();
    let sum = |part: fn(&Account) -> f64| accounts.iter().map(part).sum::<f64>();
    let mut features = pool.chance.shared.vocabularies.context.listed();
    let by_model = |reason: Option<&str>, may_win: bool| {
        let mut test = compare_by_model(&goal, request, &evidence.visitors, may_win)?;
        test.warnings.splice(..0, reason.map(String::from));
        Ok(test)
    };
    let mut test = if arms.iter().any(Arm::is_page) {
        by_model(Some(OF_PAGES), true)
    } else if !request.context_features().is_empty() && features.next().is_some() {
        by_model(Some(IN_CONTEXT), true)
    } else if accounts.iter().all(|account| account.trials() < 1.0) {
        by_model(None, false)
    } else if 2.0 * sum(|of| of.modelled) > sum(Account::trials)
        || accounts.iter().any(|account| account.is_crowded)
    {
        by_model(Some(MODELLED), true)
    } else {
        match Linked::new(arms, &goal) {
            links if links.misses_visitors() => by_model(Some(MISSED), false),
            links => Ok::<_, crate::Error>(links.compare()),
        }
    }?;
    if test.basis != Basis::Model && pool.is_plain() {
        heed_changes(&mut test, pool, arms);
    }
    let unshown = arms
        .iter()
        .zip(accounts)
        .filter(|(_, of)| of.trials() <= 0.0);
    test.warn_of(
        unshown.map(|(arm, _)| arm.id()),
        "has no decision whose window has closed",
    );
    Ok(test)
}

/// The figures are means over the whole test. If the arms have since moved so far that another one
/// leads, keeping the leader would be wrong.
fn heed_changes(test: &mut Comparison, pool: &Pool, arms: &[Arm]) {
    let now = |at: usize| {
        let shift = |of: &Present| of.arms.get(&arms[at].key).map_or(0.0, |arm| arm.level.mean);
        let (rate, odds) = (test.arms[at].rate, f64::from(shift(&pool.present)).exp());
        let size = f64::from(-shift(&pool.size_present)).exp();
        let price = arms[at].price().unwrap_or_default();
        (test.arms[at].value + price) * size * odds / (1.0 - rate + rate * odds) - price
    };
    let best = |of: &dyn Fn(usize) -> f64| (0..arms.len()).max_by(|&a, &b| of(a).total_cmp(&of(b)));
    if let Some((then, now)) = best(&|at| test.arms[at].value).zip(best(&now))
        && then != now
        && test.can_stop
    {
        (test.winner, test.can_stop) = (None, false);
        test.warnings.push(format!(
            "Arm {:?} leads over the whole test, but the arms have changed, and {:?} seems better now.",
            arms[then].id(),
            arms[now].id()
        ));
    }
}
