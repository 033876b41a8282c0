//! Choosing when some arms have prices or capacities.
//!
//! Each row takes one draw from the pool, and bids what each arm is worth under it. The prices are
//! the least that keep the arms within their capacities. As in priority sampling (Duffield, Lund and
//! Thorup 2007), a winner's price is set by the other rows, so its propensity under it is a true one.

use foldhash::HashMap;
use pgts::Request;
use pgts::serving::{Row, Scored};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::auction::{Auction, Overfull};
use super::options::{Options, by_position};
use super::terms::Terms;
use crate::text::{listed, quoted};
use crate::{Error, Hint, Message, Result, hinted};

/// A row that wins is kept with a bid for each of them.
const MAX_PRICED_ARMS: usize = 64;

/// Rows with one context would all bid alike, and no price could let in only some. So each row's
/// bids are its own, by up to this share.
const JITTER: f64 = 1e-6;

/// The lots are the priced arms, and then all the free ones together.
pub(super) struct Pricing {
    arms: Vec<usize>,
    lots: Vec<(f64, Option<u64>)>,
    /// Each offered arm's lot.
    lot_of: Vec<usize>,
    holders: HashMap<u64, usize>,
}

/// What each lot is worth to one row under each draw, and the row's luck.
struct Bids {
    /// Draw after draw.
    amounts: Vec<f64>,
    luck: Luck,
    rng: SplitMix64,
}

#[derive(Clone, Copy, PartialEq)]
enum Luck {
    Draw(usize),
    /// The floor gave it this arm.
    Floor(usize),
}

impl Pricing {
    /// None if every arm is free.
    pub(super) fn new(request: &Request, options: &Options) -> Result<Option<Self>> {
        let mut terms = std::collections::BTreeMap::<usize, (f64, Option<u64>)>::new();
        for (arm, &price) in by_position(request, "prices", &options.prices)? {
            if !price.is_finite() {
                let id = quoted(request.arms()[arm].id());
                return Err(Error::Setting(format!("the price of arm {id} is {price}")));
            }
            terms.entry(arm).or_default().0 = price;
        }
        for (arm, &capacity) in by_position(request, "capacity", &options.capacities)? {
            terms.entry(arm).or_default().1 = Some(capacity);
        }
        if terms.is_empty() {
            return Ok(None);
        }
        if request.slots() > 1 && options.capacities.values().any(|&rows| rows > 0) {
            return Err(Error::Options(hinted!(
                "{} rations one choice for each row, so with {} ration the arms by {}",
                Hint::option("capacity"),
                Hint::option("k"),
                Hint::option("prices")
            )));
        }
        let mut arms = request.arms().iter();
        if arms.any(|arm| arm.min_share().or(arm.max_share()).is_some()) {
            return Err(Error::Setting(
                "arms cannot have shares in a campaign with capacities or prices".into(),
            ));
        }
        if terms.len() > MAX_PRICED_ARMS {
            return Err(Error::Setting(format!(
                "at most {MAX_PRICED_ARMS} arms may have a capacity or a price"
            )));
        }
        let (arms, mut lots): (Vec<_>, Vec<_>) = terms.into_iter().unzip();
        lots.push((0.0, None));
        let lot = |arm| arms.binary_search(&arm).unwrap_or(arms.len());
        Ok(Some(Self {
            lot_of: (0..request.arms().len()).map(lot).collect(),
            arms,
            lots,
            holders: HashMap::default(),
        }))
    }

    /// None if no lot has a capacity.
    pub(super) fn auction(&self) -> Option<Auction> {
        let is_limited = self.lots.iter().any(|lot| lot.1.is_some());
        is_limited.then(|| Auction::new(&self.lots))
    }

    pub(super) fn settle(&mut self, auction: Auction) {
        let prices;
        (prices, self.holders) = auction.close();
        for (lot, price) in self.lots.iter_mut().zip(prices) {
            lot.0 = price;
        }
    }

    /// An arm's price and its capacity.
    pub(super) fn of(&self, arm: usize) -> (f64, Option<u64>) {
        self.lots[self.lot_of[arm]]
    }

    /// Every offered arm's price.
    pub(super) fn prices(&self) -> Vec<f64> {
        self.lot_of.iter().map(|&lot| self.lots[lot].0).collect()
    }

    pub(super) fn why_overfull(&self, request: &Request, Overfull(lots): Overfull) -> Message {
        let arms = listed(lots.iter().map(|&lot| request.arms()[self.arms[lot]].id()));
        hinted!(
            "more rows must get {arms} than there is room for, because they may get nothing else or the model's floor sends them there; offer an arm with no limit, lower the floor, or raise {}",
            Hint::option("capacity")
        )
    }

    fn bids(&self, scored: Scored<'_>, terms: &Terms<'_>) -> Result<Bids, pgts::Error> {
        let rewards = scored.drawn_rewards(&terms.row())?;
        let (draws, width) = (rewards.len() / self.lot_of.len(), self.lots.len());
        let mut rng = stream(&terms.row());
        let mut amounts = vec![f64::NEG_INFINITY; draws * width];
        for (rewards, &lot) in rewards.chunks_exact(draws).zip(&self.lot_of) {
            let jitter = if lot < self.arms.len() {
                1.0 + JITTER * (rng.random::<f64>() - 0.5)
            } else {
                1.0
            };
            for (amounts, &reward) in amounts.chunks_exact_mut(width).zip(rewards) {
                let amount = jitter * f64::from(reward.min(f32::MAX));
                amounts[lot] = amounts[lot].max(amount);
            }
        }
        let luck = if rng.random_bool(scored.settings().floor) {
            let eligible: Vec<_> = self.eligible(terms).collect();
            Luck::Floor(eligible[rng.random_range(0..eligible.len())])
        } else {
            Luck::Draw(rng.random_range(0..draws))
        };
        Ok(Bids { amounts, luck, rng })
    }

    fn eligible(&self, terms: &Terms<'_>) -> impl Iterator<Item = usize> {
        (0..self.lot_of.len()).filter(|&arm| terms.allows(arm))
    }

    /// The best of the lots that are `open`, at their prices.
    fn best(&self, amounts: &[f64], open: impl Fn(usize) -> bool) -> usize {
        let gain = |&lot: &usize| amounts[lot] - self.lots[lot].0;
        let lots = (0..self.lots.len()).filter(|&lot| open(lot));
        let best = lots.max_by(|a, b| gain(a).total_cmp(&gain(b)));
        best.expect("the free lot is open")
    }

    /// A row's bid for the auction, unless it wants no lot that has a capacity.
    pub(super) fn bid(
        &self,
        scored: Scored<'_>,
        terms: &Terms<'_>,
    ) -> Result<Option<Vec<f64>>, pgts::Error> {
        let (bids, width) = (self.bids(scored, terms)?, self.lots.len());
        let bid = match bids.luck {
            Luck::Draw(draw) => bids.amounts[draw * width..][..width].to_vec(),
            Luck::Floor(arm) => {
                let mut only = vec![f64::NEG_INFINITY; width];
                only[self.lot_of[arm]] = 0.0;
                only
            }
        };
        Ok(self.lots[self.best(&bid, |_| true)].1.map(|_| bid))
    }

    /// The arm and the propensity of the row of this number.
    pub(super) fn choose(
        &self,
        scored: Scored<'_>,
        terms: &Terms<'_>,
        number: u64,
    ) -> Result<(usize, f64), pgts::Error> {
        let (mut bids, width) = (self.bids(scored, terms)?, self.lots.len());
        let by_draw = || bids.amounts.chunks_exact(width);
        // The auction's word settles the tie of a row that the prices leave indifferent.
        let lot = match (bids.luck, self.holders.get(&number)) {
            (Luck::Floor(arm), _) => self.lot_of[arm],
            (_, Some(&held)) => held,
            (Luck::Draw(draw), None) => self.best(&bids.amounts[draw * width..], |lot| {
                self.lots[lot].1.is_none()
            }),
        };
        let wins = by_draw().enumerate().filter(|&(draw, amounts)| {
            bids.luck == Luck::Draw(draw) || self.best(amounts, |_| true) == lot
        });
        let won = wins.count() as f64 / by_draw().len() as f64;
        let floor = scored.settings().floor;
        let uniform = floor / self.eligible(terms).count() as f64;
        if let Some(&arm) = self.arms.get(lot) {
            return Ok((arm, (1.0 - floor) * won + uniform));
        }
        let shares = self.free_shares(scored, terms, uniform)?;
        let arm = match bids.luck {
            Luck::Floor(arm) => arm,
            Luck::Draw(_) => {
                let weights = rand::distr::weighted::WeightedIndex::new(&shares);
                bids.rng.sample(weights.expect("the shares add up to 1"))
            }
        };
        Ok((arm, (1.0 - floor) * won * shares[arm] + uniform))
    }

    /// How the free arms share the draws that they win. The engine is asked, since it knows which
    /// of them it cannot tell apart.
    fn free_shares(
        &self,
        scored: Scored<'_>,
        terms: &Terms<'_>,
        uniform: f64,
    ) -> Result<Vec<f64>, pgts::Error> {
        let arms = 0..self.lot_of.len();
        let is_free = |arm: usize| self.lot_of[arm] == self.arms.len() && terms.allows(arm);
        let mut shares: Vec<_> = arms.clone().map(|arm| f64::from(is_free(arm))).collect();
        if shares.iter().sum::<f64>() > 1.0 {
            let prices = self.prices();
            let row = Row {
                prices: &prices,
                ..terms.row()
            };
            let chances = scored.probabilities(&row)?;
            let won = |arm: usize| shares[arm] * (chances[arm] - uniform).max(0.0);
            let won: Vec<_> = arms.map(won).collect();
            if won.iter().sum::<f64>() > 1e-9 {
                shares = won;
            }
        }
        let sum: f64 = shares.iter().sum();
        Ok(shares.into_iter().map(|share| share / sum).collect())
    }
}

/// Random numbers that follow from a row's seed and key alone, on any machine.
fn stream(row: &Row<'_>) -> SplitMix64 {
    let mixed = |state: u64| SplitMix64::seed_from_u64(state).random::<u64>();
    let start = mixed(row.seed) ^ row.key.len() as u64;
    SplitMix64::seed_from_u64(row.key.chunks(8).fold(start, |state, bytes| {
        let word = bytes
            .iter()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        mixed(mixed(state) ^ word)
    }))
}
