//! Times as the user reads and types them, in this machine's time zone.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis.max(0)).unwrap_or(Timestamp::MAX)
}

/// A time such as `2026-03-01 09:30`.
pub fn minute(millis: i64) -> String {
    ZONE.to_datetime(timestamp(millis)).strftime("%Y-%m-%d %H:%M").to_string()
}

/// A day such as `2026-03-01`.
pub fn day(millis: i64) -> String {
    ZONE.to_datetime(timestamp(millis)).date().to_string()
}

/// By how many seconds local time is ahead of UTC at this time.
pub fn utc_offset(millis: i64) -> i32 {
    ZONE.to_offset(timestamp(millis)).seconds()
}

/// The milliseconds since 1970 of an age such as `7d`, of a local day or time, or of a time with its offset.
pub fn parse(text: &str) -> Result<i64, &'static str> {
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(ZONE.clone()).ok();
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok().filter(|age| !age.is_negative())?).ok();
    let typed = pwarc_core::time::parse_iso(text).or_else(|| Some(local().or_else(ago)?.timestamp().as_millisecond()));
    typed.ok_or(
        "expected an age such as 12h, 7d, 2w or 3mo, a day such as 2026-03-01, or a time such as 2026-03-01T09:30",
    )
}
