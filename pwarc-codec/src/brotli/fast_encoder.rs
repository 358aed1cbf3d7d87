//! The encoder of the `mbrotli` crate.

use std::io::{BufRead, Write};

use mbrotli::compressor::parallel::{ParallelCompressor, ParallelConfig, SegmentSize, TaskCount};
use mbrotli::{Compressor, EncoderConfig, Quality, Window};
use pwarc_core::Control;

use super::settings::{PIECE_LEN, SPLIT_ABOVE, encoder_memory, quality, window_bits};
use crate::input::{copy_exact, with_whole};
use crate::{Encoder, Error, Result};

pub(super) struct FastEncoder {
    level: u8,
    compressor: Compressor,
    /// The last stream, kept for its memory.
    stream: Vec<u8>,
}

fn config(level: u8, size: u64) -> Result<EncoderConfig> {
    Ok(EncoderConfig::default()
        .with_quality(Quality::try_from(quality(level, size)).map_err(Error::encoder)?)
        .with_window(Window::standard(window_bits(size)).map_err(Error::encoder)?))
}

impl FastEncoder {
    pub(super) fn new(level: u8) -> Result<Self> {
        let compressor = Compressor::new(config(level, 0)?).map_err(Error::encoder)?;
        Ok(Self { level, compressor, stream: Vec::new() })
    }

    fn encode_in_pieces(
        &self,
        input: &mut dyn BufRead,
        size: u64,
        output: &mut dyn Write,
        threads: usize,
    ) -> Result<()> {
        let threads = threads.min(size.div_ceil(PIECE_LEN) as usize);
        // One piece more than there are threads is in flight, so that no thread waits while the next is read.
        let in_flight = TaskCount::try_from(threads + 1).map_err(Error::encoder)?;
        let pieces = ParallelConfig::from(SegmentSize::try_from(PIECE_LEN as usize).map_err(Error::encoder)?);
        let mut compressor = ParallelCompressor::new(*self.compressor.config(), pieces).map_err(Error::encoder)?;
        std::thread::scope(|scope| {
            let (mut writer, queue) = compressor.writer(output, in_flight).map_err(Error::encoder)?;
            for queue in std::iter::repeat_n(queue, threads) {
                scope.spawn(move || queue.into_iter().for_each(|task| task.run()));
            }
            copy_exact(input, size, &mut writer)?;
            Ok(writer.try_finish()?)
        })
    }
}

impl Encoder for FastEncoder {
    fn encode(&mut self, input: &mut dyn BufRead, size: u64, output: &mut dyn Write, control: &Control) -> Result<()> {
        let config = config(self.level, size)?;
        if *self.compressor.config() != config {
            self.compressor.reconfigure(config).map_err(Error::encoder)?;
        }
        if size > SPLIT_ABOVE {
            let threads = control.workers(encoder_memory(self.level, PIECE_LEN) + 2 * PIECE_LEN);
            return self.encode_in_pieces(input, size, output, threads);
        }
        self.stream.clear();
        with_whole(input, size, |whole| {
            self.compressor.compress_into(whole, &mut self.stream).map_err(Error::encoder)
        })?;
        Ok(output.write_all(&self.stream)?)
    }
}
