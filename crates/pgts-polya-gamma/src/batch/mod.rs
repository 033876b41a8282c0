//! Many draws at once, in SIMD lanes.
//!
//! One pass over each block of the input finishes the easy draws in place and sorts the rest into
//! queues. The queues are worked off whenever they hold a block, and at the end.

mod noise;
mod passes;
mod queue;

use fearless_simd::{Level, dispatch, f64x8, mask64x8, prelude::*, u64x8};

use crate::{Method, error::MAX_PARAMETER, single};
use noise::Noise;
pub(crate) use noise::Seeds;
use passes::{Backlog, Pieces};
use queue::{BLOCK, Column};

// Eight lanes on every path. Where registers are narrower, their chains of dependent operations
// overlap, and latency is what limits these kernels.
type Floats<S> = f64x8<S>;
type Words<S> = u64x8<S>;
type Mask<S> = mask64x8<S>;
const LANES: usize = 8;

/// Up to this many draws, seeding the lanes costs more than it saves.
const FEW: usize = 4;

/// The b of each draw.
#[derive(Clone, Copy)]
pub(crate) enum Shapes<'a> {
    Each(&'a [f64]),
    Same(f64),
}

/// A call's input, of the same length as its output.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) method: Method,
    pub(crate) b: Shapes<'a>,
    pub(crate) c: &'a [f64],
}

impl Request<'_> {
    #[inline(always)]
    fn row(&self, place: usize) -> (usize, f64, f64) {
        let b = match self.b {
            Shapes::Each(b) => b[place],
            Shapes::Same(b) => b,
        };
        (place, b, 0.5 * self.c[place].abs())
    }

    /// The b and z of the vector from `start`.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, start: usize) -> (Floats<S>, Floats<S>) {
        let b = match self.b {
            Shapes::Each(b) => load(simd, &b[start..]),
            Shapes::Same(b) => Floats::splat(simd, b),
        };
        (b, load(simd, &self.c[start..]).abs() * 0.5)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Scratch {
    normals: Column,
    backlog: Backlog,
}

/// Whether every b and c is in range.
pub(crate) fn all_in_range(level: Level, request: Request) -> bool {
    let max_shape = request.method.max_shape();
    let shapes = match &request.b {
        Shapes::Each(b) => b,
        Shapes::Same(b) => std::slice::from_ref(b),
    };
    // No early exit, so that both folds are vectorised.
    dispatch!(level, _ => {
        shapes.iter().fold(true, |ok, &b| ok & (b > 0.0) & (b <= max_shape))
            & request.c.iter().fold(true, |ok, c| ok & (c.abs() <= MAX_PARAMETER))
    })
}

/// Fills `out` for a request that is in range.
pub(crate) fn fill(
    level: Level,
    scratch: &mut Scratch,
    rng: &mut dyn Seeds,
    request: Request,
    out: &mut [f64],
) {
    if out.len() <= FEW && request.method == Method::Auto {
        for (place, out) in out.iter_mut().enumerate() {
            let (_, b, z) = request.row(place);
            *out = 0.25 * single::draw(level, rng, b, z);
        }
    } else {
        dispatch!(level, simd => fill_in_lanes(simd, scratch, rng, request, out));
    }
}

#[inline(always)]
fn fill_in_lanes<S: Simd>(
    simd: S,
    scratch: &mut Scratch,
    rng: &mut dyn Seeds,
    request: Request,
    out: &mut [f64],
) {
    let mut noise = Noise::new(simd, rng, &mut scratch.normals);
    let backlog = &mut scratch.backlog;
    // A panic in the caller's generator could have left rows behind.
    backlog.clear();
    let mut pieces = Pieces::default();

    for start in (0..out.len()).step_by(BLOCK) {
        let end = out.len().min(start + BLOCK);
        backlog.take_block(simd, &mut noise, rng, request, start, &mut out[start..end]);
        let due = if end == out.len() { 1 } else { BLOCK };
        match request.method {
            Method::Auto if backlog.large_draws() >= due => {
                backlog.draw_large(simd, &mut noise, out)
            }
            Method::Saddlepoint => backlog.draw_saddlepoint(rng, out),
            Method::Auto | Method::Exact => {}
        }
        loop {
            if request.method == Method::Exact {
                backlog.cut_large(&mut pieces);
            }
            if backlog.exact_draws() < due {
                break;
            }
            backlog.propose(simd, &mut noise);
            backlog.judge(simd, out);
        }
    }
}

/// The first vector of `values`, padded with ones.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> Floats<S> {
    match values.get(..LANES) {
        Some(full) => Floats::from_slice(simd, full),
        None => Floats::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(1.0)),
    }
}

/// Writes as many lanes as `out` has room for.
#[inline(always)]
fn store<S: Simd>(values: Floats<S>, out: &mut [f64]) {
    match out.get_mut(..LANES) {
        Some(full) => values.store_slice(full),
        None => out.copy_from_slice(&values.as_slice()[..out.len()]),
    }
}
