//! Makes sessions of the rows of files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::sync::Arc;

use agent_session::Agent;

use super::Catalog;
use crate::companions::ArchivedCompanions;
use crate::file_row::{Check, Extent, FileKey, FileRow};
use crate::restore_log::RestoreLog;
use crate::session::{Ancestor, Archived, Files, Session, Standing};

/// The most characters of a name that are kept as a title.
const MAX_TITLE: usize = 200;

/// What is known of sessions outside their files.
#[derive(Default)]
pub struct Notes {
    pub hidden: BTreeSet<String>,
    /// The names that each agent keeps for its sessions, by id.
    pub names: HashMap<Agent, HashMap<String, String>>,
    pub restores: RestoreLog,
}

pub fn assemble(mut rows: Vec<FileRow>, notes: Notes) -> Catalog {
    let companions = ArchivedCompanions::take_from(&mut rows);
    mark_partial_files(&mut rows);
    let mut files: Vec<_> = rows.into_iter().map(Arc::new).collect();
    files.sort_unstable_by(|a, b| group_of(a).cmp(&group_of(b)).then_with(|| a.preference(b)));

    let mut sessions: Vec<_> = group(&files).into_iter().map(|files| Session::of(files, &notes)).collect();
    sessions.sort_by(|a, b| a.id.cmp(&b.id).then_with(|| a.files.latest.preference(&b.files.latest)));
    sessions.chunk_by_mut(|a, b| a.id == b.id).for_each(compare_copies);

    let mut archived_by_path = HashMap::<_, Vec<_>>::new();
    for file in files.iter().filter(|file| file.is_archived()) {
        archived_by_path.entry(file.path.as_os_str().to_owned()).or_default().push(file.clone());
    }
    archived_by_path.values_mut().for_each(|copies| copies.sort_by(|a, b| a.preference(b)));
    Catalog {
        sessions,
        companions,
        restores: notes.restores,
        names: notes.names,
        files,
        archived_by_path,
        ..Catalog::default()
    }
}

/// Files can belong to one conversation only if they agree in this.
type Group<'a> = (&'a str, Option<Agent>, bool);

fn group_of(file: &FileRow) -> Group<'_> {
    (&file.id, file.agent, file.is_archived())
}

/// Finds the files that hold less than an archived copy from the same path.
fn mark_partial_files(rows: &mut [FileRow]) {
    let mut archived = HashMap::<&OsStr, Vec<usize>>::new();
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.is_archived() && row.damage().is_none()) {
        archived.entry(row.path.as_os_str()).or_default().push(index);
    }
    let mut partial = Vec::new();
    for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.damage().is_none()) {
        let others = archived.get(row.path.as_os_str()).into_iter().flatten().filter(|&&other| other != index);
        if let Some(&start) = others.clone().find(|&&other| row.content.continues(&rows[other].content)) {
            partial.push((index, Extent::Fragment, start));
        } else if let Some(&whole) = others.clone().find(|&&other| row.content.is_less_than(&rows[other].content)) {
            partial.push((index, Extent::Shortened, whole));
        }
    }
    for (index, extent, whole) in partial {
        // Without its first lines, a file may not say whose it is.
        if !rows[index].content.has_start {
            rows[index].id = rows[whole].id.clone();
            rows[index].content.cwd = rows[whole].content.cwd.clone();
        }
        rows[index].extent = extent;
    }
}

/// The files of each session, from `files` that are sorted by their group.
fn group(files: &[Arc<FileRow>]) -> Vec<Files> {
    let mut subagents = HashMap::<Group<'_>, Vec<&[Arc<FileRow>]>>::new();
    let mut subagent_groups = Vec::new();
    let mut sessions = Vec::new();
    for group in files.chunk_by(|a, b| group_of(a) == group_of(b)) {
        match group.iter().find_map(|file| file.content.subagent_of.as_deref()) {
            Some(parent) => {
                subagents.entry((parent, group[0].agent, group[0].is_archived())).or_default().push(group);
                subagent_groups.push(group);
            }
            None => sessions.extend(conversations(group)),
        }
    }
    let mut attached = HashSet::new();
    if !subagents.is_empty() {
        sessions.iter_mut().for_each(|session| attach_subagents(session, &subagents, &mut attached));
    }
    // A subagent's file whose parent is gone, or is in the other place, is listed by itself so that it can be reached.
    for group in subagent_groups {
        let orphans: Vec<_> = group.iter().filter(|file| !attached.contains(&file.key())).cloned().collect();
        sessions.extend(conversations(&orphans));
    }

    let mut pages = HashMap::<&str, Vec<&Arc<FileRow>>>::new();
    if files.iter().any(|file| file.content.base.is_some()) {
        for (page, file) in files.iter().filter_map(|file| Some((file.content.page.as_deref()?, file))) {
            pages.entry(page).or_default().push(file);
        }
    }
    sessions.iter_mut().for_each(|session| find_ancestors(session, &pages));
    sessions
}

/// The conversations among the files of one group, which are in the order of preference. Each copy of the latest page
/// is one, and so is each file that is not a page.
fn conversations(group: &[Arc<FileRow>]) -> Vec<Files> {
    let (mut earlier, mut other_versions) = one_of_each_page(group.iter().filter(|file| file.content.page.is_some()));
    earlier.sort_by(|a, b| (a.content.created, a.name()).cmp(&(b.content.created, b.name())));
    let latest_page = earlier.pop().and_then(|file| file.content.page.clone());
    other_versions.retain(|file| file.content.page != latest_page);

    let heads = group.iter().filter(|file| file.content.page.is_none() || file.content.page == latest_page);
    let conversation = |latest: &Arc<FileRow>| {
        let if_paged = |files: &Vec<_>| if latest.content.page.is_some() { files.clone() } else { Vec::new() };
        Files {
            latest: latest.clone(),
            earlier: if_paged(&earlier),
            subagents: Vec::new(),
            other_versions: if_paged(&other_versions),
            ancestors: Vec::new(),
            missing: None,
        }
    };
    heads.map(conversation).collect()
}

/// Splits `files` into the first copy of each page, and the later copies.
fn one_of_each_page<'a>(files: impl Iterator<Item = &'a Arc<FileRow>>) -> (Vec<Arc<FileRow>>, Vec<Arc<FileRow>>) {
    let mut seen = BTreeSet::new();
    files.cloned().partition(|file| seen.insert(file.content.page.clone()))
}

fn attach_subagents(
    session: &mut Files,
    subagents: &HashMap<Group<'_>, Vec<&[Arc<FileRow>]>>,
    attached: &mut HashSet<FileKey>,
) {
    let latest = session.latest.clone();
    // An agent without pages keeps a subagent's file beside its session. One elsewhere belongs to a copy of the session.
    let belongs_here = |file: &&Arc<FileRow>| file.content.page.is_some() || file.folder() == latest.folder();
    let mut parents = vec![&*latest.id];
    let mut seen = HashSet::from([&*latest.id]);
    while let Some(parent) = parents.pop() {
        for group in subagents.get(&(parent, latest.agent, latest.is_archived())).into_iter().flatten() {
            if seen.insert(&group[0].id) {
                let (preferred, others) = one_of_each_page(group.iter().filter(belongs_here));
                attached.extend(preferred.iter().chain(&others).map(|file| file.key()));
                session.subagents.extend(preferred);
                session.other_versions.extend(others);
                parents.push(&group[0].id);
            }
        }
    }
}

/// Follows each file of `session` back through the pages that it continues.
fn find_ancestors(session: &mut Files, pages: &HashMap<&str, Vec<&Arc<FileRow>>>) {
    let mut ancestors = Vec::<Ancestor>::new();
    let mut missing = None;
    let is_own = |page: &str| session.own().any(|file| file.content.page.as_deref() == Some(page));
    for (own, is_page) in
        session.pages().map(|file| (file, true)).chain(session.subagents.iter().map(|file| (file, false)))
    {
        let insert_at = ancestors.len();
        let mut file = own;
        while let Some((page, len)) = file.content.base.as_ref().filter(|(page, _)| !is_own(page)) {
            let Some(base) = best_base(pages.get(&**page), *len, own.is_archived()) else {
                missing = Some(page.clone());
                break;
            };
            // What only a subagent inherits is needed, but is not part of the conversation.
            let len = if is_page { len.unwrap_or(u64::MAX).min(base.content.len) } else { 0 };
            if let Some(known) = ancestors.iter_mut().find(|known| known.file.content.page == base.content.page) {
                known.len = known.len.max(len);
                break;
            }
            ancestors.insert(insert_at, Ancestor { file: base.clone(), len });
            file = base;
        }
    }
    session.ancestors = ancestors;
    session.missing = missing;
}

/// The copy of a page that serves a file which continues it after `len` bytes. If there is a choice, an archived file
/// relies on an archived copy, and a live file on a live one.
fn best_base<'a>(copies: Option<&Vec<&'a Arc<FileRow>>>, len: Option<u64>, archived: bool) -> Option<&'a Arc<FileRow>> {
    let flaws = |file: &FileRow| (file.content.len < len.unwrap_or(0), file.is_archived() != archived);
    copies?.iter().copied().min_by(|a, b| flaws(a).cmp(&flaws(b)).then_with(|| a.preference(b)))
}

/// Works out which of the `copies` of one id are equal, and so which of them lists show. Those that lag go last.
fn compare_copies(copies: &mut [Session]) {
    if copies.len() == 1 {
        return;
    }
    let lagging: Vec<_> = copies.iter().filter(|copy| lags(copy, copies)).map(|copy| copy.files.latest.key()).collect();
    copies.sort_by_key(|copy| lagging.contains(&copy.files.latest.key()));
    for live in 0..copies.len() {
        for archived in 0..copies.len() {
            if copies[live].archived.is_none() && is_archived_copy(&copies[archived], &copies[live]) {
                copies[live].has_archived_copy = true;
                copies[archived].standing = Standing::BehindLiveCopy;
            }
        }
    }
    let is_listed = |copy: &Session| copy.standing != Standing::BehindLiveCopy;
    if copies.iter().filter(|copy| is_listed(copy)).count() > 1 {
        copies.iter_mut().filter(|copy| is_listed(copy)).for_each(|copy| copy.standing = Standing::OneOfSeveral);
    }
}

/// Whether `session` lacks the end of the conversation that one of the archived `copies` has, wherever that came from.
fn lags(session: &Session, copies: &[Session]) -> bool {
    let latest = &session.files.latest;
    let has_later_page = |other: &Files| {
        let earlier = other.earlier.iter().chain(other.ancestors.iter().map(|ancestor| &ancestor.file));
        let passes_it =
            earlier.filter(|file| file.content.page.is_some()).any(|file| file.content.page == latest.content.page);
        // A page that the agent went on with after the other was archived is a conversation of its own.
        passes_it && latest.content.activity <= other.latest.content.activity
    };
    let has_longer_file =
        |other: &Files| other.latest.name() == latest.name() && latest.content.is_less_than(&other.latest.content);
    let mut archived =
        copies.iter().filter(|copy| copy.archived.is_some() && !copy.is_damaged() && copy.agent == session.agent);
    latest.extent != Extent::Whole || archived.any(|copy| has_later_page(&copy.files) || has_longer_file(&copy.files))
}

fn is_archived_copy(copy: &Session, live: &Session) -> bool {
    copy.archived.is_some()
        && !copy.is_damaged()
        && copy.size == live.size
        && live.files.own().all(|file| copy.files.own().any(|stored| stored.looks_like(file)))
}

impl Session {
    fn of(files: Files, notes: &Notes) -> Self {
        let latest = &files.latest;
        let archived = latest.stored().map(|stored| Archived {
            package: stored.package.clone(),
            sha256: stored.sha256,
            damage: files.own().find_map(|file| file.damage()).map(str::to_owned),
        });
        Self {
            id: latest.id.clone(),
            agent: latest.agent,
            cwd: project(&files, notes),
            title: title(&files, notes),
            messages: files.pages().map(|file| file.content.messages).fold(0, u64::saturating_add),
            last_activity: files.own().map(|file| file.last_activity()).max().unwrap_or_default(),
            path: latest.path.clone(),
            size: files.own().map(|file| file.size).fold(0, u64::saturating_add),
            archived,
            has_archived_copy: false,
            is_fragment: latest.extent == Extent::Fragment,
            hidden: notes.hidden.contains(&latest.id),
            standing: Standing::Alone,
            files,
        }
    }
}

/// The project that the session was last restored into, or else the one that its files name.
fn project(files: &Files, notes: &Notes) -> Option<String> {
    let named = files.pages().rev().find_map(|file| file.content.cwd.as_ref());
    let moved = match files.latest.stored() {
        Some(stored) => stored.origin.project.as_ref().filter(|_| stored.check != Check::Failed),
        None => {
            let restore = notes.restores.get(files.latest.agent, &files.latest.id);
            let moved = restore.and_then(|restore| restore.moved.as_ref());
            moved.filter(|(from, _)| Some(from) == named).map(|(_, to)| to)
        }
    };
    moved.or(named).cloned()
}

fn title(files: &Files, notes: &Notes) -> Option<String> {
    let latest = &files.latest;
    let kept_by_agent = || notes.names.get(&latest.agent?)?.get(&latest.id);
    let kept_in_entry = || latest.stored()?.origin.name.as_ref();
    if let Some(name) = kept_by_agent().or_else(kept_in_entry).filter(|name| !name.trim().is_empty()) {
        return Some(name.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_TITLE).collect());
    }
    let name = files.pages().rev().find_map(|file| file.content.name.as_ref());
    let mut oldest_first = files.pages().chain(files.ancestors.iter().map(|ancestor| &ancestor.file));
    name.or_else(|| oldest_first.find_map(|file| file.content.first_prompt.as_ref())).cloned()
}
