//! The markers by which pwarc's Pi extension says which session is open.
//!
//! A marker is a file `<pid>-<random>.json` in `open` below [`Environment::local_state_dir`], written by renaming:
//!
//! | Key | Value |
//! |---|---|
//! | `version` | 1. Later versions keep these keys |
//! | `pid`, `host` | the process and its machine |
//! | `session` | the absolute path of the session file, which may not exist yet; `null` if there is none |
//! | `processStart` | optional: [`process::start_token`], which tells when the id has passed to another process |
//! | `pidNamespace` | optional: [`process::pid_namespace`] |
//!
//! The extension writes its marker again every ten minutes, for the sake of machines that cannot see its process.

use std::io;
use std::path::{Path, PathBuf};

use pwarc_core::{Control, fs};

use crate::places::environment::Environment;
use crate::process::{self, Holder, Host, PidFile};

/// The processes whose markers still count, each with its session file. If that is a link, its target is given too.
pub fn read(environment: &Environment, control: &Control) -> io::Result<Vec<(Holder, Option<PathBuf>)>> {
    let host = environment.host();
    let mut markers = Vec::new();
    for marker in PidFile::read_all(&environment.local_state_dir().join("open"), control)? {
        let Some(holder) = holder_of(&marker, &host) else { continue };
        let session = marker.text("session").map(PathBuf::from);
        if let Some(session) = &session
            && let Some(target) = link_target(session, control)?
        {
            markers.push((holder.clone(), Some(target)));
        }
        markers.push((holder, session));
    }
    Ok(markers)
}

/// The file that `session` points to, if it is a link itself. A link among its folders does not count, because it leads
/// to the same directory entry, which would then be counted twice.
fn link_target(session: &Path, control: &Control) -> io::Result<Option<PathBuf>> {
    let Some(target) = fs::canonical(session, control)? else { return Ok(None) };
    let Some((folder, name)) = session.parent().zip(session.file_name()) else { return Ok(None) };
    let is_link = fs::canonical(folder, control)?.is_none_or(|folder| folder.join(name) != target);
    Ok(is_link.then_some(target))
}

fn holder_of(marker: &PidFile, host: &Host) -> Option<Holder> {
    let same_start = marker.agrees("processStart", process::start_token(marker.pid));
    let same_namespace = marker.agrees("pidNamespace", process::pid_namespace());
    let their_host = marker.text("host").unwrap_or_else(|| host.name().to_owned());
    // A matching start time outranks the host's name, because a laptop's name can change with its network.
    let runs_here = same_start == Some(true) || (host.may_be(&their_host) && same_namespace != Some(false));
    if runs_here { marker.local_holder(same_start) } else { marker.foreign_holder(their_host) }
}
