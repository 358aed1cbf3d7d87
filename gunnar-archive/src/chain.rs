//! Reads archives in one pass, checks them against each other, and joins them into the repository that they describe.

use std::cmp::Reverse;

use pwarc_core::{Control, ReadAt, Span};

use crate::error::refuse;
use crate::header::{Role, Table};
use crate::journal::Coverage;
use crate::log::Log;
use crate::store::{Files, State};
use crate::view::View;
use crate::{Check, Error, Finding, Input, PREFIX_BYTES, Result, Segment, lineage};

/// How many bytes of the archives from callers' sources are kept in memory while one chain is read.
const CACHE_BUDGET: u64 = 16 << 20;

/// Archives whose pack segments leave no gap, in the order in which those start.
pub(crate) struct Chain<'a> {
    inputs: Vec<Input<'a>>,
    end: u64,
}

/// Where a restore puts bytes that have not been verified yet.
pub(crate) trait Spool {
    /// Takes the next bytes of the file `role`.
    fn write(&mut self, role: Role, bytes: &[u8]) -> Result<()>;

    /// What it has taken for `role` since it was last asked.
    fn take(&mut self, role: Role) -> Result<View>;
}

/// What a chain is applied to.
pub(crate) struct Base<'a> {
    /// For messages.
    pub name: &'a str,
    /// The pack bytes that are there. The chain must agree with all of them that it has too.
    pub pack: View,
    /// The other files, if the chain has to continue them.
    pub state: Option<&'a State>,
}

/// A repository as a verified chain describes it.
pub(crate) struct Joined {
    pub pack: View,
    pub state: State,
    pub findings: Vec<Finding>,
}

/// One archive, once it has been read.
struct Link {
    name: String,
    table: Table,
    payloads: Files,
}

impl<'a> Chain<'a> {
    pub fn new(inputs: impl IntoIterator<Item = impl Into<Input<'a>>>) -> Result<Self> {
        let mut inputs: Vec<Input<'a>> = inputs.into_iter().map(Into::into).collect();
        inputs.sort_by_key(|input| (input.table.header.from_generation, input.table.header.to_generation));
        let Some(first) = inputs.first() else { refuse!(NotAnArchive, "no archive was given") };
        let mut last = first;
        let mut to = first.table.header.to_generation;
        for input in &inputs {
            lineage::same_store((&first.name, &first.table.store), (&input.name, &input.table.store))?;
            let name = &input.name;
            let header = &input.table.header;
            if header.from_generation > to {
                let from = header.from_generation;
                let last = &last.name;
                refuse!(Watermark, "{name} starts at watermark {from}, but {last} ends at {to}: an archive is missing");
            }
            if header.to_generation >= to {
                (last, to) = (input, header.to_generation);
            }
        }
        Ok(Self { inputs, end: to })
    }

    /// The archive that starts first.
    pub fn first(&self) -> &Input<'a> {
        &self.inputs[0]
    }

    /// The generation where the chain starts. It is 0 if the chain has a full archive.
    pub fn start(&self) -> u64 {
        self.first().table.header.from_generation
    }

    /// The generation where the newest archive ends.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn store(&self) -> &str {
        &self.first().table.store
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.inputs.iter().map(|input| &input.table)
    }

    pub fn payload_len(&self) -> u64 {
        self.tables().map(Table::payload_len).fold(0, u64::saturating_add)
    }

    /// Reads the chain with nothing below it. The checks that need the pack below its start are left out.
    pub fn read_alone(self, spool: Option<&mut dyn Spool>, control: &Control) -> Result<Joined> {
        let name = self.first().name.clone();
        let base = Base { name: &name, pack: View::unknown(self.start()), state: None };
        self.read(base, spool, control)
    }

    /// Reads the chain on top of `base`, whose pack must reach its start. A stream needs a `spool`.
    pub fn read(self, base: Base<'_>, mut spool: Option<&mut dyn Spool>, control: &Control) -> Result<Joined> {
        control.begin(if spool.is_some() { "restoring" } else { "verifying" }, self.payload_len());
        let from = self.start();
        let to = self.end;
        let mut pack = base.pack;
        let mut links = Vec::new();
        let mut fingerprint = None;
        let mut cache_budget = CACHE_BUDGET;
        for mut input in self.inputs {
            let spool = spool.as_mut().map(|spool| &mut **spool as _);
            let (payloads, differs) = absorb(&mut input, &mut pack, spool, &mut cache_budget, control)?;
            let link = Link { name: input.name, table: input.table, payloads };
            link.check_pack(base.name, &pack, differs, &mut fingerprint)?;
            links.push(link);
        }
        let state = join_logs(links, base.state, &pack, control)?;
        if let Some(old) = base.state {
            lineage::continues(old, &state, from, &pack, control)?;
        }
        let high_water = Coverage::of(&state.journal, control)?.high_water().filter(|end| *end > to);
        let past_end = high_water.map(|high_water| Finding::ExtentPastEnd { high_water, to_generation: to });
        Ok(Joined { pack, findings: state.findings().chain(past_end).collect(), state })
    }
}

/// Verifies one archive and extends `pack` by what is new in it. Returns its other payloads, and the first offset at
/// which it disagrees with what `pack` had.
fn absorb(
    input: &mut Input<'_>,
    pack: &mut View,
    mut spool: Option<&mut dyn Spool>,
    cache_budget: &mut u64,
    control: &Control,
) -> Result<(Files, Option<u64>)> {
    let from = input.table.header.from_generation;
    let had = pack.len();
    let is_stream = input.is_stream();
    let mut offset = from;
    let mut differs = None;
    let mut known = Vec::new();
    let mut sink = |role, mut bytes: &[u8]| {
        if role == Role::Pack {
            let (shared, new) = bytes.split_at(had.saturating_sub(offset).min(bytes.len() as u64) as usize);
            if differs.is_none() {
                known.resize(shared.len(), 0);
                pack.read_exact_at(&mut known, offset)?;
                if known != shared {
                    differs = Some(offset + known.iter().zip(shared).take_while(|(a, b)| a == b).count() as u64);
                }
            }
            offset += bytes.len() as u64;
            bytes = new;
        }
        match &mut spool {
            Some(spool) if role == Role::Pack || is_stream => spool.write(role, bytes),
            _ => Ok(()),
        }
    };
    input.read(&mut sink, cache_budget, control)?;

    let mut payloads = Files::default();
    for &role in &input.table.roles {
        match (role, &mut spool) {
            (Role::Pack, Some(spool)) => pack.append(spool.take(role)?),
            (Role::Pack, None) => pack.append(input.payload(role)?.unwrap_or_default().slice(had - from, u64::MAX)),
            (_, Some(spool)) if is_stream => payloads.set(role, Some(spool.take(role)?)),
            _ => payloads.set(role, input.payload(role)?),
        }
    }
    Ok((payloads, differs))
}

impl Link {
    /// L1, and the verdict on the overlap. `agreed` is the fingerprint of the earlier archives that reach 64 KiB.
    fn check_pack(&self, base: &str, pack: &View, differs: Option<u64>, agreed: &mut Option<[u8; 32]>) -> Result<()> {
        let name = &self.name;
        let header = &self.table.header;
        let claimed = header.base_prefix_sha256;
        let covered = header.to_generation.min(PREFIX_BYTES);
        let matches = if pack.has(Span::first(covered)) {
            pack.fingerprint(covered)? == claimed
        } else {
            covered < PREFIX_BYTES || *agreed.get_or_insert(claimed) == claimed
        };
        if !matches && header.from_generation == 0 && differs.is_none() {
            refuse!(Damaged, "{name} contradicts itself: its base prefix digest is not that of its own pack");
        }
        if !matches {
            let detail = format_args!("the packs of {base} and {name} differ in their first {covered} bytes");
            return Err(Error::rewritten(Check::Fingerprint, detail));
        }
        differs.map_or(Ok(()), |offset| {
            Err(Error::rewritten(
                Check::Overlap,
                format_args!("the packs of {base} and {name} differ at byte {offset}"),
            ))
        })
    }

    /// The files once this archive has been applied to `before`. An error is a segment that starts past its file's end.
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

    /// How far the log `role` has come, in whole rows, or in bytes where rows cannot be counted.
    fn progress(&self, role: Role, in_bytes: bool, control: &Control) -> Result<u64> {
        let segment = self.table.segments().find(|(found, _)| *found == role);
        let end = segment.map_or(0, |(_, segment)| segment.from_offset + segment.len);
        if in_bytes {
            return Ok(end);
        }
        Log::scan(role, self.payloads.get(role), control).map(|log| if log.is_opaque() { end } else { log.rows })
    }
}

/// Orders the archives by age. Those that end at one generation differ only in how far their logs have come.
fn sort_by_age(mut links: Vec<Link>, control: &Control) -> Result<Vec<Link>> {
    let generation = |link: &Link| link.table.header.to_generation;
    links.sort_by_key(generation);
    let mut ages = Vec::new();
    for peers in links.chunk_by(|one, other| generation(one) == generation(other)) {
        let in_bytes = peers.len() == 1 || peers.iter().any(Link::extends_a_log);
        for link in peers {
            let logs =
                (link.progress(Role::Journal, in_bytes, control)?, link.progress(Role::Refs, in_bytes, control)?);
            // Of two ref logs with the same rows, the shorter has been compacted since.
            ages.push((generation(link), logs, Reverse(link.progress(Role::Refs, true, control)?)));
        }
    }
    let mut aged: Vec<_> = ages.into_iter().zip(links).collect();
    aged.sort_by_key(|(age, _)| *age);
    Ok(aged.into_iter().map(|(_, link)| link).collect())
}

/// The newest archive's state, once each has been found to continue the one before.
fn join_logs(links: Vec<Link>, base: Option<&State>, pack: &View, control: &Control) -> Result<State> {
    let rooted = base.is_some() || links.iter().any(|link| link.table.header.from_generation == 0);
    let empty = State::new(String::new(), Files::default(), control)?;
    let mut last = None::<State>;
    for link in sort_by_age(links, control)? {
        let before = last.as_ref().or(base).unwrap_or(&empty);
        let files = match link.apply(&before.files) {
            Ok(files) => files,
            Err(Segment { name, from_offset, .. }) if rooted => {
                let name = name.escape_debug();
                let archive = &link.name;
                let before = &before.name;
                refuse!(Watermark, "the {name} of {archive} starts at watermark {from_offset}, past that of {before}")
            }
            Err(_) => {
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
