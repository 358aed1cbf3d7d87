//! The decoder of the `brotli` crate, with its window kept from one stream to the next.

use std::sync::{Arc, Mutex, PoisonError};

use brotli::enc::StandardAlloc;
use brotli::{Allocator, BrotliDecompressStream, BrotliResult, BrotliState, SliceWrapper, SliceWrapperMut};

use crate::{Decoder, Error, Result, Step};

/// Of all the decoder's byte buffers, only the window is ever this large.
const SMALLEST_WINDOW: usize = 32 << 10;

type State = BrotliState<WindowPool, StandardAlloc, StandardAlloc>;

#[derive(Default)]
pub(super) struct BrotliDecoder {
    state: Option<Box<State>>,
    pool: WindowPool,
}

impl Decoder for BrotliDecoder {
    fn reset(&mut self, size: u64) -> Result<()> {
        // Dropping the old state first returns its window to the pool.
        self.state = None;
        // A strict decoder refuses the large-window extension, so no window is over 16 MiB.
        let mut state = State::new_strict(self.pool.clone(), StandardAlloc::default(), StandardAlloc::default());
        // This saves growing the window step by step. The decoder takes no more than the stream's header allows.
        state.set_initial_ring_buffer_size(size.try_into().unwrap_or(u32::MAX));
        self.state = Some(Box::new(state));
        Ok(())
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step> {
        let state = self.state.as_mut().ok_or_else(|| Error::corrupt("the decoder was not reset"))?;
        let mut consumed = 0;
        let mut produced = 0;
        // The decoder counts its input in 32 bits.
        let mut available = input.len().min(1 << 30);
        let mut room = output.len();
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

/// An allocator that gives the last stream's window to the next stream. Touching fresh pages of memory would take longer
/// than decoding into them.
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
        let fits = (SMALLEST_WINDOW..=spare.len()).contains(&len);
        let bytes = if fits { std::mem::take(&mut *spare) } else { vec![0; len] };
        Cell { bytes, len }
    }

    fn free_cell(&mut self, cell: Cell) {
        let mut spare = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if cell.bytes.len() > spare.len() {
            *spare = cell.bytes;
        }
    }
}
