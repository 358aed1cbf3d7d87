//! Finding the end of a JSON string, which is where most of the time of a parse goes.

/// How many bytes [`plain_block`] checks at once, in a loop that compilers turn into vector instructions.
const BLOCK: usize = 32;

/// Given the bytes after an opening quote, returns the length up to the closing quote and whether the string has any
/// escape. Returns `None` if the string is not valid.
#[inline]
pub(super) fn string_end(bytes: &[u8]) -> Option<(usize, bool)> {
    let mut at = 0;
    let mut escaped = false;
    loop {
        // Go through one block escape by escape. This finishes a short string, and gets past a block that is not plain.
        let until = at + BLOCK;
        while at < until {
            let plain = plain_prefix(&bytes[at..]);
            at += plain;
            match bytes.get(at..)? {
                _ if plain == 8 => {}
                [b'"', ..] => return Some((at, escaped)),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                    at += 2;
                    escaped = true;
                }
                [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                    at += 6;
                    escaped = true;
                }
                _ => return None,
            }
        }
        // Then skip whole blocks for as long as they are plain.
        let start = at;
        while let Some(block) = bytes[at..].first_chunk()
            && (at > start || block[0] != b'"')
            && let Some(escapes) = plain_block(block)
        {
            at += BLOCK;
            escaped |= escapes;
        }
        // If the last block ended with a backslash, skip the letter of that escape too.
        at += usize::from(at > start && bytes[at - 1] == b'\\');
    }
}

/// How many of the first eight bytes come before a quote, a backslash, a control character or the end.
#[inline]
fn plain_prefix(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let Some(word) = bytes.first_chunk().copied().map(u64::from_le_bytes) else {
        return bytes.iter().take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\').count();
    };
    // This tests all eight bytes at once. Subtracting `bound` from a smaller byte borrows, and so sets its top bit. The
    // borrow may also mark later bytes wrongly, which is harmless because only the first marked byte is used.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    ((below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7)).trailing_zeros() as usize / 8
}

/// If the block is plain, returns whether it has escapes. A plain block holds only text and the escapes `\"`, `\n`,
/// `\t` and `\r`, and is not followed by the closing quote.
#[inline]
fn plain_block(block: &[u8; BLOCK + 1]) -> Option<bool> {
    let mut stop = false;
    let mut escapes = false;
    for (&byte, &next) in block[..BLOCK].iter().zip(&block[1..]) {
        let backslash = byte == b'\\';
        let quote = next == b'"';
        let common = quote | (next == b'n') | (next == b't') | (next == b'r');
        stop |= (byte < 0x20) | (backslash & !common) | (quote & !backslash);
        escapes |= backslash;
    }
    (!stop).then_some(escapes)
}
