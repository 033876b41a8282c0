//! A test read from the scorebook.
//!
//! The arm with the most evidence is the reference, and keeps its own mean. Every other arm is
//! placed beside it as it stood where the two were shown side by side. A winner is then checked
//! against each rival directly.

use pgts_decide::tuning::TUNING;

use super::counts::{Posterior, figures, normal_grid};
use super::verdict::{Basis, Comparison, Contrast};
use super::worth::{Goal, Summand, Worth};
use crate::decide::RewardSums;
use crate::schema::Arm;
use crate::scorebook::{Account, Matched, matched};
use crate::settings::Outcome;

const PLAIN: Worth = Worth {
    factor: 1.0,
    offset: 0.0,
};

/// The links of each of a goal's summands.
pub(super) struct Linked<'a> {
    goal: &'a Goal<'a>,
    all: Vec<Links<'a>>,
}

impl<'a> Linked<'a> {
    pub fn new(arms: &'a [Arm], goal: &'a Goal) -> Self {
        let all = goal
            .summands
            .iter()
            .map(|of| Links::new(arms, of))
            .collect();
        Self { goal, all }
    }

    /// Whether so many visitors could not get some arm that the rest do not stand for them.
    pub fn misses_visitors(&self) -> bool {
        let shown = self.all[0].links.iter().zip(self.goal.accounts());
        (shown.filter(|(_, account)| account.trials() > 0.0))
            .any(|(link, _)| link.is_some_and(|link| link.missed > TUNING.verdicts.most_missed))
    }

    pub fn compare(&self) -> Comparison {
        let (first, goal, single) = (&self.all[0], self.goal, self.goal.single());
        let (arms, accounts) = (first.arms, goal.accounts());
        let worths = single.clone().map_or(vec![PLAIN; arms.len()], |of| of.1);
        let posteriors: Vec<_> = self.all.iter().map(|of| of.posteriors(&worths)).collect();
        let grid = |at: usize| match single {
            Some(_) => posteriors[0][at].grid(),
            None => self.grid_of_sum(&posteriors, at),
        };
        let rates: Vec<_> = posteriors[0].iter().map(Posterior::rate).collect();
        let trials: Vec<_> = accounts.iter().map(Account::trials).collect();
        let is_apart = |at: usize| {
            (self.all.iter()).any(|of| of.links[at].is_some_and(|link| link.is_empty()))
        };
        let is_linked = !(0..arms.len()).any(is_apart);
        let rewards = |at: usize| {
            posteriors
                .iter()
                .map(|of| of[at].rewards())
                .fold(0.0, f64::max)
        };
        // An arm with hardly a sale borrows the others' sizes, though it may sell rarely and dear.
        let (best_rate, tuning) = (rates.iter().copied().fold(0.0, f64::max), &TUNING.verdicts);
        let is_known = |at: usize| {
            first.outcome != Outcome::Amount
                || accounts[at].level().successes >= tuning.telling_sales
                || trials[at] * best_rate >= tuning.missed_sales
        };
        let is_linked = is_linked && (0..arms.len()).all(is_known);
        let sum = |part: fn(&Account) -> f64| accounts.iter().map(part).sum::<f64>();
        let mut test = Comparison::new(
            figures(arms, (0..arms.len()).map(grid).collect(), &rates, &trials),
            match sum(|of| of.randomised) >= sum(|of| of.counted) {
                true => Basis::Randomised,
                false => Basis::Counts,
            },
            |at| f64::from(is_linked) * rewards(at),
            |a, b| match single {
                _ if !is_known(b) => None,
                Some(_) => first.contrast(a, b, [worths[a], worths[b]], false),
                None => self.contrast_of_sums(a, b),
            },
        );
        let apart = (0..arms.len()).filter(|&at| is_apart(at) && trials[at] > 0.0);
        let reference = arms[first.reference].id();
        test.warn_of(
            apart.map(|at| arms[at].id()),
            &format!("was never shown side by side with {reference:?}"),
        );
        test
    }

    /// How the summands vary together is not kept, so their errors are added as if they all went
    /// the same way.
    fn grid_of_sum(&self, posteriors: &[Vec<Posterior>], at: usize) -> Vec<(f64, f64)> {
        let (mut mean, mut error, worth) = (0.0, 0.0, self.goal.worths[at]);
        for (summand, posteriors) in self.goal.summands.iter().zip(posteriors) {
            let (own, relative_variance) = posteriors[at].moments();
            mean += summand.weight * own;
            error += summand.weight.abs() * own * relative_variance.sqrt();
        }
        normal_grid(|z| worth.times(mean + z * error))
    }

    /// Likewise.
    fn contrast_of_sums(&self, a: usize, b: usize) -> Option<Contrast> {
        let worths = [self.goal.worths[a], self.goal.worths[b]];
        let (mut difference, mut error, mut unit) = (worths[0].offset - worths[1].offset, 0.0, 0.0);
        for (links, summand) in self.all.iter().zip(&self.goal.summands) {
            // What is to be low makes b's lead over a into a's over b.
            let (places, sides) = match summand.weight > 0.0 {
                true => ([a, b], [0, 1]),
                false => ([b, a], [1, 0]),
            };
            let factors = sides.map(|side| summand.weight.abs() * worths[side].factor);
            let worths = factors.map(|factor| Worth { factor, ..PLAIN });
            let own = links.contrast(places[0], places[1], worths, true)?;
            difference += own.difference;
            (error, unit) = (error + own.variance.sqrt(), unit + own.unit);
        }
        Some(Contrast {
            difference,
            variance: error * error,
            unit,
        })
    }
}

/// Of one summand.
struct Links<'a> {
    arms: &'a [Arm],
    accounts: &'a [Account],
    outcome: Outcome,
    reference: usize,
    /// Of each other arm with the reference, which is the second side.
    links: Vec<Option<Matched>>,
}

impl<'a> Links<'a> {
    fn new(arms: &'a [Arm], summand: &Summand<'a>) -> Self {
        let trials = |at: usize| summand.accounts[at].level().trials;
        let reference = (0..arms.len()).max_by(|&a, &b| trials(a).total_cmp(&trials(b)));
        let mut links = Self {
            arms,
            accounts: summand.accounts,
            outcome: summand.outcome(),
            reference: reference.expect("a request has an arm"),
            links: Vec::new(),
        };
        let link = |at: usize| (at != links.reference).then(|| links.pair(at, links.reference));
        links.links = (0..arms.len()).map(link).collect();
        links
    }

    fn pair(&self, a: usize, b: usize) -> Matched {
        let party = |at: usize| (self.arms[at].key, &self.accounts[at]);
        let mut pair = matched(party(a), party(b));
        pair.sides = pair.sides.map(|side| self.as_coin_flips(side));
        pair
    }

    /// For a rate, as many rewards of 0 or 1 as would say the same. Graded rewards say more.
    fn as_coin_flips(&self, sums: RewardSums) -> RewardSums {
        if self.outcome != Outcome::Rate || sums.trials <= 0.0 {
            return sums;
        }
        let (shared, unseen) = (
            sums.total.powi(2) / sums.trials,
            TUNING.verdicts.unseen_grade,
        );
        let [flips, seen] = [sums.total, sums.total_of_squares].map(|x| (x - shared).max(0.0));
        sums.scaled((flips + unseen) / (seen + unseen))
    }

    fn posteriors(&self, worths: &[Worth]) -> Vec<Posterior> {
        let effects = self.links.iter().flatten().map(|link| link.effect);
        let own = |at: usize| self.as_coin_flips(self.accounts[at].level());
        let level = own(self.reference).scaled(effects.reduce(f64::max).unwrap_or(1.0).recip());
        let record = |(at, link): (usize, &Option<Matched>)| match link {
            None => level,
            Some(link) if link.is_empty() => own(at),
            Some(link) => placed(link.sides, level, self.outcome),
        };
        let records: Vec<_> = self.links.iter().enumerate().map(record).collect();
        Posterior::of_each(&records, worths, self.outcome)
    }

    /// `may_differ` says that the two may differ in this summand even if they are equal in all.
    fn contrast(
        &self,
        a: usize,
        b: usize,
        worths: [Worth; 2],
        may_differ: bool,
    ) -> Option<Contrast> {
        let pair = self.pair(a, b);
        let both = Posterior::of_each(&pair.sides, &worths, self.outcome);
        let is_fair = !pair.is_empty() && pair.missed <= TUNING.verdicts.most_missed;
        // The visitors who were missed may have liked the rival twice as much.
        is_fair.then(|| both[0].against(&both[1], may_differ).less(pair.missed))
    }
}

/// An arm's counts, moved as far as the reference's `level` is from what the reference earned
/// beside it. They then also carry the doubt about that step.
fn placed([own, beside]: [RewardSums; 2], level: RewardSums, outcome: Outcome) -> RewardSums {
    // One more reward and one more failure keep both odds finite.
    let slack = beside.trials.recip();
    let odds = |sums: RewardSums| {
        let chance = (sums.successes / sums.trials).min(1.0);
        (chance + slack) / (1.0 - chance + slack)
    };
    let failures = (own.trials - own.successes).max(0.0) * odds(beside) / odds(level);
    let size = match outcome == Outcome::Amount && level.total > 0.0 {
        true => {
            let usual = level.total / level.successes;
            usual * (beside.successes + 1.0) / (beside.total + usual)
        }
        false => 1.0,
    };
    let moved = RewardSums {
        trials: own.successes + failures,
        total: own.total * size,
        total_of_squares: own.total_of_squares * size * size,
        ..own
    };
    let doubt = |sums: RewardSums| (sums.successes + 1.0).recip();
    moved.scaled(doubt(own) / (doubt(own) + (doubt(beside) - doubt(level)).max(0.0)))
}
