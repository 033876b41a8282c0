//! Drawing a part's posterior anew, or one arm's share of it.

use std::sync::Arc;

use rand::RngExt;

use super::admission::Rules;
use super::assembly::{Assembler, Assembly, Layout, lazy_noise, resume};
use super::history::History;
use super::part::Part;
use super::schedule::TOO_FAR;
use crate::decide::{ArmDraws, Draws, Posterior, Shared, own_variances};
use crate::error::Result;
use crate::model::{Evidence, Group, Ordered, Table, Vocabulary, coefficient_key, columns_of};
use crate::posterior::chains::{
    Block, Coefficients, LANES, Lanes, Link, Normal, Plan, Problem, for_each, map,
};
use crate::random::Stream;
use crate::settings::{Model, Settings};

/// After a big batch, chains and scales take turns at most this often.
const MOST_ROUNDS: usize = 12;

/// At the refreshes between, the shared coefficients only shift. All arms inform them, so their
/// spread changes slowly.
const SHARED_EVERY: u64 = 2;

/// Pairs of features are looked for at one refresh in so many, and this often after a big batch.
const SCREEN_EVERY: u64 = 3;
const MOST_SCREENS: usize = 3;

/// Less information than this cannot show that a pair matters.
const SCREEN_INFORMATION: f64 = 50.0;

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

impl Part {
    fn arm_draws(&self, history: &History, block: &Block, layout: &Layout) -> Arc<ArmDraws> {
        let columns = block
            .own_columns
            .iter()
            .map(|&column| layout.keys[column as usize] as u32)
            .collect();
        let draws = draws_of(
            &block.own,
            &(0..block.own.len()).collect::<Vec<_>>(),
            columns,
            &self.vocabularies.context,
        );
        Arc::new(ArmDraws {
            id: history.id.clone(),
            draws,
            sums: history.sums.plus(history.waiting_sums),
        })
    }

    /// With the chains where `old` has them.
    pub(super) fn assemble(
        &self,
        old: &Posterior,
        groups: usize,
        seed: u64,
        is_partial: bool,
    ) -> Assembly {
        let (variances, rules) = (
            own_variances(&self.vocabularies.context, &self.scales),
            Rules::of(self),
        );
        let assembler = Assembler {
            part: self,
            rules,
            variances: &variances,
            groups,
            seed,
            merges: self.has_twin_rows(),
            is_partial,
        };
        let mut made = map(self.arms.len(), &|at| {
            let (key, history) = self.arms.get_index(at).expect("the place is in range");
            assembler.arm(*key, history, old.arms.get(key).map(|arm| &arm.draws))
        });
        made.extend(self.legacy.iter().map(|legacy| assembler.legacy(legacy)));

        let live = |side: &Vocabulary| {
            (0..)
                .zip(&side.columns)
                .filter(|(_, column)| column.is_live)
                .map(|(at, _)| at)
                .collect::<Vec<u32>>()
        };
        let mut shared: Vec<u64> = live(&self.vocabularies.context)
            .into_iter()
            .map(u64::from)
            .collect();
        let mut plain = vec![0; self.vocabularies.context.columns.len()];
        shared
            .iter()
            .zip(0..)
            .for_each(|(&key, at)| plain[key as usize] = at);
        let mut others = Table::default();
        let mut number = |key: u64| match plain.get(key as usize) {
            Some(&at) => at,
            None => *others.entry(key).or_insert_with(|| {
                shared.push(key);
                shared.len() as u32 - 1
            }),
        };
        live(&self.vocabularies.arms)
            .into_iter()
            .for_each(|arm| _ = number(coefficient_key(arm, 0)));
        let has_shared = |key: &&u64| {
            rules.has_shared(&self.vocabularies, columns_of(**key).0, columns_of(**key).1)
        };
        self.tails
            .keys()
            .filter(has_shared)
            .for_each(|&key| _ = number(key));
        for (block, layout) in &mut made {
            block
                .links
                .iter_mut()
                .zip(std::mem::take(&mut layout.links))
                .for_each(|(link, key)| link.shared = number(key));
        }

        let (mut coefficients, mut noise) = (
            Coefficients::new(groups, shared.len(), self.kicks),
            lazy_noise(!seed, 0),
        );
        for &key in &shared {
            let (from, group) = (find(&old.shared, key), self.vocabularies.group(key));
            let prior = if from.is_none() {
                (self.scales.mean(group), self.scales.sd(group))
            } else {
                (0.0, 0.0)
            };
            resume(&mut coefficients, from, prior, &mut noise);
        }
        let (blocks, layouts) = made.into_iter().unzip();
        let mut assembly = Assembly {
            problem: Problem {
                shared: coefficients,
                blocks,
            },
            layouts,
            shared,
        };
        self.set_priors(&mut assembly, &variances);
        assembly
    }

    fn set_priors(
        &self,
        Assembly {
            problem,
            layouts,
            shared,
        }: &mut Assembly,
        variances: &[[f32; 2]],
    ) {
        for_each(&mut problem.blocks, &|at, block| {
            set_own_priors(block, &layouts[at], variances)
        });
        let mut precisions = Table::default();
        let normal = |key: &u64| {
            let (group, tail) = (
                self.vocabularies.group(*key),
                self.tails.get(key).copied().unwrap_or_default(),
            );
            let precision = *precisions
                .entry(group.key())
                .or_insert_with(|| self.scales.sd(group).powi(-2));
            Normal {
                precision: precision + tail.precision,
                shift: precision * self.scales.mean(group) + tail.shift,
            }
        };
        problem.shared.normals = shared.iter().map(normal).collect();
    }

    /// What a block's own coefficients say of their scales, by the context's column.
    pub(super) fn add_own_evidence(
        block: &Block,
        layout: &Layout,
        mut add: impl FnMut(usize, f64, f64),
    ) {
        for (j, (&column, &variance)) in block
            .own_columns
            .iter()
            .zip(&block.own.variances)
            .enumerate()
        {
            let prior = block.own.normals[j].precision
                - layout.tails.get(j).map_or(0.0, |tail| tail.precision);
            add(
                layout.keys[column as usize] as usize,
                block.own.centre[j],
                f64::from(variance) * prior,
            );
        }
    }

    /// Returns the largest change, in standard errors.
    fn learn_scales(
        &mut self,
        Assembly {
            problem,
            layouts,
            shared,
        }: &Assembly,
    ) -> f64 {
        let columns = &self.vocabularies.context.columns;
        let mut by_column = vec![Evidence::default(); columns.len()];
        for (block, layout) in problem.blocks.iter().zip(layouts) {
            Self::add_own_evidence(block, layout, |column, mean, share| {
                by_column[column].add(mean, share)
            });
        }
        let mut groups: Ordered<Evidence> = Ordered::default();
        for (column, evidence) in columns
            .iter()
            .zip(by_column)
            .filter(|(_, evidence)| *evidence != Evidence::default())
        {
            groups
                .entry(
                    Group {
                        arm: None,
                        context: column.term,
                    }
                    .key(),
                )
                .or_default()
                .join(1.0, evidence);
        }
        for (j, (key, &variance)) in shared.iter().zip(&problem.shared.variances).enumerate() {
            let (group, tail) = (
                self.vocabularies.group(*key),
                self.tails.get(key).map_or(0.0, |tail| tail.precision),
            );
            let share = f64::from(variance) * (problem.shared.normals[j].precision - tail);
            groups
                .entry(group.key())
                .or_default()
                .add(problem.shared.centre[j] - self.scales.mean(group), share);
        }
        self.scales.step(
            &groups
                .into_iter()
                .map(|(key, evidence)| (Group::of_key(key), evidence))
                .collect::<Vec<_>>(),
        )
    }

    /// Admits what the budget has room for.
    pub(super) fn assemble_within(
        &mut self,
        old: &Posterior,
        settings: &Settings,
        seed: u64,
    ) -> Assembly {
        for attempt in 0.. {
            self.admit();
            let assembly = self.assemble(old, settings.draws.div_ceil(LANES), seed, false);
            let own: usize = assembly
                .problem
                .blocks
                .iter()
                .map(|block| block.own.len())
                .sum();
            let fullness = (own + assembly.shared.len()) as f64 / settings.max_coefficients as f64;
            if fullness <= 1.0 || attempt == 60 {
                self.strictness = if fullness < 0.7 {
                    (self.strictness / 1.25).max(1.0)
                } else {
                    self.strictness
                };
                return assembly;
            }
            self.strictness = (self.strictness * fullness.max(1.5)).min(1e30);
        }
        unreachable!("the loop ends by its sixtieth turn")
    }

    /// The chains and the scales take up to `rounds` turns, until the scales rest.
    fn alternate(
        &mut self,
        assembly: &mut Assembly,
        mut plan: Plan,
        rounds: usize,
        rng: &mut Stream,
    ) -> Result<()> {
        for round in 1..=rounds {
            assembly.problem.update(plan, rng)?;
            if !self.scales.is_auto || self.learn_scales(assembly) < 0.3 || round == rounds {
                break;
            }
            self.set_priors(
                assembly,
                &own_variances(&self.vocabularies.context, &self.scales),
            );
            (plan.restart, plan.steps) = (false, 1);
        }
        Ok(())
    }

    /// Moves every chain. With `is_thorough` the shared coefficients are sure to take a step.
    pub(super) fn sample(
        &mut self,
        old: &Posterior,
        settings: &Settings,
        is_thorough: bool,
        rng: &mut Stream,
    ) -> Result<Assembly> {
        (self.scales.is_auto, self.scales.fixed) = (settings.model == Model::Auto, settings.prior);
        let events = self.events(self.weight);
        let is_far = self.schedule.staleness(events) > TOO_FAR;
        let is_new = std::mem::replace(&mut self.schedule.must_restart, true);
        let restart = self.frame() || is_far || is_new;
        self.review_pairs();
        self.average_pairs();
        let mut assembly = self.assemble_within(old, settings, rng.random());
        let shared_step =
            restart || is_thorough || self.schedule.refreshes.is_multiple_of(SHARED_EVERY);
        let plan = Plan {
            shared_move: true,
            shared_step,
            restart,
            steps: if restart && (is_thorough || is_far) {
                2
            } else {
                1
            },
        };
        let rounds = if (is_far || is_new) && events > 20.0 {
            MOST_ROUNDS
        } else {
            1
        };
        self.alternate(&mut assembly, plan, rounds, rng)?;
        let screens = match self.scales.is_auto && events * self.information() >= SCREEN_INFORMATION
        {
            true if rounds > 1 => MOST_SCREENS,
            true => self.schedule.refreshes.is_multiple_of(SCREEN_EVERY).into(),
            false => 0,
        };
        for _ in 0..screens {
            let found = self.worthy(self.screen(&mut assembly));
            if found.is_empty() {
                break;
            }
            let drawn = self.posterior(&assembly, &Table::default(), 0.0);
            self.add_pairs(found);
            self.average_pairs();
            assembly = self.assemble_within(&drawn, settings, rng.random());
            let plan = Plan {
                restart: true,
                shared_step: true,
                ..plan
            };
            self.alternate(&mut assembly, plan, rounds, rng)?;
        }
        self.kicks = assembly.problem.shared.kicks;
        for (history, block) in self.arms.values_mut().zip(&mut assembly.problem.blocks) {
            history.note_drawn(&mut block.own);
        }
        let cost = (assembly.problem.work()
            + 5 * self.row_count()
            + self.vocabularies.context.columns.len()) as f64;
        self.schedule = super::Schedule {
            drawn: events,
            cost,
            refreshes: self.schedule.refreshes + 1,
            ..Default::default()
        };
        Ok(assembly)
    }

    /// The draws of the arms that are not `leaving`, and of the shared coefficients.
    pub(super) fn posterior(
        &self,
        Assembly {
            problem,
            layouts,
            shared,
        }: &Assembly,
        leaving: &Table<()>,
        log_unit: f64,
    ) -> Posterior {
        let mut places: Ordered<Vec<usize>> = Ordered::default();
        shared
            .iter()
            .enumerate()
            .for_each(|(j, &key)| places.entry(columns_of(key).0.into()).or_default().push(j));
        let draws = places.into_iter().map(|(arm, places)| {
            let columns = places.iter().map(|&j| columns_of(shared[j]).1).collect();
            (
                arm,
                draws_of(
                    &problem.shared,
                    &places,
                    columns,
                    &self.vocabularies.context,
                ),
            )
        });
        let shared = Shared::new(
            self.vocabularies.map(Vocabulary::for_pool),
            self.scales.clone(),
            draws.collect(),
            self.events(self.weight),
            log_unit,
        );
        let arms = map(self.arms.len(), &|at| {
            self.arm_draws(&self.arms[at], &problem.blocks[at], &layouts[at])
        });
        let arms = self
            .arms
            .keys()
            .copied()
            .zip(arms)
            .filter(|(key, _)| !leaving.contains_key(key));
        Posterior {
            shared: Arc::new(shared),
            arms: Arc::new(arms.collect()),
        }
    }

    /// Redraws one arm's draw j given shared draw j. It is approximate, as the shared draws lag.
    pub(super) fn sample_arm(
        &mut self,
        key: u64,
        old: &Posterior,
        settings: &Settings,
        rng: &mut Stream,
    ) -> Result<Arc<ArmDraws>> {
        let (history, groups, variances) = (
            &self.arms[&key],
            settings.draws.div_ceil(LANES),
            &old.shared.own_variances,
        );
        let assembler = Assembler {
            part: self,
            rules: Rules::of(self),
            variances,
            groups,
            seed: rng.random(),
            merges: false,
            is_partial: false,
        };
        let (mut block, layout) =
            assembler.arm(key, history, old.arms.get(&key).map(|arm| &arm.draws));
        set_own_priors(&mut block, &layout, variances);

        // The shared coefficients stay still, so one for each column can stand for them all.
        let mut base = Coefficients::new(groups, block.width, 1);
        (0..block.width).for_each(|_| base.push(0.0, |_| Lanes::ZERO));
        base.normals = vec![Normal::default(); block.width];
        for (link, &key) in block.links.iter().zip(&layout.links) {
            if let Some((draws, place)) = find(&old.shared, key) {
                base.add(
                    link.column as usize,
                    link.weight,
                    draws.centres[place],
                    |group| &draws.deviations[group][place],
                );
            }
        }
        block.links = (0..block.width as u32)
            .map(|column| Link {
                column,
                shared: column,
                weight: 1.0,
            })
            .collect();

        let is_far = self.events(history.weight) - self.events(history.drawn)
            > 0.6 * self.events(history.weight) + 8.0;
        let mut problem = Problem {
            shared: base,
            blocks: vec![block],
        };
        problem.update(
            Plan {
                shared_move: false,
                shared_step: false,
                restart: is_far,
                steps: 1 + usize::from(is_far),
            },
            rng,
        )?;
        let draws = self.arm_draws(history, &problem.blocks[0], &layout);
        self.arms[&key].note_drawn(&mut problem.blocks[0].own);
        Ok(draws)
    }
}
