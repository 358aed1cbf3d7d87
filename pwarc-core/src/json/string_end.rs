//! Finding the end of a JSON string, which is where most of the time of a parse goes.

/// The bytes judged at once, in a loop that compilers turn into vector instructions.
const BLOCK: usize = 32;

/// For the bytes after an opening quote: the length up to the closing one, and whether there is an escape before it.
/// `None` if the string is not valid.
#[inline]
pub(super) fn string_end(bytes: &[u8]) -> Option<(usize, bool)> {
    let mut at = 0;
    let mut escaped = false;
    loop {
        // Token by token, which is all that a short string needs, and gets past a block that is not plain.
        let until = at + BLOCK;
        while at < until {
            let plain = plain_prefix(&bytes[at..]);
            at += plain;
            match bytes.get(at..)? {
                _ if plain == 8 => {}
                [b'"', ..] => return Some((at, escaped)),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (at, escaped) = (at + 2, true),
                [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                    (at, escaped) = (at + 6, true);
                }
                _ => return None,
            }
        }
        let start = at;
        while let Some(block) = bytes[at..].first_chunk()
            && (at > start || block[0] != b'"')
            && let Some(escapes) = plain_block(block)
        {
            (at, escaped) = (at + BLOCK, escaped | escapes);
        }
        // In a plain block every backslash starts an escape, and the last may have its letter just outside.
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
    // A byte borrows exactly if it is below the bound. A borrow can spoil only the bytes after the first that did.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    ((below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7)).trailing_zeros() as usize / 8
}

/// Whether the block has escapes; `None` unless it holds only text and the four commonest escapes, and is not followed
/// by the closing quote.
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
