//! Cuts an archive from a store, which may be taking pushes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pwarc_core::Control;
use pwarc_core::fs::{AtomicFile, Existing, File};

use crate::archive::Archive;
use crate::chain::{Base, Chain};
use crate::check::Check;
use crate::error::{Error, Result, refuse};
use crate::finding::Finding;
use crate::header::Role;
use crate::journal::Coverage;
use crate::lineage;
use crate::output::{self, resolve};
use crate::store::{self, State};
use crate::view::View;
use crate::write::{ArchiveOutReceipt, Draft};

/// The options for cutting an archive from a store. By default it is a full archive, and does not replace an existing
/// file.
///
/// A cut takes no lock and changes nothing in the store. It ends at the last push that the journal names.
#[derive(Debug, Clone)]
#[must_use]
pub struct Cut {
    repo: PathBuf,
    from: u64,
    base: Option<Archive>,
    existing: Existing,
    patience: Duration,
    control: Control,
}

/// A store at one moment.
struct Snapshot {
    state: State,
    /// The pack, up to the end of the last journalled push.
    pack: View,
    findings: Vec<Finding>,
}

impl Cut {
    /// A full cut of the repository in the folder `repo`.
    pub fn new(repo: impl AsRef<Path>) -> Self {
        let repo = repo.as_ref().to_owned();
        let patience = Duration::from_secs(2);
        Self { repo, from: 0, base: None, existing: Existing::Refuse, patience, control: Control::new() }
    }

    /// Makes it an increment on `previous`, which is verified and compared with the store first.
    pub fn base(self, previous: Archive) -> Self {
        Self { from: previous.header().to_generation, base: Some(previous), ..self }
    }

    /// Makes it an increment from the `to_generation` of an archive that is not available. Whether the increment fits
    /// that archive is then checked only when the chain is verified or restored, so prefer [`base`](Self::base).
    pub fn from_generation(self, generation: u64) -> Self {
        Self { from: generation, base: None, ..self }
    }

    /// What [`to_file`](Self::to_file) does if the file exists.
    pub fn existing(self, existing: Existing) -> Self {
        Self { existing, ..self }
    }

    /// How long to wait for a push that is still unfinished although a later one has finished. The default is two
    /// seconds. After that the cut goes on, and reports a [`Finding::Gap`].
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Sets threads, progress and cancellation.
    pub fn control(self, control: &Control) -> Self {
        Self { control: control.clone(), ..self }
    }

    /// Writes the archive under a temporary name, reads it back, syncs it and renames it to `path`.
    ///
    /// # Errors
    /// As for [`to_writer`](Self::to_writer), and if `path` is a file of a store or the base. What `path` held stays.
    pub fn to_file(&self, path: impl AsRef<Path>) -> Result<ArchiveOutReceipt> {
        self.check_output(&path)?;
        let out = AtomicFile::create(path, self.existing, &self.control)?;
        self.draft()?.save(out, &self.control)
    }

    /// Writes the archive to `out`, in large pieces, without flushing it.
    ///
    /// # Errors
    /// If there is not exactly one store, if the store is damaged, or if it does not continue the base.
    pub fn to_writer(&self, mut out: impl Write) -> Result<ArchiveOutReceipt> {
        self.draft()?.stream(&mut out, &self.control)
    }

    fn find_store(&self) -> Result<String> {
        store::portable_name(&self.repo, &store::find(&self.repo, &self.control)?)
    }

    fn draft(&self) -> Result<Draft> {
        let store = &self.find_store()?;
        let Snapshot { state, pack, findings } = self.settled_snapshot(store)?;
        if self.from > pack.len() {
            let from = self.from;
            let name = &state.name;
            let end = pack.len();
            return Err(Error::rewritten(
                Check::Overlap,
                format_args!("the watermark is {from}, but {name} ends at {end}"),
            ));
        }
        if let Some(base) = &self.base {
            self.check_base(base, store, &state, &pack)?;
        }
        Draft::new(store, &state, &pack, self.from, findings)
    }

    /// A snapshot of the store. While it shows a gap, a push may still be filling that, so this waits and looks again.
    fn settled_snapshot(&self, store: &str) -> Result<Snapshot> {
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        loop {
            let snapshot = self.snapshot(store)?;
            let has_gap = snapshot.findings.iter().any(|finding| matches!(finding, Finding::Gap { .. }));
            if !has_gap || started.elapsed() >= self.patience {
                return Ok(snapshot);
            }
            std::thread::sleep(pause);
            self.control.check()?;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    fn snapshot(&self, store: &str) -> Result<Snapshot> {
        let state = State::of_store(&self.repo, store, &self.control)?;
        let pack = View::of_file(File::open(self.repo.join(Role::Pack.path(store)), &self.control)?)?;
        let coverage = Coverage::of(&state.journal, &self.control)?;
        let len = pack.len();
        let end = coverage.high_water().unwrap_or(pack.len());
        if end > len {
            refuse!(
                DamagedStore,
                "the journal of {} names a push that ends at {end}, but its pack has only {len} bytes; if it was \
                 restored from an archive that raced a push, apply the next increment",
                state.name
            );
        }
        let tail = (len > end).then(|| Finding::UnjournalledTail { dropped: len - end });
        let is_journalled = state.journal.whole.len() > 0 && !state.journal.is_opaque();
        let gap = coverage.gap(self.from, end).filter(|_| is_journalled);
        Ok(Snapshot { pack: pack.slice(0, end), findings: state.findings().chain(tail).chain(gap).collect(), state })
    }

    /// Checks that the store continues `base`, so that a broken chain is found now and not on the day of the restore.
    fn check_base(&self, base: &Archive, store: &str, state: &State, pack: &View) -> Result<()> {
        let chain = Chain::new([base.clone()])?;
        lineage::same_store(&base.name, chain.store(), &state.name, store)?;
        let base_start = chain.start();
        let old = chain.read(Base { name: &state.name, pack: pack.clone(), state: None }, None, &self.control)?.state;
        lineage::logs_continue(&old, state, &self.control)?;
        // The base's pack segment has just been compared with the store. The bytes before it are in earlier archives,
        // which we do not have, so a push that was unfinished there cannot be trusted.
        lineage::each_unfinished_push(&old, state, self.from, &self.control, |extent| {
            if extent.start() >= base_start || old.files.get(Role::Journal).is_none() {
                return Ok(());
            }
            let detail = format_args!("the push at {extent} was unfinished in an archive before {}", base.name);
            Err(Error::rewritten(Check::PackChecksum, detail))
        })
    }

    /// Checks that an archive written to `path` would replace neither the base nor a file of a store.
    /// [`to_file`](Self::to_file) does this by itself; call it before you give [`to_writer`](Self::to_writer) a file of
    /// your own.
    ///
    /// # Errors
    /// If `path` is the base or a file of a store, or if there is not exactly one store.
    pub fn check_output(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let store = self.find_store()?;
        if let Some(base) = self.base.as_ref().and_then(Archive::path)
            && resolve(base, &self.control)? == resolve(path, &self.control)?
        {
            refuse!(UnsafeOutput, "{} is the base of this increment, which is useless without it", path.display());
        }
        output::check_not_in_source(path, &self.repo, &store, &self.control)?;
        output::check_output(path, &self.control)
    }
}
