//! Both sides of every point where the sampler changes its way.

use pgts_polya_gamma::{Method, PolyaGamma, Sampler};

use crate::support::{Reference, Source};

const DRAWS: usize = 300_000;

fn both_sides(point: f64) -> [f64; 2] {
    [point * (1.0 - 1e-9), point * (1.0 + 1e-9)]
}

#[test]
fn where_exact_draws_end() {
    for b in [13.0, 13.0_f64.next_up()] {
        for c in [0.0, 1.0, 3.0, 9.0] {
            let reference = Reference::from_cdf(b, c);
            reference.assert_drawn_by_all(Method::Auto, DRAWS);
            reference.assert_drawn_by_all(Method::Exact, DRAWS);
            reference.assert_drawn_by_all(Method::Saddlepoint, 20_000);
        }
    }
}

#[test]
fn where_the_first_try_is_skipped() {
    for c in [0.0, 1.0, 2.0, 3.4] {
        for b in both_sides(1.0 + c * c) {
            Reference::from_cdf(b, c).assert_drawn_by_all(Method::Auto, DRAWS);
        }
    }
}

#[test]
fn where_a_table_of_strips_begins_and_ends() {
    for switch in [0.125, 1.75, 1.8, 8.0] {
        for c in both_sides(switch) {
            Reference::from_cdf(1.0, c).assert_drawn_by_all(Method::Auto, DRAWS);
        }
    }
}

#[test]
fn where_the_envelope_changes() {
    for c in [0.01_f64, 1.0, 3.0, 6.0] {
        let departure = c / c.sinh();
        let switch = departure * (0.5 - 0.26 * departure) / (-c).exp().ln_1p();
        for b in [0.999 * switch, 1.001 * switch] {
            Reference::from_cdf(b, c).assert_drawn_by_all(Method::Auto, DRAWS);
        }
    }
    // At large c the plain envelope stays until it rejects 1%.
    for b in [1600.0, 1660.0] {
        Reference::from_cdf(b, 12.0).assert_drawn_by_all(Method::Exact, DRAWS);
    }
}

#[test]
fn where_the_moments_leave_their_series() {
    for c in both_sides(0.05) {
        for b in [5.0, 20.0, 1e12] {
            Reference::from_cdf(b, c).assert_drawn_by_all(Method::Auto, DRAWS);
        }
    }
}

#[test]
fn where_an_exact_draw_gains_a_piece() {
    for (switch, c) in [
        (26.0, 0.0),
        (26.0, 2.0),
        (13.0 * 3.0_f64.exp(), 5.0),
        (13.0 * 14.0_f64.exp(), 16.0),
    ] {
        for b in both_sides(switch) {
            Reference::from_cdf(b, c).assert_drawn_by_all(Method::Exact, DRAWS);
        }
    }
}

#[test]
fn where_the_saddlepoint_hands_over() {
    let mut source = Source::Slices(Sampler::new().with_method(Method::Saddlepoint));
    for (switch, c) in [(1e9, 0.0), (1e9, 1.0), (20.0, 1e8)] {
        for b in both_sides(switch) {
            Reference::from_cdf(b, c).assert_drawn_by(&mut source, 50_000);
        }
    }
}

/// A proposal changes root at its mean, and the quick acceptance gives out as x grows.
#[test]
fn in_fine_bins_across_the_support() {
    for (b, c) in [(0.3, 0.0), (1.0, 0.0), (1.0, 3.0), (7.0, 1.0), (14.0, 3.0)] {
        let probabilities = (1..100).map(|step| f64::from(step) / 100.0);
        Reference::with_probabilities(b, c, probabilities)
            .assert_drawn_by_all(Method::Auto, 2_000_000);
    }
}

#[test]
fn at_the_corners_of_the_range() {
    for b in [1e-6, 1e-3, 1.0, 14.0, 1e6, 1e12] {
        for c in [0.0, 1e-300, -4.0, 750.0, 1e6, -1e15] {
            let law = PolyaGamma::new(b, c).unwrap();
            // A law only a few hundred floats wide cannot be binned. The properties cover it.
            if law.variance().sqrt() > 1e-12 * law.mean() {
                Reference::from_cdf(b, c).assert_drawn_by_all(Method::Auto, DRAWS);
            }
        }
    }
}
