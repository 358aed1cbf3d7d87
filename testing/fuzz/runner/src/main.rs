//! Under the name `fuzz_<target>` this fuzzes that target. Under any other, it writes each target's seeds to
//! `<first argument>/<target>/`.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use fuzz_targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let mut args = env::args_os().map(PathBuf::from);
    let program = args.next().unwrap();
    TARGETS.iter().find(|target| program.ends_with(format!("fuzz_{}", target.name))).unwrap_or_else(|| {
        let corpus = args.next().expect("a folder for the seeds");
        for target in TARGETS {
            fs::create_dir_all(corpus.join(target.name)).unwrap();
            for (number, input) in target.corpus().iter().enumerate() {
                fs::write(corpus.join(target.name).join(format!("seed-{number}")), input).unwrap();
            }
            println!("{}", target.name);
        }
        process::exit(0)
    })
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |input: &[u8]| (TARGET.check)(input));
