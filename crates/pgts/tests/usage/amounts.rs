use pgts::{Bandit, Observation, Outcome};
use rand::RngExt;

use super::*;

fn shop(seed: u64) -> Bandit {
    Bandit::builder()
        .outcome(Outcome::Amount)
        .seed(seed)
        .build()
        .unwrap()
}

/// The chance of a sale, its mean amount, and the spread of that amount's logarithm.
type Offer = (f64, f64, f64);

fn sale((rate, mean, spread): Offer, rng: &mut Stream) -> f64 {
    log_normal(mean, spread, rng) * f64::from(rng.random_bool(rate))
}

/// The arm of each round.
fn play(bandit: &Bandit, offers: &[Offer], rounds: usize, rng: &mut Stream) -> Vec<usize> {
    let request = offer(offers.len());
    let round = |_| {
        let decision = bandit.choose(&request).unwrap();
        let chosen = index(decision.arm());
        bandit.learn(&decision, sale(offers[chosen], rng)).unwrap();
        chosen
    };
    (0..rounds).map(round).collect()
}

fn share(choices: &[usize], arm: usize) -> f64 {
    choices.iter().filter(|&&chosen| chosen == arm).count() as f64 / choices.len() as f64
}

#[test]
fn a_change_of_currency_changes_no_choice() {
    let [dollars, cents, yen, tiny] = [1.0, 100.0, 151.37, 1e-9].map(|unit| {
        let offers = [
            (0.06, 30.0 * unit, 0.5),
            (0.04, 50.0 * unit, 1.0),
            (0.02, 80.0 * unit, 0.8),
        ];
        play(&shop(1), &offers, 5000, &mut stream(1))
    });
    for other in [cents, yen, tiny] {
        assert_eq!(dollars.iter().zip(&other).position(|(a, b)| a != b), None);
    }
}

#[test]
fn one_huge_order_does_not_capture_the_traffic_and_is_still_counted() {
    let offers = [(0.05, 60.0, 0.7), (0.05, 40.0, 0.7)];
    for before in [0, 200, 5000] {
        let mut captured = 0.0;
        for seed in 0..20 {
            let (bandit, rng) = (shop(seed), &mut stream(seed));
            play(&bandit, &offers, before, rng);
            bandit
                .observe(&[Observation::new(arm(1), 40_000.0, 1.0)])
                .unwrap();
            captured += share(&play(&bandit, &offers, 12_000, rng)[5000..], 1) / 20.0;
            assert!(
                bandit
                    .totals()
                    .arms
                    .iter()
                    .any(|arm| arm.arm == "1" && arm.total >= 40_000.0)
            );
        }
        // Taken at face value, the order keeps its arm ahead for 40,000 rounds. With no such order
        // the worse arm gets 5%, and the mean of these runs has a standard error of 5%.
        assert!(captured < 0.25, "{captured} after {before} rounds");
    }
}

#[test]
fn arms_whose_amounts_differ_in_spread_are_ranked_by_their_means() {
    // The second has the higher mean and the lower median, so a model of logarithms would fail.
    let (offers, bandit, rng) = (
        [(0.2, 50.0, 0.2), (0.2, 65.0, 1.2)],
        shop(2),
        &mut stream(2),
    );
    let event = |at: usize| Observation::new(arm(at % 2), sale(offers[at % 2], rng), 1.0);
    bandit
        .observe(&(0..60_000).map(event).collect::<Vec<_>>())
        .unwrap();
    for (estimate, (rate, mean, spread)) in
        bandit.predict(&offer(2), 0.95).unwrap().iter().zip(offers)
    {
        let error = (((spread * spread).exp() - rate) / rate / 30_000.0).sqrt();
        assert!(
            (estimate.value / (rate * mean) - 1.0).abs() < 4.0 * error,
            "{estimate:?}"
        );
        assert!(
            (estimate.rate - rate).abs() < 4.0 * (rate / 30_000.0).sqrt(),
            "{estimate:?}"
        );
    }
    assert!(bandit.probabilities(&offer(2)).unwrap()[1] > 0.95);
    assert_eq!(
        bandit.compare(&offer(2)).unwrap().winner.as_deref(),
        Some("1")
    );
}

#[test]
fn the_size_of_a_sale_follows_the_context_in_choices_comparisons_and_explanations() {
    let (bandit, rng) = (shop(3), &mut stream(3));
    let means = [[100.0, 20.0], [40.0, 50.0]];
    let event = |_| {
        let (chosen, is_member) = (rng.random_range(0..2), rng.random_bool(0.5));
        let amount = sale((0.1, means[chosen][usize::from(is_member)], 0.6), rng);
        Observation::new(arm(chosen), amount, 1.0)
            .context(one("member", is_member).with("idle", normal(rng)))
    };
    bandit
        .observe(&(0..40_000).map(event).collect::<Vec<_>>())
        .unwrap();
    let visitor = |is_member: bool| offer(2).context(one("member", is_member).with("idle", 0.0));
    for (request, best, value) in [
        (visitor(false), "0", 10.0),
        (visitor(true), "1", 5.0),
        (offer(2), "0", 6.0),
    ] {
        let test = bandit.compare(&request).unwrap();
        assert_eq!(test.winner.as_deref(), Some(best), "{test:?}");
        // An arm has 1,000 sales to each kind of visitor, for a standard error of 3.7%.
        let found = &test.arms[index(best)];
        assert!(
            (found.value / value - 1.0).abs() < 0.15 && (found.rate - 0.1).abs() < 0.012,
            "{found:?}"
        );
    }
    assert_eq!(bandit.choose(&visitor(true)).unwrap().arm(), "1");
    assert_eq!(
        bandit.explain(&visitor(true)).unwrap().contributions[0].feature,
        "member"
    );
}

#[test]
fn large_orders_that_keep_coming_are_not_cut() {
    let (bandit, rng) = (shop(8), &mut stream(8));
    let means = [[20.0, 5000.0], [20.0, 2000.0]];
    let event = |at: usize| {
        let is_firm = rng.random_bool(0.03);
        let amount = sale((0.2, means[at % 2][usize::from(is_firm)], 0.5), rng);
        Observation::new(arm(at % 2), amount, 1.0).context(one("firm", is_firm))
    };
    let events: Vec<_> = (0..40_000).map(event).collect();
    bandit.observe(&events).unwrap();
    let request = offer(2).context(one("firm", true));
    // An arm has 120 sales to firms, for a standard error of 10%.
    for (found, means) in bandit.predict(&request, 0.9).unwrap().iter().zip(means) {
        let error = found.value / (0.2 * means[1]) - 1.0;
        assert!(error.abs() < 0.35, "{found:?}");
    }
}

#[test]
fn counts_with_a_total_give_the_mean_amount_and_survive_a_file() {
    let bandit = shop(4);
    let counts = [(0, 400.0, 8000.0), (1, 100.0, 30_000.0)];
    bandit
        .observe(
            &counts.map(|(at, sales, total)| Observation::new(arm(at), sales, 1e4).total(total)),
        )
        .unwrap();
    let copy = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
    assert_eq!(
        (copy.totals().successes, copy.totals().total),
        (500.0, 38_000.0)
    );
    for (estimate, (_, _, total)) in copy.predict(&offer(2), 0.95).unwrap().iter().zip(counts) {
        assert!(
            (estimate.value_low..estimate.value_high).contains(&(total / 1e4)),
            "{estimate:?}"
        );
        assert!(
            estimate.value_high < 2.0 * estimate.value_low,
            "{estimate:?}"
        );
    }
}

#[test]
fn intervals_of_the_expected_amount_hold_under_heavy_tails() {
    let (offers, rng, mut covered) = ([(0.1, 50.0, 1.3), (0.05, 80.0, 1.3)], &mut stream(5), 0.0);
    for seed in 0..150 {
        let (bandit, event) = (shop(seed), |at: usize| {
            Observation::new(arm(at % 2), sale(offers[at % 2], rng), 1.0)
        });
        bandit
            .observe(&(0..8000).map(event).collect::<Vec<_>>())
            .unwrap();
        for (estimate, (rate, mean, _)) in
            bandit.predict(&offer(2), 0.9).unwrap().iter().zip(offers)
        {
            covered +=
                f64::from((estimate.value_low..estimate.value_high).contains(&(rate * mean)))
                    / 300.0;
        }
    }
    assert!(
        (covered - 0.9).abs() < 4.0 * (0.09f64 / 300.0).sqrt(),
        "{covered}"
    );
}

#[test]
fn a_bad_amount_is_refused_with_its_cause_and_changes_nothing() {
    let bandit = Bandit::builder()
        .outcome(Outcome::Amount)
        .reward_window(60.0)
        .build()
        .unwrap();
    let decision = bandit.choose(&offer(2).time(0.0)).unwrap();
    bandit.shown(&decision).unwrap();
    let before = bandit.to_bytes();
    for bad in [-1e101, f64::NAN, f64::INFINITY] {
        for error in [
            bandit.learn(&decision, bad).unwrap_err(),
            bandit.reward(decision.id(), bad, None).unwrap_err(),
            bandit
                .observe(&[Observation::new(arm(0), bad, 1.0)])
                .unwrap_err(),
            bandit
                .observe(&[Observation::new(arm(0), 2.0, 9.0).total(bad)])
                .unwrap_err(),
        ] {
            assert!(
                error.to_string().contains(&format!("is {bad:?}")),
                "{error}"
            );
        }
    }
    assert_eq!(bandit.to_bytes(), before);
    let error = Bandit::new().learn(&decision, 44.47).unwrap_err();
    assert!(error.to_string().contains("amount"), "{error}");
}

#[test]
fn a_wild_first_amount_spoils_no_estimate_whether_or_not_it_waits() {
    let offers = [(0.1, 60.0, 0.5), (0.1, 40.0, 0.5)];
    for (first, waits) in [1e-300, 1e-3, 5e4, 1e10, 1e90]
        .into_iter()
        .flat_map(|x| [(x, false), (x, true)])
    {
        let builder = Bandit::builder().outcome(Outcome::Amount).seed(6);
        let (bandit, rng) = (builder.reward_window(1e6).build().unwrap(), &mut stream(6));
        for at in 1..20_000 {
            let amount = if at == 1 {
                first
            } else {
                sale(offers[at % 2], rng)
            };
            let (shown, time) = (arm(at % 2), at as f64);
            match waits {
                true => show_with_reward(&bandit, &Request::new([shown]).time(time), amount),
                false => bandit.observe(&[Observation::new(shown, amount, 1.0).time(time)]),
            }
            .unwrap();
        }
        bandit.refresh().unwrap();
        let error = ((0.25f64.exp() - 0.1) / 1000.0).sqrt();
        for (found, (rate, mean, _)) in bandit.predict(&offer(2), 0.9).unwrap().iter().zip(offers) {
            let width = (found.value_high - found.value_low) / found.value / 3.29;
            assert!(
                (found.value / (rate * mean) - 1.0).abs() < 4.0 * error
                    && (0.6..1.6).contains(&(width / error)),
                "{first}, {waits}: {found:?}"
            );
        }
    }
}

#[test]
fn one_huge_order_does_not_end_a_test() {
    let (bandit, rng) = (shop(7), &mut stream(7));
    let offers = [(0.05, 60.0, 0.7), (0.05, 40.0, 0.7)];
    let event = |at: usize| Observation::new(arm(at % 2), sale(offers[at % 2], rng), 1.0);
    let mut events: Vec<_> = (0..10_000).map(event).collect();
    events.push(Observation::new(arm(1), 1e6, 1.0));
    bandit.observe(&events).unwrap();
    let test = bandit.compare(&offer(2)).unwrap();
    assert!(!test.can_stop, "{test:?}");
}

#[test]
fn rare_big_orders_that_recur_in_one_arm_are_learnt_with_their_doubt() {
    let (truth, mut covered) = (0.2 * (40.0 * 0.995 + 12_000.0 * 0.005), 0);
    for seed in 0..6 {
        let (bandit, rng, mut sum) = (shop(seed), &mut stream(seed), 0.0);
        let event = |at: usize| {
            let is_bulk = at % 3 == 2 && rng.random_bool(0.005);
            let offer = if at % 3 == 2 {
                (0.2, if is_bulk { 12_000.0 } else { 40.0 }, 0.5)
            } else {
                (0.25, 40.0, 0.5)
            };
            let amount = sale(offer, rng);
            sum += amount * f64::from(at % 3 == 2);
            Observation::new(arm(at % 3), amount, 1.0)
        };
        bandit
            .observe(&(0..60_000).map(event).collect::<Vec<_>>())
            .unwrap();
        let bandit = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
        let found = &bandit.predict(&offer(3), 0.95).unwrap()[2];
        // Cut at the cap, its value would be half of its plain mean.
        assert!(
            (found.value / (sum / 20_000.0) - 1.0).abs() < 0.15,
            "{found:?} for {sum}"
        );
        assert!(bandit.probabilities(&offer(3)).unwrap()[2] > 0.9);
        covered += usize::from((found.value_low..found.value_high).contains(&truth));
    }
    assert!(covered >= 4, "{covered}");
}

#[test]
fn an_arm_that_has_not_sold_is_tried_until_a_dear_one_would_have() {
    let chance_after = |views: f64| {
        let bandit = shop(9);
        let counts = [(0, 2000.0, 40_000.0), (1, 1500.0, 40_000.0)];
        let sold = counts
            .map(|(at, sales, views)| Observation::new(arm(at), sales, views).total(20.0 * sales));
        bandit.observe(&sold).unwrap();
        bandit
            .observe(&[Observation::new(arm(2), 0.0, views)])
            .unwrap();
        bandit.refresh().unwrap();
        bandit.probabilities(&offer(3)).unwrap()[2]
    };
    assert!(chance_after(1000.0) > 0.01);
    assert!(chance_after(20_000.0) < 0.001);
}

#[test]
fn a_test_does_not_end_before_a_rival_has_had_time_to_sell() {
    // The second arm may sell a twentieth as often, at forty times the price.
    let has_ended = |trials: f64| {
        let (bandit, cheap) = (
            shop(9),
            Observation::new(arm(0), 400.0, 2000.0).total(4000.0),
        );
        let unsold = Observation::new(arm(1), 0.0, trials);
        bandit.observe(&[cheap, unsold]).unwrap();
        bandit.compare(&offer(2)).unwrap().can_stop
    };
    assert_eq!([100.0, 2000.0].map(has_ended), [false, true]);
}
