//! The memory budget decides how many threads work, and nothing else.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use pwarc_format::codec::{Codec, Decoder, Encoder, Levels, Result, Stored};
use pwarc_format::{Compression, Control, Options, Package, Registry};
use pwarc_testkit::{Rng, Tree};

use crate::support::*;

/// A codec that claims to need much memory, and records the threads that use it.
#[derive(Clone, Default)]
struct Hungry(Arc<Mutex<HashSet<ThreadId>>>);

impl Hungry {
    /// How many threads have used it since the last call.
    fn take_thread_count(&self) -> usize {
        std::mem::take(&mut *self.0.lock().unwrap()).len()
    }
}

impl Codec for Hungry {
    fn name(&self) -> &str {
        "hungry"
    }

    fn levels(&self) -> Levels {
        Levels::NONE
    }

    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>> {
        Stored.encoder(level)
    }

    fn decoder(&self) -> Result<Box<dyn Decoder>> {
        self.0.lock().unwrap().insert(thread::current().id());
        Stored.decoder()
    }

    fn encoder_memory(&self, _: i32, _: u64) -> u64 {
        600 << 20
    }

    fn decoder_memory(&self, _: u64) -> u64 {
        300 << 20
    }
}

fn many_files() -> Tree {
    let mut rng = Rng::new(9);
    (0..60).map(|number| (format!("{number:02}"), rng.bytes(140_000))).collect()
}

#[test]
fn no_more_threads_work_than_fit_into_the_default_budget() {
    let files = many_files();
    let hungry = Hungry::default();
    let options = with_threads(64).registry(Registry::default().register(hungry.clone()));
    let version_1 = Compression::default().codec("hungry");
    for compression in [version_1.clone(), version_1.shared_blocks(300_000)] {
        let bytes = build(&compression, &options, |writer| writer.add(entries(&files)));
        assert!((1..=2).contains(&hungry.take_thread_count()));

        let package = Package::new(bytes, &options).unwrap();
        assert!(package.verify().unwrap().is_sound());
        assert!((1..=2).contains(&hungry.take_thread_count()));

        build(&compression, &options, |writer| writer.copy(&package, package.entries().iter().step_by(2)));
        assert!(hungry.take_thread_count() <= 2);
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_budget() {
    let files = many_files();
    for compression in [Compression::default().codec("zstd"), dense().shared_blocks(1 << 20)] {
        let pack_within = |memory| {
            let options = Options::default().control(&Control::new().with_threads(4).with_memory(memory));
            build(&compression, &options, |writer| writer.add(entries(&files)))
        };
        assert!(pack_within(1) == pack_within(8 << 30));
    }
}
