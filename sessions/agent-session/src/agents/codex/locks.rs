//! Codex's locks on its threads.
//!
//! A process that has a thread loaded holds the lock on `thread-writer-locks/<thread id>.lock`. To take that, it first
//! shares the lock on `.coordination.lock`, and waits up to 30 seconds for it. So whoever holds the coordination lock
//! alone can try a thread's lock without making Codex fail, and may remove the thread's lock file.

use std::io;
use std::path::Path;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, Lock, optional};
use pwarc_core::names::file_name_for;

const FOLDER: &str = "thread-writer-locks";
const COORDINATION: &str = ".coordination.lock";
/// The locks of at most this many threads are kept open. The coordination lock keeps Codex from taking the others.
const MAX_HELD: usize = 16;

fn lock_name(thread: &str) -> String {
    format!("{}.lock", file_name_for(thread.as_bytes()))
}

/// Whether a process holds the lock of `thread`. No file is created.
pub fn is_locked(codex_home: &Path, thread: &str, control: &Control) -> io::Result<bool> {
    let Some(dir) = optional(Dir::open(codex_home.join(FOLDER), control))? else { return Ok(false) };
    let name = lock_name(thread);
    if dir.stat(&name)?.is_none() {
        return Ok(false);
    }
    let _coordination = optional(dir.open_file_mut(COORDINATION))?.map(File::lock).transpose()?;
    let Some(file) = optional(dir.open_file_mut(&name))? else { return Ok(false) };
    Ok(file.try_lock()?.is_none())
}

/// The locks of some threads, held until this is dropped.
pub struct ThreadLocks {
    dir: Dir,
    threads: Vec<Lock>,
    /// The lock files that did not exist before.
    created: Vec<String>,
    _coordination: Lock,
}

impl ThreadLocks {
    /// Takes the locks of `threads`, or gives `None` if another process holds one of them.
    pub fn take(codex_home: &Path, threads: &[&str], control: &Control) -> io::Result<Option<Self>> {
        let dir = Dir::create(codex_home.join(FOLDER), control)?;
        let coordination = dir.lock(COORDINATION)?;
        let mut locks = Self { dir, threads: Vec::new(), created: Vec::new(), _coordination: coordination };
        for thread in threads {
            let name = lock_name(thread);
            let existed = locks.dir.stat(&name)?.is_some();
            let Some(lock) = locks.dir.try_lock(&name)? else { return Ok(None) };
            if !existed {
                locks.created.push(name);
            }
            if locks.threads.len() < MAX_HELD {
                locks.threads.push(lock);
            }
        }
        Ok(Some(locks))
    }
}

impl Drop for ThreadLocks {
    fn drop(&mut self) {
        self.threads.clear();
        for name in &self.created {
            // Codex removes a lock file that is left behind.
            let _ = self.dir.remove_file(name);
        }
    }
}
