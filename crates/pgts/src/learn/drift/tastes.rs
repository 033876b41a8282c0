//! Drifting tastes: an arm's own effects of the context, each with a track. A term's tastes share
//! a ladder, so a feature whose effects stay put costs no exploring.

use pgts_decide::tuning::TUNING;

use super::ladder::Ladder;
use super::large::{Left, gain, is_surprising};
use super::track::{Residuals, Track};
use crate::decide::{Draws, Shift};
use crate::lanes::Entry;
use crate::model::{Column, Ordered};

#[derive(Clone, Debug, Default)]
pub(crate) struct Taste {
    /// The term of its column, which may later be given to another.
    pub term: u32,
    pub track: Track,
    /// Of the events since the last update, as if they had been predicted with no taste.
    pub residuals: Residuals,
    /// The variance of all else in their predictions, weighted by their information.
    pub blur: f64,
    /// The sum of their information times the column's value, which it shares with the arm's level.
    pub overlap: f64,
    /// Whether it was made in the middle of a large moment, whose other events it has missed.
    pub is_late: bool,
}

impl Taste {
    /// The residuals of its events, with the taste as it was predicted.
    fn unexplained(&self, left: Option<Left>) -> Residuals {
        let slope = self.residuals.slope_after(self.track.mean());
        let whole = Residuals {
            slope,
            ..self.residuals
        };
        left.map_or(whole, |left| {
            let mut rest = whole.scaled(left.information);
            rest.slope = slope - left.explained * self.overlap;
            rest.leaving(0.0)
        })
    }
}

/// One arm's tastes, by the context's column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tastes {
    pub by_column: Ordered<Taste>,
    /// The places of those that are due an update.
    pub ripe: Vec<u32>,
}

/// Each term's ladder.
pub(crate) type Ladders = Ordered<Ladder>;

fn may_drift(column: &Column) -> bool {
    column.is_live && !column.is_rare && column.term.family().has_products
}

impl Tastes {
    /// What the tastes add to the score of a context, and to its variance.
    #[inline]
    pub(super) fn shift(&self, context: &[Entry]) -> Shift {
        Shift::of_cells(context, |column| {
            Some(self.by_column.get(&u64::from(column))?.track.shift)
        })
    }

    /// Notes an event, whose prediction had this `variance` in all.
    #[inline]
    pub(super) fn add(&mut self, context: &[Entry], residuals: Residuals, variance: f64) {
        for cell in context {
            let Some((place, _, taste)) = self.by_column.get_full_mut(&u64::from(cell.column))
            else {
                continue;
            };
            let (value, was_ripe) = (
                f64::from(cell.value),
                taste.residuals.information >= TUNING.drift.ripe_taste,
            );
            let information = residuals.information * value * value;
            taste.residuals.slope += residuals.slope * value + information * taste.track.mean();
            taste.residuals.information += information;
            // The likelihood's third derivative, which is 0 where a column's values have either sign.
            let third = (residuals.information - 2.0 * residuals.skew) * value.powi(3);
            taste.residuals.skew += 0.5 * (information - third);
            taste.overlap += residuals.information * value;
            taste.blur += information * (variance - value * value * taste.track.variance());
            if !was_ripe && taste.residuals.information >= TUNING.drift.ripe_taste {
                self.ripe.push(place as u32);
            }
        }
    }

    /// Updates the tastes that are due. `temper` is the factor on their events' likelihood. Of a
    /// large moment they get only what is `left`, and their ladders must then be reweighed.
    pub(super) fn learn(
        &mut self,
        now: f64,
        temper: f64,
        left: Option<Left>,
        ladders: &mut Ladders,
    ) {
        // What is left holds for this moment alone, so no residual may wait for the next.
        if left.is_some() {
            self.ripen(f64::MIN_POSITIVE);
        }
        let gain = left.map_or(1.0, |left| {
            gain(self.stirred(left, ladders).saturating_mul(left.factors))
        });
        for place in self.ripe.drain(..) {
            let taste = &mut self.by_column[place as usize];
            let ladder = ladders.entry(taste.term.into()).or_default();
            let (mut residuals, blur) = (
                taste.unexplained(left),
                taste.blur / taste.residuals.information,
            );
            (taste.residuals, taste.blur, taste.overlap) = Default::default();
            if std::mem::take(&mut taste.is_late) || left.is_some_and(Left::has_collapsed) {
                continue;
            }
            residuals.slope *= gain;
            // The level has had its turn, and no longer hides the taste.
            let blur = if left.is_some() { 0.0 } else { blur.max(0.0) };
            let (residuals, predicted) =
                (residuals.scaled(temper).blurred(blur), taste.track.mean());
            taste.track.advance(now);
            let (tuning, logs) = (&TUNING.drift, taste.track.learn(residuals, predicted));
            if left.is_some() {
                ladder.credit(logs, 1.0, tuning.most_large_loss);
            } else {
                ladder.credit(logs, 1.0, tuning.most_loss);
                ladder.reweigh(tuning.most_still_tastes, tuning.furthest_behind);
                taste.track.serve(ladder);
            }
        }
    }

    /// How many terms have tastes that are about to move.
    fn stirred(&self, left: Left, ladders: &Ladders) -> u32 {
        let is_stirred = |taste: &&Taste| {
            is_surprising(taste.unexplained(Some(left)))
                || ladders
                    .get(&u64::from(taste.term))
                    .is_some_and(Ladder::is_moving)
        };
        let ripe = self
            .ripe
            .iter()
            .map(|&place| &self.by_column[place as usize]);
        let terms =
            Ordered::from_iter(ripe.filter(is_stirred).map(|taste| (taste.term.into(), ())));
        terms.len() as u32
    }

    /// Lets time pass for the tastes that are served, or ought to be.
    pub(super) fn advance(&mut self, now: f64, ladders: &Ladders) {
        for Taste { term, track, .. } in self.by_column.values_mut() {
            match ladders
                .get(&u64::from(*term))
                .filter(|ladder| ladder.is_moving())
            {
                Some(ladder) => {
                    track.advance(now);
                    track.serve(ladder);
                }
                None => track.shift = Shift::default(),
            }
        }
    }

    /// Keeps one taste for each of the arm's `own` coefficients that may drift, and no other.
    pub(super) fn conform(&mut self, own: &Draws, columns: &[Column], now: f64, is_late: bool) {
        let mut old = std::mem::take(&mut self.by_column);
        for &at in &own.columns {
            let Some(column) = columns.get(at as usize).filter(|column| may_drift(column)) else {
                continue;
            };
            let kept = old.swap_remove(&u64::from(at));
            let taste = kept
                .filter(|taste| taste.term == column.term.number())
                .unwrap_or_else(|| Taste {
                    term: column.term.number(),
                    track: Track::new(0.0, now),
                    is_late,
                    ..Taste::default()
                });
            self.by_column.insert(at.into(), taste);
        }
        self.by_column.sort_keys();
        self.ripen(TUNING.drift.ripe_taste);
    }

    /// Makes the tastes due whose residuals have at least this much information, and no others.
    fn ripen(&mut self, least: f64) {
        let tastes = self.by_column.values().zip(0..);
        let ripe = tastes.filter(|(taste, _)| taste.residuals.information >= least);
        self.ripe = ripe.map(|(_, place)| place).collect();
    }

    /// The shifts that are not 0, in rising order of column.
    pub(super) fn served(&self) -> impl Iterator<Item = (u32, Shift)> {
        let all = self.by_column.iter();
        all.map(|(&column, taste)| (column as u32, taste.track.shift))
            .filter(|(_, shift)| *shift != Shift::default())
    }
}
