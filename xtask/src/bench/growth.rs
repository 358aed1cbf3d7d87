//! How the time of each command of the store, the backup, the sync and Chatbox grows with the number of sessions or chats.
//! Each command runs once, in the order in which a user would run them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pwarc_testkit::sessions::{Agent, Session, Sessions};
use serde_json::Value;

use super::Bound::AtMost;
use super::Unit::Times;
use super::report::{figure, memory, time};
use super::{Bench, Contender, Measured, pwarc_at, race};
use crate::chats;
use crate::project::{Run, remove};
use crate::table::Table;

/// The mean size of a real session.
const ORDINARY_BYTES: u64 = 750_000;

/// Makes the given number of items, and times a series of commands on them.
type Scenario = fn(&mut User, u64) -> Result<()>;

/// Each scenario with the name of its part, what its items are, and the most of them that it gets.
const SCENARIOS: [(&str, &str, u64, Scenario); 4] = [
    ("sessions", "tiny sessions", 50_000, sessions),
    ("protect-tiny", "tiny sessions", 50_000, |user, count| protection(user, count, 0)),
    ("protect", "ordinary sessions", 800, |user, count| protection(user, count, ORDINARY_BYTES)),
    ("backups", "tiny chats", 50_000, backups),
];

pub fn run(bench: &mut Bench) -> Result<()> {
    for (part, items, most, scenario) in SCENARIOS {
        if !bench.part(part) {
            continue;
        }
        let some = bench.scaled(most / 10).clamp(3, most / 10);
        let [least, small, large] = [3, some, some * 10].map(|count| User::run_scenario(bench, scenario, count));
        let head = ["Command".into(), format!("3 {items}"), some.to_string(), (some * 10).to_string(), "Growth".into()];
        let mut table = Table::new(format!("Growth with {items}"), &head.each_ref().map(String::as_str));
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
    /// Runs `scenario` on `count` items in a new home folder, and gives the time of each command.
    fn run_scenario(bench: &Bench, scenario: Scenario, count: u64) -> Result<Vec<Measured>> {
        fs::create_dir_all(bench.path("home/app"))?;
        let mut user = Self { pwarc: bench.pwarc.clone(), home: bench.path("home").canonicalize()?, times: Vec::new() };
        scenario(&mut user, count)?;
        remove(&user.home).map(|()| user.times)
    }

    fn app(&self) -> PathBuf {
        self.home.join("app")
    }

    /// Times `pwarc ARGS`, with `id` in place of the word `ID`. Text after a comma is only a remark for the table.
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
    let ranked_search = format!("sessions search {}", word_of_first_prompt(other)?);
    let reads = [
        "sessions list",
        &ranked_search,
        "sessions search --exact e",
        "sessions search --exact --all e",
        "sessions show ID",
    ];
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

/// Encrypts and protects a package of `count` sessions of `bytes` each, backs the sessions up, and gets them back.
fn protection(user: &mut User, count: u64, bytes: u64) -> Result<()> {
    let sessions = Sessions::new(86).count(count as usize).each_bytes(bytes).cwd(user.app().to_string_lossy());
    let sessions = sessions.write_home(&user.home)?;
    let one = &sessions[0].id;
    let other = &sessions[1].id;
    let packages = [
        "keygen -o key",
        "pack ../.pi -o a.pwarc --dense --encrypt-to key.pub",
        "verify a.pwarc --identity key",
        "cat a.pwarc ID --identity key",
        "protect a.pwarc",
    ];
    user.time_each(&packages, one)?;
    let package = user.app().join("a.pwarc");
    let mut damaged = fs::read(&package)?;
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    fs::write(&package, damaged)?;
    user.time_each(&["repair a.pwarc", "backup init ../vault --key key", "backup, the first"], "")?;
    user.time_each(&["backup, nothing changed", "backup list", "backup check"], "")?;
    user.time_each(&["sessions stats", "sessions show ID --tail 5", "sessions resume ID --print"], one)?;
    user.time_each(&["sessions archive --age-days 0", "backup, all archived", "sessions verify"], "")?;
    user.time_each(&["sessions stats, archived", "sessions resume ID --print, archived"], one)?;
    user.time_each(&["sessions restore --all", "backup, all restored"], "")?;
    remove(&user.home.join(".pi"))?;
    user.time_each(&["backup init ../vault --key key, on a new machine", "backup restore ID"], one)?;
    user.time_each(&["backup restore --all", "backup forget --yes ID"], other)
}

/// The longest plain word in the first prompt of a Pi session, for a search that is sure to find something.
fn word_of_first_prompt(session: &Session) -> Result<String> {
    let bytes = session.bytes();
    let entries = serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let prompt = entries.iter().map(|entry| &entry["message"]).find(|message| message["role"] == "user");
    let text = prompt.and_then(|prompt| prompt["content"][0]["text"].as_str()).context("the session has no prompt")?;
    let words = text.split(|letter: char| !letter.is_ascii_alphabetic());
    Ok(words.max_by_key(|word| word.len()).unwrap_or_default().to_ascii_lowercase())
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
