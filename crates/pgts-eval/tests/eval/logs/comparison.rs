//! One policy against another: rules, verdicts, units, slots and parts of a log.

use std::fmt::Write;

use pgts_data::logs::Log;
use pgts_eval::Rate;
use pgts_eval::evaluate::{Evaluation, EvaluationResult, PartialEvaluation, Target, Verdict};
use rand::{RngExt, SeedableRng};

use super::{Stream, World, assert_warns, cases, holds, open, options, trained};
use crate::{assert_refused, file};

fn run(evaluation: Evaluation<'_>, text: &str, words: &str) -> pgts_eval::Result<EvaluationResult> {
    let (file, mut options) = (file(text), options(words));
    evaluation.prepare(&mut options);
    evaluation.run(&Log::open([file.path()], &options)?)
}

/// A fair coin picks the arm. `a` pays 30% on ios and 10% on web, and `b` 20% on both. The rule
/// picks the better arm, and earns 25%.
fn shop(events: usize, seed: u64) -> String {
    let mut stream = Stream::seed_from_u64(seed);
    let mut text = String::from("device,arm,reward,propensity,rule,chance\n");
    for _ in 0..events {
        let (device, rule, rate) =
            [("ios", "a", 0.3), ("web", "b", 0.1)][stream.random_range(0..2)];
        let (arm, rate) = [("a", rate), ("b", 0.2)][stream.random_range(0..2)];
        let (reward, chance) = (stream.random_bool(rate), u8::from(arm == rule));
        writeln!(text, "{device},{arm},{reward},0.5,{rule},{chance}").unwrap();
    }
    text
}

fn width(rate: Rate) -> f64 {
    rate.high - rate.low
}

#[test]
fn a_rule_is_read_from_its_choices_or_its_probabilities() {
    let log = shop(8_000, 1);
    let [choices, chances] = ["rule", "chance"]
        .map(|name| run(Evaluation::new(Target::Column(name)), &log, "").unwrap());
    assert_eq!(
        (choices.snips, choices.difference),
        (chances.snips, chances.difference)
    );
    assert!(
        holds(choices.snips, 0.25) && holds(choices.difference, 0.05),
        "{choices:?}"
    );
    assert_eq!(
        (choices.verdict, choices.events_needed),
        (Verdict::Better, None)
    );
    assert!(
        choices
            .conclusion
            .starts_with("Better: the rule in `rule` earns more than the log's own policy")
    );

    let always = run(
        Evaluation::new(Target::Always("b")).against(Target::Column("rule")),
        &log,
        "",
    )
    .unwrap();
    assert_eq!(
        (always.verdict, always.baseline),
        (Verdict::Worse, choices.snips)
    );
    // The two agree on web, so pairing removes that half of the noise.
    assert!(
        width(always.difference) < 0.85 * width(always.snips).hypot(width(always.baseline)),
        "{always:?}"
    );
}

#[test]
fn a_rule_that_cannot_be_followed_is_refused() {
    let log = "arm,reward,propensity,rule\n0,1,0.5,0\n1,0,0.5,2\n1,0,0.5,\n";
    let refused = |target, cause| assert_refused(run(Evaluation::new(target), log, ""), cause);
    refused(
        Target::Column("rule"),
        "line 3: column `rule` holds `2`, which is not an arm on offer",
    );
    refused(
        Target::Probabilities("rule"),
        "line 3: column `rule` holds `2`, which is not a probability",
    );
    refused(Target::Always("7"), "arm `7` is never on offer");
    refused(Target::Column("absent"), "absent");
}

#[test]
fn equal_policies_are_seldom_told_apart_and_the_events_needed_are_enough() {
    let verdict = |target, against, events, seed| {
        run(
            Evaluation::new(target).against(against),
            &shop(events, seed),
            "",
        )
        .unwrap()
    };
    // Both fixed arms earn 20%. At a true 5%, 18 of 200 is over 2.5 standard errors out.
    let named = (0..200).filter(|&seed| {
        verdict(Target::Always("a"), Target::Always("b"), 200, seed).verdict != Verdict::Undecided
    });
    assert!(named.count() < 18);

    let small = (0..).map(|seed| verdict(Target::Column("rule"), Target::Logged, 150, seed));
    let needed = small.take(100).find(|result| {
        (result.difference.value - 0.05).abs() < 0.003 && result.verdict == Verdict::Undecided
    });
    let needed = needed.and_then(|result| result.events_needed).unwrap() as usize;
    let settled = (0..60)
        .filter(|&seed| {
            verdict(Target::Column("rule"), Target::Logged, needed, seed).verdict == Verdict::Better
        })
        .count();
    // Four times in five is 48 ± 3.
    assert!(
        (39..60).contains(&settled),
        "{settled} of 60 logs of {needed} events"
    );
}

#[test]
fn intervals_allow_for_repeat_visitors() {
    // Each of 60 visitors keeps one arm and one rate, of 5% or 55%. The arms are alike.
    let log = |seed| {
        let (mut stream, mut text) = (
            Stream::seed_from_u64(seed),
            String::from("who,arm,reward,propensity\n"),
        );
        for who in 0..60 {
            let (arm, rate) = (
                ["a", "b"][stream.random_range(0..2)],
                [0.05, 0.55][stream.random_range(0..2)],
            );
            for _ in 0..stream.random_range(3..18) {
                writeln!(text, "{who},{arm},{},0.5", stream.random_bool(rate)).unwrap();
            }
        }
        text
    };
    let (evaluation, logs) = (
        Evaluation::new(Target::Always("a")).against(Target::Always("b")),
        cases(100),
    );
    let [clustered, plain] = [("unit=who", logs), ("", logs / 4)].map(|(words, logs)| {
        let results: Vec<_> = (0..logs)
            .map(|seed| run(evaluation, &log(seed), words).unwrap())
            .collect();
        // A visitor who keeps one arm also spreads the weights, which must not read as lost support.
        assert!(
            words.is_empty()
                || results
                    .iter()
                    .all(|result| !result.conclusion.contains("support"))
        );
        results
            .iter()
            .filter(|result| holds(result.difference, 0.0))
            .count() as f64
            / logs as f64
    });
    println!("repeat visitors: {clustered:.3} with units, and {plain:.3} without");
    // Three standard errors below 95%.
    assert!(clustered > 0.885 && plain < 0.8, "{clustered} {plain}");
}

fn world() -> World {
    World {
        rates: [vec![0.1, 0.4], vec![0.3, 0.1]],
        logging: [vec![0.5, 0.5], vec![0.7, 0.3]],
    }
}

#[test]
fn a_models_predictions_are_scored_on_later_events() {
    let world = world();
    let model = trained(&world.log(10_000, 0, 1));
    let result = Evaluation::new(Target::Model(&model))
        .run(&world.log(10_000, 10_000, 2))
        .unwrap();
    let entropy = |rate: f64| -rate * rate.ln() - (1.0 - rate) * (1.0 - rate).ln();
    let best = 0.25 * (entropy(0.1) + entropy(0.4)) + 0.35 * entropy(0.3) + 0.15 * entropy(0.1);
    let prediction = result.prediction.unwrap();
    // A mean log loss has a standard error of 0.005 here.
    assert!(
        (prediction.log_loss - best).abs() < 0.015
            && (prediction.constant_log_loss - entropy(0.245)).abs() < 0.015,
        "{prediction:?}"
    );
    // Each figure rests on a sample of the bin's size, whose interval is four standard errors wide.
    let bins = &prediction.calibration;
    for (bin, truth) in bins.iter().rev().zip([0.4, 0.3, 0.1, 0.1]) {
        let error = (bin.predicted - truth)
            .abs()
            .max((bin.observed - truth).abs());
        assert!(
            bins.len() >= 3 && error < 0.75 * (bin.high - bin.low),
            "{bin:?}"
        );
    }
    assert_eq!(result.verdict, Verdict::Better);

    let own = Evaluation::new(Target::Model(&model))
        .run(&world.log(10_000, 0, 1))
        .unwrap();
    assert!(
        own.verdict == Verdict::Undecided && own.conclusion.contains("trained on these events"),
        "{own:?}"
    );
}

#[test]
fn two_models_each_get_their_own_features() {
    let [with, without] =
        ["context=device", ""].map(|words| trained(&open(shop(8_000, 1), words).unwrap().log));
    let compare = |own, rival| {
        run(
            Evaluation::new(Target::Model(own)).against(Target::Model(rival)),
            &shop(8_001, 2),
            "",
        )
        .unwrap()
    };
    let (ahead, behind) = (compare(&with, &without), compare(&without, &with));
    assert_eq!(
        (ahead.verdict, behind.verdict),
        (Verdict::Better, Verdict::Worse)
    );
    assert_eq!(
        (ahead.snips, &ahead.warnings),
        (behind.baseline, &Vec::new())
    );
}

#[test]
fn arms_and_categories_that_the_model_does_not_know_are_named() {
    let rows = |arm: &str, zip: &str| {
        format!(
            "arm,zip,reward,propensity\n{}",
            format!("{arm},{zip},1,0.5\n205,22222,0,0.5\n").repeat(50)
        )
    };
    let model = trained(
        &open(rows("101", "11111"), "context=zip categorical=zip")
            .unwrap()
            .log,
    );
    let warnings = |arm, zip| {
        run(Evaluation::new(Target::Model(&model)), &rows(arm, zip), "")
            .unwrap()
            .warnings
    };
    assert_warns(
        &warnings("0101", "11111"),
        "show an arm that is unknown to the model, such as `0101` (it knows `101`",
    );
    assert_warns(
        &warnings("101", "33333"),
        "of the events have a value of `zip` that is unknown to the model, such as `33333`;",
    );
    assert!(!warnings("101", "11111").concat().contains("unknown"));
}

#[test]
fn a_direct_estimate_needs_no_propensities_and_gives_no_verdict() {
    let log = shop(8_000, 3).replace("propensity", "unused");
    let result = run(
        Evaluation::new(Target::Column("rule")).direct(true),
        &log,
        "context=device",
    )
    .unwrap();
    // The standard error is 0.007.
    assert!(
        (result.direct.unwrap() - 0.25).abs() < 0.021 && result.snips.value.is_nan(),
        "{result:?}"
    );
    assert!(result.verdict == Verdict::Undecided && result.difference.low.is_nan());
    assert_warns(&result.warnings, "a reward model's guess");
}

#[test]
fn rates_give_no_verdict_on_arms_with_values() {
    // `b` sells a third as often for nine times as much.
    let log = |factor: f64| -> String {
        let line = |nth: usize| {
            let (arm, sales, value) = [("a", 3, 1.0), ("b", 1, factor)][nth % 2];
            let reward = value * f64::from(nth / 2 % 10 < sales);
            let arms = r#"[{"id":"a","value":1},{"id":"b","value":9}]"#;
            format!(r#"{{"arms":{arms},"arm":"{arm}","propensity":0.5,"reward":{reward}}}"#) + "\n"
        };
        (0..2_000).map(line).collect()
    };
    let dear = Evaluation::new(Target::Always("b"));
    let rates = run(dear, &log(1.0), "format=jsonl").unwrap();
    assert!(rates.difference.high < 0.0 && rates.verdict == Verdict::Undecided);
    assert_warns(&rates.warnings, "the arms have values");
    let money = run(dear, &log(9.0), "format=jsonl amount").unwrap();
    assert_eq!((money.verdict, money.warnings), (Verdict::Better, vec![]));
}

#[test]
fn every_slot_of_a_ranking_is_judged() {
    // The log puts `a` first nine times in ten. It pays 40% there and 20% below, and `b` a quarter of that.
    let (mut stream, mut text) = (Stream::seed_from_u64(1), String::new());
    for _ in 0..10_000 {
        let (order, chance) = if stream.random_bool(0.9) {
            (["a", "b"], 0.9)
        } else {
            (["b", "a"], 0.1)
        };
        let [first, second] = [0, 1].map(|slot| {
            let reward = u8::from(
                stream.random_bool([0.4, 0.2][slot] * if order[slot] == "a" { 1.0 } else { 0.25 }),
            );
            serde_json::json!({"arm": order[slot], "propensity": chance, "reward": reward})
        });
        writeln!(
            text,
            r#"{{"arms":["a","b"],"ranking":[{first},{second}],"reward":{}}}"#,
            first["reward"]
        )
        .unwrap();
    }
    let result = run(Evaluation::new(Target::Uniform), &text, "format=jsonl").unwrap();
    let near = |rate: Rate, truth: f64| {
        (rate.value - truth).abs() < 0.75 * width(rate) && width(rate) < 0.06
    };
    assert!(
        near(result.slots[0].contrast.difference, 0.25 - 0.37)
            && near(result.slots[1].contrast.difference, 0.125 - 0.065),
        "{:?}",
        result.slots
    );
    let whole = result.ranking.unwrap();
    assert!(
        near(whole.estimate, 0.375) && near(whole.difference, 0.375 - 0.435),
        "{whole:?}"
    );
}

#[test]
fn the_parts_of_a_log_add_up_to_the_whole() {
    let model = trained(&open(shop(2_000, 1), "context=device").unwrap().log);
    let evaluation = Evaluation::new(Target::Model(&model)).against(Target::Choices("rule"));
    let sums = |text: &str| {
        let (file, mut options) = (file(text), options("unit=who"));
        evaluation.prepare(&mut options);
        let sums = evaluation
            .partial(&Log::open([file.path()], &options).unwrap(), |_| true)
            .unwrap();
        PartialEvaluation::from_bytes(&sums.to_bytes()).unwrap()
    };
    let text = shop(3_000, 2);
    let mut lines = text.lines();
    let header = format!("who,{}\n", lines.next().unwrap());
    let rows: Vec<_> = lines
        .enumerate()
        .map(|(nth, line)| format!("{},{line}\n", nth % 200))
        .collect();
    let mut parts = rows
        .chunks(700)
        .map(|rows| sums(&(header.clone() + &rows.concat())));
    let mut merged = parts.next().unwrap();
    parts.for_each(|part| merged.merge(part).unwrap());
    let [merged, whole] = [merged, sums(&(header + &rows.concat()))].map(|sums| {
        let result = evaluation.finish(sums).unwrap();
        let rates = [result.ips, result.snips, result.dr, result.difference]
            .map(|rate| [rate.value, rate.low, rate.high]);
        format!(
            "{rates:.9?} {:.9} {} {:?}",
            result.prediction.unwrap().log_loss,
            result.log.events,
            result.warnings
        )
    });
    assert_eq!(merged, whole);
    assert_refused(
        PartialEvaluation::from_bytes(b"{}"),
        "not an evaluation's sums",
    );
}
