//! Handing a finished file to the disk early.

use super::{File, sys};

impl File {
    /// Asks the system to start writing this file to disk, without waiting. When many files are synced together at
    /// the end, this lets the disk work while the later ones are made. It promises nothing.
    pub fn start_writeback(&self) {
        sys::start_writeback(&self.file, 0, 0);
    }
}
