//! Sessions whose names or ids collide.

use std::collections::{BTreeSet, HashMap};

use super::folder::Folder;
use super::job::Job;

/// Finds the session ids that have several file names. The job of a cloud service's conflict copy is handed to its
/// original, and any other such job is marked as a duplicate.
pub(super) fn match_identities(folder: &Folder, jobs: &mut Vec<Job<'_>>) {
    let mut cloud_copies = BTreeSet::new();
    for mut group in groups_with_one_id(folder, jobs) {
        group.sort_by_key(|&index| (jobs[index].name.len(), index));
        let original = group[0];
        group.retain(|&index| {
            let job = &jobs[index];
            let is_copy = job.local.is_none() && !job.has_baseline() && is_cloud_copy(&job.name, &jobs[original].name);
            if is_copy {
                let name = job.name.clone();
                jobs[original].cloud_copies.push(name.clone());
                cloud_copies.insert(name);
            }
            !is_copy
        });
        let newcomer = group.iter().copied().find(|&index| !jobs[index].has_baseline());
        for &index in &group {
            let other = if !jobs[index].has_baseline() {
                group.iter().copied().find(|&other| other != index)
            } else if jobs[index].local.is_none() {
                // The file was renamed. Marking its old name keeps that from counting as a deletion.
                newcomer
            } else {
                // A name that has been synced before is not held up by a new one.
                None
            };
            jobs[index].duplicate = other.map(|other| jobs[other].name.clone());
        }
    }
    jobs.retain(|job| !cloud_copies.contains(&job.name));
}

/// The indexes of the jobs that share a session id, for each id that has more than one.
fn groups_with_one_id(folder: &Folder, jobs: &[Job<'_>]) -> Vec<Vec<usize>> {
    let mut by_id: HashMap<&str, Vec<usize>> = HashMap::with_capacity(jobs.len());
    for (index, job) in jobs.iter().enumerate() {
        // Another machine has deleted this name, so it is about to go.
        if job.mirror.is_none() && !job.records.tombstones.is_empty() {
            continue;
        }
        let local_id = folder.head(&job.name).map(|head| &*head.id);
        let mirror_id = job.mirror_id.as_deref().filter(|id| Some(*id) != local_id);
        for id in local_id.into_iter().chain(mirror_id) {
            by_id.entry(id).or_default().push(index);
        }
    }
    by_id.into_values().filter(|group| group.len() > 1).collect()
}

/// Whether `name` is `original` with something put before its ending, other than the `-1` of Pi's `/import`.
fn is_cloud_copy(name: &str, original: &str) -> bool {
    let added = original.strip_suffix(".jsonl").and_then(|stem| name.strip_prefix(stem)?.strip_suffix(".jsonl"));
    let numbered = |added: &str| added.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_digit()));
    added.is_some_and(|added| added.starts_with([' ', '.', '-', '_']) && !numbered(added))
}

/// For each name that differs from another only in case, that other. Some file systems hold only one of the two.
pub(crate) fn case_clashes<'n>(names: impl Iterator<Item = &'n String>) -> HashMap<&'n str, &'n str> {
    let mut by_lower_case = HashMap::new();
    let mut clashes = HashMap::new();
    for name in names {
        if let Some(other) = by_lower_case.insert(name.to_lowercase(), name).filter(|other| *other != name) {
            clashes.insert(name.as_str(), other.as_str());
            clashes.insert(other, name);
        }
    }
    clashes
}
