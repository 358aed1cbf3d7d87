//! A plain folder as a place.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::fs::{self, Dir, Existing, File, Kind, Stat, is_temporary, optional};
use pwarc_core::{Control, ReadAt, Span};

use super::backend::{Backend, Listed, Stored, changed};
use crate::Result;

pub(super) struct Folder {
    path: PathBuf,
    control: Control,
}

impl Folder {
    pub fn new(path: &Path, control: &Control) -> Self {
        Self { path: path.to_owned(), control: control.clone() }
    }

    fn open(&self, below: &str) -> io::Result<Dir> {
        let root = Dir::open(&self.path, &self.control)?;
        if below.is_empty() { Ok(root) } else { root.open_dir(below) }
    }
}

fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

impl Backend for Folder {
    fn put(&self, name: &str, content: &dyn ReadAt, existing: Existing) -> Result<()> {
        let (parent, name) = split(name);
        let root = Dir::create(&self.path, &self.control)?;
        let dir = if parent.is_empty() { root } else { root.create_dir(parent)? };
        // Tidying up after killed writers must not stop this one.
        let _ = dir.sweep();
        dir.atomic(name, existing)?.fill_and_commit(|out| {
            for span in Span::first(content.size()?).chunks(1 << 20) {
                self.control.check()?;
                out.write_all(&content.read_span(span)?)?;
            }
            Ok(())
        })
    }

    fn get(&self, name: &str) -> Result<Box<dyn Stored>> {
        let file = self.open("")?.open_file(name)?;
        Ok(Box::new(OpenFile { opened_as: file.stat()?, file, control: self.control.clone() }))
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(optional(self.open("").and_then(|root| root.stat(name)))?.flatten().is_some())
    }

    fn list(&self, prefix: &str) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        if let Some(dir) = optional(self.open(prefix))? {
            walk(&dir, prefix, &mut listed)?;
        }
        Ok(listed)
    }

    fn delete(&self, name: &str) -> Result<()> {
        let (parent, name) = split(name);
        let dir = self.open(parent)?;
        dir.remove_file(name)?;
        Ok(dir.sync()?)
    }
}

fn walk(dir: &Dir, prefix: &str, listed: &mut Vec<Listed>) -> io::Result<()> {
    for (entry, kind) in dir.entries()? {
        // Objects have UTF-8 names, so any other file was put here by someone else.
        let Some(last) = entry.to_str().filter(|_| !is_temporary(&entry)) else { continue };
        let name = if prefix.is_empty() { last.to_owned() } else { format!("{prefix}/{last}") };
        match kind {
            Kind::Dir => walk(&dir.open_dir(last)?, &name, listed)?,
            Kind::File => {
                listed.extend(dir.stat(last)?.map(|stat| Listed { name, size: stat.len, modified: stat.modified }));
            }
            _ => {}
        }
    }
    Ok(())
}

struct OpenFile {
    file: File,
    opened_as: Stat,
    control: Control,
}

impl ReadAt for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.opened_as.len)
    }
}

impl Stored for OpenFile {
    fn ensure_current(&self) -> Result<()> {
        if fs::stat(self.file.path(), &self.control)? == Some(self.opened_as) { Ok(()) } else { Err(changed()) }
    }
}
