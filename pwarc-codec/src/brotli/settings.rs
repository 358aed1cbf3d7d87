//! The choices that both brotli encoders make in the same way.

/// A large input is compressed in pieces of this size. Smaller pieces would make the stream several percent larger.
pub(super) const PIECE_LEN: u64 = 8 << 20;

/// An input up to this size is compressed in one call.
pub(super) const SPLIT_ABOVE: u64 = 2 * PIECE_LEN;

/// The window, as a power of two. It is 4 MiB, as in pi-web, if that holds the whole input. A larger input gets 8 MiB,
/// which makes up for what is lost by compressing it in pieces.
pub(super) fn window_bits(size: u64) -> u8 {
    if size <= 4 << 20 { 22 } else { 23 }
}

/// Brotli's quality setting for one of our levels. They are the same, except that level 5 uses quality 6 below 1 MiB:
/// quality 5 makes streams up to 2% larger, and saves little time on a small input.
pub(super) fn quality(level: u8, size: u64) -> u8 {
    if level == 5 && size < 1 << 20 { 6 } else { level }
}

/// About the most memory that an encoder needs on one thread: its hash tables, and buffers that follow the input's size.
pub(super) fn encoder_memory(level: u8, size: u64) -> u64 {
    let held = size.min(SPLIT_ABOVE);
    match level {
        ..=6 => (4 << 20) + 6 * held,
        7..=9 => (40 << 20) + 6 * held,
        _ => (8 << 20) + 24 * held,
    }
}
