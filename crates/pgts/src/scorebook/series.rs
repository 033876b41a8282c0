//! One arm's events over time, for those that do not say what else was on offer.
//!
//! Two arms are compared within short blocks of time, so neither is credited with the hours in
//! which it was shown. Events with no time are placed in the order in which they came.

use std::collections::BTreeMap;

use pgts_decide::tuning::TUNING;

use super::clusters::{Cluster, Spread};
use super::weighted::{Weighted, information, levelled};
use crate::decide::RewardSums;

/// Two sums of inverse propensities may differ by this many standard errors by chance.
const CHANCE: f64 = 3.0;

/// What kind of events a series holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Source {
    /// With no propensity and no context.
    #[default]
    Counts,
    /// Each weighed by one over its propensity.
    Propensities,
    /// With a context and no propensity, so the arms may have had different kinds of visitor.
    Contexts,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    /// Its start on the series' clock, over the width of a cell.
    pub at: i64,
    /// With decay, but no other weight.
    pub trials: f64,
    pub sums: Weighted,
}

impl Cell {
    #[inline]
    fn add(&mut self, other: &Self) {
        self.trials += other.trials;
        self.sums.add(other.sums);
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Series {
    pub source: Source,
    /// Whether its clock is in milliseconds. Otherwise it is the number of the observation.
    pub is_timed: bool,
    /// A cell is two to this power wide.
    pub shift: u8,
    /// In order of time. None is empty.
    pub cells: Vec<Cell>,
    /// The observations and their trials, without decay.
    pub rows: f64,
    pub trials: f64,
    /// How many unbroken runs those came in, and the number of the latest one.
    pub runs: f64,
    pub latest: u64,
    pub has_units: bool,
}

impl Series {
    /// Adds the observation of this `number`, and widens the cells until at most `room` are left.
    #[inline]
    pub fn add(&mut self, mut cell: Cell, number: u64, trials: f64, room: usize) {
        self.runs += f64::from(self.rows == 0.0 || number != self.latest + 1);
        (self.rows, self.trials, self.latest) = (self.rows + 1.0, self.trials + trials, number);
        cell.at >>= self.shift;
        let found = match self.cells.last() {
            Some(last) if last.at == cell.at => Ok(self.cells.len() - 1),
            _ => self.cells.binary_search_by_key(&cell.at, |cell| cell.at),
        };
        match found {
            Ok(at) => return self.cells[at].add(&cell),
            Err(at) => self.cells.insert(at, cell),
        }
        // Cells finer than a block would only be merged when they are read.
        let useful = (2.0 * self.trials / TUNING.verdicts.block_trials) as usize;
        while self.cells.len() > room.min(useful).max(TUNING.verdicts.fewest_cells) {
            self.shift += 1;
            self.cells.iter_mut().for_each(|cell| cell.at >>= 1);
            self.cells.dedup_by(|later, earlier| {
                let is_same = later.at == earlier.at;
                if is_same {
                    earlier.add(later);
                }
                is_same
            });
        }
    }

    pub fn decay(&mut self, factor: f64) {
        for cell in &mut self.cells {
            (cell.trials, cell.sums) = (factor * cell.trials, cell.sums.scaled(factor));
        }
    }

    pub fn whole(&self) -> Cell {
        let mut whole = Cell::default();
        self.cells.iter().for_each(|cell| whole.add(cell));
        whole
    }

    /// Whether it came in one piece or a few long ones, as when a log is fed arm by arm.
    fn came_whole(&self) -> bool {
        self.runs == 1.0 || self.rows >= TUNING.verdicts.block_trials * self.runs
    }

    fn row_size(&self) -> f64 {
        self.trials / self.rows
    }
}

/// Two arms' series, over the moments at which both were shown.
pub(super) struct Overlap {
    /// As effective trials.
    pub sides: [RewardSums; 2],
    /// The factor on the variance that rows of totals call for.
    pub effect: f64,
    /// The share of the visitors that the propensities show could get only one of the two.
    pub missed: f64,
    /// Each arm's effective trials at any time.
    pub wholes: [RewardSums; 2],
}

impl Overlap {
    /// The series are of one kind. `unit_size` is how many trials a typical visitor has.
    pub fn of(series: [&Series; 2], unit_size: f64) -> Self {
        let wholes = series.map(Series::whole);
        let is_weighted = series[0].source == Source::Propensities;
        // A block must be long enough that an arm with a small propensity is not absent by chance.
        let weight = |whole: Cell| whole.sums.twice.trials / whole.sums.once.trials;
        let rarest = weight(wholes[0]).max(weight(wholes[1]));
        let least = TUNING.verdicts.block_trials * (rarest / 4.0).max(1.0);
        let (mut blocks, seconds) = blocks(series, least);
        blocks.retain(|block| block.iter().all(|side| !side.sums.is_empty()));
        if !is_weighted {
            for block in &mut blocks {
                [block[0].sums, block[1].sums] = levelled(block.map(|side| side.sums));
            }
        }
        let wholes = wholes.map(|whole| whole.sums.effective(0.0));
        let effective = |blocks: &[[Cell; 2]]| sum(blocks).map(|side| side.sums.effective(0.0));
        // Arms that were fed one after the other belong to one moment. An arm that joined late
        // differs from that in that its events could nearly all be matched.
        if seconds <= TUNING.verdicts.moment_seconds
            && series.iter().all(|series| series.came_whole())
            && 2.0 * information(effective(&blocks)) <= (1.0 + 1e-9) * information(wholes)
        {
            let (none, [first, second]) = (Cell::default(), series.map(|of| of.cells.iter()));
            let (first, second) = (first.map(|&of| [of, none]), second.map(|&of| [none, of]));
            blocks = first.chain(second).collect();
        }
        let (sides, row_size) = (effective(&blocks), series.map(Series::row_size));
        let cluster = |side: Cell| Cluster {
            trials: side.sums.once.trials,
            total: side.sums.once.total,
        };
        let clusters: Vec<_> = blocks.iter().map(|block| block.map(cluster)).collect();
        let row_size = row_size[0].max(row_size[1]);
        Self {
            effect: match row_size > 1.5 && !series.iter().all(|series| series.has_units) {
                true => Spread::between(&clusters, sides).effect(),
                false => 1.0,
            },
            missed: match is_weighted {
                true => missed(sum(&blocks), unit_size.max(row_size)),
                false => 0.0,
            },
            sides,
            wholes,
        }
    }
}

/// Cuts time into blocks. One ends when an arm comes again, once it has `least` trials. Also gives
/// the seconds that they span.
fn blocks(series: [&Series; 2], least: f64) -> (Vec<[Cell; 2]>, f64) {
    let shift = series[0].shift.max(series[1].shift);
    let mut moments = BTreeMap::<i64, [Cell; 2]>::new();
    for (side, series) in series.into_iter().enumerate() {
        for cell in &series.cells {
            moments
                .entry(cell.at >> (shift - series.shift))
                .or_default()[side]
                .add(cell);
        }
    }
    let (mut blocks, mut open) = (Vec::new(), [Cell::default(); 2]);
    for moment in moments.values() {
        let comes_again = (0..2).any(|side| open[side].trials > 0.0 && moment[side].trials > 0.0);
        if comes_again && open[0].trials + open[1].trials >= least {
            blocks.push(std::mem::take(&mut open));
        }
        (0..2).for_each(|side| open[side].add(&moment[side]));
    }
    blocks.push(open);
    let ends = moments.keys().next().zip(moments.keys().next_back());
    let cells = ends.map_or(0.0, |(&first, &last)| last as f64 - first as f64);
    let seconds = cells * f64::from(shift).exp2() / 1000.0;
    (blocks, if series[0].is_timed { seconds } else { 0.0 })
}

fn sum(blocks: &[[Cell; 2]]) -> [Cell; 2] {
    let mut sums = [Cell::default(); 2];
    for block in blocks {
        (0..2).for_each(|side| sums[side].add(&block[side]));
    }
    sums
}

/// An arm's inverse propensities add up to the number of visitors who could get it. This is the
/// share by which one arm's sum falls short, beyond chance, if trials come `size` at a time.
fn missed(sides: [Cell; 2], size: f64) -> f64 {
    let [(a, a_error), (b, b_error)] = sides.map(|side| {
        let excess = (side.sums.twice.trials - side.sums.once.trials).max(0.0);
        (side.sums.once.trials, CHANCE * (size * excess).sqrt())
    });
    let visitors = (sides[0].trials + sides[1].trials).max((a - a_error).max(b - b_error));
    (1.0 - (a + a_error).min(b + b_error) / visitors).max(0.0)
}
