//! Times as they are stored: whole milliseconds since the Unix epoch, by the database's clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// The due time of a job that only a wake-up can start: the end of the year 9999. It is small
/// enough that sums of times and spans cannot overflow.
pub const NEVER: Millis = 253_402_300_799_999;

/// A span in milliseconds, rounded up so that nothing starts early.
pub fn span(duration: Duration) -> Millis {
    Millis::try_from(duration.as_nanos().div_ceil(1_000_000)).map_or(NEVER, |ms| ms.min(NEVER))
}

/// The first stored time that is not before `time`.
pub fn from_system(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).map_or(0, span)
}

/// The span from `from` to `to`, or zero if `to` is earlier.
pub fn between(from: Millis, to: Millis) -> Duration {
    Duration::from_millis(u64::try_from(to.saturating_sub(from)).unwrap_or(0))
}

/// A stored time as the standard library has it.
pub fn to_system(time: Millis) -> SystemTime {
    UNIX_EPOCH + between(0, time.min(NEVER))
}

/// A due time as the standard library has it, unless it is [`NEVER`].
pub fn unless_never(time: Millis) -> Option<SystemTime> {
    (time < NEVER).then(|| to_system(time))
}

/// A time in RFC 3339, in UTC and to the millisecond.
pub fn format(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(to_system(from_system(time))).to_string()
}

/// The time at which `delay` has passed since `now`.
pub fn after(now: Millis, delay: Duration) -> Millis {
    (now + span(delay)).min(NEVER)
}

/// Writes a span in JSON as seconds, for `#[serde(with)]`.
pub(crate) mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(span: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(span.as_secs_f64())
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Duration, D::Error> {
        Ok(Duration::try_from_secs_f64(f64::deserialize(deserializer)?).unwrap_or(Duration::MAX))
    }
}
