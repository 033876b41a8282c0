//! Stand-ins for the visitors, made from the model alone, since a pool holds nobody's features.
//!
//! Each feature has the shares of values, or the mean, that it was learnt with. The features are
//! paired at random, which leaves the mean of an additive score as it is.

use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::decide::Shared;
use crate::model::terms::{NumberFrame, Numbers};
use crate::model::{Family, Kind, Table};
use crate::random::stream;
use crate::schema::{Features, Value};

const COUNT: usize = 256;

/// At least one. Vectors and very rare values are left out, which puts them at their means.
pub(crate) fn stand_ins(model: &Shared) -> Vec<Features> {
    let (context, numbers) = (
        &model.vocabularies.context,
        model.terms.context.get::<Numbers>(),
    );
    let mut categories: Table<Vec<(Arc<str>, f64)>> = Table::default();
    for column in context
        .columns
        .iter()
        .filter(|column| column.term.family() == Family::CATEGORY && !column.is_rare)
    {
        let values = categories.entry(column.term.feature() as u64).or_default();
        values.extend(
            column
                .label
                .clone()
                .map(|label| (label, column.average.into())),
        );
    }
    let (mut visitors, rng) = (vec![Features::new(); COUNT], &mut stream(0, 0));
    for (id, feature) in context.listed() {
        let frame = numbers.and_then(|numbers| numbers.frame(id as usize));
        let values: Vec<Value> = match (frame, categories.get(&id.into())) {
            (Some(frame), _) if feature.kind == Kind::Number => {
                let given = (feature.weight / context.weight()).min(1.0);
                let shares = frame
                    .knots
                    .iter()
                    .copied()
                    .zip(knot_shares(frame).into_iter().map(|share| share * given));
                let number =
                    |found: Vec<f64>| found.first().map_or(Value::Absent, |&x| Value::Number(x));
                deal(shares).into_iter().map(number).collect()
            }
            (_, Some(shares)) => deal(shares.iter().cloned())
                .into_iter()
                .map(|items| Value::List(items.into()))
                .collect(),
            _ => continue,
        };
        visitors.shuffle(rng);
        for (visitor, value) in visitors.iter_mut().zip(values) {
            *visitor = std::mem::take(visitor).with(feature.name.clone(), value);
        }
    }
    visitors
}

/// Gives each value to its share of the visitors. A list's shares may go round several times.
fn deal<T: Clone>(shares: impl Iterator<Item = (T, f64)>) -> Vec<Vec<T>> {
    let (mut hands, mut dealt) = (vec![Vec::new(); COUNT], 0.0f64);
    for (value, share) in shares {
        let first = dealt.round() as usize;
        dealt += share.min(1.0) * COUNT as f64;
        (first..dealt.round() as usize).for_each(|at| hands[at % COUNT].push(value.clone()));
    }
    hands
}

/// Knots crowd in the tails, so the middle ones stand for the most events. Those shares are then
/// tilted until they give the number's mean.
fn knot_shares(frame: &NumberFrame) -> Vec<f64> {
    let count = frame.knots.len() as f64;
    let tilted = |tilt: f64| {
        let share = |at: usize| {
            let position = (at as f64 + 0.5) / count;
            (position * (1.0 - position)).powi(2) * (tilt * position).exp()
        };
        let total: f64 = (0..frame.knots.len()).map(share).sum();
        (0..frame.knots.len())
            .map(|at| share(at) / total)
            .collect::<Vec<_>>()
    };
    let (mut low, mut high) = (-100.0, 100.0);
    for _ in 0..30 {
        let middle = f64::midpoint(low, high);
        let gaps = frame
            .knots
            .iter()
            .zip(tilted(middle))
            .map(|(knot, share)| share * (knot - frame.centre));
        *if gaps.sum::<f64>() < 0.0 {
            &mut low
        } else {
            &mut high
        } = middle;
    }
    tilted(low)
}
