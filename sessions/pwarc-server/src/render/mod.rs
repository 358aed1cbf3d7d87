//! Turns a message's text into what the page draws. Each renderer limits its output, and gives nothing for text that
//! would pass the limit. The page then shows that text as it is.

pub mod ansi;
pub mod diff;
pub mod markdown;
