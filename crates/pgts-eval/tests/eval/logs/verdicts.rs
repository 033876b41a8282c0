//! Verdicts on logs that would mislead a naive one.

use std::fmt::Write;

use pgts::{Arm, Bandit, Observation};
use pgts_eval::evaluate::{Evaluation, EvaluationResult, Target, Verdict};
use pgts_eval::replay::{Replay, ReplayResult};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{Stream, assert_warns, cases, holds, open, trained};

fn evaluated(evaluation: Evaluation<'_>, text: &str, words: &str) -> EvaluationResult {
    evaluation.run(&open(text, words).unwrap().log).unwrap()
}

fn replayed(policies: &[&str], text: &str, words: &str) -> ReplayResult {
    let replay = Replay::new().policies(policies.iter().map(|name| name.parse().unwrap()));
    replay.run(&open(text, words).unwrap().log).unwrap()
}

#[test]
fn a_ranking_is_judged_by_its_whole_page() {
    let rates = [("a", 0.5), ("b", 0.4), ("c", 0.35), ("d", 0.05)];
    let ranker = |order: [&str; 4]| {
        let bandit = Bandit::builder().seed(1).build().unwrap();
        let counts = order.iter().zip([4e4, 3e4, 2e4, 1e4]);
        bandit
            .observe(&Vec::from_iter(counts.map(|(&arm, count)| {
                Observation::new(Arm::new(arm), count, 1e5)
            })))
            .unwrap();
        bandit.refresh().unwrap();
        bandit
    };
    let (mut stream, mut text, mut order) = (Stream::seed_from_u64(1), String::new(), rates);
    for _ in 0..6_000 {
        order.shuffle(&mut stream);
        let [first, second] = [0, 1].map(|slot| {
            let reward = u8::from(stream.random_bool(order[slot].1));
            serde_json::json!({"arm": order[slot].0, "propensity": 0.25, "reward": reward})
        });
        let reward = &first["reward"];
        writeln!(
            text,
            r#"{{"arms":["a","b","c","d"],"ranking":[{first},{second}],"reward":{reward}}}"#
        )
        .unwrap();
    }
    // The first has the better first slot, and 0.55 a page against 0.75.
    let [top_heavy, even] = [["a", "d", "b", "c"], ["b", "c", "a", "d"]].map(ranker);
    let evaluation = Evaluation::new(Target::Model(&top_heavy)).against(Target::Model(&even));
    let result = evaluated(evaluation, &text, "format=jsonl");
    assert!(
        result.difference.low > 0.0 && result.verdict == Verdict::Worse,
        "{result:?}"
    );
    assert!(result.conclusion.contains("over all slots"));

    // Without propensities below the first slot, the page cannot be judged.
    let bare = text.lines().map(|line| {
        let (head, tail) = line.rsplit_once(r#""propensity":0.25,"#).unwrap();
        format!("{head}{tail}\n")
    });
    let result = evaluated(evaluation, &String::from_iter(bare), "format=jsonl");
    assert_eq!(result.verdict, Verdict::Undecided);
}

#[test]
fn a_model_is_not_judged_on_any_part_of_what_it_learnt() {
    // Contexts that are all unlike, and 120 that each come many times.
    for context in ["context=city,spent", "context=city"] {
        let mut stream = Stream::seed_from_u64(1);
        let row = |_| {
            let (arm, city) = (stream.random_range(0..4), stream.random_range(0..120));
            format!(
                "{arm},{},0.25,c{city},{}\n",
                stream.random_bool(0.1),
                stream.random::<f64>()
            )
        };
        let rows: Vec<_> = (0..9_000).map(row).collect();
        let part = |from: usize, to: usize| {
            format!(
                "arm,reward,propensity,city,spent\n{}",
                rows[from..to].concat()
            )
        };
        let model = trained(&open(part(0, 6_000), context).unwrap().log);
        let judged = |from, to| {
            evaluated(
                Evaluation::new(Target::Model(&model)),
                &part(from, to),
                context,
            )
        };
        for leaked in [judged(3_000, 6_000), judged(3_000, 9_000)] {
            assert_warns(&leaked.warnings, "the same arms in the same contexts");
            assert!(
                leaked
                    .conclusion
                    .starts_with("Undecided: the model may have been trained")
            );
        }
        assert!(!judged(6_000, 9_000).conclusion.contains("trained"));
    }
}

/// Each of 150 visitors keeps one arm and one rate, of 5% or 55%. The arms are alike.
fn regulars(seed: u64) -> String {
    let (mut stream, mut text) = (
        Stream::seed_from_u64(seed),
        String::from("unit,arm,reward,propensity\n"),
    );
    for unit in 0..150 {
        let (arm, rate) = (
            stream.random_range(0..2),
            [0.05, 0.55][stream.random_range(0..2)],
        );
        for _ in 0..10 {
            writeln!(text, "{unit},{arm},{},0.5", stream.random_bool(rate)).unwrap();
        }
    }
    text
}

#[test]
fn a_column_named_unit_is_the_visitor_unless_it_is_a_feature() {
    let is_clustered =
        |words| evaluated(Evaluation::new(Target::Always("0")), &regulars(1), words).clustered;
    assert!(is_clustered("") && !is_clustered("context=unit"));
    let [with, without] = ["unit", "other"].map(|name| {
        let logged = replayed(&["uniform"], &regulars(1).replace("unit", name), "").logged;
        logged.high - logged.low
    });
    // Ten visits that correlate by 0.3 have 3.7 times the variance.
    assert!((1.6..2.3).contains(&(with / without)), "{with} {without}");
}

#[test]
fn a_verdict_says_when_it_rests_on_an_assumption() {
    let log = format!("arm,reward\n{}", "a,1\nb,0\na,1\nb,1\n".repeat(100));
    let always = Evaluation::new(Target::Always("a"));
    let result = evaluated(always, &log, "assume-uniform");
    assert!(
        result.verdict == Verdict::Better
            && result.report().to_string().contains("which was assumed")
    );
    let uneven = log.clone() + &"a,1\n".repeat(400);
    assert!(
        evaluated(Evaluation::new(Target::Uniform), &uneven, "assume-uniform")
            .conclusion
            .contains("too unevenly")
    );
    assert!(
        replayed(&["uniform"], &log, "").policies[0]
            .conclusion
            .contains("which was assumed")
    );
}

#[test]
fn names_that_differ_only_at_their_ends_stay_apart() {
    let [a, b] = ["a", "b"].map(|end| "campaign_".repeat(12) + end);
    let log = format!(
        "arm,reward,propensity\n{}",
        format!("{a},1,0.5\n{b},0,0.5\n").repeat(200)
    );
    let result = evaluated(
        Evaluation::new(Target::Always(&a)).against(Target::Always(&b)),
        &log,
        "",
    );
    assert!(
        result
            .conclusion
            .contains(&format!("always `{a}` earns more than always `{b}`"))
    );
}

#[test]
fn a_replay_sets_each_policy_against_the_logs_own() {
    // `good` pays 40% and `poor` 10%, and the log shows `good` with this chance.
    let log = |chance: f64, events: usize, seed: u64| {
        let (mut stream, mut text) = (
            Stream::seed_from_u64(seed),
            String::from("arm,reward,propensity\n"),
        );
        for _ in 0..events {
            let (arm, rate, chance) = if stream.random_bool(chance) {
                ("good", 0.4, chance)
            } else {
                ("poor", 0.1, 1.0 - chance)
            };
            writeln!(text, "{arm},{},{chance}", stream.random_bool(rate)).unwrap();
        }
        text
    };
    let result = replayed(&["pg-ts-pool", "uniform"], &log(0.5, 3_000, 1), "");
    let [pool, uniform] = [0, 1].map(|nth| &result.policies[nth]);
    assert!((pool.difference.value - pool.reward_rate + result.logged.value).abs() < 1e-9);
    // The pool soon keeps just the events of `good`, so the difference is half the gap between the
    // arms, whose standard error is 0.015.
    assert!((0.026..0.036).contains(&(pool.difference.high - pool.difference.low)));
    assert_eq!(
        (uniform.difference.value, uniform.verdict),
        (0.0, Verdict::Undecided)
    );
    assert!(
        result.policies[0]
            .conclusion
            .starts_with("Better: `pg-ts-pool` earns more than the log's own policy")
    );
    assert_eq!(
        result
            .report()
            .to_string()
            .matches("<title>the log&#39;s own policy")
            .count(),
        2
    );

    let logs = cases(100);
    let results = (0..logs).map(|seed| {
        replayed(&["uniform"], &log(0.8, 1_500, seed), "")
            .policies
            .remove(0)
    });
    let results: Vec<_> = results.collect();
    let covered = results
        .iter()
        .filter(|policy| holds(policy.difference, 0.25 - 0.34))
        .count() as f64;
    let worse = results
        .iter()
        .filter(|policy| policy.verdict == Verdict::Worse)
        .count() as f64;
    // Three standard errors below 95%. The difference is over three of its own below 0.
    assert!(
        covered > 0.885 * logs as f64 && worse > 0.8 * logs as f64,
        "{covered} {worse}"
    );
}
