//! Whether a later state of a repository continues an earlier one.

use pwarc_core::{Control, Digest, ReadAt, Span, SpanReader};

use crate::header::Role;
use crate::store::State;
use crate::view::View;
use crate::{Check, Error, Result, journal, refs};

/// Both arguments are a name for messages and a store's folder.
pub(crate) fn same_store((one, its): (&str, &str), (other, others): (&str, &str)) -> Result<()> {
    if its == others {
        return Ok(());
    }
    let its = Role::Pack.path(its);
    let others = Role::Pack.path(others);
    Err(Error::rewritten(
        Check::Layout,
        format_args!("{one} has its pack at {}, but {other} at {}", its.escape_debug(), others.escape_debug()),
    ))
}

/// L2 and L3, and that both have one object format.
pub(crate) fn logs_continue(old: &State, new: &State, control: &Control) -> Result<()> {
    let earlier = &old.name;
    let later = &new.name;
    if let (Some(old), Some(new)) = (old.files.get(Role::ObjectFormat), new.files.get(Role::ObjectFormat))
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

/// Shows `visit` each push of `new` that starts below `watermark`, but that `old` did not hold complete and journalled.
/// The journal of `old` must be the start of that of `new`.
pub(crate) fn each_doubtful_push(
    (old, new): (&State, &State),
    watermark: u64,
    control: &Control,
    mut visit: impl FnMut(Span) -> Result<()>,
) -> Result<()> {
    journal::each_extent(&new.journal, control, |extent, record| {
        let doubtful = record >= old.journal.whole.len() || extent.end() > watermark;
        if extent.start() < watermark && !extent.is_empty() && doubtful { visit(extent) } else { Ok(()) }
    })
}

/// L2 to L4 for an increment from `watermark`, which has been joined to its base in `pack`.
pub(crate) fn continues(old: &State, new: &State, watermark: u64, pack: &View, control: &Control) -> Result<()> {
    logs_continue(old, new, control)?;
    each_doubtful_push((old, new), watermark, control, |extent| {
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

/// Whether `extent` ends in the digest of the rest of it. A store need not say which hash function it uses.
fn is_git_pack(pack: &View, extent: Span) -> Result<bool> {
    if let Ok((body, checksum)) = extent.split_last(20)
        && pack.read_span(checksum)? == pwarc_core::sha1::of_reader(SpanReader::new(pack, body))?
    {
        return Ok(true);
    }
    let Ok((body, checksum)) = extent.split_last(32) else { return Ok(false) };
    Ok(pack.read_span(checksum)? == Digest::of_reader(SpanReader::new(pack, body))?.0.as_bytes())
}
