//! Losses, goals, prices and limits.

use std::collections::VecDeque;

use pgts::serving::Snapshot;
use pgts::{BanditBuilder, Limit, Observation, Outcome, Reward};
use serde_json::json;

use super::*;

const DAY: f64 = 86_400.0;

fn shop(limit: Limit, seed: u64) -> BanditBuilder {
    let builder = Bandit::builder()
        .metric("revenue", Outcome::Amount)
        .metric("cost", Outcome::Amount);
    builder.goal("revenue", 1.0).limit("cost", limit).seed(seed)
}

/// The chance of an order. Arm 1 is a coupon of a tenth, which sways only the keen.
fn rate(arm: usize, is_keen: bool) -> f64 {
    0.2 + arm as f64 * if is_keen { 0.3 } else { 0.03 }
}

/// With a coupon for every keen visitor and no other, the mean cost is 0.5 × 0.5 × 5.
const KEEN_COST: f64 = 1.25;

fn visit(rng: &mut Stream) -> (Request, bool) {
    let is_keen = rng.random_bool(0.5);
    (offer(2).context(one("keen", is_keen)), is_keen)
}

/// The revenue and the cost.
fn order(arm: usize, is_keen: bool, rng: &mut Stream) -> (f64, f64) {
    let revenue = log_normal(50.0, 0.4, rng) * f64::from(rng.random_bool(rate(arm, is_keen)));
    (revenue, 0.1 * revenue * arm as f64)
}

/// Each round's arm, and the mean cost.
fn play(bandit: &Bandit, rounds: usize, currency: f64, rng: &mut Stream) -> (Vec<usize>, f64) {
    let mut spent = 0.0;
    let round = |_| {
        let (request, is_keen) = visit(rng);
        let decision = bandit.choose(&request).unwrap();
        let (revenue, cost) = order(index(decision.arm()), is_keen, rng);
        let reward = [("revenue", currency * revenue), ("cost", currency * cost)];
        bandit.learn_metrics(&decision, &reward.into()).unwrap();
        spent += cost / rounds as f64;
        index(decision.arm())
    };
    ((0..rounds).map(round).collect(), spent)
}

fn coupon_chance(bandit: &Bandit, is_keen: bool) -> f64 {
    bandit
        .probabilities(&offer(2).context(one("keen", is_keen)))
        .unwrap()[1]
}

fn configure(bandit: &Bandit, changes: serde_json::Value) -> Result<(), pgts::Error> {
    bandit.configure(changes.as_object().unwrap())
}

#[test]
fn a_limit_is_spent_where_it_gains_most_and_its_price_is_the_gain_at_the_margin() {
    let (bandit, rng) = (shop(Limit::Mean(0.6), 1).build().unwrap(), &mut stream(1));
    let (_, spent) = play(&bandit, 12_000, 1.0, rng);
    assert!((spent / 0.6 - 1.0).abs() < 0.03, "{spent}");
    assert!(coupon_chance(&bandit, false) < 0.05);
    let status = &bandit.diagnostics().limits[0];
    assert!(
        status.can_be_met && (status.spent / 12_000.0 - spent).abs() < 1e-9,
        "{status:?}"
    );
    // A keen visitor's coupon gains 0.3 × 50, and costs 0.5 × 5.
    assert!((status.price / 6.0 - 1.0).abs() < 0.2, "{status:?}");

    let (request, count) = (offer(2).context(one("keen", true)), 20_000);
    let stated = coupon_chance(&bandit, true);
    let served = (0..count)
        .filter(|_| bandit.choose(&request).unwrap().arm() == "1")
        .count();
    let error = (stated * (1.0 - stated) / count as f64).sqrt();
    assert!(
        (0.1..0.9).contains(&stated) && (served as f64 / count as f64 - stated).abs() < 4.0 * error
    );
}

#[test]
fn a_change_of_currency_changes_no_choice_under_a_limit() {
    let [dollars, yen, tiny] = [1.0, 151.37, 1e-9].map(|unit| {
        play(
            &shop(Limit::Mean(0.6 * unit), 2).build().unwrap(),
            1500,
            unit,
            &mut stream(2),
        )
        .0
    });
    for other in [yen, tiny] {
        assert_eq!(dollars.iter().zip(&other).position(|(a, b)| a != b), None);
    }
}

#[test]
fn a_limit_that_cannot_be_met_serves_what_comes_closest_and_says_so() {
    let builder = Bandit::builder()
        .metric("click", Outcome::Rate)
        .metric("complaint", Outcome::Rate);
    let bandit = builder
        .goal("click", 1.0)
        .limit("complaint", Limit::Mean(0.01))
        .seed(3)
        .build()
        .unwrap();
    let counts = [(0, 900.0, 300.0), (1, 500.0, 100.0), (2, 700.0, 200.0)];
    let event = |(at, clicks, complaints)| {
        Observation::new(arm(at), 0.0, 2000.0)
            .metric("click", clicks)
            .metric("complaint", complaints)
    };
    bandit.observe(&counts.map(event)).unwrap();
    assert!(bandit.probabilities(&offer(3)).unwrap()[1] > 0.97);
    assert!(!bandit.diagnostics().limits[0].can_be_met);

    configure(&bandit, json!({"limits": {"complaint": 0.5}})).unwrap();
    let status = &bandit.diagnostics().limits[0];
    assert!(status.can_be_met && status.price == 0.0, "{status:?}");
    assert!(bandit.probabilities(&offer(3)).unwrap()[0] > 0.97);

    // The fewest complaints with 35% of clicks. A mix of the others has as few, so either may be served.
    configure(
        &bandit,
        json!({"goal": {"complaint": -1}, "limits": {"click": {"at_least": 0.35}}}),
    )
    .unwrap();
    let chances = bandit.probabilities(&offer(3)).unwrap();
    let clicks: f64 = chances
        .iter()
        .zip(counts)
        .map(|(chance, of)| chance * of.1 / 2000.0)
        .sum();
    assert!((clicks - 0.35).abs() < 0.01, "{chances:?}");
}

#[test]
fn a_weekly_total_holds_with_costs_a_day_late_traffic_that_doubles_and_a_restart() {
    let total = 0.5 * KEEN_COST * 7.0 * 1500.0;
    let limit = Limit::Total {
        total,
        per: 7.0 * DAY,
        start: None,
    };
    let mut bandit = shop(limit, 4).reward_window(2.0 * DAY).build().unwrap();
    let (rng, mut due, mut spent) = (&mut stream(4), std::collections::VecDeque::new(), [0.0; 2]);
    let (first, mut age) = (1.8e9, 0.0);
    while age < 14.0 * DAY {
        let ((request, is_keen), now) = (visit(rng), first + age);
        let decision = bandit.choose(&request.time(now)).unwrap();
        bandit.shown(&decision).unwrap();
        let (revenue, cost) = order(index(decision.arm()), is_keen, rng);
        spent[(age / (7.0 * DAY)) as usize] += cost;
        due.extend((cost > 0.0).then(|| (now + DAY, decision.id().to_owned(), cost)));
        if revenue > 0.0 {
            bandit
                .reward_metrics(
                    decision.id(),
                    None,
                    &[("revenue", revenue)].into(),
                    Some(now),
                )
                .unwrap();
        }
        while let Some((time, id, cost)) = due.pop_front_if(|due| due.0 <= now) {
            bandit
                .reward_metrics(&id, None, &[("cost", cost)].into(), Some(time))
                .unwrap();
        }
        let step = DAY / if age < 10.0 * DAY { 1500.0 } else { 3000.0 };
        if (age..age + step).contains(&(9.0 * DAY)) {
            bandit = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
        }
        age += step;
    }
    // The last day's 200 costs are unknown until too late, and their sum varies by 1.2% of the total.
    assert!(
        spent.iter().all(|spent| (spent / total - 1.0).abs() < 0.05),
        "{spent:?} of {total}"
    );
}

#[test]
fn a_total_is_spent_on_traffic_that_comes_in_bursts() {
    let limit = Limit::Total {
        total: 200.0,
        per: 7.0 * DAY,
        start: None,
    };
    // Each week's bursts: when they start in days, how long they last, and their decisions.
    let office = |_| Vec::from_iter((0..5).map(|day| (f64::from(day), 1.0 / 3.0, 200)));
    let mailing = |week: usize| vec![([0.0, 0.2, 0.1][week], 0.04, [1000, 1000, 1500][week])];
    for bursts in [&office as &dyn Fn(usize) -> _, &mailing] {
        let (bandit, rng) = (shop(limit, 1).build().unwrap(), &mut stream(1));
        for week in 0..3 {
            let mut spent = 0.0;
            for (start, length, count) in bursts(week) {
                for at in 0..count {
                    let day = 7.0 * week as f64 + start + length * f64::from(at) / f64::from(count);
                    let decision = bandit.choose(&offer(2).time(1.8e9 + day * DAY)).unwrap();
                    let shown = index(decision.arm());
                    let reward = [
                        ("revenue", order(shown, true, rng).0),
                        ("cost", shown as f64),
                    ];
                    bandit.learn_metrics(&decision, &reward.into()).unwrap();
                    spent += shown as f64;
                }
            }
            // The first week has none to go by.
            assert!(
                spent <= 206.0 && (week == 0 || spent >= 180.0),
                "{week}: {spent}"
            );
            assert!(bandit.diagnostics().limits[0].can_be_met);
        }
    }
}

#[test]
fn the_only_arm_that_keeps_a_limit_is_not_starved_by_bad_luck() {
    let rate_of_leaving = |seed: u64| {
        let builder = Bandit::builder()
            .metric("click", Outcome::Rate)
            .metric("left", Outcome::Rate);
        let builder = builder.goal("click", 1.0).limit("left", Limit::Mean(0.02));
        let (bandit, rng) = (builder.seed(seed).build().unwrap(), &mut stream(seed));
        // The safe arm's first visitor leaves.
        let unlucky = Observation::new(arm(0), 0.0, 1.0).metric("left", 1.0);
        bandit.observe(&[unlucky]).unwrap();
        let round = |_| {
            let decision = bandit.choose(&offer(2)).unwrap();
            let rates = [[0.1, 0.01], [0.2, 0.1]][index(decision.arm())];
            let [click, left] = rates.map(|rate| f64::from(rng.random_bool(rate)));
            let reward = [("click", click), ("left", left)];
            bandit.learn_metrics(&decision, &reward.into()).unwrap();
            left / 3000.0
        };
        (0..3000).map(round).sum::<f64>()
    };
    // Three standard errors of a rate of 2% over 3,000 are 0.77 points.
    let rates: Vec<f64> = (0..20).map(rate_of_leaving).collect();
    assert!(rates.iter().all(|&rate| rate < 0.0277), "{rates:?}");
}

#[test]
fn a_bandit_with_limits_resumes_exactly_and_its_pool_decides_alike_elsewhere() {
    let (bandit, rng) = (shop(Limit::Mean(0.6), 5).build().unwrap(), &mut stream(5));
    play(&bandit, 1000, 1.0, rng);
    let (copy, before) = (
        Bandit::resume_from_bytes(&bandit.to_bytes()).unwrap(),
        Snapshot::of(&bandit),
    );
    let mut held = Snapshot::assemble(None, &before.public_blocks_since(None)).unwrap();
    assert_eq!(
        play(&bandit, 70, 1.0, &mut stream(6)),
        play(&copy, 70, 1.0, &mut stream(6))
    );
    held = Snapshot::assemble(
        Some(&held),
        &Snapshot::of(&bandit).blocks_since(Some(&before)),
    )
    .unwrap();
    let request = offer(2).context(one("keen", true));
    assert_eq!(
        held.choose(&request).unwrap().probabilities(),
        bandit.probabilities(&request).unwrap()
    );
    assert_eq!(
        play(&bandit, 500, 1.0, &mut stream(7)),
        play(&copy, 500, 1.0, &mut stream(7))
    );
}

#[test]
fn losses_and_prices_both_stop_a_promotion_that_loses_money() {
    let events = |price: f64| {
        let rng = &mut stream(8);
        let event = |at: usize| {
            let sale = 10.0 * f64::from(rng.random_bool([0.05, 0.1][at % 2]));
            Observation::new(arm(at % 2), sale - price * (at % 2) as f64, 1.0)
        };
        (0..20_000).map(event).collect::<Vec<_>>()
    };
    let [signed, gross] = [0.8, 0.0].map(|price| {
        let bandit = Bandit::builder()
            .outcome(Outcome::Amount)
            .seed(8)
            .build()
            .unwrap();
        bandit.observe(&events(price)).unwrap();
        Bandit::from_bytes(&bandit.to_bytes()).unwrap()
    });
    assert!(signed.probabilities(&offer(2)).unwrap()[0] > 0.97);
    let (found, total) = (
        &signed.predict(&offer(2), 0.9).unwrap()[1],
        signed.totals().arms[1].total,
    );
    // The plain mean has a standard error of 0.03.
    assert!(
        (found.value - total / 1e4).abs() < 0.03 && (found.value - 0.2).abs() < 0.12,
        "{found:?}"
    );
    for (price, best) in [(0.2, 1), (0.8, 0)] {
        let request = Request::new([arm(0), arm(1).with_price(price)]);
        assert!(gross.probabilities(&request).unwrap()[best] > 0.97);
    }
}

#[test]
fn one_late_refund_is_weighed_against_all_the_trials_before_it() {
    let (bandit, rng) = (
        Bandit::builder()
            .outcome(Outcome::Amount)
            .max_rows(500)
            .seed(9)
            .build()
            .unwrap(),
        &mut stream(9),
    );
    let event = |at: usize| {
        let amount = 50.0 * f64::from(rng.random_bool([0.1, 0.05][at % 2]));
        Observation::new(arm(at % 2), amount, 1.0).context(one("x", normal(rng)))
    };
    bandit
        .observe(&(0..8000).map(event).collect::<Vec<_>>())
        .unwrap();
    let request = offer(2).context(one("x", 0.0));
    let before = bandit.predict(&request, 0.9).unwrap()[0].value;
    bandit
        .observe(&[Observation::new(arm(0), -50.0, 1.0).context(one("x", 0.0))])
        .unwrap();
    let after = bandit.predict(&request, 0.9).unwrap()[0].value;
    assert!(
        bandit.diagnostics().folded && (after / before - 1.0).abs() < 0.05,
        "{before} to {after}"
    );
}

#[test]
fn the_weights_change_with_no_retraining_and_a_metric_can_be_added() {
    let (bandit, rng) = (shop(Limit::Mean(9.0), 10).build().unwrap(), &mut stream(10));
    play(&bandit, 3000, 1.0, rng);
    assert!(coupon_chance(&bandit, true) > 0.95);
    configure(&bandit, json!({"goal": {"revenue": 1, "cost": -12}})).unwrap();
    assert!(coupon_chance(&bandit, true) < 0.05);
    let metrics = json!({"revenue": "amount", "cost": "amount", "refund": "rate"});
    configure(&bandit, json!({"metrics": metrics, "goal": "cost"})).unwrap();
    let copy = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
    assert!(coupon_chance(&copy, false) > 0.95);
    assert_eq!(
        copy.totals().metrics["revenue"],
        copy.of_metric("revenue").unwrap().totals().total
    );
}

#[test]
fn a_bad_metric_goal_or_limit_is_refused_with_its_cause_and_changes_nothing() {
    let bandit = shop(Limit::Mean(0.6), 11).build().unwrap();
    play(&bandit, 50, 1.0, &mut stream(11));
    let (decision, before) = (bandit.choose(&offer(2)).unwrap(), bandit.to_bytes());
    let rewards: [(Reward, _); 4] = [
        (
            [("revenue", 1.0), ("cots", 1.0)].into(),
            "no metric \"cots\"; the metrics are cost, revenue",
        ),
        (
            [("revenue", 1.0), ("cost", f64::NAN)].into(),
            "\"cost\" is NaN",
        ),
        ([("cost", 1.0), ("cost", 2.0)].into(), "twice"),
        (37.5.into(), "must name its metric"),
    ];
    for (reward, cause) in rewards {
        let event = Observation::new(arm(0), 0.0, 1.0).rewarded(&reward);
        for error in [
            bandit.learn_metrics(&decision, &reward),
            bandit.observe(&[event]),
        ] {
            assert!(
                error.as_ref().unwrap_err().to_string().contains(cause),
                "{error:?}"
            );
        }
    }
    for (changes, cause) in [
        (
            json!({"goal": "profit"}),
            "goal: there is no metric \"profit\"",
        ),
        (json!({"goal": {"cost": 0}}), "the goal must name a metric"),
        (
            json!({"limits": {"spend": 1}}),
            "limits: there is no metric",
        ),
        (
            json!({"limits": {"cost": {"total": 5}}}),
            "a total with its period",
        ),
        (
            json!({"metrics": {"cost": "rate", "revenue": "amount"}}),
            "cannot change",
        ),
        (
            json!({"metrics": {"x": "rate"}, "goal": "x", "limits": null}),
            "would be lost",
        ),
    ] {
        let error = configure(&bandit, changes).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(bandit.to_bytes(), before);
}

#[test]
fn partitions_teach_each_metric_and_the_losses_that_the_sample_lacked() {
    let rng = &mut stream(12);
    let event = |at: usize| {
        let (revenue, cost) = order(at % 2, true, rng);
        let refund = 200.0 * f64::from(at >= 2000 && at % 20 == 1);
        Observation::new(arm(at % 2), 0.0, 1.0)
            .metric("revenue", revenue - refund)
            .metric("cost", cost)
    };
    let events: Vec<_> = (0..12_000).map(event).collect();
    let [mut bandit, whole] = [2000, 12_000].map(|count| {
        let bandit = shop(Limit::Mean(9.0), 12).build().unwrap();
        bandit.observe(&events[..count]).unwrap();
        bandit
    });
    for _ in 0..6 {
        let [mut sum, more] =
            [&events[..5000], &events[5000..]].map(|part| bandit.summarise(part).unwrap());
        sum.merge(&pgts::serving::LogSummary::from_bytes(&more.to_bytes()).unwrap())
            .unwrap();
        bandit = bandit.with_summary(&sum).unwrap();
    }
    for metric in ["revenue", "cost"] {
        let [found, expected] = [&bandit, &whole].map(|of| {
            of.of_metric(metric)
                .unwrap()
                .predict(&offer(2), 0.95)
                .unwrap()
                .remove(1)
        });
        assert!(
            (expected.value_low..expected.value_high).contains(&found.value),
            "{found:?} for {expected:?}"
        );
        assert!(
            (bandit.totals().metrics[metric] / whole.totals().metrics[metric] - 1.0).abs() < 1e-9
        );
    }
}

#[test]
fn the_fading_floor_tries_a_dear_arm_within_its_share_of_the_budget() {
    let floor_under = |limit: f64| {
        let builder = Bandit::builder()
            .metric("click", Outcome::Rate)
            .metric("cost", Outcome::Rate);
        let bandit = builder
            .goal("click", 1.0)
            .limit("cost", Limit::Mean(limit))
            .seed(13)
            .build()
            .unwrap();
        let counts = [
            (0, 1e5, 0.3, 0.0),
            (1, 1e5, 0.31, 0.2),
            (2, 1000.0, 0.3, 0.9),
        ];
        let event = |(at, views, click, cost): (_, f64, f64, f64)| {
            Observation::new(arm(at), 0.0, views)
                .metric("click", click * views)
                .metric("cost", cost * views)
        };
        bandit.observe(&counts.map(event)).unwrap();
        assert!(bandit.diagnostics().limits[0].price > 0.0);
        bandit.probabilities(&offer(3)).unwrap()[2]
    };
    // At the price of about 0.05, the third arm is some three standard deviations behind.
    assert!(floor_under(0.1) > 0.0);
    assert!(floor_under(0.002) * 0.9 <= 0.04 * 0.002);
}

#[test]
fn a_layout_keeps_a_limit() {
    let (bandit, rng) = (shop(Limit::Mean(0.6), 14).build().unwrap(), &mut stream(14));
    let options = || Vec::from_iter((0..2).map(arm));
    let layout = pgts::Layout::new([("coupon", options()), ("image", options())]).unwrap();
    let mut spent = 0.0;
    for _ in 0..5000 {
        let is_keen = rng.random_bool(0.5);
        let decision = bandit
            .choose(&Request::from(&layout).context(one("keen", is_keen)))
            .unwrap();
        let (revenue, cost) = order(decision.arm().contains("coupon=1").into(), is_keen, rng);
        bandit
            .learn_metrics(&decision, &[("revenue", revenue), ("cost", cost)].into())
            .unwrap();
        spent += cost / 5000.0;
    }
    // With no limit it would spend three times as much.
    assert!((spent / 0.6 - 1.0).abs() < 0.06, "{spent}");
}

/// What each day of 2,000 decisions spends. `cost` gives a coupon's, by the day and the revenue.
/// The decisions that have been made are learnt whenever `is_due` says so of their number.
fn daily_spending(
    limit: Limit,
    seed: u64,
    cost: impl Fn(f64, f64) -> f64,
    is_due: impl Fn(usize, usize) -> bool,
) -> [f64; 6] {
    let (bandit, rng) = (shop(limit, seed).build().unwrap(), &mut stream(seed));
    let (mut spent, mut unlearnt) = ([0.0; 6], VecDeque::new());
    for round in 0..6 * 2000 {
        let ((request, is_keen), day) = (visit(rng), round as f64 / 2000.0);
        let decision = bandit.choose(&request.time(1.8e9 + day * DAY)).unwrap();
        let shown = index(decision.arm());
        let revenue = order(shown, is_keen, rng).0;
        let cost = shown as f64 * cost(day, revenue);
        spent[day as usize] += cost;
        unlearnt.push_back((decision, [("revenue", revenue), ("cost", cost)]));
        while is_due(round + 1, unlearnt.len())
            && let Some((decision, reward)) = unlearnt.pop_front()
        {
            bandit.learn_metrics(&decision, &reward.into()).unwrap();
        }
    }
    spent
}

const DAILY: Limit = Limit::Total {
    total: 1000.0,
    per: DAY,
    start: None,
};

#[test]
fn a_limit_holds_when_decisions_are_learnt_once_a_night_or_a_day_late() {
    type Schedule = fn(usize, usize) -> bool;
    let (nightly, late): (Schedule, Schedule) = (|made, _| made % 2000 == 0, |_, left| left > 2000);
    for (limit, is_due) in [(DAILY, nightly), (DAILY, late), (Limit::Mean(0.5), nightly)] {
        for seed in 0..3 {
            let spent = daily_spending(limit, seed, |_, revenue| 0.1 * revenue, is_due);
            // A day's 200 costs give a standard error of 75, and the model's error is as large.
            // The first day is blind, and a mean makes up for it.
            let is_near = |spent: &f64| (spent - 1000.0).abs() < 4.0 * 110.0;
            assert!(spent[4..].iter().all(is_near), "{limit:?}: {spent:?}");
        }
    }
}

#[test]
fn a_cost_that_was_0_for_days_keeps_its_limit_once_it_begins() {
    for (seed, share, postage) in [(0, 0.3, 0.0), (1, 0.3, 0.0), (2, 0.0, 5.0), (3, 0.0, 5.0)] {
        let cost = |day, revenue| (postage + share * revenue) * f64::from(day > 4.5);
        let spent = daily_spending(DAILY, seed, cost, |_, _| true);
        // Without a limit that half day would cost 5,000.
        assert!((600.0..1100.0).contains(&spent[4]), "{seed}: {spent:?}");
    }
}

#[test]
fn a_floor_is_made_up_after_an_outage() {
    for seed in 0..3 {
        let builder = Bandit::builder()
            .metric("quality", Outcome::Rate)
            .metric("cost", Outcome::Amount);
        let builder = builder
            .goal("cost", -1.0)
            .limit("quality", Limit::Least { at_least: 0.9 });
        let (bandit, rng) = (builder.seed(seed).build().unwrap(), &mut stream(seed));
        let round = |round| {
            let is_hard = rng.random_bool(0.3);
            let decision = bandit
                .choose(&offer(2).context(one("hard", is_hard)))
                .unwrap();
            let shown = index(decision.arm());
            let rate = [[0.93, 0.5], [0.97, 0.97]][shown][usize::from(is_hard)];
            let quality = f64::from(rng.random_bool(rate) && !(6000..6500).contains(&round));
            let reward = [
                ("quality", quality),
                ("cost", log_normal([1.0, 10.0][shown], 0.3, rng)),
            ];
            bandit.learn_metrics(&decision, &reward.into()).unwrap();
            quality / 24_000.0
        };
        // The outage takes 0.019 off the mean, and its standard error is 0.002.
        let mean: f64 = (0..24_000).map(round).sum();
        assert!(mean > 0.894, "{seed}: {mean}");
    }
}

#[test]
fn a_daily_total_holds_when_a_copy_serves_or_rewards_are_reported_once_a_night() {
    for (seed, has_window) in (0..4).zip([false, true, false, true]) {
        let builder = (has_window.then_some(2.0 * DAY).into_iter())
            .fold(shop(DAILY, seed), BanditBuilder::reward_window);
        let (bandit, rng) = (builder.build().unwrap(), &mut stream(seed));
        for day in 0..6 {
            let copy = Bandit::resume_from_bytes(&bandit.to_bytes()).unwrap();
            copy.reseed(Some(100 * seed + day));
            let decide = |at| {
                let (request, is_keen) = visit(rng);
                let request = request.time(1.8e9 + (day as f64 + f64::from(at) / 2000.0) * DAY);
                let decision = [&copy, &bandit][usize::from(has_window)]
                    .choose(&request)
                    .unwrap();
                has_window.then(|| bandit.shown(&decision).unwrap());
                (order(index(decision.arm()), is_keen, rng), decision)
            };
            let mut spent = 0.0;
            for ((revenue, cost), decision) in Vec::from_iter((0..2000).map(decide)) {
                let reward = [("revenue", revenue), ("cost", cost)].into();
                if !has_window {
                    bandit.learn_metrics(&decision, &reward).unwrap();
                } else if revenue > 0.0 {
                    bandit
                        .reward_metrics(decision.id(), None, &reward, decision.time())
                        .unwrap();
                }
                spent += cost;
            }
            assert!(
                day < 3 || (spent - 1000.0).abs() < 4.0 * 110.0,
                "{seed}, day {day}: {spent}"
            );
        }
    }
}
