use prost::Message;
use rand::RngExt;

use super::*;
use crate::learn::Observation;
use crate::random::{Stream, normal, stream};
use crate::schema::{Arm, Features};
use crate::settings::{Outcome, Settings};

const HOUR: f64 = 3600.0;
const WEEK: f64 = 168.0 * HOUR;

fn settings() -> Settings {
    let mut settings = Settings::default();
    settings.reward_window = Some(WEEK);
    settings
}

fn log_normal(median: f64, rng: &mut Stream) -> f64 {
    median * (1.5 * normal(rng)).exp()
}

fn share_by(age: f64, median: f64) -> f64 {
    0.5 * libm::erfc(-(age / median).ln() / 1.5 / std::f64::consts::SQRT_2)
}

fn show(store: &mut Store, id: usize, time: f64, event: &Observation, reward: Option<(f64, f64)>) {
    store.open(&id.to_string(), time, std::slice::from_ref(event), WEEK);
    // Set in place, since a reward from the future would move the clock.
    if let Some(((reward, delay), waiting)) = reward.zip(store.queue.back_mut()) {
        (waiting.reward, waiting.delay) = (reward, delay as f32);
    }
}

fn plain(arm: &str) -> Observation {
    Observation::new(Arm::new(arm), 0.0, 1.0)
}

fn sums<'a>(events: impl IntoIterator<Item = &'a Observation>) -> (f64, f64) {
    let counts = events.into_iter().map(|event| event.counts);
    counts.fold((0.0, 0.0), |sum, counts| {
        (sum.0 + counts.successes, sum.1 + counts.trials)
    })
}

#[test]
fn the_curve_allows_for_young_decisions_while_rewards_grow() {
    let (rng, median, now) = (&mut stream(1, 0), 24.0 * HOUR, 2.0 * WEEK);
    let (mut arrivals, mut naive) = (Arrivals::new(WEEK), Arrivals::new(WEEK));
    for _ in 0..40_000 {
        let (age, delay) = (
            now * (1.0 - rng.random::<f64>().sqrt()),
            log_normal(median, rng),
        );
        if delay <= age.min(WEEK) {
            arrivals.add(delay, age);
            naive.add(delay, WEEK);
        }
    }
    let (delays, naive) = (arrivals.delays(), naive.delays());
    for age in [6.0 * HOUR, median, 3.0 * median] {
        let truth = share_by(age, median) / share_by(WEEK, median);
        // Only a quarter of the decisions are old enough to show every delay.
        let error = (truth * (1.0 - truth) / 9000.0).sqrt();
        assert!((delays.share(age) - truth).abs() < 4.0 * error, "{age}");
        assert!(naive.share(age) - truth > 4.0 * error, "{age}");
    }
    let (missed, truth) = (delays.missed.unwrap(), 1.0 - share_by(WEEK, median));
    assert!((0.5..2.0).contains(&(missed / truth)), "{missed} {truth}");
}

#[test]
fn what_is_missed_is_unknown_at_first_and_then_at_least_what_came_late() {
    let mut arrivals = Arrivals::new(WEEK);
    (0..300).for_each(|_| arrivals.add(60.0, HOUR));
    assert_eq!(arrivals.delays().missed, None);
    (0..600).for_each(|_| arrivals.add(60.0, WEEK));
    assert_eq!(arrivals.delays().missed, Some(0.0));
    arrivals.add_late(100.0);
    assert_eq!(arrivals.delays().missed, Some(0.1));
}

/// A store after `weeks` of steady traffic, with the rewards that have come by then.
fn running(rate: f64, count: usize, weeks: f64, rng: &mut Stream) -> Store {
    let (mut store, event) = (Store::default(), plain("a"));
    for id in 0..count {
        let time = weeks * WEEK * id as f64 / count as f64;
        let delay = log_normal(24.0 * HOUR, rng).min(WEEK);
        let has_come = rng.random_bool(rate) && time + delay <= weeks * WEEK;
        show(
            &mut store,
            id,
            time,
            &event,
            has_come.then_some((1.0, delay)),
        );
    }
    store
}

#[test]
fn waiting_decisions_alone_give_the_rate_without_bias() {
    for (rate, count) in [(0.01, 400_000), (0.4, 40_000)] {
        let mut store = running(rate, count, 2.0, &mut stream(2, 0));
        let [_, waiting] = store.take_events(&settings(), usize::MAX);
        let (successes, trials) = sums(&waiting);
        // The curve is estimated too, which about doubles the variance.
        let error = (2.0 * rate / trials).sqrt();
        assert!(
            (successes / trials - rate).abs() < 4.0 * error,
            "{rate}: {}",
            successes / trials
        );
        assert!(
            rate - successes / store.len() as f64 > 4.0 * error,
            "whole trials must fail"
        );
    }
}

#[test]
fn past_the_bound_the_oldest_close_early_and_the_rate_stays_right() {
    let mut store = running(0.4, 40_000, 2.0, &mut stream(3, 0));
    store.take_events(&settings(), usize::MAX);
    let [early, _] = store.take_events(&settings(), 100_000);
    assert!((500..1100).contains(&store.len()), "{}", store.len());
    early
        .iter()
        .for_each(|event| event.check(Outcome::Rate).unwrap());
    let (successes, trials) = sums(&early);
    assert!((successes / trials - 0.4).abs() < 4.0 * (0.8 / trials).sqrt());
    assert_eq!(
        store.reward("39999", None, 1.0, None, WEEK).unwrap(),
        Receipt::Accepted
    );
}

#[test]
fn a_wrong_time_closes_nothing_and_a_real_pause_closes_all() {
    for wrong_at in [0, 2, 50] {
        let (mut store, event) = (Store::default(), plain("a"));
        for id in 0..100 {
            let time = if id == wrong_at {
                52.0 * WEEK
            } else {
                id as f64
            };
            show(&mut store, id, time, &event, None);
            assert!(store.take_events(&settings(), usize::MAX)[0].is_empty());
        }
        assert_eq!(
            store
                .reward("7", None, 1.0, Some(52.0 * WEEK), WEEK)
                .unwrap(),
            Receipt::Late
        );
        assert_eq!(
            store.reward("7", None, 1.0, Some(HOUR), WEEK).unwrap(),
            Receipt::Accepted
        );
        (100..104).for_each(|id| show(&mut store, id, 3.0 * WEEK, &event, None));
        assert_eq!(
            sums(&store.take_events(&settings(), usize::MAX)[0]),
            (1.0, 99.0)
        );
        for id in [wrong_at, 103] {
            assert_eq!(
                store
                    .reward(&id.to_string(), None, 1.0, None, WEEK)
                    .unwrap(),
                Receipt::Accepted
            );
        }
    }
}

#[test]
fn the_clock_comes_back_after_a_run_of_wrong_times() {
    let (mut store, event) = (Store::default(), plain("a"));
    for id in 0..100 {
        show(
            &mut store,
            id,
            if id < 10 { 52.0 * WEEK } else { id as f64 },
            &event,
            None,
        );
        store.take_events(&settings(), usize::MAX);
    }
    assert_eq!(
        store.reward("30", None, 1.0, Some(HOUR), WEEK).unwrap(),
        Receipt::Accepted
    );
}

#[test]
fn thinning_keeps_every_reward_each_arms_sums_and_the_contexts_mean() {
    let rng = &mut stream(4, 0);
    let event = |at: usize| {
        let arm = Arm::new(if at.is_multiple_of(500) {
            "rare"
        } else {
            "common"
        });
        let context = Features::new().with("x", (at % 2) as f64 + rng.random::<f64>() / 1000.0);
        Observation::new(arm, f64::from(at.is_multiple_of(101)), 1.0)
            .context(context)
            .time(0.0)
    };
    let open: Vec<_> = (0..50_000).map(event).collect();
    let mut few = settings();
    few.max_rows = 5000;
    let delays = Delays::default();
    let waiting = |limit: usize| {
        let mut rows = WaitingRows::new(few, &delays, 0.0, limit).unwrap();
        open.iter()
            .for_each(|event| rows.add(event.clone()).unwrap());
        rows
    };
    assert!(waiting(100_000).overflows());
    // The events take several times this limit, so they are thinned again and again.
    let (rows, bytes) = waiting(4 << 20).finish();
    assert!(rows.len() < 6000 && bytes < 4 << 20);
    for arm in ["rare", "common"] {
        let is_it = |event: &&Observation| event.arm.id() == arm;
        assert_eq!(
            sums(rows.iter().filter(is_it)),
            sums(open.iter().filter(is_it))
        );
    }
    assert_eq!(
        rows.iter().filter(|row| row.arm.id() == "rare").count(),
        100
    );
    let is_odd = |row: &&Observation| matches!(row.context.get("x"), Some(crate::Value::Number(x)) if *x > 0.5);
    let odd = sums(rows.iter().filter(is_odd)).1 / 50_000.0;
    assert!((odd - 0.5).abs() < 4.0 * 0.5 / 5000f64.sqrt(), "{odd}");
}

#[test]
fn a_store_comes_back_whole_from_its_bytes_and_damage_never_panics() {
    let (mut store, mut settings) = (Store::default(), settings());
    settings.outcome = Outcome::Amount;
    for id in 0..12 {
        let context = Features::new()
            .with("tags", ["x", "y"])
            .with("v", [id as f64 / 7.0, 1.0])
            .with("new", true);
        let mut slots = [plain("a").context(context), plain("b").slot(1)];
        slots.iter_mut().for_each(|slot| slot.is_served = true);
        store.open(&id.to_string(), id as f64 * WEEK / 4.0, &slots, WEEK);
        store
            .reward(&id.to_string(), Some("b"), 9.5, None, WEEK)
            .unwrap();
    }
    store.take_events(&settings, usize::MAX);
    let read = |bytes: &[u8], outcome| Store::from_form(Message::decode(bytes).ok()?, outcome).ok();
    let bytes = store.store().encode_to_vec();
    let mut copy = read(&bytes, Outcome::Amount).unwrap();
    assert_eq!(copy.store().encode_to_vec(), bytes);
    let [original, copied] = [&mut store, &mut copy].map(|store| {
        let receipts =
            [None, Some("b")].map(|arm| store.reward("11", arm, 2.0, None, WEEK).unwrap());
        assert_eq!(receipts, [Receipt::Accepted, Receipt::Duplicate]);
        format!("{:?}", store.take_events(&settings, usize::MAX))
    });
    assert_eq!(original, copied);
    assert!(read(&bytes, Outcome::Rate).is_none());
    for (at, bit) in (0..bytes.len()).flat_map(|at| [(at, 1), (at, 128)]) {
        let mut damaged = bytes.clone();
        damaged[at] ^= bit;
        if let Some(mut store) = read(&damaged, Outcome::Amount) {
            store.take_events(&settings, 1000);
        }
    }
}
