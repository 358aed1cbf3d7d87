//! Python's `zipfile`, and the streaming reader of fflate that Chatbox imports with, read what we write.

use std::fs;

use anyhow::{Result, ensure};
use pwarc_testkit::{Rng, text};

use super::scripts::npm_install;
use crate::chats;
use crate::project::{Run, build_pwarc, cmd, files_below, root};

pub fn run() -> Result<()> {
    npm_install()?;
    let pwarc = build_pwarc("dev")?;
    let scratch = tempfile::tempdir()?;
    let fixtures = root().join("chatbox-backup/tests/fixtures");
    let mut outputs = Vec::new();
    let mut write = |command: &str, input: &std::path::Path| {
        let output =
            scratch.path().join(format!("{}-{}.zip", outputs.len(), input.file_stem().unwrap_or_default().display()));
        cmd!(pwarc, "chatbox", command, input, "--include-keys", "--without-images", "-o", output).read()?;
        outputs.push(output);
        anyhow::Ok(())
    };

    let is_backup = |name: &str| name.ends_with(".zip") || (name.starts_with('v') && name.matches('.').count() == 1);
    for file in files_below(&fixtures, &["bad", "variants", "folder-v1"])? {
        if is_backup(&file.file_name().unwrap_or_default().to_string_lossy()) {
            write("convert", &file)?;
        }
    }
    let [large, tiny, many] = ["large", "tiny", "many"].map(|name| scratch.path().join(name));
    // One message is large enough to be deflated in pieces, which must still make one stream.
    chats::write_ordinary(&large, &[text::prose(&mut Rng::new(1), 9 << 20)], 10 << 20, 1 << 20)?;
    chats::write_tiny(&tiny, 12_000, 0)?;
    chats::write_tiny(&many, 33_000, 33_000)?;
    for store in [large, tiny, many] {
        write("export", &store)?;
        fs::remove_dir_all(store)?;
    }

    let peers = root().join("peers");
    for (program, script) in [("python3", "chatbox-zipfile.py"), ("node", "chatbox-fflate.mjs")] {
        let report = String::from_utf8(cmd!(program, peers.join(script)).args(&outputs).read()?)?;
        ensure!(report.lines().count() == outputs.len(), "{script} did not report on every file:\n{report}");
        eprintln!("{script} read {} backups", outputs.len());
    }
    // Show that the fflate check can fail. Chatbox wrote these two files, but its own importer refuses them.
    for file in ["false-descriptor.zip", "signature-in-directory.zip"] {
        let read = cmd!("node", peers.join("chatbox-fflate.mjs"), fixtures.join("unimportable").join(file)).read();
        ensure!(read.is_err(), "fflate read unimportable/{file}");
    }
    Ok(())
}
