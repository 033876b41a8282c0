//! The Markov chains during a refresh: taken from the last pool, moved, and made into the next.

mod assembly;

use std::sync::Arc;

pub(super) use assembly::Layout;
use assembly::{Assembler, lazy_noise, resume};
use pgts_decide::tuning::TUNING;
use rand::RngExt;

use super::design::Design;
use super::rows::{History, Rows};
use crate::decide::{ArmDraws, Draws, Posterior, Shared, own_variances};
use crate::error::Result;
use crate::model::{
    Evidence, Group, Kind, Ordered, Residuals, Table, Vocabulary, coefficient_key, columns_of,
};
use crate::posterior::chains::{
    Block, Coefficients, Expansion, Lanes, Link, Normal, Plan, Problem, RowMoments, for_each, map,
};
use crate::random::Stream;
use crate::schema::page;

/// Where the chains start from.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    /// A coefficient that these draws lack starts at draws from its prior.
    pub draws: &'a Posterior,
    /// How many groups of 64 chains there are.
    pub groups: usize,
    /// How many kicks the step of the shared coefficients takes.
    pub kicks: u8,
    pub seed: u64,
    /// Whether the rows are only one partition's, so that no coefficient may leave for lack of them.
    pub is_partial: bool,
}

/// The sampler's problem, and what its numbers stand for.
pub(super) struct Chains {
    /// Its blocks are the arms', in order, and then one for all retired arms.
    pub problem: Problem,
    /// One for each block.
    pub layouts: Vec<Layout>,
    /// The key of each shared coefficient.
    pub shared: Vec<u64>,
}

impl Chains {
    /// Makes a block of each arm's rows, with the coefficients that the design admits.
    pub fn new(rows: &Rows, design: &Design, start: Start) -> Self {
        let variances = own_variances(&design.vocabularies.context, &design.scales);
        let assembler = Assembler {
            rows,
            design,
            rules: design.rules(rows),
            variances: &variances,
            groups: start.groups,
            seed: start.seed,
            merges: has_equal_rows(rows, &design.vocabularies.context),
            is_partial: start.is_partial,
        };
        let mut made = map(rows.arms.len(), &|at| {
            let (key, history) = rows.arms.get_index(at).expect("the place is in range");
            assembler.arm(
                *key,
                history,
                start.draws.arms.get(key).map(|arm| &arm.draws),
            )
        });
        made.extend(
            rows.retired
                .iter()
                .map(|retired| assembler.retired(retired)),
        );
        let shared = number_shared(rows, design, &mut made);

        let mut coefficients = Coefficients::new(start.groups, shared.len(), start.kicks);
        let mut noise = lazy_noise(!start.seed, 0);
        for &key in &shared {
            let (from, group) = (
                find(&start.draws.shared, key),
                design.vocabularies.group(key),
            );
            let prior = match from {
                Some(_) => (0.0, 0.0),
                None => (design.scales.mean(group), design.scales.sd(group)),
            };
            resume(&mut coefficients, from, prior, &mut noise);
        }
        let (blocks, layouts) = made.into_iter().unzip();
        let problem = Problem {
            shared: coefficients,
            blocks,
        };
        let mut chains = Self {
            problem,
            layouts,
            shared,
        };
        chains.set_priors(rows, design);
        chains
    }

    /// How many coefficients there are: shared ones, and all arms' own.
    pub fn coefficients(&self) -> usize {
        let own = self.problem.blocks.iter().map(|block| block.own.len());
        self.shared.len() + own.sum::<usize>()
    }

    /// Gives each coefficient its prior under the design's scales, times what was folded onto it.
    pub fn set_priors(&mut self, rows: &Rows, design: &Design) {
        let variances = own_variances(&design.vocabularies.context, &design.scales);
        for_each(&mut self.problem.blocks, &|at, block| {
            set_own_priors(block, &self.layouts[at], &variances)
        });
        let mut precisions = Table::default();
        let normal = |key: &u64| {
            let group = design.vocabularies.group(*key);
            let tail = rows.tails.get(key).copied().unwrap_or_default();
            let precision = *precisions
                .entry(group.key())
                .or_insert_with(|| design.scales.sd(group).powi(-2));
            Normal {
                precision: precision + tail.precision,
                shift: precision * design.scales.mean(group) + tail.shift,
            }
        };
        self.problem.shared.normals = self.shared.iter().map(normal).collect();
    }

    /// Each own coefficient of one block: its column of the context, and what it says of its scale.
    pub fn own_evidence(&self, at: usize) -> impl Iterator<Item = (usize, Evidence)> {
        let (
            Block {
                own, own_columns, ..
            },
            layout,
        ) = (&self.problem.blocks[at], &self.layouts[at]);
        let variances = own_columns.iter().zip(&own.variances).enumerate();
        variances.map(|(j, (&column, &variance))| {
            let folded = layout.tails.get(j).map_or(0.0, |tail| tail.precision);
            let share = f64::from(variance) * (own.normals[j].precision - folded);
            (
                layout.keys[column as usize] as usize,
                Evidence::of(own.centre[j], share),
            )
        })
    }

    /// What each group of coefficients says of its scale.
    pub fn evidence(&self, rows: &Rows, design: &Design) -> Vec<(Group, Evidence)> {
        let columns = &design.vocabularies.context.columns;
        let mut by_column = vec![Evidence::default(); columns.len()];
        for (column, evidence) in (0..self.layouts.len()).flat_map(|at| self.own_evidence(at)) {
            by_column[column].join(1.0, evidence);
        }
        let mut groups: Ordered<(Group, Evidence)> = Ordered::default();
        let mut add = |group: Group, evidence| {
            let sum = groups
                .entry(group.key())
                .or_insert((group, Evidence::default()));
            sum.1.join(1.0, evidence);
        };
        for (column, evidence) in columns.iter().zip(by_column) {
            if evidence != Evidence::default() {
                add(
                    Group {
                        arm: None,
                        context: column.term,
                    },
                    evidence,
                );
            }
        }
        let shared = &self.problem.shared;
        for (j, (key, &variance)) in self.shared.iter().zip(&shared.variances).enumerate() {
            let group = design.vocabularies.group(*key);
            let folded = rows.tails.get(key).map_or(0.0, |tail| tail.precision);
            let share = f64::from(variance) * (shared.normals[j].precision - folded);
            add(
                group,
                Evidence::of(shared.centre[j] - design.scales.mean(group), share),
            );
        }
        groups.into_values().collect()
    }

    /// The mean acceptance of the latest Hamiltonian steps.
    pub fn acceptance(&self) -> f64 {
        let own = self.problem.blocks.iter().map(|block| &block.own);
        let stepped = own
            .chain([&self.problem.shared])
            .filter(|set| !set.variances.is_empty());
        let (sum, count) = stepped.fold((0.0, 0.0), |(sum, count), set| {
            (sum + f64::from(set.acceptance), count + 1.0)
        });
        if count > 0.0 { sum / count } else { 1.0 }
    }

    /// The draws of the shared coefficients, and of the arms that are not `leaving`.
    pub fn posterior(
        &self,
        rows: &Rows,
        design: &Design,
        leaving: &Table<()>,
        log_unit: f64,
    ) -> Posterior {
        let context = &design.vocabularies.context;
        let mut by_arm_column: Ordered<Vec<usize>> = Ordered::default();
        for (j, &key) in self.shared.iter().enumerate() {
            by_arm_column
                .entry(columns_of(key).0.into())
                .or_default()
                .push(j);
        }
        let draws = by_arm_column.into_iter().map(|(arm, places)| {
            let columns = places.iter().map(|&j| columns_of(self.shared[j]).1);
            (
                arm,
                draws_of(&self.problem.shared, &places, columns.collect(), context),
            )
        });
        let shared = Shared::new(
            design.vocabularies.map(Vocabulary::for_pool),
            design.terms.clone(),
            design.scales.clone(),
            draws.collect(),
            rows.total_events(),
            log_unit,
        );
        let arms = map(rows.arms.len(), &|at| {
            arm_draws(
                &rows.arms[at],
                &self.problem.blocks[at],
                &self.layouts[at],
                context,
            )
        });
        let arms = rows.arms.keys().copied().zip(arms);
        Posterior {
            shared: Arc::new(shared),
            arms: Arc::new(arms.filter(|(key, _)| !leaving.contains_key(key)).collect()),
        }
    }
}

/// The chains, with the rows that they were made from.
pub(super) struct Fitted<'a> {
    rows: &'a Rows,
    chains: &'a mut Chains,
    /// Each arm's rows over the chains, once a term has asked for them.
    moments: Vec<Vec<RowMoments>>,
    /// Whether to pass on the options of a layout's pages, in place of every arm's contexts.
    pub is_of_pages: bool,
}

impl<'a> Fitted<'a> {
    pub fn new(rows: &'a Rows, chains: &'a mut Chains) -> Self {
        let moments = Vec::new();
        Self {
            rows,
            chains,
            moments,
            is_of_pages: false,
        }
    }
}

impl Residuals for Fitted<'_> {
    fn prepare(&mut self) -> Vec<f64> {
        if self.moments.is_empty() {
            self.chains.problem.recentre();
            let Problem { shared, blocks } = &self.chains.problem;
            self.moments = map(self.rows.arms.len(), &|arm| {
                Expansion::over_chains(&blocks[arm], shared).moments
            });
        }
        self.rows
            .arms
            .values()
            .map(|history| self.rows.events(history.weight))
            .collect()
    }

    fn visit(&self, arm: usize, visit: &mut dyn FnMut(&[u32], f64, f64)) {
        if self.is_of_pages && self.rows.arms.get_index_of(&page::KEY) != Some(arm) {
            return;
        }
        let (moments, merged) = (&self.moments[arm], &self.chains.layouts[arm].merged);
        let mut next = 0;
        for (at, row) in self.rows.arms[arm].kept_rows().enumerate() {
            // Of rows that were merged, the first stands for all.
            if merged.get(at).is_none_or(|&place| place as usize == next) {
                let options = row.features.as_deref().unwrap_or_default();
                visit(
                    if self.is_of_pages {
                        options
                    } else {
                        &row.context
                    },
                    moments[next].residual,
                    moments[next].curvature.into(),
                );
                next += 1;
            }
        }
    }

    fn in_parallel(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        map(count, work);
    }
}

/// Redraws one arm's draw j given shared draw j. It is approximate, as the shared draws lag.
pub(super) fn redraw_arm(
    rows: &mut Rows,
    design: &Design,
    key: u64,
    old: &Posterior,
    groups: usize,
    rng: &mut Stream,
) -> Result<Arc<ArmDraws>> {
    let (history, variances) = (&rows.arms[&key], &old.shared.own_variances);
    let assembler = Assembler {
        rows,
        design,
        rules: design.rules(rows),
        variances,
        groups,
        seed: rng.random(),
        merges: false,
        is_partial: false,
    };
    let (mut block, layout) = assembler.arm(key, history, old.arms.get(&key).map(|arm| &arm.draws));
    set_own_priors(&mut block, &layout, variances);
    let shared = collapse_shared(&mut block, &layout, &old.shared, groups);
    let mut problem = Problem {
        shared,
        blocks: vec![block],
    };

    let (events, drawn) = (rows.events(history.weight), rows.events(history.drawn));
    let restart = events - drawn > TUNING.arms.restart_share * events + TUNING.arms.restart_events;
    let plan = Plan {
        shared_move: false,
        shared_step: false,
        restart,
        steps: 1 + usize::from(restart),
    };
    problem.update(plan, rng)?;
    let block = &mut problem.blocks[0];
    let draws = arm_draws(history, block, &layout, &design.vocabularies.context);
    rows.arms[&key].note_drawn(&mut block.own);
    Ok(draws)
}

/// Links each of a block's columns to one coefficient, the sum of the shared ones that act on it.
/// That loses nothing while the shared coefficients stay still.
fn collapse_shared(
    block: &mut Block,
    layout: &Layout,
    shared: &Shared,
    groups: usize,
) -> Coefficients {
    let mut sums = Coefficients::new(groups, block.width, 1);
    (0..block.width).for_each(|_| sums.push(0.0, |_| Lanes::ZERO));
    sums.normals = vec![Normal::default(); block.width];
    for (link, &key) in block.links.iter().zip(&layout.links) {
        if let Some((draws, place)) = find(shared, key) {
            let deviations = |group: usize| &draws.deviations[group][place];
            sums.add(
                link.column as usize,
                link.weight,
                draws.centres[place],
                deviations,
            );
        }
    }
    let link = |column| Link {
        column,
        shared: column,
        weight: 1.0,
    };
    block.links = (0..block.width as u32).map(link).collect();
    sums
}

/// Whether many rows are likely to differ only in values that have no columns, such as ids.
fn has_equal_rows(rows: &Rows, context: &Vocabulary) -> bool {
    let unused = context
        .columns
        .iter()
        .filter(|column| column.key != 0 && !column.is_live);
    context
        .listed()
        .all(|(_, feature)| feature.kind == Kind::Category)
        && TUNING.schedule.merging_rows * unused.count() > rows.count()
}

/// Lists the keys of the shared coefficients, and points each block's links at their places.
///
/// Every live column of either side has a coefficient. A product of two has one only if a row or a
/// summary involves it.
fn number_shared(rows: &Rows, design: &Design, blocks: &mut [(Block, Layout)]) -> Vec<u64> {
    fn live(side: &Vocabulary) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&side.columns)
            .filter(|(_, column)| column.is_live)
            .map(|(at, _)| at)
    }
    let (vocabularies, rules) = (&design.vocabularies, design.rules(rows));
    let mut shared: Vec<u64> = live(&vocabularies.context).map(u64::from).collect();
    let mut of_context = vec![0; vocabularies.context.columns.len()];
    shared
        .iter()
        .zip(0..)
        .for_each(|(&key, at)| of_context[key as usize] = at);
    let mut others = Table::default();
    let mut number = |key: u64| match of_context.get(key as usize) {
        Some(&at) => at,
        None => *others.entry(key).or_insert_with(|| {
            shared.push(key);
            shared.len() as u32 - 1
        }),
    };
    for arm in live(&vocabularies.arms) {
        number(coefficient_key(arm, 0));
    }
    for &key in rows.tails.keys() {
        let (arm, context) = columns_of(key);
        if rules.has_shared(vocabularies, arm, context) {
            number(key);
        }
    }
    for (block, layout) in blocks {
        for (link, key) in block
            .links
            .iter_mut()
            .zip(std::mem::take(&mut layout.links))
        {
            link.shared = number(key);
        }
    }
    shared
}

/// The draws that hold the shared coefficient with this key, and its place among them.
fn find(shared: &Shared, key: u64) -> Option<(&Draws, usize)> {
    let (arm, context) = columns_of(key);
    let draws = shared.draws.get(&u64::from(arm))?;
    Some((draws, draws.place(context)?))
}

fn set_own_priors(block: &mut Block, layout: &Layout, variances: &[[f32; 2]]) {
    let normal = |(j, &column): (usize, &u32)| {
        let tail = layout.tails.get(j).copied().unwrap_or_default();
        Normal {
            precision: tail.precision
                + f64::from(variances[layout.keys[column as usize] as usize][1]).recip(),
            ..tail
        }
    };
    block.own.normals = block.own_columns.iter().enumerate().map(normal).collect();
}

/// The chains of the given coefficients, which are for these columns of the context.
fn draws_of(
    coefficients: &Coefficients,
    places: &[usize],
    columns: Vec<u32>,
    context: &Vocabulary,
) -> Draws {
    let pick = |group: &Vec<_>| {
        let mut picked = Vec::with_capacity(places.len() + 1);
        picked.extend(places.iter().map(|&j| group[j]));
        picked
    };
    let centres = places.iter().map(|&j| coefficients.centre[j]).collect();
    Draws::new(
        columns,
        centres,
        coefficients.deviations.iter().map(pick).collect(),
        &context.columns,
    )
}

fn arm_draws(
    history: &History,
    block: &Block,
    layout: &Layout,
    context: &Vocabulary,
) -> Arc<ArmDraws> {
    let columns = block
        .own_columns
        .iter()
        .map(|&column| layout.keys[column as usize] as u32);
    let places: Vec<usize> = (0..block.own.len()).collect();
    Arc::new(ArmDraws {
        id: history.id.clone(),
        draws: draws_of(&block.own, &places, columns.collect(), context),
        sums: history.sums.plus(history.waiting_sums),
    })
}
