//! Decides which versions of one chat to keep, so that no message is lost and no version is kept needlessly. A chat and
//! the copies that diverged from it are called a family.

use std::collections::{BTreeSet, HashMap, HashSet};

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

use super::references::{self, Action};
use super::{local, upgrade};
use crate::error::Result;
use crate::json::{self, items, set, string};

const COPY_MARK: &str = "-diverged-";

/// Whether a field of a message or attachment is ignored when messages are compared, because the app computes it again
/// or an export cleans it.
fn is_incidental(name: &str) -> bool {
    let counts = ["tokenCount", "tokenCountMap", "tokenCalculatedAt", "wordCount", "lineCount"];
    let others = ["updatedAt", "generating", "status", "error", "errorExtra", "localPath", "ragMode"];
    counts.contains(&name) || others.contains(&name) || name.starts_with("sessionAttachment")
}

/// The id that names the family of `id`: that of the original if `id` belongs to a diverged copy, and otherwise `id`.
pub fn family(id: &Text<'_>) -> Text<'static> {
    let original = split_copy(id).and_then(|(original, _)| super::from_spelling(original));
    original.unwrap_or_else(|| id.clone().into_owned())
}

/// Groups items by the family of their ids. The families are in the order of their first members.
pub fn families<'i, T>(members: impl Iterator<Item = (&'i Text<'static>, T)>) -> Vec<Vec<T>> {
    let mut positions = HashMap::new();
    let mut families = Vec::new();
    for (id, member) in members {
        let index = *positions.entry(family(id)).or_insert(families.len());
        families.resize_with(families.len().max(index + 1), Vec::new);
        families[index].push(member);
    }
    families
}

/// Splits the id of a diverged copy into the spelling of the original id and the number of the copy.
fn split_copy<'t>(id: &'t Text<'_>) -> Option<(&'t str, u32)> {
    let (original, number) = id.spelling().rsplit_once(COPY_MARK)?;
    Some((original, number.parse().ok()?))
}

/// The first id for a copy of `id` that `is_free` accepts.
pub fn copy_id(id: &Text<'_>, is_free: impl Fn(&Text<'static>) -> bool) -> Text<'static> {
    let original = family(id);
    (2u64..).map(|number| original.concat(&format!("{COPY_MARK}{number}").into())).find(is_free).unwrap_or(original)
}

/// Gives a chat, a list record or a copilot the id of a copy, and a name that tells it from the original.
pub fn rename(value: &mut Json<'_>, id: &Text<'static>) {
    if value["id"].as_text() == Some(id) {
        return;
    }
    let was_copy = value["id"].as_text().and_then(split_copy).is_some();
    if !was_copy
        && let Some(name) = value["name"].as_text()
        && let Some((_, number)) = split_copy(id)
    {
        let name = name.concat(&format!(" (version {number})").into());
        set(value, "name", name);
    }
    set(value, "id", id.clone());
}

/// A name without what [`rename`] adds to it.
pub fn plain_name(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once(" (version "));
    parts.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(plain, _)| plain)
}

/// A summary of the messages of a chat, for comparing it with another version.
#[derive(Debug, Default)]
pub struct Contents {
    /// The messages, by the digest of their fields without storage keys. For each occurrence of a message, the set
    /// holds the identities of the blobs that it refers to.
    messages: HashMap<Digest, Vec<BTreeSet<Digest>>>,
    /// The texts of the messages, by message id.
    texts: HashMap<String, Vec<MessageText>>,
}

#[derive(Debug)]
struct MessageText {
    digest: Digest,
    text: String,
    /// The backup was made while this reply was being written, and it holds only text.
    cut_off: bool,
}

impl Contents {
    /// Summarises `chat`. `identity` tells which blob a storage key holds, since the keys themselves differ between
    /// devices. This strips the messages of `chat`, so they must not be used afterwards.
    pub fn of(chat: &mut Json<'_>, mut identity: impl FnMut(&Text<'_>) -> Result<Option<Digest>>) -> Result<Self> {
        let mut contents = Self::default();
        let mut failure = None;
        super::each_message(chat, |message| {
            upgrade::message(message);
            let mut blobs = BTreeSet::new();
            references::in_message(message, &mut |reference| {
                match identity(&reference.key) {
                    Ok(content) => blobs.extend(content),
                    Err(error) => failure = Some(error),
                }
                Action::Prune
            });
            contents.add(message, blobs);
        });
        failure.map_or(Ok(contents), Err)
    }

    fn add(&mut self, message: &mut Json<'_>, blobs: BTreeSet<Digest>) {
        let parts = items(&message["contentParts"]);
        let text: String = parts.iter().map(|part| string(&part["text"])).collect();
        let only_text = parts.iter().all(|part| part["type"] == "text" || part["type"] == "reasoning");
        let cut_off = message["generating"].as_bool() == Some(true) && only_text && blobs.is_empty();

        let drop_incidental = |value: &mut Json<'_>| {
            if let Json::Object(object) = value {
                object.retain(|name, value| !is_incidental(&name.to_str_lossy()) && !json::is_blank(value));
            }
        };
        super::each_file(message, |file| {
            local::hide_folder_in_id(file);
            drop_incidental(file);
        });
        json::named_mut(message, "links").flat_map(json::items_mut).for_each(drop_incidental);
        drop_incidental(message);
        if string(&message["content"]) == text {
            json::remove(message, "content");
        }
        let digest = json::canonical_digest(message);
        self.messages.entry(digest).or_default().push(blobs);
        self.texts.entry(string(&message["id"]).into_owned()).or_default().push(MessageText { digest, text, cut_off });
    }

    /// Whether this version has every message of `other`, with every blob that the message refers to.
    fn covers(&self, other: &Self) -> bool {
        // A reply that was cut off in `other` counts as present if this version has its continuation.
        let mut finished = HashSet::new();
        for (id, texts) in &other.texts {
            let is_continued = |early: &&MessageText| {
                early.cut_off && self.texts.get(id).into_iter().flatten().any(|late| late.text.starts_with(&early.text))
            };
            finished.extend(texts.iter().filter(is_continued).map(|early| early.digest));
        }
        other.messages.iter().all(|(digest, theirs)| {
            let ours = self.messages.get(digest).map_or(&[][..], Vec::as_slice);
            let is_held = |blobs: &BTreeSet<Digest>| ours.iter().any(|held| held.is_superset(blobs));
            finished.contains(digest) || (ours.len() >= theirs.len() && theirs.iter().all(is_held))
        })
    }
}

/// One version of a chat.
#[derive(Debug)]
pub struct Version {
    /// The number of the backup or store that it comes from. Versions with the same number never replace each other.
    pub source: usize,
    pub id: Text<'static>,
    /// `None` if the version cannot be read. Such a version is always kept.
    pub contents: Option<Contents>,
}

/// What becomes of one version.
#[derive(Debug, Clone)]
pub enum Fate {
    /// It is kept under this id.
    Kept(Text<'static>),
    /// It is dropped in favour of the version at this position, which has all its messages.
    ReplacedBy(usize),
}

/// Carries out `fates`, which has one for each of `versions`. It calls `absorb(kept, gone)` for each version that gives
/// way, and returns those that are kept, each with its id.
pub fn apply_fates<T>(
    mut versions: Vec<T>,
    fates: Vec<Fate>,
    mut absorb: impl FnMut(&mut T, &T),
) -> Vec<(Text<'static>, T)> {
    for (position, fate) in fates.iter().enumerate() {
        if let Fate::ReplacedBy(successor) = *fate
            && let Ok([kept, gone]) = versions.get_disjoint_mut([successor, position])
        {
            absorb(kept, gone);
        }
    }
    let kept = |(fate, version)| if let Fate::Kept(id) = fate { Some((id, version)) } else { None };
    fates.into_iter().zip(versions).filter_map(kept).collect()
}

/// Decides the fate of each version of one family. Of two equal versions the earlier is kept. If two kept versions have
/// the same id, the earlier keeps it.
pub fn resolve(versions: &[Version]) -> Vec<Fate> {
    let all = 0..versions.len();
    let covers = |a: usize, b: usize| {
        versions[a].contents.as_ref().zip(versions[b].contents.as_ref()).is_some_and(|(a, b)| a.covers(b))
    };
    let is_before = |early: usize, late: usize| versions[early].source < versions[late].source;
    // A version that adds nothing to an earlier one changes nothing, so merging the same backup again is harmless.
    let covered_by_earlier: Vec<_> =
        all.clone().map(|late| all.clone().find(|early| is_before(*early, late) && covers(*early, late))).collect();
    let replaces =
        |late: usize, early: usize| is_before(early, late) && covered_by_earlier[late].is_none() && covers(late, early);
    let replaced_by: Vec<_> = all
        .clone()
        .map(|index| covered_by_earlier[index].or_else(|| all.clone().find(|late| replaces(*late, index))))
        .collect();

    // Each kept version gets its own id if that is free. Otherwise it takes the id of a version that it replaces, or a
    // new one.
    let mut taken = HashSet::new();
    let keep_own = |index: usize| {
        Some(versions[index].id.clone()).filter(|id| replaced_by[index].is_none() && taken.insert(id.clone()))
    };
    let mut ids: Vec<_> = all.clone().map(keep_own).collect();
    for index in all.clone() {
        if replaced_by[index].is_none() && ids[index].is_none() {
            let replaced = all.clone().find(|old| !taken.contains(&versions[*old].id) && replaces(index, *old));
            let fresh = || copy_id(&versions[index].id, |id| !taken.contains(id));
            let id = replaced.map_or_else(fresh, |old| versions[old].id.clone());
            taken.insert(id.clone());
            ids[index] = Some(id);
        }
    }
    let successor = |index: usize| {
        let with_same_id =
            all.clone().find(|kept| ids[*kept].as_ref() == Some(&versions[index].id) && covers(*kept, index));
        // Following `replaced_by` cannot loop: it leads back to a version that added messages, and from there only to
        // later versions.
        with_same_id.or_else(|| std::iter::successors(Some(index), |index| replaced_by[*index]).last()).unwrap_or(index)
    };
    all.clone().map(|index| ids[index].clone().map_or_else(|| Fate::ReplacedBy(successor(index)), Fate::Kept)).collect()
}
