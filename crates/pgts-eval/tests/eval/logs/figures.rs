//! An inspection's figures against the plain means of the rows that it was trained on.

use std::fmt::Write;

use pgts::{Arm, Bandit, Features, Request};
use pgts_eval::Rate;
use pgts_eval::inspect::{Inspection, Inspector, Level};
use rand::{RngExt, SeedableRng};

use super::{Stream, cases, holds, open, trained};
use crate::assert_refused;

const ARMS: [&str; 3] = ["none", "mail", "call"];

struct Row {
    arm: usize,
    reward: bool,
    member: bool,
    visits: Option<f64>,
    lat: f64,
    city: usize,
}

/// 6% are members, who convert ten times as often and visit far more. `call` is best in three of
/// 30 cities and for the 10% whose visits are unknown, and `mail` for the rest. `lat` follows the
/// city within a few hundredths of a degree.
fn trial(rows: usize, seed: u64) -> Vec<Row> {
    let mut stream = Stream::seed_from_u64(seed);
    let row = |_| {
        let (arm, member, city) = (
            stream.random_range(0..3),
            stream.random_bool(0.06),
            stream.random_range(0..30),
        );
        let visits = f64::from(stream.random_range(0..8) + 8 * u8::from(member));
        let visits = stream.random_bool(0.9).then_some(visits);
        let wants_call = city >= 27 || visits.is_none();
        let odds = [0.04, 0.07, if wants_call { 0.25 } else { 0.03 }][arm]
            * if member { 10.0 } else { 1.0 };
        let lat = 40.7 + 0.001 * city as f64 + 0.02 * stream.random::<f64>();
        Row {
            arm,
            reward: stream.random_bool(odds / (1.0 + odds)),
            member,
            visits,
            lat,
            city,
        }
    };
    (0..rows).map(row).collect()
}

fn learnt(rows: &[Row], max_rows: usize) -> Bandit {
    learnt_by(Bandit::builder().max_rows(max_rows), rows)
}

fn learnt_by(builder: pgts::BanditBuilder, rows: &[Row]) -> Bandit {
    let mut text = String::from("arm,reward,member,visits,lat,city\n");
    for row in rows {
        let visits = row
            .visits
            .map_or_else(String::new, |visits| visits.to_string());
        let member = ["no", "gold"][usize::from(row.member)];
        writeln!(
            text,
            "{},{},{member},{visits},{},c{}",
            ARMS[row.arm], row.reward, row.lat, row.city
        )
        .unwrap();
    }
    let start = builder.seed(1).build().unwrap();
    let opened = open(text, "context=member,visits,lat,city").unwrap();
    pgts_data::train::train(&start, &opened.log, |_| true)
        .unwrap()
        .0
}

impl Row {
    fn context(&self) -> Features {
        let member = ["no", "gold"][usize::from(self.member)];
        let context = Features::new().with("member", member).with("lat", self.lat);
        let context = context.with("city", format!("c{}", self.city));
        self.visits
            .into_iter()
            .fold(context, |context, visits| context.with("visits", visits))
    }

    /// Reads a description as a person would.
    fn is(&self, description: &str) -> bool {
        let number = |name: &str| match name {
            "visits" => self.visits,
            "lat" => Some(self.lat),
            _ => name.parse().ok(),
        };
        let text = |name: &str| match name {
            "city" => format!("c{}", self.city),
            "member" => ["no", "gold"][usize::from(self.member)].into(),
            _ => number(name).map_or_else(String::new, |number| number.to_string()),
        };
        let at_most = |a, b| number(a).zip(number(b)).map(|(a, b)| a <= b);
        description.split(" and ").all(|condition| {
            let words: Vec<_> = condition
                .split([' ', '{', '}', ',', '(', ')'])
                .filter(|word| !word.is_empty())
                .collect();
            let or_absent = words.ends_with(&["or", "absent"]);
            let holds = match words[..words.len() - 2 * usize::from(or_absent)] {
                ["everybody"] => Some(true),
                [name, "is", state] => number(name)
                    .map(|_| state == "given")
                    .or(Some(state == "absent" || or_absent)),
                [name, "=" | "in", ref values @ ..] => {
                    Some(values.contains(&&*text(name))).filter(|_| !text(name).is_empty())
                }
                [name, "≠", ref values @ ..] | [name, "not", "in", ref values @ ..] => {
                    Some(!values.contains(&&*text(name)))
                }
                [name, "≤", bound] => at_most(name, bound),
                [name, ">", bound] => at_most(name, bound).map(|is_below| !is_below),
                [low, "<", name, "≤", high] => at_most(name, low)
                    .zip(at_most(name, high))
                    .map(|(a, b)| !a && b),
                _ => panic!("cannot read {condition}"),
            };
            holds.unwrap_or(or_absent)
        })
    }
}

/// An arm's plain mean among the rows that fit a description, and that mean's variance.
fn plain(rows: &[Row], description: &str, arm: &str) -> (f64, f64) {
    let own: Vec<_> = rows
        .iter()
        .filter(|row| ARMS[row.arm] == arm && row.is(description))
        .collect();
    let (count, rewards) = (
        own.len() as f64,
        own.iter().filter(|row| row.reward).count() as f64,
    );
    let rate = (rewards + 1.0) / (count + 2.0);
    (rewards / count, rate * (1.0 - rate) / count)
}

/// How far each plain mean lies outside its figure's interval, in its own standard errors.
fn misses(rows: &[Row], found: &Inspection) -> Vec<f64> {
    let mut misses = Vec::new();
    let mut check = |low: f64, high: f64, (mean, variance): (f64, f64)| {
        misses.push((low - mean).max(mean - high).max(0.0) / variance.sqrt());
    };
    let lead = |description: &str, arm: &str, other: &str| {
        let [own, other] = [arm, other].map(|arm| plain(rows, description, arm));
        (own.0 - other.0, own.1 + other.1)
    };
    let share_agrees = |description: &str, share: f64| {
        let seen = rows.iter().filter(|row| row.is(description)).count() as f64 / rows.len() as f64;
        let luck = if found.folded {
            4.0 * (seen / found.contexts as f64).sqrt()
        } else {
            1e-3
        };
        assert!(
            (share - seen).abs() <= luck,
            "{description}: {share} for {seen}"
        );
    };
    for arm in &found.arms {
        check(arm.low, arm.high, plain(rows, "everybody", &arm.arm));
    }
    for curve in &found.curves {
        for (at, group) in curve.groups.iter().enumerate() {
            share_agrees(group, curve.shares[at]);
            for arm in &curve.arms {
                check(
                    arm.points[at].low,
                    arm.points[at].high,
                    plain(rows, group, &arm.arm),
                );
            }
        }
    }
    for segment in &found.segments {
        let (words, over) = (&segment.description, segment.over_control.unwrap());
        share_agrees(words, segment.share);
        check(
            segment.gain.low,
            segment.gain.high,
            lead(words, &segment.arm, &segment.runner_up),
        );
        check(over.low, over.high, lead(words, &segment.arm, "none"));
    }
    misses
}

#[test]
fn every_figure_agrees_with_the_plain_mean_of_its_rows() {
    for (seed, max_rows) in
        (0..cases(1)).flat_map(|seed| [(2 * seed, 50_000), (2 * seed + 1, 16_384)])
    {
        let rows = trial(20_000, seed);
        let found = Inspector::new()
            .control("none")
            .run(&learnt(&rows, max_rows))
            .unwrap();
        assert!(found.folded == (max_rows < rows.len()) && found.contexts > 2_000);
        let misses = misses(&rows, &found);
        let inside = misses.iter().filter(|&&miss| miss == 0.0).count();
        let worst = misses.iter().copied().fold(0.0, f64::max);
        println!(
            "folded: {}, {inside} of {} inside, the worst by {worst:.2} errors",
            found.folded,
            misses.len()
        );
        // A plain mean has noise of its own, most of all in groups with a handful of rewards.
        assert!(misses.len() > 150 && 10 * inside > 8 * misses.len() && worst < 3.0);
    }
}

#[test]
fn segments_say_who_gets_what_as_choosing_does() {
    let rows = trial(20_000, 7);
    // The width of an interval from 64 draws varies by a tenth.
    let model = learnt_by(Bandit::builder().max_rows(50_000).draws(256), &rows);
    let found = Inspector::new().control("none").run(&model).unwrap();
    let (arms, mut right, mut chosen) = (ARMS.map(Arm::new).to_vec(), 0, 0);
    for row in &rows[..2_000] {
        let own: Vec<_> = found
            .segments
            .iter()
            .filter(|one| row.is(&one.description))
            .collect();
        assert_eq!(own.len(), 1, "{:?}", found.segments);
        let request = Request::new(arms.clone()).context(row.context());
        chosen += usize::from(model.choose(&request).unwrap().arm() == own[0].arm);
        right += usize::from((own[0].arm == "call") == (row.city >= 27 || row.visits.is_none()));
    }
    assert!(
        right > 1_900 && chosen > 1_760,
        "{right} {chosen} {:?}",
        found.segments
    );
    assert!(
        found.conclusion.contains("depends on")
            && found.conclusion.contains("over giving everybody `none`")
    );
    // By the rates above, following the truth earns 6.16 points over sending nothing.
    let Rate {
        value, low, high, ..
    } = found.gain.unwrap();
    assert!(
        (value - 0.0616).abs() < high - low && high - low < 0.025,
        "{:?}",
        found.gain
    );

    let curve = |name: &str| {
        found
            .curves
            .iter()
            .find(|curve| curve.feature == name)
            .unwrap()
    };
    assert_eq!(
        (curve("city").values.len(), curve("visits").values.last()),
        (30, Some(&Level::Absent))
    );

    let priced = Inspector::new()
        .prices([("call".into(), 0.9)])
        .run(&model)
        .unwrap();
    let call = |found: &Inspection| {
        found
            .arms
            .iter()
            .find(|arm| arm.arm == "call")
            .unwrap()
            .value
    };
    assert!((call(&found) - call(&priced) - 0.9).abs() < 1e-9);
    assert!(priced.segments.iter().all(|segment| segment.arm != "call"));
    assert_refused(
        Inspector::new().control("post").run(&model),
        "no arm `post`",
    );
}

#[test]
fn a_folded_model_knows_its_level_as_well_as_a_plain_mean_does() {
    // The rate is 2% or 90%, so a sample of 512 contexts alone would be 1.9 points off.
    for seed in 0..4 {
        let (mut stream, mut text, mut rewards) = (
            Stream::seed_from_u64(seed),
            String::from("arm,reward,x\n"),
            0,
        );
        for nth in 0..8_000 {
            let x: f64 = stream.random();
            let reward = stream.random_bool(if x < 0.5 { 0.02 } else { 0.9 });
            rewards += u32::from(reward);
            writeln!(text, "{},{reward},{x}", nth % 2).unwrap();
        }
        let start = Bandit::builder().seed(1).max_rows(4_096).build().unwrap();
        let model =
            pgts_data::train::train(&start, &open(text, "context=x").unwrap().log, |_| true)
                .unwrap()
                .0;
        let found = Inspection::of(&Bandit::resume_from_bytes(&model.to_bytes()).unwrap()).unwrap();
        let level = f64::midpoint(found.arms[0].value, found.arms[1].value);
        // The plain mean's standard error is 0.0056.
        assert!(
            found.folded && (level - f64::from(rewards) / 8_000.0).abs() < 0.0056,
            "{level} {rewards}"
        );
        assert_eq!((found.contexts, model.sample_contexts().len()), (512, 256));
    }
}

#[test]
fn noise_names_no_feature_and_no_clicks_name_no_arm() {
    let inspected = |rate: f64, seed: u64| {
        let (mut stream, mut text) = (
            Stream::seed_from_u64(seed),
            String::from("arm,reward,a,b,c,d\n"),
        );
        for _ in 0..2_000 {
            let [arm, a, b, c, d] = [4, 60, 2, 3, 6].map(|count| stream.random_range(0..count));
            writeln!(text, "{arm},{},{a},{b},c{c},d{d}", stream.random_bool(rate)).unwrap();
        }
        Inspection::of(&trained(&open(text, "context=a,b,c,d").unwrap().log)).unwrap()
    };
    let logs = cases(20);
    let named = (0..logs).map(|seed| inspected(0.2, seed)).filter(|found| {
        let is_named = found.importance.iter().any(|one| !holds(one.worth, 0.0));
        assert!(
            is_named
                || (found.segments.len() == 1 && found.conclusion.contains("No feature clearly"))
        );
        is_named
    });
    let (named, logs) = (named.count() as f64, logs as f64);
    println!("a feature is named in {named} of {logs} logs of noise");
    assert!(named <= 0.05 * logs + 3.0 * (0.05 * 0.95 * logs).sqrt());
    for rate in [0.0, 1.0] {
        let found = inspected(rate, 1);
        assert!(
            found.conclusion.contains("no arm can be called the best") && found.segments.is_empty()
        );
        assert!(
            found
                .arms
                .iter()
                .all(|arm| arm.chance_best.is_nan() && arm.share.is_none())
        );
    }
}
