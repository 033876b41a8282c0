//! The passes that move draws from the input, through the queues, to the output.
//!
//! Arithmetic and bookkeeping run in separate loops. A store whose address waits on a long
//! computation would hold up the loads of the next vector.

use fearless_simd::prelude::*;

use super::noise::{Noise, Seeds};
use super::queue::{BLOCK, Column, Queue, Rows, each, first_rows, lanes_of, rows_of};
use super::{Floats, LANES, Request, store};
use crate::rejection::{Proposal, series_exceeds};
use crate::{Method, envelope, large_shape, saddlepoint::Saddlepoint, strips};

/// The draws that are still open. Their places in the output hold 0, or the sum of some pieces.
#[derive(Clone, Default)]
pub(super) struct Backlog {
    /// Exact draws with a proposal to be judged, in `x` and `level`.
    exact: Queue,
    x: Column,
    level: Column,
    /// Exact draws that need a new proposal.
    waiting: Queue,
    /// Draws above the always-exact range.
    large: Queue,
    /// What one loop of a pass hands to the next.
    spare: [Column; 3],
}

/// The pieces of one large exact draw that are not yet queued.
#[derive(Default)]
pub(super) struct Pieces {
    row: (usize, f64, f64),
    left: u32,
}

impl Backlog {
    pub(super) fn clear(&mut self) {
        (self.exact.len, self.waiting.len, self.large.len) = (0, 0, 0);
    }

    pub(super) fn exact_draws(&self) -> usize {
        self.exact.len + self.waiting.len
    }

    pub(super) fn large_draws(&self) -> usize {
        self.large.len
    }

    /// Draws from the strips where they apply, tries the plain envelope once where it is likely to
    /// do, and queues all that stays open. `out` is the block from `offset`.
    #[inline(always)]
    pub(super) fn take_block<S: Simd>(
        &mut self,
        simd: S,
        noise: &mut Noise<S>,
        rng: &mut dyn Seeds,
        request: Request,
        offset: usize,
        out: &mut [f64],
    ) {
        let all = first_rows(out.len());
        let (mut large, mut plain): (Rows, Rows) = (0, 0);
        let (mut tabled, mut slow): (Rows, Rows) = (0, 0);
        for start in (0..out.len()).step_by(LANES) {
            let (b, z) = request.load(simd, offset + start);
            large |= rows_of(b.simd_gt(Method::ALWAYS_EXACT_SHAPE), start);
            plain |= rows_of(envelope::is_plain_worth_a_try(b, z), start);
            tabled |= rows_of(b.simd_eq(1.0) & z.simd_lt(strips::REACH), start);
            slow |= rows_of(z.simd_lt(strips::SLOW_ENVELOPE), start);
        }
        // Strips are scalar work, so wide vectors beat them unless most proposals would be slow.
        let is_slow = 2 * (all & tabled & slow).count_ones() > all.count_ones();
        tabled &= if is_slow || S::f64s::LEN < 4 { all } else { 0 };
        (large, plain) = (all & large, all & plain & !large & !tabled);

        if large == all && request.method == Method::Auto {
            noise.stock_normals(out.len());
            for start in (0..out.len()).step_by(LANES) {
                let (b, z) = request.load(simd, offset + start);
                store(
                    large_shape::quantile(b, z, noise.normal()) * 0.25,
                    &mut out[start..],
                );
            }
            return;
        }

        if plain == 0 {
            out.fill(0.0);
        } else {
            let [xs, levels, _] = &mut self.spare;
            noise.stock_normals(out.len());
            for start in (0..out.len()).step_by(LANES) {
                let (b, z) = request.load(simd, offset + start);
                let Proposal { x, level } = Proposal::new(b, z, noise.normal(), noise.uniform());
                xs.store(start, x);
                levels.store(start, level);
            }
            let mut undecided = plain;
            for start in (0..out.len()).step_by(LANES) {
                let (b, _) = request.load(simd, offset + start);
                let (x, level) = (xs.load(simd, start), levels.load(simd, start));
                let accepted =
                    Proposal { x, level }.is_surely_accepted(b) & lanes_of(simd, plain, start);
                undecided ^= rows_of(accepted, start);
                store(
                    accepted.select(x * 0.25, Floats::splat(simd, 0.0)),
                    &mut out[start..],
                );
            }
            for row in each(undecided) {
                self.x.0[self.exact.len] = xs.0[row];
                self.level.0[self.exact.len] = levels.0[row];
                self.exact.push(request.row(offset + row));
            }
        }
        if tabled != 0 {
            self.draw_from_strips(noise, rng, tabled, &request.c[offset..], out);
        }
        for row in each(large) {
            self.large.push(request.row(offset + row));
        }
        for row in each(all & !large & !plain & !tabled) {
            self.waiting.push(request.row(offset + row));
        }
    }

    /// Draws these rows, which have b = 1.
    #[inline(always)]
    fn draw_from_strips<S: Simd>(
        &mut self,
        noise: &mut Noise<S>,
        rng: &mut dyn Seeds,
        rows: Rows,
        c: &[f64],
        out: &mut [f64],
    ) {
        let [across, up, _] = &mut self.spare;
        for start in (0..out.len()).step_by(LANES) {
            across.store(start, noise.uniform());
            up.store(start, noise.uniform());
        }
        let mut open: Rows = 0;
        for row in each(rows) {
            let (x, is_accepted) = strips::quick(0.5 * c[row].abs(), across.0[row], up.0[row]);
            out[row] = 0.25 * x;
            open |= Rows::from(!is_accepted) << row;
        }
        for row in each(open) {
            out[row] = 0.25 * strips::finish(rng, 0.5 * c[row].abs(), across.0[row], up.0[row]);
        }
    }

    /// Makes a proposal for each waiting draw.
    #[inline(always)]
    pub(super) fn propose<S: Simd>(&mut self, simd: S, noise: &mut Noise<S>) {
        let len = std::mem::take(&mut self.waiting.len);
        let first = self.exact.len;
        let [drifts, offsets, slopes] = &mut self.spare;
        for start in (0..len).step_by(LANES) {
            let (b, z) = (
                self.waiting.b.load(simd, start),
                self.waiting.z.load(simd, start),
            );
            let at = first + start;
            self.exact.place[at..][..LANES].copy_from_slice(&self.waiting.place[start..][..LANES]);
            self.exact.b.store(at, b);
            self.exact.z.store(at, z);
            let envelope = envelope::best(b, z);
            drifts.store(start, envelope.drift);
            offsets.store(start, envelope.offset);
            slopes.store(start, envelope.slope);
        }
        noise.stock_normals(len);
        for start in (0..len).step_by(LANES) {
            let (b, drift) = (self.waiting.b.load(simd, start), drifts.load(simd, start));
            let Proposal { x, level } = Proposal::new(b, drift, noise.normal(), noise.uniform());
            self.x.store(first + start, x);
            self.level.store(first + start, level);
        }
        for start in (0..len).step_by(LANES) {
            let at = first + start;
            let proposal = Proposal {
                x: self.x.load(simd, at),
                level: self.level.load(simd, at),
            };
            self.level.store(
                at,
                proposal
                    .under(offsets.load(simd, start), slopes.load(simd, start))
                    .level,
            );
        }
        self.exact.len += len;
    }

    /// Adds each accepted proposal to its place, and sends the others back to wait.
    #[inline(always)]
    pub(super) fn judge<S: Simd>(&mut self, simd: S, out: &mut [f64]) {
        let len = std::mem::take(&mut self.exact.len);
        for offset in (0..len).step_by(BLOCK) {
            let all = first_rows(len - offset);
            let mut accepted = 0;
            for start in (0..BLOCK.min(len - offset)).step_by(LANES) {
                let at = offset + start;
                let (b, x, level) = (
                    self.exact.b.load(simd, at),
                    self.x.load(simd, at),
                    self.level.load(simd, at),
                );
                accepted |= rows_of(
                    series_exceeds(b, x, level, lanes_of(simd, all, start)),
                    start,
                );
            }
            for row in each(accepted) {
                out[self.exact.place[offset + row]] += 0.25 * self.x.0[offset + row];
            }
            for row in each(all & !accepted) {
                self.waiting.push(self.exact.row(offset + row));
            }
        }
    }

    #[inline(always)]
    pub(super) fn draw_large<S: Simd>(&mut self, simd: S, noise: &mut Noise<S>, out: &mut [f64]) {
        let len = std::mem::take(&mut self.large.len);
        noise.stock_normals(len);
        for start in (0..len).step_by(LANES) {
            let (b, z) = (
                self.large.b.load(simd, start),
                self.large.z.load(simd, start),
            );
            self.spare[0].store(start, large_shape::quantile(b, z, noise.normal()) * 0.25);
        }
        for (&place, &draw) in self.large.place[..len].iter().zip(&self.spare[0].0) {
            out[place] = draw;
        }
    }

    pub(super) fn draw_saddlepoint(&mut self, rng: &mut dyn Seeds, out: &mut [f64]) {
        for at in 0..std::mem::take(&mut self.large.len) {
            let (place, b, z) = self.large.row(at);
            out[place] = 0.25 * Saddlepoint::draw(rng, b, z);
        }
    }

    /// Queues pieces of large draws, whose sum is the exact draw, until a block is open.
    pub(super) fn cut_large(&mut self, pieces: &mut Pieces) {
        while self.exact_draws() < BLOCK {
            if pieces.left == 0 {
                let Some(last) = self.large.len.checked_sub(1) else {
                    return;
                };
                self.large.len = last;
                let (place, b, z) = self.large.row(last);
                pieces.left = envelope::piece_count(b, z);
                pieces.row = (place, b / f64::from(pieces.left), z);
            }
            self.waiting.push(pieces.row);
            pieces.left -= 1;
        }
    }
}
