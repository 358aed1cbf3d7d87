//! Bytes to a session, with the checks that every copy and merge relies on.

use std::collections::{HashMap, HashSet};

use agent_session::{Line, pi, split_lines};
use pwarc_core::json::{Json, Text, strip_bom};

use super::entry::{Entry, Hash, Id, Mark, rename_role};
use super::errors::Invalid;
use super::header::Header;
use super::session::Session;
use super::tree::Tree;

impl<'a> Session<'a> {
    /// Reads and checks a session file of version 1 to 3.
    ///
    /// CRLF, a byte order mark, blank lines, repeated lines and unknown entry types are accepted. A line that is not
    /// JSON is skipped, as Pi skips it, provided that the tree is whole without it.
    ///
    /// # Errors
    /// If the header or an entry is incomplete, a time is impossible, or the entries do not form a tree.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Invalid> {
        Reader::default().read(bytes)
    }

    /// This session continued by `fragment`: the lines that a running Pi wrote after its file was taken away.
    pub(crate) fn continued_by(&self, fragment: &'a [u8]) -> Result<Self, Invalid> {
        let first = split_lines(fragment).find_map(|line| line.json(1)).unwrap_or_default();
        let parent = id_of(first["parentId"].as_text());
        if parent == Id::NONE || !self.marks().any(|mark| mark.id == parent) {
            return Err(Invalid::NoHeader);
        }
        Reader { header: Some(self.header.clone()), entries: self.entries.clone(), ..Reader::default() }.read(fragment)
    }
}

#[derive(Default)]
struct Reader<'a> {
    header: Option<Header>,
    entries: Vec<Entry<'a>>,
    skipped: Vec<u32>,
    /// The first line that has an id and no explicit parent.
    parentless: Option<u32>,
}

impl<'a> Reader<'a> {
    fn read(mut self, bytes: &'a [u8]) -> Result<Session<'a>, Invalid> {
        for (line, number) in split_lines(bytes).zip(1..=u32::MAX).filter(|(line, _)| !line.is_blank()) {
            // A line with millions of values is too large to parse that deeply, but it is still an entry.
            match line.json(pi::DEPTH).or_else(|| line.json(1)) {
                Some(json) => self.add(trimmed(line), json, number)?,
                None => self.skipped.push(number),
            }
        }
        let Some(header) = self.header else {
            let unwritten = |byte: &u8| *byte == 0 || byte.is_ascii_whitespace();
            let torn = bytes.starts_with(b"{") && !bytes.contains(&b'\n') && !bytes.contains(&b'\r');
            return Err(if torn || strip_bom(bytes).iter().all(unwritten) { Invalid::Empty } else { Invalid::NotJson });
        };
        let mut entries = self.entries;
        if entries.iter().all(|entry| entry.mark.id != Id::NONE) {
            if let Some(number) = self.parentless {
                return Err(Invalid::Line { number, problem: "has no parentId; give it its parent's id, or null" });
            }
            link(&mut entries)?;
        } else {
            // Two equal lines without ids may be the same thing said twice, so only lines with ids are deduplicated.
            let mut seen = HashSet::new();
            entries.retain(|entry| entry.mark.id == Id::NONE || seen.insert(entry.mark));
        }
        entries.shrink_to_fit();
        Ok(Session { skipped: self.skipped, ..Session::new(header, entries) })
    }

    fn add(&mut self, line: &'a [u8], mut json: Json<'a>, number: u32) -> Result<(), Invalid> {
        let wrong = |problem| Invalid::Line { number, problem };
        match (&self.header, pi::Header::of(&json)) {
            (None, Some(facts)) => self.header = Some(Header::new(line, json, facts)?),
            (None, None) if json["type"] == "session" => return Err(Invalid::Header("id")),
            (None, None) => return Err(Invalid::NoHeader),
            (Some(header), Some(again)) if header.id == again.id => {}
            (Some(_), Some(_)) => return Err(wrong("starts another session; split the file there")),
            (Some(_), None) => {
                let facts = pi::Entry::of(&json);
                let time = facts.time.filter(|_| json["timestamp"].as_text().is_some());
                let time = time.ok_or(wrong("has no valid timestamp; correct its date"))?;
                let id = id_of(facts.id);
                let parent = id_of(facts.parent_id);
                let content = facts.is_content();
                if parent == Id::NONE && !json.get("parentId").is_some_and(Json::is_null) {
                    self.parentless.get_or_insert(number);
                }
                let old_role = facts.role.is_some_and(|role| role == "hookMessage");
                let hash = if old_role {
                    rename_role(&mut json);
                    Hash::of(json.to_string().as_bytes())
                } else {
                    Hash::of(line)
                };
                self.entries.push(Entry { line, mark: Mark { id, hash }, parent, time, number, content, old_role });
            }
        }
        Ok(())
    }
}

/// Drops repeated entries, and checks that the rest form a tree.
fn link(entries: &mut Vec<Entry<'_>>) -> Result<(), Invalid> {
    let mut indexes = HashMap::with_capacity(entries.len());
    let leaf = entries.last().copied();
    let mut kept = 0;
    for index in 0..entries.len() {
        let entry = entries[index];
        let first = *indexes.entry(entry.mark.id).or_insert(kept as u32) as usize;
        if first == kept {
            entries[kept] = entry;
            kept += 1;
        } else if entries[first].mark != entry.mark {
            let problem = "repeats an earlier id with other content; remove one of the two lines";
            return Err(Invalid::Line { number: entry.number, problem });
        }
    }
    entries.truncate(kept);
    if let Err(index) = Tree::new(entries, &indexes) {
        let problem = if indexes.contains_key(&entries[index].parent) {
            "descends from itself; set the parentId of the first entry to null"
        } else {
            "has a parent that is not in the file; set its parentId to an earlier entry's id"
        };
        return Err(Invalid::Line { number: entries[index].number, problem });
    }
    // Pi resumes at the last line. If that was a repeat, its first occurrence moves to the end.
    if let Some(leaf) = leaf {
        entries[indexes[&leaf.mark.id] as usize..].rotate_left(1);
    }
    Ok(())
}

fn id_of(text: Option<&Text<'_>>) -> Id {
    text.map_or(Id::NONE, |text| Id::new(&text.to_wtf8()))
}

/// A line without the byte order mark and carriage returns that an editor may have added.
fn trimmed(line: Line<'_>) -> &[u8] {
    let mut bytes = strip_bom(line.bytes);
    while let [rest @ .., b'\r'] = bytes {
        bytes = rest;
    }
    bytes
}
