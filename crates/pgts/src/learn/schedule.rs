//! When to refresh, and how thoroughly: by how far the posterior has moved, and by what it costs.

use pgts_decide::tuning::TUNING;

use super::rows::Rows;
use crate::decide::Posterior;
use crate::posterior::chains::Plan;

/// What has happened since the last full refresh.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    /// The events that it saw, with decay.
    pub drawn: f64,
    /// The share of their weight that has decayed.
    pub decayed: f64,
    pub observations: f64,
    /// The new events that count toward the work budget.
    pub credit: f64,
    /// The nonzero entries that it read.
    pub cost: f64,
    /// The mean number of nonzero entries in its rows.
    pub width: f64,
    pub refreshes: u64,
    /// Whether the chains no longer fit the columns.
    pub must_restart: bool,
}

/// How much work one full refresh does.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// The chains' first update.
    pub plan: Plan,
    /// The most turns that the chains and the scales take.
    pub rounds: usize,
    /// The most times that the residuals are searched for new terms.
    pub searches: usize,
}

impl Effort {
    /// The same, for chains that have just gained columns.
    pub fn restarted(mut self) -> Self {
        (self.plan.restart, self.plan.shared_step) = (true, true);
        self
    }
}

impl Schedule {
    /// The share of the posterior that the pool does not reflect.
    pub(super) fn staleness(&self, events: f64) -> f64 {
        let new = if events > 0.0 {
            (events - self.drawn).abs() / events
        } else {
            0.0
        };
        new.max(self.decayed)
    }

    /// The most rows that are kept. Wide ones count as several, which bounds a refresh's time.
    pub(super) fn row_budget(&self, max_rows: usize) -> f64 {
        let (tuning, most) = (&TUNING.folding, max_rows as f64);
        (most * tuning.usual_width / self.width)
            .max(tuning.least_wide_rows)
            .min(most)
    }

    /// Whether a full refresh is due. `aged` is the share of decay that has yet to be applied.
    pub fn is_due(&self, rows: &Rows, aged: f64, max_rows: usize) -> bool {
        // Once rows are folded a refresh stops growing, so a long run keeps a steady pace.
        let turnover = self.observations / (self.row_budget(max_rows) + rows.arms.len() as f64);
        let staleness = self.staleness(rows.total_events()).max(aged).max(turnover);
        let is_paid = self.credit * TUNING.schedule.entries_per_event >= self.cost;
        self.must_restart
            || staleness >= TUNING.schedule.overdue
            || (staleness >= TUNING.schedule.worthwhile && is_paid)
    }

    /// Starts a full refresh. If it fails before [`finish`](Self::finish), the next one restarts.
    pub(super) fn begin(&mut self, rows: &Rows, is_reframed: bool, is_thorough: bool) -> Effort {
        let events = rows.total_events();
        let is_far = self.staleness(events) > TUNING.schedule.too_far;
        let is_lost = std::mem::replace(&mut self.must_restart, true) || is_far;
        let restart = is_lost || is_reframed;
        let plan = Plan {
            shared_move: true,
            shared_step: restart
                || is_thorough
                || self.refreshes.is_multiple_of(TUNING.schedule.shared_every),
            restart,
            steps: 1 + usize::from(restart && (is_thorough || is_far)),
        };
        let (rounds, searches) = match is_lost && events > TUNING.schedule.few_events {
            true => (TUNING.schedule.most_rounds, TUNING.schedule.most_searches),
            false if is_thorough || self.refreshes.is_multiple_of(TUNING.schedule.search_every) => {
                (1, TUNING.schedule.searches)
            }
            false => (1, 0),
        };
        let can_search = events * rows.information() >= TUNING.schedule.search_information;
        Effort {
            plan,
            rounds,
            searches: if can_search { searches } else { 0 },
        }
    }

    /// Ends a full refresh, which read `cost` entries, and `width` in each row.
    pub fn finish(&mut self, rows: &Rows, cost: usize, width: f64) {
        *self = Self {
            drawn: rows.total_events(),
            cost: cost as f64,
            width,
            refreshes: self.refreshes + 1,
            ..Self::default()
        };
    }

    pub fn is_pruning_due(&self) -> bool {
        self.refreshes.is_multiple_of(TUNING.schedule.prune_every)
    }

    pub fn decay(&mut self, factor: f64) {
        self.drawn *= factor;
        self.decayed = 1.0 - (1.0 - self.decayed) * factor;
    }
}

/// Whether an arm has learnt enough since it was last drawn to be redrawn alone.
pub(super) fn is_arm_due(rows: &Rows, key: u64, posterior: &Posterior, draws: usize) -> bool {
    let Some(history) = rows.arms.get(&key) else {
        return false;
    };
    let has_had_its_turn = rows.arms.len() > TUNING.arms.crowd * draws
        && history.rows.len() <= TUNING.arms.young_rows
        && history.weight.successes == 0.0
        && rows.events(history.weight) >= rows.events(history.drawn) + TUNING.arms.turn;

    // The arm's rate when it was drawn, with its prior as pseudo-trials at the overall rate.
    let [now, drawn] = [history.weight, history.drawn].map(|counts| counts.scaled(rows.temper));
    let (overall, prior) = (
        rows.rate(),
        f64::from(posterior.shared.own_variances[0][1]).recip(),
    );
    let pseudo_trials = prior / (overall * (1.0 - overall));
    let rate = ((drawn.successes + overall * pseudo_trials) / (drawn.trials + pseudo_trials))
        .clamp(1e-9, 1.0 - 1e-9);

    let (trials, variance) = (now.trials - drawn.trials, rate * (1.0 - rate));
    let residual = now.successes - drawn.successes - trials * rate;
    let information = (trials * variance).max(TUNING.arms.surprise * residual * residual);
    let floored = variance.max(TUNING.arms.least_variance);
    has_had_its_turn
        || information > TUNING.arms.redraw_information * (drawn.trials * variance + prior)
        || trials * floored
            > TUNING.arms.redraw_growth * drawn.trials * floored + TUNING.arms.growth_information
}
