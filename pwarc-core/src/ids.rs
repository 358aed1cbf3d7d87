//! Finding the id that a user means by its start.
//!
//! ```
//! use pwarc_core::ids::{Purpose, select};
//!
//! let ids = ["0199c3a2-7d41-7b02-9f6e-5c1d8a34e2b7", "fix-2"];
//! assert_eq!(select("fix", ids, Purpose::Read)?, "fix-2");
//! assert!(select("fix", ids, Purpose::Destroy).is_err());
//! assert_eq!(select("0199c3a2", ids, Purpose::Destroy)?, ids[0]);
//! # Ok::<(), pwarc_core::ids::IdError>(())
//! ```

use std::collections::BTreeSet;

/// The fewest characters of a random id that [`Purpose::Destroy`] accepts.
pub const MIN_DESTROY_PREFIX: usize = 8;
/// How many of the matching ids an [`IdError::Ambiguous`] lists.
const EXAMPLES: usize = 3;

/// What will be done with the thing that an id names. It decides how much of the id has to be typed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Something that loses nothing. Any start that only one id has is enough.
    Read,
    /// Deleting or overwriting. It takes the whole id, or [`MIN_DESTROY_PREFIX`] characters of a random one (a UUID, or
    /// 16 or more hex digits). Otherwise, running `delete fix` a second time would delete `fix-2`.
    Destroy,
}

/// Why the typed text selects no id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum IdError {
    #[error("no id starts with {typed:?}")]
    NotFound { typed: String },
    #[error(
        "{count} ids start with {typed:?}: {}{}",
        examples.join(", "),
        if *count > examples.len() { ", ..." } else { "" }
    )]
    Ambiguous { typed: String, count: usize, examples: Vec<String> },
    #[error(
        "{typed:?} is only the start of {id:?}; deleting takes whole ids, or at least {MIN_DESTROY_PREFIX} \
         characters of a UUID"
    )]
    TooShort { typed: String, id: String },
}

/// The one of `ids` that is `typed`, or else the only one that starts with it. Empty text starts no id.
///
/// An id may stand in `ids` several times. A caller with a sorted list need only pass those that start with `typed`.
///
/// # Errors
/// If no id or several ids match, or `typed` is too little for the `purpose`.
pub fn select<'a>(typed: &str, ids: impl IntoIterator<Item = &'a str>, purpose: Purpose) -> Result<&'a str, IdError> {
    let mut matches = BTreeSet::new();
    for id in ids {
        if id == typed {
            return Ok(id);
        }
        if !typed.is_empty() && id.starts_with(typed) {
            matches.insert(id);
        }
    }
    let typed = typed.to_owned();
    let Some(&id) = matches.first() else { return Err(IdError::NotFound { typed }) };
    if matches.len() > 1 {
        let examples = matches.iter().take(EXAMPLES).map(|&id| id.to_owned()).collect();
        return Err(IdError::Ambiguous { typed, count: matches.len(), examples });
    }
    if purpose == Purpose::Destroy && !(is_random(id) && typed.len() >= MIN_DESTROY_PREFIX) {
        return Err(IdError::TooShort { typed, id: id.to_owned() });
    }
    Ok(id)
}

/// Whether `id` is a UUID in its usual form of 8, 4, 4, 4 and 12 hex digits.
pub fn is_uuid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.split('-').all(is_hex)
}

fn is_random(id: &str) -> bool {
    is_uuid(id) || (id.len() >= 16 && is_hex(id))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
