//! From a request to every arm's score under every draw.

use std::cell::Cell;
use std::f32::consts::FRAC_1_SQRT_2;
use std::sync::LazyLock;

use fearless_simd::{Simd, dispatch};

use super::draws::Shrink;
use super::pool::{Pool, Posterior, Shared};
use super::{Request, Scores};
use crate::error::Result;
use crate::model::{Crossing, Family, Group, Owner, Record, Shape, Table, Term, Vocabulary};
use crate::posterior::chains::{Entry, LANES, Lanes, Wide, level, ln_sigmoid};
use crate::posterior::sigmoids;
use crate::random::{normal, stream};
use crate::schema::{Arm, Features, pair};
use crate::settings::amount_of;

const NORMALS: usize = 4096;

/// Standard normal draws for a key: the sum of two stretches of fixed tables.
#[inline(always)]
fn prior_draws<S: Simd>(simd: S, key: u64) -> Wide<S> {
    static TABLES: LazyLock<[Vec<f32>; 2]> = LazyLock::new(|| {
        [0, 1].map(|table| {
            let rng = &mut stream(0, table);
            let mut values: Vec<f64> = (0..NORMALS).map(|_| normal(rng)).collect();
            let mean = crate::linalg::mean(&values);
            values.iter_mut().for_each(|value| *value -= mean);
            let gain = FRAC_1_SQRT_2 / crate::linalg::variance(&values).sqrt() as f32;
            values
                .iter()
                .cycle()
                .take(NORMALS + LANES)
                .map(|&value| value as f32 * gain)
                .collect()
        })
    });
    let [first, second] = &*TABLES;
    let other = Wide::read(simd, &second[(key >> 32) as usize % NORMALS..]);
    Wide::read(simd, &first[key as usize % NORMALS..]).plus_wide(1.0, other)
}

/// Buffers that a thread keeps from one request to the next.
#[derive(Default)]
struct Scratch {
    record: Record,
    context: Vec<Entry>,
    /// The constant, and the context's cells that are multiplied with the arms'.
    factors: Vec<Entry>,
    arm: Vec<Entry>,
    matches: Vec<Entry>,
    /// For each group, the score that all arms have. Then the same for each column in `found`.
    common: Vec<Lanes>,
    found: Table<usize>,
    /// The first arm of each kind that has no draws of its own.
    firsts: Table<u32>,
    twins: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Scorer<'a> {
    pool: &'a Pool,
    posterior: &'a Posterior,
    shrink: Shrink,
    /// Whether the scores are to be chosen by. Otherwise they carry all that is unknown.
    is_choosing: bool,
    groups: usize,
    seed: u64,
}

impl Scorer<'_> {
    /// Sets `cells` to the features' columns. `unseen` gets the term of each value that has none.
    #[inline(always)]
    fn encode(
        self,
        owner: Owner,
        features: &Features,
        record: &mut Record,
        cells: &mut Vec<Entry>,
        mut unseen: impl FnMut(Term),
    ) -> Result<()> {
        let vocabularies = &self.posterior.shared.vocabularies;
        let vocabulary: &Vocabulary = if let Owner::Context = owner {
            &vocabularies.context
        } else {
            &vocabularies.arms
        };
        let mut fault = Ok(());
        let other = |entry, kind| {
            if fault.is_ok() {
                fault = self.pool.check_kind(owner, entry, kind);
            }
        };
        vocabulary.read(features, record, other, |feature| {
            unseen(Term::new(feature, Family::Category))
        });
        cells.clear();
        vocabulary.encode(&record.0, cells);
        fault
    }

    fn variance(self, arm: Option<Term>, context: Term) -> f32 {
        self.posterior
            .shared
            .scales
            .sd(Group { arm, context })
            .powi(2) as f32
    }

    /// The variance that a curve's coarseness adds to all arms together, and to each one.
    fn missing_tents(self, cells: &[Entry]) -> (f32, f32) {
        let (context, mut sums) = (&self.posterior.shared.vocabularies.context, (0.0, 0.0));
        for cell in cells {
            let term = context.columns[cell.at()].term;
            if term.family() == Family::Slope
                && let Some(feature) = &context.features[term.feature()]
                && let Shape::Number(frame) = &feature.shape
                && frame.slope == cell.column
            {
                let (family, square) = frame.missing_tents();
                let term = Term::new(term.feature() as u32, family);
                sums.0 += square * self.variance(Some(Term::CONSTANT), term);
                sums.1 += square * self.variance(None, term);
            }
        }
        sums
    }

    #[inline(always)]
    fn noise<S: Simd>(
        self,
        simd: S,
        sum: Wide<S>,
        variance: f32,
        key: u64,
        group: usize,
    ) -> Wide<S> {
        match variance > 0.0 {
            true => sum.plus_wide(
                variance.sqrt(),
                prior_draws(simd, pair(key ^ self.seed, group as u64)),
            ),
            false => sum,
        }
    }

    /// Fills `scratch` for the context. Returns the variance that unseen values add to each arm.
    #[inline(always)]
    fn begin<S: Simd>(self, simd: S, context: &Features, scratch: &mut Scratch) -> Result<f32> {
        let Shared {
            vocabularies,
            scales,
            draws,
            ..
        } = &*self.posterior.shared;
        let (mut common, mut own) = (0.0, 0.0);
        self.encode(
            Owner::Context,
            context,
            &mut scratch.record,
            &mut scratch.context,
            |term| {
                if scales.is_auto && !self.is_choosing {
                    common += self.variance(Some(Term::CONSTANT), term);
                    own += self.variance(None, term);
                }
            },
        )?;
        if scales.is_auto && !self.is_choosing {
            let missing = self.missing_tents(&scratch.context);
            (common, own) = (common + missing.0, own + missing.1);
        }
        scratch.common.clear();
        for group in 0..self.groups {
            let (sum, mut lanes) = (
                draws[0].score(simd, &scratch.context, group, self.shrink, drop),
                Lanes::ZERO,
            );
            self.noise(simd, sum, common * self.shrink.slopes.powi(2), 0, group)
                .store(&mut lanes);
            scratch.common.push(lanes);
        }
        if draws.len() > 1 {
            let is_factor = |cell: &&Entry| {
                cell.column == 0 || vocabularies.context.columns[cell.at()].has_products
            };
            scratch.factors.clear();
            scratch
                .factors
                .extend(scratch.context.iter().filter(is_factor));
            scratch.found.clear();
        }
        Ok(own)
    }

    /// What an arm's features add. Each column that has products is scored once for all arms.
    #[inline(always)]
    fn features<S: Simd>(self, simd: S, group: usize, scratch: &mut Scratch) -> Wide<S> {
        let Shared {
            scales, draws: all, ..
        } = &*self.posterior.shared;
        let mut sum = all[0].score(
            simd,
            &scratch.matches,
            group,
            Shrink {
                level: self.shrink.slopes,
                ..self.shrink
            },
            drop,
        );
        for cell in &scratch.arm[1..] {
            let Some(draws) = all.get(&u64::from(cell.column)) else {
                continue;
            };
            if draws.len() == 1 && scales.is_auto {
                sum = sum.plus_wide(
                    cell.value,
                    draws.score(simd, &scratch.factors[..1], group, self.shrink, drop),
                );
                continue;
            }
            let next = scratch.common.len();
            let first = *scratch.found.entry(cell.column.into()).or_insert(next);
            for group in 0..if first == next { self.groups } else { 0 } {
                let (mut squares, mut lanes) = (0.0, Lanes::ZERO);
                let score = draws.score(simd, &scratch.factors, group, self.shrink, |cell| {
                    squares += cell.value * cell.value
                });
                let sd = if scales.is_auto {
                    0.0
                } else {
                    self.shrink.slopes * scales.fixed.shared_slope as f32
                };
                self.noise(simd, score, squares * sd * sd, cell.column.into(), group)
                    .store(&mut lanes);
                scratch.common.push(lanes);
            }
            sum = sum.plus(cell.value, &scratch.common[first + group]);
        }
        sum
    }

    #[inline(always)]
    fn score<S: Simd>(
        self,
        simd: S,
        request: &Request,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) -> Result<()> {
        let Shared {
            vocabularies,
            scales,
            own_variances,
            ..
        } = &*self.posterior.shared;
        let unseen = self.begin(simd, &request.context, scratch)?;
        let variance = |cell: Entry| {
            cell.value * cell.value * own_variances[cell.at()][usize::from(!self.is_choosing)]
        };
        let (mut crossing, mut newcomer) = (None, None);
        let (slopes, level) = (self.shrink.slopes.powi(2), self.shrink.level.powi(2));
        let (is_bare, has_matches) = (
            vocabularies.arms.features.is_empty(),
            vocabularies.context.has_matches,
        );
        for (at, (arm, out)) in request
            .arms()
            .iter()
            .zip(out.chunks_exact_mut(self.groups * LANES))
            .enumerate()
        {
            let (own, mut unknown) = (self.posterior.arms.get(&arm.key), 0.0);
            let is_described = !(is_bare && arm.features.is_empty());
            if is_described {
                self.encode(
                    Owner::Arm(&arm.id),
                    &arm.features,
                    &mut scratch.record,
                    &mut scratch.arm,
                    |term| {
                        if own.is_none() && scales.is_auto {
                            unknown += level * self.variance(Some(term), Term::CONSTANT);
                        }
                    },
                )?;
                scratch.matches.clear();
                if has_matches {
                    let crossing = crossing
                        .get_or_insert_with(|| Crossing::new(&request.context, scales.is_auto));
                    scratch.record.0.clear();
                    vocabularies
                        .context
                        .read_matches(crossing, &arm.features, &mut scratch.record);
                    vocabularies
                        .context
                        .encode_items(&scratch.record.0, &mut scratch.matches);
                }
            }
            if own.is_none() {
                let others = || {
                    scratch.context[1..]
                        .iter()
                        .copied()
                        .map(variance)
                        .sum::<f32>()
                };
                unknown += *newcomer
                    .get_or_insert_with(|| level * own_variances[0][1] + slopes * others());
                scratch.note_newcomer(at, request.arms(), is_described, unknown);
            }
            for (group, out) in out.chunks_exact_mut(LANES).enumerate() {
                let (mut sum, mut missing) = (Wide::load(simd, &scratch.common[group]), unseen);
                if is_described {
                    sum = sum.plus_wide(1.0, self.features(simd, group, scratch));
                }
                if let Some(own) = own {
                    sum = sum.plus_wide(
                        1.0,
                        own.draws
                            .score(simd, &scratch.context, group, self.shrink, |cell| {
                                missing += variance(cell)
                            }),
                    );
                }
                self.noise(simd, sum, unknown + slopes * missing, arm.key, group)
                    .write(out);
            }
        }
        Ok(())
    }
}

impl Scratch {
    /// Arms with no draws of their own and the same cells are twins.
    fn note_newcomer(&mut self, at: usize, arms: &[Arm], is_described: bool, variance: f32) {
        let cells = self
            .arm
            .iter()
            .map(|cell| (cell, 0))
            .chain(self.matches.iter().map(|cell| (cell, 1)));
        let keys = cells.map(|(cell, side)| {
            pair(
                u64::from(cell.column) << 1 | side,
                cell.value.to_bits().into(),
            )
        });
        let key = if is_described {
            keys.fold(variance.to_bits().into(), u64::wrapping_add)
        } else {
            0
        };
        let first = *self.firsts.entry(key).or_insert(at as u32);
        if first as usize != at {
            if self.twins.is_empty() {
                self.twins.extend(0..arms.len() as u32);
            }
            self.twins[at] = first;
        }
    }
}

impl Pool {
    fn score_with(
        &self,
        posterior: &Posterior,
        request: &Request,
        shrink: Shrink,
        is_choosing: bool,
        out: &mut Scores,
    ) -> Result<()> {
        thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SPARE.take().unwrap_or_default();
        let draws = if shrink == Shrink::FULLY && !is_choosing {
            1
        } else {
            self.settings.draws
        };
        let seed = if std::ptr::eq(posterior, &self.chance) {
            self.prior_seed
        } else {
            !self.prior_seed
        };
        let scorer = Scorer {
            pool: self,
            posterior,
            shrink,
            is_choosing,
            groups: draws.div_ceil(LANES),
            seed,
        };
        let values = out.reset(request.arms().len(), draws);
        scratch.firsts.clear();
        scratch.twins.clear();
        let scored = dispatch!(level(), simd => scorer.score(simd, request, &mut scratch, values));
        std::mem::swap(&mut out.twins, &mut scratch.twins);
        SPARE.set(Some(scratch));
        scored
    }

    fn score_rewards(
        &self,
        request: &Request,
        shrink: Shrink,
        is_choosing: bool,
        out: &mut Scores,
    ) -> Result<()> {
        request.check()?;
        self.score_with(&self.chance, request, shrink, is_choosing, out)?;
        let Some(size) = &self.size else {
            return Ok(());
        };
        let (mut sizes, log_unit) = (Scores::default(), size.shared.log_unit as f32);
        // An arm that seldom sells may sell dear, so the doubt about its usual size is not shrunk.
        let shrink = Shrink {
            level: if is_choosing { 1.0 } else { shrink.level },
            ..shrink
        };
        self.score_with(size, request, shrink, is_choosing, &mut sizes)?;
        dispatch!(level(), simd => for (out, sizes) in out.values_mut().chunks_exact_mut(LANES).zip(sizes.values().chunks_exact(LANES)) {
            let [a, b, c, d] = Wide::read(simd, out).0;
            let chances = Wide([ln_sigmoid(a), ln_sigmoid(b), ln_sigmoid(c), ln_sigmoid(d)]);
            chances.plus_wide(-1.0, Wide::read(simd, sizes)).plus_wide(1.0, Wide::splat(simd, log_unit)).write(out);
        });
        Ok(())
    }

    /// Checks the request, and writes every draw's score in the first slot: its log odds or, for
    /// amounts, the logarithm of its expected amount.
    #[inline]
    pub fn score(&self, request: &Request, shrunk: bool, out: &mut Scores) -> Result<()> {
        self.score_rewards(
            request,
            if shrunk {
                self.shrink(request.arms())
            } else {
                Shrink::NONE
            },
            shrunk,
            out,
        )
    }

    /// Every draw's chance of a reward, before shrinking, arm after arm.
    pub fn rates(&self, request: &Request) -> Result<Vec<f64>> {
        request.check()?;
        let mut scores = Scores::default();
        self.score_with(&self.chance, request, Shrink::NONE, false, &mut scores)?;
        let mut rates = scores.to_vec();
        sigmoids(&mut rates);
        Ok(rates)
    }

    /// The same for the expected reward.
    pub fn rewards(&self, request: &Request) -> Result<Vec<f64>> {
        if self.size.is_none() {
            return self.rates(request);
        }
        let mut scores = Scores::default();
        self.score(request, false, &mut scores)?;
        Ok(scores.to_vec().into_iter().map(amount_of).collect())
    }

    /// Each arm's score under the posterior mean.
    pub fn centres(&self, request: &Request) -> Result<Vec<f32>> {
        let mut scores = Scores::default();
        self.score_rewards(request, Shrink::FULLY, false, &mut scores)?;
        Ok((0..scores.arms).map(|arm| scores.of(arm)[0]).collect())
    }
}
