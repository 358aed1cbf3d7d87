//! Times as JavaScript writes them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

/// `millis` since 1970 as `2026-09-12T02:00:00.000Z`. Times beyond the years ±9999 are clamped to them.
pub fn format_iso(millis: i64) -> String {
    let nearest = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
    format!("{:.3}", Timestamp::from_millisecond(millis).unwrap_or(nearest))
}

/// Milliseconds since 1970 of an ISO 8601 time with `Z` or an offset. Impossible dates, and second 60, give `None`.
///
/// ```
/// use pwarc_core::time::parse_iso;
///
/// assert_eq!(parse_iso("1970-01-01T00:00:01.5Z"), Some(1500));
/// assert_eq!(parse_iso("2026-02-31T00:00:00Z"), None);
/// assert_eq!(parse_iso("2026-02-03T00:00:60Z"), None);
/// ```
pub fn parse_iso(text: &str) -> Option<i64> {
    let leap_second = text.get(16..19) == Some(":60");
    text.parse::<Timestamp>().ok().filter(|_| !leap_second).map(Timestamp::as_millisecond)
}

/// Like [`parse_iso`], and a day such as `2026-03-01` is its start in UTC.
pub fn parse_date_or_iso(text: &str) -> Option<i64> {
    parse_iso(text).or_else(|| parse_iso(&format!("{text}T00:00:00Z")))
}

/// Milliseconds since 1970, with their fraction, computed as Node computes `mtimeMs`.
pub fn to_millis_f64(time: SystemTime) -> f64 {
    let millis = |span: Duration| span.as_secs() as f64 * 1e3 + f64::from(span.subsec_nanos()) / 1e6;
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -millis(before.duration()), millis)
}

/// Whole milliseconds since 1970.
pub fn to_millis(time: SystemTime) -> i64 {
    to_millis_f64(time).floor() as i64
}

/// The time `millis` after 1970, or `None` if the system cannot hold it.
pub fn from_millis(millis: f64) -> Option<SystemTime> {
    let fraction = millis.abs() % 1e3;
    let seconds = Duration::try_from_secs_f64((millis.abs() - fraction) / 1e3).ok()?;
    let span = seconds.checked_add(Duration::from_nanos((fraction * 1e6).round() as u64))?;
    if millis < 0.0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }
}
