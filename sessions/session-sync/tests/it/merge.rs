//! The pure merge, against Pi's own files and as laws.

use std::collections::BTreeSet;

use proptest::prelude::*;
use session_sync::SameIdConflict;
use session_sync::merge::{Ambiguity, Baseline, Merge, Session};

use crate::world::{entry, fixture, header, ids, replace, session, turns};

fn merge_under(policy: SameIdConflict, base: Option<&[u8]>, a: &[u8], b: &[u8]) -> Result<Vec<u8>, Ambiguity> {
    let baseline = base.map(|bytes| Baseline::of(&Session::parse(bytes).unwrap()));
    let merge = Merge::new().with_baseline(baseline.as_ref()).with_same_id(policy);
    merge.run(&Session::parse(a).unwrap(), &Session::parse(b).unwrap()).map(|merged| merged.to_bytes())
}

fn merge(base: Option<&[u8]>, a: &[u8], b: &[u8]) -> Result<Vec<u8>, Ambiguity> {
    merge_under(SameIdConflict::Conflict, base, a, b)
}

#[test]
pub fn pis_own_files_merge_to_the_recommended_order() {
    let base = fixture("merge/base");
    for (a, b, expected) in [
        ("merge/side-a", "merge/side-b", "merge/merged-a-then-b"),
        ("merge/side-a", "merge/side-c-opened-only", "merge/merged-a-c-active-last"),
        ("merge/side-a", "merge/merged-a-c-by-time", "merge/merged-a-c-active-last"),
        ("merge/base", "merge/side-b", "merge/side-b"),
        ("merge/side-a", "merge/merged-b-then-a", "merge/merged-b-then-a"),
        ("merge/merged-a-then-b", "merge/merged-b-then-a", "merge/merged-a-then-b"),
        ("legacy/v1", "legacy/v1-after-open-1", "legacy/v1-after-open-1"),
        ("legacy/v2", "legacy/v2-after-open", "legacy/v2-after-open"),
    ] {
        for base in [None, a.starts_with("merge").then_some(&*base)] {
            assert_eq!(merge(base, &fixture(a), &fixture(b)).unwrap(), fixture(expected), "{a} with {b}");
            assert_eq!(merge(base, &fixture(b), &fixture(a)).unwrap(), fixture(expected), "{b} with {a}");
        }
    }
}

#[test]
pub fn two_migrations_of_one_file_are_matched_by_position() {
    let one = fixture("legacy/v1-after-open-1");
    let two = fixture("legacy/v1-after-open-2");
    let longer_one = [&one, turns("x<1ac08775").as_bytes()].concat();
    let longer_two = [&two, turns("y<b95ddb39").as_bytes()].concat();
    assert_eq!(merge(None, &one, &two).unwrap(), two);
    assert_eq!(merge(None, &longer_one, &two).unwrap(), longer_one);
    assert_eq!(merge(None, &one, &longer_two).unwrap(), longer_two);
    assert_eq!(merge(None, &longer_one, &longer_two), Err(Ambiguity::Legacy));
}

#[test]
pub fn a_file_without_ids_merges_only_with_its_prefix() {
    let v1 = fixture("legacy/v1");
    let start = v1.split_inclusive(|&byte| byte == b'\n').take(3).collect::<Vec<_>>().concat();
    assert_eq!(merge(None, &start, &v1).unwrap(), v1);
    assert_eq!(merge(None, &v1, &start).unwrap(), v1);
    assert_eq!(merge(None, &v1, &replace(&v1, "Kept answer", "Other answer")), Err(Ambiguity::Legacy));
}

#[test]
fn a_version_2_addition_gets_the_role_of_version_3() {
    let hook = turns("z<a0000003").replace("user", "hookMessage");
    let merged = merge(None, &[&fixture("legacy/v2"), hook.as_bytes()].concat(), &fixture("legacy/v2-after-open"));
    assert_eq!(
        merged.unwrap(),
        [&fixture("legacy/v2-after-open"), hook.replace("hookMessage", "custom").as_bytes()].concat()
    );
}

#[test]
pub fn one_id_with_two_contents_follows_the_policy() {
    let base = session("a b<a");
    let edited = base.replace("text of a", "redacted");
    let grown = session("a b<a c<b");
    let run = |policy, base: Option<&String>, a: &String, b: &String| {
        let base = base.map(String::as_bytes);
        let one = merge_under(policy, base, a.as_bytes(), b.as_bytes());
        let other = merge_under(policy, base, b.as_bytes(), a.as_bytes());
        assert_eq!(one, other);
        one.map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let clash = Err(Ambiguity::SameId("a".into()));
    assert_eq!(run(SameIdConflict::Conflict, Some(&base), &edited, &base), Ok(edited.clone()));
    assert_eq!(run(SameIdConflict::Conflict, Some(&base), &edited, &grown), clash);
    assert_eq!(run(SameIdConflict::NewerWins, Some(&base), &edited, &grown), Ok(edited.clone() + &turns("c<b")));
    assert_eq!(run(SameIdConflict::NewerWins, None, &edited, &grown), clash);
    let later = header("s") + &entry("message", "a", "", 1000);
    assert_eq!(run(SameIdConflict::NewerWins, None, &later, &base), Ok(later + &turns("b<a")));
}

#[test]
fn edits_that_together_make_a_cycle_are_ambiguous() {
    let base = session("a b").into_bytes();
    let one = session("a<b b").into_bytes();
    let other = session("a b<a").into_bytes();
    let merged = merge_under(SameIdConflict::NewerWins, Some(&base), &one, &other);
    assert!(matches!(merged, Err(Ambiguity::BrokenTree(_))), "{merged:?}");
}

#[test]
fn long_ids_that_start_alike_stay_apart() {
    let one = session("a b0190000-0000-7000-8000-000000000001<a");
    let other = session("a b0190000-0000-7000-8000-000000000002<a");
    assert_eq!(ids(&merge(None, one.as_bytes(), other.as_bytes()).unwrap()).split(' ').count(), 3);
}

#[test]
fn a_repeated_last_line_stays_the_leaf() {
    assert_eq!(ids(&Session::parse(session("a b<a c<a b<a").as_bytes()).unwrap().to_bytes()), "a c b");
}

/// Three versions of one tree: each holds some of its entries, with their ancestors, in an order of its own.
fn versions() -> impl Strategy<Value = [Vec<u8>; 3]> {
    let spelling = prop::sample::select(vec![r#"\ud83c"#, r#"\u00e9"#, "é", "\u{2028}", r#"\/"#, r#"","n":1E5,"x":""#]);
    let node = (any::<prop::sample::Index>(), 0..6i64, any::<bool>(), spelling, any::<[Option<u8>; 3]>());
    prop::collection::vec(node, 0..14).prop_map(|nodes| {
        let parent = |at: usize| nodes[at].0.index(at + 1).checked_sub(1);
        [0, 1, 2].map(|side| {
            let mut wanted: Vec<_> = (0..nodes.len()).filter(|&at| nodes[at].4[side].is_some()).collect();
            wanted.sort_by_key(|&at| nodes[at].4[side]);
            let mut text = header("s");
            let mut written = BTreeSet::new();
            for end in wanted {
                let path: Vec<_> = std::iter::successors(Some(end), |&at| parent(at)).collect();
                for &at in path.iter().rev().filter(|&&at| written.insert(at)) {
                    let (_, second, content, spelling, _) = nodes[at];
                    let above = parent(at).map_or(String::new(), |above| format!("e{above}"));
                    let kind = if content { "message" } else { "label" };
                    text += &entry(kind, &format!("e{at}"), &above, second).replace("text of", spelling);
                }
            }
            text.into_bytes()
        })
    })
}

fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    lines.sort_unstable();
    lines
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(400))]

    #[test]
    fn the_merge_is_commutative([a, b, base] in versions()) {
        prop_assert_eq!(merge(None, &a, &b), merge(None, &b, &a));
        if base != a && base != b {
            prop_assert_eq!(merge(Some(&base), &a, &b), merge(Some(&base), &b, &a));
        }
    }

    #[test]
    fn the_merge_is_idempotent([a, b, _] in versions()) {
        prop_assert_eq!(&merge(None, &a, &a).unwrap(), &a);
        let merged = merge(None, &a, &b).unwrap();
        for again in [&a, &b, &merged] {
            prop_assert_eq!(&merge(None, &merged, again).unwrap(), &merged);
        }
    }

    #[test]
    fn the_merge_keeps_the_bytes_of_every_entry_once([a, b, base] in versions()) {
        let union: BTreeSet<_> = lines(&a).into_iter().chain(lines(&b)).collect();
        let merged = merge(Some(&base), &a, &b).unwrap();
        prop_assert_eq!(lines(&merged), Vec::from_iter(union));
    }

    #[test]
    fn damage_gives_an_error_or_a_session_that_reads_back([mut a, b, _] in versions(), hits in any::<[(prop::sample::Index, u8); 2]>()) {
        for (at, byte) in hits {
            let at = at.index(a.len());
            a[at] = byte;
        }
        if let Ok(damaged) = Session::parse(&a) && let Ok(merged) = Merge::new().run(&damaged, &Session::parse(&b).unwrap()) {
            let bytes = merged.to_bytes();
            prop_assert!(Session::parse(&bytes).unwrap().same_as(&merged));
        }
    }
}
