//! Parity files.

use pwarc_core::{Crc32, Digest};
use pwarc_io::parity::{self, Parity, Soundness, Verdict};

use crate::{SEPARATOR, control, split};

/// The input is a parity file and the file that it protects. A repair gives the recorded content or an error.
pub fn repair(input: &[u8]) {
    let [parity, data] = split(input);
    let mut parity = parity.to_vec();
    if let Some((fields, checksum)) = parity.get_mut(..72).map(|header| header.split_at_mut(68)) {
        checksum.copy_from_slice(&Crc32::of(fields).to_le_bytes());
    }
    let Ok(parity) = Parity::new(parity) else { return };
    for soundness in [Soundness::Sound, Soundness::Damaged] {
        let report = parity.check(data, || Ok(soundness), &control()).unwrap();
        assert_eq!(report.verdict == Verdict::Intact, is_protected(&parity, data));
        if let Ok(repaired) = parity.repair(data, || Ok(soundness), &control()) {
            assert!(is_protected(&parity, &repaired));
        }
    }
}

fn is_protected(parity: &Parity<Vec<u8>>, bytes: &[u8]) -> bool {
    bytes.len() as u64 == parity.file_len() && Digest::of(bytes) == parity.file_digest()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |len: usize| {
        let data = pwarc_testkit::Rng::new(1).bytes(len);
        [&parity::to_vec(&data, 5, &control()).unwrap(), SEPARATOR, &data[..len - len / 10]].concat()
    };
    [0, 9, 512, 1500].map(seed).into()
}
