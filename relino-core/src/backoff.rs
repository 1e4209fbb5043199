//! The delay before a retry.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration;

/// How the delay before a retry grows with the number of failures.
///
/// As text, which is also how it is stored: `"2s"`, `"linear(5s)"` or `"exponential(1s, 1h)"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Backoff {
    /// The same delay each time.
    Fixed(Duration),
    /// This delay times the number of failures.
    Linear(Duration),
    /// A delay that doubles with each failure. Jitter takes up to a quarter off it, so that jobs
    /// which failed together do not return together.
    Exponential {
        /// The delay after the first failure.
        base: Duration,
        /// The longest delay.
        cap: Duration,
    },
}

impl Backoff {
    /// Exponential, from one second to one hour.
    pub const DEFAULT: Self =
        Self::Exponential { base: Duration::from_secs(1), cap: Duration::from_secs(3600) };

    /// The delay after `failures` failures, counted from 1. `jitter` is a random number from 0 to
    /// 1, where 0 gives the full delay.
    pub fn delay(&self, failures: u32, jitter: f64) -> Duration {
        let failures = failures.max(1);
        match *self {
            Self::Fixed(delay) => delay,
            Self::Linear(step) => step.saturating_mul(failures),
            Self::Exponential { base, cap } => {
                // After 94 doublings even a nanosecond has saturated.
                let doubled = (1..failures.min(96)).fold(base, |delay, _| delay.saturating_mul(2));
                let full = doubled.min(cap);
                let cut = full.as_secs_f64() / 4.0 * jitter.clamp(0.0, 1.0);
                full - Duration::try_from_secs_f64(cut).unwrap_or_default()
            }
        }
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl From<Duration> for Backoff {
    fn from(delay: Duration) -> Self {
        Self::Fixed(delay)
    }
}

impl FromStr for Backoff {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            return duration::parse(text).map(Self::Fixed);
        }
        let (form, arguments) =
            text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or_default();
        let arguments: Vec<&str> = arguments.split(',').collect();
        match (form.trim().to_ascii_lowercase().as_str(), arguments.as_slice()) {
            ("linear", [step]) => duration::parse(step).map(Self::Linear),
            ("exponential", [base, cap]) => {
                exponential(duration::parse(base)?, duration::parse(cap)?)
            }
            _ => Err(format!(
                r#"{text:?} is not a backoff; write "2s", "linear(5s)" or "exponential(1s, 1h)""#
            )),
        }
    }
}

fn exponential(base: Duration, cap: Duration) -> Result<Backoff, String> {
    if base.is_zero() {
        return Err(r#"a delay of zero never grows; start higher, or write "0s""#.into());
    }
    if cap < base {
        let (base, cap) = (duration::format(base), duration::format(cap));
        return Err(format!("the first delay, {base}, is over the cap, {cap}; put the cap last"));
    }
    Ok(Backoff::Exponential { base, cap })
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Fixed(delay) => f.write_str(&duration::format(delay)),
            Self::Linear(step) => write!(f, "linear({})", duration::format(step)),
            // Code can build what the parser refuses. It is stored as its equal, which reads back.
            Self::Exponential { base, cap } if base.is_zero() || cap.is_zero() => f.write_str("0s"),
            Self::Exponential { base, cap } => {
                let (base, cap) = (duration::format(base.min(cap)), duration::format(cap));
                write!(f, "exponential({base}, {cap})")
            }
        }
    }
}

impl From<Backoff> for String {
    fn from(backoff: Backoff) -> Self {
        backoff.to_string()
    }
}

impl TryFrom<String> for Backoff {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
