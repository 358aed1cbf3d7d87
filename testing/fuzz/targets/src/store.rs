//! The session store: its settings, the files of its catalog, and search.

use std::fs;
use std::path::Path;

use agent_session::places::Environment;
use pwarc_codec::{Codec, Zstd, decode_to_vec};
use pwarc_core::json::Json;
use pwarc_store::{Filter, Hit, Query, Store, StoreOptions};
use pwarc_testkit::faults::scratch;
use pwarc_testkit::{read_tree, write_tree};

use crate::codec::{varint, zstd};
use crate::{SEPARATOR, control, split};

/// A store whose one live session, `s1`, has a user message that is spelled `text` in JSON.
fn store_with(home: &Path, text: &[u8]) -> Store {
    let head = br#"{"type":"session","version":3,"id":"s1","cwd":"/w"}
{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":""#;
    write_tree(home, &[(".pi/agent/sessions/--w--/s1.jsonl".into(), [head, text, b"\"}}\n"].concat())].into());
    Store::open(&Environment::new(home, home), &StoreOptions::new(), &control()).unwrap()
}

fn hits(store: &Store, query: &Query) -> pwarc_store::Result<Vec<Hit>> {
    Ok(store.search(query, &control())?.matches.into_iter().flat_map(|found| found.hits).collect())
}

/// The input is a pattern, and a message as JSON spells it. Searching the decoded copy of the text and searching the
/// whole file, which first sifts lines undecoded, find the same.
pub fn search(input: &[u8]) {
    let ([pattern, text], home) = (split(input), scratch());
    let Ok(pattern) = str::from_utf8(pattern) else { return };
    if pattern.len() > 40 || Json::parse(&[b"\"", text, b"\""].concat()).is_err() {
        return;
    }
    let store = store_with(home.path(), text);
    for regex in [false, true] {
        let query = Query::new(pattern).regex(regex);
        let found = hits(&store, &query).ok();
        assert_eq!(found, hits(&store, &query.all(true)).ok());
        for hit in found.into_iter().flatten() {
            assert!(hit.highlights.into_iter().all(|range| hit.snippet.get(range).is_some()));
        }
    }
}

pub fn search_seeds() -> Vec<Vec<u8>> {
    let cases = [["k/é", r"\u212a\/\u00c9"], [r"^(a|豆腐)+\s.b$", r#"x\r\n豆腐\t\"b\ud83c"#], ["\"x\\", r#"a \"x\\"#]];
    cases.map(|case| case.map(str::as_bytes).join(SEPARATOR)).into()
}

/// Flips bits of `bytes`. Each pair in `changes` is how far to move on, and the bits.
fn damage(bytes: &mut [u8], changes: &[u8]) {
    let mut at = 0;
    for &[step, bits] in changes.as_chunks().0 {
        at = (at + usize::from(step)) % bytes.len();
        bytes[at] ^= bits;
    }
}

fn take_varint(bytes: &[u8]) -> (u64, &[u8]) {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|&byte| byte < 128).unwrap() + 1);
    (digits.iter().rev().fold(0, |value, &digit| value << 7 | u64::from(digit & 127)), rest)
}

/// The input is damage to the catalog's files, which must change no answer. Then, for what lies behind the checksums:
/// damage to the table of sessions, the copy of the text, the settings, and the list of hidden sessions.
pub fn catalog(input: &[u8]) {
    let ([outer, inner, passages, settings, hidden], home) = (split(input), scratch());
    let store = store_with(home.path(), b"one needle");
    let answers = || {
        let (found, listed) = (store.find("s1", &control()), store.list(&Filter::new(), &control()));
        let listed =
            listed.ok().map(|listing| listing.sessions.into_iter().map(|session| session.title).collect::<Vec<_>>());
        (found.ok().map(|session| session.size), listed, hits(&store, &Query::new("needle")).ok())
    };
    let (expected, folder) = (answers(), store.root().join("cache/pwarc-catalog"));
    let sound = read_tree(&folder);
    let mut damaged = sound.clone();
    damaged.values_mut().filter(|bytes| !bytes.is_empty()).for_each(|bytes| damage(bytes, outer));
    write_tree(&folder, &damaged);
    assert_eq!(answers(), expected);

    let (name, shard) = sound.iter().find(|file| file.1.starts_with(b"pwarcat")).unwrap();
    let (table, old_text) = shard[24..].split_at(u64::from_le_bytes(shard[16..24].try_into().unwrap()) as usize);
    let (size, stored) = take_varint(table);
    let mut rows = decode_to_vec(&mut *Zstd.decoder().unwrap(), take_varint(stored).1, size).unwrap();
    let frame = |bytes: &[u8]| [varint(bytes.len()), varint(zstd(bytes).len()), zstd(bytes)].concat();
    let text = frame(passages);
    rows.truncate(rows.len() - varint(old_text.len() + 1).len());
    rows.extend(varint(text.len() + 1));
    damage(&mut rows, inner);
    let table = frame(&rows);
    fs::write(folder.join(name), [&shard[..16], &(table.len() as u64).to_le_bytes(), &table, &text].concat()).unwrap();
    answers();

    let files = [("config/settings.json", settings), ("state/hidden.json", hidden)];
    write_tree(store.root(), &files.map(|(path, bytes)| (path.into(), bytes.into())).into());
    if let Ok(settings) = store.settings(&control()) {
        assert!(settings.archive_age_days >= 0.0 && settings.auto_archive_interval_h > 0.0);
    }
    if store.set_hidden(&["s1"], true, &control()).is_ok() {
        assert!(store.list(&Filter::new(), &control()).unwrap().sessions.iter().all(|session| session.id != "s1"));
    }
}

pub fn catalog_seeds() -> Vec<Vec<u8>> {
    let settings = br#"{"archiveAgeDays":9,"maxLiveSizeMb":0.5,"autoArchive":false,"autoArchiveIntervalH":1}"#;
    let parts: [&[u8]; 5] = [b"\x09\x01", b"\0\0", b"\x34\0\0\x06needle", settings, br#"{"hidden":["x"]}"#];
    vec![parts.join(SEPARATOR)]
}
