//! What the fuzzer checks of each parser in pwarc, as plain functions that panic when a check fails.
//!
//! Where a checksum or a compressor would keep the fuzzer from a parser, the target applies it to the input first.

mod backups;
mod base;
mod chatbox;
mod codec;
mod gunnar;
mod http;
mod off_site;
mod package;
mod parity;
mod session;
mod store;
mod sync;

use std::path::Path;

use pwarc_core::Control;
use pwarc_testkit::read_tree;

/// One parser under test.
pub struct Target {
    /// Its name, and that of its folder below `testing/fuzz/corpus/`.
    pub name: &'static str,
    /// Takes any bytes.
    pub check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    /// Inputs made from the other crates' fixtures, and those that once failed.
    pub fn corpus(&self) -> Vec<Vec<u8>> {
        let found = read_tree(&root().join("testing/fuzz/corpus").join(self.name));
        (self.seeds)().into_iter().chain(found.into_values()).collect()
    }
}

/// Every target.
#[rustfmt::skip]
pub const TARGETS: &[Target] = &[
    Target { name: "json", check: base::json, seeds: base::json_seeds },
    Target { name: "names", check: base::names, seeds: base::names_seeds },
    Target { name: "decoders", check: codec::decoders, seeds: codec::decoders_seeds },
    Target { name: "deflate", check: codec::deflate, seeds: codec::deflate_seeds },
    Target { name: "jsonl_split", check: codec::jsonl_split, seeds: codec::jsonl_split_seeds },
    Target { name: "jsonl_join", check: codec::jsonl_join, seeds: codec::jsonl_join_seeds },
    Target { name: "manifest", check: package::manifest, seeds: package::manifest_seeds },
    Target { name: "salvage", check: package::salvage, seeds: package::salvage_seeds },
    Target { name: "parity", check: parity::repair, seeds: parity::seeds },
    Target { name: "session", check: session::session, seeds: session::session_seeds },
    Target { name: "local_state", check: session::local_state, seeds: session::local_state_seeds },
    Target { name: "catalog", check: store::catalog, seeds: store::catalog_seeds },
    Target { name: "http", check: http::request, seeds: http::request_seeds },
    Target { name: "markdown", check: http::markdown, seeds: http::markdown_seeds },
    Target { name: "search", check: store::search, seeds: store::search_seeds },
    Target { name: "chatbox_manifest", check: chatbox::manifest, seeds: chatbox::manifest_seeds },
    Target { name: "chatbox_settings", check: chatbox::settings, seeds: chatbox::settings_seeds },
    Target { name: "gunnar_archive", check: gunnar::archive, seeds: gunnar::archive_seeds },
    Target { name: "gunnar_logs", check: gunnar::logs, seeds: gunnar::logs_seeds },
    Target { name: "chatbox_zip", check: backups::backup, seeds: backups::zip_seeds },
    Target { name: "chatbox_content", check: backups::content, seeds: backups::content_seeds },
    Target { name: "chatbox_legacy", check: backups::backup, seeds: backups::legacy_seeds },
    Target { name: "chatbox_store", check: backups::store_index, seeds: backups::store_index_seeds },
    Target { name: "backup_index", check: off_site::names_and_indexes, seeds: off_site::seeds },
    Target { name: "sync_merge", check: sync::merge, seeds: sync::merge_seeds },
    Target { name: "sync_state", check: sync::state, seeds: sync::state_seeds },
    Target { name: "sync_config", check: sync::config, seeds: sync::config_seeds },
    Target { name: "sync_run", check: sync::run, seeds: sync::run_seeds },
];

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.."))
}

/// The small files below `folder` of the checkout whose names have this `ending`.
fn fixtures(folder: &str, ending: &str) -> Vec<Vec<u8>> {
    let files = read_tree(&root().join(folder)).into_iter();
    let files: Vec<_> = files.filter(|(name, bytes)| name.ends_with(ending) && bytes.len() <= 16_000).collect();
    assert!(!files.is_empty(), "{folder} has no small {ending} file");
    files.into_iter().map(|file| file.1).collect()
}

/// Stands between the parts of an input that is several files.
const SEPARATOR: &[u8] = b"\n--8<--\n";

/// The parts of `input`. Missing ones are empty.
fn split<const N: usize>(mut input: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let end = memchr::memmem::find(input, SEPARATOR).unwrap_or(input.len());
        let part = &input[..end];
        input = input.get(end + SEPARATOR.len()..).unwrap_or_default();
        part
    })
}

/// One thread, so that a run can be repeated.
fn control() -> Control {
    Control::new().with_threads(1)
}
