//! The fields of an attachment that only make sense on the device where it was attached, or that give away its folders.

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};
use pwarc_core::names::is_absolute_anywhere;

use crate::json::{non_empty, remove, set, string};

/// The fields that describe the app's search index for a file, without their prefix `sessionAttachment`.
const INDEX_STATE: [&str; 10] = [
    "Id",
    "Availability",
    "IndexStatus",
    "BlockedReason",
    "WarningReason",
    "Status",
    "ChunkCount",
    "TotalChunks",
    "EmbeddedChunks",
    "IndexingStage",
];

/// Suffixes of files whose extracted text is the whole file.
const TEXT_SUFFIXES: &str = "txt text md markdown mdx rst tex log csv tsv json jsonl json5 xml yaml yml toml ini cfg \
    conf env properties html htm css scss sass less js jsx mjs cjs ts tsx vue svelte py rb php pl lua r go rs java kt \
    kts scala groovy gradle swift m mm c h cc cpp cxx hpp cs fs dart ex exs erl hs clj jl sh bash zsh fish ps1 bat \
    cmd sql graphql proto diff patch";

/// Whether the app searches the file through an index of its own.
pub fn is_indexed(file: &Json<'_>) -> bool {
    file["ragMode"] == "session-retrieval"
}

/// Removes the state of the search index, which another device does not have.
pub fn remove_index_state(file: &mut Json<'_>) {
    if is_indexed(file)
        && let Json::Object(file) = file
    {
        let is_state =
            |name: &str| name.strip_prefix("sessionAttachment").is_some_and(|rest| INDEX_STATE.contains(&rest));
        file.retain(|name, _| !is_state(&name.to_str_lossy()));
    }
}

/// Removes the file's local path. Returns whether the content is then lost, because the app holds no copy of it.
pub fn remove_path(file: &mut Json<'_>) -> bool {
    if remove(file, "localPath").as_ref().and_then(non_empty).is_none() || non_empty(&file["rawStorageKey"]).is_some() {
        return false;
    }
    let name = string(&file["name"]).to_lowercase();
    let is_text = name.rsplit_once('.').is_some_and(|(_, suffix)| TEXT_SUFFIXES.split(' ').any(|text| text == suffix));
    !(is_text && non_empty(&file["storageKey"]).is_some())
}

/// If `key` has the form `file:<absolute path>-<size>-<time>`, returns it with a digest in place of the folder.
pub fn key_without_folder(key: &Text<'_>) -> Option<Text<'static>> {
    let key = key.spelling().starts_with("file:").then(|| key.to_str_lossy())?;
    let path = &key["file:".len()..];
    let (folder, name) = path.rsplit_once(['/', '\\'])?;
    let is_number = |part: &&str| part.parse::<f64>().is_ok();
    let numbers = name.trim_end_matches("_raw").rsplit('-').take(2).filter(is_number).count();
    (is_absolute_anywhere(path) && numbers == 2)
        .then(|| format!("file:{:.12}-{name}", Digest::of(folder.as_bytes())).into())
}

/// Applies [`key_without_folder`] to the id of a file, because the app uses the storage key as that id.
pub fn hide_folder_in_id(file: &mut Json<'_>) {
    if let Some(id) = file["id"].as_text().and_then(key_without_folder) {
        set(file, "id", id);
    }
}
