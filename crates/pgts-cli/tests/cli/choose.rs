//! `pgts choose`, and the way from its output back to a model.

use crate::{Folder, each};

fn folder() -> Folder {
    let log = "arm,device,reward,n\nnone,ios,10,100\nnone,web,10,100\ncoupon,ios,30,100\ncoupon,web,11,100\n";
    let row = |id: usize| {
        format!(
            "c{id},{},{}\n",
            ["ios", "web"][id % 2],
            !id.is_multiple_of(5)
        )
    };
    let customers: String = (0..400).map(row).collect();
    let folder = Folder::new().with("log.csv", log).with(
        "customers.csv",
        format!("customer,device,agreed\n{customers}"),
    );
    folder.text("train log.csv --context device --trials n --floor 0.1 --model m.pgts");
    folder
}

const CHOOSE: &str = "choose customers.csv --model m.pgts --id customer";

#[test]
fn a_campaign_with_its_rewards_is_a_log() {
    let folder = folder();
    let command =
        format!("{CHOOSE} --eligible-if coupon=agreed --capacity coupon=50 --keep-context");
    let report = folder.json(&format!("{command} --output sent.csv"));
    assert_eq!(each(&report["arms"], "rows"), [50, 350]);
    let sent = folder.read("sent.csv");
    assert_eq!(folder.text(&command).0, sent);
    let (header, rows) = sent.split_once('\n').unwrap();
    assert_eq!(header, "id,arm,propensity,model_version,eligible,device");
    let rewarded = |row: &str| format!("{row},{}\n", u8::from(row.contains(",coupon,")));
    let rows: String = rows.lines().map(rewarded).collect();
    let folder = folder.with("joined.csv", format!("{header},reward\n{rows}"));
    let trained = folder.json("train joined.csv --from m.pgts --model next.pgts");
    assert_eq!([&trained["trials"], &trained["successes"]], [800.0, 111.0]);
    assert_eq!(
        folder.json("evaluate joined.csv --model m.pgts")["events"],
        400
    );
    let (text, _) = folder.text(&format!("{command} --output sent.parquet"));
    assert!(
        text.contains("for 400 rows") && text.contains("Capacity"),
        "{text}"
    );
}

#[test]
fn a_number_is_a_value_for_all_rows() {
    let report = folder().json(&format!("{CHOOSE} --values none=100 --output sent.csv"));
    // Only the floor gives coupons now: 20 ± 4.4 of them.
    assert!((5..=36).contains(&report["arms"][0]["rows"].as_u64().unwrap()));
}

#[test]
fn a_refusal_leaves_the_old_output() {
    let folder = folder().with("sent.csv", "old");
    for (flags, cause) in [
        (
            "--values none=device --output sent.csv",
            "line 2: column `device` holds `ios`",
        ),
        (
            "--capacity none=1,none=2 --output sent.csv",
            "names arm `none` twice",
        ),
        ("--output sent.xlsx", "must end in .parquet or .csv"),
        ("--output customers.csv", "already uses that file"),
        (
            "--eligible device",
            "the eligible arm `ios` is not on offer",
        ),
    ] {
        folder.assert_refused(&format!("{CHOOSE} {flags}"), cause);
    }
    assert_eq!(folder.read("sent.csv"), "old");
}

#[test]
fn train_takes_every_setting() {
    let folder = folder();
    let train = "train log.csv --trials n --model new.pgts";
    folder.text(&format!(
        "{train} --prior arm_slope=0.25 --half-life 500 --draws 16"
    ));
    let settings = &folder.json("inspect new.pgts")["settings"];
    assert_eq!(settings["prior"]["arm_slope"], 0.25);
    assert_eq!(settings["model"], "linear");
    assert_eq!(settings["draws"], 16);
    folder.assert_refused(&format!("{train} --prior slope=1"), "prior");
    folder.assert_refused(
        &format!("{train} --from m.pgts --floor 0.2"),
        "cannot be used with",
    );
}
