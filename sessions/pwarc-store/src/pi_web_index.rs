//! pi-web's SQLite index in the store's cache. Its tables are not specified, so it is only searched as bytes, and only
//! removed as a whole.

use std::io::BufRead;
use std::path::PathBuf;

use pwarc_core::Control;
use pwarc_core::fs::{Dir, File, optional};
use regex::bytes::{Regex, RegexBuilder};

use crate::layout::Layout;
use crate::read::whole_file;
use crate::{Error, ErrorKind, Result, Session, Store};

/// What marks the row of a session that was hidden in pi-web. Nothing else records that.
const HIDDEN_MARK: &str = "__ext__";

impl Store {
    /// The files of the index, the database first, if they have to go with `doomed`.
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] if they have to go, and hold what pi-web could not rebuild.
    pub(crate) fn pi_web_index_of(&self, doomed: &[&Session], control: &Control) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for name in Layout::PI_WEB_INDEX {
            files.extend(optional(File::open(self.layout.cache().join(name), control))?);
        }
        let paths: Vec<_> = files.iter().map(|file| file.path().to_owned()).collect();
        // Without their database, the others are what an interrupted removal left.
        let Some(database) = paths.first().filter(|path| path.ends_with(Layout::PI_WEB_INDEX[0])) else {
            return Ok(paths);
        };
        let ids: Vec<_> = doomed.iter().map(|session| &*session.id).collect();
        let Some(id) = find_any(&files, &ids, control)? else { return Ok(Vec::new()) };
        if find_any(&files, &[HIDDEN_MARK], control)?.is_none() {
            return Ok(paths);
        }
        let message = format!(
            "pi-web's index {} holds session {id}, and is also the only record of what is hidden in pi-web; \
             delete the session in pi-web, or stop pi-web and remove that file first",
            database.display()
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Durably removes those files.
    pub(crate) fn purge_pi_web_index(&self, doomed: &[&Session], control: &Control) -> Result<()> {
        let Some(dir) = optional(Dir::open(self.layout.cache(), control))? else { return Ok(()) };
        for path in self.pi_web_index_of(doomed, control)? {
            optional(dir.remove_file(path.file_name().unwrap_or_default()))?;
            // The rest must not go before the database, which may name the session only through them.
            dir.sync()?;
        }
        Ok(dir.sync()?)
    }
}

/// One of `words` that one of `files` holds.
fn find_any(files: &[File], words: &[&str], control: &Control) -> Result<Option<String>> {
    let (pattern, overlap) = (any_of(words)?, words.iter().map(|word| word.len()).max().unwrap_or(0));
    for file in files {
        let (mut reader, mut window) = (whole_file(file)?, Vec::new());
        while let bytes @ [_, ..] = reader.fill_buf()? {
            control.check()?;
            window.drain(..window.len().saturating_sub(overlap));
            window.extend_from_slice(bytes);
            let len = bytes.len();
            reader.consume(len);
            if let Some(found) = pattern.find(&window) {
                return Ok(Some(String::from_utf8_lossy(found.as_bytes()).into_owned()));
            }
        }
    }
    Ok(None)
}

fn any_of(words: &[&str]) -> Result<Regex> {
    let pattern = words.iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join("|");
    RegexBuilder::new(&pattern).size_limit(usize::MAX).build().map_err(|error| Error::new(ErrorKind::Invalid, error))
}
