//! Reads many files at once, each from its copy in the cache if it has one, and otherwise from the original.

use std::io::{self, BufRead};
use std::sync::Arc;

use pwarc_core::fs::{Dir, File};
use pwarc_core::{Control, Pipeline};

use super::Catalog;
use super::frames::Frames;
use super::shard::TextReader;
use crate::companions::LiveCompanions;
use crate::content::{copy, lines_in, lines_of};
use crate::error::{Error, Problem, Result};
use crate::file_row::FileRow;
use crate::package::by_package;
use crate::session::Session;
use crate::store::Store;

/// About how many bytes of sessions a thread takes at a time.
const BATCH: u64 = 8 << 20;
/// Opening a file costs about as much as reading this many bytes of one.
const OPENING_COST: u64 = 32 << 10;

/// What to make of each file.
pub trait Visitor: Sync {
    type Output: Send;

    /// Whether the copies in the cache hold all that is needed.
    fn can_use_copies(&self) -> bool;

    /// Reads the [copy](super::text) of a file. `None` if it is damaged.
    fn read_copy(&self, copy: &[u8], frames: &mut Frames) -> Option<Self::Output>;

    /// Reads as many of the lines of `file` as it needs.
    fn read_lines(&self, file: &FileRow, lines: &mut dyn BufRead, control: &Control) -> Result<Self::Output>;
}

/// A file, and its position among those that were asked for.
type Numbered<'a> = (usize, &'a FileRow);

impl Store {
    /// What `visitor` makes of each of `files`, in their order. One that cannot be read gives `None` and a problem.
    pub(crate) fn visit<V: Visitor>(
        &self,
        files: &[&FileRow],
        visitor: &V,
        problems: &mut Vec<Problem>,
        control: &Control,
    ) -> Result<Vec<Option<V::Output>>> {
        let mut outputs: Vec<_> = files.iter().map(|_| None).collect();
        if visitor.can_use_copies() && !files.is_empty() {
            self.visit_copies(files, visitor, &mut outputs, control)?;
        }
        let unread = files.iter().copied().enumerate().filter(|(position, _)| outputs[*position].is_none()).collect();
        for (position, outcome) in self.visit_originals(unread, visitor, control)? {
            match outcome {
                Ok(output) => outputs[position] = Some(output),
                Err(error) => {
                    let file = files[position];
                    let package = file.stored().map(|stored| self.layout.packages().join(&*stored.package));
                    let path = package.unwrap_or_else(|| file.path.clone());
                    problems.push(Problem { path, error: error.unless_cancelled()? });
                }
            }
        }
        Ok(outputs)
    }

    fn visit_copies<V: Visitor>(
        &self,
        files: &[&FileRow],
        visitor: &V,
        outputs: &mut [Option<V::Output>],
        control: &Control,
    ) -> Result<()> {
        let Ok(dir) = Dir::open(self.layout.catalog(), control) else { return Ok(()) };
        let mut cached: Vec<_> = files.iter().copied().enumerate().filter(|(_, file)| file.text.is_some()).collect();
        cached.sort_unstable_by_key(|(_, file)| file.text.map(|text| (text.shard, text.row)));

        let new_state = || (TextReader::new(Some(&dir)), Frames::default());
        let read = |(texts, frames): &mut (TextReader<'_>, Frames), batch: &[Numbered<'_>]| {
            let mut read_one = |file: &FileRow| visitor.read_copy(&texts.read(file.text?)?, frames);
            Ok::<_, Error>(batch.iter().map(|&(position, file)| (position, read_one(file))).collect::<Vec<_>>())
        };
        let mut unusable_shards = Vec::new();
        Pipeline::new(control).jobs(batches(&cached)).worker_state(new_state).run(read, |batch| {
            for (position, output) in batch {
                unusable_shards.extend(files[position].text.filter(|_| output.is_none()).map(|text| text.shard));
                outputs[position] = output;
            }
            Ok(())
        })?;
        unusable_shards.dedup();
        for shard in unusable_shards {
            // The next call rebuilds it. If it cannot be removed, that call is as slow as this one, and as right.
            let _ = dir.remove_file(shard.file_name());
        }
        Ok(())
    }

    fn visit_originals<V: Visitor>(
        &self,
        files: Vec<Numbered<'_>>,
        visitor: &V,
        control: &Control,
    ) -> Result<Vec<(usize, Result<V::Output>)>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        control.begin("reading", files.iter().map(|(_, file)| file.size).fold(0, u64::saturating_add));
        let (archived, live): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, file)| file.is_archived());
        let packages = by_package(archived, |(_, file)| file);
        let jobs = packages.values().map(Vec::as_slice).chain(batches(&live));

        let read_live =
            |file: &FileRow| visitor.read_lines(file, &mut lines_of(&File::open(&file.path, control)?)?, control);
        let read_archived = |file: &FileRow, bytes: &mut dyn BufRead| {
            let mut lines = lines_in(bytes, &file.path)?;
            let output = visitor.read_lines(file, &mut lines, control)?;
            // Only the end of an entry shows whether all of it is sound.
            copy(lines, &mut io::sink(), control)?;
            Ok(output)
        };
        let read = |batch: &[Numbered<'_>]| {
            let (positions, files): (Vec<_>, Vec<_>) = batch.iter().copied().unzip();
            let outcomes = if files[0].is_archived() {
                self.read_archived(&files, control, |index, bytes| read_archived(files[index], bytes))?
            } else {
                files.iter().copied().map(read_live).collect()
            };
            control.advance(files.iter().map(|file| file.size).fold(0, u64::saturating_add))?;
            Ok::<_, Error>(positions.into_iter().zip(outcomes))
        };
        let mut outcomes = Vec::new();
        Pipeline::new(control).map(jobs, read, |batch| {
            outcomes.extend(batch);
            Ok(())
        })?;
        Ok(outcomes)
    }
}

fn batches<'b, 'f>(files: &'b [Numbered<'f>]) -> impl Iterator<Item = &'b [Numbered<'f>]> {
    let mut bytes = 0u64;
    files.split_inclusive(move |(_, file)| {
        bytes = bytes.saturating_add(file.size).saturating_add(OPENING_COST);
        let is_full = bytes >= BATCH;
        if is_full {
            bytes = 0;
        }
        is_full
    })
}

/// Calls `look` again while it reports a file as gone, because another process has then moved a session meanwhile.
pub fn until_settled<T>(look: impl Fn() -> Result<T>, problems_of: impl Fn(&T) -> &[Problem]) -> Result<T> {
    const MAX_LOOKS: usize = 20;
    let mut answer = look()?;
    for _ in 1..MAX_LOOKS {
        if !problems_of(&answer).iter().any(|problem| problem.error.is_gone()) {
            break;
        }
        answer = look()?;
    }
    Ok(answer)
}

impl Catalog {
    /// The sound files in the companion folder of `session`, live or archived as it is.
    pub fn companions_of(
        &self,
        session: &Session,
        problems: &mut Vec<Problem>,
        control: &Control,
    ) -> Result<Vec<Arc<FileRow>>> {
        let owner = &session.files.latest;
        if owner.is_archived() {
            return Ok(self.companions.latest_of(owner).filter(|file| file.damage().is_none()).cloned().collect());
        }
        match LiveCompanions::read(owner, &self.companions, control) {
            Ok(companions) => Ok(companions.files),
            Err(error) => {
                problems.push(Problem { path: owner.path.clone(), error: Error::from(error).unless_cancelled()? });
                Ok(Vec::new())
            }
        }
    }
}
