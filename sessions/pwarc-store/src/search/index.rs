//! The word index of one shard of the catalog, which says how often each file has a word without reading its text.
//!
//! The first search that needs an index builds it. Its file is named after the shard's version, so the catalog removes
//! it together with the shard that it was made from. It holds one frame with the [`Head`], and then one for each block.
//! A block has the list of [`Posting`]s for each of a run of words.

use std::collections::HashMap;
use std::io::Write;
use std::ops::ControlFlow;

use agent_session::Role;
use pwarc_core::fs::{Dir, Existing};
use pwarc_core::{ReadAt, Span};
use serde::{Deserialize, Serialize};

use super::fold::{self, fold};
use super::rank::{ByAuthor, Counts};
use super::words::{Fit, Words};
use crate::catalog::frames::{self, Frames, as_bytes};
use crate::catalog::shard::{Shard, TextReader};
use crate::catalog::text::each_passage;
use crate::file_row::ShardId;

/// A block ends once it has this many bytes. A search decodes only the blocks of the words that match.
const BLOCK_SIZE: usize = 8 << 10;
/// Files that bring more distinct words than this into an index are left out of it, so that memory stays bounded.
const MAX_WORDS: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Head<'a> {
    /// For each row of the shard, the length of its text. `None` if it is not in the index.
    lengths: Vec<Option<ByAuthor<u64>>>,
    /// Every distinct folded word in sorted order, each followed by a space.
    words: &'a str,
    blocks: Vec<BlockPlace>,
}

#[derive(Serialize, Deserialize)]
struct BlockPlace {
    /// Where its first word is in the list of words.
    first_word: usize,
    /// Where its frame starts, counted from the end of the head.
    offset: usize,
}

/// The encoded postings of one word.
#[derive(Serialize, Deserialize)]
struct PostingList<'a>(#[serde(serialize_with = "as_bytes")] &'a [u8]);

/// How often one file has a word.
#[derive(Serialize, Deserialize)]
struct Posting {
    /// How many rows the file comes after that of the posting before.
    row_step: usize,
    count: ByAuthor<u32>,
}

/// For each row of a shard, how often it has each term, or `None` for a row that is not in the index.
/// The whole answer is `None` if there is no index and none can be written.
pub fn counts(
    dir: &Dir,
    shard: ShardId,
    version: u64,
    words: &Words,
    frames: &mut Frames,
) -> Option<Vec<Option<Counts>>> {
    let name = shard.index_name(version);
    let stored = dir.open_file(&name).and_then(|file| file.read_span(Span::first(file.size()?)));
    if let Some(counts) = stored.ok().and_then(|index| look_up(&index, words, frames)) {
        return Some(counts);
    }
    let mut file = dir.atomic(&name, Existing::Replace).ok()?;
    let index = build(dir, shard, version, frames)?;
    let is_saved = file.write_all(&index).and_then(|()| file.commit_unsynced()).is_ok();
    // Another process may have deleted a session and purged the cache meanwhile. Its words must not come back.
    if is_saved && Shard::version_in(dir, shard) != Some(version) {
        // If this fails, the next refresh of the catalog removes it.
        let _ = dir.remove_file(&name);
    }
    look_up(&index, words, frames)
}

/// A word of the index that matches a term.
struct MatchingWord {
    /// Where it is in the list of words.
    position: usize,
    term: usize,
    fit: Fit,
}

/// `None` if `index` is damaged.
fn look_up(mut index: &[u8], words: &Words, frames: &mut Frames) -> Option<Vec<Option<Counts>>> {
    let head = frames.take(&mut index)?;
    let head: Head<'_> = frames::take(&mut &*head)?;
    let mut counts: Vec<_> = head.lengths.iter().map(|length| length.map(Counts::with_length)).collect();

    let mut matching = Vec::new();
    for (index, term) in words.terms.iter().enumerate() {
        let places = term.places(head.words);
        matching.extend(places.map(|place| MatchingWord { position: place.range.start, term: index, fit: place.fit }));
    }
    matching.sort_unstable_by_key(|word| word.position);

    let blocks_up_to = |word: &MatchingWord| head.blocks.partition_point(|block| block.first_word <= word.position);
    for in_block in matching.chunk_by(|a, b| blocks_up_to(a) == blocks_up_to(b)) {
        let place = head.blocks[..blocks_up_to(&in_block[0])].last()?;
        let block = frames.take(&mut index.get(place.offset..)?)?;
        let mut lists = &block[..];
        let mut list: PostingList<'_> = frames::take(&mut lists)?;
        let mut position = place.first_word;
        for word in in_block {
            for _ in memchr::memchr_iter(b' ', head.words.as_bytes().get(position..word.position)?) {
                list = frames::take(&mut lists)?;
            }
            position = word.position;
            add_postings(list.0, word, &mut counts)?;
        }
    }
    Some(counts)
}

fn add_postings(mut postings: &[u8], word: &MatchingWord, counts: &mut [Option<Counts>]) -> Option<()> {
    let mut row = 0usize;
    while !postings.is_empty() {
        let posting: Posting = frames::take(&mut postings)?;
        row = row.checked_add(posting.row_step)?;
        if let Some(counts) = counts.get_mut(row)? {
            counts.add(word.term, posting.count, word.fit);
        }
    }
    Some(())
}

/// The index of a shard. `None` if the shard has been replaced or is damaged.
fn build(dir: &Dir, shard: ShardId, version: u64, frames: &mut Frames) -> Option<Vec<u8>> {
    let shard = Shard::load(dir, shard, frames).filter(|shard| shard.version == version)?;
    let mut texts = TextReader::new(Some(dir));
    let mut builder = Builder::default();
    for row in &shard.rows {
        dir.control().check().ok()?;
        let length = match row.text {
            Some(text) => builder.add_file(&texts.read(text)?, frames)?,
            None => None,
        };
        builder.lengths.push(length);
    }
    builder.finish(frames)
}

#[derive(Default)]
struct Builder {
    lengths: Vec<Option<ByAuthor<u64>>>,
    words: HashMap<Box<str>, Postings>,
}

/// The postings of one word while they are collected.
#[derive(Default)]
struct Postings {
    encoded: Vec<u8>,
    last_encoded_row: usize,
    /// The row whose occurrences are being counted.
    row: usize,
    count: ByAuthor<u32>,
}

impl Postings {
    fn add(&mut self, row: usize, is_from_user: bool) -> Option<()> {
        if row != self.row {
            self.end_row()?;
            self.row = row;
        }
        let count = if is_from_user { &mut self.count.user } else { &mut self.count.others };
        *count = count.saturating_add(1);
        Some(())
    }

    fn end_row(&mut self) -> Option<()> {
        let count = std::mem::take(&mut self.count);
        if count != ByAuthor::default() {
            frames::append(&mut self.encoded, &Posting { row_step: self.row - self.last_encoded_row, count })?;
            self.last_encoded_row = self.row;
        }
        Some(())
    }
}

impl Builder {
    /// Adds the words of the next row, and gives the length of its text, or `Some(None)` if they did not all fit.
    fn add_file(&mut self, copy: &[u8], frames: &mut Frames) -> Option<Option<ByAuthor<u64>>> {
        let mut length = ByAuthor::<u64>::default();
        let mut is_whole = true;
        each_passage(copy, frames, |passage| {
            let is_from_user = passage.role == Role::User;
            length.add(ByAuthor::of(is_from_user, passage.text.len() as u64));
            is_whole = fold::words(&fold(passage.text)).all(|word| self.add_word(word, is_from_user).is_some());
            if is_whole { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Some(is_whole.then_some(length))
    }

    /// `None` if the index is full.
    fn add_word(&mut self, word: &str, is_from_user: bool) -> Option<()> {
        let row = self.lengths.len();
        if let Some(postings) = self.words.get_mut(word) {
            return postings.add(row, is_from_user);
        }
        if self.words.len() == MAX_WORDS {
            return None;
        }
        self.words.entry(word.into()).or_default().add(row, is_from_user)
    }

    fn finish(self, frames: &mut Frames) -> Option<Vec<u8>> {
        let mut sorted: Vec<_> = self.words.into_iter().collect();
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut words = String::new();
        let mut places = Vec::new();
        let mut blocks = Vec::new();
        let mut block = Vec::new();
        for (word, mut postings) in sorted {
            if block.is_empty() {
                places.push(BlockPlace { first_word: words.len(), offset: blocks.len() });
            }
            words.extend([&word, " "]);
            postings.end_row()?;
            frames::append(&mut block, &PostingList(&postings.encoded))?;
            if block.len() >= BLOCK_SIZE {
                frames.put(&mut blocks, &std::mem::take(&mut block))?;
            }
        }
        if !block.is_empty() {
            frames.put(&mut blocks, &block)?;
        }
        let mut head = Vec::new();
        frames::append(&mut head, &Head { lengths: self.lengths, words: &words, blocks: places })?;
        let mut index = Vec::new();
        frames.put(&mut index, &head)?;
        index.extend(blocks);
        Some(index)
    }
}
