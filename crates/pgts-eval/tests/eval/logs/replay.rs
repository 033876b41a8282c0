use pgts_data::logs::{Log, parse_span};
use pgts_eval::evaluate::{Evaluation, Target};
use pgts_eval::news::News;
use pgts_eval::replay::{Replay, ReplayResult};

use super::{World, assert_warns, holds, open, open_one, z};
use crate::assert_refused;

fn replay(policies: &str, batch: &str) -> Replay {
    let policies = policies.split(',').map(|policy| policy.parse().unwrap());
    Replay::new()
        .policies(policies)
        .batch(parse_span(batch).unwrap())
}

fn rates(outcome: &ReplayResult) -> Vec<(usize, f64)> {
    outcome
        .policies
        .iter()
        .map(|policy| (policy.kept, policy.reward_rate))
        .collect()
}

fn world() -> World {
    World {
        rates: [vec![0.1, 0.6, 0.2], vec![0.1, 0.2, 0.6]],
        logging: [vec![0.7, 0.1, 0.2], vec![0.8, 0.1, 0.1]],
    }
}

#[test]
fn replay_agrees_with_live_play_on_simulated_news() {
    let (mut gaps, mut gaps_to_uniform) = (Vec::new(), Vec::new());
    for seed in 0..10 {
        let mut text = Vec::new();
        News::new(40_000, seed).write(&mut text).unwrap();
        let replay = replay("laplace-ts,uniform", "1h").seed(seed);
        let replayed = replay
            .run(&open(text, "format=yahoo no-context").unwrap().log)
            .unwrap();
        let live = replay
            .live(&News::new(2_000, seed).without_context())
            .unwrap();
        gaps.push(replayed.policies[0].reward_rate - live[0].value);
        gaps_to_uniform.push(replayed.policies[1].reward_rate - live[0].value);
    }
    println!("z: {:.1} and {:.1}", z(&gaps), z(&gaps_to_uniform));
    // The second is what a replay that learnt nothing would give.
    assert!(
        z(&gaps).abs() < 3.0 && z(&gaps_to_uniform) < -3.0,
        "{gaps:?} {gaps_to_uniform:?}"
    );
}

#[test]
fn rejection_sampling_undoes_the_loggers_bias() {
    let (world, uniform) = (world(), replay("uniform", "1"));
    let z = |replay: &Replay, log: &Log| {
        let policy = replay.run(log).unwrap().policies.remove(0);
        (
            policy.kept,
            (policy.reward_rate - 0.3) / ((policy.high - policy.low) / 4.0),
        )
    };
    let log = world.log(30_000, 0, 1);
    let (kept, exact) = z(&uniform, &log);
    assert!(
        kept.abs_diff(3_000) < 200 && exact.abs() < 3.0,
        "{kept} {exact}"
    );
    let (more, weighted) = z(&uniform.clone().min_propensity(0.5), &log);
    assert!(more > 2 * kept && weighted.abs() < 3.0, "{more} {weighted}");
    let planted = open_one(world.frame(30_000, 0, 1, |_| 1.0 / 3.0), World::OPTIONS);
    assert!(z(&uniform, &planted).1 < -10.0);
}

#[test]
fn events_with_many_arms_count_as_much_as_those_with_few() {
    let rows = "a,1,1,a\na,0,0.1,a b c d e f g h i j\n".repeat(3_000);
    let opened = open(
        format!("arm,reward,propensity,offer\n{rows}"),
        "candidates=offer",
    )
    .unwrap();
    let policy = replay("uniform", "1")
        .run(&opened.log)
        .unwrap()
        .policies
        .remove(0);
    assert!(
        policy.low < 0.5 && 0.5 < policy.high && policy.high < 0.56,
        "{policy:?}"
    );
}

#[test]
fn every_policy_learns_the_context_and_none_sways_another() {
    let log = world().log(12_000, 0, 2);
    let all = "pg-ts:sweeps=5,pg-ts-stream,laplace-ts,laplace-ts:theta=shared,laplace-ts-diag,glm-ucb:a=0.3,pg-ts-pool";
    let outcome = replay(all, "10").run(&log).unwrap();
    // The best single arm earns 0.4.
    outcome
        .policies
        .iter()
        .for_each(|policy| assert!(policy.low > 0.45, "{policy:?}"));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let alone = pool.install(|| replay("pg-ts-pool", "10").run(&log).unwrap());
    assert_eq!(rates(&alone), rates(&outcome)[6..]);
    assert_ne!(
        rates(&alone),
        rates(&replay("pg-ts-pool", "10").seed(2).run(&log).unwrap())
    );
}

#[test]
fn nothing_is_learnt_before_its_batch_ends() {
    let log = world().log(12_000, 0, 3);
    let rate = |batch| replay("laplace-ts", batch).run(&log).unwrap().policies[0].reward_rate;
    assert_eq!(rate("1d"), rate("5000"));
    // The log is 200 minutes long and 1,200 events are kept, at 0.3 before learning and 0.6 after.
    for (batch, expected) in [("1d", 0.3), ("100m", 0.45), ("600", 0.45), ("1m", 0.58)] {
        assert!(
            (rate(batch) - expected).abs() < 0.05,
            "{batch}: {}",
            rate(batch)
        );
    }
    assert_refused(
        replay("uniform", "10m").run(&open("arm,reward\na,1\n", "").unwrap().log),
        "needs --time",
    );
    ["0", "0s", "5M", "1.5", "soon"]
        .iter()
        .for_each(|span| assert!(parse_span(span).is_err()));
}

#[test]
fn counts_are_shuffled_into_events() {
    let opened = open("arm,reward,n\nbad,300,3000\ngood,1500,3000\n", "trials=n").unwrap();
    let outcome = replay("laplace-ts", "1").run(&opened.log).unwrap();
    assert!((outcome.uniform.value - 0.3).abs() < 1e-12 && outcome.events == 6_000);
    assert!(outcome.policies[0].kept.abs_diff(3_000) < 150 && outcome.policies[0].low > 0.46);
}

#[test]
fn a_log_with_no_propensities_must_look_uniform() {
    let table = |rows: &str| format!("arm,reward\n{}", rows.repeat(200));
    let run = |rows, words| replay("uniform", "1").run(&open(table(rows), words).unwrap().log);
    assert_warns(
        &run("a,1\nb,0\n", "").unwrap().warnings,
        "taken to be uniform",
    );
    assert_refused(run("a,1\na,1\nb,0\n", ""), "too unevenly");
    assert!(
        run("a,1\na,1\nb,0\n", "assume-uniform")
            .unwrap()
            .warnings
            .is_empty()
    );
    let cancelled = Replay::new().run_with_progress(&world().log(100, 0, 1), |_| false);
    assert!(matches!(cancelled, Err(pgts_eval::Error::Cancelled)));
}

#[test]
fn simulated_news_is_shaped_like_r6a() {
    let mut text = Vec::new();
    News::new(5_000, 1).hours(48.0).write(&mut text).unwrap();
    let opened = super::open(text, "format=yahoo").unwrap();
    let summary = opened.log.summary();
    assert_eq!(
        (
            summary.events,
            summary.context_features.len(),
            summary.arm_features.len()
        ),
        (5_000, 6, 6)
    );
    assert!(
        (150.0..250.0).contains(&summary.successes) && summary.arms > 50,
        "{summary:?}"
    );
    assert!(
        super::events_of(&opened.log)
            .iter()
            .all(|event| (18..=22).contains(&event["arms"].as_array().unwrap().len()))
    );
}

#[test]
fn a_log_that_did_not_explore_is_named_as_one() {
    let mut world = world();
    let warnings = |world: &World| {
        replay("uniform", "1")
            .run(&world.log(6_000, 0, 1))
            .unwrap()
            .warnings
    };
    assert_eq!(warnings(&world), [""; 0]);
    // A rule, and then a bandit that has all but settled.
    for rare in [0.0, 1e-6] {
        world.logging = [
            vec![rare, 1.0 - 2.0 * rare, rare],
            vec![0.5, rare, 0.5 - rare],
        ];
        assert_warns(&warnings(&world), "(no support)");
        assert_warns(&warnings(&world), "serve with a `floor`");
    }
}

#[test]
fn the_logs_own_rate_is_given_and_a_log_without_rewards_says_so() {
    let world = world();
    let result = replay("uniform", "1").run(&world.log(6_000, 0, 1)).unwrap();
    assert!(
        holds(result.logged, world.truth(&world.logging)) && holds(result.uniform, 0.3),
        "{result:?}"
    );
    let silent = open(
        format!(
            "arm,reward,propensity\n{}",
            "a,0,0.5\nb,0,0.5\n".repeat(200)
        ),
        "",
    )
    .unwrap();
    let result = replay("uniform", "1").run(&silent.log).unwrap();
    assert_warns(&result.warnings, "no reward was among the events kept");
    assert!(
        result
            .report()
            .to_string()
            .contains("No event had a reward")
    );
}

#[test]
fn thinning_is_undone_once_in_every_estimate() {
    // Both arms pay 20%, and three quarters of the events with no reward were dropped.
    let line = |arm: usize, cost, pdrop| {
        format!(
            r#"{{"_label_cost":{cost},"_label_probability":0.5,"_labelIndex":{arm},"c":{{"_multi":[{{"id":"a"}},{{"id":"b"}}]}},"pdrop":{pdrop}}}"#
        ) + "\n"
    };
    let lines = [
        line(0, -1, 0.0),
        line(0, 0, 0.75),
        line(1, -1, 0.0),
        line(1, 0, 0.75),
    ];
    let opened = open(lines.concat().repeat(2_000), "format=dsjson").unwrap();
    let replayed = replay("uniform", "1").run(&opened.log).unwrap();
    let evaluated = Evaluation::new(Target::Uniform).run(&opened.log).unwrap();
    for rate in [
        replayed.uniform,
        replayed.logged,
        evaluated.ips,
        evaluated.snips,
        evaluated.logged,
    ] {
        assert!((rate.value - 0.2).abs() < 1e-9, "{rate:?}");
    }
    let policy = &replayed.policies[0];
    assert!(
        (policy.reward_rate - 0.2).abs() < policy.high - policy.low && holds(evaluated.dr, 0.2)
    );
    assert!(
        [replayed.mean_weight, evaluated.mean_weight]
            .iter()
            .all(|weight| (weight - 1.0).abs() < 1e-9)
    );
}

#[test]
fn the_papers_policies_see_lists_and_vectors() {
    for values in [[r#"["x","y"]"#, r#"["z"]"#], ["[1,0]", "[0,1]"]] {
        // An arm pays only for its own value, so a blind policy earns a half.
        let line = |nth: usize| {
            let (value, arm, reward) = (values[nth % 2], nth / 2 % 2, nth % 2 == nth / 2 % 2);
            format!(
                r#"{{"context":{{"f":{value}}},"arms":["0","1"],"arm":"{arm}","propensity":0.5,"reward":{reward}}}"#
            ) + "\n"
        };
        let opened = open((0..800).map(line).collect::<String>(), "format=jsonl").unwrap();
        assert!(replay("laplace-ts", "1").run(&opened.log).unwrap().policies[0].low > 0.8);
    }
}
