//! The traits that a codec implements.

use std::io::{BufRead, Write};

use pwarc_core::Control;

use crate::{Error, ErrorKind, Result};

/// A named way to compress. It makes the encoders and decoders that do the work.
pub trait Codec: Send + Sync {
    /// The name that archives record, such as `brotli`.
    fn name(&self) -> &str;

    /// The levels that [`encoder`](Self::encoder) takes.
    fn levels(&self) -> Levels;

    /// An encoder that compresses at `level`.
    ///
    /// # Errors
    /// If there is no such level.
    fn encoder(&self, level: i32) -> Result<Box<dyn Encoder>>;

    /// A decoder for streams of any level.
    ///
    /// # Errors
    /// If its memory cannot be allocated.
    fn decoder(&self) -> Result<Box<dyn Decoder>>;

    /// About the most memory that one encoder needs at `level` on one thread, for an input of `size` bytes. Callers
    /// use it to decide how many fit into their memory budget. The default suits a codec with a small window.
    fn encoder_memory(&self, _level: i32, size: u64) -> u64 {
        (1 << 20) + 2 * size.min(8 << 20)
    }

    /// About the most memory that one decoder needs for `size` bytes of content, not counting the stream itself.
    fn decoder_memory(&self, _size: u64) -> u64 {
        1 << 20
    }

    /// How its streams can be found in a damaged archive that has lost the record of where they are.
    fn recognition(&self) -> Recognition {
        Recognition::Never
    }
}

/// How the streams of a codec can be told from other bytes. All but [`Never`](Self::Never) need a stream that marks
/// its own end.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Recognition {
    /// They cannot, so nobody looks for them.
    Never,
    /// Every stream starts with these bytes, so it can be found anywhere.
    Signature(&'static [u8]),
    /// The decoder refuses other bytes, as it does with a checksum. A stream is found where the previous one ends.
    Checksum,
    /// The decoder accepts other bytes now and then, so this codec is tried after all others.
    Trial {
        /// Whether streams usually start with this byte. A search through damaged bytes tries only such places.
        is_usual_first_byte: fn(u8) -> bool,
    },
}

/// A codec's range of effort. Higher is smaller and slower.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Levels {
    /// The lowest level.
    pub min: i32,
    /// The highest level.
    pub max: i32,
    /// The level to use when the user names none.
    pub default: i32,
}

impl Levels {
    /// The levels of a codec that has only one.
    pub const NONE: Self = Self { min: 0, max: 0, default: 0 };

    /// Gives `level` back if it is in the range.
    ///
    /// # Errors
    /// If it is not.
    pub fn check(self, level: i32) -> Result<i32> {
        if (self.min..=self.max).contains(&level) {
            return Ok(level);
        }
        Err(Error::new(ErrorKind::Level, format!("level {level} is not in the range {} to {}", self.min, self.max)))
    }
}

/// Compresses one input after another, keeping its memory between them.
pub trait Encoder: Send {
    /// Writes the `size` bytes of `input` to `output` as one whole stream.
    ///
    /// The stream must mark its own end, unless `size` alone tells a decoder where that is. It must not depend on how
    /// `input` is chunked, on earlier calls (failed ones too), or on the threads and memory that `control` allows.
    ///
    /// # Errors
    /// If `input` ends early, reading or writing fails, or the work is cancelled.
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()>;
}

/// Decompresses one stream after another, keeping its memory between them.
///
/// Use it through [`DecodeReader`](crate::DecodeReader), which checks the size and the end of the stream.
pub trait Decoder: Send {
    /// Gets ready for a new stream that is declared to hold `size` bytes, even if the last one failed or was left
    /// unfinished. The size may be false: use it as an upper bound, and never allocate that much in advance.
    ///
    /// # Errors
    /// If its memory cannot be allocated.
    fn reset(&mut self, size: u64) -> Result<()>;

    /// Says that nobody will look at the next `len` bytes of output. A decoder still counts them as produced, but may
    /// save itself the work of writing them.
    fn ignore_next(&mut self, _len: u64) {}

    /// Takes some of `input`, which may be empty, and fills some of `output`, which is not.
    ///
    /// It must make progress whenever it can, and take no byte past the end of the stream.
    ///
    /// # Errors
    /// If the stream is not valid. The next call is then [`reset`](Self::reset).
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step>;
}

/// What one [`Decoder::step`] did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Step {
    /// Bytes taken from the input.
    pub consumed: usize,
    /// Bytes put in the output.
    pub produced: usize,
    /// The stream is over, and all its bytes have been produced.
    pub ended: bool,
}
