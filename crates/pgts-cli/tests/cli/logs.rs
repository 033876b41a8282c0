use std::io::Write;
use std::process::{Command, Stdio};

use crate::{Folder, each, number};

const COUNTS: &str = "day,item,clicks,views,p,zone\n\
    2024-03-01,<b>\u{1b}[31m,50,1000,0.5,1\n2024-03-01,good,200,1000,0.5,1\n\
    2024-03-02,<b>\u{1b}[31m,40,1000,0.5,1\n2024-03-02,good,210,1000,0.5,1\n";
const COLUMNS: &str = "log.csv --time day --arm item --reward clicks --trials views --propensity p";

#[test]
fn the_papers_experiment_runs_on_simulated_news() {
    let folder = Folder::new();
    assert!(
        folder
            .text("news simulated.gz --visits 20000")
            .1
            .starts_with("Simulated news")
    );
    let command = "replay simulated.gz --format yahoo --no-context --batch 10m --policies pg-ts-stream,uniform";
    let result = folder.json(command);
    assert_eq!(result["events"], 20_000);
    assert_eq!(
        each(&result["policies"], "name"),
        ["pg-ts-stream", "uniform"]
    );
    for policy in result["policies"].as_array().unwrap() {
        let [low, rate, high, kept] =
            ["low", "reward_rate", "high", "kept"].map(|field| number(&policy[field]));
        assert!(
            low < rate && rate < high && (kept - 1_000.0).abs() < 150.0,
            "{policy}"
        );
    }
    assert!(folder.text(command).0.contains("relative to uniform"));
    assert!(
        folder
            .read("pgts-replay.html")
            .contains("Rate so far, relative to uniform")
    );
}

#[test]
fn a_model_is_trained_inspected_evaluated_and_trained_on() {
    let folder = Folder::new().with("log.csv", COUNTS);
    let (told, _) = folder.text(&format!(
        "train {COLUMNS} --until 2024-03-02 --context zone --categorical zone --floor 0.1 --model m"
    ));
    assert!(told.contains("category `zone`"), "{told}");
    let model = folder.json("inspect m");
    assert_eq!(
        (&model["arms"][0]["arm"], number(&model["trials"])),
        (&"good".into(), 2_000.0)
    );
    let shown = folder.text("inspect m --coefficients").0;
    assert!(
        shown.contains("zone=1") && !shown.contains('\u{1b}'),
        "{shown}"
    );

    let result = folder.json(&format!("evaluate {COLUMNS} --since 2024-03-02 --model m"));
    assert_eq!(
        (&result["events"], &result["warnings"]),
        (&2_000.into(), &serde_json::json!([]))
    );
    assert_eq!(result["log"]["context_features"][0]["type"], "category");
    for estimate in ["ips", "snips", "dr"] {
        assert!(
            (number(&result[estimate]["value"]) - (0.95 * 0.21 + 0.05 * 0.04)).abs() < 0.003,
            "{result}"
        );
    }
    assert!(number(&result["effective_sample_size"]) > 1_000.0);
    assert!(
        folder
            .text(&format!("evaluate {COLUMNS} --model m"))
            .1
            .contains("warning: the model was trained on")
    );
    assert_eq!(
        folder.json(&format!(
            "train {COLUMNS} --since 2024-03-02 --from m --model m"
        ))["trials"],
        4_000.0
    );
}

#[test]
fn bad_input_exits_2_and_loses_nothing() {
    let folder = Folder::new()
        .with("log.csv", COUNTS.replace("210,1000,0.5", "210,1000,0"))
        .with("m", "precious");
    for command in [
        "replay",
        "evaluate --policy uniform",
        "train --model m",
        "convert",
    ] {
        folder.assert_refused(
            &format!("{command} {COLUMNS}"),
            "log.csv, line 5: the propensity is 0",
        );
    }
    folder.assert_refused(
        &format!("train {COLUMNS} --model log.csv"),
        "already uses that file",
    );
    folder.assert_refused(
        &format!("train {COLUMNS} --model n --from m --draws 8"),
        "cannot be used with",
    );
    folder.assert_refused(&format!("evaluate {COLUMNS}"), "--policy");
    folder.assert_refused("replay absent.csv", "absent.csv");
    folder.assert_refused("inspect m", "not a pgts model file");
    folder.assert_refused("news m --visits 0", "visits must be");
    assert_eq!(folder.read("m"), "precious");
    assert_eq!(
        folder.json(&format!("replay {COLUMNS} --skip-bad-lines"))["log"]["skipped"],
        1
    );
}

#[cfg(unix)]
#[test]
fn a_log_may_come_through_a_pipe() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_pgts"))
        .args([
            "convert",
            "/dev/stdin",
            "--format",
            "vw",
            "--costs",
            "-1,-2",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"0:-2:0.5 | a\n| b\n")
        .unwrap();
    let event: serde_json::Value =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(
        (&event["arm"], &event["reward"]),
        (&"a".into(), &1.0.into())
    );
}

#[test]
fn several_policies_are_set_against_one() {
    let folder = Folder::new().with("log.csv", COUNTS);
    for (name, floor) in [("bold", 0.0), ("shy", 0.8)] {
        folder.text(&format!(
            "train {COLUMNS} --until 2024-03-02 --floor {floor} --model {name}"
        ));
    }
    let command = format!(
        "evaluate {COLUMNS} --since 2024-03-02 --model bold --model shy --always good --against shy"
    );
    let result = folder.json(&command);
    assert_eq!(
        [&result["policy"], &result["against"], &result["verdict"]],
        ["bold", "shy", "better"]
    );
    // The good arm leads by 17 points, and `shy` shows the other one 40% of the time.
    assert!(
        (number(&result["difference"]["value"]) - 0.4 * 0.17).abs() < 1e-3,
        "{result}"
    );
    assert_eq!(each(&result["others"], "verdict"), ["undecided", "better"]);
    assert!(
        folder
            .text(&format!("{command} --report r.html"))
            .0
            .contains("Better: bold earns more than shy")
    );
    let report = folder.read("r.html");
    assert!(report.contains("Calibration of bold") && !report.contains("<b>"));
    folder.assert_refused(
        &format!("evaluate {COLUMNS} --always good --against unifrom"),
        "neither a policy nor a model",
    );
}

#[test]
fn a_report_replaces_only_a_report() {
    let folder = Folder::new()
        .with("log.csv", COUNTS)
        .with("day1.csv", COUNTS);
    folder.text(&format!("train {COLUMNS} --model m"));
    for command in [
        format!("replay {COLUMNS} --policies uniform"),
        format!("evaluate {COLUMNS} --policy uniform"),
        "simulate --runs 1 --rounds 5 --policies uniform".into(),
        "fit log.csv --response clicks --trials views --features item --draws 50".into(),
    ] {
        folder.assert_refused(
            &format!("{command} --report day1.csv"),
            "exists and is not a report",
        );
        folder.text(&format!("{command} --report r.html"));
    }
    assert_eq!(folder.read("day1.csv"), COUNTS);
}
