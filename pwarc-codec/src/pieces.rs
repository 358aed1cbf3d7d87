//! Parallel compression for formats in which separately compressed pieces can be joined into one stream.

use std::io::{BufRead, Write};

use pwarc_core::{Control, Pipeline, Span};

use crate::Result;

/// How an input is cut into pieces.
pub(crate) struct Pieces {
    /// The length of every piece but the last.
    pub len: u64,
    /// How many of the bytes before a piece come with it.
    pub history_len: usize,
}

pub(crate) struct Piece {
    /// The end of the previous piece. It is empty for the first.
    pub history: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl Pieces {
    /// Cuts `size` bytes of `input` into pieces, and writes what `compress` makes of each, in order.
    /// One call of `compress` may need `memory_per_piece` bytes.
    pub fn encode(
        &self,
        input: &mut dyn BufRead,
        size: u64,
        output: &mut dyn Write,
        control: &Control,
        memory_per_piece: u64,
        compress: impl Fn(&Piece) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        let mut history = Vec::new();
        let pieces = Span::first(size).chunks(self.len).map(|span| {
            let mut bytes = vec![0; span.len() as usize];
            input.read_exact(&mut bytes)?;
            let tail = bytes[bytes.len().saturating_sub(self.history_len)..].to_vec();
            Ok(Piece { history: std::mem::replace(&mut history, tail), bytes })
        });
        Pipeline::new(control)
            .memory_per_worker(memory_per_piece)
            .budget_per_thread(2 * self.len)
            .try_jobs(pieces)
            .weight(|piece| piece.bytes.len() as u64)
            .run(|piece| compress(&piece), |stream| Ok(output.write_all(&stream)?))
    }
}
