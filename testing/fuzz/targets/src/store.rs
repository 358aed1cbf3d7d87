//! The session store: its settings, the files of its catalog, and search.

use std::fs;
use std::path::Path;

use agent_session::places::Environment;
use pwarc_codec::{Codec, Zstd, decode_to_vec};
use pwarc_core::json::Json;
use pwarc_store::{Filter, Hit, Query, StatsBy, StatsQuery, Store, StoreOptions};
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

/// The input is a pattern, and a message as JSON spells it. What a search finds in the cached text, it also finds in the
/// whole file, whose lines it first sifts undecoded. And a ranked search finds whatever an exact one does.
pub fn search(input: &[u8]) {
    let [pattern, text] = split(input);
    let Ok(pattern) = str::from_utf8(pattern) else { return };
    if pattern.len() > 40 || Json::parse(&[b"\"", text, b"\""].concat()).is_err() {
        return;
    }
    let home = scratch();
    let store = store_with(home.path(), text);
    let queries = [Query::new(pattern), Query::new(pattern).exact(true), Query::new(pattern).regex(true)];
    let [ranked, exact, _] = queries.map(|query| {
        let is_ranked = query.is_ranked();
        let in_cache = hits(&store, &query).unwrap_or_default();
        let in_file = hits(&store, &query.all(true)).unwrap_or_default();
        // With more text to choose from, a ranked search may show other hits.
        let is_in_file = |hit| in_file.contains(hit) || (is_ranked && !in_file.is_empty());
        assert!(in_cache.iter().all(is_in_file), "{in_cache:?} is not in {in_file:?}");
        for hit in in_file {
            assert!(hit.highlights.into_iter().all(|range| hit.snippet.get(range).is_some()));
        }
        in_cache
    });
    assert!(exact.is_empty() || !ranked.is_empty());
}

pub fn search_seeds() -> Vec<Vec<u8>> {
    let cases = [
        ["Cafe hoping", r"\nhopes caf\u00e9"],
        ["k/é", r"\u212a\/\u00c9"],
        [r"^(a|豆腐)+\s.b$", r#"x\r\n豆腐\t\"b\ud83c"#],
        ["\"x\\", r#"a \"x\\"#],
    ];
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

/// `bytes` as a frame of the cache.
fn frame(bytes: &[u8]) -> Vec<u8> {
    let compressed = zstd(bytes);
    [varint(bytes.len()), varint(compressed.len()), compressed].concat()
}

/// The content of the frame at the start of `bytes`, and what follows that frame.
fn take_frame(bytes: &[u8]) -> (Vec<u8>, &[u8]) {
    let (decoded_len, rest) = take_varint(bytes);
    let (compressed_len, rest) = take_varint(rest);
    let (compressed, rest) = rest.split_at(compressed_len as usize);
    (decode_to_vec(&mut *Zstd.decoder().unwrap(), compressed, decoded_len).unwrap(), rest)
}

/// The input is damage to the catalog's files, which must change no answer. The rest of it goes behind the checksums,
/// where it must cause no panic: damage to the word index and to the table of sessions, the copy of a file's requests
/// and text, the settings, and the list of hidden sessions.
pub fn catalog(input: &[u8]) {
    let [outer, inner, copy, settings, hidden] = split(input);
    let home = scratch();
    let store = store_with(home.path(), b"one needle");
    let answers = || {
        let size = store.find("s1", &control()).ok().map(|session| session.size);
        let listing = store.list(&Filter::new(), &control()).ok();
        let titles: Vec<_> =
            listing.into_iter().flat_map(|listing| listing.sessions).map(|session| session.title).collect();
        let groups = store.stats(&StatsQuery::new(StatsBy::Month), &control()).ok().map(|stats| stats.groups);
        (size, titles, groups, hits(&store, &Query::new("needle")).ok())
    };
    let expected = answers();
    let folder = store.root().join("cache/pwarc-catalog");
    let sound = read_tree(&folder);
    let mut damaged = sound.clone();
    damaged.values_mut().filter(|bytes| !bytes.is_empty()).for_each(|bytes| damage(bytes, outer));
    write_tree(&folder, &damaged);
    assert_eq!(answers(), expected);

    write_tree(&folder, &sound);
    let (index_name, index) = sound.iter().find(|(name, _)| name.contains('-')).unwrap();
    let (mut head, blocks) = take_frame(index);
    damage(&mut head, inner);
    fs::write(folder.join(index_name), [&frame(&head), blocks].concat()).unwrap();
    answers();

    // A shard is a magic word, a version, the length of its table, the table, and the copies. The table ends with the
    // length of the last copy.
    let (shard_name, shard) = sound.iter().find(|(_, bytes)| bytes.starts_with(b"pwarcat")).unwrap();
    let (mut table, old_copy) = take_frame(&shard[24..]);
    let new_copy = frame(copy).repeat(2);
    table.truncate(table.len() - varint(old_copy.len()).len());
    table.extend(varint(new_copy.len()));
    damage(&mut table, inner);
    let table = frame(&table);
    let table_len = (table.len() as u64).to_le_bytes();
    fs::write(folder.join(shard_name), [&shard[..16], &table_len, &table, &new_copy].concat()).unwrap();
    fs::write(folder.join(index_name), "").unwrap();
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
