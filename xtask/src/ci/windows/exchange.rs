//! What the command stores on Linux, it restores on Windows, and the reverse. The two meet on a network share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pwarc_testkit::sessions::{Agent, Session, Sessions};
use pwarc_testkit::{Tree, read_tree, write_tree};

use super::wine::{SHARE, Wine};
use crate::project::{Run, cmd, remove};

const PROJECT: &str = "my café";
const AGENT_FOLDERS: [&str; 3] = [".pi", ".claude", ".codex"];

pub fn run(linux_pwarc: &Path, windows_pwarc: &Path, wine: &Wine) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path().canonicalize()?;
    let linux = Machine {
        name: "Linux",
        pwarc: Box::new(|| {
            let mut command = cmd!(linux_pwarc);
            command.env_clear().env("HOME", &home);
            command
        }),
        project: format!("{}/{PROJECT}", home.display()),
        share: format!("{}/", wine.share().display()),
        home: home.clone(),
    };
    let (windows_home, home) = wine.home()?;
    let windows = Machine {
        name: "Windows",
        pwarc: Box::new(|| {
            let mut command = wine.command(windows_pwarc);
            // Variables of ours could lead to the developer's own sessions.
            for name in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"] {
                command.env_remove(name);
            }
            command.env_remove("GEMINI_CLI_HOME").env_remove("COPILOT_HOME").env_remove("PWARC_IDENTITY");
            command
        }),
        project: format!(r"{windows_home}\{PROJECT}"),
        share: format!(r"{SHARE}\"),
        home,
    };
    for (from, to) in [(&linux, &windows), (&windows, &linux)] {
        for check in [store, backup, sync, package] {
            remove(&wine.share())?;
            fs::create_dir(wine.share())?;
            from.reset()?;
            to.reset()?;
            check(from, to).with_context(|| format!("from {} to {}", from.name, to.name))?;
        }
        eprintln!("a store, a backup, a mirror and a package went from {} to {}", from.name, to.name);
    }
    Ok(())
}

struct Machine<'a> {
    name: &'static str,
    pwarc: Box<dyn Fn() -> Command + 'a>,
    /// The home folder, as we see it.
    home: PathBuf,
    /// The project and the share, as the command sees them. The share ends with a separator.
    project: String,
    share: String,
}

impl Machine<'_> {
    /// Makes this a machine on which no agent has run.
    fn reset(&self) -> Result<()> {
        AGENT_FOLDERS.iter().try_for_each(|folder| remove(&self.home.join(folder)))?;
        remove(&self.home.join(PROJECT))?;
        Ok(fs::create_dir(self.home.join(PROJECT))?)
    }

    /// Runs the command in the project, with the space-separated `args`. An `@` stands for the share.
    fn run(&self, args: &str) -> Result<()> {
        let args = args.split(' ').map(|arg| arg.replace('@', &self.share));
        (self.pwarc)().args(args).current_dir(self.home.join(PROJECT)).read().map(drop)
    }

    /// The sessions of the project. They have the same ids on both machines.
    fn sessions(&self) -> Sessions {
        Sessions::new(7).count(9).each_bytes(20_000).agents(&Agent::ALL).cwd(&self.project)
    }

    /// Writes the sessions, and a companion file for each of Claude Code's. Returns the files as `other` is to have them.
    fn work(&self, other: &Machine<'_>) -> Result<Tree> {
        let path_of = |session: &Session| format!("{}/{}", session.agent.root(), session.path);
        let mut expected = Tree::new();
        for (here, there) in self.sessions().write_home(&self.home)?.iter().zip(other.sessions().plan()) {
            expected.insert(path_of(&there), here.bytes());
            if here.agent == Agent::Claude {
                let companion = |session| path_of(session).replace(".jsonl", "/tool-results/Out.txt");
                let content = b"lines\r\nof both\nkinds\x1a".to_vec();
                write_tree(&self.home, &Tree::from([(companion(here), content.clone())]));
                expected.insert(companion(&there), content);
            }
        }
        Ok(expected)
    }

    /// The files in the agents' folders of sessions.
    fn live_files(&self) -> Tree {
        let files_of = |agent: Agent| {
            let files = read_tree(&self.home.join(agent.root())).into_iter();
            files.map(move |(path, bytes)| (format!("{}/{path}", agent.root()), bytes))
        };
        Agent::ALL.into_iter().flat_map(files_of).collect()
    }
}

fn ensure_equal(found: &Tree, expected: &Tree) -> Result<()> {
    ensure!(found.keys().eq(expected.keys()), "expected {:#?}, found {:#?}", expected.keys(), found.keys());
    ensure!(found == expected, "the files have the right names, but other bytes");
    Ok(())
}

fn store(from: &Machine<'_>, to: &Machine<'_>) -> Result<()> {
    let mut expected = from.work(to)?;
    let made = from.sessions().plan();
    from.run(&format!(
        "sessions archive --store @store {}",
        Vec::from_iter(made.iter().map(|one| &*one.id)).join(" ")
    ))?;
    ensure_equal(&from.live_files(), &Tree::new())?;

    // Taking single sessions out rewrites their package.
    let [deleted, first] = [0, 3].map(|index| &made[index].id);
    to.run(&format!("sessions delete {deleted} --yes --store @store"))?;
    expected.retain(|path, _| !path.contains(deleted));
    to.run(&format!("sessions restore {first} --store @store"))?;
    to.run("sessions verify --store @store")?;
    to.run("sessions restore --all --project . --store @store")?;
    ensure_equal(&to.live_files(), &expected)
}

fn backup(from: &Machine<'_>, to: &Machine<'_>) -> Result<()> {
    let expected = from.work(to)?;
    from.run(&format!("backup init @backup --key @key --machine {}", from.name))?;
    from.run("backup")?;
    to.run(&format!("backup init @backup --key @key --machine {}", to.name))?;
    to.run("backup check")?;
    to.run("backup restore --all")?;
    ensure_equal(&to.live_files(), &expected)
}

/// Git is off, because Wine has none.
fn sync(from: &Machine<'_>, to: &Machine<'_>) -> Result<()> {
    let mut expected = from.work(to)?;
    expected.retain(|path, _| path.starts_with(Agent::Pi.root()));
    for machine in [from, to] {
        machine.run("sync init @mirror --no-git")?;
        machine.run("sync")?;
    }
    // The sync gives the first line of a session the project's path on this machine.
    let [old, new] = [from, to].map(|machine| serde_json::Value::from(&*machine.project).to_string());
    for bytes in expected.values_mut() {
        *bytes = str::from_utf8(bytes)?.replacen(&old, &new, 1).into();
    }
    ensure_equal(&to.live_files(), &expected)
}

fn package(from: &Machine<'_>, to: &Machine<'_>) -> Result<()> {
    let expected = Tree::from([("a.txt".into(), b"a\r\n".to_vec()), ("温/b.txt".into(), b"b\n".to_vec())]);
    write_tree(&from.home.join(PROJECT), &expected);
    from.run("pack . -o @files.pwarc")?;
    to.run("unpack @files.pwarc -o .")?;
    ensure_equal(&read_tree(&to.home.join(PROJECT)), &expected)
}
