//! Replacing rows by their gradient and curvature, averaged over the chains.
//!
//! The head's columns keep their whole curvature. Each coefficient of the tail keeps only its own,
//! as if all the others were at their means.

use std::sync::Arc;

use pgts_decide::tuning::TUNING;

use crate::learn::chains::{Chains, Layout};
use crate::learn::rows::{Anchor, Folded, NEGLIGIBLE, Rows, add_tail};
use crate::linalg::{add_scaled, dot};
use crate::model::{Family, Ordered, Sides, Vocabulary, columns_of};
use crate::posterior::Counts;
use crate::posterior::chains::{
    Block, Coefficients, DenseFactor, Entry, Expansion, Normal, Sparse, map,
};
use crate::schema::pair;

/// Each diagonal entry of a factor grows by this share, which is above the rounding of its sums.
/// Otherwise, with trillions of trials, rounding can outweigh the prior and leave it with no mode.
const RIDGE: f64 = 1e-11;

/// A block, ready to have rows folded.
pub(crate) struct Folder<'a> {
    pub block: &'a Block,
    pub layout: &'a Layout,
    pub shared: &'a Coefficients,
    pub expansion: &'a Expansion,
}

/// What some rows leave behind, beside their arm's summary.
pub(crate) struct Remains {
    /// For each of the block's columns, its place in the head.
    pub places: Vec<Option<usize>>,
    /// Factors on single shared coefficients, by their numbers.
    pub tails: Vec<(u32, Normal)>,
}

/// The factor with this slope and curvature at `centre`.
pub(super) fn normal_at(centre: f64, slope: f64, curvature: f64) -> Normal {
    Normal {
        precision: curvature,
        shift: slope + curvature * centre,
    }
}

impl Folder<'_> {
    /// Gives the head up to `room` columns, the best filled first.
    fn widen(&self, folded: &mut Folded, rows: &[usize], room: usize) -> Vec<Option<usize>> {
        let (mut filled, old) = (vec![0.0; self.block.width], folded.keys.len());
        for &i in rows {
            self.block.rows.row(i).iter().for_each(|entry| {
                filled[entry.at()] += f64::from(self.expansion.moments[i].curvature) + NEGLIGIBLE
            });
        }
        let mut new: Vec<usize> = (old..self.block.width)
            .filter(|&column| filled[column] > 0.0)
            .collect();
        new.sort_by(|&a, &b| filled[b].total_cmp(&filled[a]));
        new.truncate(room.saturating_sub(old));
        folded.widen(new.iter().map(|&column| self.layout.keys[column]));
        let mut places = vec![None; self.block.width];
        (0..old)
            .chain(new)
            .enumerate()
            .for_each(|(place, column)| places[column] = Some(place));
        places
    }

    /// Adds `rows` to the summary.
    pub fn fold(&self, folded: &mut Folded, rows: &[usize], room: usize) -> Remains {
        let (
            Self {
                block,
                layout,
                shared,
                expansion,
            },
            places,
        ) = (self, self.widen(folded, rows, room));
        let (width, factor) = (folded.keys.len(), Arc::make_mut(&mut folded.factor));
        let (mut tail, mut head) = (vec![(0.0, 0.0); block.width], Vec::new());
        // Each two entries of a row meet once here, on whichever side of the diagonal.
        let mut half = vec![0.0; width * width];
        for &i in rows {
            let (residual, curvature, mut score) = (
                expansion.moments[i].residual,
                f64::from(expansion.moments[i].curvature),
                0.0,
            );
            head.clear();
            for entry in block.rows.row(i) {
                let value = f64::from(entry.value);
                if let Some(place) = places[entry.at()] {
                    head.push((place, value));
                    score += value * expansion.centre[entry.at()];
                } else {
                    tail[entry.at()].0 += residual * value;
                    tail[entry.at()].1 += curvature * value * value;
                }
            }
            for (at, &(place, value)) in head.iter().enumerate() {
                factor.shift[place] += value * (residual + curvature * score);
                let (row, weight) = (&mut half[place * width..][..width], curvature * value);
                row[place] += 0.5 * weight * value;
                head[..at]
                    .iter()
                    .for_each(|&(other, x)| row[other] += weight * x);
            }
        }
        for (i, row) in factor.precision.chunks_exact_mut(width.max(1)).enumerate() {
            for (j, sum) in row.iter_mut().enumerate() {
                *sum += half[i * width + j] + half[j * width + i];
            }
        }
        for (place, centre) in places.iter().zip(&expansion.centre) {
            if let &Some(place) = place {
                let ridge = RIDGE * 2.0 * half[place * width + place];
                factor.precision[place * width + place] += ridge;
                factor.shift[place] += ridge * centre;
            }
        }
        for (&column, &centre) in block.own_columns.iter().zip(&block.own.centre) {
            let (slope, curvature) = tail[column as usize];
            if curvature > 0.0 {
                add_tail(
                    &mut folded.tails,
                    layout.keys[column as usize],
                    normal_at(centre, slope, curvature),
                );
            }
        }
        let links = block
            .links
            .iter()
            .filter(|link| tail[link.column as usize].1 > 0.0);
        let tails = links.map(|link| {
            let ((slope, curvature), weight) = (tail[link.column as usize], f64::from(link.weight));
            (
                link.shared,
                normal_at(
                    shared.centre[link.shared as usize],
                    weight * slope,
                    weight * weight * curvature,
                ),
            )
        });
        Remains {
            tails: tails.collect(),
            places,
        }
    }

    /// Sums the rows by their least certain indicator, each weighted by its curvature.
    fn groups(
        &self,
        folded: &Folded,
        rows: &[usize],
        places: &[Option<usize>],
        vocabularies: &Sides<Vocabulary>,
    ) -> Ordered<Cluster> {
        let is_indicator = |key: u64| {
            columns_of(key).0 == 0 && vocabularies.group(key).context.family() == Family::CATEGORY
        };
        let diagonal = self.expansion.diagonal(self.block);
        let is_skewed = |column: usize| {
            places[column].is_some()
                && diagonal[column] < TUNING.folding.skewed
                && is_indicator(self.layout.keys[column])
        };
        let (skewed, first_anchor): (Vec<bool>, _) = (
            (0..self.block.width).map(is_skewed).collect(),
            self.block.rows.len() - folded.anchors.len(),
        );
        let mut groups: Ordered<Cluster> = Ordered::default();
        for &i in rows {
            let (row, curvature) = (
                self.block.rows.row(i),
                f64::from(self.expansion.moments[i].curvature),
            );
            let candidates = row
                .iter()
                .map(|entry| entry.at())
                .filter(|&column| skewed[column]);
            let group = match i.checked_sub(first_anchor) {
                Some(anchor) => candidates
                    .map(|column| self.layout.keys[column])
                    .find(|&key| key == folded.anchors[anchor].group),
                None => candidates
                    .min_by(|&a, &b| diagonal[a].total_cmp(&diagonal[b]))
                    .map(|column| self.layout.keys[column]),
            };
            let sum = groups.entry(group.unwrap_or(0)).or_insert_with(|| Cluster {
                row: vec![0.0; folded.keys.len()],
                ..Cluster::default()
            });
            sum.curvature += curvature;
            // An old anchor has given up its share already.
            sum.anchored += curvature
                * if i < first_anchor {
                    TUNING.folding.anchored
                } else {
                    1.0
                };
            sum.trials += self.block.counts[i].trials;
            for entry in row {
                places[entry.at()]
                    .into_iter()
                    .for_each(|place| sum.row[place] += curvature * f64::from(entry.value));
            }
        }
        groups.retain(|_, sum| sum.curvature >= NEGLIGIBLE);
        groups
    }

    /// Makes a row of each group's centre and curvature, and takes that row's share out of the factor.
    fn split_off_anchors(
        &self,
        folded: &mut Folded,
        groups: Ordered<Cluster>,
        places: &[Option<usize>],
    ) {
        let mut columns = vec![0; folded.keys.len()];
        places
            .iter()
            .zip(0..)
            .for_each(|(place, column)| place.iter().for_each(|&place| columns[place] = column));
        let centres: Vec<Vec<f32>> = groups
            .values()
            .map(|sum| sum.row.iter().map(|x| (x / sum.curvature) as f32).collect())
            .collect();
        let mut rows = Sparse::default();
        for centre in &centres {
            rows.entries.extend(
                columns
                    .iter()
                    .zip(centre)
                    .map(|(&column, &value)| Entry::new(column, value)),
            );
            rows.end_row();
        }
        let (
            Block {
                width,
                links,
                own_columns,
                own,
                ..
            },
            counts,
        ) = (
            self.block,
            vec![
                Counts {
                    successes: 0.0,
                    trials: 1.0
                };
                rows.len()
            ],
        );
        let units = Block {
            width: *width,
            rows,
            counts,
            factor: None,
            links: links.clone(),
            own_columns: own_columns.clone(),
            own: own.clone(),
        };
        let beta: Vec<f64> = columns
            .iter()
            .map(|&column| self.expansion.centre[column as usize])
            .collect();
        let (DenseFactor { precision, shift }, moments) = (
            Arc::make_mut(&mut folded.factor),
            Expansion::over_chains(&units, self.shared).moments,
        );
        folded.anchors.clear();
        for (((group, sum), row), unit) in groups.into_iter().zip(centres).zip(moments) {
            let trials = (sum.anchored / f64::from(unit.curvature))
                .min(TUNING.folding.anchor_trials * sum.trials);
            let (curvature, x): (_, Vec<f64>) = (
                trials * f64::from(unit.curvature),
                row.iter().copied().map(f64::from).collect(),
            );
            add_scaled(
                shift,
                -(trials * unit.residual + curvature * dot(&x, &beta)),
                &x,
            );
            precision
                .chunks_exact_mut(x.len().max(1))
                .zip(&x)
                .for_each(|(row, value)| add_scaled(row, -curvature * value, &x));
            folded.anchors.push(Anchor { group, row, trials });
        }
    }
}

/// The rows that one anchor stands for: their sum weighted by curvature, and their totals.
#[derive(Default)]
struct Cluster {
    row: Vec<f64>,
    curvature: f64,
    /// The part of the curvature that the anchor takes.
    anchored: f64,
    trials: f64,
}

/// Folds about `count` rows, of whichever arms, that lose least by it. The loss is the size of a
/// row's cubic term, so rows of rare values and of young arms stay exact, and decayed ones go first.
///
/// Rows that are expiring go in any case.
///
/// A row stays with a chance in proportion to its loss. If all the ordinary ones went, a term
/// that is added later would have no data where most events are.
pub(super) fn fold(
    all: &mut Rows,
    vocabularies: &Sides<Vocabulary>,
    chains: &Chains,
    count: usize,
) {
    let Chains {
        problem,
        layouts,
        shared,
    } = chains;
    let expiring = std::mem::take(&mut all.expiring);
    if count == 0 && expiring.is_empty() {
        return;
    }
    let expansions = map(all.arms.len(), &|arm| {
        Expansion::over_settled_chains(&problem.blocks[arm], &problem.shared)
    });

    let mut losses = Vec::new();
    for (arm, (&arm_key, history)) in all.arms.iter().enumerate() {
        let (layout, moments) = (&layouts[arm], &expansions[arm].moments);
        for (at, (&key, row)) in history.rows.iter().enumerate() {
            let i = layout.merged.get(at).map_or(at, |&i| i as usize);
            let share = (row.counts.trials / problem.blocks[arm].counts[i].trials) as f32;
            let loss = share * moments[i].cubic();
            let luck = ((pair(key, arm_key) >> 40) + 1) as f32;
            let must_go = expiring.contains_key(&pair(key, arm_key));
            losses.push((
                if must_go { -1.0 } else { loss / luck },
                arm as u32,
                i as u32,
            ));
        }
    }
    let count = count.max(losses.iter().filter(|loss| loss.0 == -1.0).count());
    if let Some(last) = count.checked_sub(1) {
        losses.select_nth_unstable_by(last, |a, b| a.0.total_cmp(&b.0));
    }
    let mut chosen: Vec<Vec<bool>> = vec![Vec::new(); all.arms.len()];
    for &(_, arm, i) in &losses[..count] {
        chosen[arm as usize].resize(layouts[arm as usize].kept, false);
        chosen[arm as usize][i as usize] = true;
    }
    let summaries = map(all.arms.len(), &|arm| {
        let (history, block) = (&all.arms[arm], &problem.blocks[arm]);
        (!chosen[arm].is_empty()).then(|| {
            let mut folded = history.folded.clone().unwrap_or_default();
            let anchors = block.rows.len() - folded.anchors.len()..block.rows.len();
            let rows: Vec<usize> = (0..chosen[arm].len())
                .filter(|&i| chosen[arm][i])
                .chain(anchors)
                .collect();
            let folder = Folder {
                block,
                layout: &layouts[arm],
                shared: &problem.shared,
                expansion: &expansions[arm],
            };
            let remains = folder.fold(&mut folded, &rows, head_width(all, history.weight));
            let groups = folder.groups(&folded, &rows, &remains.places, vocabularies);
            folder.split_off_anchors(&mut folded, groups, &remains.places);
            (folded, remains.tails)
        })
    });
    for (((history, summary), chosen), layout) in all
        .arms
        .values_mut()
        .zip(summaries)
        .zip(chosen)
        .zip(layouts)
    {
        let Some((folded, tails)) = summary else {
            continue;
        };
        let mut places = (0..).map(|at: usize| layout.merged.get(at).map_or(at, |&i| i as usize));
        history
            .rows
            .retain(|_, _| places.next().is_some_and(|i| !chosen[i]));
        history.rows.shrink_to(2 * history.rows.len());
        history.folded = Some(folded);
        tails
            .into_iter()
            .for_each(|(j, normal)| add_tail(&mut all.tails, shared[j as usize], normal));
    }
}

/// The most columns in the head of an arm that has this weight. Busy arms get wider heads.
pub(crate) fn head_width(all: &Rows, weight: Counts) -> usize {
    let share =
        (all.events(weight) / all.total_events()).min(1.0) + (all.arms.len() as f64).recip();
    ((TUNING.folding.dense_cells * share).sqrt() as usize).clamp(1, TUNING.folding.widest)
}
