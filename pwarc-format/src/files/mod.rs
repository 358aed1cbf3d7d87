//! Everything that needs a file system: opening, creating and rewriting packages by path, packing files, and unpacking.

mod create;
mod new_file;
mod open;
mod unpack;
mod unpack_paths;

pub use create::{create, remove, rewrite};
pub use unpack::{Unpacked, UnpackedEntry};
