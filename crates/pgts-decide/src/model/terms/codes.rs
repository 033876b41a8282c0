//! The term of whole numbers that are really codes, such as postcodes: a column for each value.
//!
//! A number of the context gets one on evidence that neighbouring values differ more than a curve
//! can follow. One of the arms gets it if several arms have the same value.

use std::sync::Arc;

use prost::Message;

use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::term::{Verdict, trial_scales};
use crate::model::terms::Numbers;
use crate::model::{
    Family, Fitting, Item, Kind, Ordered, Residuals, Salt, Term, TermId, Vocabulary, items,
};
use crate::random::fresh_seed;
use crate::stored::{form, invalid};
use crate::tuning::TUNING;

#[derive(Clone, Debug, Default)]
pub struct Codes {
    /// By feature: each value's column, by its key.
    columns: Ordered<Arc<Ordered<u32>>>,
    /// In a client's pool, the keys are hashed with this.
    salt: Option<Salt>,
}

/// Each number of a record: its feature and, if it is whole, its key.
#[inline(always)]
fn numbers(record: &[u32]) -> impl Iterator<Item = (u64, Option<u64>)> {
    items(record).filter_map(|item| match item {
        Item::Number { feature, value } => {
            let whole = value as i64;
            Some((
                feature.into(),
                (whole as f64 == value).then_some(whole as u64),
            ))
        }
        _ => None,
    })
}

/// For each feature that is being tried, the slope and the curvature at each of its values.
type Sums = Ordered<Ordered<[f64; 2]>>;

/// Adds the log Bayes factor of an effect for each value, under each of the trial scales. It reads
/// the differences between neighbours, two by two, in which any smooth effect cancels.
fn add_gains(values: &mut Ordered<[f64; 2]>, gains: &mut [f64; 4]) {
    values.sort_unstable_keys();
    for at in (1..values.len()).step_by(2) {
        let ([slope, curvature], [other, its]) = (values[at - 1], values[at]);
        let total = (curvature + its).max(f64::MIN_POSITIVE);
        let (slope, information) = (
            (slope * its - other * curvature) / total,
            curvature * its / total,
        );
        for (gain, scale) in gains.iter_mut().zip(trial_scales()) {
            let variance = 2.0 * scale * scale;
            // One rare value with a reward is far from normal, so its say is limited.
            let square =
                (slope * slope).min(information * (TUNING.codes.most_square + information.powi(2)));
            let growth = 1.0 + information * variance;
            *gain += 0.5 * (square * variance / growth - growth.ln());
        }
    }
}

impl Codes {
    pub const FAMILY: &Family = &Family {
        number: 11,
        ..*Family::CATEGORY
    };

    fn term(id: u64) -> TermId {
        TermId::new(id as u32, Self::FAMILY)
    }

    /// The numbers with no codes yet whose values are whole and recur, and are too many for a
    /// straight line. A sample of the records shows that.
    fn candidates(&self, fitting: &Fitting) -> Vec<u64> {
        let frames = fitting.earlier::<Numbers>();
        let mut seen: Ordered<(Ordered<()>, usize)> = Ordered::default();
        for (id, feature) in fitting.vocabulary.listed() {
            let frame = frames.and_then(|all| all.frame(id as usize));
            if feature.kind == Kind::Number
                && frame.is_some_and(|frame| frame.knots.len() > 2)
                && !self.columns.contains_key(&u64::from(id))
            {
                seen.insert(id.into(), Default::default());
            }
        }
        let records = if seen.is_empty() {
            Vec::new()
        } else {
            fitting.data.records()
        };
        let mut repeats = vec![0.0; fitting.vocabulary.features.len()];
        for &(record, weight) in records
            .iter()
            .step_by(records.len() / TUNING.codes.sampled + 1)
        {
            for (id, key) in numbers(record) {
                match (seen.get_mut(&id), key) {
                    (Some((values, count)), Some(key)) => {
                        *count += 1;
                        repeats[id as usize] +=
                            f64::from(values.insert(key, ()).is_some() || weight > 1.5);
                    }
                    (Some(_), None) => drop(seen.swap_remove(&id)),
                    _ => {}
                }
            }
            if seen.is_empty() {
                break;
            }
        }
        seen.retain(|&id, (_, count)| repeats[id as usize] > TUNING.codes.repeated * *count as f64);
        seen.into_keys().collect()
    }

    /// Gives a column to each value that enough events have had, and brings the weights up to date.
    fn admit(&mut self, fitting: &mut Fitting) {
        if self.columns.is_empty() {
            return;
        }
        let (mut weights, mut kept) = (vec![Ordered::<f64>::default(); self.columns.len()], 0.0);
        for (record, weight) in fitting.data.records() {
            kept += weight;
            for (id, key) in numbers(record) {
                if let (Some(at), Some(key)) = (self.columns.get_index_of(&id), key) {
                    *weights[at].entry(key).or_default() += weight;
                }
            }
        }
        let least = match fitting.data.is_context() {
            true => (TUNING.admission.value_information / fitting.data.information())
                .max(TUNING.admission.least_events),
            false => 2.0,
        };
        let (vocabulary, room) = (
            &mut *fitting.vocabulary,
            fitting.data.room() / self.columns.len(),
        );
        let (total, faded) = (
            vocabulary.weight().max(f64::MIN_POSITIVE),
            vocabulary.faded_weight(),
        );
        for ((&id, columns), mut weights) in self.columns.iter_mut().zip(weights) {
            let columns = Arc::make_mut(columns);
            weights.sort_by(|_, a, _, b| b.total_cmp(a));
            for (key, weight) in weights {
                if weight >= least && columns.len() < room && !columns.contains_key(&key) {
                    let label = Some(format!("is {}", key as i64));
                    columns.insert(key, vocabulary.add_part(Self::term(id), label));
                }
                if let Some(&at) = columns.get(&key) {
                    vocabulary.columns[at as usize].weight = weight / kept * total;
                }
            }
            let narrow = f64::from(TUNING.admission.narrow);
            let is_wide = columns.len() as f64 > narrow;
            columns.retain(|_, &mut at| {
                let column = &mut vocabulary.columns[at as usize];
                let share = (column.weight / total).min(1.0);
                (column.average, column.is_rare) = (share as f32, is_wide && share * narrow < 1.0);
                column.is_live = column.weight >= faded;
                column.is_live
            });
        }
        self.columns.retain(|_, columns| !columns.is_empty());
    }
}

impl Term for Codes {
    fn name(&self) -> &'static str {
        "codes"
    }

    fn families(&self) -> &'static [&'static Family] {
        &[Self::FAMILY]
    }

    fn fit(&mut self, fitting: &mut Fitting) -> bool {
        let (finds_shapes, is_context) = (
            fitting.scales.preset().finds_shapes,
            fitting.data.is_context(),
        );
        self.columns.retain(|&id, columns| {
            // On the arms' side nothing would call it back, so there it stays however small it is.
            let stays = finds_shapes
                && fitting.lasting(id as usize).is_some()
                && (!is_context || fitting.scale(Self::term(id)) >= TUNING.pairs.idle);
            if !stays {
                fitting.vocabulary.dismiss(columns.values().copied());
            }
            stays
        });
        if finds_shapes && !is_context {
            for id in self.candidates(fitting) {
                self.columns.insert(id, Arc::default());
                fitting.start(Self::term(id), [TUNING.codes.arm_scale; 2]);
            }
        }
        self.admit(fitting);
        false
    }

    fn propose(&mut self, fitting: &mut Fitting, residuals: &mut dyn Residuals) -> bool {
        let candidates = self.candidates(fitting);
        if candidates.is_empty() || !fitting.data.is_context() {
            return false;
        }
        let mut own: Sums = candidates
            .iter()
            .map(|&id| (id, Ordered::default()))
            .collect();
        let (mut all, mut gains) = (own.clone(), vec![[[0.0; 4]; 2]; own.len()]);
        let add =
            |sum: &mut [f64; 2], [slope, bend]: [f64; 2]| *sum = [sum[0] + slope, sum[1] + bend];
        for arm in 0..residuals.prepare().len() {
            residuals.visit(arm, &mut |record, slope, curvature| {
                for (id, key) in numbers(record) {
                    if let (Some(values), Some(key)) = (own.get_mut(&id), key) {
                        add(values.entry(key).or_default(), [slope, curvature]);
                    }
                }
            });
            for ((own, all), gains) in own.values_mut().zip(all.values_mut()).zip(&mut gains) {
                add_gains(own, &mut gains[0]);
                own.drain(..)
                    .for_each(|(key, sums)| add(all.entry(key).or_default(), sums));
            }
        }
        let (before, needed) = (
            self.columns.len(),
            TUNING.codes.evidence + (all.len() as f64).ln(),
        );
        for ((id, mut all), mut gains) in all.into_iter().zip(gains) {
            add_gains(&mut all, &mut gains[1]);
            let verdicts = gains.map(Verdict::best);
            if verdicts.iter().any(|verdict| verdict.gain > needed) {
                self.columns.insert(id, Arc::default());
                fitting.start(Self::term(id), verdicts.map(|verdict| verdict.scale));
            }
        }
        if self.columns.len() > before {
            self.admit(fitting);
        }
        self.columns.len() > before
    }

    fn encode(&self, record: &[u32], _: &Vocabulary, cells: &mut Vec<Entry>) {
        for (id, key) in numbers(record) {
            if let (Some(columns), Some(key)) = (self.columns.get(&id), key) {
                let column = columns.get(&self.salt.map_or(key, |salt| salt.hash(key)));
                cells.extend(column.map(|&column| Entry::new(column, 1.0)));
            }
        }
    }

    fn columns(&self) -> Vec<u32> {
        self.columns
            .values()
            .flat_map(|columns| columns.values().copied())
            .collect()
    }

    /// A code may be a visitor's id, so it is hashed as a category's value is.
    fn conceal(&mut self) {
        if self.salt.is_none() {
            let salt = *self.salt.insert(Salt(fresh_seed()));
            for columns in self.columns.values_mut() {
                *columns = Arc::new(
                    columns
                        .iter()
                        .map(|(&key, &at)| (salt.hash(key), at))
                        .collect(),
                );
            }
        }
    }

    fn store(&self) -> Vec<u8> {
        let keys = self
            .columns
            .values()
            .flat_map(|columns| columns.keys().copied());
        let form = form::Codes {
            keys: keys.collect(),
            columns: self.columns(),
            salt: self.salt.map(|salt| salt.0),
        };
        form.encode_to_vec()
    }

    fn restore(&mut self, bytes: &[u8], vocabulary: &Vocabulary) -> Result<()> {
        let form = form::Codes::decode(bytes).map_err(invalid)?;
        let term = |at: &u32| Some(vocabulary.columns.get(*at as usize)?.term);
        let is_code = |at| term(at).is_some_and(|term| term.family() == Self::FAMILY);
        ensure!(
            form.keys.len() == form.columns.len() && form.columns.iter().all(is_code),
            Invalid,
            "its codes and columns disagree"
        );
        for (key, at) in form.keys.into_iter().zip(form.columns) {
            let id = vocabulary.columns[at as usize].term.feature() as u64;
            Arc::make_mut(self.columns.entry(id).or_default()).insert(key, at);
        }
        self.salt = form.salt.map(Salt);
        Ok(())
    }
}
