//! What a backup holds: the latest index of every machine, put together.

use std::collections::BTreeMap;

use agent_session::Agent;
use pwarc_core::Control;
use pwarc_core::ids::{self, Purpose};
use pwarc_store::transfer::Remote;
use pwarc_store::{Filter, RestoreOptions};

use crate::error::{Error, Result};
use crate::index::{FileRecord, Index, SessionKey, SessionRecord};
use crate::keys::Key;
use crate::layout::{Forgotten, Name};
use crate::vault::Vault;

/// How often the indexes are listed again when a forget on another machine replaces them meanwhile.
const MAX_LOOKS: usize = 5;

/// A session as one machine has stored it.
pub(crate) struct Copy {
    pub machine: String,
    pub record: SessionRecord,
}

impl Copy {
    pub fn remote(&self) -> Remote<'_> {
        let about = &self.record.about;
        Remote {
            agent: about.agent(),
            project: about.project.as_deref(),
            home: about.home.as_deref(),
            last_activity: about.activity,
            archived: about.archived,
            hidden: about.hidden,
        }
    }

    /// Its files without the versions that others have taken the place of.
    pub fn current_files(&self) -> impl Iterator<Item = &FileRecord> {
        self.record.files.iter().filter(|file| !file.superseded)
    }
}

pub(crate) struct Contents {
    /// The copies of each session and memory folder, with the one that was active last first.
    pub sessions: BTreeMap<SessionKey, Vec<Copy>>,
    pub forgotten: Forgotten,
    /// The indexes that were read, each with whether it names a forgotten session.
    pub indexes: Vec<(Name, bool)>,
    /// The indexes that could not be read. Earlier ones were read in their place.
    pub problems: Vec<Error>,
}

impl Contents {
    /// The whole id that `typed` is, or is the start of.
    pub fn resolve(&self, typed: &str, purpose: Purpose) -> Result<&str> {
        Ok(ids::select(typed, self.sessions.keys().map(|(id, _)| &**id), purpose)?)
    }

    /// The copies of each session with this id. Sessions of different agents can share one.
    pub fn with_id<'a>(&'a self, id: &str) -> impl Iterator<Item = &'a [Copy]> {
        let from_here = self.sessions.range((id.to_owned(), String::new())..);
        from_here.take_while(move |((other, _), _)| other == id).map(|(_, copies)| &copies[..])
    }
}

/// A session in a backup.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackedUp {
    /// Its id. It is untrusted, like all its text.
    pub id: String,
    /// Its agent, if that is known.
    pub agent: Option<Agent>,
    /// Its name, else the start of its first prompt.
    pub title: Option<String>,
    /// Its project on the machine where it was active last.
    pub project: Option<String>,
    /// The machines that have stored it, starting with that one.
    pub machines: Vec<String>,
    /// The time of its latest message, in milliseconds since 1970.
    pub last_activity: i64,
    /// When it was last stored.
    pub saved: i64,
    /// The length of its files together.
    pub size: u64,
    /// Whether it is archived on that machine.
    pub archived: bool,
    /// How many earlier versions of its files are kept, from before they were rewritten or shortened.
    pub older_versions: usize,
}

impl BackedUp {
    pub(crate) fn of(copies: &[Copy]) -> Self {
        let latest = &copies[0];
        let about = &latest.record.about;
        let mut machines = Vec::new();
        for copy in copies {
            if !machines.contains(&copy.machine) {
                machines.push(copy.machine.clone());
            }
        }
        let files = latest.current_files().filter(|file| file.archived == about.archived);
        Self {
            id: about.id.clone(),
            agent: about.agent(),
            title: about.title.clone(),
            project: about.project.clone(),
            machines,
            last_activity: about.activity,
            saved: latest.record.saved,
            size: files.map(FileRecord::size).fold(0, u64::saturating_add),
            archived: about.archived,
            older_versions: copies.iter().flat_map(|copy| &copy.record.files).filter(|file| file.superseded).count(),
        }
    }
}

/// The answer to [`Vault::list`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The sessions, latest activity first.
    pub sessions: Vec<BackedUp>,
    /// The indexes that are damaged or forged. The list may lack what they hold.
    pub problems: Vec<Error>,
}

impl Vault<'_> {
    /// The sessions in the backup that `filter` accepts, from all machines.
    ///
    /// # Errors
    /// [`Key`](crate::ErrorKind::Key) for another key, and those of reading.
    pub fn list(&self, key: &Key, filter: &Filter, control: &Control) -> Result<Listing> {
        let contents = self.contents(key, control)?;
        let options = RestoreOptions::new();
        let projects = self.store.projects(&options, control)?;
        let is_listed =
            |copies: &&Vec<Copy>| !copies[0].record.about.memory && projects.accepts(filter, copies[0].remote());
        let mut sessions: Vec<_> =
            contents.sessions.values().filter(is_listed).map(|copies| BackedUp::of(copies)).collect();
        sessions.sort_by_key(|session| std::cmp::Reverse(session.last_activity));
        Ok(Listing { sessions, problems: contents.problems })
    }

    pub(crate) fn contents(&self, key: &Key, control: &Control) -> Result<Contents> {
        self.check_key(key)?;
        for _ in 1..MAX_LOOKS {
            match self.read_contents(key, control) {
                Err(error) if error.is_missing() => {}
                outcome => return outcome,
            }
        }
        self.read_contents(key, control)
    }

    fn read_contents(&self, key: &Key, control: &Control) -> Result<Contents> {
        let overview = self.overview()?;
        let mut contents = Contents {
            sessions: BTreeMap::new(),
            forgotten: overview.forgotten,
            indexes: Vec::new(),
            problems: Vec::new(),
        };
        let stream_of = |name: &Name| name.index().map(|id| id.position.stream.clone());
        for stream in overview.full_indexes.chunk_by(|a, b| stream_of(a) == stream_of(b)) {
            for (full_name, mut full) in self.latest_indexes(stream, key, &mut contents, control)? {
                let folder = full_name.index().map(|id| id.position.changes_folder()).unwrap_or_default();
                let mut changes = self.latest_indexes(&self.objects.list(&folder)?, key, &mut contents, control)?;
                // There is more than one only if a machine was cloned, or while a forget replaces it.
                let last = changes.pop();
                for (_, other) in changes {
                    let mut whole = Index { machine: String::new(), sessions: full.sessions.clone() };
                    whole.apply(other);
                    contents.add(whole);
                }
                if let Some((_, last)) = last {
                    full.apply(last);
                }
                contents.add(full);
            }
        }
        for copies in contents.sessions.values_mut() {
            copies.sort_by_key(|copy| std::cmp::Reverse((copy.record.about.activity, copy.record.saved)));
        }
        Ok(contents)
    }

    /// Of the indexes `names`, the sound ones with the highest number that has any.
    fn latest_indexes(
        &self,
        names: &[Name],
        key: &Key,
        contents: &mut Contents,
        control: &Control,
    ) -> Result<Vec<(Name, Index)>> {
        let number_of = |name: &Name| name.index().map(|id| id.position.number);
        let mut names = names.to_vec();
        names.sort_by_key(number_of);
        let mut sound = Vec::new();
        for rivals in names.chunk_by(|a, b| number_of(a) == number_of(b)).rev() {
            for name in rivals {
                match self.read_index(name, key, control) {
                    Ok(index) => {
                        let names_forgotten =
                            index.sessions.iter().any(|session| contents.forgotten.contains(&session.about.id));
                        contents.indexes.push((name.clone(), names_forgotten));
                        sound.push((name.clone(), index));
                    }
                    Err(error) => contents.problems.push(error.if_damage()?),
                }
            }
            if !sound.is_empty() {
                break;
            }
        }
        Ok(sound)
    }

    pub(crate) fn read_index(&self, name: &Name, key: &Key, control: &Control) -> Result<Index> {
        Index::read(name, &self.objects.open_whole(name, &key.identity, control)?, key)
    }
}

impl Contents {
    fn add(&mut self, index: Index) {
        for record in index.sessions.into_iter().filter(|record| !self.forgotten.contains(&record.about.id)) {
            let copies = self.sessions.entry(record.about.key()).or_insert_with(|| Vec::with_capacity(1));
            copies.push(Copy { machine: index.machine.clone(), record });
        }
    }
}
