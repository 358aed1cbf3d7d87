//! Checks that a later state of a repository continues an earlier one. [`Check`] says what L1 to L4 stand for.

use pwarc_core::{Control, Digest, ReadAt, Span, SpanReader};

use crate::check::Check;
use crate::error::{Error, Result};
use crate::header::Role;
use crate::store::State;
use crate::view::View;
use crate::{journal, refs};

/// Checks that two archives or repositories, called `name` and `other_name`, keep their store in the same folder.
pub(crate) fn same_store(name: &str, store: &str, other_name: &str, other_store: &str) -> Result<()> {
    if store == other_store {
        return Ok(());
    }
    let pack = Role::Pack.path(store).escape_debug().to_string();
    let other_pack = Role::Pack.path(other_store).escape_debug().to_string();
    let detail = format_args!("{name} has its pack at {pack}, but {other_name} at {other_pack}");
    Err(Error::rewritten(Check::Layout, detail))
}

/// Checks that the journal and the ref log of `new` continue those of `old` (L2 and L3), and that both have the same
/// object format.
pub(crate) fn logs_continue(old: &State, new: &State, control: &Control) -> Result<()> {
    let earlier = &old.name;
    let later = &new.name;
    if let Some(old) = old.files.get(Role::ObjectFormat)
        && let Some(new) = new.files.get(Role::ObjectFormat)
        && old.head(256)?.trim_ascii() != new.head(256)?.trim_ascii()
    {
        return Err(Error::rewritten(
            Check::Layout,
            format_args!("{earlier} and {later} have different object formats"),
        ));
    }
    if !new.journal.whole.starts_with(&old.journal.whole, control)? {
        return Err(Error::rewritten(
            Check::Journal,
            format_args!("the journal of {earlier} has rows that {later} lacks"),
        ));
    }
    let old = &old.refs;
    let new = &new.refs;
    // The server compacts the ref log now and then. That changes its bytes, but keeps its rows and their order.
    let same_rows = || -> Result<bool> {
        let comparable = !old.is_opaque() && !new.is_opaque() && old.rows <= new.rows;
        Ok(comparable && refs::digest_rows(old, old.rows, control)? == refs::digest_rows(new, old.rows, control)?)
    };
    if !new.whole.starts_with(&old.whole, control)? && !same_rows()? {
        return Err(Error::rewritten(
            Check::Refs,
            format_args!("the refs.log of {earlier} has ref updates that {later} lacks"),
        ));
    }
    Ok(())
}

/// Calls `visit` with each push of `new` that starts below `watermark`, but was unfinished in `old`: either not yet
/// journalled, or not wholly below `watermark`. The bytes that `old` has of such a push may not be the final ones.
///
/// The journal of `old` must be the start of the journal of `new`.
pub(crate) fn each_unfinished_push(
    old: &State,
    new: &State,
    watermark: u64,
    control: &Control,
    mut visit: impl FnMut(Span) -> Result<()>,
) -> Result<()> {
    journal::each_extent(&new.journal, control, |extent, record| {
        let was_unfinished = record >= old.journal.whole.len() || extent.end() > watermark;
        if extent.start() < watermark && !extent.is_empty() && was_unfinished { visit(extent) } else { Ok(()) }
    })
}

/// Checks that `new`, which comes from an increment that starts at `watermark`, continues `old` (L2 to L4). `pack`
/// holds the bytes of both.
pub(crate) fn continues(old: &State, new: &State, watermark: u64, pack: &View, control: &Control) -> Result<()> {
    logs_continue(old, new, control)?;
    each_unfinished_push(old, new, watermark, control, |extent| {
        control.check()?;
        if !pack.has(extent) || is_git_pack(pack, extent)? {
            return Ok(());
        }
        let earlier = &old.name;
        let later = &new.name;
        Err(Error::rewritten(
            Check::PackChecksum,
            format_args!("the push at {extent} fails its git pack checksum when {later} is joined to {earlier}"),
        ))
    })
}

/// Whether `extent` ends with the checksum of its other bytes, as a git pack does. Both SHA-1 and SHA-256 are tried,
/// because a store need not say which it uses.
fn is_git_pack(pack: &View, extent: Span) -> Result<bool> {
    if let Ok((body, checksum)) = extent.split_last(20)
        && pack.read_span(checksum)? == pwarc_core::sha1::of_reader(SpanReader::new(pack, body))?
    {
        return Ok(true);
    }
    let Ok((body, checksum)) = extent.split_last(32) else { return Ok(false) };
    Ok(pack.read_span(checksum)? == Digest::of_reader(SpanReader::new(pack, body))?.0.as_bytes())
}
