//! Rankings that learn from every slot, and layouts of several factors.

use std::collections::BTreeMap;

use pgts::serving::{Holdout, Snapshot};
use pgts::{Decision, Layout, Observation};
use pgts_testing::click;

use super::*;

/// Twelve items in three topics, of which the first is the most liked.
fn items() -> Request {
    let item = |at: usize| arm(at).with_features(one("topic", (at / 4).to_string()));
    Request::new((0..12).map(item).collect::<Vec<_>>()).top(3)
}

fn topics(decision: &Decision) -> Vec<usize> {
    let slots = decision.ranking().iter();
    slots.map(|slot| index(slot.arm()) / 4).collect()
}

/// Each slot's click, where an item loses `loss` in log odds below one of its own topic.
fn clicks(decision: &Decision, loss: f64, rng: &mut Stream) -> Vec<f64> {
    let topics = topics(decision);
    let score = |slot: usize| {
        let is_repeat = topics[..slot].contains(&topics[slot]);
        [-1.0, -1.7, -1.8][topics[slot]] - 0.2 * slot as f64 - loss * f64::from(is_repeat)
    };
    (0..topics.len())
        .map(|slot| click(score(slot), rng))
        .collect()
}

#[test]
fn a_ranking_learns_how_much_an_item_loses_below_its_own_kind() {
    for (loss, is_varied) in [(1.5, true), (0.0, false)] {
        let (bandit, rng) = (Bandit::builder().seed(1).build().unwrap(), &mut stream(1));
        let mut varied = 0.0;
        for round in 0..3000 {
            let page = bandit.choose(&items()).unwrap();
            bandit.learn_slots(&page, clicks(&page, loss, rng)).unwrap();
            varied += f64::from(round >= 2000 && topics(&page)[0] != topics(&page)[1]) / 1000.0;
        }
        assert!((varied - f64::from(is_varied)).abs() < 0.15, "{varied}");
        let all = bandit.coefficients(0.95).unwrap();
        let learnt = all
            .iter()
            .find(|one| one.name == "below the same arm.topic");
        let learnt = learnt.unwrap();
        assert!((learnt.mean + loss).abs() < 4.0 * learnt.sd, "{learnt:?}");
    }
}

#[test]
fn rewards_that_come_late_teach_the_same_repeats_after_a_save() {
    let bandit = Bandit::builder()
        .seed(1)
        .reward_window(10.0)
        .build()
        .unwrap();
    let page = bandit.choose(&items().top(12).time(0.0)).unwrap();
    bandit.shown(&page).unwrap();
    let bandit = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
    bandit.refresh_at(100.0).unwrap();
    let all = bandit.coefficients(0.95).unwrap();
    assert!(all.iter().any(|one| one.name == "below the same arm.topic"));
}

#[test]
fn too_few_arms_or_kinds_give_a_shorter_page() {
    let bandit = Bandit::new();
    assert_eq!(bandit.choose(&items().top(50)).unwrap().ranking().len(), 12);
    let page = bandit.choose(&items().top(5).distinct("topic")).unwrap();
    let mut shown = topics(&page);
    shown.sort_unstable();
    assert_eq!(shown, [0, 1, 2]);
    assert_eq!(Decision::from_json(&page.to_json()).unwrap(), page);
    let error = bandit.choose(&items().distinct("topics")).unwrap_err();
    assert!(error.to_string().contains("no arm has such a feature"));
    let error = bandit.learn_slots(&page, [1.0, 0.0]).unwrap_err();
    assert!(
        error.to_string().contains("3 slots, but 2 rewards"),
        "{error}"
    );
}

/// Serves many decisions, and checks how often each whole page came against its stated probability.
fn assert_pages_as_stated(mut serve: impl FnMut() -> (String, f64)) {
    const DECISIONS: f64 = 10_000.0;
    let mut pages = BTreeMap::new();
    for _ in 0..DECISIONS as usize {
        let (page, stated) = serve();
        let seen = pages.entry(page).or_insert((0.0f64, stated));
        assert!((seen.1 - stated).abs() < 1e-12);
        seen.0 += 1.0;
    }
    for (page, (count, stated)) in &pages {
        // Square roots of counts have a standard error of a half, even where the counts are small.
        let error = 2.0 * ((count + 0.375).sqrt() - (DECISIONS * stated + 0.375).sqrt());
        assert!(error.abs() < 5.0, "{page} came {count} times at {stated}");
    }
    assert!(pages.values().map(|page| page.1).sum::<f64>() < 1.0 + 1e-9);
}

#[test]
fn the_held_out_group_sees_the_rules_whole_ranking() {
    let snapshot = Snapshot::of(&Bandit::new());
    let holdout = Holdout {
        share: 0.3,
        baseline: &["3".into(), "1".into()],
        ..Holdout::default()
    };
    assert_pages_as_stated(|| {
        let page = snapshot
            .choose_with_holdout(&offer(4).top(3), &holdout)
            .unwrap();
        let shown: String = page.ranking().iter().map(|slot| slot.arm()).collect();
        assert!(page.group() == Some(pgts::Group::Bandit) || shown == "310");
        let slots = page.ranking().iter();
        (
            shown,
            slots.map(|slot| slot.conditional().unwrap()).product(),
        )
    });
}

fn layout(sizes: &[usize]) -> Layout {
    let factor =
        |(at, &size): (usize, &usize)| (format!("f{at}"), Vec::from_iter((0..size).map(arm)));
    Layout::new(sizes.iter().enumerate().map(factor)).unwrap()
}

fn options(page: &Decision) -> Vec<usize> {
    page.options()
        .iter()
        .map(|(_, option)| index(option))
        .collect()
}

#[test]
fn a_layout_learns_options_by_context_and_two_factors_together() {
    // The best pair of the first two factors is one of two options that are poor by themselves.
    let score = |page: &[usize], device: usize| {
        let together = [[0.4, 0.4, -1.0], [0.4, 0.4, -1.0], [-1.0, -1.0, 1.2]];
        -1.5 + together[page[0]][page[1]] + 0.7 * f64::from(page[2] == device)
    };
    for outcome in [pgts::Outcome::Rate, pgts::Outcome::Amount] {
        let bandit = Bandit::builder()
            .seed(2)
            .floor(0.2)
            .outcome(outcome)
            .build()
            .unwrap();
        let (rng, mut best) = (&mut stream(2), 0.0);
        let request = Request::from(&layout(&[3, 3, 2, 4]));
        for round in 0..8000 {
            let context = one("device", ["phone", "desktop"][round % 2]);
            let page = bandit.choose(&request.clone().context(context)).unwrap();
            bandit
                .learn(&page, click(score(&options(&page), round % 2), rng))
                .unwrap();
            best += f64::from(round >= 7000 && options(&page)[..3] == [2, 2, round % 2]) / 1000.0;
        }
        assert!(best > 0.7, "{best}");
        // Nothing is kept for a page by itself, and a saved model decides alike.
        assert_eq!(bandit.totals().arms.len(), 1);
        let copy = Bandit::from_bytes(&bandit.to_bytes()).unwrap();
        let [ours, theirs] = [bandit, copy].map(|bandit| bandit.choose(&request).unwrap());
        assert_eq!(ours.option_probabilities(), theirs.option_probabilities());
    }
}

#[test]
fn two_factors_that_matter_only_together_are_matched() {
    // Every option is as good as its rivals on average, and a page's two must have one number.
    let (bandit, rng) = (seeded(4).build().unwrap(), &mut stream(4));
    let whole = layout(&[3, 3]);
    let request = Request::from(&whole);
    for _ in 0..6000 {
        let [first, second] = [(); 2].map(|()| rng.random_range(0..3));
        let (page, score) = (
            whole.page_at(&[first, second]),
            f64::from(first == second) - 2.0,
        );
        bandit
            .observe(&[Observation::new(page, click(score, rng), 1.0)])
            .unwrap();
    }
    let matched = |_: &usize| {
        let page = options(&bandit.choose(&request).unwrap());
        page[0] == page[1]
    };
    // A model of options alone matches a third of its pages.
    assert!((0..300).filter(matched).count() > 280);
    for option in 0..3 {
        let rate = |other| rates(&bandit, &Request::new([whole.page_at(&[option, other])]))[0];
        assert!(rate(option) > 1.5 * rate((option + 1) % 3));
    }
}

#[test]
fn partitions_teach_what_an_item_loses_below_its_own_kind() {
    let (uniform, rng) = (seeded(5).floor(1.0).build().unwrap(), &mut stream(5));
    let mut events = Vec::new();
    for _ in 0..4000 {
        let page = uniform.choose(&items()).unwrap();
        let mut slots = page.observations(page.arm(), 0.0).unwrap();
        for (slot, click) in slots.iter_mut().zip(clicks(&page, 1.5, rng)) {
            slot.counts.successes = click;
        }
        events.extend(slots);
    }
    let mut bandit = seeded(5).build().unwrap();
    bandit.observe(&events[..1500]).unwrap();
    for _ in 0..3 {
        bandit = bandit
            .with_summary(&bandit.summarise(&events).unwrap())
            .unwrap();
    }
    let is_varied = |_: &usize| topics(&bandit.choose(&items()).unwrap())[1] != 0;
    assert!((0..100).filter(is_varied).count() > 90);
}

#[test]
fn pages_and_options_are_served_as_often_as_stated() {
    // The last two options of the second factor are new, and so are twins.
    let (known, offered) = (layout(&[3, 2, 2]), layout(&[3, 4, 2]));
    let bandit = Bandit::builder()
        .seed(3)
        .floor(0.05)
        .draws(100)
        .build()
        .unwrap();
    let counts = |at: usize| {
        let page = known.page_at(&[at % 3, at / 3 % 2, at / 6]);
        Observation::new(page, (20 + 2 * (at % 3) + at / 6) as f64, 200.0)
    };
    bandit
        .observe(&Vec::from_iter((0..12).map(counts)))
        .unwrap();
    let (snapshot, request) = (Snapshot::of(&bandit), Request::from(&offered));
    let holdout = Holdout {
        share: 0.2,
        baseline: &[offered.page_at(&[0, 1, 0]).id().into()],
        ..Holdout::default()
    };
    let serve = || snapshot.choose_with_holdout(&request, &holdout).unwrap();
    assert_pages_as_stated(|| {
        let page = serve();
        assert!(page.group() == Some(pgts::Group::Bandit) || options(&page) == [0, 1, 0]);
        (page.arm().into(), page.propensity())
    });
    // Each factor stands for a slot, and its options are numbered apart from the others'.
    let (first, mut stated) = (serve(), vec![vec![0.0; 12]; 3]);
    for (at, (_, _, chances)) in first.option_probabilities().unwrap().iter().enumerate() {
        stated[at][4 * at..][..chances.len()].copy_from_slice(chances);
    }
    let served = || Vec::from_iter(options(&serve()).iter().zip([0, 4, 8]).map(|(a, b)| a + b));
    assert!(pgts_testing::frequency_error(&stated, served) < 4.2);
    assert_eq!(stated[1][6], stated[1][7]);
    assert_eq!(Decision::from_json(&first.to_json()).unwrap(), first);
}

#[test]
fn a_new_option_is_judged_by_its_features() {
    let headlines = |range: std::ops::Range<usize>| {
        let headline = |at: usize| arm(at).with_features(one("tone", ["calm", "loud"][at % 2]));
        Request::from(&Layout::new([("headline", Vec::from_iter(range.map(headline)))]).unwrap())
    };
    let (bandit, rng) = (
        Bandit::builder().seed(4).floor(0.5).build().unwrap(),
        &mut stream(4),
    );
    for _ in 0..3000 {
        let page = bandit.choose(&headlines(0..12)).unwrap();
        let score = [-0.5, -2.5][options(&page)[0] % 2];
        bandit.learn(&page, click(score, rng)).unwrap();
    }
    let page = bandit.choose(&headlines(20..22)).unwrap();
    assert!(page.option_probabilities().unwrap().get("headline", "20") > Some(0.7));
}

#[test]
fn any_text_may_name_a_factor_or_an_option() {
    let (factor, option) = ("a=b&c", "50% off & more =%26");
    let layout = Layout::new([(factor, [Arm::new(option)]), ("ä", [Arm::new("")])]).unwrap();
    let page = Bandit::new().choose(&Request::from(&layout)).unwrap();
    assert_eq!(
        page.options(),
        [(factor.into(), option.into()), ("ä".into(), "".into())]
    );
    assert_eq!(
        (page.propensity(), &Arm::new(page.arm())),
        (1.0, &page.arms()[0])
    );
}

#[test]
fn a_layout_that_makes_no_sense_is_refused_by_name() {
    let long = Arm::new("x".repeat(600));
    let described = arm(0).with_features(one("b", 1));
    for (factors, cause) in [
        (vec![], "the layout has no factors"),
        (vec![("a", vec![])], "factor \"a\" has no options"),
        (
            vec![("a", vec![arm(1), arm(1)])],
            "factor \"a\" has the option \"1\" twice",
        ),
        (vec![("a", vec![arm(1)]); 2], "the layout has \"a\" twice"),
        (
            vec![("a", vec![described]), ("a.b", vec![arm(1)])],
            "the layout has \"a.b\" twice",
        ),
        (
            vec![("a", vec![arm(1).with_value(2.0)])],
            "only an id and features",
        ),
        (
            vec![("a", vec![long.clone()]), ("b", vec![long])],
            "shorter ids",
        ),
        (vec![("a", vec![arm(1)]); 33], "at most 32 factors"),
    ] {
        let error = Layout::new(factors).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let request = Request::from(&layout(&[2, 2]));
    assert!(Bandit::new().choose(&request.clone().top(2)).is_err());
    assert!(Bandit::new().probabilities(&request).is_err());
    assert!(Bandit::new().predict(&request, 0.95).is_err());
}

/// The share of the last thousand rounds in which the first factor has its second option.
fn play_pages(
    bandit: &Bandit,
    offered: &Layout,
    rounds: usize,
    rate: impl Fn(&[usize]) -> f64,
    rng: &mut Stream,
) -> f64 {
    let (request, mut share) = (Request::from(offered), 0.0);
    for round in 0..rounds {
        let page = bandit.choose(&request).unwrap();
        bandit
            .learn(&page, rng.random_bool(rate(&options(&page))).into())
            .unwrap();
        share += f64::from(round + 1000 >= rounds && options(&page)[0] == 1) / 1000.0;
    }
    share
}

#[test]
fn an_option_that_breaks_is_left_and_named() {
    for seed in 0..4 {
        let (bandit, rng, pages) = (
            seeded(seed).build().unwrap(),
            &mut stream(seed),
            layout(&[2, 3]),
        );
        assert!(play_pages(&bandit, &pages, 10_000, |page| [0.3, 0.15][page[0]], rng) < 0.1);
        let share = play_pages(&bandit, &pages, 2000, |page| [0.0, 0.15][page[0]], rng);
        assert!(share > 0.8, "{seed}: {share}");
        let first = &pages.factors()[0];
        let name = format!("{}={}", first.name(), first.options()[0].id());
        assert!(
            bandit
                .levels()
                .iter()
                .any(|moment| moment.rates.contains_key(&name))
        );
    }
}

#[test]
fn an_option_that_failed_beside_one_partner_is_tried_beside_another() {
    let is_found = |&seed: &u64| {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        let rate = |page: &[usize]| [[0.05, 0.4], [0.2, 0.1]][page[0]][page[1]];
        play_pages(&bandit, &layout(&[2, 2]), 3000, rate, rng);
        play_pages(&bandit, &layout(&[2, 1]), 4000, rate, rng) > 0.5
    };
    assert!((0..12).filter(is_found).count() >= 11);
}

/// The share of a minority's last 2,000 rounds in which the first factor has its second option. It
/// is one visitor in `one_in`. `rate` takes the round, whether the visitor is of it, and that option.
fn minoritys_share(seed: u64, one_in: u32, rate: impl Fn(usize, bool, usize) -> f64) -> f64 {
    let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
    let (pages, mut shown) = (Request::from(&layout(&[3, 3])), Vec::new());
    for round in 0..20_000 {
        let is_of_it = rng.random_ratio(1, one_in);
        let page = bandit
            .choose(&pages.clone().context(one("minority", is_of_it)))
            .unwrap();
        let option = options(&page)[0];
        bandit
            .learn(&page, rng.random_bool(rate(round, is_of_it, option)).into())
            .unwrap();
        shown.extend((is_of_it && round >= 18_000).then_some(f64::from(option == 1)));
    }
    shown.iter().sum::<f64>() / shown.len() as f64
}

#[test]
fn a_minority_gets_an_option_that_everybody_else_dislikes() {
    let rate = |_, is_of_it, option: usize| [0.1, if is_of_it { 0.3 } else { 0.02 }, 0.03][option];
    let shares = Vec::from_iter((0..12).map(|seed| minoritys_share(seed, 20, rate)));
    assert!(
        shares.iter().filter(|&&share| share > 0.5).count() >= 10,
        "{shares:?}"
    );
}

#[test]
fn an_option_that_breaks_for_a_minority_is_left_by_it() {
    let rate = |round, is_of_it: bool, option: usize| {
        [0.99 * f64::from(!is_of_it || round < 15_000), 0.9, 0.3][option]
    };
    let shares = Vec::from_iter((0..4).map(|seed| minoritys_share(seed, 10, rate)));
    assert!(shares.iter().all(|&share| share > 0.7), "{shares:?}");
}

#[test]
fn a_price_is_set_against_what_an_item_earns_in_its_own_slot() {
    // The paid item nets 0.12 in the first slot and -0.04 in the second, and the free one 0.05 and 0.01.
    let offered = Request::new([arm(0), arm(1).with_price(0.08), arm(2)]).top(2);
    for seed in 0..3 {
        let (bandit, rng) = (seeded(seed).build().unwrap(), &mut stream(seed));
        for _ in 0..6000 {
            let page = bandit.choose(&offered).unwrap();
            let slots = page.ranking().iter().zip([1.0, 0.2]);
            let rates = slots.map(|(slot, seen)| [0.4, 0.2, 0.05][index(slot.arm())] * seen);
            let clicks = Vec::from_iter(rates.map(|rate| f64::from(rng.random_bool(rate))));
            bandit.learn_slots(&page, clicks).unwrap();
        }
        let page = bandit.choose(&offered).unwrap();
        assert!(page.ranking()[1].probabilities()[2] > 0.9, "{page:?}");
    }
}
