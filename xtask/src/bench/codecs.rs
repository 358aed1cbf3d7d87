//! The table and the plot that compare the ratio and speed of every codec and peer.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::packers::{DEFAULT, Input, PEERS, Packer, note_missing};
use super::plot::Point;
use super::report::{figure, memory, size, speed, time};
use super::{Bench, Contender, race};
use crate::project::{Run, files_below, size_of};
use crate::table::Table;

/// How much input the quick comparison takes. The slowest peer, 7-Zip, packs about 6 MB in a second.
const SAMPLE_BYTES: u64 = 24_000_000;
/// In the quick comparison, a command that has run for this many seconds in all is not run again.
const QUICK_BUDGET_SECONDS: f64 = 0.25;

/// The options of `pack` to compare, each with its series and label in the plot.
const SETTINGS: [(&str, Option<(&str, &str)>); 13] = [
    ("--level 2", Some(("brotli", "brotli 2"))),
    ("--level 4", Some(("brotli", "brotli 4"))),
    ("", Some(("brotli", "default (brotli)"))),
    ("--level 9", Some(("brotli", "brotli 9"))),
    ("--codec zstd --level 1", Some(("zstd", "zstd 1"))),
    ("--codec zstd", Some(("zstd", "zstd"))),
    ("--codec zstd --level 9", Some(("zstd", "zstd 9"))),
    ("--codec zstd --level 15", Some(("zstd", "zstd 15"))),
    ("--codec deflate --level 3", Some(("deflate", "deflate 3"))),
    ("--codec deflate", Some(("deflate", "deflate"))),
    ("--dense", Some(("dense", "--dense"))),
    ("--best", Some(("dense", "--best"))),
    ("--codec stored", None),
];

/// Compares the packers on a sample of the sessions, so that the time does not depend on how many there are.
pub fn on_a_sample(bench: &mut Bench) -> Result<()> {
    let source = bench.sessions()?;
    let sample = bench.path("sample");
    let total = copy_sample(&source, &sample, bench.scaled(SAMPLE_BYTES))?;
    let input = Input::new(bench, "sample", sample)?;
    if input.bytes < total {
        bench.note(format!(
            "The input is a sample of {} from {} of sessions. `--suite pwarc --part codecs` takes all of them.",
            size(input.bytes),
            size(total)
        ));
    } else {
        bench.note(format!("The input is {} of sessions.", size(total)));
    }
    note_missing(bench, &PEERS);
    compare(bench, &input, QUICK_BUDGET_SECONDS)
}

/// Compares the packers on all of `input`.
pub fn on_everything(bench: &mut Bench, input: &Input) -> Result<()> {
    compare(bench, input, race::USUAL_BUDGET_SECONDS)
}

/// Copies at most `limit` bytes of the `.jsonl` files below `source` to `sample`, and gives their full size.
///
/// The copied files are spread evenly over the folder, so that each agent and project has its share. Of a file that
/// would fill more than a quarter of a sample, only the start is copied.
fn copy_sample(source: &Path, sample: &Path, limit: u64) -> Result<u64> {
    let mut files = files_below(source, &[])?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
    ensure!(!files.is_empty(), "{} holds no .jsonl file", source.display());
    let sizes = files.iter().map(|file| size_of(file)).collect::<Result<Vec<_>>>()?;
    let total: u64 = sizes.iter().sum();
    let longest_copy = if total > limit { limit.div_ceil(4) } else { limit };
    let share = limit as f64 / sizes.iter().map(|&size| size.min(longest_copy)).sum::<u64>() as f64;

    let mut names = HashSet::new();
    let mut seen = 0;
    let mut copied = 0;
    for (number, (file, size)) in files.iter().zip(sizes).enumerate() {
        let len = size.min(longest_copy);
        seen += len;
        let is_ahead_of_its_share = copied as f64 > seen as f64 * share;
        if is_ahead_of_its_share || copied + len > limit {
            continue;
        }
        let mut copy = sample.join(file.strip_prefix(source)?);
        // The Node baseline finds a session by its file name alone, and some agents give all their files one name.
        if !names.insert(file.file_name()) {
            copy.set_extension(format!("{number}.jsonl"));
        }
        fs::create_dir_all(copy.parent().unwrap_or(sample))?;
        let original = File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
        copied += io::copy(&mut original.take(len), &mut File::create(copy)?)?;
    }
    Ok(total)
}

fn compare(bench: &mut Bench, input: &Input, budget_seconds: f64) -> Result<()> {
    let ours = SETTINGS.iter().map(|(options, _)| Packer::Pwarc(options));
    let packers: Vec<_> = ours.chain(PEERS).filter(|packer| packer.installed()).collect();
    let time_each = |contender: &dyn Fn(Packer) -> Contender<'static>| {
        let mut contenders: Vec<_> = packers.iter().map(|&packer| contender(packer).budget(budget_seconds)).collect();
        bench.measure(&mut contenders)
    };
    let packs = time_each(&|packer| input.pack(packer))?;
    let reads = time_each(&|packer| input.verify(packer))?;
    let members = input.members(DEFAULT)?;
    let median = &members[members.len() / 2];
    let original = fs::read(input.dir.join(&median.relative))?;
    for &packer in &packers {
        ensure!(input.cat(packer, median).read()? == original, "{} gives other bytes back", packer.name());
    }
    let cats = time_each(&|packer| Contender::new(packer.name(), input.cat(packer, median)))?;

    let head = ["Packer", "Size", "Ratio", "Pack", "Read all", "Read one", "Pack memory", "Read memory"];
    let title = format!("Codecs and peers (the one session has the median size, {})", size(original.len() as u64));
    let mut table = Table::new(title, &head);
    for (index, packer) in packers.into_iter().enumerate() {
        let pack = &packs[index];
        let read = &reads[index];
        let stored = pack.output_bytes.unwrap_or(0);
        let ratio = input.bytes as f64 / stored as f64;
        table.row([
            packer.name(),
            size(stored),
            figure(ratio),
            speed(input.bytes, pack.seconds),
            speed(input.bytes, read.seconds),
            time(cats[index].seconds),
            memory(pack).unwrap_or_default(),
            memory(read).unwrap_or_default(),
        ]);
        let (series, label) = match SETTINGS.get(index) {
            Some((_, Some((series, label)))) => (Some(*series), label.to_string()),
            Some((_, None)) => continue,
            None => (None, packer.name()),
        };
        bench.report.points.push(Point {
            label,
            series,
            megabytes_per_second: input.bytes as f64 / 1e6 / pack.seconds,
            ratio,
            seekable: !matches!(packer, Packer::Tar(_) | Packer::SevenZip),
        });
    }
    bench.table(table);
    Ok(())
}

#[cfg(test)]
mod tests {
    use pwarc_testkit::{Tree, read_tree, write_tree};

    use super::*;

    fn sample_of(files: &Tree, limit: u64) -> Tree {
        let source = tempfile::tempdir().unwrap();
        let sample = tempfile::tempdir().unwrap();
        write_tree(source.path(), files);
        copy_sample(source.path(), sample.path(), limit).unwrap();
        read_tree(sample.path())
    }

    #[test]
    fn a_sample_has_its_share_of_each_folder() {
        let files = (0..100).map(|number| (format!("{}/{number}.jsonl", number / 50), vec![b'x'; 10])).collect();
        let sample = sample_of(&files, 200);
        assert_eq!(sample.len(), 20);
        assert!((9..=11).contains(&sample.keys().filter(|path| path.starts_with("0/")).count()));
    }

    #[test]
    fn a_huge_session_is_cut() {
        let files = Tree::from([("huge.jsonl".into(), vec![b'x'; 1000])]);
        assert_eq!(sample_of(&files, 200)["huge.jsonl"].len(), 50);
    }

    #[test]
    fn a_small_folder_is_taken_whole_and_equal_names_are_told_apart() {
        let files = ["a/events.jsonl", "b/events.jsonl", "b/notes.txt"].map(|path| (path.into(), vec![b'x'; 90]));
        let sample = sample_of(&files.into(), 200);
        assert_eq!(sample.keys().collect::<Vec<_>>(), ["a/events.jsonl", "b/events.1.jsonl"]);
        assert!(sample.values().all(|content| content.len() == 90));
    }
}
