//! Parity. Each vector is the frozen file and its parity, edited by the offsets that the format's page gives.

use std::fs;

use anyhow::Result;
use pwarc_core::Crc32;

use super::Format;
use super::vector::{Step, Vectors};
use crate::project::root;

pub const FORMAT: Format =
    Format { name: "parity", vectors, tests: ("pwarc-io", TESTS), commands: &[("verify", "verify {file}")] };

const TESTS: &[(&str, &[&str])] = &[
    ("R3", &["parity::either_end_of_the_parity_is_enough"]),
    ("R4", &["parity::the_frozen_parity_still_repairs_and_is_still_what_we_write"]),
    ("R4", &["parity::a_file_of_several_groups_survives_one_long_gap"]),
    ("R5", &["parity::scattered_sectors_are_repaired_up_to_the_last_spare"]),
    ("R6", &["parity::damage_that_keeps_a_crc_is_not_repaired_wrongly", "parity::a_repair_never_gives_wrong_bytes"]),
    ("R6", &["parity::a_fault_during_repair_loses_nothing"]),
    ("R7", &["parity::stale_parity_never_brings_back_what_was_removed"]),
    ("R8", &["parity::a_sound_file_of_the_same_length_is_repaired_only_for_a_few_bytes"]),
];

const HEADER_LEN: usize = 72;

fn vectors() -> Result<Vectors> {
    let data = fs::read(root().join("pwarc-io/tests/fixtures/v1.bin"))?;
    let parity = fs::read(root().join("pwarc-io/tests/fixtures/v1.bin.parity"))?;
    let last_header = parity.len() - HEADER_LEN;
    let flipped = |bytes: &[u8], positions: &[usize]| {
        let mut bytes = bytes.to_vec();
        positions.iter().for_each(|&position| bytes[position] ^= 1);
        bytes
    };
    // Sets a field in both headers, and gives them their right checksum again.
    let with_field = |offset: usize, value: u32| {
        let mut bytes = parity.clone();
        for start in [0, last_header] {
            bytes[start + offset..][..4].copy_from_slice(&value.to_le_bytes());
            let checksum = Crc32::of(&bytes[start..start + 68]);
            bytes[start + 68..][..4].copy_from_slice(&checksum.to_le_bytes());
        }
        bytes
    };
    let cases = [
        ("R1", "intact", data.clone(), parity.clone(), true),
        ("R1", "first-header-damaged", data.clone(), flipped(&parity, &[20]), true),
        ("R1", "last-header-damaged", data.clone(), flipped(&parity, &[last_header + 20]), true),
        ("R1", "both-headers-damaged", data.clone(), flipped(&parity, &[20, last_header + 20]), false),
        ("R2", "version-2", data.clone(), with_field(8, 2), false),
        ("R2", "odd-shard-size", data.clone(), with_field(12, 1000), false),
        ("R2", "no-group", data.clone(), with_field(24, 0), false),
        ("R2", "too-many-recovery-shards", data.clone(), with_field(28, u32::MAX), false),
        ("R3", "first-table-damaged", data.clone(), flipped(&parity, &[HEADER_LEN]), true),
        ("R3", "flipped-bit", flipped(&data, &[9_000]), parity.clone(), false),
        ("R3", "cut-short", data[..data.len() - 1].to_vec(), parity.clone(), false),
        ("R6", "other-digest", data.clone(), with_field(36, 0), false),
    ];
    let mut vectors = Vectors::default();
    for (rule, name, data, parity, valid) in cases {
        vectors.files.insert(format!("{name}.bin"), data);
        vectors.files.insert(format!("{name}.bin.parity"), parity);
        vectors.add(rule, format!("{name}.bin"), [Step::Verify { valid }]);
    }
    Ok(vectors)
}
