//! Reading format 1 into format 3's messages. Columns keep their numbers, and the model is linear.

use std::collections::HashMap;

use prost::Message;
use serde_json::json;

use super::v3::*;
use super::{invalid, v1};
use crate::error::{Result, ensure};
use crate::limits;
use crate::linalg::add_scaled;
use crate::schema::{key, pair};
use pgts_decide::stored::form::*;

/// Format 1 clipped a number at this many standard deviations.
const FARTHEST: f64 = 1e4;

/// The events after which its shrinking of levels was half gone.
const HALF_FADED: f64 = 10_000.0;

/// Format 3's numbers for these families. A term is 16 times its feature, plus its family.
const CATEGORY: u32 = 1;
const SLOPE: u32 = 2;
const SLOT: u32 = 7;

/// The chains in one group of format 3's draws.
const GROUP: usize = 64;

/// The size of format 3's sample of contexts.
const SAMPLED: usize = 256;

fn prior(old: &v1::Settings) -> PriorScales {
    PriorScales {
        shared_constant: old.prior[0],
        feature_slope: old.prior[1],
        shared_slope: old.prior[2],
        arm_constant: old.prior[3],
        arm_residual: old.prior[4],
        arm_slope: old.prior[5],
        slot: old.prior[6],
    }
}

fn settings(old: &v1::Settings) -> String {
    let span = |span| match span {
        v1::Span::Events(length) => json!({ "events": length }),
        v1::Span::Seconds(length) => json!({ "seconds": length }),
    };
    let prior = prior(old);
    let settings = json!({
        "model": "linear",
        "draws": old.draws,
        "floor": old.floor,
        "exploration": old.exploration,
        "max_rows": old.max_rows,
        "half_life": old.half_life.map(span),
        "retire_after": old.retire_after.map(span),
        "prior": {
            "shared_constant": prior.shared_constant,
            "feature_slope": prior.feature_slope,
            "shared_slope": prior.shared_slope,
            "arm_constant": prior.arm_constant,
            "arm_residual": prior.arm_residual,
            "arm_slope": prior.arm_slope,
            "slot": prior.slot,
        },
    });
    settings.to_string()
}

fn scales(old: &v1::Pool) -> Scales {
    Scales {
        fixed: prior(&old.settings),
        arms_have_features: old.layout.frames[1].len() > 1,
        matching: 0.7,
        ..Default::default()
    }
}

/// The range that a number was clipped to.
fn bounds(axis: &v1::Axis) -> (f64, f64) {
    let reach = if axis.gain > 0.0 {
        FARTHEST / axis.gain
    } else {
        0.0
    };
    (axis.centre - reach, axis.centre + reach)
}

/// `share` gives the share of the events that had a column.
fn vocabulary(
    old: &v1::Vocabulary,
    axes: &[v1::Axis],
    weight: f64,
    share: impl Fn(usize) -> f64,
) -> Result<Vocabulary> {
    let count = old.columns.len();
    ensure!(
        (1..=count).contains(&axes.len()),
        Invalid,
        "its frame is not valid"
    );
    let (mut columns, mut features) = (vec![Column::default(); count], Vec::new());
    let mut frames = Vec::new();
    (columns[0].weight, columns[0].average, columns[0].is_live) = (weight, 1.0, true);
    for ((name, old), id) in old.features.iter().zip(0u32..) {
        let mut place = |at: u32, family, key, label: Option<&str>| {
            let (axis, at) = (axes.get(at as usize), at as usize);
            ensure!(
                (1..count).contains(&at),
                Invalid,
                "its features and columns disagree"
            );
            columns[at] = Column {
                term: id << 4 | family,
                key,
                label: label.map(Into::into),
                weight: weight * share(at),
                average: axis.map_or(0.0, |axis| axis.average as f32),
                is_live: axis.is_some(),
                has_products: axis.is_some(),
                ..Default::default()
            };
            Ok(())
        };
        let mut feature = Feature {
            name: name.to_string(),
            key: key(name),
            ..Default::default()
        };
        match old {
            v1::Feature::Category(levels) => {
                (feature.kind.class, feature.values) = (class::CATEGORY, levels.len() as u32);
                for (text, at) in levels {
                    place(*at, CATEGORY, pair(key(name), key(text)), Some(text))?;
                    feature.weight += weight * share(*at as usize);
                }
            }
            &v1::Feature::Number(slope) => {
                feature.weight = weight * share(slope as usize);
                if let Some(axis) = axes.get(slope as usize)
                    && let v1::Column::Number { presence } = axis.kind
                {
                    place(slope, SLOPE, 0, None)?;
                    match presence {
                        Some(at) => place(at, SLOPE, 0, Some("given"))?,
                        None => columns.push(Column {
                            term: id << 4 | SLOPE,
                            label: Some("absent".into()),
                            ..Default::default()
                        }),
                    }
                    columns[slope as usize].is_live = axis.gain > 0.0;
                    let (first, second) = bounds(axis);
                    frames.push(NumberFrame {
                        centre: axis.centre,
                        gain: axis.gain,
                        bounds: Two { first, second },
                        knots: vec![axis.centre],
                        slope,
                        marker: Marker {
                            is_absence: presence.is_none(),
                            column: presence.unwrap_or(columns.len() as u32 - 1),
                        },
                        ..Default::default()
                    });
                }
            }
        }
        feature.count = feature.weight.ceil().max(1.0) as u64;
        features.push(FeaturePlace {
            feature: Some(feature),
        });
    }
    let (name, bytes) = (
        NumberFrames::NAME.into(),
        NumberFrames { frames }.encode_to_vec(),
    );
    Ok(Vocabulary {
        features,
        columns,
        terms: vec![Term { name, bytes }],
        ..Default::default()
    })
}

/// Gives the later slots their columns, of which the first `drawn` are live.
fn add_slots(context: &mut Vocabulary, count: usize, drawn: usize) -> Result<Vec<u32>> {
    ensure!(
        drawn <= count && count < limits::SLOTS,
        Invalid,
        "its slots are not valid"
    );
    let start = context.columns.len() as u32;
    context.columns.extend((1..=count).map(|slot| Column {
        term: SLOT,
        key: pair(key("slot"), slot as u64),
        label: Some(format!("slot {}", slot + 1)),
        is_live: slot <= drawn,
        ..Default::default()
    }));
    Ok((start..start + count as u32).collect())
}

/// The coefficients at `places`, each with its column. The last group of chains is filled with
/// copies of the first draws.
fn draws(old: &v1::Draws, count: usize, places: &[(usize, u32)], context: &Vocabulary) -> Draws {
    let group = |group: usize| {
        let (mut values, mut level) = (Vec::new(), [0.0f32; GROUP]);
        for &(j, column) in places {
            for (lane, level) in level.iter_mut().enumerate() {
                let draw = old.values[j * count + (group * GROUP + lane) % count];
                let deviation = (draw - old.mode[j]) as f32;
                *level += deviation * context.columns[column as usize].average;
                values.push(deviation);
            }
        }
        values.extend(level);
        values.into_iter().flat_map(f32::to_le_bytes).collect()
    };
    Draws {
        columns: places.iter().map(|place| place.1).collect(),
        centres: places.iter().map(|place| old.mode[place.0]).collect(),
        deviations: (0..count.div_ceil(GROUP)).map(group).collect(),
    }
}

fn check_size(old: &v1::Draws, coefficients: usize, count: usize) -> Result<()> {
    ensure!(
        (old.mode.len(), old.values.len()) == (coefficients, coefficients.saturating_mul(count)),
        Invalid,
        "its pool is not valid"
    );
    Ok(())
}

fn live(side: &Vocabulary, width: usize) -> impl Iterator<Item = usize> {
    (0..width).filter(|&column| side.columns[column].is_live)
}

/// `sums` gives what an arm has been through.
fn pool(old: &v1::Pool, sums: impl Fn(&str) -> RewardSums) -> Result<Pool> {
    let (frames, (slopes, level), count) = (&old.layout.frames, old.shrink, old.settings.draws);
    // The weight that gives the stored shrinking.
    let weight = if level < 1.0 {
        HALF_FADED * (level - slopes).max(0.0) / (1.0 - level)
    } else {
        0.0
    };
    let side = |at: usize| {
        let share = |column: usize| match frames[at].get(column) {
            Some(v1::Axis {
                kind: v1::Column::Number { presence },
                ..
            }) => presence
                .and_then(|given| frames[at].get(given as usize))
                .map_or(1.0, |axis| axis.average),
            axis => axis.map_or(0.0, |axis| axis.average),
        };
        vocabulary(&old.vocabularies[at], &frames[at], weight, share)
    };
    let (mut context, arms, width) = (side(0)?, side(1)?, frames[0].len());
    let slots = add_slots(&mut context, old.layout.later_slots, old.layout.later_slots)?;
    let products = width * frames[1].len();
    check_size(&old.shared, products + slots.len(), count)?;
    let places = |f: usize| live(&context, width).map(move |c| (f * width + c, c as u32));
    let shared = live(&arms, frames[1].len()).map(|f| {
        let slots = (products..).zip(slots.iter().copied()).filter(|_| f == 0);
        let places: Vec<_> = places(f).chain(slots).collect();
        SharedDraws {
            arm_column: f as u64,
            draws: draws(&old.shared, count, &places, &context),
        }
    });
    let own = old.arms.iter().map(|(id, old)| {
        check_size(old, width, count)?;
        Ok(ArmDraws {
            id: id.to_string(),
            draws: draws(old, count, &places(0).collect::<Vec<_>>(), &context),
            sums: sums(id),
        })
    });
    let (draws, own) = (shared.collect(), own.collect::<Result<_>>()?);
    let shared = Shared {
        vocabularies: Sides { context, arms },
        scales: scales(old),
        draws,
        weight,
        ..Default::default()
    };
    Ok(Pool {
        manifest: Some(Manifest {
            settings: settings(&old.settings),
            version: old.version,
            seed: old.seed,
            prior_seed: old.prior_seed,
            arms: old.arms.len() as u64,
            ..Default::default()
        }),
        chance: Some(Posterior {
            shared: Some(shared),
            arms: own,
        }),
        ..Default::default()
    })
}

/// A pool that a server stored: its manifest, its shared block, and one for each arm.
pub(super) fn blocks(blocks: &[&[u8]]) -> Result<Pool> {
    let block = |at: usize| blocks.get(at).ok_or_else(|| invalid("a block is missing"));
    let mut old: v1::Pool = postcard::from_bytes(block(0)?).map_err(invalid)?;
    let arms = old.arms.iter_mut().map(|arm| &mut arm.1);
    for (draws, at) in [&mut old.shared].into_iter().chain(arms).zip(1..) {
        *draws = postcard::from_bytes(block(at)?).map_err(invalid)?;
    }
    pool(&old, |_| RewardSums::default())
}

/// What each of a side's columns stands for: a feature's number and name, and a category if it is one.
struct Names<'a>(HashMap<u32, (u32, &'a str, Option<&'a str>)>);

impl<'a> Names<'a> {
    fn new(old: &'a v1::Vocabulary) -> Self {
        let mut names = HashMap::new();
        for ((name, feature), id) in old.features.iter().zip(0..) {
            match feature {
                &v1::Feature::Number(column) => drop(names.insert(column, (id, &**name, None))),
                v1::Feature::Category(levels) => {
                    for (text, column) in levels {
                        names.insert(*column, (id, name, Some(&**text)));
                    }
                }
            }
        }
        Self(names)
    }

    fn record(&self, entries: &v1::Entries) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        for &(column, value) in entries {
            let bits = (value + 0.0).to_bits();
            match self.0.get(&column) {
                Some((_, _, Some(_))) => words.push(column),
                Some((id, ..)) => words.extend([2 << 30 | id, bits as u32, (bits >> 32) as u32]),
                None => return Err(invalid("a row has an unknown column")),
            }
        }
        Ok(words)
    }

    fn features(&self, entries: &v1::Entries) -> Features {
        let entries = entries.iter().filter_map(|&(column, number)| {
            let &(_, name, text) = self.0.get(&column)?;
            Some(Entry {
                name: name.into(),
                value: Some(
                    text.map_or(Value::Number(number), |text| Value::Category(text.into())),
                ),
            })
        });
        Features {
            entries: entries.collect(),
        }
    }
}

/// The value that some features give a column.
fn column_value(column: u32, features: &v1::Entries, axes: &[v1::Axis]) -> f64 {
    let of_entry = |&(at, value): &(u32, f64)| {
        let axis = axes.get(at as usize)?;
        match axis.kind {
            v1::Column::Number { .. } if at == column => {
                let (low, high) = bounds(axis);
                Some(((value.max(low).min(high) - axis.centre) * axis.gain) as f32)
            }
            v1::Column::Number { presence } => (presence == Some(column)).then_some(1.0),
            _ => (at == column).then_some(1.0),
        }
    };
    features.iter().find_map(of_entry).unwrap_or(0.0).into()
}

fn coefficient_key(arm_column: u32, context_column: u32) -> u64 {
    u64::from(arm_column) << 32 | u64::from(context_column)
}

/// Format 1 had a varying feature's whole value in its columns. Now they hold its difference from
/// the arm's first features, whose value in each column `first` gives.
fn folded(old: &v1::Folded, first: impl Fn(u32) -> f64, slots: &[u32]) -> Result<Folded> {
    let (context, width) = (old.context_width, old.order);
    ensure!(
        old.later_slots <= slots.len()
            && old.groups.first() == Some(&0)
            && context.saturating_mul(old.groups.len()) == width.wrapping_sub(old.later_slots)
            && (old.shift.len(), old.precision.len()) == (width, width.saturating_mul(width))
            && (1..=width).contains(&context)
            && old.anchors.iter().all(|anchor| anchor.row.len() == width),
        Invalid,
        "a summary is not valid"
    );
    let products = old
        .groups
        .iter()
        .flat_map(|&f| (0..context as u32).map(move |c| coefficient_key(f, c)));
    let slots = slots[..old.later_slots].iter().map(|&column| column.into());
    let weights: Vec<f64> = old.groups[1..].iter().copied().map(first).collect();
    // Takes each weight times the first `length` values from the run of them that is its group's.
    let rebase = |values: &mut [f64], length: usize| {
        let (plain, rest) = values.split_at_mut(length);
        rest.chunks_exact_mut(length)
            .zip(&weights)
            .for_each(|(group, weight)| add_scaled(group, -weight, plain));
    };
    let (mut precision, mut shift) = (old.precision.clone(), old.shift.clone());
    rebase(&mut shift, context);
    rebase(&mut precision, context * width);
    precision
        .chunks_exact_mut(width)
        .for_each(|row| rebase(row, context));
    let anchors = old.anchors.iter().map(|anchor| {
        let mut row = anchor.row.clone();
        rebase(&mut row, context);
        Anchor {
            group: coefficient_key(anchor.group.0, anchor.group.1),
            row: row.iter().map(|&x| x as f32).collect(),
            trials: anchor.trials,
        }
    });
    Ok(Folded {
        keys: products.chain(slots).collect(),
        factor: DenseFactor { precision, shift },
        anchors: anchors.collect(),
        ..Default::default()
    })
}

/// Fixes the frames of the features that a summary relies on.
fn freeze(summary: &Folded, sides: &mut Sides<Vocabulary>) {
    for &key in &summary.keys {
        for (side, column) in [(&mut sides.arms, key >> 32), (&mut sides.context, key)] {
            if let Some(column) = side.columns.get(column as u32 as usize)
                && matches!(column.term & 15, CATEGORY | SLOPE)
                && let Some(feature) = &mut side.features[column.term as usize >> 4].feature
            {
                feature.is_frozen = true;
            }
        }
    }
}

fn counts((successes, trials): v1::Counts) -> Counts {
    Counts { successes, trials }
}

fn sums((successes, trials): v1::Counts) -> RewardSums {
    RewardSums {
        successes,
        trials,
        total: successes,
        total_of_squares: successes,
    }
}

fn less(all: v1::Counts, part: v1::Counts) -> v1::Counts {
    ((all.0 - part.0).max(0.0), (all.1 - part.1).max(0.0))
}

fn clock((events, seconds): v1::Clock) -> Clock {
    Clock { events, seconds }
}

/// `axes` are those of the arms' features.
fn history(
    (id, old): &(std::sync::Arc<str>, v1::History),
    names: &[Names; 2],
    axes: &[v1::Axis],
    slots: &[u32],
) -> Result<History> {
    let (mut rows, mut first_slot) = (Rows::default(), old.weight);
    for row in &old.rows {
        let mut context = names[0].record(&row.context)?;
        if let Some(later) = usize::from(row.slot).checked_sub(1) {
            let column = slots.get(later);
            context.push(*column.ok_or_else(|| invalid("a row has an unknown slot"))?);
            first_slot = less(first_slot, row.counts);
        }
        let features = row.features.as_ref().map(|old| names[1].record(old));
        rows.push(
            &context,
            features.transpose()?.as_deref(),
            counts(row.counts),
        );
    }
    let first = |column| column_value(column, &old.first, axes);
    let summary = old.folded.as_ref().map(|old| folded(old, first, slots));
    Ok(History {
        id: id.to_string(),
        first: names[1].record(&old.first)?,
        latest: names[1].features(&old.latest),
        rows,
        folded: summary.transpose()?,
        total: sums(old.total),
        sums: sums(first_slot),
        weight: counts(old.weight),
        drawn: counts(less(old.weight, old.fresh)),
        last_seen: clock(old.last_seen),
        ..Default::default()
    })
}

/// The contexts at even steps through the kept rows' trials.
fn reservoir(old: &v1::Learner, names: &Names) -> Reservoir {
    let rows = || old.arms.iter().flat_map(|arm| &arm.1.rows);
    let step = rows().map(|row| row.counts.1).sum::<f64>() / SAMPLED as f64;
    let (mut reservoir, mut passed) = (Reservoir::default(), 0.0);
    for row in rows().filter(|row| row.counts.1 > 0.0) {
        passed += row.counts.1;
        let due = ((passed / step).round() as usize).clamp(reservoir.contexts.len(), SAMPLED);
        let context = || names.features(&row.context);
        reservoir.contexts.resize_with(due, context);
        reservoir.offered += 1;
    }
    reservoir
}

fn part(old: &v1::Learner, stored: &v1::Pool, names: &[Names; 2]) -> Result<Part> {
    let frames = &stored.layout.frames;
    let side = |at: usize| {
        let moments = &old.moments[at];
        let share = |column: usize| {
            let share = |moment: &[f64; 3]| moment[0] / moments[0][0].max(f64::MIN_POSITIVE);
            moments.get(column).map_or(0.0, share)
        };
        vocabulary(&stored.vocabularies[at], &frames[at], old.weight, share)
    };
    let (mut context, arms) = (side(0)?, side(1)?);
    let slots = add_slots(&mut context, old.later_slots, stored.layout.later_slots)?;
    let arm = |arm| history(arm, names, &frames[1], &slots);
    let histories: Vec<_> = old.arms.iter().map(arm).collect::<Result<_>>()?;
    let retired = old.legacy.as_ref().map(|old| folded(old, |_| 0.0, &slots));
    let (retired, mut vocabularies) = (retired.transpose()?, Sides { context, arms });
    let summaries = histories.iter().flat_map(|arm| &arm.folded).chain(&retired);
    summaries.for_each(|summary| freeze(summary, &mut vocabularies));
    let successes: f64 = old.arms.iter().map(|arm| arm.1.weight.0).sum();
    let trials: f64 = old.arms.iter().map(|arm| arm.1.weight.1).sum();
    let rate = if trials > 0.0 {
        successes / trials
    } else {
        0.0
    };
    Ok(Part {
        vocabularies,
        scales: scales(stored),
        arms: Arms { histories },
        retired,
        weight: counts((rate * old.weight, old.weight)),
        temper: 1.0,
        strictness: 1.0,
        schedule: Schedule {
            drawn: (old.weight - old.fresh).max(0.0),
            // The old draws came from one chain, so the next refresh starts the new ones afresh.
            must_restart: true,
            ..Default::default()
        },
        ..Default::default()
    })
}

/// The body of a model file.
pub(super) fn model(body: &[u8]) -> Result<Model> {
    let (old, stored, decisions): (v1::Learner, v1::Pool, u64) =
        postcard::from_bytes(body).map_err(invalid)?;
    let names = stored.vocabularies.each_ref().map(Names::new);
    let chance = part(&old, &stored, &names)?;
    let histories = chance.arms.histories.iter();
    let of_arms: HashMap<_, _> = histories.map(|arm| (&*arm.id, &arm.sums)).collect();
    let pool = pool(&stored, |id| {
        of_arms.get(id).copied().cloned().unwrap_or_default()
    })?;
    let period = old.began.zip(old.clock.1);
    let learner = Learner {
        chance,
        clock: clock(old.clock),
        guard: Guard {
            support: old.clock.0.min(100.0) as u64,
            ..Default::default()
        },
        origin: clock(old.origin),
        period: period.map(|(first, second)| Two { first, second }),
        total: sums((old.successes, old.clock.0)),
        pending: old.fresh,
        reservoir: reservoir(&old, &names[0]),
        report: Report {
            acceptance: old.acceptance,
            failure: old.failure,
            ..Default::default()
        },
        ..Default::default()
    };
    Ok(Model {
        learner: Some(learner),
        pool: Some(pool),
        decisions,
        ..Default::default()
    })
}
