//! Builds for Windows with the GNU toolchain, and runs the tests and the command under Wine.

mod exchange;
mod wine;

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::wine::Wine;
use super::rust::packages;
use super::test_output::run_tests;
use crate::project::{Run, build_pwarc, cmd, installed, metadata, other_cargo, target_dir};

const TARGET: &str = "x86_64-pc-windows-gnu";
const C_COMPILER: &str = "x86_64-w64-mingw32-gcc";
/// The tools for development, and the Node addon, which needs Node's own library to link.
const LEFT_OUT: [&str; 4] = ["benches", "fuzz-targets", "pwarc-node", "xtask"];
/// The tests that write files for each byte of an input, or repeat an operation very often. Each takes minutes under
/// Wine, and what they test, such as a parser or the merge, is the same on every system.
const TOO_SLOW: &[&str] = &[
    "a_log_torn_at_any_byte",
    "every_flipped_byte_and_every_shorter_file",
    "no_flipped_bit_in_the_mirror",
    "requests_do_not_grow_with_the_number_of_backups",
    "three_machines_converge",
];
/// File calls are slow under Wine, so each test of faults fails only this many calls with each kind of fault.
const FAULTS_PER_KIND: &str = "4";
/// The time limits, as `timeout` takes them. Each is several times what is usual.
const LIMIT_FOR_ONE_TEST_PROGRAM: &str = "10m";
const LIMIT_FOR_ALL_TESTS: &str = "25m";

pub fn run() -> Result<()> {
    for program in ["wine", "wineserver", "timeout", "setarch", C_COMPILER] {
        ensure!(installed(program), "`{program}` is not on the PATH. `.ci/run` installs it; or give `--skip windows`");
    }
    let toolchain = Toolchain::find()?;
    toolchain.cargo("test --tests --no-run")?.run()?;

    let wine = Wine::start(&toolchain.output.join("wine"))?;
    let mut tests = toolchain.cargo("test --tests --no-fail-fast --quiet")?;
    tests.arg("--").args(TOO_SLOW.iter().flat_map(|name| ["--skip", name]));
    tests.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", format!("timeout {LIMIT_FOR_ONE_TEST_PROGRAM} wine"));
    tests.env("PWARC_FAULTS_PER_KIND", FAULTS_PER_KIND);
    run_tests(&mut wine.with_time_limit(LIMIT_FOR_ALL_TESTS, &tests))?;
    exchange::run(&build_pwarc("dev")?, &toolchain.output.join(TARGET).join("debug/pwarc.exe"), &wine)
}

/// A Rust toolchain that has the source of the standard library, from which cargo builds that for Windows.
struct Toolchain {
    folder: PathBuf,
    /// Where it builds.
    output: PathBuf,
}

impl Toolchain {
    fn find() -> Result<Self> {
        let cache =
            || env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        let named = env::var_os("PWARC_WINDOWS_RUST").map(PathBuf::from);
        let folder = named.or_else(|| Some(cache()?.join("pwarc-ci-rust"))).context("there is no home folder")?;
        let sources = folder.join("lib/rustlib/src/rust/library");
        ensure!(
            sources.is_dir(),
            "{} holds no Rust toolchain with `rust-src`. `.ci/run` installs one from conda-forge if micromamba is \
             there; or name one in PWARC_WINDOWS_RUST, or give `--skip windows`",
            folder.display()
        );
        // Cargo does not build the two objects that every program of this target starts and ends with.
        let objects = folder.join("lib/rustlib").join(TARGET).join("lib");
        fs::create_dir_all(&objects)?;
        for name in ["rsbegin", "rsend"] {
            let object = objects.join(format!("{name}.o"));
            if !object.exists() {
                let source = sources.join(format!("rtstartup/{name}.rs"));
                let mut rustc =
                    cmd!(folder.join("bin/rustc"), "--target", TARGET, "--emit=obj", "-O", "-o", object, source);
                set_toolchain_variables(&mut rustc);
                rustc.run()?;
            }
        }
        Ok(Self { folder, output: target_dir()?.join("windows") })
    }

    /// Cargo with `args`, for the whole workspace.
    fn cargo(&self, args: &str) -> Result<Command> {
        let programs = self.folder.join("bin");
        let args = format!("{args} --workspace --locked -Zbuild-std --target {TARGET}");
        let mut cargo = other_cargo(programs.join("cargo"), &args);
        for (name, _) in packages(&metadata()?).filter(|(name, _)| LEFT_OUT.contains(name)) {
            cargo.args(["--exclude", name]);
        }
        cargo.env("RUSTC", programs.join("rustc")).env("CARGO_TARGET_DIR", &self.output);
        set_toolchain_variables(&mut cargo);
        // Clippy compiles our own crates, so that one build gives both the programs and the warnings.
        cargo.env("RUSTC_WORKSPACE_WRAPPER", programs.join("clippy-driver")).env("CLIPPY_ARGS", "-Dwarnings");
        Ok(cargo)
    }
}

/// Prepares `command`, which runs a program of the [`Toolchain`].
fn set_toolchain_variables(command: &mut Command) {
    // This unlocks the unstable features that building the standard library needs.
    command.env("RUSTC_BOOTSTRAP", "1");
    // `cargo xtask` puts the libraries of the default toolchain on this path. A compiler of the same version would load
    // them in place of its own, and then look for the standard library's source in the default toolchain.
    command.env_remove("LD_LIBRARY_PATH");
}
