//! Three machines, each with its own clock and its own clone of the mirror, do whatever a seed tells them.
//!
//! Afterwards they must agree on every session, and no line may be missing that no user deleted. A deletion does not
//! excuse the lines of a copy that was restored from an archive after it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use archive_record::ArchiveRecord;
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{Rng, Tree, read_tree, write_tree};
use session_sync::merge::Session;
use session_sync::{Action, Control, ErrorKind, Options, Resolution};

use crate::late_writes::sync_interrupted;
use crate::world::*;

const STEPS: usize = 80;
const MAX_SESSIONS: usize = 4;

type LinesByFile = BTreeMap<String, BTreeSet<String>>;

fn entry_lines(bytes: &[u8]) -> BTreeSet<String> {
    let lines = str::from_utf8(bytes).unwrap().split_inclusive('\n');
    lines.filter(|line| !line.starts_with(r#"{"type":"session""#)).map(str::to_owned).collect()
}

/// A clone of the mirror at one time.
#[derive(Clone)]
struct Checkout {
    files: Tree,
    /// The remote as the clone had last seen it.
    fetched: Tree,
}

struct Node {
    machine: Machine,
    /// How many seconds its clock is ahead.
    skew: i64,
    /// The remote as its clone last saw it.
    fetched: Tree,
    /// An earlier state that its clone can be reset to.
    earlier_clone: Checkout,
    /// An earlier copy of Pi's folder, which can be put back.
    earlier_folder: Tree,
    archived: BTreeMap<String, Vec<u8>>,
    /// The open session and its marker.
    open: Option<(String, PathBuf)>,
}

impl Node {
    fn new(root: &std::path::Path, name: &str, skew: i64) -> Self {
        let machine = Machine::new(root, name).with(|config| config.mirror.push(name));
        let machine = machine.under(&Control::new().with_threads(1));
        fs::create_dir(machine.root()).unwrap();
        machine.sync();
        let [_, files] = machine.files();
        Self {
            machine,
            skew,
            fetched: files.clone(),
            earlier_clone: Checkout { fetched: files.clone(), files },
            earlier_folder: Tree::new(),
            archived: BTreeMap::new(),
            open: None,
        }
    }

    fn clone_files(&self) -> Tree {
        let [_, files] = self.machine.files();
        files
    }

    /// Makes its clone hold `files`, and touches only those that differ.
    fn check_out(&self, mut files: Tree) {
        let current = self.clone_files();
        for path in current.keys().filter(|path| !files.contains_key(*path)) {
            fs::remove_file(self.machine.root().join(path)).unwrap();
        }
        files.retain(|path, bytes| current.get(path) != Some(bytes));
        write_tree(self.machine.root(), &files);
    }

    /// Pulls as Git would: two changed sessions become a union of lines, and a change beats a removal.
    fn pull(&mut self, remote: &Tree) {
        let ours = self.clone_files();
        let merge = |path: &String| match (self.fetched.get(path), ours.get(path), remote.get(path)) {
            (base, ours, theirs) if ours == base || ours == theirs => theirs.cloned(),
            (base, ours, theirs) if theirs == base => ours.cloned(),
            (_, Some(ours), Some(theirs)) => {
                let shared = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
                let start = theirs[..shared].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
                Some([ours, &theirs[start..]].concat())
            }
            (_, ours, theirs) => ours.or(theirs).cloned(),
        };
        self.check_out(
            ours.keys().chain(remote.keys()).filter_map(|path| Some((path.clone(), merge(path)?))).collect(),
        );
        self.fetched = remote.clone();
    }

    /// Syncs, and says whether that changed anything.
    fn sync_with(&self, options: Options) -> bool {
        let open_file = || self.open.as_ref().map(|(file, _)| self.machine.get(file));
        let before = open_file();
        let report = self.machine.sync_with(options);
        assert_eq!(report.count(Action::Conflict), 0, "{report:?}");
        assert_eq!(open_file(), before);
        !report.changes.is_empty()
    }

    /// Pulls, syncs and pushes, and says whether the sync changed anything.
    fn exchange(&mut self, remote: &mut Tree) -> bool {
        self.pull(remote);
        let changed = self.sync_with(Options::new());
        *remote = self.clone_files();
        self.fetched = remote.clone();
        changed
    }

    /// Syncs, answers every question about a missing branch with "bring it back", and counts the questions.
    fn sync_and_answer(&self) -> usize {
        let questions: Vec<_> = self.machine.sync().changes.into_iter().filter_map(|change| change.conflict).collect();
        for id in &questions {
            self.machine.resolve(id, Resolution::Mirror).unwrap();
        }
        questions.len()
    }

    fn close(&mut self) {
        if let Some((_, marker)) = self.open.take() {
            fs::remove_file(marker).unwrap();
        }
    }
}

/// How often the rarer events happened, to show that the histories are varied enough.
#[derive(Debug, Default)]
struct Tally {
    sessions_made: usize,
    sessions_left: usize,
    missing_branches: usize,
    sessions_lost_by_putting_back: usize,
    restores_after_a_deletion: usize,
    unseen_writes: usize,
}

struct World<'t> {
    rng: Rng,
    nodes: Vec<Node>,
    remote: Tree,
    step: i64,
    /// Every line that was written.
    written: LinesByFile,
    /// The lines that a user had in a file when deleting it, unless they were restored afterwards.
    deleted: LinesByFile,
    tally: &'t mut Tally,
}

impl World<'_> {
    /// One machine does one thing.
    fn act(&mut self) {
        self.step += 1;
        let index = self.rng.below(3);
        let node = &mut self.nodes[index];
        let files: Vec<_> = read_tree(&node.machine.folder()).into_keys().collect();
        let file = files.get(self.rng.below(files.len())).cloned();
        let closed = file.clone().filter(|file| node.open.as_ref().is_none_or(|(open, _)| open != file));
        let choice = self.rng.below(35);
        println!("step {}: machine {index} does {choice} with {file:?}", self.step);
        match (choice, file, closed) {
            (0..=5, Some(file), _) => {
                let line = self.new_turn(index, &file);
                self.nodes[index].machine.append(&file, &line);
            }
            (6..=7, _, Some(file)) => self.delete(index, file),
            (8..=9, _, Some(file)) => self.archive(index, file),
            (10..=11, ..) => self.restore(index),
            (12, file, _) => {
                node.close();
                node.open = file.filter(|_| self.rng.one_in(2)).map(|file| (file.clone(), node.machine.open(&file)));
            }
            (13, ..) if self.rng.one_in(2) => {
                node.earlier_clone = Checkout { files: node.clone_files(), fetched: node.fetched.clone() };
            }
            (13, ..) => {
                node.check_out(node.earlier_clone.files.clone());
                node.fetched = node.earlier_clone.fetched.clone();
            }
            (14..=15, ..) => node.pull(&self.remote),
            (16..=18, ..) => {
                node.sync_with(Options::new());
            }
            (19..=24, ..) => {
                node.exchange(&mut self.remote);
            }
            (25..=27, _, Some(file)) => self.copy_from_another_machine(index, &file),
            (28, ..) => node.earlier_folder = read_tree(&node.machine.folder()),
            (29, ..) => self.put_folder_back(index),
            (30..=31, _, Some(file)) => self.write_during_a_sync(index, file),
            _ if self.written.len() < MAX_SESSIONS => {
                let id = format!("s{}", self.step);
                let line = entry("message", "root", "", self.step + node.skew);
                node.machine.put(&format!("{id}.jsonl"), header(&id) + &line);
                self.written.insert(format!("{id}.jsonl"), [line].into());
            }
            _ => {}
        }
    }

    /// A line that continues `file`, mostly at its end. It counts as written from now on.
    fn new_turn(&mut self, index: usize, file: &str) -> String {
        let node = &self.nodes[index];
        let ids = ids(&node.machine.get(file));
        let ids: Vec<_> = ids.split(' ').collect();
        let parent = if self.rng.one_in(4) { self.rng.pick(&ids) } else { ids[ids.len() - 1] };
        let kind = if self.rng.one_in(4) { "label" } else { "message" };
        let line = entry(kind, &format!("e{}", self.step), parent, self.step + node.skew);
        self.written.entry(file.to_owned()).or_default().insert(line.clone());
        line
    }

    /// Removes `file`, and sometimes confirms that. Otherwise a later sync may bring it back.
    fn delete(&mut self, index: usize, file: String) {
        let node = &self.nodes[index];
        let lines = entry_lines(&node.machine.get(&file));
        node.machine.remove(&file);

        self.deleted.entry(file).or_default().extend(lines);
        // The user confirms only when a sync would ask. At any other time it would be an answer to an earlier question.
        let asks = node.machine.sync_with(Options::new().dry_run(true)).notes.iter().any(|note| note.hint.is_some());
        if asks && self.rng.one_in(2) {
            node.sync_with(Options::new().confirm_deletions(true));
        }
    }

    /// Archives `file`, either with a record or as pi-web does. A sync finds such a session only if it knows its name.
    fn archive(&mut self, index: usize, file: String) {
        let node = &mut self.nodes[index];
        let recorded = self.rng.one_in(2);
        if !recorded {
            node.sync_with(Options::new());
        }
        if node.machine.has(&file) {
            node.archived.insert(file.clone(), node.machine.get(&file));
            if recorded { node.machine.archive(&file) } else { node.machine.archive_unrecorded(&file) }
        }
    }

    fn restore(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let Some((file, bytes)) = node.archived.pop_first().filter(|(file, _)| !node.machine.has(file)) else { return };
        node.machine.restore(&file, &bytes);
        node.sync_with(Options::new());
        if let Some(deleted) = self.deleted.get_mut(&file) {
            let restored = entry_lines(&bytes);
            deleted.retain(|line| !restored.contains(line));
            self.tally.restores_after_a_deletion += 1;
        }
    }

    /// Puts another machine's version over `file`, once all that this machine has is safe.
    fn copy_from_another_machine(&mut self, index: usize, file: &str) {
        let other = self.nodes[self.rng.below(3)].machine.clone();
        let node = &mut self.nodes[index];
        node.exchange(&mut self.remote);
        if node.machine.has(file) && other.has(file) {
            let from = &other.cwd_in_json();
            let to = &node.machine.cwd_in_json();
            write(&node.machine.path(file), replace(&other.get(file), from, to));
            self.tally.missing_branches += node.sync_and_answer();
        }
    }

    /// Replaces Pi's folder with its earlier copy, once all that this machine has is safe.
    fn put_folder_back(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        node.close();
        node.exchange(&mut self.remote);
        let current = read_tree(&node.machine.folder());
        node.machine.put_back(&node.earlier_folder);
        self.tally.sessions_lost_by_putting_back += current.keys().filter(|file| !node.machine.has(file)).count();
        self.tally.missing_branches += node.sync_and_answer();
    }

    /// A Pi without a marker appends to `file` at some file call of a sync, or else after it.
    fn write_during_a_sync(&mut self, index: usize, file: String) {
        let line = self.new_turn(index, &file);
        let node = &mut self.nodes[index];
        node.pull(&self.remote);
        let pi = node.machine.clone();
        let append = move || pi.append(&file, &line);
        let (appended, result) = sync_interrupted(&node.machine, self.rng.below(150), append.clone(), None);
        assert!(result.err().is_none_or(|error| error.kind() == ErrorKind::Refused));
        if appended {
            self.tally.unseen_writes += 1;
        } else {
            append();
        }
        node.sync_with(Options::new());
    }

    /// Lets all machines exchange until two whole rounds change nothing.
    fn settle(&mut self) {
        self.nodes.iter_mut().for_each(Node::close);
        let mut round =
            || self.nodes.iter_mut().map(|node| usize::from(node.exchange(&mut self.remote))).sum::<usize>();
        assert!((0..6).any(|_| round() + round() == 0), "the machines do not settle");
    }

    fn check(&mut self) {
        for (file, written) in &self.written {
            let mirrored = self.remote.get(&format!("{PROJECT}/{file}"));
            let lines = mirrored.map(|bytes| entry_lines(bytes)).unwrap_or_default();
            assert!(lines.is_subset(written), "{file} has an invented line");
            let is_deleted = |line: &String| self.deleted.get(file).is_some_and(|deleted| deleted.contains(line));
            let lost: Vec<_> = written.iter().filter(|line| !lines.contains(*line) && !is_deleted(line)).collect();
            assert!(lost.is_empty(), "{file} has lost {lost:?}");

            let order = mirrored.map(|bytes| ids(&Session::parse(bytes).unwrap().to_bytes()));
            for machine in self.nodes.iter().map(|node| &node.machine) {
                let record = ArchiveRecord::read(&machine.environment, &machine.control).unwrap();
                if machine.has(file) || !record.is_away(&machine.path(file)) {
                    assert_eq!(fs::read(machine.path(file)).ok().map(|bytes| ids(&bytes)), order, "{file}");
                }
            }
            self.tally.sessions_made += 1;
            self.tally.sessions_left += usize::from(mirrored.is_some());
        }
    }
}

#[test]
pub fn three_machines_converge_and_lose_no_turn() {
    let mut tally = Tally::default();
    for seed in 0..pwarc_testkit::seeded(60).cases {
        println!("seed {seed}");
        let root = scratch();
        let mut rng = Rng::new(seed.into());
        let nodes = ["alice", "bob", "carol"].map(|name| Node::new(root.path(), name, rng.below(200) as i64 - 100));
        let mut world = World {
            rng,
            remote: nodes[0].fetched.clone(),
            nodes: nodes.into(),
            step: 0,
            written: LinesByFile::new(),
            deleted: LinesByFile::new(),
            tally: &mut tally,
        };
        for _ in 0..STEPS {
            world.act();
        }
        world.settle();
        world.check();
    }
    println!("{tally:?}");
    let rare = [
        tally.missing_branches,
        tally.sessions_lost_by_putting_back,
        tally.restores_after_a_deletion,
        tally.unseen_writes,
    ];
    assert!(rare.iter().all(|&count| count > 0), "some event never happened: {tally:?}");
    assert!((tally.sessions_made / 3..tally.sessions_made).contains(&tally.sessions_left), "lopsided: {tally:?}");
}
