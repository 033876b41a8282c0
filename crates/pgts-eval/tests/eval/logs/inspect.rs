//! Inspecting what was learnt.

use pgts::{Bandit, Model};
use pgts_data::table::Frame;
use pgts_data::train::train;
use pgts_eval::inspect::{Inspection, Level};
use rand::{RngExt, SeedableRng};

use super::{Stream, holds, open, open_one, trained};
use crate::file;

#[test]
fn inspection_names_the_effects_that_were_planted() {
    // Age has a standard deviation of 10, so its slope is 0.5 for one of those. The price differs
    // from event to event only by arm, and so its effect cannot be told from the arms' own.
    let (mut stream, rows) = (Stream::seed_from_u64(1), 20_000);
    let ages: Vec<f64> = (0..rows)
        .map(|nth| if nth / 2 % 2 == 0 { 30.0 } else { 50.0 })
        .collect();
    let logit = |nth: usize| {
        if nth.is_multiple_of(2) {
            -1.0 + 0.05 * (ages[nth] - 40.0)
        } else {
            -2.0
        }
    };
    let rewards =
        (0..rows).map(|nth| f64::from(stream.random_bool(1.0 / (1.0 + (-logit(nth)).exp()))));
    let frame = Frame::new("ages")
        .numbers("reward", rewards.collect())
        .texts(
            "arm",
            (0..rows)
                .map(|nth| Some(["a", "b"][nth % 2].into()))
                .collect(),
        )
        .numbers("age", ages.clone())
        .numbers("fixed", vec![3.0; rows]);
    let arms = file("arm,price\na,1\nb,2\n");
    let log = open_one(
        frame,
        &format!("context=age,fixed arm-features={}", arms.path().display()),
    );
    let linear = Bandit::builder()
        .model(Model::Linear)
        .seed(1)
        .build()
        .unwrap();
    let found = Inspection::of(&train(&linear, &log, |_| true).unwrap().0).unwrap();
    let names: Vec<_> = found
        .coefficients
        .iter()
        .map(|coefficient| coefficient.name.as_str())
        .collect();
    assert_eq!(
        names,
        [
            "constant",
            "age",
            "arm.price",
            "arm.price × age",
            "constant",
            "age",
            "constant",
            "age"
        ]
    );
    // The price is -1 and 1 in standard deviations, and an arm's slope has a standard error of 0.03.
    let mean = |nth: usize| found.coefficients[nth].mean;
    let slopes = [mean(1) - mean(3) + mean(5), mean(1) + mean(3) + mean(7)];
    assert!(
        (slopes[0] - 0.5).abs() < 0.1 && slopes[1].abs() < 0.1,
        "{slopes:?}"
    );
    // The mean over both ages, which is not the rate at the mean age. For `a`, the model has a
    // standard error of 0.0045, so the interval is about 0.02 wide.
    for (arm, (id, rate)) in found.arms.iter().zip([("a", 0.2800), ("b", 0.1192)]) {
        assert!(
            arm.arm == id
                && (arm.rate - rate).abs() < arm.high - arm.low
                && arm.high - arm.low < 0.04,
            "{arm:?}"
        );
    }
    assert!(Inspection::of(&Bandit::new()).unwrap().arms.is_empty());
}

/// Three arms, shown uniformly. `member` doubles every rate, and `shoe` does nothing. If `matters`,
/// `a` is best on ios, and elsewhere `b` is for the young and `c` for the rest.
fn visitors(matters: bool, seed: u64) -> Inspection {
    let mut stream = Stream::seed_from_u64(seed);
    let mut text = String::from("arm,reward,shoe,member,age,device\n");
    for _ in 0..12_000 {
        let (arm, shoe) = (
            ["a", "b", "c"][stream.random_range(0..3)],
            stream.random_range(35..48),
        );
        let (is_member, age) = (stream.random_bool(0.5), stream.random_range(20..60));
        let device = ["ios", "web"][stream.random_range(0..2)];
        let rate = match arm {
            "a" if matters && device == "ios" => 0.35,
            "b" if matters && age < 40 => 0.2,
            "c" if matters && age >= 40 => 0.2,
            _ => 0.08,
        };
        let reward = u8::from(stream.random_bool(if is_member { 2.0 * rate } else { rate }));
        let member = if is_member { "gold" } else { "basic" };
        text += &format!("{arm},{reward},{shoe},{member},{age},{device}\n");
    }
    let opened = open(text, "context=shoe,member,age,device").unwrap();
    Inspection::of(&trained(&opened.log)).unwrap()
}

#[test]
fn features_rank_by_what_they_decide_and_not_by_what_they_move() {
    let found = visitors(true, 1);
    let [device, age, rest @ ..] = &found.importance[..] else {
        panic!("{:?}", found.importance)
    };
    assert_eq!([&device.feature, &age.feature], ["device", "age"]);
    // Half the visitors get the other value. A wrong device costs 0.15 on ios and 0.12 on the web,
    // and a wrong age 0.12 on the web alone. Members make each half as much again.
    for (feature, worth) in [(device, 0.101), (age, 0.045)] {
        assert!(
            (feature.worth.value - worth).abs() < feature.worth.high - feature.worth.low,
            "{feature:?}"
        );
    }
    assert!(
        rest.iter()
            .all(|one| one.worth.value < age.worth.value / 10.0),
        "{rest:?}"
    );
    assert!(
        found.conclusion.contains("depends on `device`, `age`."),
        "{}",
        found.conclusion
    );

    let member = rest.iter().find(|one| one.feature == "member").unwrap();
    let effect = member.effect.as_ref().unwrap();
    assert!(
        effect.to == Level::Category("gold".into())
            && holds(effect.ratio, 2.0)
            && effect.ratio.low > 1.5,
        "{effect:?}"
    );

    let best = |segment: &str| {
        let mut found = found.segments.iter().filter(|one| one.arm == segment);
        found.next().map_or("", |one| &one.description)
    };
    assert_eq!(best("a"), "device = ios");
    assert!(best("b").contains("device = web"), "{}", best("b"));
    assert!(
        best("b").contains("age ≤ ") && best("c").contains("age > "),
        "{:?}",
        found.segments
    );

    let by_age = found.curves[1]
        .arms
        .iter()
        .find(|curve| curve.arm == "b")
        .unwrap();
    let (young, old) = (by_age.points[2], by_age.points[8]);
    assert!(
        (young.value - 0.3).abs() < 0.04 && (old.value - 0.12).abs() < 0.04,
        "{young:?} {old:?}"
    );
}

#[test]
fn no_feature_is_named_where_all_arms_are_alike() {
    let named = (0..5).filter(|&seed| {
        !visitors(false, seed)
            .conclusion
            .contains("No feature clearly")
    });
    assert!(named.count() <= 1);
}

#[test]
fn features_that_matter_only_together_get_segments_and_leave_the_arms_level() {
    let mut sure = 0;
    for seed in 0..6 {
        let mut stream = Stream::seed_from_u64(seed);
        let mut text = String::from("arm,reward,shoe,age,device\n");
        for _ in 0..12_000 {
            let [is_a, is_ios] = [(); 2].map(|()| stream.random_bool(0.5));
            let (age, shoe) = (stream.random_range(20..60), stream.random_range(35..48));
            let rate = if is_a ^ is_ios ^ (age < 40) {
                0.7
            } else {
                0.05
            };
            let (arm, device) = (
                ["b", "a"][usize::from(is_a)],
                ["web", "ios"][usize::from(is_ios)],
            );
            let reward = u8::from(stream.random_bool(rate));
            text += &format!("{arm},{reward},{shoe},{age},{device}\n");
        }
        let opened = open(text, "context=shoe,age,device").unwrap();
        let found = Inspection::of(&trained(&opened.log)).unwrap();
        let names_both = |words: &str| words.contains("age") && words.contains("device");
        let segments = &found.segments;
        assert!(
            segments.len() == 4
                && segments
                    .iter()
                    .all(|one| names_both(&one.description) && one.gain.low > 0.4),
            "{segments:?}"
        );
        sure += usize::from(found.arms[0].chance_best > 0.99);
    }
    // The luck of who came is as large as the model's own doubt, and must count too.
    assert!(sure <= 1, "{sure}");
}
