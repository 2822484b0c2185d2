//! Assertions with short reports.

use std::fmt::Debug;

/// Asserts that a result is that variant of `Error`, and that its message has each phrase.
macro_rules! assert_fails {
    ($result:expr, $variant:ident $(, $phrase:expr)* $(,)?) => {{
        let Err(error) = $result else {
            panic!("it succeeded, but should have failed with {}", stringify!($variant));
        };
        let error = async_hip::Error::from(error);
        assert!(matches!(error, async_hip::Error::$variant { .. }), "{error:?}");
        $(
            let phrase = $phrase.to_string();
            assert!(error.to_string().contains(&phrase), "`{phrase}` is not in: {error}");
        )*
    }};
}

/// Reports the first difference only, since the slices can have millions of elements.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    if found != expected {
        let at = found
            .iter()
            .zip(expected)
            .position(|(a, b)| a != b)
            .unwrap();
        let (len, found, expected) = (found.len(), &found[at], &expected[at]);
        panic!("element {at} of {len} is {found:?}, not {expected:?}");
    }
}

/// Bytes with no period, so that a chunk in the wrong place shows.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
