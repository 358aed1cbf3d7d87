//! The difference between a restore and its dry run.

/// Whether a restore writes, or only makes its checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Restore,
    DryRun,
}
