//! Entering events in the scorebook.

use pgts_decide::observation::{Observation, Tally};
use pgts_decide::selection::Selection;
use pgts_decide::tuning::TUNING;

use super::account::Account;
use super::offers;
use super::series::{Cell, Source};
use super::weighted::Weighted;
use crate::decide::RewardSums;
use crate::limits::TEST_ARMS;
use crate::model::Ordered;
use crate::settings::Outcome;

/// An arm that has met more rivals than this is in a catalog, and not in a test.
const RIVALS: usize = 4 * TEST_ARMS;

/// The most duels and strata of all arms together, which take up to 15 MB.
const SIZE: usize = 100_000;

/// The arms' series share about this many cells by their trials, and one series has at most
/// `MOST_CELLS`.
const CELLS: f64 = 16_384.0;
const MOST_CELLS: usize = 1024;

/// A smaller probability is taken as this, which keeps the sums finite.
const LEAST_PROBABILITY: f64 = 1e-12;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scorebook {
    /// By the arms' keys.
    pub accounts: Ordered<Account>,
    /// The observations so far, and their trials with decay.
    pub observations: u64,
    pub trials: f64,
    /// How many duels and strata the accounts hold.
    pub size: usize,
    /// A count of changes, and what it was when all accounts last changed. They are not stored.
    pub changes: u64,
    pub renewed: u64,
}

/// An observation's sums. A total does not give its squares, so these are a cautious guess, which
/// the spread between the rows corrects.
fn sums_of(tally: Tally, outcome: Outcome) -> RewardSums {
    let Tally {
        successes,
        trials,
        total,
    } = tally;
    let size = match outcome {
        _ if trials == 1.0 && successes <= 1.0 && outcome == Outcome::Rate => total,
        Outcome::Amount if successes > 0.0 => {
            let unseen = (TUNING.verdicts.usual_spread - 1.0) * (1.0 - successes.recip()).max(0.0);
            total / successes * (1.0 + unseen)
        }
        _ => 1.0,
    };
    RewardSums {
        successes,
        trials,
        total,
        total_of_squares: total * size,
    }
}

impl Scorebook {
    /// Enters an observation whose window has closed. `weight` is its decay.
    pub fn add(&mut self, observation: &Observation, tally: Tally, outcome: Outcome, weight: f64) {
        if observation.selection == Selection::Open {
            return;
        }
        let (event, key) = (sums_of(tally, outcome), observation.arm.key);
        let (trials, has_context) = (weight * tally.trials, !observation.context.is_empty());
        self.observations += 1;
        self.trials += trials;
        self.changes += 1;
        let account = self.accounts.entry(key).or_default();
        account.changed = self.changes;
        account.first += if observation.slot == 0 { trials } else { 0.0 };
        if observation.selection == Selection::Excluded {
            return;
        }
        if let Some(unit) = observation.unit {
            account.units.add(unit, event, weight);
        }
        let (source, factor) = match &observation.selection {
            &Selection::Modelled { stratum } => {
                account.modelled += trials;
                if !account.is_crowded {
                    let known = account.size();
                    offers::add(account, &observation.arm, stratum, event.scaled(weight));
                    // A catalog's strata leave room for the duels of tests.
                    self.note_growth(key, known, SIZE / 2);
                }
                return;
            }
            _ if observation.slot > 0 || observation.arm.is_page() => {
                return account.modelled += trials;
            }
            Selection::Chances(chances) => {
                return self.add_decision(key, chances, has_context, event, weight);
            }
            &Selection::Propensity(propensity) if propensity > 0.0 => {
                account.randomised += trials;
                let factor = propensity.clamp(LEAST_PROBABILITY, 1.0).recip();
                (Source::Propensities, factor)
            }
            _ if has_context => {
                account.modelled += trials;
                (Source::Contexts, 1.0)
            }
            _ => {
                account.counted += trials;
                (Source::Counts, 1.0)
            }
        };
        let sums = Weighted::new(event, weight * factor);
        if source != Source::Contexts {
            account.level.add(sums);
        }
        let time = observation.time.filter(|_| observation.is_in_order);
        let at = match time {
            Some(seconds) => (1000.0 * seconds) as i64,
            // The order of a table of totals follows its contexts, and not time.
            None if has_context && tally.trials > 1.0 => 0,
            None => self.observations as i64,
        };
        let room = ((CELLS * account.trials() / self.trials) as usize).min(MOST_CELLS);
        let series = account.series(source, time.is_some());
        series.has_units |= observation.unit.is_some();
        let cell = Cell { at, trials, sums };
        series.add(cell, self.observations, tally.trials, room);
    }

    /// Enters an event of the arm `key` in its duel with each other arm on offer.
    fn add_decision(
        &mut self,
        key: u64,
        chances: &[(u64, f32)],
        has_context: bool,
        event: RewardSums,
        weight: f64,
    ) {
        let own = chances.iter().position(|arm| arm.0 == key);
        let own = own.filter(|&own| chances[own].1 > 0.0 && chances.len() <= TEST_ARMS);
        let Some(own) = own.filter(|_| !self.accounts[&key].is_crowded) else {
            return self.accounts[&key].modelled += weight * event.trials;
        };
        let inverse = |at: usize| f64::from(chances[at].1).max(LEAST_PROBABILITY).recip();
        let mut rarities = [0.0; TEST_ARMS];
        for (at, &(arm, _)) in chances.iter().enumerate() {
            rarities[at] = match has_context {
                true => self.note_rarity(arm, inverse(at), chances.len()),
                false => inverse(at),
            };
        }
        let account = &mut self.accounts[&key];
        account.randomised += weight * event.trials;
        let own_weight = weight * inverse(own) / rarities[own];
        account.level.add(Weighted::new(event, own_weight));
        let known = account.size();
        for (at, &(rival, chance)) in chances.iter().enumerate() {
            // With no context, an arm that has no chance is as good as not on offer.
            if at != own && (chance > 0.0 || has_context) {
                let common = weight / (rarities[own] + rarities[at]);
                let theirs = (chance > 0.0).then(|| common * inverse(at));
                let duel = account.duels.entry(rival).or_default();
                duel.add(event, common * inverse(own), theirs);
            }
        }
        self.note_growth(key, known, SIZE);
    }

    /// Keeps the book's size within `most`, after an event of an account whose size was `known`.
    fn note_growth(&mut self, key: u64, known: usize, most: usize) {
        let account = &mut self.accounts[&key];
        let others = self.size - known;
        if account.size() > known
            && (account.duels.len() > RIVALS || others + account.size() > most)
        {
            account.crowd();
        }
        self.size = others + account.size();
    }

    /// Returns an arm's rarity before this decision, which so does not depend on the visitor.
    fn note_rarity(&mut self, key: u64, inverse: f64, offered: usize) -> f64 {
        let rarity = &mut self.accounts.entry(key).or_default().rarity;
        let before = if *rarity > 0.0 {
            *rarity
        } else {
            offered as f64
        };
        let change = inverse.min(TUNING.verdicts.most_rarity) - before;
        *rarity = before + change / TUNING.verdicts.rarity_memory;
        before
    }

    /// Enters all that is known of an arm whose events were learnt with no scorebook.
    pub fn add_total(&mut self, key: u64, sums: RewardSums, is_modelled: bool) {
        let account = self.accounts.entry(key).or_default();
        (account.first, self.trials) = (sums.trials, self.trials + sums.trials);
        if is_modelled {
            account.modelled = sums.trials;
        } else if sums.trials > 0.0 {
            let (trials, sums) = (sums.trials, Weighted::new(sums, 1.0));
            (account.counted, account.level) = (trials, sums);
            let cell = Cell {
                at: 0,
                trials,
                sums,
            };
            account
                .series(Source::Counts, false)
                .add(cell, 0, trials, 1);
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.trials *= factor;
        self.accounts.values_mut().for_each(|of| of.decay(factor));
        self.renew();
    }

    /// The same trials, with no reward in any.
    pub fn without_rewards(&self) -> Self {
        let mut book = self.clone();
        book.accounts.values_mut().for_each(Account::clear_rewards);
        book
    }

    /// Drops the other arms' accounts, and all duels with them.
    pub fn retain(&mut self, is_kept: impl Fn(u64) -> bool) {
        self.accounts.retain(|&key, _| is_kept(key));
        for account in self.accounts.values_mut() {
            account.duels.retain(|&key, _| is_kept(key));
        }
        self.renew();
    }

    /// Notes that any account may have changed.
    pub fn renew(&mut self) {
        self.size = self.accounts.values().map(Account::size).sum();
        self.changes += 1;
        self.renewed = self.changes;
    }
}
