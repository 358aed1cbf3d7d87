//! Chats as Markdown files, with their images and attachments beside them.

mod page;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::Path;

use pwarc_core::fs::{Batch, Dir, Existing, optional};
use pwarc_core::json::{Json, Text};
use pwarc_core::{Control, Digest};

use crate::chat::choice::Choice;
use crate::error::Result;
use crate::{Backup, chat, credentials, json, limits};

/// What [`write_markdown`] wrote.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rendered {
    /// The name of each chat's Markdown file.
    pub pages: Vec<String>,
    /// The number of images and attachments.
    pub files: usize,
    /// The number of those that the backup lacks. The pages mark their places.
    pub missing: usize,
    /// Anything else that the user should know, such as a title that lost a key. These are safe on a terminal.
    pub remarks: Vec<String>,
}

/// Writes each chat as `<title>-<digest of its id>.md` in `folder`, with earlier threads and the other branches of its
/// forks. Its images and attachments go into a folder of the same name. `picked` holds ids, or prefixes that only one
/// chat has; if it is empty, every chat is written. A file that is there with the right content counts as written, so
/// the call can be repeated after a kill.
///
/// Credentials are removed as in an export without keys, and the pages hold no HTML and no remote images.
///
/// # Errors
/// If a chat is damaged, or a file has other content and `existing` refuses that. No file is written then.
pub fn write_markdown(
    backup: &Backup,
    picked: &[String],
    folder: impl AsRef<Path>,
    existing: Existing,
    control: &Control,
) -> Result<Rendered> {
    backup.check_complete()?;
    let ids: Vec<_> = backup.chats().map(|chat| chat.id).collect();
    let is_chosen = Choice { prefixes: picked.to_vec(), ids: None }.among(&ids)?;
    let positions = (0..ids.len()).filter(|index| is_chosen(ids[*index]));
    let stripper = credentials::learn_from_backups(std::slice::from_ref(backup), control)?;
    let dir = Dir::create(folder, control)?;
    dir.sweep()?;
    let batch = dir.batch()?;
    let mut rendered = Rendered { remarks: backup.remarks(), ..Rendered::default() };

    let size = |index: &usize| backup.listing(*index).size;
    control.begin("writing Markdown", positions.clone().map(|index| size(&index)).sum());
    let work = |index: usize| -> Result<_> {
        let bytes = backup.chat_bytes(index)?;
        let mut chat = backup.parse_chat(index, &bytes)?;
        let remark = stripper.chat(&mut chat);
        chat::each_message(&mut chat, chat::upgrade::message);
        let stem = format!("{}-{:.12}", slug(&json::string(&chat["name"]), "chat"), Digest::of(&ids[index].to_wtf8()));
        let mut files =
            Files { backup, dir: &dir, batch: &batch, existing, stem, saved: HashMap::new(), missing: HashSet::new() };
        let text = page::render(&chat, &mut files)?;
        let name = format!("{}.md", files.stem);
        files.write(&name, text.as_bytes())?;
        control.advance(size(&index))?;
        Ok((name, files.saved.len(), files.missing.len(), remark))
    };
    let count = |(name, files, missing, remark)| {
        rendered.remarks.extend(remark);
        rendered.pages.push(name);
        rendered.files += files;
        rendered.missing += missing;
        Ok(())
    };
    let largest = largest_files(backup);
    let weight = |index: &usize| size(index) + largest(ids[*index]);
    limits::pipeline(control).jobs(positions).weight(weight).run(work, count)?;
    batch.commit()?;
    stripper.remarks(&mut rendered.remarks);
    Ok(rendered)
}

/// A function that gives the size of the largest file that may be in memory while a chat's page is written.
fn largest_files(backup: &Backup) -> impl Fn(&Text<'static>) -> u64 {
    let mut by_chat = HashMap::new();
    for resource in backup.resources() {
        for id in &resource.session_ids {
            let largest = by_chat.entry(id).or_insert(0);
            *largest = resource.file.size.max(*largest);
        }
    }
    // The files from a blob folder could belong to any chat.
    let from_folder = backup.resources().len()..backup.content_count();
    let largest_from_folder = from_folder.map(|index| backup.content(index).size).max().unwrap_or(0);
    move |id| by_chat.get(id).copied().unwrap_or(0).max(largest_from_folder)
}

/// The letters and digits of `text`, as a short file name that is safe on every system and in a link.
fn slug(text: &str, fallback: &str) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = if words.is_empty() { fallback.to_owned() } else { words.join("-") };
    slug[..slug.floor_char_boundary(80)].trim_end_matches('-').to_owned()
}

/// Writes the images and attachments of one chat, beside its page.
struct Files<'a> {
    backup: &'a Backup,
    dir: &'a Dir,
    batch: &'a Batch,
    existing: Existing,
    /// The name of the page without `.md`, which is also the name of the folder.
    stem: String,
    /// The path of each blob that has been written, by its position in the backup.
    saved: HashMap<usize, String>,
    missing: HashSet<Text<'static>>,
}

impl Files<'_> {
    /// Writes the content of the storage key `key`, and gives its path from the page. `None` if there is no content.
    fn save(&mut self, key: &Json<'_>, name: &str) -> Result<Option<String>> {
        let Some(key) = json::non_empty(key) else { return Ok(None) };
        let Some(index) = self.backup.position_of(key) else {
            self.missing.insert(key.clone().into_owned());
            return Ok(None);
        };
        if !self.saved.contains_key(&index) {
            let blob = self.backup.read_content(index)?;
            let title = slug(name.rsplit_once('.').map_or(name, |(title, _)| title), "file");
            let path = format!("{}/{}-{title}.{}", self.stem, self.saved.len() + 1, blob.extension(None, Some(name)));
            self.write(&path, blob.as_bytes())?;
            self.saved.insert(index, path);
        }
        Ok(self.saved.get(&index).cloned())
    }

    /// Writes a file, unless it exists with this content.
    fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        if let Some(there) = optional(self.dir.open_file(path))?
            && there.holds(bytes.len() as u64, Digest::of(bytes))?
        {
            return Ok(());
        }
        let mut file = self.batch.create(path, self.existing)?;
        file.write_all(bytes)?;
        file.finish();
        Ok(())
    }
}
