//! Merges two versions of a Pi session, and prints the result: `merge ONE.jsonl OTHER.jsonl > merged.jsonl`.

use std::io::{BufWriter, Write};

use session_sync::merge::{Merge, Session};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = std::env::args_os().skip(1).map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let [one, other] = &files[..] else { return Err("usage: merge ONE.jsonl OTHER.jsonl".into()) };
    let merged = Merge::new().run(&Session::parse(one)?, &Session::parse(other)?)?;

    let mut out = BufWriter::new(std::io::stdout().lock());
    merged.write_to(&mut out)?;
    Ok(out.flush()?)
}
