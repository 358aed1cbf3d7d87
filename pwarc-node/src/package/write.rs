//! Packing, removing, and the keys to encrypt with.

use std::io::{self, Cursor};
use std::path::PathBuf;

use pwarc_any::Access;
use pwarc_any::package::{self, Contents};
use pwarc_core::Control;
use pwarc_core::json::Json;
use pwarc_format::{Content, NewEntry, Opened};
use pwarc_io::encryption::Identity;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{CodecName, Preset};
use crate::failure::Result;
use crate::job::{Job, Reply};
use crate::request::{Keys, Partial, output_to};
use crate::strings::JsString;

#[derive(Deserialize, TS)]
pub struct PackRequest {
    paths: Vec<PathBuf>,
    /// The content of each is the part with its index as its number.
    buffers: Vec<BufferEntry>,
    output: PathBuf,
    #[ts(as = "Partial<PackSettings>")]
    options: PackSettings,
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase")]
struct BufferEntry {
    id: JsString,
    path: JsString,
    size: u64,
    mtime_ms: f64,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct PackSettings {
    /// pi-web's own reader opens only brotli, which is the default. With a preset, the default is jsonl.
    codec: Option<CodecName>,
    /// Higher is smaller and slower: brotli 0 to 11, zstd -7 to 22, jsonl 1 to 22, deflate 0 to 9.
    level: Option<i32>,
    preset: Option<Preset>,
    /// Leaves out files and folders whose name or end of path matches, such as `*.log`.
    exclude: Vec<String>,
    /// Replaces the output if it exists.
    force: bool,
    /// The public keys to encrypt for.
    encrypt_to: Option<Keys>,
    /// Allows an unencrypted package in place of an encrypted one.
    no_encryption: bool,
    /// Does all the work, and writes nothing.
    dry_run: bool,
}

/// What `pack` wrote.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Packed {
    /// The number of entries.
    entries: usize,
    /// Their size before compression.
    size: u64,
    package_size: u64,
    /// What lies in the folders and was left out, such as links and agents' keys.
    skipped: Vec<SkippedFile>,
}

#[derive(Serialize, TS)]
struct SkippedFile {
    path: String,
    reason: &'static str,
}

/// The content of an entry that JavaScript holds. It is fetched when its turn comes, so few are in memory twice.
struct BufferContent<'a> {
    job: &'a Job<'a>,
    number: usize,
    size: u64,
}

impl Content for BufferContent<'_> {
    fn expected_size(&self) -> u64 {
        self.size
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened::new(Cursor::new(self.job.fetch_numbered(self.number)?), self.size))
    }
}

pub fn pack(job: &Job<'_>, request: PackRequest) -> Result<Reply<Packed>> {
    let options = request.options;
    let mut compression = options.preset.map(Preset::compression).unwrap_or_default();
    if let Some(codec) = &options.codec {
        compression = compression.codec(&codec.0);
    }
    if let Some(level) = options.level {
        compression = compression.level(level);
    }
    let output = output_to(&request.output, options.encrypt_to, options.no_encryption)?;
    let output = output.replace(options.force).dry_run(options.dry_run);

    let found = package::gather(&request.paths, &options.exclude, Some(&request.output), &job.context)?;
    let mut entries = pwarc_store::pack::entries(&found.files, &compression);
    drop(found.files);
    entries.extend(request.buffers.into_iter().enumerate().map(|(number, buffer)| {
        // The id and the path are set as fields, since the types that `new` takes cannot hold a lone surrogate.
        NewEntry::new("", "", BufferContent { job, number, size: buffer.size })
            .field("sessionId", Json::String(buffer.id.0))
            .field("path", Json::String(buffer.path.0))
            .field("mtimeMs", buffer.mtime_ms)
    }));
    let summary = Contents::New(entries).write(output, &compression, None, &job.context)?.value;
    let skipped = found.skipped.into_iter();
    Reply::of(&Packed {
        entries: summary.entries,
        size: summary.content_size,
        package_size: summary.package_size,
        skipped: skipped.map(|(path, reason)| SkippedFile { path: path.to_string_lossy().into(), reason }).collect(),
    })
}

#[derive(Deserialize, TS)]
pub struct RemoveRequest {
    archive: PathBuf,
    ids: Vec<JsString>,
    #[ts(as = "Partial<RemoveSettings>")]
    options: RemoveSettings,
}

#[derive(Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct RemoveSettings {
    /// The public keys to encrypt for. By default the package stays encrypted as it was.
    encrypt_to: Option<Keys>,
    /// Makes every check, and changes nothing.
    dry_run: bool,
}

/// What `remove` did.
#[derive(Serialize, TS)]
pub struct Removed {
    /// The ids of the entries that are gone.
    removed: Vec<JsString>,
    /// How many entries are left.
    entries: usize,
}

pub fn remove(job: &Job<'_>, request: RemoveRequest) -> Result<Reply<Removed>> {
    let output = output_to(&request.archive, request.options.encrypt_to, false)?;
    let output = output.replace(true).dry_run(request.options.dry_run);
    let package = package::open(&request.archive, Access::Whole, &job.context)?;
    let entries = request.ids.iter().map(|id| package.find_exact(&id.0)).collect::<Result<_, _>>()?;
    let removed = package::remove(&package, entries, output, &job.context)?.value;
    Reply::of(&Removed {
        removed: removed.iter().map(|entry| JsString::of(&entry.exact_id())).collect(),
        entries: package.entries().len() - removed.len(),
    })
}

/// A pair of age keys.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct KeyPair {
    /// The text of a key file, for the option `identity`. Without it, nobody can open what is encrypted.
    secret_key: String,
    /// For the option `encryptTo`.
    public_key: String,
}

pub fn generate_key(_: &Job<'_>, (): ()) -> Result<Reply<KeyPair>> {
    let identity = Identity::generate();
    Reply::of(&KeyPair { secret_key: identity.to_file_text(), public_key: identity.recipients().to_string() })
}
