//! Which terms a model takes up, and what they predict.

use pgts::serving::{Decider, Snapshot};
use pgts::{Arm, Bandit, Features, Model, Observation, Request};
use rand::RngExt;

use crate::{Stream, arm, normal, offer, one, stream};

/// A visitor, and the log odds of each of two arms.
type World<'a> = &'a dyn Fn(&mut Stream) -> (Features, [f64; 2]);

fn rate(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

fn event(arm: Arm, score: f64, rng: &mut Stream) -> Observation {
    Observation::new(arm, rng.random_bool(rate(score)).into(), 1.0)
}

/// Shows the arms at random.
fn teach(bandit: &Bandit, world: World, count: usize, batch: usize, rng: &mut Stream) {
    let of_visitor = |_| {
        let ((context, scores), shown) = (world(rng), rng.random_range(0..2));
        event(arm(shown), scores[shown], rng).context(context)
    };
    let events: Vec<_> = (0..count).map(of_visitor).collect();
    events
        .chunks(batch)
        .for_each(|batch| bandit.observe(batch).unwrap());
}

/// The share of new visitors who get their better arm.
fn share_right(decider: &Decider, world: World) -> f64 {
    let rng = &mut stream(1);
    let chance = |_| {
        let (context, scores) = world(rng);
        let decision = decider.choose(&offer(2).context(context)).unwrap();
        decision.probabilities()[usize::from(scores[1] > scores[0])]
    };
    (0..500).map(chance).sum::<f64>() / 500.0
}

/// The same, after checking that a copy from a file and a client's pool decide alike.
fn skill(bandit: &Bandit, world: World) -> f64 {
    let found = share_right(&Snapshot::of(bandit), world);
    let copy = Bandit::resume_from_bytes(&bandit.to_bytes()).unwrap();
    let client = Decider::assemble(None, &Snapshot::of(&copy).public_blocks_since(None)).unwrap();
    assert_eq!(share_right(&client, world), found);
    found
}

/// How many shared coefficients have this in their names.
fn count(bandit: &Bandit, part: &str) -> usize {
    let all = bandit.coefficients(0.9).unwrap();
    all.iter()
        .filter(|it| it.arm.is_none() && it.name.contains(part))
        .count()
}

fn seeded(seed: u64) -> Bandit {
    Bandit::builder().seed(seed).build().unwrap()
}

fn folding(seed: u64) -> Bandit {
    Bandit::builder().seed(seed).max_rows(2000).build().unwrap()
}

fn numbers(values: &[f64]) -> Features {
    values
        .iter()
        .enumerate()
        .map(|(at, &x)| (format!("x{at}"), x))
        .collect()
}

/// No number says anything alone, and nor do any two.
fn three_numbers(rng: &mut Stream) -> (Features, [f64; 2]) {
    let x = [(); 4].map(|()| normal(rng));
    let score = 2.5 * x[..3].iter().map(|x| (2.0 * x).tanh()).product::<f64>();
    (numbers(&x), [score, -score])
}

/// The same with three flags among six.
fn three_flags(rng: &mut Stream) -> (Features, [f64; 2]) {
    let flags = [(); 6].map(|()| rng.random_bool(0.5));
    let score = if flags[0] ^ flags[1] ^ flags[2] {
        1.0
    } else {
        -1.0
    };
    let context = flags
        .iter()
        .enumerate()
        .map(|(at, &flag)| (format!("f{at}"), flag));
    (context.collect(), [score, -score])
}

#[test]
fn three_features_that_matter_only_together_are_found_at_once_by_degrees_and_under_folding() {
    for world in [&three_numbers as World, &three_flags] {
        for (bandit, batch) in [(seeded(1), 8000), (seeded(2), 10), (folding(3), 10)] {
            teach(&bandit, world, 8000, batch, &mut stream(140));
            let right = skill(&bandit, world);
            let cells = count(&bandit, "landmark ") + count(&bandit, "rule ");
            println!(
                "{cells} cells serve {right:.2} of the visitors rightly, in batches of {batch}"
            );
            assert!(right > 0.8 && cells > 0);
        }
        // The planted bug: a model with no such term, which can only guess.
        let linear = Bandit::builder()
            .model(Model::Linear)
            .seed(1)
            .build()
            .unwrap();
        teach(&linear, world, 8000, 8000, &mut stream(140));
        assert!(skill(&linear, world) < 0.6);
    }
}

#[test]
fn intervals_cover_the_true_rates_where_features_act_together() {
    for (name, world) in [
        ("numbers", &three_numbers as World),
        ("flags", &three_flags),
    ] {
        let (rng, mut held) = (&mut stream(141), 0.0);
        for seed in 0..4 {
            let bandit = seeded(seed);
            teach(&bandit, world, 4000, 4000, rng);
            for (context, scores) in (0..250).map(|_| world(rng)) {
                let found = &bandit.predict(&offer(1).context(context), 0.9).unwrap()[0];
                held += f64::from((found.low..found.high).contains(&rate(scores[0]))) / 1000.0;
            }
        }
        println!("90% intervals cover {held:.2} with three {name}");
        // Each model has some tens of independent errors, so the standard error is about 0.03.
        assert!(held > 0.8, "{name}: {held}");
    }
}

#[test]
fn the_cells_follow_visitors_who_move_after_rows_are_folded() {
    let moved = |rng: &mut Stream| {
        let (context, scores) = three_numbers(rng);
        let shifted = |(name, value): (&str, &pgts::Value)| match value {
            pgts::Value::Number(x) => (name.to_owned(), x + 6.0),
            _ => unreachable!(),
        };
        (context.iter().map(shifted).collect(), scores)
    };
    let (bandit, rng) = (folding(1), &mut stream(142));
    teach(&bandit, &three_numbers, 5000, 10, rng);
    teach(&bandit, &moved, 12_000, 10, rng);
    let right = skill(&bandit, &moved);
    // Cells that stay behind give about a half. Some new ones go to the old visitors' kept rows.
    assert!(right > 0.7, "{right}");
}

#[test]
fn separate_effects_get_few_curves_and_seldom_another_term() {
    let world = |rng: &mut Stream| {
        let mut x = [(); 20].map(|()| normal(rng));
        x[2] = (10.0 * x[2]).round();
        let bend = (1.5 * x[0]).cos();
        (numbers(&x), [bend + 0.5 * x[1] - 1.0, 0.05 * x[2] - bend])
    };
    let (mut curves, mut others) = (0, 0);
    for seed in 0..10 {
        let bandit = seeded(seed);
        teach(&bandit, &world, 3000, 50, &mut stream(143 + seed));
        assert_eq!(count(&bandit, "x0 curve 2"), 1);
        curves += count(&bandit, " curve 2") - 1;
        let parts = ["landmark ", "rule ", " is "].into_iter();
        others += parts.filter(|part| count(&bandit, part) > 0).count();
    }
    // Of 190 straight numbers, and of 30 terms.
    assert!(curves < 40 && others <= 2, "{curves} {others}");
}

#[test]
fn whole_numbers_that_are_codes_are_learnt_and_kept_from_clients() {
    for codes in [12, 150] {
        let world = move |rng: &mut Stream| {
            let code = rng.random_range(0..codes);
            let score = if stream(code).random_bool(0.5) {
                0.8
            } else {
                -0.8
            };
            let context = one("postcode", 70_001.0 + 7.0 * code as f64).with("x", normal(rng));
            (context, [score, -score])
        };
        for (bandit, batch) in [(seeded(1), 8000), (folding(2), 10)] {
            teach(&bandit, &world, 8000, batch, &mut stream(144));
            let right = skill(&bandit, &world);
            assert!(right > 0.9, "{codes} codes in batches of {batch}: {right}");
            for (_, block) in Snapshot::of(&bandit).public_blocks_since(None) {
                for secret in [&b"70008"[..], &70_008u64.to_le_bytes()] {
                    assert!(!block.windows(secret.len()).any(|bytes| bytes == secret));
                }
            }
        }
    }
}

/// The correlation of predicted with true log odds.
fn correlation(bandit: &Bandit, cases: impl Iterator<Item = (Request, f64)>) -> f64 {
    let predicted = |request| bandit.predict(&request, 0.9).unwrap()[0].rate;
    let pairs: Vec<_> = cases
        .map(|(request, truth)| (predicted(request), truth))
        .collect();
    let pairs: Vec<_> = pairs
        .into_iter()
        .map(|(p, y)| ((p / (1.0 - p)).ln(), y))
        .collect();
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        pairs.iter().map(|&(x, y)| of(x, y)).sum::<f64>() / pairs.len() as f64
    };
    let (a, b) = (mean(&|x, _| x), mean(&|_, y| y));
    mean(&|x, y| (x - a) * (y - b))
        / (mean(&|x, _| (x - a).powi(2)) * mean(&|_, y| (y - b).powi(2))).sqrt()
}

#[test]
fn a_code_among_the_features_of_arms_serves_new_arms() {
    let item = |at: usize| {
        let brand = (at % 60) as u64;
        (
            arm(at).with_features(one("brand", brand as f64)),
            normal(&mut stream(brand)) - 1.0,
        )
    };
    let (bandit, rng) = (seeded(1), &mut stream(145));
    let shown = |at: usize| {
        let (arm, score) = item(at % 300);
        event(arm, score, rng)
    };
    bandit
        .observe(&(0..9000).map(shown).collect::<Vec<_>>())
        .unwrap();
    let unseen = (300..360)
        .map(item)
        .map(|(arm, score)| (Request::new([arm]), score));
    let found = correlation(&bandit, unseen);
    assert!(found > 0.9, "{found}");
}

#[test]
fn a_rising_number_is_held_near_the_last_value_that_was_learnt() {
    for model in [Model::Auto, Model::Linear] {
        let (builder, rng) = (Bandit::builder().model(model).seed(1), &mut stream(146));
        let bandit = builder.build().unwrap();
        let row =
            |at: u32| event(arm(0), f64::from(at) / 2000.0 - 2.0, rng).context(one("row", at));
        bandit
            .observe(&(0..4000).map(row).collect::<Vec<_>>())
            .unwrap();
        let [last, later] = [4000, 16_000].map(|at| {
            bandit
                .predict(&offer(1).context(one("row", at)), 0.9)
                .unwrap()[0]
                .rate
        });
        assert!(
            (last - 0.5).abs() < 0.07 && (later - last).abs() < 0.03,
            "{last} {later}"
        );
    }
}

#[test]
fn a_projection_is_fitted_again_for_new_items_and_new_visitors_after_rows_are_folded() {
    // The first three lie in a plane. A score is linear in all eight numbers.
    let vector = |at: usize| {
        let rng = &mut stream(at as u64);
        let values: Vec<f64> = (0..8).map(|_| normal(rng)).collect();
        (
            one("e", values.clone()),
            values.iter().sum::<f64>() / 3.0 - 1.0,
        )
    };
    for is_of_arms in [true, false] {
        let (bandit, rng) = (folding(1), &mut stream(147));
        let case = |at: usize| match (is_of_arms, vector(at)) {
            (true, (features, score)) => (arm(at).with_features(features), Features::new(), score),
            (false, (features, score)) => (arm(0), features, score),
        };
        for round in 0..120 {
            let shown = |_| {
                let (arm, context, score) =
                    case(rng.random_range(0..if round < 60 { 3 } else { 200 }));
                event(arm, score, rng).context(context.with("x", normal(rng)))
            };
            bandit
                .observe(&(0..100).map(shown).collect::<Vec<_>>())
                .unwrap();
        }
        let unseen = (200..300).map(case);
        let unseen =
            unseen.map(|(arm, context, score)| (Request::new([arm]).context(context), score));
        let found = correlation(&bandit, unseen);
        assert!(
            bandit.diagnostics().folded && found > 0.9,
            "{is_of_arms}: {found}"
        );
    }
}

#[test]
fn categories_match_only_if_they_are_of_one_kind() {
    let matches = |name: &str, theirs: &[&str], ours: &[&str]| {
        let (bandit, rng) = (seeded(1), &mut stream(148));
        let shown = |at: usize| {
            let item = arm(at % 12).with_features(one(name, theirs[at % 12 % theirs.len()]));
            event(item, -2.0, rng).context(one("wish", ours[rng.random_range(0..ours.len())]))
        };
        bandit
            .observe(&(0..300).map(shown).collect::<Vec<_>>())
            .unwrap();
        count(&bandit, "overlap") > 0
    };
    assert!(!matches("sale", &["yes", "no"], &["yes", "no"]));
    assert!(!matches("sale", &["ja", "nein"], &["ja", "nein", "?"]));
    assert!(!matches(
        "colour",
        &["red", "blue", "other"],
        &["tv", "pc", "other"]
    ));
    assert!(matches(
        "topic",
        &["art", "food", "tech"],
        &["art", "food", "tech", "toys"]
    ));
    assert!(matches("wish", &["en", "de"], &["en", "de"]));
}

#[test]
fn wide_rows_count_as_several_and_long_lists_bring_few_coefficients() {
    let (bandit, rng) = (seeded(1), &mut stream(149));
    let page = |_| {
        let words: Vec<String> = (0..500)
            .map(|_| rng.random_range(0..20_000).to_string())
            .collect();
        event(arm(0), -1.0, rng).context(one("text", words))
    };
    bandit
        .observe(&(0..200).map(page).collect::<Vec<_>>())
        .unwrap();
    // Most of the words have come three times by now.
    assert!(bandit.diagnostics().coefficients < 1000);

    let bandit = Bandit::builder().max_rows(5000).seed(1).build().unwrap();
    let world = |rng: &mut Stream| {
        let x = [(); 90].map(|()| normal(rng));
        (numbers(&x), [x[0], x[89]])
    };
    teach(&bandit, &world, 4800, 4800, rng);
    assert!(bandit.diagnostics().rows <= 4000 && skill(&bandit, &world) > 0.85);
}

#[test]
fn a_conjunction_is_found_although_pairs_explain_most_of_it() {
    // The second arm earns 35% from older visitors on a phone with a low income, and else 7%.
    let visit = |rng: &mut Stream| {
        let (age, income) = (rng.random_range(18.0..70.0), rng.random_range(0.0..8.0));
        let device = ["ios", "web", "android"][rng.random_range(0..3usize)];
        let context = one("age", age)
            .with("income", income)
            .with("device", device);
        (context, age > 40.0 && income < 3.0 && device == "ios")
    };
    let (bandit, rng) = (seeded(3), &mut stream(3));
    for size in [5000, 5000, 10_000, 20_000, 40_000] {
        let event = |at: usize| {
            let (context, is_keen) = visit(rng);
            let rate = [0.1, if is_keen { 0.35 } else { 0.07 }][at % 2];
            Observation::new(arm(at % 2), rng.random_bool(rate).into(), 1.0).context(context)
        };
        bandit
            .observe(&Vec::from_iter((0..size).map(event)))
            .unwrap();
    }
    let is_wrong = |_: &usize| {
        let (context, is_keen) = visit(rng);
        let rates = crate::rates(&bandit, &offer(2).context(context));
        (rates[1] > rates[0]) != is_keen
    };
    // With curves and pairs alone, 7 or 8% get the worse arm.
    let wrong = (0..2000).filter(is_wrong).count();
    assert!(wrong < 80, "{wrong}");
}
