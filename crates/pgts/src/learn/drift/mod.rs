//! A world that moves: a filter over the static model, for how the present differs from it.
//!
//! An arm's score now is its static score, plus a tide that all arms share, a curve of its age, its
//! own `level` and its `tastes`. Each is a `track`, at a speed that a `ladder` learns, and counts
//! only once the data show it. Until then the bandit is exactly the static model.
//!
//! A layout's pages have no levels, but each option has a level and tastes, as if it were an arm.
//!
//! The chance of a reward has one such filter, and the size of an amount another.
//!
//! Events gather as residuals until their moment is over (`moments`), and then update the tracks,
//! jointly or, in a `large` moment, in turn. The tide and age are also taken out of each row before
//! the static model gets it, so that no arm or feature is credited with the hours in which it
//! happened to be shown.

mod ageing;
mod ladder;
mod large;
mod level;
mod moments;
mod open;
mod strata;
mod tastes;
mod timeline;
mod track;
mod update;

pub(crate) use ageing::{Ageing, Steps};
pub(crate) use ladder::Ladder;
pub(crate) use level::Level;
pub(crate) use moments::Moments;
pub(crate) use open::{OpenPeriods, period_of};
pub(crate) use strata::Stratum;
pub(crate) use tastes::{Taste, Tastes};
pub(crate) use timeline::{MOST_POINTS, Point, Timeline};
pub(crate) use track::{FURTHEST, Residuals, Track};

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use super::rows::{History, Rows};
use crate::decide::{ArmShifts, Draws, Posterior, Published, Shift};
use crate::lanes::Entry;
use crate::model::{Group, Ordered, TermId};
use crate::posterior::Counts;
use crate::schema::{Arm, page, pair};
use ladder::STILL;
use moments::Place;

#[derive(Clone, Debug, Default)]
pub(crate) struct ArmDrift {
    pub level: Level,
    pub tastes: Tastes,
    /// When it was first shown, unless that was at the start or is unknown.
    pub born: Option<f64>,
    /// Its place on the curve of age, and what [`Ageing::learn`] keeps for it.
    pub aged: f64,
    pub age_terms: Steps,
    /// Of the events since the last update.
    pub residuals: Residuals,
    /// How far the static model's level has moved since the last update, and before that in all.
    pub absorbing: f64,
    pub absorbed: f64,
    /// Its information since the timeline's last point.
    pub traffic: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Drift {
    pub moments: Moments,
    /// Whether a moment has ended after both a reward and a miss. Nothing can have moved within the
    /// first, and a stream of rewards alone is only a part of some log.
    pub has_begun: bool,
    /// The time of the last update, and how long the events since then have lasted.
    pub now: f64,
    pub elapsed: f64,
    /// How many of the latest events had rewards, where those are rare, with no decision between.
    pub rewards_in_a_row: u8,
    /// What `elapsed` was when the pool last got a preview of them.
    pub previewed: f64,
    /// How many options the latest page had.
    pub factors: u32,
    pub tide: Track,
    /// What the tide has gained since, on average over the windows that are open.
    pub open_tide: f64,
    pub tide_ladder: Ladder,
    pub arm_ladder: Ladder,
    pub taste_ladders: tastes::Ladders,
    pub ageing: Ageing,
    /// By the arms' keys.
    pub arms: Ordered<ArmDrift>,
    /// The keys of the arms that have residuals.
    pub shown: Vec<u64>,
    /// The place of the arm whose turn it is to be brought up to date, shown or not.
    pub turn: usize,
    /// Recent squared errors of the predictions, and what they would be if those were calibrated.
    pub errors: f64,
    pub expected_errors: f64,
    pub timeline: Timeline,
    /// The keys of the arms whose shifts the pool lacks.
    pub unpublished: Ordered<()>,
}

/// An event, with the columns of its context and its score under the static model.
pub(crate) struct Event<'a> {
    pub arm: u64,
    pub counts: Counts,
    pub context: &'a [Entry],
    pub score: f64,
}

/// When an event came.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub time: Option<f64>,
    /// The latest time that the learner believes.
    pub believed: Option<f64>,
    /// How many decisions have been made, and how many trials learnt.
    pub decisions: u64,
    pub trials: f64,
    /// Whether some of those trials had rewards, and some had none.
    pub has_both: bool,
    /// Moments are joined until they last this long.
    pub shortest: f64,
}

/// Counts that say of a score what `counts` say of that score plus `offset`.
///
/// Successes and failures are weighted as Mantel and Haenszel weigh strata, which keeps the
/// likelihood's slope and expected curvature at about the overall rate. Unlike rows with offsets, such rows
/// still merge and fold.
pub(super) fn without_offset(counts: Counts, offset: f64, rows: &Rows, is_waiting: bool) -> Counts {
    if offset == 0.0 {
        return counts;
    }
    let (rate, odds) = (
        rows.rate(),
        offset
            .clamp(-TUNING.drift.largest_offset, TUNING.drift.largest_offset)
            .exp(),
    );
    let weight = (1.0 - rate + rate * odds).recip();
    let counts = counts.scaled(
        (offset + TUNING.drift.full_weight_offset)
            .exp()
            .clamp(1e-3, 1.0),
    );
    let successes = weight * counts.successes;
    let trials = match is_waiting {
        // A waiting row's successes may exceed its trials, so it gets a trial's mean weight.
        true => counts.trials * odds * weight * weight,
        false => successes + (counts.trials - counts.successes) * odds * weight,
    };
    Counts { successes, trials }
}

impl ArmDrift {
    /// With the doubt that the static model has of the arm's level.
    fn new(history: Option<&History>, rows: &Rows, posterior: &Posterior, now: f64) -> Self {
        let (shared, information) = (&posterior.shared, rows.information());
        let (arm, context) = (Some(TermId::CONSTANT), TermId::CONSTANT);
        let common =
            shared.scales.sd(Group { arm, context }).powi(-2) + shared.weight * information;
        let prior = f64::from(shared.own_variances[0][1]) + common.recip();
        let known = history.map_or(0.0, |history| rows.events(history.drawn) * information);
        let has_ages = !rows.is_size && !rows.has_pages();
        let is_new = has_ages && history.is_none_or(|history| history.total.trials == 0.0);
        Self {
            level: Level {
                track: Track::new((prior.recip() + known).recip() as f32, now),
                ..Level::default()
            },
            born: (is_new && now > TUNING.drift.founding).then_some(now),
            ..Self::default()
        }
    }

    /// The static model has now learnt all of this arm's events. Its level has moved as the still
    /// rung's has, so every rung's distance from it shrinks by that much.
    fn rebase(&mut self, ladder: &Ladder) {
        let mut track = self.level.track.clone();
        if self.residuals.information > 0.0 {
            track.learn(
                self.residuals.scaled(self.level.weight(ladder)),
                track.mean(),
            );
        }
        self.absorbing = track.means[STILL].into();
        // The static model's history is no normal prior, which shows if a moment is large or odd.
        let variance = f64::from(self.level.track.variances[STILL]);
        if self.residuals.slope.abs() > TUNING.drift.large_moment && variance > 0.0 {
            let own = self.residuals.scaled(self.level.weight(ladder));
            let (own, before) = (
                own.after(-f64::from(self.level.track.shift.mean)),
                self.level.track.means[STILL],
            );
            let all = own.scaled(1.0 + (variance * own.information).recip());
            self.absorbing = f64::from(before) + all.change_for(own.slope);
        }
        if self.residuals.information == 0.0 {
            self.finish_rebase();
        }
    }

    /// It must wait until the residuals that were taken before have been learnt.
    fn finish_rebase(&mut self) {
        let change = std::mem::take(&mut self.absorbing);
        let means = &mut self.level.track.means;
        *means = means.map(|mean| mean - change as f32);
        self.absorbed += change;
    }

    fn shifts(&self) -> ArmShifts {
        let shift = self.level.track.shift;
        ArmShifts {
            level: Shift {
                mean: shift.mean + self.aged as f32,
                ..shift
            },
            tastes: self.tastes.served().collect(),
        }
    }
}

impl Drift {
    /// Whether any of the tide, the arms' levels and their tastes has been found to move.
    pub(crate) fn is_moving(&self) -> bool {
        let ladders = [&self.tide_ladder, &self.arm_ladder].into_iter();
        ladders
            .chain(self.taste_ladders.values())
            .any(Ladder::is_moving)
    }

    /// What to take out of a row of this arm that is learnt now.
    pub(super) fn offset(&self, arm: u64) -> f64 {
        self.tide.mean() + self.arms.get(&arm).map_or(0.0, |arm| arm.aged)
    }

    /// The factor on such a row, which is small while the arm is broken.
    #[inline]
    pub(super) fn weight(&self, arm: u64) -> f64 {
        (self.arms.get(&arm)).map_or(1.0, |arm| arm.level.weight(&self.arm_ladder))
    }

    /// Ends the moment if an event is after it. Returns the event's offset, unless the event is
    /// of the present and must be passed to [`add`](Self::add).
    pub(super) fn arrive(&mut self, arrival: Arrival) -> Option<f64> {
        let Arrival {
            time,
            believed,
            decisions,
            ..
        } = arrival;
        if decisions != self.moments.decisions {
            self.rewards_in_a_row = 0;
        }
        match self.moments.place(time, believed, decisions) {
            Place::Past(time) => {
                return Some(self.timeline.tide_at(time).unwrap_or(self.tide.mean()));
            }
            Place::Next => {
                self.has_begun |= arrival.has_both;
                // A program may learn the clicks first. The misses of that time are then still to come.
                if self.elapsed >= arrival.shortest && self.rewards_in_a_row < 2 {
                    self.end_moment(arrival.trials);
                    self.moments.start = time;
                }
            }
            Place::Present => {}
        }
        (!self.has_begun).then_some(0.0)
    }

    pub(super) fn end_moment(&mut self, trials: f64) {
        if self.elapsed >= TUNING.drift.shortest_update {
            self.update(trials);
        }
    }

    /// Makes a page's event that of one of its options, with the others' levels taken as known. So
    /// no event counts twice in the tide. `trials` only picks which.
    pub(super) fn give_to_option(&mut self, event: &mut Event, page: &Arm, trials: f64) {
        let count = page.category_keys().count().max(1) as u64;
        self.factors = count as u32;
        let chosen = pair(trials.to_bits(), 0) % count;
        for (key, at) in page.category_keys().zip(0..) {
            if at == chosen {
                event.arm = key;
            } else if let Some(other) = self.arms.get(&key) {
                let tastes = f64::from(other.tastes.shift(event.context).mean);
                event.score += other.level.track.mean() - other.absorbing + tastes;
            }
        }
    }

    /// Notes an event of the present, and returns its offset.
    #[inline]
    pub(super) fn add(&mut self, event: Event, rows: &Rows, posterior: &Posterior) -> f64 {
        let new = || ArmDrift::new(rows.arms.get(&event.arm), rows, posterior, self.now);
        let arm = self.arms.entry(event.arm).or_insert_with(new);
        let (offset, tastes) = (self.tide.mean() + arm.aged, arm.tastes.shift(event.context));
        let level = arm.level.track.mean() - arm.absorbing;
        let score = event.score + offset + level + f64::from(tastes.mean);
        let counts = event.counts.scaled(rows.temper);
        let residuals = Residuals::of(counts, score);
        let Residuals {
            information, skew, ..
        } = residuals;
        if !information.is_normal() {
            return offset;
        }
        if arm.residuals.information == 0.0 {
            self.shown.push(event.arm);
        }
        arm.residuals.add(1.0, residuals);
        let variance = self.tide.variance() + arm.level.track.variance();
        arm.tastes.add(
            event.context,
            residuals,
            variance + f64::from(tastes.variance),
        );
        let (rate, elapsed) = (
            skew / information,
            rows.events(event.counts) * rows.information(),
        );
        let (error, expected) = match rows.is_size {
            true => (residuals.slope.powi(2), TUNING.drift.sale_weight * elapsed),
            false => (
                counts.successes * (1.0 - 2.0 * rate) + counts.trials * rate * rate,
                information,
            ),
        };
        let is_rare_reward = counts.successes >= counts.trials
            && !rows.is_size
            && rows.rate() < TUNING.drift.rare_rewards;
        self.rewards_in_a_row = u8::from(is_rare_reward) * self.rewards_in_a_row.saturating_add(1);
        self.elapsed += elapsed;
        self.errors += error;
        self.expected_errors += expected;
        // Time all but stands still where there have been no rewards, and their errors would pass
        // for those of an overconfident model. So a surge of them counts as time, and as no error.
        let surge = arm.residuals.slope.abs();
        if !rows.is_size && surge >= TUNING.drift.surge.max(self.elapsed) {
            self.elapsed = surge;
            self.errors = self.errors.min(self.expected_errors);
        }
        offset
    }

    /// The static model has caught up with one arm's events.
    pub(super) fn rebase_arm(&mut self, key: u64) {
        self.arms
            .get_mut(&key)
            .into_iter()
            .for_each(|arm| arm.rebase(&self.arm_ladder));
    }

    /// It has caught up with all events, and its arms and columns may have changed.
    pub(super) fn rebase_all(&mut self, rows: &Rows, posterior: &Posterior) {
        if !self.has_begun {
            return;
        }
        let options = &posterior.shared.vocabularies.arms;
        let is_option = |key: &u64| options.column_of_value(*key).is_some();
        let stays = |key: &u64| rows.arms.contains_key(key) || is_option(key);
        let retired = self.arms.keys().filter(|key| !stays(key));
        self.unpublished.extend(retired.map(|&key| (key, ())));
        self.arms.retain(|key, _| stays(key));
        self.shown.retain(stays);
        let columns = &posterior.shared.vocabularies.context.columns;
        let mut conform = |key: u64, arm: &mut ArmDrift, draws: &Draws, events: f64| {
            if events * rows.information() >= TUNING.drift.mature
                || !arm.tastes.by_column.is_empty()
            {
                let is_late = arm.residuals.information > TUNING.drift.large_moment;
                arm.tastes.conform(draws, columns, self.now, is_late);
                self.unpublished.insert(key, ());
            }
        };
        for (&key, option) in &mut self.arms {
            let Some(&column) = options.column_of_value(key) else {
                continue;
            };
            option.rebase(&self.arm_ladder);
            if let Some(draws) = posterior.shared.draws.get(&u64::from(column)) {
                conform(key, option, draws, options.columns[column as usize].weight);
            }
        }
        for (&key, history) in rows.arms.iter().filter(|(key, _)| **key != page::KEY) {
            let new = || ArmDrift::new(Some(history), rows, posterior, self.now);
            let arm = self.arms.entry(key).or_insert_with(new);
            arm.rebase(&self.arm_ladder);
            if let Some(own) = posterior.arms.get(&key) {
                conform(key, arm, &own.draws, rows.events(history.weight));
            }
        }
        let is_used = |term: u64| {
            columns
                .iter()
                .any(|column| u64::from(column.term.number()) == term)
        };
        self.taste_ladders.retain(|&term, _| is_used(term));
    }

    /// Gives the pool the shifts that have changed. While nothing moves there are none.
    pub(super) fn publish(&mut self, published: &Published, is_size: bool) {
        match self.preview() {
            Some(mut ahead) => ahead.publish_changes(published, is_size),
            None if self.unpublished.is_empty() => {}
            None => self.publish_changes(published, is_size),
        }
    }

    fn publish_changes(&mut self, published: &Published, is_size: bool) {
        let (pool, mut tide) = (published.get(), self.tide.shift);
        tide.mean += self.open_tide as f32;
        let old = if is_size {
            &pool.size_present
        } else {
            &pool.present
        };
        let shifts_of = |(key, ()): (u64, ())| {
            let shifts = self.arms.get(&key).map(ArmDrift::shifts);
            let shifts = shifts.filter(|shifts| *shifts != ArmShifts::default());
            (shifts.as_ref() != old.arms.get(&key)).then_some((key, shifts))
        };
        let changes: Vec<_> = self.unpublished.drain(..).filter_map(shifts_of).collect();
        if changes.is_empty() && tide == old.tide {
            return;
        }
        drop(pool);
        published.change(|pool| {
            let present = Arc::make_mut(if is_size {
                &mut pool.size_present
            } else {
                &mut pool.present
            });
            present.tide = tide;
            for (key, shifts) in changes {
                match shifts {
                    Some(shifts) => present.arms.insert(key, shifts),
                    None => present.arms.swap_remove(&key),
                };
            }
            // New draws of the doubt, or an arm that wins none of them would wait for a refresh.
            pool.version += 1;
            pool.prior_seed = pair(pool.prior_seed, pool.version);
        });
    }
}
