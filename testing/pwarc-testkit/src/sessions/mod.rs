//! Seeded agent sessions of any number and size, in the folders where their agents keep them.
//!
//! ```
//! use pwarc_testkit::sessions::{Agent, Sessions};
//!
//! let folder = tempfile::tempdir()?;
//! let sessions = Sessions::new(1).count(6).total_bytes(300_000).agents(&Agent::ALL).write(folder.path())?;
//! assert_eq!(std::fs::read(folder.path().join(&sessions[2].path))?, sessions[2].bytes());
//! # std::io::Result::Ok(())
//! ```

mod claude;
mod codex;
mod pi;
mod script;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use pwarc_core::time::{format_iso, from_millis};
use pwarc_core::{Control, Pipeline};

use crate::Rng;
use crate::text::Project;
use script::{Lines, Script};

const DAY_MS: i64 = 86_400_000;

/// A program that writes sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// Pi, format version 3: `--<cwd>--/<time>_<id>.jsonl`.
    Pi,
    /// Claude Code: `<cwd>/<id>.jsonl`.
    Claude,
    /// Codex: `YYYY/MM/DD/rollout-<time>-<id>.jsonl`.
    Codex,
}

impl Agent {
    /// The agents whose sessions this generator can write.
    pub const ALL: [Self; 3] = [Self::Pi, Self::Claude, Self::Codex];

    /// Where it keeps sessions below a home folder.
    pub fn root(self) -> &'static str {
        match self {
            Self::Pi => ".pi/agent/sessions",
            Self::Claude => ".claude/projects",
            Self::Codex => ".codex/sessions",
        }
    }
}

/// Describes a set of sessions. Equal descriptions give equal bytes.
#[derive(Debug, Clone)]
pub struct Sessions {
    seed: u64,
    count: usize,
    total: Option<u64>,
    each: u64,
    projects: Option<usize>,
    agents: Vec<Agent>,
    cwd: Option<String>,
    from_ms: i64,
    span_ms: i64,
}

impl Sessions {
    /// Ten Pi sessions of 20 kB each, begun in the first half of 2026.
    pub fn new(seed: u64) -> Self {
        let from_ms = 1_767_600_000_000;
        let span_ms = 170 * DAY_MS;
        let agents = vec![Agent::Pi];
        Self { seed, count: 10, total: None, each: 20_000, projects: None, agents, cwd: None, from_ms, span_ms }
    }

    /// How many sessions there are.
    #[must_use]
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// About `bytes` in all, shared unevenly: the largest session is some sixty times the smallest.
    #[must_use]
    pub fn total_bytes(self, bytes: u64) -> Self {
        Self { total: Some(bytes), ..self }
    }

    /// Each session ends with the first reply past `bytes`. The smallest Pi session has about 1 kB.
    #[must_use]
    pub fn each_bytes(self, bytes: u64) -> Self {
        Self { total: None, each: bytes, ..self }
    }

    /// Spreads the sessions over `projects` projects. The sessions of one project read the same files.
    /// The default is a third of the square root of the count.
    #[must_use]
    pub fn projects(self, projects: usize) -> Self {
        Self { projects: Some(projects.max(1)), ..self }
    }

    /// Puts all sessions in one project, whose folder is `cwd`.
    #[must_use]
    pub fn cwd(self, cwd: impl Into<String>) -> Self {
        Self { cwd: Some(cwd.into()), projects: Some(1), ..self }
    }

    /// Gives the sessions to `agents` in turn.
    #[must_use]
    pub fn agents(self, agents: &[Agent]) -> Self {
        Self { agents: agents.to_vec(), ..self }
    }

    /// Begins the sessions between two times, in milliseconds since 1970. Each lasts a few hours at most.
    #[must_use]
    pub fn between(self, from_ms: i64, to_ms: i64) -> Self {
        Self { from_ms, span_ms: to_ms - from_ms, ..self }
    }

    /// The sessions, oldest first. Their content is made when it is asked for.
    pub fn plan(&self) -> Vec<Session> {
        let mut rng = Rng::new(self.seed);
        let weights: Vec<u64> = (0..self.count).map(|_| (64 + rng.below(64) as u64) << rng.below(6)).collect();
        let sum = u128::from(weights.iter().sum::<u64>());
        let share = |weight: u128| self.total.map_or(self.each, |total| (u128::from(total) * weight / sum) as u64);
        weights.iter().enumerate().map(|(index, &weight)| self.session(index, share(weight.into()))).collect()
    }

    fn session(&self, index: usize, size: u64) -> Session {
        let mut rng = Rng::new(self.seed).fork(index as u64);
        let projects = self.projects.unwrap_or(self.count.isqrt().div_ceil(3));
        let number = index / self.agents.len() % projects;
        let project = Project::new(Rng::new(self.seed).fork(!(number as u64)).next_u64());
        let cwd = self.cwd.clone().unwrap_or_else(|| format!("/home/user/code/{}", project.name()));
        let slot = self.span_ms / self.count as i64;
        let started_ms = self.from_ms + slot * index as i64 + rng.below(slot as usize) as i64;
        let agent = self.agents[index % self.agents.len()];
        let id = rng.uuid((agent != Agent::Claude).then_some(started_ms));
        let time = format_iso(started_ms).replace([':', '.'], "-");
        let path = match agent {
            Agent::Pi => {
                let folder = cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-");
                format!("--{folder}--/{time}_{id}.jsonl")
            }
            Agent::Claude => format!("{}/{id}.jsonl", cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
            Agent::Codex => format!("{}/rollout-{}-{id}.jsonl", time[..10].replace('-', "/"), &time[..19]),
        };
        Session { agent, id, cwd, path, started_ms, size, age: index / projects, project, rng }
    }

    /// Writes each session to `root/<path>`, on all cores, modified at the time of its last line.
    ///
    /// # Errors
    /// Those of the file system.
    pub fn write(&self, root: &Path) -> io::Result<Vec<Session>> {
        self.write_each(|session| session.save(&root.join(&session.path)))
    }

    /// Like [`write`](Self::write), but to `home/<the agent's root>/<path>`.
    ///
    /// # Errors
    /// Those of the file system.
    pub fn write_home(&self, home: &Path) -> io::Result<Vec<Session>> {
        self.write_each(|session| session.save(&home.join(session.agent.root()).join(&session.path)))
    }

    fn write_each(&self, save: impl Fn(&Session) -> io::Result<()> + Sync) -> io::Result<Vec<Session>> {
        let sessions = self.plan();
        Pipeline::new(&Control::new()).map(&sessions, save, Ok)?;
        Ok(sessions)
    }
}

/// One planned session.
#[derive(Debug, Clone)]
pub struct Session {
    /// Whose format it has.
    pub agent: Agent,
    /// Its id, a UUID.
    pub id: String,
    /// The folder of its project.
    pub cwd: String,
    /// Its `/`-separated path below the agent's [root](Agent::root).
    pub path: String,
    /// When it began, in milliseconds since 1970.
    pub started_ms: i64,
    /// The size asked for. The content is a little longer, because it ends with a whole reply.
    pub size: u64,
    /// How many sessions its project had before it.
    age: usize,
    project: Project,
    rng: Rng,
}

impl Session {
    /// Streams the content to `out`, and gives the time of its last line.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<i64> {
        let mut script = Script::new(self);
        let mut lines = Lines::new(self);
        let (header, step) = match self.agent {
            Agent::Pi => (pi::header as fn(&mut Lines), pi::step as fn(&mut Lines, &script::Step)),
            Agent::Claude => (claude::header as _, claude::step as _),
            Agent::Codex => (codex::header as _, codex::step as _),
        };
        header(&mut lines);
        let mut written = 0;
        while let Some(next) = script.next(self.size.saturating_sub(written + lines.text.len() as u64)) {
            step(&mut lines, &next);
            out.write_all(lines.text.as_bytes())?;
            written += lines.text.len() as u64;
            lines.text.clear();
        }
        out.flush()?;
        Ok(lines.now_ms)
    }

    /// The content.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).expect("a vector takes every write");
        bytes
    }

    /// Writes the content to `file`, making its folder, and sets its modification time to that of the last line.
    ///
    /// # Errors
    /// Those of the file system.
    pub fn save(&self, file: &Path) -> io::Result<()> {
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::create(file)?;
        let ended_ms = self.write_to(BufWriter::with_capacity(256 << 10, &file))?;
        from_millis(ended_ms as f64).map_or(Ok(()), |time| file.set_modified(time))
    }
}
