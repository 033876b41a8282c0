use super::{arm, counts, offer, one, seeded};
use crate::{Arm, Bandit, Decision, Error, Features, Observation, Request, Span};

fn trained() -> Bandit {
    let bandit = seeded(81);
    let event = Observation::new(arm(0).with_features(one("topic", "tech")), 1.0, 1e4);
    bandit
        .observe(&vec![event.context(one("age", 31)).time(0.0); 3])
        .unwrap();
    bandit
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    bandit: &Bandit,
    cause: &str,
    call: impl FnOnce() -> Result<T, Error>,
) {
    let before = bandit.to_bytes();
    let message = call().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert!(bandit.to_bytes() == before, "the state changed: {message}");
}

#[test]
fn bad_requests_change_nothing() {
    let bandit = trained();
    let described = |features| Request::new([arm(0), arm(1).with_features(features)]);
    let cases = [
        (
            offer(2).context(one("age", f64::NAN)),
            "feature \"age\" of the context is NaN",
        ),
        (
            described(one("new", f64::INFINITY)),
            "feature \"new\" of arm \"1\" is inf",
        ),
        (offer(0), "no arms"),
        (
            Request::new([arm(0), arm(1), arm(0)]),
            "arm \"0\" is offered twice",
        ),
        (
            offer(2).context(one("age", "31")),
            "has been a number, but is now a category",
        ),
        (
            described(one("topic", 3)),
            "has been a category, but is now a number",
        ),
        (offer(2).top(0), "k is 0"),
        (offer(200).top(101), "at most 100 slots"),
        (Request::new([arm(0).with_value(-1.0)]), "is negative"),
        (Request::new([Arm::new("é".repeat(600))]), "has 1200 bytes"),
        (offer(2).time(1.8e12), "must be in seconds"),
    ];
    for (request, cause) in cases {
        assert_refused(&bandit, cause, || bandit.choose(&request));
    }
}

#[test]
fn a_batch_with_one_bad_event_changes_nothing() {
    let bandit = trained();
    let good = counts(7, 0.5, 1e6)
        .context(one("fresh", 1.0).with("kind", "a"))
        .slot(2)
        .time(5.0);
    let cases = [
        (
            Observation::new(arm(0), 3.0, 2.0),
            "observation 1: successes is 3",
        ),
        (Observation::new(arm(0), 0.0, f64::NAN), "trials is NaN"),
        (
            counts(0, 0.5, 2.0).context(one("age", f64::NEG_INFINITY)),
            "is -inf",
        ),
        (
            counts(0, 0.5, 2.0).context(one("fresh", true)),
            "has been a number",
        ),
        (counts(0, 0.5, 2.0).time(1e12), "must be in seconds"),
        (
            counts(0, 0.5, 2.0).context(one("age", [1.0, 2.0])),
            "but is now a vector of length 2",
        ),
    ];
    for (bad, cause) in cases {
        assert_refused(&bandit, cause, || bandit.observe(&[good.clone(), bad]));
    }
    let decision = bandit.choose(&offer(2)).unwrap();
    for (reward, cause) in [
        (7.0, "the reward is 7"),
        (-0.1, "from 0 to 1"),
        (f64::NAN, "is NaN"),
    ] {
        assert_refused(&bandit, cause, || bandit.learn(&decision, reward));
    }
    assert_refused(&bandit, "was not shown", || decision.observations("9", 1.0));
    assert_refused(&bandit, "ten years", || bandit.refresh_at(1e9));
}

#[test]
fn wild_but_valid_numbers_leave_it_working() {
    let bandit = seeded(82);
    let values = [0.0, 1e-300, 1.0, -1e100, 1e100, 0.1 + 0.2, 0.3, 5e-324];
    for (index, &x) in values.iter().cycle().take(200).enumerate() {
        let features = Features::new().with("x", x).with("y", values[index % 3]);
        let event = Observation::new(
            arm(index % 3).with_features(features.clone()),
            0.0,
            [1.0, 1e-12, 3.0, 1e4, 0.0][index % 5],
        );
        bandit.observe(&[event.context(features.clone())]).unwrap();
        let decision = bandit.choose(&offer(4).context(features)).unwrap();
        assert!((decision.probabilities().iter().sum::<f64>() - 1.0).abs() < 1e-12);
        assert_eq!(bandit.diagnostics().failure, None);
        Bandit::from_bytes(&bandit.to_bytes()).unwrap();
    }
}

#[test]
fn bad_settings_and_decisions_are_refused() {
    let builder = Bandit::builder;
    let settings = [
        builder().draws(0),
        builder().floor(1.5),
        builder().exploration(f64::NAN),
        builder().max_rows(0),
    ];
    for builder in settings
        .into_iter()
        .chain([builder().half_life(Span::Seconds(0.0))])
    {
        assert!(matches!(builder.build(), Err(Error::Invalid(_))));
    }
    let timed = builder().half_life(Span::Seconds(60.0)).build().unwrap();
    assert_refused(&timed, "forgets by time", || timed.choose(&offer(2)));
    assert_refused(&timed, "forgets by time", || {
        timed.observe(&[counts(0, 0.0, 1.0)])
    });

    let json = seeded(83).choose(&offer(1)).unwrap().to_json();
    for (from, to) in [
        ("\"arm\":\"0\"", "\"arm\":\"1\""),
        ("\"propensity\":1.0", "\"propensity\":7"),
        ("[1.0]", "[]"),
    ] {
        assert!(
            json.contains(from) && Decision::from_json(&json.replace(from, to)).is_err(),
            "{to}"
        );
    }
}
