//! The merge of two versions of a Pi session. It is pure: bytes in, bytes out, and the same result on every machine.
//!
//! ```
//! use session_sync::merge::{Merge, Session};
//!
//! let header = r#"{"type":"session","version":3,"id":"s","timestamp":"2026-01-01T09:00:00Z","cwd":"/p"}"#;
//! let turn = |id: &str, hour: u8| {
//!     format!(r#"{{"type":"message","id":"{id}","parentId":null,"timestamp":"2026-01-01T{hour}:00:00Z"}}"#)
//! };
//! let laptop = format!("{header}\n{}\n", turn("a", 11));
//! let desktop = format!("{header}\n{}\n", turn("b", 10));
//!
//! let merged = Merge::new().run(&Session::parse(laptop.as_bytes())?, &Session::parse(desktop.as_bytes())?)?;
//! // Pi resumes at the last line, so the newest turn goes there.
//! assert_eq!(merged.to_bytes(), format!("{header}\n{}\n{}\n", turn("b", 10), turn("a", 11)).as_bytes());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod difference;
mod entry;
mod errors;
mod header;
mod legacy;
mod parse;
mod session;
mod three_way;
mod tree;

pub use baseline::Baseline;
pub(crate) use baseline::Gaps;
pub(crate) use difference::ChangedLine;
pub(crate) use entry::{Hash, Id, Mark};
pub use errors::{Ambiguity, Invalid};
pub(crate) use header::Header;
pub use session::Session;
pub use three_way::Merge;
