use proptest::prelude::*;
use pwarc_core::ids::{IdError, Purpose, select};
use pwarc_core::names::{check_relative, file_name_for, percent_decode};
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

#[test]
fn a_broken_percent_escape_is_refused() {
    assert_eq!(percent_decode("a%2Fb%c3"), Some(b"a/b\xC3".to_vec()));
    assert_eq!(["%", "a%4", "%4G", "%%41", "%é"].map(percent_decode), [const { None }; 5]);
}

#[test]
fn a_whole_id_wins_and_destroying_takes_more_than_any_start() {
    let uuid = "0199c3a2-7d41-7b02-9f6e-5c1d8a34e2b7";
    let ids = ["fix-2", "fix", "release-notes-2", "release-notes-2", uuid];
    assert_eq!(select("fix", ids, Purpose::Destroy), Ok("fix"));
    assert_eq!(select("release-notes", ids, Purpose::Read), Ok("release-notes-2"));
    assert_eq!(select(&uuid[..8], ids, Purpose::Destroy), Ok(uuid));
    for typed in ["release-notes", &uuid[..7]] {
        assert!(matches!(select(typed, ids, Purpose::Destroy), Err(IdError::TooShort { .. })));
    }
    assert_eq!(select("f", ids, Purpose::Read).unwrap_err().to_string(), r#"2 ids start with "f": fix, fix-2"#);
    assert!(matches!(select("", [uuid], Purpose::Read), Err(IdError::NotFound { .. })));
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(256))]

    #[test]
    fn a_file_name_decodes_to_its_key(bytes in prop::collection::vec(any::<u8>(), 5..60)) {
        prop_assert_eq!(percent_decode(&file_name_for(&bytes)), Some(bytes));
    }

    #[test]
    fn fractional_milliseconds_survive_a_file_time(millis in 1e12..4e12f64) {
        // Windows counts time in steps of 100 ns, and a number of this size is no finer than 500 ns.
        let tolerance = if cfg!(windows) { 0.0005 } else { 0.0 };
        prop_assert!((time::to_millis_f64(time::from_millis(millis).unwrap()) - millis).abs() <= tolerance);
    }
}
