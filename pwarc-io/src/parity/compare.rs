//! Comparing bytes with their parity: finding the damage, telling it from a rewrite, and writing the repaired bytes.

use std::io::{self, Cursor, Seek, SeekFrom, Write};

use pwarc_core::{Control, Digest, ReadAt, Span};

use super::read::Parity;
use super::report::{Report, Soundness, Verdict};
use super::scan::{CHUNK, Realigned, read_or_zero, scan};
use crate::{Error, ErrorKind, Result};

/// A file that passes its own checks is held to be damaged if at most this many of its bytes differ. A program that
/// rewrites any content also rewrites a checksum of it, and in a manifest that alone changes more.
const FEW_BYTES: u64 = 16;
/// How much of a file's end is compared to tell a file that was cut from one that was rewritten.
const END_LEN: u64 = 64;

/// Where a file differs from its parity.
pub(super) struct Comparison {
    pub report: Report,
    /// For each shard of the file, whether it is damaged.
    damaged: Vec<bool>,
    /// How many bytes were cut from the front of the file.
    lost_head: u64,
}

impl<S: ReadAt> Parity<S> {
    /// Compares `data` with this parity. `soundness` is called only if the two differ.
    ///
    /// # Errors
    /// Those of reading, and of `soundness`.
    pub fn check(
        &self,
        data: &(impl ReadAt + ?Sized),
        soundness: impl FnOnce() -> io::Result<Soundness>,
        control: &Control,
    ) -> Result<Report> {
        Ok(self.compare(&data, soundness, control)?.report)
    }

    /// The protected bytes, from `data` and this parity. They are checked against the recorded SHA-256.
    ///
    /// # Errors
    /// [`ErrorKind::Damaged`] unless [`check`](Self::check) finds `data` intact or repairable; its errors.
    pub fn repair(
        &self,
        data: &(impl ReadAt + ?Sized),
        soundness: impl FnOnce() -> io::Result<Soundness>,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let comparison = self.compare(&data, soundness, control)?;
        if !matches!(comparison.report.verdict, Verdict::Intact | Verdict::Repairable) {
            return Err(Error::new(ErrorKind::Damaged, comparison.report.to_string()));
        }
        let mut out = Cursor::new(Vec::new());
        self.write_repaired(&data, &comparison, &mut out, control)?;
        self.confirm(Digest::of(out.get_ref()))?;
        Ok(out.into_inner())
    }

    /// The decoder notices no wrong input, so this is the last word on whether a repair is right.
    pub(super) fn confirm(&self, repaired: Digest) -> Result<()> {
        if repaired == self.file_digest() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Damaged, "the repaired bytes do not have the checksum that the parity records"))
    }

    pub(super) fn write_repaired(
        &self,
        data: &dyn ReadAt,
        comparison: &Comparison,
        out: &mut (impl Write + Seek),
        control: &Control,
    ) -> Result<()> {
        let data = Realigned { data, lost: comparison.lost_head };
        control.begin("Repairing", self.file_len());
        let mut buffer = Vec::new();
        for span in Span::first(self.file_len()).chunks(CHUNK) {
            buffer.resize(span.len() as usize, 0);
            read_or_zero(&data, &mut buffer, span.start())?;
            out.write_all(&buffer)?;
            control.advance(span.len())?;
        }
        self.rebuild(&data, &comparison.damaged, control, &mut |offset, bytes| {
            out.seek(SeekFrom::Start(offset))?;
            out.write_all(bytes)
        })
    }

    pub(super) fn compare(
        &self,
        data: &dyn ReadAt,
        soundness: impl FnOnce() -> io::Result<Soundness>,
        control: &Control,
    ) -> Result<Comparison> {
        let size = data.size()?;
        let mut in_place = self.locate(data, 0, control)?;
        if in_place.report.verdict == Verdict::Intact {
            return Ok(in_place);
        }
        let soundness = soundness()?;
        if size >= self.file_len() || soundness == Soundness::Sound {
            in_place.report.verdict = self.judge(data, &in_place, soundness, control)?;
            return Ok(in_place);
        }
        // The missing bytes were cut either from the end or from the front. Take the reading that can be repaired, or
        // else the one that finds less damage.
        let mut realigned = self.locate(data, self.file_len() - size, control)?;
        realigned.report.verdict = self.judge(data, &realigned, soundness, control)?;
        in_place.report.verdict = self.judge(data, &in_place, soundness, control)?;
        let rank = |found: &Comparison| (found.report.verdict != Verdict::Repairable, found.report.damaged_shards);
        Ok(if rank(&realigned) < rank(&in_place) { realigned } else { in_place })
    }

    /// Finds the shards that differ, taking every difference for damage.
    fn locate(&self, data: &dyn ReadAt, lost_head: u64, control: &Control) -> Result<Comparison> {
        let layout = self.layout();
        control.begin("Comparing with the parity", layout.file_len);
        let scanned = scan(&Realigned { data, lost: lost_head }, layout, control)?;
        let is_sound = |shard: u64| scanned.checksums.get(shard as usize).is_some_and(|&sum| self.matches(shard, sum));
        let mut damaged: Vec<bool> = (0..layout.data_shards()).map(|shard| !is_sound(shard)).collect();

        let same_content = scanned.digest == self.file_digest();
        let mut parity_damaged = self.is_damaged();
        if same_content && damaged.contains(&true) {
            // The file is right, so both copies of the table are wrong.
            parity_damaged = true;
            damaged.fill(false);
        }
        let mut report = Report {
            verdict: Verdict::Repairable,
            shard_size: layout.shard_size,
            damaged_shards: 0,
            spare_shards: 0,
            missing_shards: 0,
            parity_damaged,
        };
        for group in 0..layout.groups {
            let lost = layout.members(group).filter(|&shard| damaged[shard as usize]).count() as u64;
            let spares = self.spares(group).count() as u64;
            report.damaged_shards += lost;
            report.spare_shards += spares;
            report.missing_shards += lost.saturating_sub(spares);
        }
        if same_content && scanned.complete && data.size()? == layout.file_len {
            report.verdict = Verdict::Intact;
        } else if report.missing_shards > 0 || (report.damaged_shards == 0 && !same_content) {
            report.verdict = Verdict::Unrepairable;
        }
        Ok(Comparison { report, damaged, lost_head })
    }

    /// Decides whether the differences are damage or a rewrite.
    fn judge(&self, data: &dyn ReadAt, found: &Comparison, soundness: Soundness, control: &Control) -> Result<Verdict> {
        let size = data.size()?;
        let verdict = found.report.verdict;
        let resized = size != self.file_len();
        Ok(match soundness {
            Soundness::Overruled => verdict,
            Soundness::Sound if resized || verdict == Verdict::Unrepairable => Verdict::Stale,
            Soundness::Sound if self.count_changes(data, found, 0, control)? > FEW_BYTES => Verdict::Doubtful,
            // What was appended to a file of an unknown kind may be wanted, and a repair would cut it off.
            Soundness::Unknown if size > self.file_len() => Verdict::Stale,
            // Cutting a file, or adding to it, leaves the bytes at its end as they were. A rewrite puts a new footer
            // there. This is what keeps old parity from being used on a file that was rewritten and damaged later.
            _ if resized && verdict == Verdict::Repairable => {
                let end = (size + found.lost_head).min(self.file_len());
                let changes = self.count_changes(data, found, end.saturating_sub(END_LEN), control)?;
                if changes == 0 { verdict } else { Verdict::Stale }
            }
            _ => verdict,
        })
    }

    /// Counts the bytes from `start` on that are present in `data` and differ from the protected ones.
    fn count_changes(&self, data: &dyn ReadAt, found: &Comparison, start: u64, control: &Control) -> Result<u64> {
        let data = Realigned { data, lost: found.lost_head };
        let present = start.max(found.lost_head)..data.size()?;
        let mut changes = 0;
        let mut now = Vec::new();
        self.rebuild(&data, &found.damaged, control, &mut |offset, protected| {
            now.resize(protected.len(), 0);
            read_or_zero(&data, &mut now, offset)?;
            let pairs = (offset..).zip(protected.iter().zip(&now));
            changes += pairs.filter(|(position, (old, new))| present.contains(position) && old != new).count() as u64;
            Ok(())
        })?;
        Ok(changes)
    }
}
