//! What holds for any history.

use gunnar_archive::{Archive, Control, Cut, ErrorKind, fold_to, verify};
use proptest::prelude::*;
use proptest::sample::Index;
use pwarc_testkit::gunnar::Server;
use pwarc_testkit::seeded;

use crate::support::*;

#[derive(Debug, Clone)]
enum Event {
    Push(usize),
    /// Two pushes, of which the second finishes first.
    Overtake(usize, usize),
    SetRef(String, Option<String>),
    Retire,
    Compact,
    /// A cut on one of the earlier archives.
    Cut(Index),
}

fn history() -> impl Strategy<Value = Vec<Event>> {
    let len = || prop_oneof![20..200usize, 20..40_000usize];
    let event = prop_oneof![
        3 => len().prop_map(Event::Push),
        1 => (len(), len()).prop_map(|(slow, quick)| Event::Overtake(slow, quick)),
        2 => ("[a-c温]{0,9}", prop::option::of("[0-9]{0,5}")).prop_map(|(name, to)| Event::SetRef(name, to)),
        1 => Just(Event::Retire),
        1 => Just(Event::Compact),
        3 => any::<Index>().prop_map(Event::Cut),
    ];
    prop::collection::vec(event, 0..25)
}

fn cut_on(repo: &Repo, base: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Cut::new(&repo.path).base(archive(base)).to_writer(&mut bytes).unwrap();
    bytes
}

/// Returns the repository, its server, and its archives, the last of which is of the final state.
fn play(history: &[Event]) -> (Repo, Server, Vec<Vec<u8>>) {
    let repo = Repo::missing();
    let mut server = Server::create(&repo.path);
    let mut cuts = vec![repo.cut(0)];
    for (event, seed) in history.iter().zip(0..) {
        match event {
            Event::Push(len) => server.push(*len, seed),
            Event::Overtake(slow, quick) => {
                let slow = server.reserve(*slow, seed);
                server.push(*quick, !seed);
                server.finish(&slow);
            }
            Event::SetRef(name, target) => server.set_ref(name, target.as_deref()),
            Event::Retire => server.retire(0),
            Event::Compact => server.compact(),
            Event::Cut(base) => cuts.push(cut_on(&repo, base.get::<Vec<u8>>(&cuts))),
        }
    }
    cuts.push(cut_on(&repo, &cuts[cuts.len() - 1]));
    (repo, server, cuts)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_history_restores_and_folds_to_its_source(history in history(), keys in any::<[u8; 32]>()) {
        let (source, server, cuts) = play(&history);
        // Compact before the last cut. Otherwise two ref logs could have the same rows and length but different bytes,
        // and either would be a right result.
        server.compact();
        let last = cut_on(&source, &cuts[cuts.len() - 1]);
        let mut shuffled: Vec<_> = keys.iter().zip(cuts.iter().chain([&last]).map(|bytes| archive(bytes))).collect();
        shuffled.sort_by_key(|(key, _)| **key);
        let shuffled: Vec<Archive> = shuffled.into_iter().map(|(_, archive)| archive).collect();

        let at_once = Repo::missing();
        let growing = Repo::missing();
        let mut folded = Vec::new();
        at_once.restore(shuffled.clone()).unwrap();
        prop_assert!(at_once.tree() == source.tree());
        let in_order: Vec<Archive> = cuts.iter().chain([&last]).map(|bytes| archive(bytes)).collect();
        for len in 1..=in_order.len() {
            growing.restore(in_order[..len].to_vec()).unwrap();
        }
        prop_assert!(growing.tree() == source.tree());
        fold_to(shuffled, &mut folded, &Control::new()).unwrap();
        prop_assert!(folded == source.cut(0));
    }

    #[test]
    fn any_flipped_byte_is_refused(history in history(), at in any::<Index>(), flip in 1..=255u8) {
        let (_, _, mut cuts) = play(&history);
        let copy = Repo::missing();
        let mut last = cuts.pop().unwrap();
        copy.restore(cuts.iter().map(|bytes| archive(bytes)).collect()).unwrap();
        let before = copy.tree();
        *at.get_mut(&mut last) ^= flip;
        prop_assert!(copy.pipe(&last).is_err());
        prop_assert!(copy.tree() == before);
    }

    #[test]
    fn forks_with_equal_sizes_never_mix(history in history(), compact in any::<bool>()) {
        let fork = |target| {
            let (repo, mut server, _) = play(&history);
            server.push(100, 0);
            server.set_ref("topic", Some(target));
            (repo, server)
        };
        let (ours, _) = fork("1");
        let (theirs, mut server) = fork("2");
        let from = ours.tree()[PACK].len() as u64;
        server.push(100, 1);
        if compact {
            server.compact();
        }
        ours.refuses(&theirs.cut(from), ErrorKind::Rewritten(gunnar_archive::Check::Refs), "L3");
    }

    #[test]
    fn logs_with_any_damage_cause_no_panic(edits in prop::collection::vec(any::<(bool, Index, u8)>(), 1..6)) {
        let mut tree = store("sub-g5");
        for (journal, at, byte) in edits {
            *at.get_mut(tree.get_mut(if journal { JOURNAL } else { REFS }).unwrap()) = byte;
        }
        let pack = &tree[PACK];
        let file = |name| (name, 0, &tree[name][..]);
        let increment = assemble(68557, pack, &[(PACK, 68557, &pack[68557..]), file(JOURNAL), file(REFS)]);
        verify([archive(&increment)], &Control::new()).unwrap();
        let target = Repo::of("sub-g4");
        if target.pipe(&increment).is_err() {
            prop_assert!(target.tree() == store("sub-g4"));
        }
    }
}
