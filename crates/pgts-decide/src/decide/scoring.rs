//! From features to every arm's score under every draw of one posterior.

use std::cell::Cell;
use std::f32::consts::FRAC_1_SQRT_2;
use std::hint::black_box;
use std::sync::LazyLock;

use fearless_simd::{Simd, dispatch};

use super::Scores;
use super::draws::Shrink;
use super::pool::{ArmDraws, Pool, Posterior, Shared};
use super::present::Present;
use crate::error::{Error, Result};
use crate::lanes::{Entry, LANES, Lanes, Wide};
use crate::model::{Crossing, Family, Group, Owner, Record, Table, TermId};
use crate::random::{normal, stream};
use crate::schema::{Arm, Features, pair};

const NORMALS: usize = 4096;

/// Arms' draws are looked up this many at a time.
const FETCHED: usize = 16;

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
    arm: Vec<Entry>,
    visits: Vec<Visit>,
}

/// What is worked out once for a context, and kept for all arms.
#[derive(Default)]
struct Visit {
    context: Vec<Entry>,
    /// The constant, and the context's cells that are multiplied with the arms'.
    factors: Vec<Entry>,
    matches: Vec<Entry>,
    /// The variance that unseen values add to each arm, and all that an arm with no draws has.
    unseen: f32,
    newcomer: Option<f32>,
    /// For each group, the score that all arms have. Then the same for each column in `found`.
    common: Vec<Lanes>,
    found: Table<usize>,
    /// The first arm of each kind that has no draws of its own.
    firsts: Table<u32>,
}

/// Some arms, and the contexts to score them in.
pub(super) struct Batch<'a> {
    pub arms: &'a [Arm],
    pub contexts: &'a [Features],
    pub shrink: Shrink,
    /// Whether the scores are to be chosen by. Otherwise they carry all that is unknown.
    pub is_choosing: bool,
    /// Whether they go into a mean over visitors, in which the bends that curves lack cancel.
    pub is_averaged: bool,
}

/// Is told the place of a context that has a feature of the wrong type. Its error ends the work.
pub(super) type OnFault<'a> = &'a mut dyn FnMut(usize, Error) -> Result<()>;

#[derive(Clone, Copy)]
struct Scorer<'a> {
    pool: &'a Pool,
    posterior: &'a Posterior,
    /// How the world has moved, if it has, and the factor on the variance of that.
    present: Option<(&'a Present, f32)>,
    shrink: Shrink,
    is_choosing: bool,
    is_averaged: bool,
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
        mut unseen: impl FnMut(TermId),
    ) -> Result<()> {
        let Shared {
            vocabularies,
            terms,
            ..
        } = &*self.posterior.shared;
        let (vocabulary, terms) = match owner {
            Owner::Context => (&vocabularies.context, &terms.context),
            Owner::Arm(_) => (&vocabularies.arms, &terms.arms),
        };
        let mut fault = Ok(());
        let other = |entry, kind| {
            if fault.is_ok() && !features.is_tolerant() {
                fault = self.pool.check_kind(owner, entry, kind);
            }
        };
        vocabulary.read(features, record, other, |feature| {
            unseen(TermId::new(feature, Family::CATEGORY))
        });
        cells.clear();
        terms.encode(&record.0, vocabulary, cells);
        fault
    }

    fn variance(self, arm: Option<TermId>, context: TermId) -> f32 {
        self.posterior
            .shared
            .scales
            .sd(Group { arm, context })
            .powi(2) as f32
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

    /// Fills `visit` for the context, even if that has a fault.
    #[inline(always)]
    fn begin<S: Simd>(
        self,
        simd: S,
        context: &Features,
        record: &mut Record,
        visit: &mut Visit,
    ) -> Result<()> {
        let Shared {
            vocabularies,
            terms,
            scales,
            draws,
            ..
        } = &*self.posterior.shared;
        // The prior variance of what has no column: in all arms' scores together, and in each one.
        let (mut common, mut own) = (0.0, 0.0);
        let doubts = scales.preset().doubts_unseen && !self.is_choosing;
        let mut doubt = |term, square: f32| {
            if doubts {
                common += square * self.variance(Some(TermId::CONSTANT), term);
                own += square * self.variance(None, term);
            }
        };
        let cells = &mut visit.context;
        let fault = self.encode(Owner::Context, context, record, cells, |term| {
            doubt(term, 1.0)
        });
        for term in terms.context.iter().filter(|_| doubts && !self.is_averaged) {
            term.omitted(cells, &vocabularies.context, &mut doubt);
        }
        if let Some((present, _)) = self.present.filter(|_| !self.is_choosing) {
            common += present.tide.variance;
        }
        visit.common.clear();
        for group in 0..self.groups {
            let (mut sum, mut lanes) = (
                draws[0].score(simd, &visit.context, group, self.shrink, drop),
                Lanes::ZERO,
            );
            if let Some(epochs) = &self.posterior.shared.epochs {
                sum = sum.plus_wide(1.0, Wide::splat(simd, epochs.centre));
                sum = sum.plus(self.shrink.slopes, &epochs.deviations[group]);
            }
            self.noise(simd, sum, common * self.shrink.slopes.powi(2), 0, group)
                .store(&mut lanes);
            visit.common.push(lanes);
        }
        if draws.len() > 1 {
            let is_factor = |cell: &&Entry| {
                cell.column == 0 || vocabularies.context.columns[cell.at()].has_products
            };
            visit.factors.clear();
            visit.factors.extend(visit.context.iter().filter(is_factor));
            visit.found.clear();
        }
        visit.firsts.clear();
        (visit.unseen, visit.newcomer) = (own, None);
        fault
    }

    /// What an arm's features add. Each column that has products is scored once for all arms.
    #[inline(always)]
    fn features<S: Simd>(
        self,
        simd: S,
        group: usize,
        arm: &[Entry],
        is_page: bool,
        visit: &mut Visit,
    ) -> Wide<S> {
        let Shared {
            vocabularies,
            scales,
            draws: all,
            ..
        } = &*self.posterior.shared;
        let mut sum = all[0].score(
            simd,
            &visit.matches,
            group,
            Shrink {
                level: self.shrink.slopes,
                ..self.shrink
            },
            drop,
        );
        // Where a product exists at once, one that no row has had yet is drawn from its prior.
        let is_doubted = is_page || scales.preset().admits_at_once;
        for cell in &arm[1..] {
            let Some(draws) = all.get(&u64::from(cell.column)) else {
                continue;
            };
            if draws.len() == 1 && !is_doubted {
                sum = sum.plus_wide(
                    cell.value,
                    draws.score(simd, &visit.factors[..1], group, self.shrink, drop),
                );
                continue;
            }
            let next = visit.common.len();
            let first = *visit.found.entry(cell.column.into()).or_insert(next);
            for group in 0..if first == next { self.groups } else { 0 } {
                let (mut missing, mut lanes) = (0.0, Lanes::ZERO);
                let score = draws.score(simd, &visit.factors, group, self.shrink, |factor| {
                    let column = &vocabularies.arms.columns[cell.at()];
                    if is_doubted && (column.has_products || !scales.preset().learns_scales) {
                        let context = vocabularies.context.columns[factor.at()].term;
                        missing += factor.value.powi(2) * self.variance(Some(column.term), context);
                    }
                });
                self.noise(
                    simd,
                    score,
                    missing * self.shrink.slopes.powi(2),
                    cell.column.into(),
                    group,
                )
                .store(&mut lanes);
                visit.common.push(lanes);
            }
            sum = sum.plus(cell.value, &visit.common[first + group]);
        }
        sum
    }

    /// Arm by arm, so that an arm's draws stay in the fastest cache for all the contexts.
    #[inline(always)]
    fn score<S: Simd>(
        self,
        simd: S,
        &Batch { arms, contexts, .. }: &Batch,
        Scratch {
            record,
            arm: cells,
            visits,
        }: &mut Scratch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        let Shared {
            vocabularies,
            terms,
            scales,
            own_variances,
            ..
        } = &*self.posterior.shared;
        for (at, (context, visit)) in contexts.iter().zip(&mut *visits).enumerate() {
            self.begin(simd, context, record, visit)
                .or_else(|fault| on_fault(at, fault))?;
        }
        let variance = |cell: Entry| {
            cell.value * cell.value * own_variances[cell.at()][usize::from(!self.is_choosing)]
        };
        let (slopes, level) = (self.shrink.slopes.powi(2), self.shrink.level.powi(2));
        let crossed = if vocabularies.context.has_matches {
            contexts
        } else {
            &[]
        };
        let crossings: Vec<_> = crossed
            .iter()
            .map(|context| Crossing::new(context, scales.preset().matches_categories))
            .collect();
        let mut owns = [None; FETCHED];
        for (at, arm) in arms.iter().enumerate() {
            if at % FETCHED == 0 {
                self.posterior.fetch(&arms[at..], &mut owns);
            }
            let (own, mut undescribed) = (owns[at % FETCHED], 0.0);
            let is_described = !(vocabularies.arms.features.is_empty() && arm.features.is_empty());
            cells.clear();
            if is_described {
                self.encode(Owner::Arm(&arm.id), &arm.features, record, cells, |term| {
                    if own.is_none() && scales.preset().doubts_unseen {
                        undescribed += level * self.variance(Some(term), TermId::CONSTANT);
                    }
                })?;
            }
            for (row, (visit, out)) in visits.iter_mut().zip(&mut *outs).enumerate() {
                let mut unknown = undescribed;
                visit.matches.clear();
                if let Some(crossing) = crossings.get(row).filter(|_| is_described) {
                    record.0.clear();
                    vocabularies
                        .context
                        .read_matches(crossing, &arm.features, record);
                    terms.context.encode_matches(
                        &record.0,
                        &vocabularies.context,
                        &mut visit.matches,
                    );
                }
                if own.is_none() {
                    let others = || {
                        visit.context[1..]
                            .iter()
                            .copied()
                            .map(variance)
                            .sum::<f32>()
                    };
                    unknown += *visit
                        .newcomer
                        .get_or_insert_with(|| level * own_variances[0][1] + slopes * others());
                    visit.note_newcomer(at, cells, unknown, out);
                }
                let mut moved = Wide::splat(simd, 0.0);
                if let Some((present, factor)) = self.present {
                    let shift = present.shift(arm.key, &visit.context);
                    moved = Wide::splat(simd, shift.mean);
                    unknown += factor * shift.variance;
                }
                let out = &mut out.values_mut()[at * self.groups * LANES..];
                for group in 0..self.groups {
                    let (mut sum, mut missing) =
                        (moved.plus(1.0, &visit.common[group]), visit.unseen);
                    if is_described {
                        sum = sum.plus_wide(
                            1.0,
                            self.features(simd, group, cells, arm.is_page(), visit),
                        );
                    }
                    if let Some((present, factor)) = self.present.filter(|_| arm.is_page()) {
                        for (key, shift) in present.of_options(arm, &visit.context) {
                            sum = sum.plus_wide(1.0, Wide::splat(simd, shift.mean));
                            sum = self.noise(simd, sum, factor * shift.variance, key, group);
                        }
                    }
                    if let Some(own) = own {
                        let score =
                            own.draws
                                .score(simd, &visit.context, group, self.shrink, |cell| {
                                    missing += variance(cell)
                                });
                        sum = sum.plus_wide(1.0, score);
                    }
                    self.noise(simd, sum, unknown + slopes * missing, arm.key, group)
                        .write(&mut out[group * LANES..]);
                }
            }
        }
        Ok(())
    }
}

impl Posterior {
    /// Finds the draws of the first of some arms. Among many arms they are seldom in the cache, so
    /// they are also read here, where the waits for memory overlap.
    #[inline]
    fn fetch<'a>(&'a self, arms: &[Arm], found: &mut [Option<&'a ArmDraws>]) {
        for (found, arm) in found.iter_mut().zip(arms) {
            *found = self.arms.get(&arm.key).map(|own| &**own);
        }
        if self.arms.len() > 64 {
            let all = || found.iter().take(arms.len()).flatten();
            black_box(all().fold(0, |sum, own| sum ^ own.draws.touch(0)));
            black_box(all().fold(0, |sum, own| sum ^ own.draws.touch(2)));
        }
    }
}

impl Visit {
    /// Arms with no draws of their own and the same cells are twins.
    fn note_newcomer(&mut self, at: usize, arm: &[Entry], variance: f32, out: &mut Scores) {
        let cells = arm
            .iter()
            .map(|cell| (cell, 0))
            .chain(self.matches.iter().map(|cell| (cell, 1)));
        let keys = cells.map(|(cell, side)| {
            pair(
                u64::from(cell.column) << 1 | side,
                cell.value.to_bits().into(),
            )
        });
        let key = keys.fold(variance.to_bits().into(), u64::wrapping_add);
        let first = *self.firsts.entry(key).or_insert(at as u32);
        if first as usize != at {
            if out.twins.is_empty() {
                out.twins.extend(0..out.arms as u32);
            }
            out.twins[at] = first;
        }
    }
}

impl Pool {
    /// Writes one posterior's scores, for each context in turn.
    pub(super) fn score_with(
        &self,
        posterior: &Posterior,
        batch: &Batch,
        outs: &mut [Scores],
        on_fault: OnFault,
    ) -> Result<()> {
        thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let (
            mut scratch,
            &Batch {
                shrink,
                is_choosing,
                ..
            },
        ) = (SPARE.take().unwrap_or_default(), batch);
        let draws = if shrink == Shrink::FULLY && !is_choosing {
            1
        } else {
            self.settings.draws
        };
        let is_chance = std::ptr::eq(posterior, &self.chance);
        // What is learnt of a moving effect goes out of date, so its doubt stays shrunk for good.
        let doubt = match is_choosing {
            true => self.settings.exploration as f32,
            false => shrink.level,
        };
        let seed = if is_chance {
            self.prior_seed
        } else {
            !self.prior_seed
        };
        let scorer = Scorer {
            pool: self,
            posterior,
            present: Some(if is_chance {
                &*self.present
            } else {
                &*self.size_present
            })
            .filter(|present| !present.is_empty())
            .map(|present| (present, doubt)),
            shrink,
            is_choosing,
            is_averaged: batch.is_averaged,
            groups: draws.div_ceil(LANES),
            seed,
        };
        outs.iter_mut()
            .for_each(|out| _ = out.reset(batch.arms.len(), draws));
        scratch
            .visits
            .resize_with(scratch.visits.len().max(outs.len()), Visit::default);
        let scored = dispatch!(pgts_simd::level(), simd => scorer.score(simd, batch, &mut scratch, outs, on_fault));
        SPARE.set(Some(scratch));
        scored
    }
}
