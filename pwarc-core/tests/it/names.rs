use proptest::prelude::*;
use pwarc_core::names::{check_relative, file_name_for, percent_decode, percent_encode};
use pwarc_core::time;

#[test]
fn relative_paths_are_judged_by_segment() {
    for bad in ["", "/a", "C:a", "a\\b", "a\0", "a//b", "a/", "./a", "a/../b"] {
        assert!(check_relative(bad).is_err(), "{bad:?}");
    }
    assert_eq!(check_relative("my..store/.a"), Ok(()));
}

#[test]
fn awkward_keys_get_digest_names() {
    for key in ["", "con", "com1", &"x".repeat(201)] {
        assert!(file_name_for(key.as_bytes()).starts_with('~'), "{key}");
    }
    assert_ne!(file_name_for(b"A").to_lowercase(), file_name_for(b"a"));
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(256))]

    #[test]
    fn percent_encoding_round_trips(bytes: Vec<u8>) {
        prop_assert_eq!(percent_decode(&percent_encode(&bytes, |_| true)), Some(bytes));
    }

    #[test]
    fn fractional_milliseconds_survive_a_file_time(millis in 1e12..4e12f64) {
        prop_assert_eq!(time::to_millis_f64(time::from_millis(millis).unwrap()), millis);
    }
}
