//! Amounts, late rewards, visitors and wild times.

use pgts::{Arm, Bandit, Features, Outcome, Request};
use pgts_data::logs::Log;
use pgts_data::table::Frame;
use pgts_data::train::train;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Stream;
use serde_json::json;

use super::{assert_warns, events, jsonl, open, open_one, trained};
use crate::assert_refused;

const DAY: f64 = 86_400.0;
const RATES: [f64; 2] = [0.05, 0.4];
const MEAN_DELAY: f64 = 2.0 * DAY;

/// Twenty days of events, of which the newest are waiting. `kind` tells the two rates apart.
/// Reward times are rounded down to a multiple of `grain`.
fn cut_log(words: &str, grain: f64) -> Log {
    let (mut rng, mut columns) = (Stream::seed_from_u64(1), [const { Vec::new() }; 4]);
    for nth in 0..20_000 {
        // Traffic grows, so that much of it is young.
        let shown = 20.0 * DAY * (f64::from(nth) / 20_000.0).powf(0.25);
        let kind = rng.random_range(0..2);
        let came = shown - MEAN_DELAY * rng.random::<f64>().ln();
        let is_seen = rng.random_bool(RATES[kind]) && came < 20.0 * DAY;
        let came = ((1.7e9 + came) / grain).floor() * grain;
        let came = if is_seen { came } else { f64::NAN };
        let cells = [1.7e9 + shown, kind as f64, f64::from(is_seen), came];
        columns
            .iter_mut()
            .zip(cells)
            .for_each(|(column, cell)| column.push(cell));
    }
    let named = ["t", "kind", "reward", "came"].into_iter().zip(columns);
    let start = Frame::new("cut").numbers("arm", vec![1.0; 20_000]);
    let frame = named.fold(start, |frame, (name, cells)| frame.numbers(name, cells));
    open_one(
        frame,
        &format!("time=t context=kind categorical=kind {words}"),
    )
}

#[test]
fn a_logs_last_days_are_not_failures() {
    let gaps = |log: &Log| {
        let model = trained(log);
        [0, 1].map(|kind| {
            let context = Features::new().with("kind", kind.to_string());
            let request = Request::new([Arm::new("1")]).context(context);
            let (rate, truth) = (model.predict(&request, 0.9).unwrap()[0].rate, RATES[kind]);
            // About 7,000 trials' worth of each kind have been seen.
            (rate - truth).abs() / (truth * (1.0 - truth) / 7000.0).sqrt()
        })
    };
    let [log, dated] = [1.0, DAY].map(|grain| cut_log("reward-time=came", grain));
    assert!(
        gaps(&dated).iter().all(|&gap| gap < 3.5),
        "{:?}",
        gaps(&dated)
    );
    assert!(gaps(&log).iter().all(|&gap| gap < 3.5), "{:?}", gaps(&log));
    assert!(gaps(&cut_log("", 1.0)).iter().all(|&gap| gap > 3.5));
    log.each(&|_| true, |event, _| {
        let age = 1.7e9 + 20.0 * DAY - event.time.unwrap();
        // Four times the largest standard error, which is near 0.012.
        assert!((log.maturity(&event) + (-age / MEAN_DELAY).exp_m1()).abs() < 0.05);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_log_of_daily_counts_has_its_delays_in_whole_days() {
    // Of each day's rewards, half come that day and a quarter on each of the next two.
    let mut table = String::from("t,arm,reward,n,came\n");
    for day in 1..=20 {
        for (delay, count) in [(0, 200), (1, 100), (2, 100)] {
            if day + delay <= 20 {
                table += &format!("2025-01-{day},a,{count},1000,2025-01-{}\n", day + delay);
            }
        }
    }
    let log = open(table, "time=t trials=n reward-time=came").unwrap();
    let mut shares = Vec::new();
    let visited = log.log.each(&|_| true, |event, _| {
        shares.push((100.0 * log.log.maturity(&event)).round());
        Ok(())
    });
    visited.unwrap();
    shares.dedup();
    assert_eq!(shares, [100.0, 75.0, 50.0]);
}

#[test]
fn a_reward_after_the_window_counts_as_none() {
    let (table, words) = (
        "t,arm,reward,came\n0,a,1,50\n1,a,1,500\n900,a,0,\n",
        "time=t reward-time=came",
    );
    let opened = open(table, &format!("{words} window=100")).unwrap();
    assert_eq!(opened.log.summary().successes, 1.0);
    assert_warns(opened.log.warnings(), "1 reward came after the window");
    assert_refused(
        open(table.replacen(",50", ",", 1), words),
        "line 2: column `came` has no time",
    );
    assert_refused(
        open(table.replace("900,a,0,", "900,a,1,3"), words),
        "line 4: the reward came at",
    );
}

#[test]
fn a_reward_with_only_a_date_came_at_some_time_of_that_day() {
    let table = "t,arm,reward,came\n2025-01-02 09:00,a,1,2025-01-02\n2025-01-02 23:50,a,1,2025-01-03\n2025-01-03 08:00,a,1,2025-01-04\n";
    let words = "time=t reward-time=came";
    let opened = open(table, &format!("{words} window=3600")).unwrap();
    // Only the last one cannot have come within an hour.
    assert_eq!(opened.log.summary().successes, 2.0);
    assert_eq!(
        events(jsonl(&opened.log), "format=jsonl"),
        events(table, &format!("{words} window=3600"))
    );
    assert_refused(
        open(table.replace(",2025-01-02", ",2025-01-01"), words),
        "line 2: the reward came at",
    );
}

#[test]
fn a_log_of_only_clicks_or_orders_gets_a_warning() {
    for (rewards, outcome, is_warned) in [
        ("1,1", Outcome::Rate, true),
        ("1,0", Outcome::Rate, false),
        ("1,0.5", Outcome::Rate, false),
        ("20,3.5", Outcome::Amount, true),
        ("20,0", Outcome::Amount, false),
    ] {
        let rows = format!("a,{}\n", rewards.replace(',', "\nb,")).repeat(20);
        let words = if outcome == Outcome::Rate {
            ""
        } else {
            "amount"
        };
        let opened = open(format!("arm,reward\n{rows}"), words).unwrap();
        let start = Bandit::builder().outcome(outcome).build().unwrap();
        let warnings = train(&start, &opened.log, |_| true).unwrap().1.warnings;
        assert_eq!(
            warnings.concat().contains("all 40 events have a reward"),
            is_warned,
            "{rewards}"
        );
    }
}

#[test]
fn amounts_come_singly_or_as_counts_with_a_total() {
    let single = "arm,reward\na,44.47\na,0\n";
    assert_refused(open(single, ""), "use --outcome amount");
    let worded = open(single, "")
        .err()
        .unwrap()
        .worded(|hint| format!("{}={:?}", hint.option, hint.value.unwrap()));
    assert!(worded.ends_with("use outcome=\"amount\""));
    assert_eq!(
        open(single, "amount").unwrap().log.summary().successes,
        44.47
    );
    assert_refused(open("arm,reward\na,-1e101\n", "amount"), "line 2: ");
    let loss = open("arm,reward\na,-1\n", "amount").unwrap();
    assert_eq!(loss.log.summary().successes, -1.0);
    let (counts, words) = (
        "arm,reward,n,orders\na,90.5,100,3\n",
        "amount trials=n successes=orders",
    );
    let read = events(counts, words);
    assert_eq!(
        ["reward", "trials", "successes"].map(|field| &read[0][field]),
        [90.5, 100.0, 3.0]
    );
    assert_eq!(
        events(
            jsonl(&open(counts, words).unwrap().log),
            "format=jsonl amount"
        ),
        read
    );
    assert_refused(open(counts, "amount trials=n"), "need --successes");
    assert_refused(
        open(counts.replace(",3\n", ",0\n"), words),
        "cannot have 0 successes",
    );
}

#[test]
fn a_unit_and_a_group_are_handed_on() {
    let (table, words) = (
        "arm,reward,who,g\na,1,007,baseline\na,0,,\n",
        "unit=who group=g",
    );
    let read = events(table, words);
    assert_eq!(
        [&read[0]["unit"], &read[0]["group"], &read[1]["unit"]],
        [&json!("007"), &json!("baseline"), &json!(null)]
    );
    assert_eq!(
        events(jsonl(&open(table, words).unwrap().log), "format=jsonl"),
        read
    );
    assert_refused(
        open(table.replace("baseline", "B"), words),
        "not `bandit` or `baseline`",
    );
}

#[test]
fn one_wild_time_is_blamed_on_its_own_line() {
    let table = "t,arm,reward\n2024-01-01,a,1\n2025-01-02,a,1\n2024-01-03,a,0\n2024-01-04,a,0\n";
    assert_refused(
        open(table, "time=t"),
        "line 3: time runs backwards after this line",
    );
    let summary = open(table, "time=t skip").unwrap().log.summary().clone();
    assert_eq!(
        (summary.events, summary.skipped, summary.successes),
        (3, 1, 1.0)
    );
    // A bad line after the wild one does not hide it.
    let summary = open(table.replace("2024-01-03", "?"), "time=t skip")
        .unwrap()
        .log
        .summary()
        .clone();
    assert_eq!((summary.events, summary.skipped), (2, 2));
}

#[test]
fn a_campaigns_output_names_the_arms_on_offer() {
    let table = "id,arm,propensity,model_version,eligible,reward\n1,a,1,3,\"[\"\"a\"\"]\",0\n2,b,0.5,3,\"[\"\"a\"\",\"\"b\"\"]\",1\n";
    let offered = |table: &str| events(table, "")[0]["arms"].as_array().unwrap().len();
    assert_eq!(
        [
            offered(table),
            offered(&table.replace("model_version", "other"))
        ],
        [1, 2]
    );
}
