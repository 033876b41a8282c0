//! The best assignment of rows to arms with capacities, and the least prices that bring it about.
//!
//! Rows bid one at a time, and each is placed along a shortest augmenting path, as in the Hungarian
//! method. Prices only rise, so a row that is once outbid never returns, and need not be kept.

use std::collections::BTreeSet;

use foldhash::HashMap;

/// No assignment keeps these lots within their capacities.
#[derive(Debug, PartialEq)]
pub(super) struct Overfull(pub Vec<usize>);

pub(super) struct Auction {
    lots: Vec<Lot>,
    /// For each row that holds a lot, which one, and the row's bid.
    holders: HashMap<u64, (usize, Box<[f64]>)>,
}

struct Lot {
    price: f64,
    /// None where there is no limit.
    room: Option<u64>,
    /// For each other lot, this one's holders by how much more they bid for this than for that.
    leads: Vec<BTreeSet<(i64, u64)>>,
}

/// An integer that sorts as the number does.
fn ordered(number: f64) -> i64 {
    let bits = number.to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

impl Auction {
    /// Each lot's first price, and its capacity if it has one.
    pub(super) fn new(lots: &[(f64, Option<u64>)]) -> Self {
        let lot = |&(price, room)| Lot {
            price,
            room,
            leads: vec![BTreeSet::new(); lots.len()],
        };
        Self {
            lots: lots.iter().map(lot).collect(),
            holders: HashMap::default(),
        }
    }

    /// Places a row. `bid` is what each lot is worth to it, or minus infinity if it may not have it.
    pub(super) fn add(&mut self, row: u64, bid: &[f64]) -> Result<(), Overfull> {
        // What is lost by a chain of moves that ends in each lot, and the last of those moves.
        let costs = self.lots.iter().zip(bid).map(|(lot, bid)| lot.price - bid);
        let mut paths: Vec<(f64, Option<(usize, u64)>)> = costs.map(|cost| (cost, None)).collect();
        let mut full: Vec<usize> = Vec::new();
        let mut last = loop {
            let open = (0..paths.len()).filter(|at| paths[*at].0.is_finite() && !full.contains(at));
            let Some(lot) = open.min_by(|&a, &b| paths[a].0.total_cmp(&paths[b].0)) else {
                return Err(Overfull(full));
            };
            if self.lots[lot].room != Some(0) {
                break lot;
            }
            full.push(lot);
            for (other, leads) in self.lots[lot].leads.iter().enumerate() {
                if let Some(&(_, holder)) = leads.first().filter(|_| !full.contains(&other)) {
                    let bid = &self.holders[&holder].1;
                    let gain = |at: usize| bid[at] - self.lots[at].price;
                    let cost = paths[lot].0 + (gain(lot) - gain(other)).max(0.0);
                    if cost < paths[other].0 {
                        paths[other] = (cost, Some((lot, holder)));
                    }
                }
            }
        };
        for lot in full {
            self.lots[lot].price += paths[last].0 - paths[lot].0;
        }
        while let Some((from, holder)) = paths[last].1 {
            let bid = self.release(holder);
            self.hold(holder, last, &bid);
            last = from;
        }
        self.hold(row, last, bid);
        Ok(())
    }

    fn hold(&mut self, row: u64, at: usize, bid: &[f64]) {
        let lot = &mut self.lots[at];
        let Some(room) = &mut lot.room else {
            return;
        };
        *room -= 1;
        for other in (0..bid.len()).filter(|&other| other != at && bid[other].is_finite()) {
            lot.leads[other].insert((ordered(bid[at] - bid[other]), row));
        }
        self.holders.insert(row, (at, bid.into()));
    }

    fn release(&mut self, row: u64) -> Box<[f64]> {
        let (at, bid) = self.holders.remove(&row).expect("it is a holder");
        let lot = &mut self.lots[at];
        lot.room = lot.room.map(|room| room + 1);
        for (leads, other) in lot.leads.iter_mut().zip(&bid) {
            leads.remove(&(ordered(bid[at] - other), row));
        }
        bid
    }

    /// Each lot's price, and the lot of each row that holds one with a capacity.
    pub(super) fn close(self) -> (Vec<f64>, HashMap<u64, usize>) {
        let prices = self.lots.into_iter().map(|lot| lot.price).collect();
        let holders = self.holders.into_iter();
        (prices, holders.map(|(row, held)| (row, held.0)).collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Stream;

    use super::*;

    /// The most that any assignment earns, by trying them all.
    fn best(bids: &[[f64; 4]], room: [u64; 4]) -> f64 {
        let Some((bid, rest)) = bids.split_first() else {
            return 0.0;
        };
        let taking = |lot: usize| {
            let mut room = room;
            room[lot] -= 1;
            bid[lot] + best(rest, room)
        };
        let open = (0..4).filter(|&lot| room[lot] > 0);
        open.map(taking).fold(f64::NEG_INFINITY, f64::max)
    }

    #[test]
    fn the_assignment_is_the_best_and_the_prices_support_it() {
        let (mut rng, mut refused) = (Stream::seed_from_u64(1), 0);
        for _ in 0..200 {
            let room = [1, 2, rng.random_range(1..4), 99];
            let mut worth = |_| match rng.random_range(0..8) {
                0 | 1 => f64::NEG_INFINITY,
                2 => 0.5,
                _ => rng.random(),
            };
            let bids = [(); 7].map(|()| std::array::from_fn::<_, 4, _>(&mut worth));
            let mut auction = Auction::new(&room.map(|room| (0.0, (room < 99).then_some(room))));
            let placed = (0..)
                .zip(&bids)
                .try_for_each(|(row, bid)| auction.add(row, bid));
            assert_eq!(placed.is_ok(), best(&bids, room).is_finite());
            if placed.is_err() {
                refused += 1;
                continue;
            }
            let ((prices, holders), mut earned) = (auction.close(), 0.0);
            for (row, bid) in (0..).zip(&bids) {
                let lot = holders.get(&row).copied().unwrap_or(3);
                earned += bid[lot];
                assert!((0..4).all(|at| bid[at] - prices[at] < bid[lot] - prices[lot] + 1e-12));
            }
            assert!((earned - best(&bids, room)).abs() < 1e-12);
        }
        assert!((1..100).contains(&refused));
    }
}
