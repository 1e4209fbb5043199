//! Times as people type and read them. One without an offset is in this machine's time zone.

use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

/// A time that was typed. Some forms mean one thing looking back, and another looking ahead.
#[derive(Clone, Copy)]
pub enum Moment {
    At(SystemTime),
    /// This far from now, by the database's clock.
    Away(Duration),
}

impl Moment {
    /// `2h` is two hours ago, and `23:00` is the last time that the clock showed it.
    pub fn past(text: &str) -> Result<Self, String> {
        Self::parse(text, -1, |text| text.strip_suffix(" ago"))
    }

    /// `2h` is in two hours, and `23:00` is the next time that the clock shows it.
    pub fn future(text: &str) -> Result<Self, String> {
        Self::parse(text, 1, |text| text.strip_prefix("in "))
    }

    fn parse(text: &str, direction: i8, strip: fn(&str) -> Option<&str>) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let lower = text.to_ascii_lowercase();
        if lower == "now" {
            return Ok(Self::Away(Duration::ZERO));
        }
        let span = strip(&lower).and_then(|span| text.get(lower.find(span)?..)?.get(..span.len()));
        let span = span.unwrap_or(&text);
        if span.starts_with(|c: char| c.is_ascii_digit())
            && !span.contains(['-', '/', ':', ','])
            && span.ends_with(char::is_alphabetic)
        {
            return relino::duration::parse(span).map(Self::Away);
        }
        let time = instant(&lower, direction).and_then(|time| time.try_into().ok());
        time.map(Self::At).ok_or_else(|| {
            format!(
                "{text:?} is not a time; write a span such as 2h, a date with the year first such \
                 as 2027-01-31, a time of day such as 14:30, or 2027-01-31T14:30:00Z"
            )
        })
    }

    /// The time that it stands for, looking back from `now`.
    pub fn before(self, now: SystemTime) -> SystemTime {
        match self {
            Self::At(time) => time,
            Self::Away(span) => now.checked_sub(span).unwrap_or(UNIX_EPOCH),
        }
    }
}

fn instant(text: &str, direction: i8) -> Option<Timestamp> {
    // A bare number could be a year, a date, or seconds or milliseconds since 1970.
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let zoned = text.replace(" +", "+").replace(" -", "-").replace(" utc", "z").replace(" z", "z");
    if let Ok(time) = ZonedDateTime::from_str(&zoned) {
        return Some(time.timestamp());
    }
    if let Ok(time) = Timestamp::from_str(&zoned) {
        return Some(time);
    }
    let zone = TimeZone::system();
    zone.to_timestamp(wall_clock(text, zone.to_datetime(Timestamp::now()), direction)?).ok()
}

fn wall_clock(text: &str, now: DateTime, direction: i8) -> Option<DateTime> {
    let time = |text: &str| {
        let formats = ["%H:%M", "%H:%M:%S%.f"];
        formats.into_iter().find_map(|format| Time::strptime(format, text).ok())
    };
    if let Some(time) = time(text) {
        let is_today = (time >= now.time()) == (direction > 0);
        let days = if is_today { 0 } else { i64::from(direction) };
        return Some(now.date().checked_add(days.days()).ok()?.to_datetime(time));
    }
    let (day, hour) = match text.split_once(' ') {
        Some(parts) => parts,
        None if text.starts_with(char::is_alphabetic) => (text, "0:00"),
        None => text.split_once('t').unwrap_or((text, "0:00")),
    };
    let day = match day {
        "yesterday" => now.date().yesterday().ok()?,
        "today" => now.date(),
        "tomorrow" => now.date().tomorrow().ok()?,
        // In 01/02/03, any of the three could be the year.
        _ if day.find(['-', '/']) != Some(4) => return None,
        _ => Date::strptime("%Y-%m-%d", day.replace('/', "-")).ok()?,
    };
    Some(day.to_datetime(time(hour)?))
}

/// As in `2027-01-31 14:30:00+01:00`, which reads back.
pub fn stamp(time: SystemTime) -> String {
    let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX);
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T%:z").to_string()
}

/// As in `3m 20s ago` and `in 2h`.
pub fn relative(time: SystemTime, now: SystemTime) -> String {
    match now.duration_since(time) {
        Ok(past) => format!("{} ago", rough(past)),
        Err(future) => format!("in {}", rough(future.duration())),
    }
}

/// A [`stamp`], and how far from now it is.
pub fn full(time: SystemTime, now: SystemTime) -> String {
    format!("{} ({})", stamp(time), relative(time, now))
}

/// A span in its two largest units.
pub fn rough(span: Duration) -> String {
    let span = match span.as_secs() {
        0 => Duration::from_millis(span.subsec_millis().into()),
        seconds => Duration::from_secs(seconds),
    };
    relino::duration::format(span).split(' ').take(2).collect::<Vec<_>>().join(" ")
}
