//! What values, prices and eligibility make of the scores.

use fearless_simd::{dispatch, f32x16, prelude::*};
use pgts_simd::single::exp;

use super::fading_floor::{FEW_DRAWS, FadingFloor};
use super::{Row, Scores, twins};
use crate::lanes::{LANES, Lanes};
use crate::schema::Offer;
use crate::settings::Outcome;
use crate::tuning::TUNING;

impl Scores {
    /// Turns the scores into numbers that rank as reward × value - price does.
    #[inline]
    pub(super) fn weigh(&mut self, offer: &Offer, row: &Row, outcome: Outcome) {
        let has_values = offer.has_values || !row.values.is_empty();
        let has_prices = offer.has_prices || !row.prices.is_empty();
        if has_prices || self.unit.is_some() || (has_values && outcome == Outcome::Rate) {
            self.net_rewards(offer, row, outcome);
        } else if has_values || !row.eligible.is_empty() {
            // Logs rank alike, and do not saturate.
            let stride = self.stride();
            for (arm, scores) in self.values_mut().chunks_exact_mut(stride).enumerate() {
                match row.value(offer, arm) {
                    1.0 => {}
                    0.0 => scores.fill(f32::MIN),
                    value => {
                        let log = value.ln() as f32;
                        scores.iter_mut().for_each(|score| *score += log);
                    }
                }
            }
            self.set_apart(offer, row);
        }
    }

    /// Turns the scores into reward × value - price, in the unit that it returns.
    pub(super) fn net_rewards(&mut self, offer: &Offer, row: &Row, outcome: Outcome) -> f64 {
        // Single precision has less range than values and prices may have.
        let most = |of: &dyn Fn(usize) -> f64| {
            let eligible = (0..self.arms).filter(|&arm| row.allows(arm));
            eligible.map(of).fold(f64::MIN_POSITIVE, f64::max)
        };
        let top_value = most(&|arm| row.value(offer, arm));
        let [low, high] = self.range.unwrap_or([0.0, 1.0]);
        let mut unit = top_value * self.unit.unwrap_or(1.0) * (high - low);
        if self.lacks_unit && offer.has_prices {
            let top_price = most(&|arm| offer.arms[arm].price.unwrap_or(0.0).abs());
            unit = TUNING.limits.hoped_size * top_price;
        }
        let single = |number: f64| number.clamp(-1e37, 1e37) as f32;
        let (stride, is_linear, mut worth) = (self.stride(), self.unit.is_some(), 0.0f32);
        let (charges, charged) = (
            std::mem::take(&mut self.charges),
            single(top_value.recip()).min(1e7),
        );
        let price = |arm| single((row.price(offer, arm) - low * row.value(offer, arm)) / unit);
        if offer.has_prices {
            self.prices.extend((0..self.arms).map(price));
        }
        dispatch!(pgts_simd::level(), simd => {
            for (arm, scores) in self.values_mut().chunks_exact_mut(stride).enumerate() {
                let value = f32x16::splat(simd, single(row.value(offer, arm) / top_value));
                let price = price(arm);
                for (at, lanes) in scores.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                    let x = f32x16::from_slice(simd, lanes);
                    let mut reward = match outcome {
                        _ if is_linear => value * x,
                        Outcome::Rate => value / (exp(-x) + 1.0),
                        Outcome::Amount => value * exp(x),
                    };
                    if at == 0 && row.allows(arm) {
                        worth = worth.max(reward.as_slice()[..FEW_DRAWS].iter().sum::<f32>().abs());
                    }
                    if !charges.is_empty() {
                        reward -= f32x16::from_slice(simd, &charges[arm * stride + 16 * at..][..16]) * charged;
                    }
                    (reward - price).store_slice(lanes);
                }
            }
        });
        // Under a limit that no arm seems to keep, what is at stake is the cheapest arm's charge.
        let charge = |draws: &[f32]| draws[..FEW_DRAWS].iter().sum::<f32>();
        let eligible = charges
            .chunks(stride)
            .enumerate()
            .filter(|of| row.allows(of.0));
        if let Some(least) = eligible.map(|of| charge(of.1)).reduce(f32::min) {
            worth = worth.max(least * charged);
            self.floor.budget = self.floor.budget.max(least / FEW_DRAWS as f32);
        }
        self.charges = charges;
        self.set_apart(offer, row);
        self.floor.worth = Some(worth / FEW_DRAWS as f32);
        // A row's prices ration arms that have a capacity, which the floor would overrun.
        if !row.prices.is_empty() {
            self.floor = FadingFloor::default();
        }
        unit
    }

    /// Multiplies the rewards under one block of draws by `factors`. The prices stay as they are.
    pub(super) fn scale_rewards(&mut self, block: usize, factors: &Lanes) {
        let (stride, prices) = (self.stride(), std::mem::take(&mut self.prices));
        for (scores, price) in self.values_mut().chunks_exact_mut(stride).zip(&prices) {
            for (score, factor) in scores[block * LANES..].iter_mut().zip(factors.0) {
                *score = (*score + price) * factor - price;
            }
        }
        self.prices = prices;
    }

    /// Bars arms that are not eligible, and parts twins that are offered on different terms.
    fn set_apart(&mut self, offer: &Offer, row: &Row) {
        for arm in (0..row.eligible.len()).filter(|&arm| !row.allows(arm)) {
            self.bar(arm);
        }
        twins::split(&mut self.twins, |arm| {
            // Adding zero makes -0 and 0 alike.
            let terms = [row.value(offer, arm), row.price(offer, arm)].map(|x| (x + 0.0).to_bits());
            (terms, row.allows(arm))
        });
    }
}
