//! What holds for any content, codec and damage.

use std::io::{self, Read};

use proptest::prelude::*;
use pwarc_core::Control;
use pwarc_format::{Compression, Content, NewEntry, Opened, Options, Package};
use pwarc_testkit::Tree;

use crate::support::*;

/// Content that arrives a few bytes at a time.
#[derive(Clone, Copy)]
struct ChunkedContent<'a> {
    bytes: &'a [u8],
    chunk: usize,
}

impl Read for ChunkedContent<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.bytes).take(self.chunk as u64).read(buffer)
    }
}

impl Content for ChunkedContent<'_> {
    fn expected_size(&self) -> u64 {
        // The writer must cope with any estimate. A large one makes it stream the content.
        if self.chunk.is_multiple_of(2) { 0 } else { u64::MAX }
    }

    fn open(&self, _: &Control) -> io::Result<Opened<'_>> {
        Ok(Opened::new(*self, self.bytes.len() as u64))
    }
}

fn any_files() -> impl Strategy<Value = Tree> {
    let content = (any::<Vec<u8>>(), 0..12usize).prop_map(|(part, times)| part.repeat(times));
    prop::collection::btree_map("(?s).{0,4}", content, 0..7)
}

fn any_compression() -> impl Strategy<Value = Compression> {
    let codec = prop::sample::select(&["brotli", "zstd", "deflate", "stored", "jsonl"]);
    (codec, prop::option::of(40..900u64)).prop_map(|(codec, block)| {
        block.into_iter().fold(Compression::default().codec(codec), Compression::shared_blocks)
    })
}

proptest! {
    #![proptest_config(pwarc_testkit::seeded(96))]

    #[test]
    fn round_trip_with_any_chunking_and_threads(
        files in any_files(),
        compression in any_compression(),
        chunk in 1..50usize,
        threads in 1..6usize,
    ) {
        let options = with_threads(threads);
        let bytes = build(&compression, &options, |writer| {
            writer.add(files.iter().map(|(id, bytes)| {
                NewEntry::new(id, format!("/sessions/{id}.jsonl"), ChunkedContent { bytes, chunk })
            }))
        });
        prop_assert_eq!(&bytes, &pack(&files, &compression));
        let package = Package::new(&bytes, &options)?;
        prop_assert!(package.verify()?.is_empty());
        prop_assert_eq!(&contents(&package), &files);
        for entry in package.entries().iter().rev() {
            let mut reader = package.reader(entry);
            let mut read = Vec::new();
            while reader.by_ref().take(chunk as u64).read_to_end(&mut read)? > 0 {}
            prop_assert_eq!(&read, &files[entry.id()]);
        }
    }

    #[test]
    fn copying_any_choice_keeps_exactly_that(
        files in any_files(),
        from in any_compression(),
        to in any_compression(),
        is_chosen: [bool; 8],
    ) {
        let bytes = pack(&files, &from);
        let package = open(&bytes);
        let choices = package.entries().iter().zip(is_chosen);
        let chosen: Vec<_> = choices.filter_map(|(entry, is_chosen)| is_chosen.then_some(entry)).collect();
        let copy = build(&to, &Options::default(), |writer| writer.copy(&package, chosen.iter().copied()));
        let expected: Tree = chosen.iter().map(|entry| (entry.id().to_owned(), files[entry.id()].clone())).collect();
        prop_assert_eq!(contents(&open(&copy)), expected);
    }
}

#[test]
fn a_cut_or_flipped_byte_anywhere_never_yields_wrong_content() {
    let mut files = files();
    files.retain(|id, _| id != "d");
    let plain = |codec| Compression::default().codec(codec);
    for compression in [plain("brotli"), plain("zstd"), plain("deflate"), plain("stored"), dense()] {
        let mut bytes = pack(&files, &compression);
        for at in 0..bytes.len() {
            assert!(Package::new(&bytes[..at], &Options::default()).is_err());
            bytes[at] ^= 1 << (at % 8);
            if let Ok(package) = Package::new(&bytes, &Options::default()) {
                for (entry, original) in package.entries().iter().zip(files.values()) {
                    assert!(package.read(entry).ok().is_none_or(|read| read == *original), "byte {at}");
                }
            }
            bytes[at] ^= 1 << (at % 8);
        }
    }
}
