//! The calls of Windows that the standard library does not offer.

#![allow(unsafe_code, reason = "these are calls into the system")]

use std::fs::{File, TryLockError};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY,
    LockFileEx, MoveFileExW, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::core::BOOL;

/// The upper half of the offset of the one byte that we lock.
///
/// Windows lets no other handle read or write a locked range. This byte lies far past the end of any file, so a locked
/// file stays readable, as on Unix. Programs that lock a whole file, as Rust's own call does, still exclude us.
const LOCKED_BYTE_HIGH: u32 = 1 << 30;

fn check(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// When the file's content or metadata last changed, in steps of 100 ns. FAT does not record it.
pub fn change_time(file: &File) -> io::Result<i64> {
    let mut info = FILE_BASIC_INFO::default();
    let size = size_of_val(&info) as u32;
    // SAFETY: The handle is open, and `info` has the type that `FileBasicInfo` stands for and is `size` bytes long.
    check(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut info).cast(), size) })?;
    Ok(info.ChangeTime)
}

/// Renames a file or folder in one step, and fails if the new name is taken.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let from = wide(from)?;
    let to = wide(to)?;
    // SAFETY: Both strings end with NUL and outlive the call.
    check(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}

fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let mut units: Vec<u16> = path.as_os_str().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    units.push(0);
    Ok(units)
}

pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    lock_with(file, LOCKFILE_FAIL_IMMEDIATELY | LOCKFILE_EXCLUSIVE_LOCK)
}

pub fn try_lock_shared(file: &File) -> Result<(), TryLockError> {
    lock_with(file, LOCKFILE_FAIL_IMMEDIATELY)
}

fn lock_with(file: &File, flags: u32) -> Result<(), TryLockError> {
    let mut position = OVERLAPPED::default();
    position.Anonymous.Anonymous.OffsetHigh = LOCKED_BYTE_HIGH;
    // SAFETY: The handle is open and synchronous, so the system is done with `position` when the call returns.
    match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &raw mut position) }) {
        Err(error) if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION.cast_signed()) => Err(TryLockError::WouldBlock),
        result => result.map_err(TryLockError::Error),
    }
}

pub fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: The handle is open, and the other arguments are plain numbers.
    check(unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_BYTE_HIGH, 1, 0) })
}
