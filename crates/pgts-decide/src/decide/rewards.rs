//! A pool's scores as rewards: the chance of one, times its size if it has one.

use std::slice;

use fearless_simd::dispatch;

use super::draws::Shrink;
use super::fading_floor::FadingFloor;
use super::pool::{Pool, Posterior};
use super::scoring::{Batch, OnFault};
use super::{Request, Scores};
use crate::error::Result;
use crate::lanes::{LANES, Wide, ln_sigmoid};
use crate::logistic::sigmoids;
use crate::random::{normal, stream};
use crate::tuning::TUNING;

impl<'a> Batch<'a> {
    /// Of one request, which it checks.
    #[inline]
    pub(super) fn of(request: &'a Request, shrink: Shrink, is_choosing: bool) -> Result<Self> {
        request.check()?;
        Ok(Self {
            arms: request.arms(),
            contexts: slice::from_ref(&request.context),
            shrink,
            is_choosing,
            is_averaged: false,
        })
    }
}

impl Pool {
    /// Writes every draw's score in the first slot, under this pool's own model: its log odds or,
    /// for amounts, the logarithm of its expected amount.
    #[inline]
    pub(super) fn score_own(
        &self,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        self.score_in(0.0, batch, outs, on_fault)
    }

    /// The same with amounts in a unit whose logarithm is `log_size`.
    pub(super) fn score_in(
        &self,
        log_size: f64,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        self.score_with(&self.chance, batch, outs, on_fault)?;
        outs.iter_mut()
            .for_each(|out| out.range = self.settings.other_range());
        if batch.is_choosing {
            let floor = FadingFloor::new(&self.settings, batch.shrink);
            outs.iter_mut().for_each(|out| out.floor = floor);
        }
        let Some(size) = &self.size else {
            return Ok(());
        };
        let (mut sizes, log_unit) = (
            vec![Scores::default(); outs.len()],
            (size.shared.log_unit - log_size) as f32,
        );
        // An arm that seldom sells may sell dear, so the doubt about its usual size is not shrunk.
        let shrink = Shrink {
            level: if batch.is_choosing {
                1.0
            } else {
                batch.shrink.level
            },
            ..batch.shrink
        };
        self.score_with(size, &Batch { shrink, ..*batch }, &mut sizes, on_fault)?;
        for (out, sizes) in outs.iter_mut().zip(&sizes) {
            dispatch!(pgts_simd::level(), simd => for (out, sizes) in out.values_mut().chunks_exact_mut(LANES).zip(sizes.values().chunks_exact(LANES)) {
                let [a, b, c, d] = Wide::read(simd, out).0;
                let chances = Wide([ln_sigmoid(a), ln_sigmoid(b), ln_sigmoid(c), ln_sigmoid(d)]);
                chances.plus_wide(-1.0, Wide::read(simd, sizes)).plus_wide(1.0, Wide::splat(simd, log_unit)).write(out);
            });
        }
        self.doubt_sizes(size, batch, outs);
        Ok(())
    }

    /// Adds the doubt that the model of sizes lacks, since it takes all arms' sales to vary alike.
    fn doubt_sizes(&self, size: &Posterior, batch: &Batch, outs: &mut [Scores]) {
        let usual_rate = size.shared.weight / self.chance.shared.weight;
        for out in outs.iter_mut() {
            out.lacks_unit = size.shared.weight == 0.0;
        }
        for (at, arm) in batch.arms.iter().enumerate() {
            let sales = size
                .arms
                .get(&arm.key)
                .map(|own| own.sums)
                .unwrap_or_default();
            // A mean that rests on a few big sales is about as unsure as their number.
            if sales.total_of_squares > 0.0 && batch.shrink != Shrink::FULLY {
                let variance = (sales.total_of_squares / sales.total.powi(2)).min(1.0) as f32;
                let rng = &mut stream(self.prior_seed, arm.key);
                let shifts: [f32; LANES] =
                    std::array::from_fn(|_| variance.sqrt() * normal(rng) as f32);
                let centre = shifts.iter().sum::<f32>() / LANES as f32 + variance / 2.0;
                for out in outs.iter_mut() {
                    let stride = out.stride();
                    let scores = out.values_mut()[at * stride..][..stride].iter_mut();
                    scores
                        .zip(shifts.iter().cycle())
                        .for_each(|(score, shift)| *score += shift - centre);
                }
            }
            if batch.is_choosing && sales.successes < TUNING.sizes.known_mean && usual_rate > 0.0 {
                let seen = self.evidence(arm);
                if seen.successes < TUNING.sizes.known_mean {
                    let missed = seen.trials * usual_rate / TUNING.sizes.dearest;
                    let claim = (1.0 + missed.powi(4)).recip() as f32;
                    outs.iter_mut().for_each(|out| out.unsold.push((at, claim)));
                }
            }
        }
    }

    /// Every draw's chance of a reward, before shrinking, arm after arm.
    pub fn rates(&self, request: &Request) -> Result<Vec<f64>> {
        let (batch, mut scores) = (
            Batch::of(request, Shrink::NONE, false)?,
            [Scores::default()],
        );
        self.score_with(&self.chance, &batch, &mut scores, &mut |_, fault| {
            Err(fault)
        })?;
        let mut rates = scores[0].to_vec();
        sigmoids(&mut rates);
        Ok(rates)
    }

    /// The same for the expected reward of this pool's own model.
    pub fn own_rewards(&self, request: &Request) -> Result<Vec<f64>> {
        let mut rewards = self.own_scores(request, false)?;
        self.settings.outcome.make_rewards(&mut rewards);
        Ok(rewards)
    }

    /// The same for its score, which may be for a mean over visitors.
    pub fn own_scores(&self, request: &Request, is_averaged: bool) -> Result<Vec<f64>> {
        let (batch, mut scores) = (
            Batch {
                is_averaged,
                ..Batch::of(request, Shrink::NONE, false)?
            },
            [Scores::default()],
        );
        self.score_own(&batch, &mut scores, &mut |_, fault| Err(fault))?;
        Ok(scores[0].to_vec())
    }

    /// Each arm's score under the posterior mean of this pool's own model.
    pub fn centres(&self, request: &Request) -> Result<Vec<f32>> {
        let (batch, mut scores) = (
            Batch::of(request, Shrink::FULLY, false)?,
            [Scores::default()],
        );
        self.score_own(&batch, &mut scores, &mut |_, fault| Err(fault))?;
        Ok((0..batch.arms.len())
            .map(|arm| scores[0].of(arm)[0])
            .collect())
    }
}
