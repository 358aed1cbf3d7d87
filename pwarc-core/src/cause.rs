//! Looking through the causes of an error.

use std::error::Error;
use std::io;

/// The operating system's error code, if `error` or any of its causes has one.
///
/// An [`io::Error`] holds either a code or a message. The errors of this workspace name the file in their message, and
/// keep the system's own error as their [`source`](Error::source), which is where this function finds the code.
///
/// ```
/// use std::io;
///
/// assert_eq!(pwarc_core::os_code(&io::Error::from_raw_os_error(28)), Some(28));
/// assert_eq!(pwarc_core::os_code(&io::Error::other("no code")), None);
/// ```
pub fn os_code(error: &(dyn Error + 'static)) -> Option<i32> {
    causes(error).find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error())
}

/// `error` and each of its causes. Unlike a walk along `source`, this also visits the value inside an [`io::Error`].
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}
