//! What the off-site backup reads from its place: the names of objects, and indexes.

use pwarc_testkit::read_tree;

pub fn names_and_indexes(input: &[u8]) {
    session_backup::parse_untrusted(input);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let place = read_tree(&crate::root().join("sessions/session-backup/tests/fixtures/v1/place"));
    let piece = format!(r#"{{"pack":"{0}","sha256":"{0}","len":7}}"#, "ab".repeat(32));
    let file = format!(r#"{{"slot":1,"id":"a","path":"/a.jsonl","modified":5,"superseded":true,"pieces":[{piece}]}}"#);
    let session =
        format!(r#"{{"id":"a","agent":"pi","title":"t","needs":["b"],"activity":3,"saved":4,"files":[{file}]}}"#);
    let index = format!(r#"{{"machine":"m","sessions":[{session},{session}]}}"#);
    place.into_keys().chain([index]).map(String::into_bytes).collect()
}
