//! Decoding a block with [repeats](crate::repeats).

use std::collections::BTreeMap;
use std::io::Read;

use pwarc_codec::{DecodeReader, Decoder};
use pwarc_core::{ReadAt, Span};

use super::fetch::StoredBytes;
use crate::repeats::{self, Repeat, damaged};
use crate::{Package, Result};

/// A block that has been read up to its literals.
struct Literals<S> {
    repeats: Vec<Repeat>,
    len: u64,
    reader: DecodeReader<Box<dyn Decoder>, StoredBytes<S>>,
}

/// A range of some block's literals, and where it goes in the content that is being put together.
struct Piece {
    source: Span,
    target: usize,
}

impl<S: ReadAt> Package<S> {
    /// The whole content of block `number`, which has repeats. Each block that they refer to is decoded once.
    pub(super) fn expand(&self, number: usize) -> Result<Vec<u8>> {
        let block = &self.manifest.blocks[number];
        let mut own = self.literals(number)?;
        let mut pieces_by_block = BTreeMap::<usize, Vec<Piece>>::new();
        let mut content = vec![0; block.content.len() as usize];
        let mut position = 0;
        for repeat in &own.repeats {
            own.reader.read_exact(&mut content[position..repeat.start as usize])?;
            position = repeat.end() as usize;
            if repeat.blocks_back > block.reach {
                return Err(outside());
            }
            let piece = Piece { source: repeat.source, target: repeat.start as usize };
            pieces_by_block.entry(number - repeat.blocks_back).or_default().push(piece);
        }
        own.reader.read_exact(&mut content[position..])?;
        // A stream of no literals has not been looked at yet, and must be valid all the same.
        own.reader.read_to_end(&mut Vec::new())?;
        drop(own);

        for (source_block, pieces) in pieces_by_block {
            self.options.control.check()?;
            copy_pieces(self.literals(source_block)?, pieces, &mut content)?;
        }
        Ok(content)
    }

    /// Starts on the literals of block `number`. All bytes of a block without repeats are literals.
    fn literals(&self, number: usize) -> Result<Literals<S>> {
        let block = &self.manifest.blocks[number];
        let decoder = self.options.registry.get(repeats::plain_codec(&block.codec))?.decoder()?;
        let mut input = self.fetcher.block(block.stored);
        let repeats = if self.manifest.has_repeats(block) {
            repeats::read_table(&mut input, block.stored.len(), block.content.len())?
        } else {
            Vec::new()
        };
        let len = block.content.len() - repeats.iter().map(|repeat| repeat.source.len()).sum::<u64>();
        Ok(Literals { repeats, len, reader: DecodeReader::new(decoder, input, len)? })
    }
}

/// Copies `pieces` from `literals` to `content`, in one pass over the literals.
fn copy_pieces(mut literals: Literals<impl ReadAt>, mut pieces: Vec<Piece>, content: &mut [u8]) -> Result<()> {
    pieces.sort_unstable_by_key(|piece| piece.source.start());
    // The piece that reaches furthest so far. If the next one overlaps it, the common bytes are copied from its target.
    let mut furthest = Piece { source: Span::first(0), target: 0 };
    for piece in pieces {
        let source = piece.source.within(Span::first(literals.len)).map_err(|_| outside())?;
        let position = furthest.source.end();
        let overlap = position.saturating_sub(source.start()).min(source.len()) as usize;
        if overlap > 0 {
            let start = furthest.target + (source.start() - furthest.source.start()) as usize;
            content.copy_within(start..start + overlap, piece.target);
        }
        if source.end() > position {
            literals.reader.skip(source.start().saturating_sub(position))?;
            literals.reader.read_exact(&mut content[piece.target..][overlap..source.len() as usize])?;
            furthest = piece;
        }
    }
    Ok(())
}

fn outside() -> crate::Error {
    damaged("a repeat refers to bytes outside its entry")
}
