//! File ownership and permissions.

use std::io;

use super::File;
use super::call::run;
use crate::hook::Call;

impl File {
    /// Gives this file the permissions of `model` and, on Unix, its owner and group as far as the process is allowed
    /// to. Do this before replacing `model`, so that another user's program can go on using the file.
    pub fn copy_access_from(&self, model: &File) -> io::Result<()> {
        let model = run(&model.control, Call::Inspect(model.path()), || model.file.metadata())?;
        run(&self.control, Call::Write(self.path()), || {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may change the owner. If that fails, try to change the group alone.
                let _ = fchown(&self.file, Some(model.uid()), Some(model.gid()))
                    .or_else(|_| fchown(&self.file, None, Some(model.gid())));
            }
            self.file.set_permissions(model.permissions())
        })
    }
}
