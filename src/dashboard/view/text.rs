//! Numbers, spans and times in words.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::Serialize;

use crate::admin::Count;

/// As in `40,000`.
pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// As in `50,000+`.
pub fn count(count: Count) -> String {
    number(count.jobs) + if count.is_exact { "" } else { "+" }
}

/// As in `1 job` and `2 jobs`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// As in `250ms`, `1.5s` and `3m 20s`.
pub fn span(span: Duration) -> String {
    let two = |large, unit, small, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{small_unit}"),
    };
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        s @ ..10 if span.subsec_millis() >= 100 => format!("{s}.{}s", span.subsec_millis() / 100),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => two(s / 60, "m", s % 60, "s"),
        s @ ..86_400 => two(s / 3600, "h", s / 60 % 60, "m"),
        s => two(s / 86_400, "d", s / 3600 % 24, "h"),
    }
}

/// The span from `from` to `to`, or zero if `to` is earlier.
pub fn between(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}

/// As in `3m 20s ago` and `in 2h`.
pub fn relative(time: SystemTime, now: SystemTime) -> String {
    match (between(time, now).as_secs(), between(now, time).as_secs()) {
        (0, 0) => "just now".to_owned(),
        (past, 0) => format!("{} ago", span(Duration::from_secs(past))),
        (_, ahead) => format!("in {}", span(Duration::from_secs(ahead))),
    }
}

/// `time` in UTC, in the `format` of `strftime`.
pub fn utc(time: SystemTime, format: &str) -> String {
    timestamp(time).strftime(format).to_string()
}

/// As in `2027-01-31 14:30:00 UTC`, which a filter reads back.
pub fn stamp(time: SystemTime) -> String {
    utc(time, "%F %T UTC")
}

/// It is written in RFC 3339.
pub fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

/// The word that JSON has for a variant, as in `in doubt`.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().trim_matches('"').replace('_', " ")
}

pub fn capital(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

pub fn sentence(text: &str) -> String {
    capital(text) + if text.ends_with('.') { "" } else { "." }
}

/// The first `most` characters, and a mark if there were more.
pub fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
