//! Worlds that move: tides, drifting arms and tastes, outages and ageing.

use pgts::{BanditBuilder, Model, Motion, Observation, Outcome};
use rand::seq::SliceRandom;

use super::*;

const DAY: f64 = 86_400.0;

fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0) / count).sqrt())
}

/// An Ornstein-Uhlenbeck path, which forgets its past over `memory` trials.
struct Wave {
    value: f64,
    spread: f64,
    memory: f64,
}

impl Wave {
    fn new(spread: f64, memory: f64, rng: &mut Stream) -> Self {
        let value = spread * normal(rng);
        Self {
            value,
            spread,
            memory,
        }
    }

    fn advance(&mut self, trials: f64, rng: &mut Stream) {
        let kept = (-trials / self.memory).exp();
        self.value = kept * self.value + self.spread * (1.0 - kept * kept).sqrt() * normal(rng);
    }

    /// As [`Motion`] gives it.
    fn typical_change(&self) -> f64 {
        self.spread * (-2.0 * (-10_000.0 / self.memory).exp_m1()).sqrt()
    }
}

/// Four arms near 15%, with a tide and a drift of these spreads, all shown alike.
struct World {
    tide: Wave,
    arms: Vec<Wave>,
    rng: Stream,
}

impl World {
    const BLOCK: usize = 25;

    fn new(tide: f64, drift: f64, seed: u64) -> Self {
        let mut rng = stream(seed);
        Self {
            tide: Wave::new(tide, 10_000.0, &mut rng),
            arms: (0..4)
                .map(|_| Wave::new(drift, 40_000.0, &mut rng))
                .collect(),
            rng,
        }
    }

    fn rate(&self, at: usize) -> f64 {
        sigmoid(-2.0 + 0.15 * at as f64 + self.tide.value + self.arms[at].value)
    }

    /// Each arm's counts in the next hundred trials.
    fn next(&mut self, time: f64) -> Vec<Observation> {
        for wave in self.arms.iter_mut().chain([&mut self.tide]) {
            wave.advance(4.0 * Self::BLOCK as f64, &mut self.rng);
        }
        let counts = |at: usize| {
            let rate = self.rate(at);
            let clicks = (0..Self::BLOCK).filter(|_| self.rng.random_bool(rate));
            Observation::new(arm(at), clicks.count() as f64, Self::BLOCK as f64).time(time)
        };
        (0..4).map(counts).collect()
    }

    fn teach(&mut self, bandit: &Bandit, times: impl Iterator<Item = f64>) {
        times.for_each(|time| bandit.observe(&self.next(time)).unwrap());
    }
}

fn minutes(count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(|at| 1.7e9 + 60.0 * at as f64)
}

#[test]
fn known_rates_of_change_are_recovered() {
    let ratios = |seed| {
        let (mut world, bandit) = (World::new(0.4, 0.4, seed), seeded(seed).build().unwrap());
        world.teach(&bandit, minutes(4000));
        let motion = bandit.diagnostics().motion;
        let of_tide = motion.tide / world.tide.typical_change();
        (
            of_tide.ln(),
            (motion.arms / world.arms[0].typical_change()).ln(),
        )
    };
    let (tides, drifts): (Vec<f64>, Vec<f64>) = (0..8).map(ratios).unzip();
    for logs in [tides, drifts] {
        // Rungs are a factor of two apart, so the nearest may be off by the root of that.
        let (mean, error) = mean_and_error(&logs);
        assert!(mean.abs() < 0.5 * 2f64.ln() + 3.0 * error, "{logs:?}");
    }
}

#[test]
fn a_still_world_is_seldom_said_to_move() {
    let moves = |&seed: &u64| {
        let bandit = seeded(seed).build().unwrap();
        World::new(0.0, 0.0, seed).teach(&bandit, minutes(1000));
        bandit.diagnostics().motion != Motion::default()
    };
    let count = (0..30).filter(moves).count();
    assert!(count <= 3, "{count} of 30");
}

#[test]
fn intervals_cover_the_present_rate_of_a_moving_world() {
    let coverage = |model: Model| {
        let run = |seed| {
            let bandit = seeded(seed).model(model).build().unwrap();
            let (mut world, mut covered) = (World::new(0.4, 0.4, seed), 0.0);
            for (at, time) in minutes(2000).enumerate() {
                bandit.observe(&world.next(time)).unwrap();
                if at >= 1000 && at % 20 == 0 {
                    let found = bandit.predict(&offer(4), 0.9).unwrap();
                    let holds =
                        |&at: &usize| (found[at].low..found[at].high).contains(&world.rate(at));
                    covered += (0..4).filter(holds).count() as f64 / 200.0;
                }
            }
            covered
        };
        mean_and_error(&(0..8).map(run).collect::<Vec<_>>())
    };
    // The filter drops the correlation of the tide and the levels, so it may cover a little more.
    let (covered, error) = coverage(Model::Auto);
    assert!(
        covered > 0.9 - 3.0 * error && covered < 0.97,
        "{covered} ± {error}"
    );
    assert!(coverage(Model::Linear).0 < 0.3);
}

#[test]
fn a_pause_of_a_month_and_one_wrong_date_do_no_harm() {
    let learn = |spoil: &dyn Fn(usize, f64) -> f64| {
        let (mut world, bandit) = (World::new(0.4, 0.4, 1), seeded(1).build().unwrap());
        for (at, time) in minutes(1500).enumerate() {
            let mut counts = world.next(time + spoil(at, 0.0));
            counts[1] = counts[1].clone().time(time + spoil(at, 1.0));
            bandit.observe(&counts).unwrap();
        }
        bandit.predict(&offer(4), 0.9).unwrap()
    };
    let clean = learn(&|_, _| 0.0);
    let pause = learn(&|at, _| 30.0 * DAY * f64::from(at >= 1400));
    let wrong = [-1.7e9, 0.5 * DAY, 3650.0 * DAY]
        .map(|error| learn(&|at, is_odd| is_odd * error * f64::from(at == 700)));
    for spoilt in wrong.iter().chain([&pause]) {
        for (found, clean) in spoilt.iter().zip(&clean) {
            // Each rate is the mean of 64 draws.
            let error = (clean.high - clean.low) / 3.29 * (2.0 / 64.0f64).sqrt();
            assert!(
                (found.rate - clean.rate).abs() < 4.0 * error,
                "{found:?} {clean:?}"
            );
        }
    }
}

#[test]
fn the_order_of_events_with_no_times_means_nothing() {
    let rng = &mut stream(2);
    let event = |at: usize| (at % 3, rng.random_bool(0.05 + 0.02 * (at % 3) as f64));
    let mut events: Vec<(usize, bool)> = (0..30_000).map(event).collect();
    let learn = |events: &[(usize, bool)]| {
        let bandit = seeded(1).build().unwrap();
        bandit.choose(&offer(3)).unwrap();
        for &(at, click) in events {
            bandit
                .observe(&[Observation::new(arm(at), click.into(), 1.0)])
                .unwrap();
        }
        bandit.choose(&offer(3)).unwrap();
        bandit
            .observe(&[Observation::new(arm(0), 0.0, 1.0)])
            .unwrap();
        bandit.refresh().unwrap();
        assert_eq!(bandit.diagnostics().motion, Motion::default());
        rates(&bandit, &offer(3))
    };
    events.shuffle(rng);
    let shuffled = learn(&events);
    events.sort();
    for (sorted, shuffled) in learn(&events).iter().zip(shuffled) {
        let sd = (shuffled * (1.0 - shuffled) / 10_000.0).sqrt();
        assert!((sorted - shuffled).abs() < 0.5 * sd, "{sorted} {shuffled}");
    }
}

/// The second arm is a fifth better throughout. It gets a tenth of the traffic, and then nine
/// tenths, while all rates fall by half. Each event is an arm, a reward and a time.
fn staged_launch(seed: u64) -> Vec<(usize, f64, f64)> {
    let rng = &mut stream(seed);
    let event = |at: usize| {
        let done = at as f64 / 60_000.0;
        let is_new = rng.random_bool(if done < 0.5 { 0.1 } else { 0.9 });
        let rate = (0.2 - 0.1 * done) * if is_new { 1.2 } else { 1.0 };
        (
            is_new.into(),
            rng.random_bool(rate).into(),
            1.7e9 + 28.0 * DAY * done,
        )
    };
    (0..60_000).map(event).collect()
}

#[test]
fn an_arm_is_not_blamed_for_the_hours_in_which_it_was_shown() {
    let observe = |builder: BanditBuilder, events: &[(usize, f64, f64)]| {
        let event = |&(at, reward, time): &_| Observation::new(arm(at), reward, 1.0).time(time);
        let bandit = builder.build().unwrap();
        bandit
            .observe(&events.iter().map(event).collect::<Vec<_>>())
            .unwrap();
        bandit
    };
    let wait = |days: f64, events: &[(usize, f64, f64)]| {
        let bandit = seeded(1).reward_window(days * DAY).build().unwrap();
        for &(at, reward, time) in events {
            show_with_reward(&bandit, &Request::new([arm(at)]).time(time), reward).unwrap();
        }
        bandit
    };
    let ratio = |bandit: Bandit| {
        bandit.refresh().unwrap();
        let rates = rates(&bandit, &offer(2));
        rates[1] / rates[0]
    };
    let mut events = staged_launch(1);
    let blamed = ratio(observe(seeded(1).model(Model::Linear), &events));
    assert!(blamed < 1.0);
    let mut ratios = vec![
        ratio(observe(seeded(1), &events)),
        ratio(observe(
            seeded(1).max_rows(100).outcome(Outcome::Amount),
            &events,
        )),
        ratio(wait(1.0, &events)),
        // No window closes.
        ratio(wait(30.0, &events)),
    ];
    events.sort_by_key(|event| event.0);
    ratios.push(ratio(observe(seeded(1), &events)));
    // Within each half, the lesser arm has about 400 rewards.
    let error = 800f64.sqrt().recip();
    let is_near = |ratio: &f64| (ratio / 1.2).ln().abs() < 3.0 * error;
    assert!(ratios.iter().all(is_near), "{ratios:?}");
}

/// Plays some rounds, and returns the arm of each.
fn play(bandit: &Bandit, rates: &[f64], rounds: usize, rng: &mut Stream) -> Vec<usize> {
    let request = offer(rates.len());
    let round = |_| {
        let decision = bandit.choose(&request).unwrap();
        let chosen = index(decision.arm());
        bandit
            .learn(&decision, rng.random_bool(rates[chosen]).into())
            .unwrap();
        chosen
    };
    (0..rounds).map(round).collect()
}

fn views(choices: &[usize], arm: usize) -> usize {
    choices.iter().filter(|&&chosen| chosen == arm).count()
}

#[test]
fn a_page_that_breaks_is_soon_dropped_and_later_tried_again() {
    for seed in 0..4 {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        let working = [0.07, 0.04, 0.045];
        play(&bandit, &working, 40_000, rng);
        let during = play(&bandit, &[0.001, 0.04, 0.045], 10_000, rng);
        assert!(
            views(&during[..2000], 0) < 600,
            "{}",
            views(&during[..2000], 0)
        );
        assert!(
            views(&during[2000..], 0) < 800,
            "{}",
            views(&during[2000..], 0)
        );
        let after = play(&bandit, &working, 20_000, rng);
        assert!(
            views(&after[15_000..], 0) > 4000,
            "{}",
            views(&after[15_000..], 0)
        );
    }
}

/// The clicks that are lost over five days of hourly counts, when all rates are times `factor`.
fn hourly_regret(builder: BanditBuilder, views: f64, factor: fn(usize) -> f64, seed: u64) -> f64 {
    let (bandit, rng, rates) = (
        builder.seed(seed).build().unwrap(),
        &mut stream(seed),
        [0.05, 0.04, 0.03, 0.01],
    );
    let hour = |hour: usize| {
        let (decision, mut lost) = (bandit.choose(&offer(4)).unwrap(), 0.0);
        for (at, chance) in decision.probabilities().iter().enumerate() {
            let mut count =
                |trials, chance| rng.sample(rand_distr::Binomial::new(trials, chance).unwrap());
            let trials = count(views as u64, *chance);
            let clicks = count(trials, factor(hour) * rates[at]);
            bandit
                .observe(&[Observation::new(arm(at), clicks as f64, trials as f64)])
                .unwrap();
            lost += views * chance * factor(hour) * (rates[0] - rates[at]);
        }
        lost
    };
    (0..120).map(hour).sum()
}

#[test]
fn steps_that_all_arms_share_are_not_blamed_on_an_arm() {
    let nights: fn(usize) -> f64 = |hour| if hour % 24 < 16 { 1.0 } else { 0.5 };
    let outage: fn(usize) -> f64 = |hour| f64::from(!(50..56).contains(&hour));
    // The first step may pass for a break of the leading arm. That costs an hour or two of the
    // runner-up or, where every arm then fails in turn, an hour of each.
    for (views, factor, allowed) in [
        (2000.0, nights, 0.02),
        (50_000.0, nights, 0.02),
        (2000.0, outage, 0.07),
    ] {
        // An endless half-life turns motion off, which is all but right here.
        let still = || Bandit::builder().half_life(pgts::Span::Events(1e12));
        let extra = |seed| {
            hourly_regret(Bandit::builder(), views, factor, seed)
                - hourly_regret(still(), views, factor, seed)
        };
        let (mean, error) = mean_and_error(&(0..12).map(extra).collect::<Vec<_>>());
        println!("{mean:.0} ± {error:.0} more clicks lost");
        assert!(mean < views * allowed + 3.0 * error, "{mean} ± {error}");
    }
}

#[test]
fn a_beaten_arm_that_becomes_the_best_is_found() {
    let late_share = |seed| {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        play(&bandit, &[0.12, 0.08], 40_000, rng);
        views(&play(&bandit, &[0.12, 0.2], 40_000, rng)[30_000..], 1) as f64 / 1e4
    };
    let shares: Vec<f64> = (0..6).map(late_share).collect();
    assert!(shares.iter().all(|&share| share > 0.7), "{shares:?}");
}

#[test]
fn a_minoritys_best_arm_is_seldom_starved() {
    // A tenth of the visitors prefer the second arm, and three other features mean nothing.
    let is_starved = |&seed: &u64| {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        let visit = |at: usize| {
            let idle = ["a", "b", "c"].into_iter().zip([at / 10, at / 20, at / 40]);
            let tablet = one("tablet", at.is_multiple_of(10));
            offer(2).context(idle.fold(tablet, |all, (name, at)| all.with(name, at % 2 == 0)))
        };
        let visits: Vec<Request> = (0..80).map(visit).collect();
        for round in 0..30_000 {
            if round % 2000 == 1999 && bandit.probabilities(&visits[0]).unwrap()[1] > 0.9 {
                return false;
            }
            let at = rng.random_range(0..80usize);
            let decision = bandit.choose(&visits[at]).unwrap();
            let rate = [0.125, if at % 10 == 0 { 0.2 } else { 0.075 }][index(decision.arm())];
            bandit
                .learn(&decision, rng.random_bool(rate).into())
                .unwrap();
        }
        bandit.probabilities(&visits[0]).unwrap()[1] < 0.05
    };
    // At 3% of runs, more than 5 of 60 has a chance of 1 in 100.
    let count = (0..60).filter(is_starved).count();
    assert!(count <= 5, "{count}");
}

#[test]
fn a_rule_that_knows_the_keen_visitors_does_not_teach_the_wrong_arm() {
    // The second arm is a fifth worse for everybody, and the rule shows it to the keen ones.
    let late_share = |seed: u64, is_told: bool| {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        for _ in 0..30_000 {
            let (is_keen, is_held_out) = (rng.random_bool(0.2), rng.random_bool(0.5));
            let chosen = index(bandit.choose(&offer(2)).unwrap().arm());
            let shown = if is_held_out { is_keen.into() } else { chosen };
            let rate = if is_keen { 0.6 } else { 0.05 } * [1.0, 0.8][shown];
            let mut event = Observation::new(arm(shown), rng.random_bool(rate).into(), 1.0);
            event.is_held_out = is_held_out && is_told;
            bandit.observe(&[event]).unwrap();
        }
        let copy = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
        copy.probabilities(&offer(2)).unwrap()[1]
    };
    assert!(late_share(0, false) > 0.9);
    let shares: Vec<f64> = (0..8).map(|seed| late_share(seed, true)).collect();
    assert!(shares.iter().all(|&share| share < 0.3), "{shares:?}");
}

/// A bandit that has learnt a tenth of these events in order, and then all of them in three passes
/// over partitions that have no order.
fn trained_in_partitions(events: &[(usize, f64, f64)]) -> Bandit {
    let event = |&(at, reward, time): &_| Observation::new(arm(at), reward, 1.0).time(time);
    let mut events: Vec<Observation> = events.iter().map(event).collect();
    events.shuffle(&mut stream(0));
    let mut bandit = seeded(1).build().unwrap();
    bandit.observe(&events[..events.len() / 10]).unwrap();
    bandit.refresh().unwrap();
    for _ in 0..3 {
        let sent = |part| bandit.summarise(part).unwrap().to_bytes();
        let mut parts = (events.chunks(25_000).map(sent))
            .map(|bytes| pgts::serving::LogSummary::from_bytes(&bytes).unwrap());
        let mut sum = parts.next().unwrap();
        parts.for_each(|part| sum.merge(&part).unwrap());
        bandit = Bandit::from_bytes(&bandit.with_summary(&sum).unwrap().to_bytes()).unwrap();
    }
    bandit
}

#[test]
fn new_visitors_who_break_a_sure_rule_get_the_other_arm() {
    let lost = |seed| {
        let (bandit, rng, mut lost) = (seeded(seed).build().unwrap(), &mut stream(seed), 0.0);
        for at in 0..6000 {
            // Five signs tell which arm pays, but for a kind that comes late and has all five wrong.
            let (is_new, is_second) = (at >= 4000 && at % 10 == 0, rng.random_bool(0.5));
            let kind = one("kind", if is_new { 3 } else { at % 3 }.to_string());
            let context = (0..5).fold(kind, |context, sign| {
                let says_second = is_new || is_second == rng.random_bool(0.975);
                context.with(format!("sign {sign}"), says_second)
            });
            let decision = bandit.choose(&offer(2).context(context)).unwrap();
            let pays = index(decision.arm()) == usize::from(is_second && !is_new);
            bandit.learn(&decision, pays.into()).unwrap();
            lost += f64::from(is_new && !pays) / 200.0;
        }
        lost
    };
    // With a floor that does not rise, they lose about nine tenths.
    let (lost, error) = mean_and_error(&(0..8).map(lost).collect::<Vec<_>>());
    assert!(lost + 3.0 * error < 0.5, "{lost} ± {error}");
}

#[test]
fn partitions_in_no_order_show_the_tide_and_the_present() {
    let ratio = |seed| {
        let rates = rates(&trained_in_partitions(&staged_launch(seed)), &offer(2));
        (rates[1] / rates[0] / 1.2).ln()
    };
    // With the tide ignored, the bias is -0.29.
    let (bias, error) = mean_and_error(&(1..=24).map(ratio).collect::<Vec<_>>());
    assert!(
        bias.abs() < 3.0 * error && error < 0.017,
        "{bias} ± {error}"
    );

    // The first arm leads for four fifths of the time, and then trails.
    let rng = &mut stream(5);
    let event = |at: usize| {
        let rate = [if at < 48_000 { 0.2 } else { 0.1 }, 0.15][at % 2];
        (at % 2, rng.random_bool(rate).into(), 1.7e9 + at as f64)
    };
    let bandit = trained_in_partitions(&(0..60_000).map(event).collect::<Vec<_>>());
    let now = bandit.predict(&offer(2), 0.99).unwrap();
    assert!(now[0].low < 0.1 && 0.1 < now[0].high, "{now:?}");
    assert!(bandit.probabilities(&offer(2)).unwrap()[1] > 0.7);
}

#[test]
fn tastes_that_change_places_are_followed_and_survive_a_file() {
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    let visit = |kind: usize, other: bool| {
        offer(2).context(one("kind", ["a", "b"][kind]).with("other", other))
    };
    let mut round = |bandits: &[&Bandit], era: usize| {
        let (kind, other, luck) = (
            rng.random_range(0..2),
            rng.random_bool(0.5),
            rng.random::<f64>(),
        );
        let is_right = |bandit: &&Bandit| {
            let decision = bandit.choose(&visit(kind, other)).unwrap();
            let is_right = index(decision.arm()) == (kind + era) % 2;
            let rate = if is_right { 0.3 } else { 0.15 };
            bandit.learn(&decision, f64::from(luck < rate)).unwrap();
            is_right
        };
        bandits.iter().filter(|bandit| is_right(bandit)).count()
    };
    (0..50_000).for_each(|at| _ = round(&[&bandit], at / 10_000));
    let resumed = Bandit::resume_from_bytes(&bandit.to_bytes()).unwrap();
    let right: usize = (0..10_000).map(|_| round(&[&bandit, &resumed], 5)).sum();
    assert!(right > 2 * 8000, "{right}");
    assert!(bandit.to_bytes() == resumed.to_bytes());
    let tastes = bandit.diagnostics().motion.tastes;
    assert!(
        tastes["kind"] > 3.0 * tastes.get("other").unwrap_or(&0.0),
        "{tastes:?}"
    );
}

#[test]
fn stories_that_fade_give_a_curve_of_age_and_their_levels_over_time() {
    const STORY: usize = 1000;
    let (bandit, rng) = (seeded(1).build().unwrap(), &mut stream(1));
    let qualities: Vec<f64> = (0..104).map(|_| 0.3 * normal(rng)).collect();
    // Four stories are live, and each loses 0.3 in log odds by the time that the next one comes.
    let rate = |story: usize, at: usize| {
        sigmoid(-1.0 + qualities[story] - 0.3 * (at as f64 / STORY as f64 + 3.0 - story as f64))
    };
    for at in 0..100 * STORY {
        let story = at / STORY + rng.random_range(0..4);
        let click = rng.random_bool(rate(story, at));
        bandit
            .observe(&[Observation::new(arm(story), click.into(), 1.0).time(at as f64)])
            .unwrap();
    }
    let curve = bandit.diagnostics().motion.age;
    // Newcomers' mean level is learnt with the first step, so the later ones are held to that.
    let is_lived = |point: &&(f64, f64)| (0.25..4.0).contains(&(point.0 / STORY as f64));
    let lived: Vec<_> = curve.iter().filter(is_lived).collect();
    assert!(lived.len() >= 3, "{curve:?}");
    // The shortest step has about 120 views of each of 100 stories, at an information of 0.2.
    let error = (2.0 / (120.0 * 100.0 * 0.2f64)).sqrt();
    for (age, effect) in &lived {
        let expected = -0.3 * (age - lived[0].0) / STORY as f64;
        assert!(
            (effect - lived[0].1 - expected).abs() < 4.0 * error,
            "{curve:?}"
        );
    }
    let levels = bandit.levels();
    let errors = levels[levels.len() / 2..].iter().flat_map(|moment| {
        let error = |(story, found): (&String, &f64)| {
            (found - rate(index(story), moment.trials as usize)).abs()
        };
        moment.rates.iter().map(error)
    });
    let error = mean_and_error(&errors.collect::<Vec<_>>()).0;
    assert!(error < 0.03, "{error}");
}

/// Plays two arms that each sell to a tenth of the visitors. `mean` gives an arm's mean sale in a
/// round, and sales are log-normal with this `sigma`. Returns the bandit and its choices.
fn sell(seed: u64, sigma: f64, mean: impl Fn(usize, usize) -> f64) -> (Bandit, Vec<usize>) {
    let (rng, request) = (&mut stream(seed), offer(2));
    let bandit = seeded(seed).outcome(Outcome::Amount).build().unwrap();
    let play = |round: usize| {
        let decision = bandit.choose(&request).unwrap();
        let at = index(decision.arm());
        let sale = mean(at, round) * (sigma * (normal(rng) - 0.5 * sigma)).exp();
        let amount = if rng.random_bool(0.1) { sale } else { 0.0 };
        bandit.learn(&decision, amount).unwrap();
        at
    };
    let choices = (0..40_000).map(play).collect();
    (bandit, choices)
}

#[test]
fn an_arm_whose_sales_shrink_is_left_and_still_sizes_are_seldom_said_to_move() {
    // Over all its sales, the first arm would still be ahead at the end.
    let falling = |at: usize, round: usize| [if round < 30_000 { 80.0 } else { 30.0 }, 50.0][at];
    let late = |seed| {
        let (bandit, choices) = sell(seed, 0.6, falling);
        let copy = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
        let motion = copy.diagnostics().motion;
        assert!(motion.sizes > 0.0 || motion.broken == ["0"], "{motion:?}");
        let value = |bandit: &Bandit| bandit.predict(&offer(2), 0.9).unwrap()[0].value;
        assert_eq!(value(&copy), value(&bandit));
        views(&choices[34_000..], 1) as f64 / 6000.0
    };
    let (share, error) = mean_and_error(&(0..8).map(late).collect::<Vec<_>>());
    assert!(share - 2.0 * error > 0.5, "{share} ± {error}");

    let moves = |&seed: &u64| {
        let (bandit, _) = sell(seed, [0.1, 0.6, 1.4][seed as usize % 3], |at, _| {
            [80.0, 50.0][at]
        });
        bandit.diagnostics().motion.sizes > 0.0
    };
    let count = (0..18).filter(moves).count();
    assert!(count <= 3, "{count}");
}

#[test]
fn an_arm_that_joins_as_all_rates_double_does_not_starve_a_better_one() {
    let late_share = |seed: u64| {
        let (bandit, rng, mut share) = (seeded(seed).build().unwrap(), &mut stream(seed), 0.0);
        for round in 0..40_000 {
            let rates = [&[0.07, 0.05][..], &[0.14, 0.1, 0.11]][usize::from(round >= 15_000)];
            let decision = bandit.choose(&offer(rates.len())).unwrap();
            let shown = index(decision.arm());
            bandit
                .learn(&decision, rng.random_bool(rates[shown]).into())
                .unwrap();
            share += f64::from(round >= 30_000 && shown == 0) / 10_000.0;
        }
        share
    };
    // With no epochs the best arm gets under a hundredth in most runs.
    let shares: Vec<f64> = (0..8).map(late_share).collect();
    assert!(
        shares.iter().filter(|&&share| share > 0.5).count() >= 7,
        "{shares:?}"
    );
}

#[test]
fn a_staged_launch_under_a_steep_fall_is_judged_within_its_days() {
    let gain = |seed: u64| {
        let rng = &mut stream(seed);
        let event = |at: usize| {
            let done = at as f64 / 100_000.0;
            let is_new = rng.random_bool([0.0, 0.0, 0.1, 0.5, 0.95][(5.0 * done) as usize]);
            let rate = sigmoid(0.15 * f64::from(is_new) - 1.5 - 1.5 * done);
            let event = Observation::new(arm(is_new.into()), rng.random_bool(rate).into(), 1.0);
            event.time(1.7e9 + 28.0 * DAY * done)
        };
        let bandit = seeded(seed).build().unwrap();
        bandit
            .observe(&Vec::from_iter((0..100_000).map(event)))
            .unwrap();
        bandit.refresh().unwrap();
        let odds = rates(&bandit, &offer(2))
            .into_iter()
            .map(|rate| (rate / (1.0 - rate)).ln());
        odds.reduce(|old, new| new - old).unwrap()
    };
    let (gain, error) = mean_and_error(&Vec::from_iter((0..12).map(gain)));
    assert!(
        (gain - 0.15).abs() < 3.0 * error && error < 0.025,
        "{gain} ± {error}"
    );
}

#[test]
fn a_test_does_not_keep_a_leader_that_has_since_failed() {
    let (bandit, rng) = (seeded(1).floor(0.5).build().unwrap(), &mut stream(1));
    let mut verdict_after = |rounds: usize, rates: [f64; 2]| {
        for _ in 0..rounds {
            let decision = bandit.choose(&offer(2)).unwrap();
            let reward = rng.random_bool(rates[index(decision.arm())]);
            bandit.learn(&decision, reward.into()).unwrap();
        }
        bandit.compare(&offer(2)).unwrap()
    };
    assert_eq!(
        verdict_after(40_000, [0.08, 0.05])
            .winner
            .map(|id| index(&id)),
        Some(0)
    );
    let test = verdict_after(8000, [0.02, 0.05]);
    assert!(test.arms[0].value > test.arms[1].value, "{test:?}");
    assert!(!test.can_stop && test.winner.is_none() && test.warnings[0].contains("have changed"));
}
