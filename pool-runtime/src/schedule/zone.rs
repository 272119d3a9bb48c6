//! Time zones, by name or by offset.

use jiff::tz::{Offset, TimeZone};

/// An IANA name, or an offset such as `+08:00` or `GMT+8`.
pub(crate) fn parse_zone(name: &str) -> Result<TimeZone, String> {
    let upper = name.to_ascii_uppercase();
    let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| upper.strip_prefix(prefix));
    let offset = offset.unwrap_or(&upper);
    if matches!(&*upper, "UTC" | "GMT" | "UT" | "Z") {
        Ok(TimeZone::UTC)
    } else if offset.starts_with(['+', '-']) {
        parse_offset(offset).map(TimeZone::fixed).ok_or_else(|| {
            format!("the time zone `{name}` is not an offset from `-18:00` to `+18:00`")
        })
    } else {
        TimeZone::get(name).map_err(|_| {
            format!(
                "the time zone `{name}` is not available; use an IANA name such as `Europe/Paris` \
                 or an offset such as `+08:00`, and check that tzdata is installed"
            )
        })
    }
}

/// A sign, then `8`, `08`, `0800`, `8:00` or `08:00`. As in Java and ISO 8601, `+` is east.
fn parse_offset(text: &str) -> Option<Offset> {
    let (sign, time) = text.split_at(1);
    let (hours, minutes) = match time.split_once(':') {
        Some(parts) => parts,
        None if time.len() > 2 => time.split_at_checked(time.len() - 2)?,
        None => (time, "00"),
    };
    let number = |digits: &str| digits.parse::<u8>().ok().filter(|_| !digits.starts_with('+'));
    let minutes = number(minutes).filter(|&value| value < 60 && minutes.len() == 2)?;
    let total = i32::from(number(hours)?) * 60 + i32::from(minutes);
    let east = if sign == "+" { total } else { -total };
    Offset::from_seconds(east * 60).ok().filter(|_| total <= 18 * 60)
}
