//! Everything that is printed. Data goes to standard output, the rest to standard error, and users' text reaches a
//! terminal only as text.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use console::{Alignment, measure_text_width, pad_str};
use pwarc_core::names::{printable, printable_lines};
use serde::Serialize;

use crate::progress;

/// A cell that is wider than this sticks out of its column, so that it does not widen every row.
const WIDEST_COLUMN: usize = 60;

static PIPE_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader of standard output has gone, which is no error.
pub fn pipe_closed() -> bool {
    PIPE_CLOSED.load(Ordering::Relaxed)
}

/// Prints one line on standard error, with control characters escaped.
pub fn note(line: impl Display) {
    let line = format!("{}\n", printable(&line.to_string()));
    // There is nowhere left to report a failure to.
    let _ = progress::suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// Buffered standard output: exact bytes for a pipe or file, escaped control characters for a terminal. Flush it.
pub fn stdout() -> BufWriter<Stdout> {
    BufWriter::with_capacity(64 << 10, Stdout { terminal: io::stdout().is_terminal(), unfinished: Vec::new() })
}

pub struct Stdout {
    terminal: bool,
    /// The start of a character that the last write cut.
    unfinished: Vec<u8>,
}

impl Stdout {
    fn show(&mut self, len: usize) -> io::Result<()> {
        progress::clear();
        let bytes: Vec<_> = self.unfinished.drain(..len).collect();
        io::stdout().write_all(printable_lines(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n")).as_bytes())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.terminal {
            return watch_pipe(io::stdout().write(bytes));
        }
        self.unfinished.extend_from_slice(bytes);
        let cut = self.unfinished.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.show(self.unfinished.len() - cut).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.unfinished.is_empty() {
            self.show(self.unfinished.len())?;
        }
        watch_pipe(io::stdout().flush())
    }
}

fn watch_pipe<T>(result: io::Result<T>) -> io::Result<T> {
    result.inspect_err(|error| {
        PIPE_CLOSED.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
    })
}

/// Prints a report. If its reader goes away, as `head` does, the command still ends with its own exit status.
fn report(print: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> io::Result<()> {
    let mut out = stdout();
    print(&mut out).and_then(|()| out.flush()).or_else(|error| if pipe_closed() { Ok(()) } else { Err(error) })
}

/// Prints `lines` on standard output, each with control characters escaped.
pub fn lines(lines: impl IntoIterator<Item: Display>) -> io::Result<()> {
    report(|out| lines.into_iter().try_for_each(|line| writeln!(out, "{}", printable(&line.to_string()))))
}

/// Prints `texts` on standard output as they are, for a caller that has escaped users' text and added colours.
pub fn styled(texts: impl IntoIterator<Item = String>) -> io::Result<()> {
    progress::clear();
    report(|out| {
        out.get_mut().terminal = false;
        texts.into_iter().try_for_each(|text| out.write_all(text.as_bytes()))
    })
}

/// Prints `value` as one line of JSON on standard output.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    report(|out| serde_json::to_writer(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

/// Prints aligned columns on standard output. A heading that starts with `>` is that of a right-aligned column.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let head = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let body = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows: Vec<_> = std::iter::once(head).chain(body).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| measure_text_width(&row[column]));
        widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let sides = headings.map(|heading| if heading.starts_with('>') { Alignment::Right } else { Alignment::Left });
    lines(rows.iter().map(|row| {
        let cells: [_; N] = std::array::from_fn(|column| pad_str(&row[column], widths[column], sides[column], None));
        cells.join("  ").trim_end().to_owned()
    }))
}

/// `count` bytes as people read them, such as `1.50 MiB`.
pub fn bytes(count: u64) -> String {
    indicatif::HumanBytes(count).to_string()
}

/// `1 entry`, `2 entries`.
pub fn count(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
