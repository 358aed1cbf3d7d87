//! Which versions of one chat to keep, so that no message is lost and none is kept twice without need.

use std::collections::{BTreeSet, HashMap, HashSet};

use pwarc_core::Digest;
use pwarc_core::json::{Json, Text};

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
    let mut positions = HashMap::new();
    let mut families = Vec::new();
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

/// A name without what [`rename`] adds to it.
pub fn plain_name(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once(" (version "));
    parts.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(name, |(plain, _)| plain)
}

/// What a chat holds, for comparing it with another version.
#[derive(Debug, Default)]
pub struct Contents {
    /// For each message without its references, the content that each occurrence refers to.
    messages: HashMap<Digest, Vec<BTreeSet<Digest>>>,
    /// The text of the messages with each id.
    texts: HashMap<String, Vec<Written>>,
}

#[derive(Debug)]
struct Written {
    digest: Digest,
    text: String,
    /// The backup was made while this reply was being written, and it holds only text.
    cut_off: bool,
}

impl Contents {
    /// `identity` gives the content of a storage key, since keys themselves differ between devices. The messages
    /// of `chat` are fit for nothing else afterwards.
    pub fn of(chat: &mut Json<'_>, mut identity: impl FnMut(&Text<'_>) -> Result<Option<Digest>>) -> Result<Self> {
        let mut contents = Self::default();
        let mut failure = None;
        super::each_message(chat, |message| {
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
        let digest = json::meaning(message);
        self.messages.entry(digest).or_default().push(referred);
        self.texts.entry(string(&message["id"]).into_owned()).or_default().push(Written { digest, text, cut_off });
    }

    /// Whether every message of `other` is here too, with everything that it refers to.
    fn covers(&self, other: &Self) -> bool {
        let mut finished = HashSet::new();
        for (id, written) in &other.texts {
            let went_on = |early: &&Written| {
                early.cut_off && self.texts.get(id).into_iter().flatten().any(|late| late.text.starts_with(&early.text))
            };
            finished.extend(written.iter().filter(went_on).map(|early| early.digest));
        }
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

/// What becomes of one version.
#[derive(Debug, Clone)]
pub enum Fate {
    Kept(Text<'static>),
    /// The version at this position is kept, and holds all its messages.
    GivesWay(usize),
}

/// Carries out `fates`, which has one for each of `versions`. It calls `absorb(kept, gone)` for each version that gives
/// way, and returns those that are kept, each with its id.
pub fn apply_fates<T>(
    mut versions: Vec<T>,
    fates: Vec<Fate>,
    mut absorb: impl FnMut(&mut T, &T),
) -> Vec<(Text<'static>, T)> {
    for (position, fate) in fates.iter().enumerate() {
        if let Fate::GivesWay(successor) = *fate
            && let Ok([kept, gone]) = versions.get_disjoint_mut([successor, position])
        {
            absorb(kept, gone);
        }
    }
    let kept = |(fate, version)| if let Fate::Kept(id) = fate { Some((id, version)) } else { None };
    fates.into_iter().zip(versions).filter_map(kept).collect()
}

/// The fate of each version of one family. Of equal versions the earlier stays, and the earlier keeps a contested id.
pub fn resolve(versions: &[Version]) -> Vec<Fate> {
    let all = 0..versions.len();
    let covers = |a: usize, b: usize| {
        versions[a].contents.as_ref().zip(versions[b].contents.as_ref()).is_some_and(|(a, b)| a.covers(b))
    };
    let is_before = |early: usize, late: usize| versions[early].place < versions[late].place;
    // A version that adds nothing to an earlier one changes nothing, so merging the same backup again is harmless.
    let older: Vec<_> =
        all.clone().map(|late| all.clone().find(|early| is_before(*early, late) && covers(*early, late))).collect();
    let displaces = |late: usize, early: usize| is_before(early, late) && older[late].is_none() && covers(late, early);
    let rival: Vec<_> =
        all.clone().map(|at| older[at].or_else(|| all.clone().find(|late| displaces(*late, at)))).collect();

    let mut taken = HashSet::new();
    let keep_own =
        |at: usize| Some(versions[at].id.clone()).filter(|id| rival[at].is_none() && taken.insert(id.clone()));
    let mut ids: Vec<_> = all.clone().map(keep_own).collect();
    for at in all.clone() {
        if rival[at].is_none() && ids[at].is_none() {
            let outgrown = all.clone().find(|old| !taken.contains(&versions[*old].id) && displaces(at, *old));
            let fresh = || copy_id(&versions[at].id, |id| !taken.contains(id));
            let id = outgrown.map_or_else(fresh, |old| versions[old].id.clone());
            taken.insert(id.clone());
            ids[at] = Some(id);
        }
    }
    let heir = |at: usize| {
        let namesake = all.clone().find(|kept| ids[*kept].as_ref() == Some(&versions[at].id) && covers(*kept, at));
        // The rivals lead back to a version that brought news, and then on to ever later ones, so they end.
        namesake.or_else(|| std::iter::successors(Some(at), |at| rival[*at]).last()).unwrap_or(at)
    };
    all.clone().map(|at| ids[at].clone().map_or_else(|| Fate::GivesWay(heir(at)), Fate::Kept)).collect()
}
