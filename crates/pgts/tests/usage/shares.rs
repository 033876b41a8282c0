use pgts::{Bandit, Observation};

use super::*;

#[test]
fn shares_bound_what_is_served_and_the_propensities_say_so() {
    let bandit = Bandit::builder().seed(1).build().unwrap();
    let counts = [(0, 900.0), (1, 600.0), (2, 300.0), (3, 100.0)];
    bandit
        .observe(&counts.map(|(at, clicks)| Observation::new(arm(at), clicks, 1e4)))
        .unwrap();
    let request = Request::new([
        arm(0).with_max_share(0.6),
        arm(1),
        arm(2),
        arm(3).with_min_share(0.1),
    ]);
    let (expected, mut served) = ([0.6, 0.3, 0.0, 0.1], [0.0; 4]);
    for _ in 0..20_000 {
        let decision = bandit.choose(&request).unwrap();
        assert!((decision.propensity() - expected[index(decision.arm())]).abs() < 1e-12);
        served[index(decision.arm())] += 1.0 / 20_000.0;
    }
    for (served, expected) in served.into_iter().zip(expected) {
        assert!(
            (served - expected).abs() <= 4.0 * (expected * (1.0 - expected) / 20_000.0f64).sqrt()
        );
    }
}

#[test]
fn shares_that_cannot_all_hold_are_refused_by_name() {
    for (arms, name) in [
        ([0, 1].map(|at| arm(at).with_min_share(0.6)), "min_share"),
        ([0, 1].map(|at| arm(at).with_max_share(0.4)), "max_share"),
        (
            [arm(0).with_min_share(0.5).with_max_share(0.2), arm(1)],
            "min_share",
        ),
        ([arm(0).with_max_share(f64::NAN), arm(1)], "max_share"),
    ] {
        let error = Bandit::new().choose(&Request::new(arms)).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
