//! Why a file cannot be parsed, and why two versions cannot be merged.

/// Why a file is not a session that can be copied or merged. The message ends with a way to repair it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// Not even one line has been written in full.
    #[error("it is empty; remove it, unless it is still being written")]
    Empty,
    /// No line is a JSON object.
    #[error("no line of it is JSON; a session is UTF-8 with LF line ends, so save it that way or move it away")]
    NotJson,
    /// It starts with an entry.
    #[error("it has no session header, and continues no copy that is known; put the earlier lines back in front of it")]
    NoHeader,
    /// This key of the header is missing or wrong.
    #[error("its header has no valid {0}; correct the first line")]
    Header(&'static str),
    /// It has this format version, which is above 3.
    #[error("it has format version {0}, and only 1 to 3 are known; update this program")]
    Version(u64),
    /// Something is wrong with one line.
    #[error("line {number} {problem}")]
    Line {
        /// The line, counted from 1.
        number: u32,
        /// What is wrong, and what to do.
        problem: &'static str,
    },
}

/// Why two versions cannot be merged without a guess.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ambiguity {
    /// The headers have different ids.
    #[error("the two files are different sessions")]
    OtherSession,
    /// The headers differ in more than their version and their paths.
    #[error("the two headers differ")]
    Header,
    /// The entry with this id has two contents.
    #[error("entry {0} has two different contents")]
    SameId(String),
    /// The entry with this id was deleted on one side and changed on the other.
    #[error("entry {0} was deleted on one side and changed on the other")]
    DeletedAndChanged(String),
    /// The entry with this id would lose its parent, or be its own ancestor.
    #[error("entry {0} would be cut off from its history by a deletion or an edit on the other side")]
    BrokenTree(String),
    /// The versions share no entry ids, and neither is the start of the other.
    #[error("both sides went on from a session in Pi's first format, whose entries had no ids to merge by")]
    Legacy,
}
