//! Pictures of noise.

use crate::Rng;

/// A valid grey PNG of about `len` bytes, as incompressible as a real picture.
pub fn png(rng: &mut Rng, len: usize) -> Vec<u8> {
    let side = len.isqrt().clamp(1, 60_000);
    // The zlib stream has one uncompressed block for each row, and ends with the two sums of Adler-32.
    let mut zlib = vec![0x78, 1];
    let mut sum = 1_u64;
    let mut sum_of_sums = 0;
    for row in 1..=side {
        let mut pixels = rng.bytes(side + 1);
        // The first byte of a row names its filter, and 0 is none.
        pixels[0] = 0;
        zlib.push(u8::from(row == side));
        zlib.extend([pixels.len() as u16, !(pixels.len() as u16)].map(u16::to_le_bytes).as_flattened());
        for &pixel in &pixels {
            sum += u64::from(pixel);
            sum_of_sums += sum;
        }
        sum %= 65_521;
        sum_of_sums %= 65_521;
        zlib.extend(pixels);
    }
    zlib.extend(((sum_of_sums << 16 | sum) as u32).to_be_bytes());

    let header = [&(side as u32).to_be_bytes()[..], &(side as u32).to_be_bytes(), &[8, 0, 0, 0, 0]].concat();
    let mut out = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, body) in [(b"IHDR", header), (b"IDAT", zlib), (b"IEND", Vec::new())] {
        out.extend((body.len() as u32).to_be_bytes());
        let start = out.len();
        out.extend(kind);
        out.extend(body);
        out.extend(crc32(&out[start..]).to_be_bytes());
    }
    out
}

fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| crc >> 1 ^ ((crc & 1) * 0xEDB8_8320);
    let table: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, shift));
    !bytes.iter().fold(!0, |crc, &byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)])
}
