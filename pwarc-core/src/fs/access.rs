//! Who may use a file.

use std::io;

use super::File;
use super::hook::{Call, run};

impl File {
    /// Gives this file the permissions of `model`, and on Unix its owner and group as far as the process may.
    /// A file that is renamed over another needs this if some other user's program is to go on using it.
    pub fn copy_access_from(&self, model: &File) -> io::Result<()> {
        let model = run(&model.control, Call::Inspect(model.path()), || model.file.metadata())?;
        run(&self.control, Call::Write(self.path()), || {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, and others may choose only among their own groups.
                let _ = fchown(&self.file, Some(model.uid()), Some(model.gid()))
                    .or_else(|_| fchown(&self.file, None, Some(model.gid())));
            }
            self.file.set_permissions(model.permissions())
        })
    }
}
