//! Reads and checks everything in a backup.

use std::collections::HashSet;
use std::fmt;

use pwarc_core::Control;
use pwarc_core::json::{Json, Text};
use pwarc_core::names::printable;

use crate::chat::references::{self, Reference};
use crate::error::{Error, Result};
use crate::manifest::{Descriptor, WarningCode};
use crate::{Backup, data, limits};

/// What [`Backup::verify`] found.
#[derive(Debug, Default)]
#[must_use = "damage is reported here, and not as an error"]
#[non_exhaustive]
pub struct Verification {
    /// The number of chats.
    pub chats: usize,
    /// The number of images and attachments.
    pub resources: usize,
    /// The uncompressed size of both.
    pub bytes: u64,
    /// Every entry that is damaged.
    pub damage: Vec<Error>,
    /// References to content that the backup lacks. An import prunes them.
    pub dangling: Vec<Dangling>,
    /// Anything else that the user should know before relying on this backup, in sentences that are safe on a terminal.
    pub remarks: Vec<String>,
}

impl Verification {
    /// Whether no entry is damaged. Dangling references and remarks do not count.
    pub fn is_sound(&self) -> bool {
        self.damage.is_empty()
    }
}

/// A reference to content that a backup lacks. It prints as one line that is safe on a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dangling {
    /// The store key of the value that holds it, such as `session:<id>` or `settings`.
    pub holder: Text<'static>,
    /// The storage key.
    pub key: Text<'static>,
}

impl fmt::Display for Dangling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&format!("{} refers to {}, which is missing", self.holder, self.key)))
    }
}

#[derive(Clone, Copy)]
enum Job {
    Chat(usize),
    Resource(usize),
}

#[derive(Default)]
struct Findings {
    dangling: Vec<Dangling>,
    remarks: Vec<String>,
}

impl Backup {
    /// Reads every entry on all threads, and reports each one that is damaged.
    ///
    /// # Errors
    /// If the file cannot be read, or the work is cancelled. Damage is not an error.
    pub fn verify(&self, control: &Control) -> Result<Verification> {
        let chats = self.chats().len();
        let resources = self.resources().len();
        let jobs = (0..chats).map(Job::Chat).chain((0..resources).map(Job::Resource));
        let size = |job: &Job| match *job {
            Job::Chat(index) => self.listing(index).size,
            Job::Resource(index) => self.resources()[index].file.size,
        };
        let bytes = jobs.clone().map(|job| size(&job)).sum();
        let mut report = Verification { chats, resources, bytes, remarks: self.remarks(), ..Verification::default() };
        report.damage.extend(self.overall_damage());
        let left_out = self.manifest().into_iter().flat_map(|manifest| &manifest.warnings);
        let left_out = left_out.filter(|warning| warning.code != WarningCode::ResourceReadFailed);
        report.remarks.extend(left_out.map(|warning| format!("when this backup was made, {warning}")));

        let values = self.data(|damage| {
            report.damage.push(damage);
            Ok(())
        })?;
        for (key, mut value) in values {
            report.dangling.extend(self.dangling(&key, references::collect(data::walk(&key), &mut value)));
        }

        control.begin("verifying", bytes);
        let check = |job: Job| {
            let findings = match job {
                Job::Chat(index) => self.check_chat(index),
                Job::Resource(index) => self.check_resource(index),
            };
            control.advance(size(&job))?;
            Ok(findings)
        };
        let collect = |findings: Result<Findings>| {
            match findings {
                Ok(findings) => {
                    report.dangling.extend(findings.dangling);
                    report.remarks.extend(findings.remarks);
                }
                Err(damage) if damage.is_damage() => report.damage.push(damage),
                Err(failure) => return Err(failure),
            }
            Ok(())
        };
        limits::pipeline(control).jobs(jobs).weight(size).run(check, collect)?;
        Ok(report)
    }

    fn check_chat(&self, index: usize) -> Result<Findings> {
        let listing = self.listing(index);
        let bytes = self.chat_bytes(index)?;
        let mut found = references::collect(references::in_chat, &mut self.parse_chat(index, &bytes)?);
        found.extend(references::collect(references::in_record, &mut Json::Object(listing.record.clone())));
        let file = self.manifest().map(|manifest| &manifest.sessions[index].file);
        let remarks = file.and_then(|file| self.crc_remark(file, &bytes)).into_iter().collect();
        Ok(Findings { dangling: self.dangling(&crate::chat::key(listing.id), found), remarks })
    }

    fn check_resource(&self, index: usize) -> Result<Findings> {
        let remark = self.crc_remark(&self.resources()[index].file, self.read_content(index)?.as_bytes());
        Ok(Findings { remarks: remark.into_iter().collect(), ..Findings::default() })
    }

    fn crc_remark(&self, file: &Descriptor, bytes: &[u8]) -> Option<String> {
        let is_wrong = !self.archive()?.entry(file).ok()?.crc_matches(bytes);
        is_wrong.then(|| {
            format!("{}: its content is right, but ZIP tools will find its CRC-32 wrong", printable(&file.path))
        })
    }

    fn dangling(&self, holder: &Text<'static>, found: Vec<Reference<'static>>) -> Vec<Dangling> {
        let mut seen = HashSet::new();
        let missing = found.into_iter().map(|reference| reference.key).filter(|key| self.position_of(key).is_none());
        missing.filter(|key| seen.insert(key.clone())).map(|key| Dangling { holder: holder.clone(), key }).collect()
    }
}
