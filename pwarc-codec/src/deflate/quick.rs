//! Level 5 for inputs of middling size. On text it is quicker than flate2 at the same ratio, and the libraries that are
//! quicker still need a C compiler or a copyleft licence. flate2 stays the only decoder, so it checks these streams.

use std::io::{BufRead, Write};
use std::ops::RangeInclusive;

use super::block::{Block, Stream};
use super::repeats::{Finder, PADDING};
use crate::Result;
use crate::input::SPLIT_ABOVE;

pub const LEVEL: i32 = 5;
/// Below these sizes flate2's fixed codes save space.
pub const SIZES: RangeInclusive<u64> = 4 << 10..=SPLIT_ABOVE;
/// About how many bytes share one pair of codes.
const BLOCK: usize = 64 << 10;

pub struct Quick {
    finder: Finder,
    text: Vec<u8>,
}

impl Quick {
    pub fn new() -> Self {
        Self { finder: Finder::new(), text: Vec::new() }
    }

    pub fn encode(&mut self, input: &mut dyn BufRead, size: usize, output: &mut dyn Write) -> Result<()> {
        self.text.reserve_exact((size + PADDING).saturating_sub(self.text.len()));
        self.text.resize(self.text.len().max(size + PADDING), 0);
        input.read_exact(&mut self.text[..size])?;
        self.text[size..][..PADDING].fill(0);
        self.finder.reset();
        Ok(output.write_all(compress(&mut self.finder, &self.text[..size + PADDING]).bytes())?)
    }
}

fn compress(finder: &mut Finder, padded: &[u8]) -> Stream {
    let text = &padded[..padded.len() - PADDING];
    let (mut block, mut stream) = (Block::new(), Stream::default());
    let (last, mut at) = (text.len().saturating_sub(8), 0);
    loop {
        let (start, until) = (at, last.min(at + BLOCK));
        while at < until {
            let (place, repeat) = finder.next(padded, at, until);
            block.add(&text[at..place], repeat);
            at = place + repeat.map_or(0, |repeat| repeat.len);
        }
        if at >= last {
            block.add(&text[at..], None);
            block.write(&text[start..], true, &mut stream);
            return stream;
        }
        block.write(&text[start..at], false, &mut stream);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pwarc_testkit::{Rng, seeded};

    use super::*;
    use crate::{Codec, Control, Deflate, Encoder, encode_checked};

    /// Runs, noise of any number of letters, and copies of every length from near and far.
    fn text(rng: &mut Rng) -> Vec<u8> {
        let (size, letters, mut text) = (4096 + rng.skewed(300_000), 1 + rng.skewed(256), vec![0]);
        while text.len() < size {
            let (len, distance) = (1 + rng.skewed(700), 1 + rng.skewed(text.len().min(70_000)));
            let is_noise = rng.one_in(3);
            for _ in 0..len {
                text.push(if is_noise { rng.skewed(letters) as u8 } else { text[text.len() - distance] });
            }
        }
        text
    }

    fn checked(deflater: &mut Box<dyn Encoder>, text: &[u8]) -> Vec<u8> {
        encode_checked(&mut **deflater, &mut *Deflate.decoder().unwrap(), text, &Control::new()).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_text_inflates_again_and_no_earlier_one_changes_its_stream(seed: u64) {
            let (mut rng, mut deflater) = (Rng::new(seed), Deflate.encoder(LEVEL).unwrap());
            let (one, other) = (text(&mut rng), text(&mut rng));
            let first = checked(&mut deflater, &one);
            checked(&mut deflater, &other);
            prop_assert!(checked(&mut deflater, &one) == first);
        }
    }

    #[test]
    fn runs_noise_and_sizes_around_a_block_inflate_again() {
        let mut deflater = Deflate.encoder(LEVEL).unwrap();
        for size in (BLOCK - 2..BLOCK + 12).chain(4095..4098).chain([3 * BLOCK]) {
            assert!(checked(&mut deflater, &vec![0; size]).len() < size / 50);
            assert!(checked(&mut deflater, &Rng::new(1).bytes(size)).len() < size + size / 50);
        }
    }
}
