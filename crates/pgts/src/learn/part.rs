//! One model with its data: of the chance of a reward, or of its size.

use super::Observation;
use super::chains::{Chains, Fitted, Start};
use super::compaction::compact;
use super::design::Design;
use super::rows::{History, NEGLIGIBLE, Rows};
use super::schedule::{Effort, Schedule};
use crate::decide::Posterior;
use crate::error::Result;
use crate::model::{Record, Sides, Table};
use crate::posterior::Counts;
use crate::posterior::chains::LANES;
use crate::random::Stream;
use crate::schema::Arm;
use crate::settings::Settings;
use pgts_decide::tuning::TUNING;
use rand::RngExt;

/// The rules of admission are tightened at most this often in one refresh.
const MOST_TIGHTENINGS: usize = 60;

#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    pub rows: Rows,
    pub design: Design,
    pub schedule: Schedule,
    /// How many kicks the Hamiltonian step of the shared coefficients takes.
    pub kicks: u8,
    /// The features of the row that was added last. The buffers serve the next one too.
    pub records: Sides<Record>,
}

/// What one full refresh is asked to do.
#[derive(Clone, Copy)]
pub(super) struct Refresh<'a> {
    pub settings: &'a Settings,
    /// Whether the shared coefficients must take a Hamiltonian step.
    pub is_thorough: bool,
    /// The keys of the arms to retire.
    pub leaving: &'a Table<()>,
    /// For sizes, the logarithm of the amount at which the score is 0.
    pub log_unit: f64,
}

impl Part {
    pub fn new(is_size: bool) -> Self {
        Self {
            rows: Rows::new(is_size),
            design: Design::new(is_size),
            ..Self::default()
        }
    }

    /// Adds a row, and returns its arm's history.
    pub fn add(
        &mut self,
        observation: &Observation,
        counts: Counts,
        is_waiting: bool,
    ) -> &mut History {
        self.design.record(observation, &mut self.records);
        self.add_recorded(&observation.arm, counts, is_waiting)
    }

    /// The same, for an observation whose features are in `records`.
    pub fn add_recorded(&mut self, arm: &Arm, counts: Counts, is_waiting: bool) -> &mut History {
        let counts = (counts.trials.max(counts.successes) >= NEGLIGIBLE).then_some(counts);
        if let Some(counts) = counts {
            let Sides { context, arms } = &self.records;
            self.design
                .weigh(&context.0, &arms.0, self.rows.events(counts));
        }
        self.rows.add(arm, &self.records, counts, is_waiting)
    }

    pub fn drop_waiting(&mut self) {
        self.rows
            .drop_waiting(|context, arm, events| self.design.weigh(context, arm, -events));
    }

    pub fn decay(&mut self, factor: f64) {
        self.rows.decay(factor);
        self.design.decay(factor);
        self.schedule.decay(factor);
    }

    /// Forgets all events, and keeps the columns, the scales and the arms.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.design.vocabularies.context.decay(0.0);
        self.design.vocabularies.arms.decay(0.0);
    }

    /// Has the next refresh look at every feature afresh, and restart the chains.
    pub fn reframe(&mut self) {
        self.design.reframe();
        self.schedule.must_restart = true;
    }

    /// A full refresh. Returns the new draws, and the mean acceptance of their steps.
    pub(super) fn refresh(
        &mut self,
        old: &Posterior,
        refresh: Refresh,
        rng: &mut Stream,
    ) -> Result<(Posterior, f64)> {
        let Refresh {
            settings,
            is_thorough,
            leaving,
            log_unit,
        } = refresh;

        // Fit the frames, admit coefficients, and move the chains and the scales.
        let is_reframed = self.design.fit(&self.rows, settings);
        let effort = self.schedule.begin(&self.rows, is_reframed, is_thorough);
        let mut chains = self.assemble(old, settings, rng.random());
        self.sample(&mut chains, effort, rng)?;

        // Add the terms that the residuals call for, and sample again with them.
        for _ in 0..effort.searches {
            let mut fitted = Fitted::new(&self.rows, &mut chains);
            let mut has_found = self.design.propose(&self.rows, true, settings, &mut fitted);
            if !has_found && self.rows.has_pages() {
                fitted.is_of_pages = true;
                has_found = self
                    .design
                    .propose(&self.rows, false, settings, &mut fitted);
            }
            if !has_found {
                break;
            }
            let drawn = chains.posterior(&self.rows, &self.design, &Table::default(), log_unit);
            chains = self.assemble(&drawn, settings, rng.random());
            self.sample(&mut chains, effort.restarted(), rng)?;
        }
        self.note_drawn(&mut chains);

        // Take the draws. Then retire arms, fold rows and free what is unused.
        let posterior = chains.posterior(&self.rows, &self.design, leaving, log_unit);
        let acceptance = chains.acceptance();
        let budget = self.schedule.row_budget(settings.max_rows);
        let has_shrunk = compact(
            &mut self.rows,
            &mut self.design,
            chains,
            budget,
            settings,
            leaving,
        );
        if has_shrunk || (settings.half_life.is_some() && self.schedule.is_pruning_due()) {
            self.design.prune(&mut self.rows);
        }
        Ok((posterior, acceptance))
    }

    /// Chains at the `old` draws, for as many coefficients as `max_coefficients` allows.
    pub(super) fn assemble(&mut self, old: &Posterior, settings: &Settings, seed: u64) -> Chains {
        let start = Start {
            draws: old,
            groups: settings.draws.div_ceil(LANES),
            kicks: self.kicks,
            seed,
            is_partial: false,
        };
        let mut tightenings = 0;
        loop {
            self.design.admit(&self.rows);
            let chains = Chains::new(&self.rows, &self.design, start);
            let fullness = chains.coefficients() as f64 / settings.max_coefficients as f64;
            if fullness <= 1.0 || tightenings == MOST_TIGHTENINGS {
                self.design.relax(fullness);
                return chains;
            }
            self.design.tighten(fullness);
            tightenings += 1;
        }
    }

    /// The chains and the scales take turns, until the scales rest or the rounds run out.
    fn sample(&mut self, chains: &mut Chains, effort: Effort, rng: &mut Stream) -> Result<()> {
        let mut plan = effort.plan;
        for round in 1..=effort.rounds {
            chains.problem.update(plan, rng)?;
            if !self.design.scales.preset().learns_scales {
                break;
            }
            let evidence = chains.evidence(&self.rows, &self.design);
            if self.design.step_scales(&evidence, &self.rows) < TUNING.schedule.at_rest
                || round == effort.rounds
            {
                break;
            }
            chains.set_priors(&self.rows, &self.design);
            (plan.restart, plan.steps) = (false, 1);
        }
        Ok(())
    }

    /// Keeps what the updates to come need of a finished refresh.
    fn note_drawn(&mut self, chains: &mut Chains) {
        self.kicks = chains.problem.shared.kicks;
        for (history, block) in self.rows.arms.values_mut().zip(&mut chains.problem.blocks) {
            history.note_drawn(&mut block.own);
        }
        let columns = self.design.vocabularies.context.columns.len();
        let cost = chains.problem.work() + TUNING.schedule.row_cost * self.rows.count() + columns;
        let sizes = chains
            .problem
            .blocks
            .iter()
            .map(|block| (block.rows.entries.len(), block.rows.len()));
        let (entries, rows) = sizes.fold((0, 1), |sum, size| (sum.0 + size.0, sum.1 + size.1));
        self.schedule
            .finish(&self.rows, cost, entries as f64 / rows as f64);
    }
}
