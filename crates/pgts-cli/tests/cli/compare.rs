use super::*;

#[test]
fn an_arm_that_joins_in_good_times_is_no_winner_but_a_better_one_is() {
    let mut log = String::from("day,arm,views,clicks\n");
    for day in 1..=20 {
        let clicks = 100 + 10 * day;
        let rows = [
            ("old", clicks, 1),
            ("new", clicks + day % 3, 11),
            ("good", 2 * clicks, 1),
        ];
        for (arm, clicks, _) in rows.into_iter().filter(|row| day >= row.2) {
            log += &format!("2026-03-{day:02},{arm},5000,{clicks}\n");
        }
    }
    let folder = Folder::new().with("log.csv", log);
    folder.text("train log.csv --time day --reward clicks --trials views --model m.pgts");
    let test = folder.json("compare m.pgts old new");
    assert_eq!(
        (&test["winner"], &test["basis"]),
        (&Value::Null, &"counts".into())
    );
    let values: Vec<_> = each(&test["arms"], "value")
        .into_iter()
        .map(number)
        .collect();
    assert!((values[1] / values[0] - 1.0).abs() < 0.02, "{values:?}");
    assert!(
        folder
            .text("compare m.pgts")
            .0
            .contains("The winner is `good`")
    );
    folder.assert_refused("compare m.pgts old nwe", "no arm `nwe`");
    folder.assert_refused("compare m.pgts --context ios", "--context");
}
