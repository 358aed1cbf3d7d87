//! Protecting, checking and repairing.

use std::path::Path;
use std::{fs, io};

use proptest::prelude::*;
use pwarc_io::parity::{self, Parity, Report, Soundness, Verdict};
use pwarc_io::{Control, ErrorKind, ReadAt};
use pwarc_testkit::Rng;
use pwarc_testkit::faults::every_distinct_fault;

fn noise(len: usize) -> Vec<u8> {
    Rng::new(len as u64).bytes(len)
}

fn parity_of(data: &[u8], percent: u32) -> Vec<u8> {
    parity::to_vec(data, percent, &Control::new()).unwrap()
}

fn check(parity: &[u8], data: &[u8], soundness: Soundness) -> Report {
    Parity::new(parity).unwrap().check(data, || Ok(soundness), &Control::new()).unwrap()
}

fn repair(parity: &[u8], data: &[u8], soundness: Soundness) -> pwarc_io::Result<Vec<u8>> {
    Parity::new(parity)?.repair(data, || Ok(soundness), &Control::new())
}

fn flipped(data: &[u8], positions: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let mut data = data.to_vec();
    positions.into_iter().for_each(|position| data[position] ^= 1);
    data
}

#[test]
fn scattered_sectors_are_repaired_up_to_the_last_spare() {
    let data = noise(2_000_000);
    let parity = parity_of(&data, 2);
    let sectors = |count: usize| flipped(&data, (0..count).map(|number| number * 40 * 4096 + 7));
    assert_eq!(check(&parity, &data, Soundness::Sound).verdict, Verdict::Intact);
    assert!(repair(&parity, &sectors(10), Soundness::Damaged).unwrap() == data);

    let report = check(&parity, &sectors(12), Soundness::Damaged);
    assert_eq!(report.verdict, Verdict::Unrepairable);
    assert_eq!((report.damaged_shards, report.spare_shards, report.missing_shards), (12, 10, 2));
    assert!(report.to_string().contains("2 (8192 bytes) short"), "{report}");
}

#[test]
fn a_lost_head_a_lost_end_and_stray_bytes_are_repaired() {
    for len in [3_000, 300_000] {
        let data = noise(len);
        let parity = parity_of(&data, 5);
        let lost = len / 30;
        let zeroed_head = [&vec![0; lost], &data[lost..]].concat();
        let longer = [&data[..], b"stray"].concat();
        for damaged in [&zeroed_head[..], &data[lost..], &data[..len - lost], &data[..len - 1], &longer] {
            assert!(repair(&parity, damaged, Soundness::Damaged).unwrap() == data);
        }
    }
}

#[test]
fn a_file_of_several_groups_survives_one_long_gap() {
    let data = noise(1 << 20).repeat(61);
    let parity = parity_of(&data, 1);
    assert_eq!(parity[24..28], 2_u32.to_le_bytes(), "the number of groups");
    assert!(repair(&parity, &data[..data.len() - 600_000], Soundness::Damaged).unwrap() == data);
}

#[test]
fn stale_parity_never_brings_back_what_was_removed() {
    let kept = noise(50_000);
    let before = [&kept[..], b"the removed session", b"old footer"].concat();
    let after = [&kept[..], b"new footer"].concat();
    let parity = parity_of(&before, 5);
    assert_eq!(check(&parity, &after, Soundness::Sound).verdict, Verdict::Stale);
    assert_eq!(repair(&parity, &after, Soundness::Sound).unwrap_err().kind(), ErrorKind::Damaged);

    // The rewritten file is damaged later on, so that it fails its own checks too.
    for damaged in [&flipped(&after, [100])[..], &after[..after.len() - 3]] {
        assert_eq!(check(&parity, damaged, Soundness::Damaged).verdict, Verdict::Stale);
    }
    assert!(repair(&parity, &after, Soundness::Overruled).unwrap() == before);
}

#[test]
fn a_sound_file_of_the_same_length_is_repaired_only_for_a_few_bytes() {
    let data = noise(50_000);
    let parity = parity_of(&data, 5);
    assert_eq!(check(&parity, &flipped(&data, [49_900]), Soundness::Sound).verdict, Verdict::Repairable);
    assert_eq!(check(&parity, &flipped(&data, 49_900..49_964), Soundness::Sound).verdict, Verdict::Doubtful);
    assert_eq!(check(&parity, &flipped(&data, 0..50_000), Soundness::Sound).verdict, Verdict::Stale);
}

#[test]
fn what_was_appended_to_an_unknown_file_is_not_cut_off() {
    let parity = parity_of(b"first line\n", 5);
    assert_eq!(check(&parity, b"first line\nsecond line\n", Soundness::Unknown).verdict, Verdict::Stale);
}

#[test]
fn either_end_of_the_parity_is_enough() {
    let data = noise(300_000);
    let parity = parity_of(&data, 5);
    let damaged = flipped(&data, [5]);
    let without_head = [&[0; 4096][..], &parity[4096..]].concat();
    for parity in [&without_head[..], &parity[..parity.len() - 4096]] {
        assert!(check(parity, &data, Soundness::Sound).parity_damaged);
        assert!(repair(parity, &damaged, Soundness::Damaged).unwrap() == data);
    }
    let neither = flipped(&parity, [20, parity.len() - 20]);
    assert_eq!(Parity::new(neither).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn damage_that_keeps_a_crc_is_not_repaired_wrongly() {
    let data = noise(20_000);
    let parity = parity_of(&data, 5);
    let mut damaged = flipped(&data, [10_000]);
    // Adding the CRC's own polynomial to a shard leaves its CRC as it was.
    damaged.iter_mut().zip([0x41, 0x06, 0x71, 0xDB, 0x01]).for_each(|(byte, change)| *byte ^= change);
    assert_eq!(check(&parity, &damaged, Soundness::Damaged).damaged_shards, 1);
    assert_eq!(repair(&parity, &damaged, Soundness::Damaged).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn a_bad_sector_is_damage_but_a_time_out_is_not() {
    struct Failing(Vec<u8>, fn() -> io::Error);
    impl ReadAt for Failing {
        fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
            if offset < 8192 && offset + buffer.len() as u64 > 4096 {
                return Err(self.1());
            }
            self.0.read_at(buffer, offset)
        }

        fn size(&self) -> io::Result<u64> {
            self.0.size()
        }
    }
    let data = noise(100_000);
    let parity = Parity::new(parity_of(&data, 2)).unwrap();
    let repair = |error| parity.repair(&Failing(data.clone(), error), || Ok(Soundness::Unknown), &Control::new());
    const BAD_SECTOR: i32 = if cfg!(windows) { 23 } else { 5 };
    assert!(repair(|| io::Error::from_raw_os_error(BAD_SECTOR)).unwrap() == data);
    assert_eq!(repair(|| io::ErrorKind::TimedOut.into()).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn the_frozen_parity_still_repairs_and_is_still_what_we_write() {
    let data = include_bytes!("../fixtures/v1.bin");
    let parity = include_bytes!("../fixtures/v1.bin.parity");
    assert!(repair(parity, &flipped(data, (0..16).map(|shard| shard * 1024)), Soundness::Damaged).unwrap() == data);
    assert!(parity_of(data, 5) == parity);
}

#[test]
fn a_fault_during_repair_loses_nothing() {
    let data = noise(2_000);
    let damaged = flipped(&data, [700]);
    let parity = flipped(&parity_of(&data, 5), [3]);
    let repair =
        |folder: &Path, control: &Control| parity::repair(folder.join("a"), || Ok(Soundness::Damaged), control);
    every_distinct_fault(
        |folder| {
            fs::write(folder.join("a"), &damaged).unwrap();
            fs::write(folder.join("a.parity"), &parity).unwrap();
        },
        repair,
        |folder, outcome| {
            let now = fs::read(folder.join("a")).unwrap();
            assert!(now == data || (now == damaged && !outcome.succeeded));
            repair(folder, &Control::new()).unwrap();
            assert!(fs::read(folder.join("a")).unwrap() == data);
            assert!(fs::read(folder.join("a.parity")).unwrap() == parity_of(&data, 5));
        },
    );
}

#[test]
fn a_repaired_file_keeps_its_time_and_a_file_without_parity_has_no_report() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    let control = Control::new();
    fs::write(&path, noise(9_000)).unwrap();
    assert_eq!(parity::check(&path, || Ok(Soundness::Sound), &control).unwrap(), None);
    parity::protect(&path, 2, &control).unwrap();
    fs::write(&path, flipped(&noise(9_000), [1])).unwrap();
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    parity::repair(&path, || Ok(Soundness::Damaged), &control).unwrap();
    assert!(fs::read(&path).unwrap() == noise(9_000));
    assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), modified);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn a_repair_never_gives_wrong_bytes(len in 0..30_000_usize, seed: u64, hits in 0..40_usize) {
        let data = noise(len);
        let parity = parity_of(&data, 5);
        let mut rng = Rng::new(seed);
        let damaged_parity = flipped(&parity, (0..hits / 4).map(|_| rng.below(parity.len())));
        let damaged = flipped(&data, (0..hits.min(len)).map(|_| rng.below(len)));
        match repair(&damaged_parity, &damaged, Soundness::Damaged) {
            Ok(repaired) => prop_assert!(repaired == data),
            Err(error) => prop_assert!(hits >= 4 && error.kind() == ErrorKind::Damaged),
        }
    }
}
