//! One draw at a time, from the caller's generator and the narrowest vectors.

use fearless_simd::{Level, dispatch, f64x2, mask64x2, prelude::*};
use rand::{Rng, RngExt};
use rand_distr::{Open01, StandardNormal};

use crate::envelope::{self, Envelope};
use crate::rejection::{Proposal, series_exceeds};
use crate::{Method, large_shape, strips};

/// A draw of J by the default method.
pub(crate) fn draw<R: Rng + ?Sized>(level: Level, rng: &mut R, b: f64, z: f64) -> f64 {
    if b > Method::ALWAYS_EXACT_SHAPE {
        return large_quantile(level, b, z, rng.sample(StandardNormal));
    }
    if b == 1.0 && z < strips::REACH {
        return strips::draw(rng, z);
    }
    loop {
        if let Some(x) = attempt(
            level,
            [b, z, rng.sample(StandardNormal), rng.sample(Open01)],
        ) {
            return x;
        }
    }
}

/// A draw from IG(b / `drift`, b²).
pub(crate) fn inverse_gaussian<R: Rng + ?Sized>(rng: &mut R, b: f64, drift: f64) -> f64 {
    let inputs = [b, drift, rng.sample(StandardNormal), rng.sample(Open01)];
    dispatch!(Level::baseline(), simd => {
        let [b, drift, normal, uniform] = splat(simd, inputs);
        Proposal::new(b, drift, normal, uniform).x[0]
    })
}

pub(crate) fn large_quantile(level: Level, b: f64, z: f64, normal: f64) -> f64 {
    dispatch!(level, simd => {
        let [b, z, normal] = splat(simd, [b, z, normal]);
        large_shape::quantile(b, z, normal)[0]
    })
}

/// One proposal, if it is accepted.
fn attempt(level: Level, inputs: [f64; 4]) -> Option<f64> {
    dispatch!(level, simd => {
        let [b, z, normal, uniform] = splat(simd, inputs);
        let proposal = if envelope::is_plain_worth_a_try(b, z).all_true() {
            Proposal::new(b, z, normal, uniform)
        } else {
            let Envelope { drift, offset, slope } = envelope::best(b, z);
            Proposal::new(b, drift, normal, uniform).under(offset, slope)
        };
        let accepted = proposal.is_surely_accepted(b).all_true()
            || series_exceeds(b, proposal.x, proposal.level, mask64x2::splat(simd, true)).all_true();
        accepted.then_some(proposal.x[0])
    })
}

#[inline(always)]
fn splat<S: Simd, const N: usize>(simd: S, values: [f64; N]) -> [f64x2<S>; N] {
    let mut vectors = [f64x2::splat(simd, 0.0); N];
    for (vector, value) in vectors.iter_mut().zip(values) {
        *vector = f64x2::splat(simd, value);
    }
    vectors
}
