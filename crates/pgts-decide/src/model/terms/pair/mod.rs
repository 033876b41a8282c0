//! The term of two features together. A pair gets a grid on evidence, and loses it when its scales
//! have shrunk to nothing. On the arms' side, the pairs are those of a layout's factors.

mod grid;
mod levels;
mod screening;

use grid::{Axis, Pair};
use prost::Message;
use screening::{Candidate, screen};

use super::number::Numbers;
use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::{Family, Fitting, Residuals, Term, TermId, Vocabulary};
use crate::stored::{Stored, form, invalid};
use crate::tuning::TUNING;

#[derive(Clone, Debug, Default)]
pub struct Pairs(Vec<Pair>);

impl Pairs {
    pub const FAMILY: &Family = &Family {
        number: 5,
        has_feature: false,
        has_products: false,
        arm_scale: || TUNING.priors.product,
        ..*Family::CATEGORY
    };

    /// The two features of each pair.
    pub fn features(&self) -> impl Iterator<Item = [u32; 2]> {
        self.0
            .iter()
            .map(|pair| pair.axes.each_ref().map(|axis| axis.feature))
    }

    /// The most pairs that a side may have.
    fn most(fitting: &Fitting) -> usize {
        match fitting.data.is_context() {
            true => Pair::MOST / 2,
            false => Pair::MOST,
        }
    }

    /// The candidates with enough evidence, best first. Two that share a feature may see the same
    /// thing, so the weaker must show itself again in a later search.
    fn worthy(&self, mut candidates: Vec<Candidate>, fitting: &Fitting) -> Vec<Candidate> {
        let most = Self::most(fitting);
        // A bandit that leaves out a pair soon shows too few of its cells to find it. So where all
        // of a layout's pairs have room, each enters unless the evidence is against it.
        if !fitting.data.is_context() && self.0.len() + candidates.len() <= most {
            candidates.retain(|candidate| candidate.shared.gain > -TUNING.pairs.refuted);
            for Candidate { shared, .. } in &mut candidates {
                shared.scale = shared.scale.max(TUNING.pairs.small_scale);
            }
            return candidates;
        }
        let mut rivals: Vec<f64> = self.0.iter().map(|pair| fitting.scale(pair.term)).collect();
        rivals.resize(most, 0.0);
        rivals.sort_by(|a, b| b.total_cmp(a));
        // A layout's factors are few and chosen by hand, so pairs of them are likelier to matter.
        let odds = match fitting.data.is_context() {
            true => TUNING.pairs.odds,
            false => TUNING.pairs.odds_of_factors,
        };
        let needed = (odds * candidates.len().max(TUNING.pairs.least_tried) as f64).ln();
        let mut taken = Vec::new();
        candidates.sort_by(|a, b| b.gain().total_cmp(&a.gain()));
        candidates.retain(|candidate| {
            let features = candidate.axes.each_ref().map(|axis| axis.feature);
            let scale = candidate.own.scale.max(candidate.shared.scale);
            let is_worthy = candidate.gain() > needed
                && !features.iter().any(|feature| taken.contains(feature))
                && rivals
                    .pop_if(|rival| scale > TUNING.pairs.replacement_ratio * *rival)
                    .is_some();
            taken.extend(features.into_iter().filter(|_| is_worthy));
            is_worthy
        });
        candidates
    }

    /// Gives a candidate its columns, and starts their scales where the test found most evidence.
    fn add(&mut self, Candidate { axes, own, shared }: Candidate, fitting: &mut Fitting) {
        let term = (0..)
            .map(|number| TermId::new(number, Self::FAMILY))
            .find(|&term| self.0.iter().all(|pair| pair.term != term))
            .expect("the numbers have no end");
        let [first, second] = axes
            .each_ref()
            .map(|axis| axis.level_names(fitting.vocabulary));
        let names = first
            .iter()
            .flat_map(|a| second.iter().map(move |b| format!("{a} × {b}")));
        let columns = names
            .map(|name| fitting.vocabulary.add_part(term, Some(name)))
            .collect();
        self.0.push(Pair {
            term,
            axes,
            columns,
        });
        fitting.start(term, [own.scale, shared.scale]);
    }
}

impl Term for Pairs {
    fn name(&self) -> &'static str {
        form::Pairs::NAME
    }

    fn families(&self) -> &'static [&'static Family] {
        &[Self::FAMILY]
    }

    /// Dismisses the pairs that explain nothing, or whose features have left.
    fn fit(&mut self, fitting: &mut Fitting) -> bool {
        let numbers = fitting.earlier::<Numbers>();
        // A layout's unshown cells say nothing of their scale, so it follows those of its factors.
        let is_layout = !fitting.data.is_context();
        for pair in self.0.iter().filter(|_| is_layout) {
            let of_factor =
                |axis: &Axis| fitting.scale(TermId::new(axis.feature, Family::CATEGORY));
            let [first, second] = pair.axes.each_ref().map(of_factor);
            let least = TUNING.pairs.heredity * (first * second).sqrt();
            if fitting.scale(pair.term) < least {
                fitting.start(pair.term, [least; 2]);
            }
        }
        self.0.retain(|pair| {
            let stays = fitting.scales.preset().finds_shapes
                && pair
                    .axes
                    .iter()
                    .all(|axis| axis.is_live(fitting.vocabulary, numbers))
                && fitting.scale(pair.term) >= TUNING.pairs.idle;
            if !stays {
                fitting.vocabulary.dismiss(pair.columns.iter().copied());
            }
            stays
        });
        false
    }

    fn propose(&mut self, fitting: &mut Fitting, residuals: &mut dyn Residuals) -> bool {
        // The search for a layout's best page reads only grids of categories.
        let numbers = fitting.earlier().filter(|_| fitting.data.is_context());
        let tested = screen(&self.0, fitting.vocabulary, numbers, residuals);
        let found = self.worthy(tested, fitting);
        if found.is_empty() {
            if !self.0.is_empty() {
                fitting.set_averages(self);
            }
            return false;
        }
        let strength = |pair: &Pair| fitting.scale(pair.term);
        self.0.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
        let room = self.0.len().min(Self::most(fitting) - found.len());
        fitting
            .vocabulary
            .dismiss(self.0.drain(room..).flat_map(|pair| pair.columns));
        for candidate in found {
            self.add(candidate, fitting);
        }
        fitting.set_averages(self);
        true
    }

    fn encode(&self, record: &[u32], vocabulary: &Vocabulary, cells: &mut Vec<Entry>) {
        Pair::encode(&self.0, record, &vocabulary.columns, cells);
    }

    fn columns(&self) -> Vec<u32> {
        self.0
            .iter()
            .flat_map(|pair| pair.columns.iter().copied())
            .collect()
    }

    fn store(&self) -> Vec<u8> {
        let store = |pair: &Pair| form::Pair {
            term: pair.term.number(),
            axes: pair.axes.iter().map(Axis::store).collect(),
            columns: pair.columns.clone(),
        };
        let pairs = self.0.iter().map(store).collect();
        form::Pairs { pairs }.encode_to_vec()
    }

    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()> {
        for form::Pair {
            term,
            axes,
            columns,
        } in form::Pairs::decode(bytes).map_err(invalid)?.pairs
        {
            let axes = <[Axis; 2]>::try_from(Vec::restore(axes)?)
                .map_err(|_| invalid("a pair must have two features"))?;
            ensure!(
                self.0.len() < Pair::MOST
                    && axes.iter().all(|axis| axis.is_valid(vocabulary))
                    && columns.len() == axes[0].levels() * axes[1].levels(),
                Invalid,
                "a pair's grid is not valid"
            );
            let term = TermId::new(term >> 4, Self::FAMILY);
            self.0.push(Pair {
                term,
                axes,
                columns,
            });
        }
        Ok(())
    }
}
