//! The archives of a chain once they have been read, and how their logs join into one state.

use std::cmp::Reverse;

use pwarc_core::{Control, Span};

use crate::check::Check;
use crate::error::{Error, Result, refuse};
use crate::header::{PREFIX_BYTES, Role, Segment, Table};
use crate::lineage;
use crate::log::Log;
use crate::store::{Files, State};
use crate::view::View;

/// One archive of a chain, after its digests have been verified.
pub(crate) struct Link {
    pub name: String,
    pub table: Table,
    /// Its payloads other than the pack.
    pub payloads: Files,
}

impl Link {
    /// Checks that this archive's fingerprint matches the joined `pack` (check L1), and that its pack segment had no
    /// `first_difference` from the bytes before it.
    ///
    /// Without a full archive, the start of the pack is unknown. The archives that reach past 64 KiB must then all
    /// claim the same fingerprint, which is kept in `common_fingerprint`.
    pub fn check_pack(
        &self,
        base_name: &str,
        pack: &View,
        first_difference: Option<u64>,
        common_fingerprint: &mut Option<[u8; 32]>,
    ) -> Result<()> {
        let name = &self.name;
        let header = &self.table.header;
        let claimed = header.base_prefix_sha256;
        let covered = header.to_generation.min(PREFIX_BYTES);
        let matches = if pack.has(Span::first(covered)) {
            pack.fingerprint(covered)? == claimed
        } else {
            covered < PREFIX_BYTES || *common_fingerprint.get_or_insert(claimed) == claimed
        };
        if !matches && header.from_generation == 0 && first_difference.is_none() {
            refuse!(Damaged, "{name} contradicts itself: its base prefix digest is not that of its own pack");
        }
        if !matches {
            let detail = format_args!("the packs of {base_name} and {name} differ in their first {covered} bytes");
            return Err(Error::rewritten(Check::Fingerprint, detail));
        }
        if let Some(offset) = first_difference {
            let detail = format_args!("the packs of {base_name} and {name} differ at byte {offset}");
            return Err(Error::rewritten(Check::Overlap, detail));
        }
        Ok(())
    }

    /// The files that result from applying this archive to `before`. The error is a segment that starts past the end of
    /// its file.
    fn apply(&self, before: &Files) -> Result<Files, &Segment> {
        let mut files = Files::default();
        files.set(Role::ObjectFormat, before.get(Role::ObjectFormat).cloned());
        for (role, segment) in self.table.segments() {
            let Some(payload) = self.payloads.get(role) else { continue };
            let mut bytes = payload.clone();
            if segment.from_offset > 0 {
                let old = before.get(role).filter(|old| old.len() >= segment.from_offset).ok_or(segment)?;
                bytes = old.slice(0, segment.from_offset);
                bytes.append(payload.clone());
                bytes.append(old.slice(bytes.len(), u64::MAX));
            }
            files.set(role, Some(bytes));
        }
        Ok(files)
    }

    fn extends_a_log(&self) -> bool {
        self.table.segments().any(|(role, segment)| role != Role::Pack && segment.from_offset > 0)
    }

    /// The length of the log `role`: in complete rows, or in bytes if `in_bytes` is set or the log cannot be parsed.
    fn log_len(&self, role: Role, in_bytes: bool, control: &Control) -> Result<u64> {
        let segment = self.table.segments().find(|(found, _)| *found == role);
        let end = segment.map_or(0, |(_, segment)| segment.from_offset + segment.len);
        if in_bytes {
            return Ok(end);
        }
        Log::scan(role, self.payloads.get(role), control).map(|log| if log.is_opaque() { end } else { log.rows })
    }
}

/// Sorts the archives from oldest to newest: by the generation where they end, and then by the length of their logs.
fn sort_by_age(mut links: Vec<Link>, control: &Control) -> Result<Vec<Link>> {
    let generation = |link: &Link| link.table.header.to_generation;
    links.sort_by_key(generation);
    let mut ages = Vec::new();
    for same_generation in links.chunk_by(|one, other| generation(one) == generation(other)) {
        // Rows are counted only to order several archives of one generation, and only if each holds its whole logs.
        let in_bytes = same_generation.len() == 1 || same_generation.iter().any(Link::extends_a_log);
        for link in same_generation {
            let journal = link.log_len(Role::Journal, in_bytes, control)?;
            let refs = link.log_len(Role::Refs, in_bytes, control)?;
            // Of two ref logs with the same rows, the shorter one is newer, because it has been compacted.
            let refs_len = link.log_len(Role::Refs, true, control)?;
            ages.push((generation(link), journal, refs, Reverse(refs_len)));
        }
    }
    let mut aged: Vec<_> = ages.into_iter().zip(links).collect();
    aged.sort_by_key(|(age, _)| *age);
    Ok(aged.into_iter().map(|(_, link)| link).collect())
}

/// Applies the archives from oldest to newest, checks that each continues the one before, and returns the final state.
pub(crate) fn join_logs(links: Vec<Link>, base: Option<&State>, pack: &View, control: &Control) -> Result<State> {
    let has_beginning = base.is_some() || links.iter().any(|link| link.table.header.from_generation == 0);
    let empty = State::new(String::new(), Files::default(), control)?;
    let mut last = None::<State>;
    for link in sort_by_age(links, control)? {
        let before = last.as_ref().or(base).unwrap_or(&empty);
        let files = match link.apply(&before.files) {
            Ok(files) => files,
            Err(Segment { name, from_offset, .. }) if has_beginning => {
                let name = name.escape_debug();
                let archive = &link.name;
                let before = &before.name;
                refuse!(Watermark, "the {name} of {archive} starts at watermark {from_offset}, past that of {before}")
            }
            Err(_) => {
                // The start of that log is in an archive that was not given, so there is nothing to compare with.
                last = None;
                continue;
            }
        };
        let state = State::new(link.name, files, control)?;
        if let Some(old) = &last {
            lineage::continues(old, &state, link.table.header.from_generation, pack, control)?;
        }
        last = Some(state);
    }
    Ok(last.unwrap_or(empty))
}
