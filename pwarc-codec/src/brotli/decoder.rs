//! The decoder of the `brotli` crate, with its window kept from one stream to the next.

use std::sync::{Arc, Mutex, PoisonError};

use brotli::enc::StandardAlloc;
use brotli::{Allocator, BrotliDecompressStream, BrotliResult, BrotliState, SliceWrapper, SliceWrapperMut};

use crate::{Decoder, Error, Result, Step};

/// Only the window is ever this large.
const WORTH_KEEPING: usize = 32 << 10;

type State = BrotliState<WindowPool, StandardAlloc, StandardAlloc>;

#[derive(Default)]
pub(super) struct BrotliDecoder {
    state: Option<Box<State>>,
    pool: WindowPool,
}

impl Decoder for BrotliDecoder {
    fn reset(&mut self, size: u64) -> Result<()> {
        self.state = None;
        // "Strict" refuses the large-window extension, which caps the window at 16 MiB.
        let mut state = State::new_strict(self.pool.clone(), StandardAlloc::default(), StandardAlloc::default());
        // Saves growing the window step by step. The stream's own window caps it.
        state.set_initial_ring_buffer_size(size.try_into().unwrap_or(u32::MAX));
        self.state = Some(Box::new(state));
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let state = self.state.as_mut().ok_or_else(|| Error::corrupt("the decoder was not reset"))?;
        let (mut consumed, mut produced) = (0, 0);
        let (mut available, mut room) = (input.len().min(1 << 30), output.len());
        match BrotliDecompressStream(
            &mut available,
            &mut consumed,
            input,
            &mut room,
            &mut produced,
            output,
            &mut 0,
            state,
        ) {
            BrotliResult::ResultFailure => {
                Err(Error::corrupt(format!("invalid brotli stream ({:?})", state.error_code)))
            }
            result => Ok(Step { consumed, produced, ended: matches!(result, BrotliResult::ResultSuccess) }),
        }
    }
}

/// Hands the last window back to the next stream: fresh pages would cost more than decoding into them.
#[derive(Clone, Default)]
struct WindowPool(Arc<Mutex<Vec<u8>>>);

/// The first `len` bytes of a buffer that may be longer.
#[derive(Default)]
struct Cell {
    bytes: Vec<u8>,
    len: usize,
}

impl SliceWrapper<u8> for Cell {
    fn slice(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl SliceWrapperMut<u8> for Cell {
    fn slice_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl Allocator<u8> for WindowPool {
    type AllocatedMemory = Cell;

    fn alloc_cell(&mut self, len: usize) -> Cell {
        let mut spare = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = (WORTH_KEEPING..=spare.len()).contains(&len);
        Cell { bytes: if fits { std::mem::take(&mut spare) } else { vec![0; len] }, len }
    }

    fn free_cell(&mut self, cell: Cell) {
        let mut spare = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if cell.bytes.len() > spare.len() {
            *spare = cell.bytes;
        }
    }
}
