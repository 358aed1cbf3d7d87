//! Which versions of one chat to keep, so that no message is lost and none is kept twice without need.

use std::collections::{BTreeSet, HashMap, HashSet};

use pwarc_core::json::{Json, Text};
use pwarc_core::{Digest, Hasher};

use super::references::{self, Action};
use super::{local, upgrade};
use crate::error::Result;
use crate::json::{self, items, set, string};

const COPY_MARK: &str = "-diverged-";

/// Fields of a message, or of a file in it, that the app works out again or that an export cleans.
fn is_incidental(name: &str) -> bool {
    let counts = ["tokenCount", "tokenCountMap", "tokenCalculatedAt", "wordCount", "lineCount"];
    let others = ["updatedAt", "generating", "status", "error", "errorExtra", "localPath", "ragMode"];
    counts.contains(&name) || others.contains(&name) || name.starts_with("sessionAttachment")
}

/// The id of the chat that `id` is a copy of, or else `id`.
pub fn family(id: &Text<'_>) -> Text<'static> {
    let original = split_copy(id).and_then(|(original, _)| super::from_spelling(original));
    original.unwrap_or_else(|| id.clone().into_owned())
}

/// Groups things by the family of their ids, in the order in which each family first comes.
pub fn families<'i, T>(members: impl Iterator<Item = (&'i Text<'static>, T)>) -> Vec<Vec<T>> {
    let (mut positions, mut families) = (HashMap::new(), Vec::new());
    for (id, member) in members {
        let at = *positions.entry(family(id)).or_insert(families.len());
        families.resize_with(families.len().max(at + 1), Vec::new);
        families[at].push(member);
    }
    families
}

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
    if let (false, Some(name), Some((_, number))) = (was_copy, value["name"].as_text(), split_copy(id)) {
        let name = name.concat(&format!(" (version {number})").into());
        set(value, "name", name);
    }
    set(value, "id", id.clone());
}

/// What a chat holds, for comparing it with another version.
#[derive(Debug, Default)]
pub struct Contents {
    /// For each message without its references, the content that each occurrence refers to.
    messages: HashMap<Digest, Vec<BTreeSet<Digest>>>,
    /// The id and text of each message.
    texts: Vec<Written>,
}

#[derive(Debug)]
struct Written {
    digest: Digest,
    id: String,
    text: String,
    /// The backup was made while this reply was being written, and it holds only text.
    cut_off: bool,
}

impl Contents {
    /// `identity` gives the content of a storage key, since keys themselves differ between devices.
    pub fn of(mut chat: Json<'_>, mut identity: impl FnMut(&Text<'_>) -> Result<Option<Digest>>) -> Result<Self> {
        let (mut contents, mut failure) = (Self::default(), None);
        super::each_message(&mut chat, |message| {
            upgrade::message(message);
            let mut referred = BTreeSet::new();
            references::in_message(message, &mut |reference| {
                match identity(&reference.key) {
                    Ok(content) => referred.extend(content),
                    Err(error) => failure = Some(error),
                }
                Action::Prune
            });
            contents.add(message, referred);
        });
        failure.map_or(Ok(contents), Err)
    }

    fn add(&mut self, message: &mut Json<'_>, referred: BTreeSet<Digest>) {
        let parts = items(&message["contentParts"]);
        let text: String = parts.iter().map(|part| string(&part["text"])).collect();
        let only_text = parts.iter().all(|part| part["type"] == "text" || part["type"] == "reasoning");
        let cut_off = message["generating"].as_bool() == Some(true) && only_text && referred.is_empty();

        let keep_meaning = |value: &mut Json<'_>| {
            if let Json::Object(object) = value {
                object.retain(|name, value| !is_incidental(&name.to_str_lossy()) && !json::is_blank(value));
            }
        };
        super::each_file(message, |file| {
            local::hide_folder_in_id(file);
            keep_meaning(file);
        });
        json::named_mut(message, "links").flat_map(json::items_mut).for_each(keep_meaning);
        keep_meaning(message);
        if string(&message["content"]) == text {
            json::remove(message, "content");
        }
        let mut hasher = Hasher::new();
        json::hash_meaning(message, &mut hasher);
        let digest = hasher.finish();
        self.messages.entry(digest).or_default().push(referred);
        self.texts.push(Written { digest, id: string(&message["id"]).into_owned(), text, cut_off });
    }

    /// Whether every message of `other` is here too, with everything that it refers to.
    fn covers(&self, other: &Self) -> bool {
        let went_on = |early: &&Written| {
            early.cut_off && self.texts.iter().any(|late| late.id == early.id && late.text.starts_with(&early.text))
        };
        let finished: HashSet<_> = other.texts.iter().filter(went_on).map(|early| early.digest).collect();
        other.messages.iter().all(|(digest, theirs)| {
            let ours = self.messages.get(digest).map_or(&[][..], Vec::as_slice);
            let is_held = |referred: &BTreeSet<Digest>| ours.iter().any(|held| held.is_superset(referred));
            finished.contains(digest) || (ours.len() >= theirs.len() && theirs.iter().all(is_held))
        })
    }
}

/// One version of a chat.
#[derive(Debug)]
pub struct Version {
    /// The backup or store that it is from. Versions from one place never displace each other.
    pub place: usize,
    pub id: Text<'static>,
    /// `None` for one that cannot be read, which is therefore left where it is.
    pub contents: Option<Contents>,
}

/// The id that each version of one family is kept under, or `None` if another holds all its messages. Of equal
/// versions the earlier stays, and the earlier keeps a contested id.
pub fn resolve(versions: &[Version]) -> Vec<Option<Text<'static>>> {
    let covers =
        |a: &Version, b: &Version| a.contents.as_ref().zip(b.contents.as_ref()).is_some_and(|(a, b)| a.covers(b));
    // A version that adds nothing to an earlier one changes nothing, so merging the same backup again is harmless.
    let is_news = |late: &Version| !versions.iter().any(|early| early.place < late.place && covers(early, late));
    let displaces = |late: &Version, early: &Version| early.place < late.place && covers(late, early) && is_news(late);
    let stays = |version: &Version| is_news(version) && !versions.iter().any(|late| displaces(late, version));
    let stays: Vec<bool> = versions.iter().map(stays).collect();

    let mut taken = HashSet::new();
    let keep_own =
        |(version, stays): (&Version, &bool)| (*stays && taken.insert(version.id.clone())).then(|| version.id.clone());
    let mut ids: Vec<_> = versions.iter().zip(&stays).map(keep_own).collect();
    for (at, version) in versions.iter().enumerate() {
        if stays[at] && ids[at].is_none() {
            let outgrown = versions.iter().find(|old| !taken.contains(&old.id) && displaces(version, old));
            let id = outgrown.map_or_else(|| copy_id(&version.id, |id| !taken.contains(id)), |old| old.id.clone());
            taken.insert(id.clone());
            ids[at] = Some(id);
        }
    }
    ids
}
