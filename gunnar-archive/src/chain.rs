//! Reads a chain of archives in one pass, checks them against each other, and joins them into one repository.

use pwarc_core::{Control, ReadAt};

use crate::error::{Result, refuse};
use crate::finding::Finding;
use crate::header::{Role, Table};
use crate::input::Input;
use crate::journal::Coverage;
use crate::lineage;
use crate::link::{Link, join_logs};
use crate::store::{Files, State};
use crate::view::View;

/// How many bytes of the archives from callers' sources are kept in memory while one chain is read.
const CACHE_BUDGET: u64 = 16 << 20;

/// Archives of one store, sorted by where they start, whose pack segments leave no gap.
pub(crate) struct Chain<'a> {
    inputs: Vec<Input<'a>>,
    end: u64,
}

/// Temporary storage for the bytes that a restore has read but not yet verified.
pub(crate) trait Spool {
    /// Stores the next bytes of the file `role`.
    fn write(&mut self, role: Role, bytes: &[u8]) -> Result<()>;

    /// Returns the bytes stored for `role` since the previous call.
    fn take(&mut self, role: Role) -> Result<View>;
}

/// The repository, or the part of one, that a chain is applied to.
pub(crate) struct Base<'a> {
    /// What messages call it.
    pub name: &'a str,
    /// The pack bytes that it already has. Wherever the chain holds the same range, the bytes must be equal.
    pub pack: View,
    /// Its other files, if the chain has to continue them.
    pub state: Option<&'a State>,
}

/// A repository as a verified chain describes it.
pub(crate) struct Joined {
    pub pack: View,
    pub state: State,
    pub findings: Vec<Finding>,
}

impl<'a> Chain<'a> {
    pub fn new(inputs: impl IntoIterator<Item = impl Into<Input<'a>>>) -> Result<Self> {
        let mut inputs: Vec<Input<'a>> = inputs.into_iter().map(Into::into).collect();
        inputs.sort_by_key(|input| (input.table.header.from_generation, input.table.header.to_generation));
        let Some(first) = inputs.first() else { refuse!(NotAnArchive, "no archive was given") };
        let mut last = first;
        let mut to = first.table.header.to_generation;
        for input in &inputs {
            lineage::same_store(&first.name, &first.table.store, &input.name, &input.table.store)?;
            let name = &input.name;
            let header = &input.table.header;
            if header.from_generation > to {
                let from = header.from_generation;
                let last = &last.name;
                refuse!(Watermark, "{name} starts at watermark {from}, but {last} ends at {to}: an archive is missing");
            }
            if header.to_generation >= to {
                last = input;
                to = header.to_generation;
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

    /// The store's folder, as for [`Role::path`].
    pub fn store(&self) -> &str {
        &self.first().table.store
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.inputs.iter().map(|input| &input.table)
    }

    pub fn payload_len(&self) -> u64 {
        self.tables().map(Table::payload_len).fold(0, u64::saturating_add)
    }

    /// Reads the chain by itself. If it has no full archive, the checks that need the earlier pack bytes are skipped.
    pub fn read_alone(self, spool: Option<&mut dyn Spool>, control: &Control) -> Result<Joined> {
        let name = self.first().name.clone();
        let base = Base { name: &name, pack: View::unknown(self.start()), state: None };
        self.read(base, spool, control)
    }

    /// Reads the chain on top of `base`, whose pack must reach the start of the chain. If any input is a stream, there
    /// must be a `spool`.
    pub fn read(self, base: Base<'_>, mut spool: Option<&mut dyn Spool>, control: &Control) -> Result<Joined> {
        control.begin(if spool.is_some() { "restoring" } else { "verifying" }, self.payload_len());
        let from = self.start();
        let to = self.end;
        let mut pack = base.pack;
        let mut links = Vec::new();
        let mut common_fingerprint = None;
        let mut cache_budget = CACHE_BUDGET;
        for mut input in self.inputs {
            let spool = spool.as_mut().map(|spool| &mut **spool as _);
            let (payloads, first_difference) = read_archive(&mut input, &mut pack, spool, &mut cache_budget, control)?;
            let link = Link { name: input.name, table: input.table, payloads };
            link.check_pack(base.name, &pack, first_difference, &mut common_fingerprint)?;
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

/// Verifies one archive, and extends `pack` by the bytes that are new in it.
///
/// Returns the archive's other payloads, and the first offset, if any, at which its pack segment differs from the bytes
/// that `pack` already had.
fn read_archive(
    input: &mut Input<'_>,
    pack: &mut View,
    mut spool: Option<&mut dyn Spool>,
    cache_budget: &mut u64,
    control: &Control,
) -> Result<(Files, Option<u64>)> {
    let from = input.table.header.from_generation;
    let old_len = pack.len();
    let is_stream = input.is_stream();
    let mut offset = from;
    let mut first_difference = None;
    let mut existing = Vec::new();
    let mut sink = |role, mut bytes: &[u8]| {
        if role == Role::Pack {
            let overlap_len = old_len.saturating_sub(offset).min(bytes.len() as u64);
            let (overlap, new) = bytes.split_at(overlap_len as usize);
            if first_difference.is_none() {
                existing.resize(overlap.len(), 0);
                pack.read_exact_at(&mut existing, offset)?;
                if existing != overlap {
                    first_difference =
                        Some(offset + existing.iter().zip(overlap).take_while(|(a, b)| a == b).count() as u64);
                }
            }
            offset += bytes.len() as u64;
            bytes = new;
        }
        // The other payloads of a file or a source can be read again, so only those of a stream need a copy.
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
            (Role::Pack, None) => pack.append(input.payload(role)?.unwrap_or_default().slice(old_len - from, u64::MAX)),
            (_, Some(spool)) if is_stream => payloads.set(role, Some(spool.take(role)?)),
            _ => payloads.set(role, input.payload(role)?),
        }
    }
    Ok((payloads, first_difference))
}
