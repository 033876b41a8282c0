//! Inspecting what was learnt.

use pgts::Bandit;
use pgts_eval::inspect::Inspection;
use pgts_eval::table::Frame;
use rand::{RngExt, SeedableRng};

use super::{Stream, open_one, trained};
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
    let found = Inspection::of(&trained(&log)).unwrap();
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
    for (arm, (id, rate)) in found.arms.iter().zip([("a", 0.2689), ("b", 0.1192)]) {
        assert!(
            arm.arm == id
                && (arm.rate - rate).abs() < arm.high - arm.low
                && arm.high - arm.low < 0.03,
            "{arm:?}"
        );
    }
    assert!(Inspection::of(&Bandit::new()).unwrap().arms.is_empty());
}
