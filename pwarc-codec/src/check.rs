//! The properties that every codec must have, as one call.

use std::io::{BufReader, Read};

use pwarc_core::Control;

use crate::{Codec, DecodeReader, Decoder, Encoder, Error, Result, decode_to_vec};

const SMALL_SIZES: &[usize] = &[0, 1, 2, 3, 61, 700, 5_000];
/// These take longer, so they are tried only at the default level.
const LARGE_SIZES: &[usize] = &[70_000, 9 << 20];

/// Tests `codec` on seeded inputs from nothing to 9 MiB. Call it from a test of your own codec.
///
/// It checks the round trip at the lowest, default and highest level; that the stream depends on neither chunking,
/// threads nor earlier use; that short input, a wrong size, a cut stream and trailing bytes are refused; and that
/// flipped bytes cause no panic and spoil no later stream.
///
/// # Errors
/// The first property that does not hold, with the level and the input's size.
pub fn check_codec(codec: &dyn Codec) -> Result<()> {
    let levels = codec.levels();
    let mut decoder = codec.decoder()?;
    let all_sizes = [SMALL_SIZES, LARGE_SIZES].concat();
    for (level, sizes) in [(levels.min, SMALL_SIZES), (levels.max, SMALL_SIZES), (levels.default, &all_sizes)] {
        let mut used_encoder = codec.encoder(level)?;
        for &size in sizes {
            let mut fresh_encoder = codec.encoder(level)?;
            check_input(&mut *used_encoder, &mut *fresh_encoder, &mut *decoder, &sample(size)).map_err(|error| {
                Error::new(error.kind(), format!("codec {} at level {level}, on {size} bytes: {error}", codec.name()))
            })?;
        }
    }
    Ok(())
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::encoder(fault)) }
}

fn check_input(used: &mut dyn Encoder, fresh: &mut dyn Encoder, decoder: &mut dyn Decoder, bytes: &[u8]) -> Result<()> {
    let size = bytes.len() as u64;
    let is_small = SMALL_SIZES.contains(&bytes.len());
    let chunk_len = if is_small { 1 } else { 4_099 };
    let one_thread = Control::new().with_threads(1);
    let three_threads = Control::new().with_threads(3);

    let short_input = used.encode(&mut &*bytes, size + 1, &mut Vec::new(), &one_thread);
    require(short_input.is_err(), "input that ends early is accepted")?;
    let mut block = Vec::new();
    fresh.encode(&mut &*bytes, size, &mut block, &one_thread)?;
    let mut second_block = Vec::new();
    used.encode(&mut BufReader::with_capacity(chunk_len, bytes), size, &mut second_block, &three_threads)?;
    require(block == second_block, "the stream depends on chunking, threads or earlier use")?;

    if is_small {
        check_refusals(decoder, &block, size)?;
    }

    require(decode_to_vec(decoder, &block[..], size)? == bytes, "the round trip changes the content")?;
    let mut reader = DecodeReader::new(decoder, BufReader::with_capacity(chunk_len, &block[..]), size)?;
    let mut buffer = vec![0; chunk_len];
    for expected in bytes.chunks(chunk_len) {
        reader.read_exact(&mut buffer[..expected.len()])?;
        require(buffer.starts_with(expected), "decoding in small steps changes the content")?;
    }
    require(reader.read(&mut buffer)? == 0, "decoding in small steps does not end")
}

/// Checks that `decoder` refuses wrong versions of `block`, which holds `size` bytes.
fn check_refusals(decoder: &mut dyn Decoder, block: &[u8], size: u64) -> Result<()> {
    let mut refuses = |block: &[u8], size| decode_to_vec(decoder, block, size).is_err();
    require(refuses(block, size + 1) && refuses(block, u64::MAX), "too large a size is accepted")?;
    require(size == 0 || refuses(block, size - 1), "too small a size is accepted")?;
    require(refuses(&[block, &[0]].concat(), size), "a trailing byte is accepted")?;
    for index in (0..block.len()).step_by(1 + block.len() / 64) {
        require(refuses(&block[..index], size), "a cut stream is accepted")?;
        let mut damaged = block.to_vec();
        damaged[index] ^= 0x55;
        // Not every format notices a changed byte, so the answer does not matter. The decoder only has to survive.
        refuses(&damaged, size);
    }
    Ok(())
}

/// `size` bytes that mix lines of JSON, runs of one byte, noise, and repeats of earlier parts.
fn sample(size: usize) -> Vec<u8> {
    let mut state = size as u64;
    let mut random_below = move |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound.max(1)
    };
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        match random_below(5) {
            0 => bytes.extend(
                format!("{{\"id\":\"{:08x}\",\"text\":\"a\\n{}\"}}\n", random_below(1 << 30), random_below(99)).bytes(),
            ),
            1 => bytes.extend(std::iter::repeat_n(random_below(256) as u8, random_below(300))),
            2 => bytes.extend((0..random_below(40)).map(|_| random_below(256) as u8)),
            _ => {
                let start = random_below(bytes.len());
                bytes.extend_from_within(start..bytes.len().min(start + random_below(size / 100)));
            }
        }
    }
    bytes.truncate(size);
    bytes
}
