//! One stream from pieces that are compressed side by side, for formats whose pieces can simply be joined.

use std::io::{BufRead, Write};

use pwarc_core::{Control, Pipeline, Span};

use crate::Result;

/// Cuts `size` bytes of `input` into pieces of `piece_len`, and writes what `encode` makes of each, in order.
/// `encode` also gets up to `history_len` bytes from before its piece: none for the first.
pub(crate) fn encode_pieces<S>(
    input: &mut dyn BufRead,
    size: u64,
    (history_len, piece_len): (usize, u64),
    output: &mut dyn Write,
    control: &Control,
    init: impl Fn() -> S + Sync,
    encode: impl Fn(&mut S, &[u8], &[u8]) -> Result<Vec<u8>> + Sync,
) -> Result<()> {
    let mut history = Vec::new();
    let pieces = Span::first(size).chunks(piece_len).map(|span| {
        let mut piece = vec![0; span.len() as usize];
        input.read_exact(&mut piece)?;
        let tail = piece[piece.len().saturating_sub(history_len)..].to_vec();
        Ok((std::mem::replace(&mut history, tail), piece))
    });
    Pipeline::new(control).budget_per_thread(2 * piece_len).run(
        pieces,
        |(_, piece)| piece.len() as u64,
        init,
        |state, (history, piece)| encode(state, &history, &piece),
        |encoded| Ok(output.write_all(&encoded)?),
    )
}
