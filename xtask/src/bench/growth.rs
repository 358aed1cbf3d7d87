//! The commands of the store, the sync and Chatbox, each once and in a user's order, on a few tiny items and on many.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pwarc_testkit::sessions::{Agent, Sessions};
use serde_json::Value;

use super::Bound::AtMost;
use super::Unit::Times;
use super::report::{figure, memory, time};
use super::{Bench, Contender, Measured, pwarc_at, race};
use crate::chats;
use crate::project::{Run, remove};
use crate::table::Table;

const MOST: u64 = 50_000;

/// Runs commands on that many items.
type Story = fn(&mut User, u64) -> Result<()>;

pub fn run(bench: &mut Bench) -> Result<()> {
    for (part, items, story) in [("sessions", "sessions", sessions as Story), ("backups", "chats", backups)] {
        if !bench.part(part) {
            continue;
        }
        let some = bench.scaled(MOST / 10).clamp(3, MOST / 10);
        let [least, small, large] = [3, some, some * 10].map(|count| User::follow(bench, story, count));
        let head = ["Command".into(), format!("3 {items}"), some.to_string(), (some * 10).to_string(), "Growth".into()];
        let mut table = Table::new(format!("Tiny {items}"), &head.each_ref().map(String::as_str));
        let mut worst = (0.0, String::new());
        for ((least, small), large) in least?.iter().zip(small?).zip(large?) {
            let growth = small.speedup(&large);
            let most = [Some(time(large.seconds)), memory(&large)].into_iter().flatten().collect::<Vec<_>>().join(", ");
            table.row([large.name.clone(), time(least.seconds), time(small.seconds), most, figure(growth) + "x"]);
            if growth > worst.0 {
                worst = (growth, large.name);
            }
        }
        bench.table(table);
        bench.target(&format!("Ten times the {items}: time (worst: {})", worst.1), worst.0, AtMost(13.0), Times);
    }
    Ok(())
}

/// A home folder with the project `~/app`, and the times of the commands so far.
struct User {
    pwarc: PathBuf,
    home: PathBuf,
    times: Vec<Measured>,
}

impl User {
    fn follow(bench: &Bench, story: Story, count: u64) -> Result<Vec<Measured>> {
        fs::create_dir_all(bench.path("home/app"))?;
        let mut user = Self { pwarc: bench.pwarc.clone(), home: bench.path("home").canonicalize()?, times: Vec::new() };
        story(&mut user, count)?;
        remove(&user.home).map(|()| user.times)
    }

    fn app(&self) -> PathBuf {
        self.home.join("app")
    }

    /// Times `pwarc ARGS`. In `args`, `ID` stands for `id`, and a remark may follow a comma.
    fn time(&mut self, args: &str, id: &str) -> Result<()> {
        let (args, remark) = args.split_at(args.find(',').unwrap_or(args.len()));
        let mut command = pwarc_at(&self.pwarc, &self.home);
        command.args(args.replace("ID", id).split(' ')).current_dir(self.app());
        let contender = Contender::new(format!("`{args}`{remark}"), command);
        self.times.extend(race::run(&mut [contender], 1, &self.home)?);
        Ok(())
    }

    fn time_each(&mut self, commands: &[&str], id: &str) -> Result<()> {
        commands.iter().try_for_each(|args| self.time(args, id))
    }
}

fn sessions(user: &mut User, count: u64) -> Result<()> {
    let sessions = Sessions::new(85).count(count as usize).each_bytes(0).cwd(user.app().to_string_lossy());
    let sessions = sessions.write_home(&user.home)?;
    let one = &sessions[0];
    let other = &sessions[1];
    let reads = ["sessions list", "sessions search e", "sessions search --all e", "sessions show ID"];
    user.time_each(&["sessions status, no cache", "sessions status"], "")?;
    user.time_each(&reads, &one.id)?;
    user.time_each(&["sessions hide ID", "sessions unhide ID", "sync init ~/mirror --no-git"], &one.id)?;
    user.time_each(&["sync, the first", "sync, nothing changed", "sync status", "sync conflicts"], "")?;
    fs::remove_file(user.home.join(Path::new(Agent::Pi.root()).join(&one.path)))?;
    user.time_each(&["sync, one deleted", "sync undelete ID", "sync prune"], &one.id)?;
    user.time_each(&["sessions archive --age-days 0", "sync, all archived"], "")?;
    reads.iter().try_for_each(|args| user.time(&format!("{args}, archived"), &other.id))?;
    user.time_each(&["sessions export ID", "sessions restore ID"], &other.id)?;
    user.time_each(&["sessions delete --yes ID", "sessions cache --clear"], &sessions[2].id)
}

fn backups(user: &mut User, count: u64) -> Result<()> {
    chats::write_tiny(&user.app().join("store"), count, count)?;
    user.time_each(&["chatbox export store -o a.zip", "list a.zip", "verify a.zip"], "")?;
    let mut list = pwarc_at(&user.pwarc, &user.home);
    let listed: Value =
        serde_json::from_slice(&list.args(["list", "--json", "a.zip"]).current_dir(user.app()).read()?)?;
    let commands = [
        "chatbox convert a.zip -o b.zip",
        "chatbox convert a.zip --session ID -o c.zip",
        "chatbox merge a.zip b.zip -o d.zip",
        "chatbox import a.zip --into new",
        "chatbox import d.zip --into new, nothing new",
        "chatbox markdown a.zip -o pages",
    ];
    user.time_each(&commands, listed["sessions"][0]["id"].as_str().context("the backup lists no chat")?)
}
