//! Splits JSON Lines at each LF. The lines and their LFs add up to the file.

use std::io::{self, BufRead};

use memchr::{memchr, memchr2};
use pwarc_core::json::Json;

/// The longest line that [`Lines`] holds whole. Models refuse requests of half this size.
pub const MAX_LINE: usize = 64 << 20;
/// How much of a file is read at a time.
pub(crate) const BUFFER: usize = 256 << 10;
/// How much is kept of a longer line.
const KEPT_OF_LONG_LINE: usize = 64 << 10;

/// One line of a session file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Where it starts in the file.
    pub offset: u64,
    /// Its length without the LF.
    pub len: u64,
    /// Its bytes without the LF. A CR and a byte order mark stay. Only the start, if it [is cut](Self::is_cut).
    pub bytes: &'a [u8],
    /// Whether an LF ends it. Only the last line can lack one.
    pub terminated: bool,
}

impl<'a> Line<'a> {
    /// The line `bytes`, found at `offset` and ended by an LF.
    pub fn new(offset: u64, bytes: &'a [u8]) -> Self {
        Self { offset, len: bytes.len() as u64, bytes, terminated: true }
    }

    /// The first `bytes` of a line of `len` bytes.
    pub(crate) fn start_of(offset: u64, len: u64, bytes: &'a [u8]) -> Self {
        Self { offset, len, bytes, terminated: true }
    }

    /// How many bytes of a line of `len` bytes are held in memory.
    pub(crate) fn kept(len: u64) -> u64 {
        if len > MAX_LINE as u64 { KEPT_OF_LONG_LINE as u64 } else { len }
    }

    /// Whether it is longer than [`MAX_LINE`], so that [`bytes`](Self::bytes) holds only its start.
    pub fn is_cut(&self) -> bool {
        self.len > self.bytes.len() as u64
    }

    /// Whether it holds nothing but white space.
    pub fn is_blank(&self) -> bool {
        pwarc_core::json::strip_bom(self.bytes).trim_ascii().is_empty()
    }

    /// The JSON object on this line, parsed `depth` levels deep, or `None` if it holds none, as a torn line does.
    /// Invalid UTF-8 reads as U+FFFD, as it does in Pi. A cut line gives the members that come before the cut.
    pub fn json(&self, depth: usize) -> Option<Json<'a>> {
        self.parse(depth).ok()
    }

    /// Like [`json`](Self::json), but says why there is no object.
    pub(crate) fn parse(&self, depth: usize) -> Result<Json<'a>, Unparsed> {
        if self.is_cut() {
            let closed = close_brackets(self.bytes).ok_or(Unparsed::NotAnObject)?;
            return object(&closed, depth).map(Json::into_owned);
        }
        object(self.bytes, depth)
    }

    /// This line, cut as one over [`MAX_LINE`] is.
    pub(crate) fn start(&self) -> Self {
        Self { bytes: &self.bytes[..self.bytes.len().min(KEPT_OF_LONG_LINE)], ..*self }
    }
}

/// Why a line gave no JSON object.
pub(crate) enum Unparsed {
    NotAnObject,
    /// Its values would take more memory than the parser allows.
    TooWide,
}

fn object(bytes: &[u8], depth: usize) -> Result<Json<'_>, Unparsed> {
    let depth = depth.max(1);
    let parsed = match Json::parse_shallow(bytes, depth) {
        Err(_) if str::from_utf8(bytes).is_err() => {
            Json::parse_shallow(&*String::from_utf8_lossy(bytes), depth).map(Json::into_owned)
        }
        parsed => parsed,
    };
    match parsed {
        Ok(json @ Json::Object(_)) => Ok(json),
        Err(error) if error.is_too_large() => Err(Unparsed::TooWide),
        _ => Err(Unparsed::NotAnObject),
    }
}

/// The start of a JSON text up to its last comma, with the brackets that are open there closed.
fn close_brackets(start: &[u8]) -> Option<Vec<u8>> {
    let mut open = Vec::new();
    let mut at = 0;
    // The last place where a value is complete, and how many brackets are open there.
    let mut complete = None;
    while let Some(&byte) = start.get(at) {
        match byte {
            b'{' => open.push(b'}'),
            b'[' => open.push(b']'),
            b'}' | b']' => {
                open.pop()?;
                complete = Some((at + 1, open.len()));
            }
            b',' => complete = Some((at, open.len())),
            b'"' => at = end_of_string(start, at + 1),
            _ => {}
        }
        at += 1;
    }
    let (end, depth) = complete?;
    Some(start[..end].iter().chain(open[..depth].iter().rev()).copied().collect())
}

/// The place of the first quote from `at` that is not escaped, or the end.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(step) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if bytes[at + step] == b'"' {
            return at + step;
        }
        at += step + 2;
    }
    bytes.len()
}

/// The lines of `bytes`, however long. U+2028 and U+2029 do not end a line.
///
/// ```
/// let lines: Vec<_> = agent_session::split_lines(b"{}\r\n\n{\"torn").map(|line| (line.bytes, line.terminated)).collect();
/// assert_eq!(lines, [(&b"{}\r"[..], true), (b"", true), (b"{\"torn", false)]);
/// ```
pub fn split_lines(bytes: &[u8]) -> impl Iterator<Item = Line<'_>> + Clone {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = bytes.get(offset..).filter(|rest| !rest.is_empty())?;
        let end = memchr(b'\n', rest);
        let line = Line { terminated: end.is_some(), ..Line::new(offset as u64, &rest[..end.unwrap_or(rest.len())]) };
        offset += line.bytes.len() + 1;
        Some(line)
    })
}

/// The lines of a stream, one in memory at a time. A line that lies whole in the reader's buffer is not copied.
///
/// ```
/// let mut lines = agent_session::Lines::new(&b"{\"a\":1}\nnot JSON\n"[..]);
/// assert_eq!(lines.next_line()?.and_then(|line| line.json(1)).unwrap()["a"].as_u64(), Some(1));
/// assert_eq!(lines.next_line()?.map(|line| (line.offset, line.json(1))), Some((8, None)));
/// assert!(lines.next_line()?.is_none());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Lines<R> {
    reader: R,
    /// How many bytes of the reader's buffer the last line borrowed. They are consumed at the next call.
    borrowed: usize,
    /// A copy of a line that did not lie whole in the reader's buffer.
    joined: Vec<u8>,
    offset: u64,
}

impl<R: BufRead> Lines<R> {
    /// Reads from the start of a file.
    pub fn new(reader: R) -> Self {
        Self { reader, borrowed: 0, joined: Vec::new(), offset: 0 }
    }

    /// How many bytes the lines so far have covered.
    pub fn position(&self) -> u64 {
        self.offset
    }

    /// The next line, or `None` at the end.
    ///
    /// # Errors
    /// Those of the reader.
    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        self.reader.consume(std::mem::take(&mut self.borrowed));
        self.joined.clear();
        let offset = self.offset;
        let mut len = 0;
        let terminated = loop {
            let buffer = match self.reader.fill_buf() {
                Ok([]) if len == 0 => return Ok(None),
                Ok([]) => break false,
                Ok(buffer) => buffer,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            let end = memchr(b'\n', buffer);
            let part = &buffer[..end.unwrap_or(buffer.len())];
            let used = part.len() + usize::from(end.is_some());
            self.offset += used as u64;
            len += part.len() as u64;
            let kept = Line::kept(len) as usize;
            if end.is_some() && self.joined.is_empty() {
                self.borrowed = used;
                return Ok(Some(Line::start_of(offset, len, &self.reader.fill_buf()?[..kept])));
            }
            self.joined.truncate(kept);
            self.joined.extend_from_slice(&part[..kept - self.joined.len()]);
            self.reader.consume(used);
            if end.is_some() {
                break true;
            }
        };
        Ok(Some(Line { offset, len, bytes: &self.joined, terminated }))
    }
}
