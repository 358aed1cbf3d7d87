//! The header of a parity file, and the positions that follow from it.
//!
//! The protected file is cut into shards, which are dealt out to groups in turn, like cards. Each group is encoded on
//! its own, which bounds memory. Dealing spreads one long stretch of damage evenly over the groups.

use pwarc_core::{ByteReader, Crc32, Digest};

use crate::{Error, ErrorKind, Result};

pub(super) const MAGIC: &[u8; 8] = b"PWPARITY";
pub(super) const HEADER_LEN: u64 = 72;
const VERSION: u32 = 1;

const MAX_FILE_LEN: u64 = 1 << 40;
const MIN_SHARD: u64 = 512;
const MAX_SHARD: u64 = 64 << 10;
/// The size of a disk sector, which is the usual unit of damage.
const SECTOR: u64 = 4096;
/// The encoder holds one group in memory. The decoder rounds a group and its parity up to a power of two, so this
/// leaves room for the usual percentages below 64 MiB.
const MAX_GROUP_BYTES: u64 = 60 << 20;
const MAX_GROUP_SHARDS: u64 = MAX_GROUP_BYTES / SECTOR;
/// Shards grow beyond a sector once there would be more than this many, to keep the checksum table small.
const MANY_SHARDS: u64 = 1 << 18;

/// How a file is cut into shards, and how many recovery shards protect it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub file_len: u64,
    pub shard_size: u64,
    pub groups: u64,
    pub recovery_per_group: u64,
    pub percent: u32,
}

impl Layout {
    pub fn choose(file_len: u64, percent: u32) -> Result<Self> {
        if !(1..=100).contains(&percent) {
            return Err(Error::new(ErrorKind::Invalid, format!("parity must be 1 to 100 percent, not {percent}")));
        }
        if file_len > MAX_FILE_LEN {
            return Err(Error::new(ErrorKind::Invalid, "it is over 1 TiB, which is the most that parity can protect"));
        }
        let for_small_files = (file_len / 256).next_power_of_two().clamp(MIN_SHARD, SECTOR);
        let for_large_files = file_len.div_ceil(MANY_SHARDS).next_power_of_two().min(MAX_SHARD);
        let shard_size = for_small_files.max(for_large_files);
        let shards = file_len.div_ceil(shard_size).max(1);
        let groups = shards.div_ceil(MAX_GROUP_BYTES / shard_size);
        let per_group = shards.div_ceil(groups);
        // However small the file is, it should survive the loss of two sectors.
        let floor = (2 * SECTOR).div_ceil(shard_size).min(per_group);
        let recovery_per_group = (per_group * u64::from(percent)).div_ceil(100).max(floor);
        Ok(Self { file_len, shard_size, groups, recovery_per_group, percent })
    }

    /// Whether a layout that was read from a file is one that bounded memory can handle.
    fn is_valid(&self) -> bool {
        let sizes_fit = self.file_len <= MAX_FILE_LEN
            && self.shard_size.is_power_of_two()
            && (MIN_SHARD..=MAX_SHARD).contains(&self.shard_size)
            && (1..=100).contains(&self.percent);
        if !sizes_fit || !(1..=self.data_shards()).contains(&self.groups) {
            return false;
        }
        let per_group = self.data_shards().div_ceil(self.groups);
        per_group <= MAX_GROUP_SHARDS
            && per_group * self.shard_size <= MAX_GROUP_BYTES
            && (1..=per_group).contains(&self.recovery_per_group)
    }

    /// The number of shards of the file. An empty file has one, of padding alone.
    pub fn data_shards(&self) -> u64 {
        self.file_len.div_ceil(self.shard_size).max(1)
    }

    pub fn recovery_shards(&self) -> u64 {
        self.groups * self.recovery_per_group
    }

    /// The number of the file's bytes in a shard. The rest of the last one is padding.
    pub fn bytes_in(&self, shard: u64) -> usize {
        (self.file_len - shard * self.shard_size).min(self.shard_size) as usize
    }

    /// The numbers of the file's shards that belong to `group`.
    pub fn members(&self, group: u64) -> impl Iterator<Item = u64> + Clone + use<> {
        (group..self.data_shards()).step_by(self.groups as usize)
    }

    pub fn table_len(&self) -> u64 {
        4 * (self.data_shards() + self.recovery_shards())
    }

    /// Where a recovery shard starts in the parity file.
    pub fn recovery_offset(&self, shard: u64) -> u64 {
        HEADER_LEN + self.table_len() + shard * self.shard_size
    }

    pub fn second_table_offset(&self) -> u64 {
        self.recovery_offset(self.recovery_shards())
    }

    pub fn parity_len(&self) -> u64 {
        self.second_table_offset() + self.table_len() + HEADER_LEN
    }
}

/// The header, which stands at both ends of a parity file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Header {
    pub layout: Layout,
    /// The SHA-256 of the protected file.
    pub digest: Digest,
}

impl Header {
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend((self.layout.shard_size as u32).to_le_bytes());
        bytes.extend(self.layout.file_len.to_le_bytes());
        bytes.extend((self.layout.groups as u32).to_le_bytes());
        bytes.extend((self.layout.recovery_per_group as u32).to_le_bytes());
        bytes.extend(self.layout.percent.to_le_bytes());
        bytes.extend(self.digest.as_bytes());
        bytes.extend(Crc32::of(&bytes).to_le_bytes());
        bytes
    }

    /// Parses one copy of the header. It gives `None` if that copy is damaged.
    pub fn parse(bytes: &[u8; HEADER_LEN as usize]) -> Result<Option<Self>> {
        let (fields, checksum) = bytes.split_at(bytes.len() - 4);
        if !fields.starts_with(MAGIC) || Crc32::of(fields).to_le_bytes() != checksum {
            return Ok(None);
        }
        let (version, header) = Self::parse_fields(&fields[MAGIC.len()..])?;
        if version != VERSION {
            let message = format!("the parity file has version {version}, and this program reads version {VERSION}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Some(header).filter(|header| header.layout.is_valid()))
    }

    fn parse_fields(fields: &[u8]) -> std::io::Result<(u32, Self)> {
        let mut reader = ByteReader::new(fields);
        let version = reader.u32()?;
        let layout = Layout {
            shard_size: reader.u32()?.into(),
            file_len: reader.u64()?,
            groups: reader.u32()?.into(),
            recovery_per_group: reader.u32()?.into(),
            percent: reader.u32()?,
        };
        Ok((version, Self { layout, digest: reader.array()?.into() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gets_a_layout_that_readers_accept() {
        let powers = (0..=40).map(|power| 1_u64 << power);
        let lengths = powers.flat_map(|len| [len - 1, len]).chain([MAX_GROUP_BYTES, MAX_GROUP_BYTES + 1]);
        for len in lengths {
            for percent in [1, 2, 5, 100] {
                let layout = Layout::choose(len, percent).unwrap();
                assert!(layout.is_valid(), "{layout:?}");
            }
        }
    }

    #[test]
    fn two_percent_costs_little_more_than_two_percent() {
        for len in [5_000_000, 50_000_000, 5_000_000_000] {
            let cost = Layout::choose(len, 2).unwrap().parity_len() as f64 / len as f64;
            assert!((0.02..0.023).contains(&cost), "{len}: {cost}");
        }
    }
}
