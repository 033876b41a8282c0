//! Exact draws at b = 1, the case of a single click, from tables of strips (Ahrens 1993).
//!
//! A table covers the density at one z with strips of equal area. A draw picks a strip and a point
//! in it, and nearly always that point is plainly under the density. A greater z only multiplies
//! the density by exp(-(z² - z₀²) x / 2), so the nearest table below serves.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};
use std::sync::OnceLock;

use rand::{Rng, RngExt};
use rand_distr::Open01;

/// From this z on, the plain envelope nearly always accepts, and is as fast.
pub(crate) const REACH: f64 = 4.0;

/// Below this z the plain envelope rejects over a seventh of its proposals.
pub(crate) const SLOW_ENVELOPE: f64 = 0.9;

const TABLES_PER_UNIT: f64 = 16.0;
const STRIPS: usize = 256;

/// Room for rounding, and for the mode not being known exactly.
const MARGIN: f64 = 1e-9;

struct Table {
    z: f64,
    /// The area of each strip, and of the exponential that covers the tail.
    area: f64,
    /// The place of the tail. Those after it are empty.
    tail: usize,
    edges: [f64; STRIPS + 1],
    /// The share of each strip's height that is under the density all the way across.
    floors: [f32; STRIPS],
}

/// A draw of J at b = 1, for z below [`REACH`].
pub(crate) fn draw<R: Rng + ?Sized>(rng: &mut R, z: f64) -> f64 {
    let (across, up) = (rng.sample(Open01), rng.sample(Open01));
    match quick(z, across, up) {
        (x, true) => x,
        _ => finish(rng, z, across, up),
    }
}

/// The proposal for two uniform draws, and whether it is surely accepted.
#[inline(always)]
pub(crate) fn quick(z: f64, across: f64, up: f64) -> (f64, bool) {
    let table = Table::below(z);
    let (strip, level) = split(up);
    let x = table.point(strip, across);
    let tilt = 0.5 * (z * z - table.z * table.z) * x;
    (x, level < f64::from(table.floors[strip]) * (1.0 - tilt))
}

/// Settles a proposal that [`quick`] left open, and makes others until one is accepted.
#[inline(never)]
pub(crate) fn finish<R: Rng + ?Sized>(rng: &mut R, z: f64, mut across: f64, mut up: f64) -> f64 {
    loop {
        if let Some(x) = Table::below(z).judge(z, across, up) {
            return x;
        }
        (across, up) = (rng.sample(Open01), rng.sample(Open01));
        if let (x, true) = quick(z, across, up) {
            return x;
        }
    }
}

/// One uniform draw gives a strip, and a level in it.
#[inline(always)]
fn split(up: f64) -> (usize, f64) {
    let bits = (up + 1.0).to_bits();
    let level = f64::from_bits(bits << 20 >> 12 | 1.0_f64.to_bits()) - 1.0;
    ((bits >> 44) as usize % STRIPS, level)
}

/// J's density over cosh z, from whichever of its two series falls faster (Devroye 2009).
fn density(x: f64, z: f64) -> f64 {
    let (first, exponent, q) = if x < FRAC_2_PI {
        let ratio = FRAC_2_PI / x;
        (ratio * ratio.sqrt(), 0.5 / x, (-4.0 / x).exp())
    } else {
        (1.0, PI * PI / 8.0 * x, (-PI * PI * x).exp())
    };
    let series = 1.0 - q * (3.0 - q * q * (5.0 - 7.0 * q * q * q));
    FRAC_PI_2 * first * (-exponent - 0.5 * z * z * x).exp() * series
}

/// The density lies under π/2 exp(-rate x).
fn tail_rate(z: f64) -> f64 {
    PI * PI / 8.0 + 0.5 * z * z
}

impl Table {
    #[inline(always)]
    fn below(z: f64) -> &'static Self {
        const COUNT: usize = (REACH * TABLES_PER_UNIT) as usize;
        static TABLES: [OnceLock<Table>; COUNT] = [const { OnceLock::new() }; COUNT];
        let at = usize::from((z * TABLES_PER_UNIT) as u8) % COUNT;
        TABLES[at].get_or_init(|| Self::new(at as f64 / TABLES_PER_UNIT))
    }

    #[cold]
    fn new(z: f64) -> Self {
        let (mut low, mut high) = (0.01, 1.0);
        while high - low > 1e-8 {
            let third = (high - low) / 3.0;
            if density(low + third, z) < density(high - third, z) {
                low += third;
            } else {
                high -= third;
            }
        }
        let least = (z.cosh() * STRIPS as f64).recip();
        (2..)
            .find_map(|step| Self::with_area(z, low, least * (1.0 + 0.01 * f64::from(step))))
            .expect("a large enough area needs few strips")
    }

    /// Lays strips outward from the mode, each as high as its inner edge. `None` if too many.
    fn with_area(z: f64, mode: f64, area: f64) -> Option<Self> {
        let width = |x: f64| area / (density(x, z) * (1.0 + MARGIN));
        let (mut edges, mut last) = ([mode; STRIPS + 1], 0);
        while edges[last] > 0.0 {
            *edges.get_mut(last + 1)? = edges[last] - width(edges[last]);
            last += 1;
        }
        edges[..=last].reverse();
        while FRAC_PI_2 * (-tail_rate(z) * edges[last]).exp() / tail_rate(z) > area {
            *edges.get_mut(last + 1)? = edges[last] + width(edges[last]);
            last += 1;
        }
        let floors = std::array::from_fn(|strip| match edges[strip..] {
            [from, to, ..] if strip < last && from > 0.0 => {
                let lowest = density(from, z).min(density(to, z));
                ((lowest * (to - from) / area) as f32).next_down().max(0.0)
            }
            _ => 0.0,
        });
        (last < STRIPS).then_some(Self {
            z,
            area,
            tail: last,
            edges,
            floors,
        })
    }

    #[inline(always)]
    fn point(&self, strip: usize, across: f64) -> f64 {
        self.edges[strip] + across * (self.edges[strip + 1] - self.edges[strip])
    }

    fn judge(&self, z: f64, across: f64, up: f64) -> Option<f64> {
        let (strip, level) = split(up);
        let (x, height) = if strip < self.tail {
            let width = self.edges[strip + 1] - self.edges[strip];
            (self.point(strip, across), self.area / width)
        } else if strip == self.tail {
            let rate = tail_rate(self.z);
            (
                self.edges[strip] - across.ln() / rate,
                self.area * rate * across,
            )
        } else {
            return None;
        };
        (x > 0.0 && level * height < density(x, z)).then_some(x)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PolyaGamma;

    #[test]
    fn every_strip_covers_the_density_and_its_floor_lies_under_it() {
        for at in 0..(REACH * TABLES_PER_UNIT) as u32 {
            let z = f64::from(at) / TABLES_PER_UNIT;
            let (table, law) = (Table::below(z), PolyaGamma::new(1.0, 2.0 * z).unwrap());
            assert!(table.area * STRIPS as f64 * z.cosh() < 1.07, "{z}");
            for strip in 0..table.tail {
                let height = table.area / (table.edges[strip + 1] - table.edges[strip]);
                for x in (0..=8).map(|step| table.point(strip, f64::from(step) / 8.0)) {
                    let share = if x > 0.0 { density(x, z) / height } else { 0.0 };
                    assert!(
                        (table.floors[strip].into()..=1.0).contains(&share),
                        "{z} {x}"
                    );
                }
            }
            let (start, rate) = (table.edges[table.tail], tail_rate(z));
            for x in (0..50).map(|step| start + f64::from(step) / 5.0) {
                assert!(density(x, z) <= table.area * rate * (rate * (start - x)).exp());
            }
            for x in [0.03, 0.2, 0.63, 0.64, 2.0, 9.0] {
                let ratio = 4.0 * z.cosh() * density(x, z) / law.pdf(x / 4.0);
                assert!((ratio - 1.0).abs() < 1e-9, "{z} {x}");
            }
        }
    }
}
