//! The commands that leave a package as it is.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use pwarc_any::package::{from_source, open, open_entry};
use pwarc_any::{Access, Source};
use pwarc_core::time;
use pwarc_format::{Entry, Unpacked};
use serde_json::json;
use serde_json::value::RawValue;

use crate::context::{Context, Exit};
use crate::ui;

pub fn list(source: Source, context: &Context) -> Result<Exit> {
    let package = from_source(source, &context.archives)?;
    let entries = package.entries().iter();
    if context.json {
        ui::json(&entries.map(|entry| serde_json::from_str(entry.json())).collect::<Result<Vec<&RawValue>, _>>()?)?;
        return Ok(Exit::Done);
    }
    let row = |entry: &Entry| {
        let modified = entry.modified().map(|modified| format!("{:.19}Z", time::format_iso(time::to_millis(modified))));
        [
            entry.id().to_owned(),
            ui::bytes(entry.size()),
            ui::bytes(package.stored_size(entry)),
            package.codec_of(entry).unwrap_or("-").to_owned(),
            modified.unwrap_or_else(|| "-".to_owned()),
            entry.path().to_owned(),
        ]
    };
    ui::table(["ID", ">SIZE", ">STORED", "CODEC", "MODIFIED", "PATH"], entries.map(row))?;
    Ok(Exit::Done)
}

pub fn cat(address: &Path, id: &str, context: &Context) -> Result<Exit> {
    let entry = open_entry(address, id, &context.archives)?;
    let mut out = ui::stdout();
    entry.write_to(&mut out)?;
    out.flush()?;
    Ok(Exit::Done)
}

pub fn unpack(address: &Path, ids: &[String], folder: &Path, context: &Context) -> Result<Exit> {
    ensure!(folder != "-", "`unpack` writes to a folder; `pwarc cat` writes an entry to standard output");
    pwarc_any::ensure_local(folder)?;
    let package = open(address, if ids.is_empty() { Access::Whole } else { Access::Parts }, &context.archives)?;
    let entries: Vec<_> = match ids {
        [] => package.entries().iter().collect(),
        _ => ids.iter().map(|id| package.resolve(id)).collect::<Result<_, _>>()?,
    };
    let outcomes = package.unpack(entries, folder)?;
    let count = |wanted| outcomes.iter().filter(|outcome| outcome.result.as_ref().ok() == wanted).count();
    let written = count(Some(&Unpacked::Written));
    let already_there = count(Some(&Unpacked::AlreadyThere));
    let failed = count(None);
    if context.json {
        let rows = outcomes.iter().map(|outcome| {
            json!({
                "sessionId": outcome.entry.id(),
                "path": folder.join(&outcome.path).to_string_lossy(),
                "written": matches!(outcome.result, Ok(Unpacked::Written)),
                "error": outcome.result.as_ref().err().map(|error| error.reason().to_string()),
            })
        });
        ui::json(&rows.collect::<Vec<_>>())?;
    } else {
        for error in outcomes.iter().filter_map(|outcome| outcome.result.as_ref().err()) {
            ui::note(format_args!("not unpacked: {error}"));
        }
        let place = if let [only] = &outcomes[..] { folder.join(&only.path) } else { folder.to_owned() };
        let mut summary = format!("unpacked {} to {}", ui::count(written, "file", "files"), place.display());
        if already_there > 0 {
            summary += &format!(", {already_there} already there");
        }
        if failed > 0 {
            summary += &format!(", {failed} failed");
        }
        ui::note(summary);
    }
    Ok(Exit::answer(failed == 0))
}
