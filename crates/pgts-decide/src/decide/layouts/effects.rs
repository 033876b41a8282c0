//! What each option of a layout, and each two options together, add to a page's score.

use std::slice;

use crate::decide::scoring::Batch;
use crate::decide::{Pool, Posterior, Request, Scores, Shrink};
use crate::error::Result;
use crate::lanes::{LANES, Lanes, Noise};
use crate::model::terms::Pairs;
use crate::model::{Family, Group, Kind, Table, TermId, Vocabulary};
use crate::random::stream;
use crate::schema::{Arm, Layout};

/// What two factors add together.
pub(super) struct Grid {
    pub factors: [usize; 2],
    /// For each of the two factors, where the cells of each option start. A cell is at the sum of
    /// two starts, and an option that the grid lacks has none.
    pub starts: [Vec<Option<usize>>; 2],
    pub cells: Vec<Lanes>,
}

/// One posterior's effects, under one block of draws.
pub(super) struct Effects {
    /// The score of a page that has no options.
    pub base: Lanes,
    /// Factor after factor.
    pub options: Vec<Lanes>,
    pub grids: Vec<Grid>,
}

/// Whether the model has no column for an option, which is the first feature that it gives a page.
pub(super) fn is_unseen(vocabulary: &Vocabulary, option: &Arm) -> bool {
    let itself = &option.features.entries()[0];
    vocabulary.column_of_value(itself.value_key).is_none()
}

/// The grids of the pairs that lie across two of the layout's factors. One within a factor is in
/// its options' scores already.
fn grids(posterior: &Posterior, layout: &Layout, block: usize, shrink: f32) -> Vec<Grid> {
    let (shared, alone) = (&posterior.shared, layout.alone());
    let Some(pairs) = shared.terms.arms.get::<Pairs>() else {
        return Vec::new();
    };
    let mut owners = Table::default();
    for (at, factor) in layout.factors().iter().enumerate() {
        let entries = alone[factor.places()]
            .iter()
            .flat_map(|option| option.features.entries());
        owners.extend(entries.map(|entry| (entry.name_key, at)));
    }
    let vocabulary = &shared.vocabularies.arms;
    // As in the grid's own encoding, the commonest item of a list counts.
    let axis = |(feature, values): (u32, &[u32]), step: usize| {
        let factor = *owners.get(&vocabulary.feature(feature as usize)?.key)?;
        let start = |option: &Arm| {
            let keys = option
                .features
                .entries()
                .iter()
                .flat_map(|entry| entry.category_keys());
            let columns = keys.filter_map(|key| vocabulary.column_of_value(key));
            let levels =
                columns.filter_map(|column| values.iter().position(|value| value == column));
            Some(levels.min()? * step)
        };
        let options = &alone[layout.factors()[factor].places()];
        Some((factor, options.iter().map(start).collect()))
    };
    let cell = |&column: &u32| {
        let draws = shared.draws.get(&u64::from(column));
        draws
            .and_then(|draws| draws.lanes(0, block, shrink))
            .unwrap_or(Lanes::ZERO)
    };
    let grids = pairs
        .of_categories()
        .filter_map(|([first, second], columns)| {
            let (first, second) = (axis(first, second.1.len())?, axis(second, 1)?);
            (first.0 != second.0).then(|| Grid {
                factors: [first.0, second.0],
                starts: [first.1, second.1],
                cells: columns.iter().map(cell).collect(),
            })
        });
    grids.collect()
}

/// Gives each option that has no column a draw from its factor's prior, so that it is tried.
fn add_doubt(
    pool: &Pool,
    posterior: &Posterior,
    layout: &Layout,
    block: usize,
    shrink: f32,
    options: &mut [Lanes],
) {
    let (shared, mut noise) = (&posterior.shared, None);
    let vocabulary = &shared.vocabularies.arms;
    for (option, effect) in layout.alone().iter().zip(options) {
        if is_unseen(vocabulary, option) {
            let feature = vocabulary.find(option.features.entries()[0].name_key, Kind::Category);
            let feature = feature.unwrap_or(vocabulary.features.len() as u32);
            let sd = shared.scales.sd(Group {
                arm: Some(TermId::new(feature, Family::CATEGORY)),
                context: TermId::CONSTANT,
            });
            let mut normal = [Lanes::ZERO];
            noise
                .get_or_insert_with(|| Noise::new(&mut stream(pool.prior_seed, block as u64)))
                .fill(pgts_simd::level(), &mut normal);
            *effect += normal[0] * (shrink * sd as f32);
        }
    }
}

impl Pool {
    /// One posterior's effects in the request's context, for each block of draws.
    pub(super) fn effects(
        &self,
        posterior: &Posterior,
        request: &Request,
        layout: &Layout,
        shrink: Shrink,
    ) -> Result<Vec<Effects>> {
        let batch = Batch {
            arms: layout.alone(),
            contexts: slice::from_ref(&request.context),
            shrink,
            is_choosing: true,
            is_averaged: false,
        };
        Scores::with(|scores| {
            self.score_with(
                posterior,
                &batch,
                slice::from_mut(scores),
                &mut |_, fault| Err(fault),
            )?;
            let (rows, blocks) = (scores.values().as_chunks().0, scores.stride() / LANES);
            let (rows, empty) = rows.split_at(rows.len() - blocks);
            let of_block = |block: usize| {
                let base = Lanes(empty[block]);
                let rows = rows.chunks_exact(blocks);
                let mut options = Vec::from_iter(rows.map(|row| Lanes(row[block]) - base));
                add_doubt(self, posterior, layout, block, shrink.level, &mut options);
                Effects {
                    base,
                    options,
                    grids: grids(posterior, layout, block, shrink.level),
                }
            };
            Ok((0..blocks).map(of_block).collect())
        })
    }
}
