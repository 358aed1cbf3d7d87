//! Three machines, each with its own clock and its own clone of the mirror, do whatever a seed tells them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use archive_record::State;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, Tree, read_tree, write_tree};
use session_sync::{Action, Options, Resolution};

use crate::world::*;

const STEPS: usize = 70;

struct Node {
    machine: Machine,
    skew: i64,
    /// The remote as this clone last saw it.
    fetched: Tree,
    /// The clone and `fetched` at an earlier time, to be reset to.
    earlier: (Tree, Tree),
    archived: BTreeMap<String, Vec<u8>>,
    open: Option<(String, PathBuf)>,
}

struct World {
    rng: Rng,
    nodes: Vec<Node>,
    remote: Tree,
    step: i64,
    /// By file, every line that was written to it.
    written: BTreeMap<String, BTreeSet<String>>,
    /// By file, the lines that a user had in it when deleting it.
    deleted: BTreeMap<String, BTreeSet<String>>,
    /// How often a copied file lacked a branch.
    questions: usize,
}

fn entry_lines(bytes: &[u8]) -> BTreeSet<String> {
    str::from_utf8(bytes).unwrap().split_inclusive('\n').skip(1).map(str::to_owned).collect()
}

impl Node {
    fn clone_tree(&self) -> Tree {
        let [_, tree] = self.machine.files();
        tree
    }

    fn check_out(&self, tree: &Tree) {
        let now = self.clone_tree();
        now.keys()
            .filter(|path| !tree.contains_key(*path))
            .for_each(|path| fs::remove_file(self.machine.root().join(path)).unwrap());
        write_tree(
            self.machine.root(),
            &tree.clone().into_iter().filter(|(path, it)| now.get(path) != Some(it)).collect(),
        );
    }

    /// Pulls as Git would: two changed sessions become a union of lines, and a change beats a removal.
    fn pull(&mut self, remote: &Tree) {
        let ours = self.clone_tree();
        let merge = |path: &String| match (self.fetched.get(path), ours.get(path), remote.get(path)) {
            (base, ours, theirs) if ours == base || ours == theirs => theirs.cloned(),
            (base, ours, theirs) if theirs == base => ours.cloned(),
            (_, Some(ours), Some(theirs)) => {
                let shared = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
                let start = theirs[..shared].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
                Some([ours, &theirs[start..]].concat())
            }
            (_, ours, theirs) => ours.or(theirs).cloned(),
        };
        self.check_out(
            &ours.keys().chain(remote.keys()).filter_map(|path| Some((path.clone(), merge(path)?))).collect(),
        );
        self.fetched = remote.clone();
    }

    /// Syncs, and says whether that changed anything.
    fn sync(&self) -> bool {
        let untouched = self.open.as_ref().map(|(file, _)| (file, self.machine.get(file)));
        let report = self.machine.sync_with(Options::new().confirm_deletions(true));
        assert_eq!(report.count(Action::Conflict), 0, "{report:?}");
        assert!(untouched.is_none_or(|(file, bytes)| self.machine.get(file) == bytes));
        !report.changes.is_empty()
    }

    fn close(&mut self) {
        self.open.take().iter().for_each(|(_, marker)| fs::remove_file(marker).unwrap());
    }
}

impl World {
    fn act(&mut self) {
        self.step += 1;
        let (rng, step) = (&mut self.rng, self.step);
        let other = self.nodes[rng.below(3)].machine.clone();
        let node = &mut self.nodes[rng.below(3)];
        let machine = node.machine.clone();
        let files: Vec<_> = read_tree(&machine.folder()).into_keys().collect();
        let file = files.get(rng.below(files.len())).cloned();
        let closed = file.clone().filter(|file| node.open.as_ref().is_none_or(|(open, _)| open != file));
        match (rng.below(27), file, closed) {
            (0..=6, Some(file), _) => {
                let ids = ids(&machine.get(&file));
                let ids: Vec<_> = ids.split(' ').collect();
                let parent = if rng.one_in(4) { rng.pick(&ids) } else { ids[ids.len() - 1] };
                let kind = if rng.one_in(4) { "label" } else { "message" };
                let line = entry(kind, &format!("e{step}"), parent, step + node.skew);
                machine.append(&file, &line);
                self.written.entry(file).or_default().insert(line);
            }
            (7, _, Some(file)) => {
                self.deleted.entry(file.clone()).or_default().extend(entry_lines(&machine.get(&file)));
                machine.remove(&file);
            }
            (8, _, Some(file)) => {
                node.archived.insert(file.clone(), machine.get(&file));
                machine.archive(&file);
            }
            (9, ..) => {
                if let Some((file, bytes)) = node.archived.pop_first().filter(|(file, _)| !machine.has(file)) {
                    write(&machine.path(&file), &bytes);
                    machine.record(&file, State::Restored, &bytes).unwrap();
                }
            }
            (10, file, _) => {
                node.close();
                node.open = file.filter(|_| rng.one_in(2)).map(|file| (file.clone(), machine.open(&file)));
            }
            (11, ..) if rng.one_in(2) => node.earlier = (node.clone_tree(), node.fetched.clone()),
            (11, ..) => {
                node.check_out(&node.earlier.0);
                node.fetched = node.earlier.1.clone();
            }
            (12..=13, ..) => node.pull(&self.remote),
            (14..=16, ..) => drop(node.sync()),
            (17..=22, ..) => {
                if rng.one_in(2) {
                    node.sync();
                }
                Self::exchange(node, &mut self.remote);
            }
            (23..=25, _, Some(file)) => {
                // All that it had is safe before another machine's copy is put over it.
                Self::exchange(node, &mut self.remote);
                if machine.has(&file) && other.has(&file) {
                    let [from, to] = [&other, &machine].map(|it| it.environment.cwd().to_str().unwrap());
                    write(&machine.path(&file), replace(&other.get(&file), from, to));
                    for id in machine.sync().changes.into_iter().filter_map(|change| change.conflict) {
                        machine.resolve(&id, Resolution::External).unwrap();
                        self.questions += 1;
                    }
                }
            }
            _ if self.written.len() < 4 => {
                let (id, line) = (format!("s{step}"), entry("message", "root", "", step + node.skew));
                machine.put(&format!("{id}.jsonl"), header(&id) + &line);
                self.written.insert(format!("{id}.jsonl"), [line].into());
            }
            _ => {}
        }
    }

    /// Pulls, syncs and pushes, and says whether the sync changed anything.
    fn exchange(node: &mut Node, remote: &mut Tree) -> bool {
        node.pull(remote);
        let changed = node.sync();
        *remote = node.clone_tree();
        node.fetched = remote.clone();
        changed
    }

    fn settle(&mut self) {
        self.nodes.iter_mut().for_each(Node::close);
        let mut round =
            || self.nodes.iter_mut().map(|node| Self::exchange(node, &mut self.remote)).filter(|it| *it).count();
        assert!((0..6).any(|_| round() + round() == 0), "the machines do not settle");
    }

    /// Checks the settled world, and counts the sessions that are left.
    fn check(&self) -> usize {
        let mut left = 0;
        for (file, written) in &self.written {
            let mirrored = self.remote.get(&format!("{PROJECT}/{file}"));
            let lines = mirrored.map(|bytes| entry_lines(bytes)).unwrap_or_default();
            let deleted = self.deleted.get(file).cloned().unwrap_or_default();
            assert!(lines.is_subset(written), "{file} has an invented line");
            let lost: Vec<_> =
                written.iter().filter(|line| !lines.contains(*line) && !deleted.contains(*line)).collect();
            assert!(lost.is_empty(), "{file} has lost {lost:?}");
            let order = |bytes: &[u8]| ids(&session_sync::merge::Session::parse(bytes).unwrap().to_bytes());
            for machine in self.nodes.iter().map(|node| &node.machine) {
                let record = archive_record::ArchiveRecord::read(&machine.environment, &machine.control).unwrap();
                if machine.has(file) || !record.is_away(&machine.path(file)) {
                    let local = fs::read(machine.path(file)).ok();
                    assert_eq!(local.map(|bytes| ids(&bytes)), mirrored.map(|bytes| order(bytes)), "{file}");
                }
            }
            left += usize::from(mirrored.is_some());
        }
        left
    }
}

#[test]
pub fn three_machines_converge_and_lose_no_turn() {
    let (mut left, mut made, mut questions) = (0, 0, 0);
    for seed in 0..pwarc_testkit::seeded(60).cases {
        println!("seed {seed}");
        let (root, mut rng) = (scratch(), Rng::new(seed.into()));
        let node = |name: &str| {
            let machine = Machine::new(root.path(), name).with(|config| config.sync_root.push(name));
            let machine = machine.under(&pwarc_core::Control::new().with_threads(1));
            fs::create_dir(machine.root()).unwrap();
            machine.sync();
            let [_, tree] = machine.files();
            let (skew, earlier) = (rng.below(200) as i64 - 100, (tree.clone(), tree.clone()));
            Node { machine, skew, fetched: tree, earlier, archived: BTreeMap::new(), open: None }
        };
        let nodes = Vec::from(["alice", "bob", "carol"].map(node));
        let (remote, written, deleted) = (nodes[0].fetched.clone(), BTreeMap::new(), BTreeMap::new());
        let mut world = World { rng, nodes, remote, step: 0, written, deleted, questions: 0 };
        (0..STEPS).for_each(|_| world.act());
        world.settle();
        left += world.check();
        made += world.written.len();
        questions += world.questions;
    }
    assert!(questions > 0, "no history put a copy with a missing branch over a file");
    assert!(left < made && left > made / 3, "{left} of {made} sessions are left, so the histories are lopsided");
}
