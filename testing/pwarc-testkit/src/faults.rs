//! Fails the Nth file call of an operation, for every N, on real files.
//!
//! A real kill loses nothing that the system has cached. To imitate a power cut, this module tracks what was not synced
//! and undoes it afterwards.
//!
//! Where file calls are slow, `PWARC_FAULTS_PER_KIND=N` fails only N evenly spread calls with each kind of fault. It
//! also thins out the [`steps`].

use std::fmt;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use pwarc_core::Control;
use pwarc_core::fs::{Call, Hook, SET_ASIDE};
use tempfile::TempDir;

use crate::open_files::OpenFileRules;

/// What happens at the chosen call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// That call fails. Later calls work, so the operation can clean up.
    Error,
    /// That call and all later ones fail.
    Kill,
    /// A power cut: a kill, after which files lose the bytes that were not synced. They keep their names.
    LoseData,
    /// Like `LoseData`, and creations and renames in folders that were not synced are undone too. Removals stay.
    LoseNames,
}

/// One run of an operation.
#[derive(Debug, Clone)]
pub struct Outcome {
    /// The kind of fault.
    pub fault: Fault,
    /// The number of the failed call, from 0.
    pub nth: usize,
    /// The failed call, or `None` if the operation made fewer calls. A power cut then comes right after its end.
    pub call: Option<String>,
    /// Whether the operation reported success. If it did, its whole effect must be there.
    pub succeeded: bool,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at call {} ({})", self.fault, self.nth, self.call.as_deref().unwrap_or("after the last"))
    }
}

/// For each [`Fault`] and each file call of `operation`: runs `set_up` in a new folder, runs `operation` with that call
/// failing, then runs `check`, which typically asserts that nothing is lost and that a rerun converges.
/// Returns the number of faults injected.
///
/// # Panics
/// If `operation` makes no file call through its control, fails without a fault, or breaks the [`OpenFileRules`].
pub fn every_fault<T, E: fmt::Debug>(
    set_up: impl Fn(&Path),
    operation: impl Fn(&Path, &Control) -> Result<T, E>,
    check: impl Fn(&Path, &Outcome),
) -> usize {
    inject(false, set_up, operation, check)
}

/// Like [`every_fault`], but quicker for long operations. A kill or power cut is injected only at calls that change
/// something, because a kill at a read leaves the same files as a kill at the next change. An error is still injected
/// at every call.
pub fn every_distinct_fault<T, E: fmt::Debug>(
    set_up: impl Fn(&Path),
    operation: impl Fn(&Path, &Control) -> Result<T, E>,
    check: impl Fn(&Path, &Outcome),
) -> usize {
    inject(true, set_up, operation, check)
}

fn inject<T, E: fmt::Debug>(
    distinct: bool,
    set_up: impl Fn(&Path),
    operation: impl Fn(&Path, &Control) -> Result<T, E>,
    check: impl Fn(&Path, &Outcome),
) -> usize {
    let (calls, changes) = run_without_faults(&set_up, &operation);
    let per_kind = faults_per_kind();
    let mut injected = 0;
    for (index, fault) in [Fault::Error, Fault::Kill, Fault::LoseData, Fault::LoseNames].into_iter().enumerate() {
        let changes_only = distinct && fault != Fault::Error;
        let step = per_kind.map_or(1, |count| (if changes_only { changes } else { calls }).div_ceil(count).max(1));
        // Each kind starts elsewhere, so that together they reach more calls.
        for nth in (step * index / 4..).step_by(step) {
            let folder = scratch();
            let stash = scratch();
            set_up(folder.path());
            let injector = Arc::new(Injector { fault, nth, changes_only, stash, state: Mutex::default() });
            let result = operation(folder.path(), &Control::new().with_threads(1).with_hook(injector.clone()));
            let succeeded = result.is_ok();
            let error = result.err();
            let outcome = Outcome { fault, nth, call: injector.finish(), succeeded };
            assert!(outcome.call.is_some() || succeeded, "failed without a fault: {error:?}");
            let _context = NameOnPanic(&outcome);
            check(folder.path(), &outcome);
            if outcome.call.is_none() {
                break;
            }
            injected += 1;
        }
    }
    assert!(injected > 0, "the operation made no file call through its control");
    injected
}

/// Runs `operation` under the [`OpenFileRules`]. Returns how many file calls it makes, and how many of them change
/// something.
fn run_without_faults<T, E: fmt::Debug>(
    set_up: impl Fn(&Path),
    operation: impl Fn(&Path, &Control) -> Result<T, E>,
) -> (usize, usize) {
    let folder = scratch();
    set_up(folder.path());
    let rules = Arc::new(OpenFileRules::default());
    let changes = Arc::new(Mutex::new(Vec::new()));
    let control = watching({
        let rules = rules.clone();
        let changes = changes.clone();
        move |call| {
            changes.lock().unwrap().push(!only_reads(call));
            rules.before(call)
        }
    });
    let error = operation(folder.path(), &control.with_threads(1)).err();
    assert!(
        rules.refused().is_empty(),
        "Windows would refuse to touch these while they are open: {:?}",
        rules.refused()
    );
    assert!(error.is_none(), "failed without a fault: {error:?}");
    let changes = changes.lock().unwrap();
    (changes.len(), changes.iter().filter(|is_change| **is_change).count())
}

fn faults_per_kind() -> Option<usize> {
    std::env::var("PWARC_FAULTS_PER_KIND").ok().map(|count| count.parse().unwrap())
}

/// The numbers of the steps at which a test interrupts an operation, one in each run: all, or where faults are only
/// sampled, every fifth.
pub fn steps() -> impl Iterator<Item = usize> {
    (0..).step_by(if faults_per_kind().is_some() { 5 } else { 1 })
}

fn only_reads(call: Call<'_>) -> bool {
    matches!(call, Call::Open(_) | Call::Read(_) | Call::Inspect(_))
}

/// A new folder, in memory where the system offers that: real syncs would only slow these runs down.
pub fn scratch() -> TempDir {
    let in_memory = cfg!(unix).then(|| tempfile::tempdir_in("/dev/shm").ok()).flatten();
    in_memory.unwrap_or_else(|| tempfile::tempdir().unwrap())
}

/// A control that calls `watch` before each file call, to count calls or to act between two.
pub fn watching(watch: impl Fn(Call<'_>) -> io::Result<()> + Send + Sync + 'static) -> Control {
    struct Watch<F>(F);
    impl<F: Fn(Call<'_>) -> io::Result<()> + Send + Sync> Hook for Watch<F> {
        fn before(&self, call: Call<'_>) -> io::Result<()> {
            self.0(call)
        }
    }
    Control::new().with_hook(Arc::new(Watch(watch)))
}

/// Prints which fault was injected if the check panics.
struct NameOnPanic<'a>(&'a Outcome);

impl Drop for NameOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the check failed after {}", self.0);
        }
    }
}

struct Injector {
    fault: Fault,
    nth: usize,
    changes_only: bool,
    /// Holds a link to each file that a rename replaced, so that the rename can be undone.
    stash: TempDir,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: usize,
    failed: Option<String>,
    /// Files with unsynced writes: where each is now, a handle that follows it, and its synced length.
    dirty: Vec<(PathBuf, fs::File, u64)>,
    /// Files that were created or renamed since their folder was last synced, oldest first.
    names: Vec<NewName>,
    /// The names under which files were set aside.
    set_aside: Vec<PathBuf>,
}

struct NewName {
    path: PathBuf,
    renamed_from: Option<PathBuf>,
    /// A link to the file that had the name before.
    displaced: Option<PathBuf>,
}

impl Hook for Injector {
    fn before(&self, call: Call<'_>) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        if self.changes_only && only_reads(call) && state.failed.is_none() {
            return Ok(());
        }
        let number = state.calls;
        state.calls += 1;
        if number == self.nth {
            state.failed = Some(call.to_string());
        }
        if number == self.nth || (number > self.nth && self.fault != Fault::Error) {
            return Err(io::Error::other("injected fault"));
        }
        state.record(call, &self.stash.path().join(number.to_string()));
        Ok(())
    }
}

impl State {
    fn record(&mut self, call: Call<'_>, stash: &Path) {
        match call {
            Call::Write(path) if self.dirty.iter().all(|(dirty, ..)| dirty != path) => {
                if let Ok(file) = fs::OpenOptions::new().write(true).open(path) {
                    let len = file.metadata().unwrap().len();
                    self.dirty.push((path.to_owned(), file, len));
                }
            }
            Call::Create(path) if !path.exists() => {
                self.names.push(NewName { path: path.to_owned(), renamed_from: None, displaced: None });
            }
            Call::Rename(from, to) if from.exists() => {
                self.set_aside.extend(to.to_string_lossy().ends_with(SET_ASIDE).then(|| to.to_owned()));
                let displaced = fs::hard_link(to, stash).ok().map(|()| stash.to_owned());
                self.names.push(NewName { path: to.to_owned(), renamed_from: Some(from.to_owned()), displaced });
                self.dirty.iter_mut().filter(|(path, ..)| path == from).for_each(|(path, ..)| *path = to.to_owned());
            }
            Call::Sync(path) => {
                self.dirty.retain(|(dirty, ..)| dirty != path);
                self.names.retain(|name| name.path.parent() != Some(path));
            }
            Call::SyncAll(_) => {
                self.dirty.clear();
                self.names.clear();
            }
            _ => {}
        }
    }
}

impl Injector {
    /// Cuts the power if that is the fault, and names the call that failed.
    fn finish(&self) -> Option<String> {
        let state = std::mem::take(&mut *self.state.lock().unwrap());
        if matches!(self.fault, Fault::LoseData | Fault::LoseNames) {
            for (_, file, synced) in state.dirty {
                file.set_len(synced.min(file.metadata().unwrap().len())).unwrap();
            }
        }
        if self.fault == Fault::LoseNames {
            for name in state.names.into_iter().rev() {
                // Undo a rename by renaming back, and a creation by removing. Either can fail, because the file or
                // its old folder may have been removed since.
                if name.renamed_from.is_none_or(|from| fs::rename(&name.path, from).is_err()) {
                    let _ = fs::remove_file(&name.path).or_else(|_| fs::remove_dir_all(&name.path));
                }
                if let Some(displaced) = name.displaced {
                    let _ = fs::rename(displaced, &name.path);
                }
            }
        }
        // Where an open file cannot be replaced, a kill can leave it set aside until the next write in its folder.
        for aside in state.set_aside {
            let former = aside.to_str().unwrap().strip_suffix(SET_ASIDE).unwrap();
            if aside.exists() && !Path::new(former).exists() {
                fs::rename(&aside, former).unwrap();
            }
        }
        state.failed
    }
}
