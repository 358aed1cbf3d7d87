//! How often three remembered words find their session, beside SQLite's FTS5 with its Porter stemmer and BM25.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pwarc_testkit::Rng;
use serde_json::Value;

use super::Bound::AtLeast;
use super::Unit::Times;
use super::{Bench, pwarc_at};
use crate::project::{Run, cmd, files_below, installed};
use crate::table::Table;

const QUERIES: usize = 300;
const WORDS_PER_QUERY: usize = 3;
/// People do not search for shorter words, such as "the".
const LEAST_WORD_LEN: usize = 4;
/// A session counts as found if it is among this many first results.
const FIRST: usize = 3;

/// What was said in one session.
struct Talk {
    key: String,
    /// The title, and all that the user and the assistant wrote.
    text: String,
    /// The distinct words of each prompt that has enough for a query.
    prompts: Vec<Vec<String>>,
}

/// Words that someone remembers of the talk at `index`.
struct Memory {
    index: usize,
    words: Vec<String>,
}

/// Runs `pwarc sessions` on a copy of the sessions.
struct Sessions {
    pwarc: PathBuf,
    home: PathBuf,
}

impl Sessions {
    /// Copies the session files in `folder` into one flat folder, in which pwarc tells each one's agent by its content.
    fn copy_of(bench: &Bench, folder: &Path) -> Result<Self> {
        let home = bench.path("ranking-home");
        let flat = home.join(".pi/agent/sessions/all");
        fs::create_dir_all(&flat)?;
        for file in files_below(folder, &["subagents"])? {
            if let Some(name) = file.file_name().filter(|_| file.extension().is_some_and(|ending| ending == "jsonl")) {
                fs::copy(&file, flat.join(name))?;
            }
        }
        Ok(Self { pwarc: bench.pwarc.clone(), home })
    }

    fn json(&self, args: &[&str]) -> Result<Value> {
        // A search that finds nothing ends with status 1, so only the output is checked.
        let output = pwarc_at(&self.pwarc, &self.home).arg("sessions").args(args).arg("--json").output()?;
        serde_json::from_slice(&output.stdout).with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
    }

    fn talks(&self) -> Result<Vec<Talk>> {
        let mut talks = Vec::new();
        for row in items(&self.json(&["list"])?) {
            let key = row["key"].as_str().context("a session has no key")?;
            let title = row["title"].as_str().unwrap_or_default();
            let mut talk = Talk { key: key.into(), text: title.into(), prompts: Vec::new() };
            for message in items(&self.json(&["show", "--branches", key])?["messages"]) {
                talk.add(message);
            }
            talks.push(talk);
        }
        Ok(talks)
    }

    /// The place of its session among the first results for `memory`.
    fn place_of(&self, memory: &Memory, talks: &[Talk]) -> Result<Option<usize>> {
        let found = self.json(&["search", &memory.words.join(" "), "--limit", &FIRST.to_string()])?;
        Ok(items(&found).iter().position(|row| row["key"] == *talks[memory.index].key))
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Talk {
    fn add(&mut self, message: &Value) {
        let is_prompt = message["role"] == "user";
        if !is_prompt && message["role"] != "assistant" {
            return;
        }
        let texts = items(&message["blocks"]).iter().filter(|block| block["kind"] == "text");
        for text in texts.filter_map(|block| block["text"].as_str()) {
            self.text.extend(["\n", text]);
            let words = memorable_words(text);
            if is_prompt && words.len() >= WORDS_PER_QUERY {
                self.prompts.push(words);
            }
        }
    }
}

fn memorable_words(prompt: &str) -> Vec<String> {
    let words = prompt.split(|character: char| !character.is_alphanumeric()).map(str::to_lowercase);
    let mut seen = HashSet::new();
    let is_memorable =
        |word: &String| word.len() >= LEAST_WORD_LEN && word.bytes().all(|byte| byte.is_ascii_lowercase());
    words.filter(is_memorable).filter(|word| seen.insert(word.clone())).collect()
}

/// Takes the talks in turn, and draws words from one prompt of each. Every third query has a word in another form.
fn memories(talks: &[Talk]) -> Vec<Memory> {
    let mut rng = Rng::new(1);
    let with_prompts = (0..talks.len()).filter(|&index| !talks[index].prompts.is_empty());
    let draw = |index: usize| {
        let prompts = &talks[index].prompts;
        let mut unused = prompts[rng.below(prompts.len())].clone();
        let mut words: Vec<_> = (0..WORDS_PER_QUERY).map(|_| unused.swap_remove(rng.below(unused.len()))).collect();
        if rng.one_in(3) {
            words[0] = inflect(&words[0]);
        }
        Memory { index, words }
    };
    with_prompts.cycle().take(QUERIES).map(draw).collect()
}

/// Another form of `word`, made without a dictionary. Some are no English words, which neither side then finds.
fn inflect(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("ing") {
        format!("{stem}ed")
    } else if let Some(stem) = word.strip_suffix("ed") {
        format!("{stem}ing")
    } else {
        word.strip_suffix('s').map_or_else(|| format!("{word}s"), str::to_owned)
    }
}

/// The place of each memory's session among the first results of FTS5, which has one document for each talk.
fn places_in_fts5(bench: &Bench, talks: &[Talk], memories: &[Memory]) -> Result<Vec<Option<usize>>> {
    let mut script = String::from("CREATE VIRTUAL TABLE talks USING fts5(text, tokenize = 'porter unicode61');\n");
    for (index, talk) in talks.iter().enumerate() {
        let text = talk.text.replace('\'', "''").replace(char::is_control, " ");
        writeln!(script, "INSERT INTO talks(rowid, text) VALUES ({index}, '{text}');")?;
    }
    for memory in memories {
        let best = format!("SELECT rowid FROM talks('{}') ORDER BY rank LIMIT {FIRST}", memory.words.join(" "));
        writeln!(script, "SELECT json_group_array(rowid) FROM ({best});")?;
    }
    let file = bench.path("ranking.sql");
    fs::write(&file, script)?;
    let output = cmd!("sqlite3", "-bail", "-batch", "-init", file, ":memory:").read()?;
    let mut places = Vec::new();
    for (line, memory) in BufReader::new(&output[..]).lines().zip(memories) {
        let rows: Vec<usize> = serde_json::from_str(&line?)?;
        places.push(rows.iter().position(|&row| row == memory.index));
    }
    ensure!(places.len() == memories.len(), "sqlite3 did not answer every query");
    Ok(places)
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let sessions = Sessions::copy_of(bench, &bench.sessions()?)?;
    let talks = sessions.talks()?;
    let memories = memories(&talks);
    ensure!(!memories.is_empty(), "no session has a prompt with {WORDS_PER_QUERY} English words");
    let ours = memories.iter().map(|memory| sessions.place_of(memory, &talks)).collect::<Result<Vec<_>>>()?;
    let theirs = installed("sqlite3").then(|| places_in_fts5(bench, &talks, &memories)).transpose()?;

    let share = |places: &[Option<usize>], within: usize| {
        places.iter().flatten().filter(|&&place| place < within).count() as f64 / places.len() as f64
    };
    let title = format!("Three words of a prompt, in {} queries on {} sessions", memories.len(), talks.len());
    let mut table = Table::new(title, &["Search", "Session is first", "In the first three"]);
    for (name, places) in [("pwarc sessions search", Some(&ours)), ("SQLite FTS5", theirs.as_ref())] {
        if let Some(places) = places {
            let percent = |within| format!("{:.1}%", 100.0 * share(places, within));
            table.row([name.into(), percent(1), percent(FIRST)]);
        }
    }
    bench.table(table);
    let ratio = theirs.map(|theirs| share(&ours, FIRST) / share(&theirs, FIRST));
    bench.target("`search`: sessions in the first three, against FTS5", ratio, AtLeast(1.0), Times);
    Ok(())
}
