//! `adaptive_quadrature`, against a value that it does not compute.

use std::f64::consts::{EULER_GAMMA, LN_10};

use crate::program::{Example, best_device};

const NAME: &str = "adaptive_quadrature";

/// E₁(10⁻³⁰) − E₁(1). Near zero, E₁(x) is −γ − ln x.
const EXACT: f64 = 30.0 * LN_10 - EULER_GAMMA - 0.219_383_934_395_520_3;

#[test]
fn both_versions_enclose_the_integral_as_tightly_as_asked() {
    let example = Example::new(NAME);
    for digits in [1, 5] {
        let lines = example.succeeds(&["--digits", &digits.to_string()]);
        assert_eq!(lines[0], format!("Device: {}", best_device()));
        let results = [(2, "Spawned tasks: "), (3, "Host-driven: ")].map(|(index, name)| {
            let words = lines[index].strip_prefix(name).expect(name).split(' ');
            let figures = Vec::from_iter(words.filter_map(|word| word.parse::<f64>().ok()));
            let [lower, upper, pieces, _millis] = figures[..] else {
                panic!("{lines:?}");
            };
            assert!(lower < EXACT && EXACT < upper, "{lines:?}");
            assert!(upper - lower <= EXACT * 0.1_f64.powi(digits), "{lines:?}");
            pieces
        });
        assert_eq!(results[0], results[1], "both cut the same pieces");
    }
}

#[test]
fn it_refuses_more_digits_than_it_can_give() {
    Example::new(NAME).refuses_usage(&["--digits", "11"], "--digits");
}
