//! A score test for every pair of features: does their grid explain what the model has left over?

use std::ops::Range;
use std::sync::OnceLock;

use super::grid::{Axis, Cut, Pair, by_feature};
use crate::model::term::{Verdict, trial_scales as scales};
use crate::model::terms::number::Numbers;
use crate::model::{Family, Kind, Residuals, Vocabulary};
use crate::tuning::TUNING;

/// Only so many features are tried, with so many levels in all, the commonest first.
const MOST_AXES: usize = 32;

/// A category is cut by this many of its values.
const MOST_VALUES: usize = 16;

/// A grid is tried under this many prior scales.
const TRIED: usize = 4;

/// The log likelihood's slope and curvature in a coefficient that some rows would share.
#[derive(Clone, Copy, Default)]
struct Cell {
    slope: f64,
    curvature: f64,
}

impl Cell {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.slope += other.slope;
        self.curvature += other.curvature;
    }

    /// Subtracts some of its rows. If nothing but rounding error is left, it is empty.
    fn less(self, parts: impl Iterator<Item = Self>) -> Self {
        let rest = parts.fold(self, |rest, part| Self {
            slope: rest.slope - part.slope,
            curvature: rest.curvature - part.curvature,
        });
        if rest.curvature > 1e-9 * self.curvature {
            rest
        } else {
            Self::default()
        }
    }
}

pub(super) struct Candidate {
    pub axes: [Axis; 2],
    /// For each arm's own coefficients, and for shared ones.
    pub own: Verdict,
    pub shared: Verdict,
}

impl Candidate {
    pub fn gain(&self) -> f64 {
        self.own.gain.max(self.shared.gain)
    }
}

/// For each of the [`scales`], the log Bayes factor of a grid whose lines are `width` long.
///
/// Each feature has terms of its own, so what whole lines and columns explain is taken out first,
/// and a cell is charged only for the share of its freedom that is left.
fn gains(grid: &mut [Cell], width: usize) -> [f64; TRIED] {
    let (mut lines, mut columns) = (
        [Cell::default(); MOST_VALUES + 1],
        [Cell::default(); MOST_VALUES + 1],
    );
    let share = |cell: &Cell, sum: Cell| cell.curvature / sum.curvature.max(f64::MIN_POSITIVE);
    for _ in 0..TUNING.pairs.sweeps {
        columns.fill(Cell::default());
        for (line, sum) in grid.chunks_exact_mut(width).zip(&mut lines) {
            *sum = Cell::default();
            line.iter().for_each(|&cell| sum.add(cell));
            for (cell, column) in line.iter_mut().zip(&mut columns) {
                cell.slope -= sum.slope * share(cell, *sum);
                column.add(*cell);
            }
        }
        for line in grid.chunks_exact_mut(width) {
            for (cell, &sum) in line.iter_mut().zip(&columns) {
                cell.slope -= sum.slope * share(cell, sum);
            }
        }
    }
    let (mut gains, scales) = ([0.0; TRIED], scales());
    for (line, &sum) in grid.chunks_exact(width).zip(&lines) {
        for (cell, &column) in line
            .iter()
            .zip(&columns)
            .filter(|both| both.0.curvature > 0.0)
        {
            let freedom = (1.0 - share(cell, sum)) * (1.0 - share(cell, column));
            for (gain, scale) in gains.iter_mut().zip(scales) {
                let growth = 1.0 + cell.curvature * scale * scale;
                *gain += 0.5 * ((cell.slope * scale).powi(2) / growth - freedom * growth.ln());
            }
        }
    }
    gains
}

/// The features to try, with all their levels numbered in turn. Every row is also at level 0.
struct Axes {
    list: Vec<Axis>,
    levels: Vec<Range<usize>>,
    /// Each feature's place in the list.
    places: Vec<Option<usize>>,
    width: usize,
}

impl Axes {
    fn of(vocabulary: &Vocabulary, numbers: Option<&Numbers>) -> Self {
        let least = TUNING.pairs.least_share * vocabulary.weight();
        let mut values: Vec<_> = (0..)
            .zip(&vocabulary.columns)
            .filter(|(_, column)| column.term.family() == Family::CATEGORY)
            .filter(|(_, column)| column.is_live && column.weight >= least)
            .collect();
        values.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
        let mut features: Vec<_> = vocabulary
            .listed()
            .filter(|(_, feature)| feature.weight >= least)
            .collect();
        features.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
        let mut axes = Self {
            list: Vec::new(),
            levels: Vec::new(),
            places: vec![None; vocabulary.features.len()],
            width: 1,
        };
        for (id, feature) in features {
            let own = values
                .iter()
                .filter(|value| value.1.term.feature() == id as usize);
            let frame = numbers.and_then(|numbers| numbers.frame(id as usize));
            let cut = match (feature.kind, frame) {
                (Kind::Number, Some(frame)) => Cut::Number(frame.clone()),
                (Kind::Category, _) => {
                    Cut::Category(own.map(|value| value.0).take(MOST_VALUES).collect())
                }
                _ => continue,
            };
            let axis = Axis { feature: id, cut };
            let least = if feature.kind == Kind::Number { 2 } else { 1 };
            let end = axes.width + axis.levels();
            if axis.levels() >= least
                && end <= TUNING.pairs.most_levels
                && axes.list.len() < MOST_AXES
            {
                axes.places[id as usize] = Some(axes.list.len());
                axes.list.push(axis);
                axes.levels.push(axes.width..end);
                axes.width = end;
            }
        }
        axes
    }

    /// Adds a row to the cell of every two of its levels. A number counts at its nearest.
    fn add(&self, record: &[u32], vocabulary: &Vocabulary, cell: Cell, table: &mut [Cell]) {
        let (mut places, mut levels, mut count) = ([None; MOST_AXES], [0; MOST_AXES + 1], 1);
        for (feature, item) in by_feature(record, &vocabulary.columns) {
            if let Some(at) = self.places[feature as usize] {
                self.list[at].locate(item, &mut places[at]);
            }
        }
        for (range, place) in self.levels.iter().zip(places) {
            if let Some(place) = place {
                levels[count] = range.start + place.level + usize::from(place.beyond > 0.5);
                count += 1;
            }
        }
        table[0].add(cell);
        for (at, &first) in levels[..count].iter().enumerate() {
            let line = &mut table[first * self.width..][..self.width];
            levels[at + 1..count]
                .iter()
                .for_each(|&second| line[second].add(cell));
        }
    }

    /// Sets `grid` to two axes' cells, and returns its width. A category gets one more level, for
    /// the rows that have none of its own.
    fn grid(&self, table: &[Cell], pair: [usize; 2], grid: &mut Vec<Cell>) -> usize {
        let [first, second] = pair.map(|at| self.levels[at].clone());
        let [has_line, has_column] = pair.map(|at| matches!(self.list[at].cut, Cut::Category(_)));
        let width = second.len() + usize::from(has_column);
        grid.clear();
        for line in first.clone().chain(has_line.then_some(0)) {
            let cells = &table[line * self.width..][second.clone()];
            grid.extend_from_slice(cells);
            grid.extend(has_column.then(|| table[line].less(cells.iter().copied())));
        }
        let (lines, last) = grid.split_at_mut(first.len() * width);
        for (at, cell) in last.iter_mut().enumerate() {
            *cell = cell.less(lines[at..].iter().step_by(width).copied());
        }
        width
    }

    fn gains(&self, table: &[Cell], pairs: &[[usize; 2]]) -> Vec<[f64; TRIED]> {
        let mut grid = Vec::new();
        let of_pair = |&pair: &[usize; 2]| {
            let width = self.grid(table, pair, &mut grid);
            gains(&mut grid, width)
        };
        pairs.iter().map(of_pair).collect()
    }
}

/// The residuals of some arms' kept rows, summed by every two levels.
fn tabulate(
    arms: &[usize],
    axes: &Axes,
    context: &Vocabulary,
    residuals: &dyn Residuals,
) -> Vec<Cell> {
    let mut table = vec![Cell::default(); axes.width.pow(2)];
    for &arm in arms {
        residuals.visit(arm, &mut |record, slope, curvature| {
            axes.add(record, context, Cell { slope, curvature }, &mut table)
        });
    }
    table
}

/// Tests each pair of the context's features that is not among the `grids` yet.
pub(super) fn screen(
    grids: &[Pair],
    context: &Vocabulary,
    numbers: Option<&Numbers>,
    residuals: &mut dyn Residuals,
) -> Vec<Candidate> {
    let axes = Axes::of(context, numbers);
    let has_grid = |both: &[usize; 2]| {
        let is_among =
            |axis: &Axis| axes.places[axis.feature as usize].is_some_and(|at| both.contains(&at));
        grids.iter().any(|pair| pair.axes.iter().all(is_among))
    };
    let pairs: Vec<[usize; 2]> = (0..axes.list.len())
        .flat_map(|second| (0..second).map(move |first| [first, second]))
        .filter(|both| !has_grid(both))
        .collect();
    if pairs.is_empty() {
        return Vec::new();
    }
    let (events, residuals) = (residuals.prepare(), &*residuals);
    let mut arms: Vec<usize> = (0..events.len()).collect();
    arms.sort_by(|&a, &b| events[b].total_cmp(&events[a]));
    let (tested, others) = arms.split_at(arms.len().min(TUNING.pairs.most_arms));
    let tables = vec![OnceLock::new(); tested.len()];
    residuals.in_parallel(tested.len(), &|at| {
        let table = tabulate(&tested[at..=at], &axes, context, residuals);
        tables[at].get_or_init(|| (axes.gains(&table, &pairs), table));
    });
    let tables: Vec<_> = tables
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect();
    let mut sum = tabulate(others, &axes, context, residuals);
    for (_, table) in &tables {
        sum.iter_mut()
            .zip(table)
            .for_each(|(sum, &cell)| sum.add(cell));
    }
    let candidate = |(at, shared): (usize, _)| {
        let own = |scale: usize| tables.iter().map(|(gains, _)| gains[at][scale]).sum();

        Candidate {
            axes: pairs[at].map(|axis| axes.list[axis].clone()),
            own: Verdict::best(std::array::from_fn(own)),
            shared: Verdict::best(shared),
        }
    };
    let shared = axes.gains(&sum, &pairs);
    shared.into_iter().enumerate().map(candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(slopes: [f64; 4], curvatures: [f64; 4]) -> [Cell; 4] {
        std::array::from_fn(|at| Cell {
            slope: slopes[at],
            curvature: curvatures[at],
        })
    }

    #[test]
    fn a_gain_is_the_marginal_likelihood_of_the_interaction() {
        // In a balanced grid of four, the interaction is one contrast. Its likelihood is summed here.
        let (slopes, curvature) = ([9.0, -4.0, 1.0, 6.0], 20.0);
        let slope = (slopes[0] - slopes[1] - slopes[2] + slopes[3]) / 2.0;
        for (gain, scale) in gains(&mut grid(slopes, [curvature; 4]), 2)
            .into_iter()
            .zip(scales())
        {
            let term = |step: i32| {
                let z = f64::from(step) / 100.0;
                let x = scale * z;
                (slope * x - 0.5 * curvature * x * x - 0.5 * z * z).exp()
            };
            let factor =
                (-1000..=1000).map(term).sum::<f64>() / 100.0 / std::f64::consts::TAU.sqrt();
            assert!((gain - factor.ln()).abs() < 1e-9, "{gain} {}", factor.ln());
        }
    }

    #[test]
    fn what_each_feature_explains_alone_gains_nothing() {
        let (curvatures, effects) = ([50.0, 10.0, 30.0, 200.0], [0.0, 0.5, -0.3, 0.2]);
        let slopes = std::array::from_fn(|at| curvatures[at] * effects[at]);
        assert!(
            gains(&mut grid(slopes, curvatures), 2)
                .iter()
                .all(|&gain| gain < 0.0)
        );
    }
}
