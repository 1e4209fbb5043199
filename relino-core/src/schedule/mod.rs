//! When a job runs by itself.

mod cron;
mod spelling;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use self::cron::Cron;
pub use self::cron::{check_expression, check_timezone};
use crate::duration;
use crate::time::{self, Millis, NEVER};

/// The time zone of a cron expression that names none.
pub const DEFAULT_TIMEZONE: &str = "UTC";

/// The ticks of a job, and what to do with those that come at a bad moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// When the ticks fall.
    pub timing: Timing,
    /// What becomes of ticks that were missed.
    pub misfire: Misfire,
    /// Whether a tick may start while the last is unfinished.
    pub overlap: bool,
    /// Whether the schedule ticks at all.
    pub enabled: bool,
}

impl Schedule {
    /// Ticks at the wall-clock times in UTC that match `expression`. It is checked when the schedule
    /// is stored.
    pub fn cron(expression: impl Into<String>) -> Self {
        Self::cron_in(expression, DEFAULT_TIMEZONE)
    }

    /// Like [`Schedule::cron`], in a time zone such as `Asia/Shanghai`.
    pub fn cron_in(expression: impl Into<String>, timezone: impl Into<String>) -> Self {
        Self::new(Timing::Cron {
            expression: expression.into().into(),
            timezone: timezone.into().into(),
        })
    }

    /// Ticks at each multiple of `interval` since the Unix epoch.
    pub fn every(interval: Duration) -> Self {
        Self::new(Timing::Every(interval))
    }

    /// Ticks at once, and then `delay` after the end of each run.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::new(Timing::FixedDelay(delay))
    }

    fn new(timing: Timing) -> Self {
        Self { timing, misfire: Misfire::Once, overlap: false, enabled: true }
    }

    /// Sets what becomes of ticks that were missed. A fixed delay misses none.
    #[must_use]
    pub fn misfire(self, misfire: Misfire) -> Self {
        Self { misfire, ..self }
    }

    /// Lets a tick start while the last is unfinished. Runs with a fixed delay never overlap.
    #[must_use]
    pub fn overlap(self, overlap: bool) -> Self {
        Self { overlap: overlap && !matches!(self.timing, Timing::FixedDelay(_)), ..self }
    }

    /// The ticks after `time`, or why the timing is not valid. For a fixed delay they are those of
    /// runs that take no time.
    pub fn ticks_after(
        &self,
        time: impl Into<SystemTime>,
    ) -> Result<impl Iterator<Item = SystemTime> + 'static, String> {
        let ticks = self.timing.ticks()?;
        let first = ticks.after(time::from_system(time.into()));
        Ok(std::iter::successors(first, move |tick| ticks.after(*tick)).map(time::to_system))
    }
}

/// When the ticks of a schedule fall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// At the wall-clock times that match an expression.
    ///
    /// A fixed time that a daylight-saving change skips runs at the first instant after the gap,
    /// and one that it repeats runs the first time only.
    Cron {
        /// Five fields, six with seconds first, or seven with the year last; as the user wrote it.
        expression: Cow<'static, str>,
        /// An IANA name, such as `Asia/Shanghai`.
        timezone: Cow<'static, str>,
    },
    /// At each multiple of this interval since the Unix epoch.
    Every(#[serde(with = "time::seconds")] Duration),
    /// This long after the end of the last run.
    FixedDelay(#[serde(with = "time::seconds")] Duration),
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron { expression, timezone } => write!(f, "{} ({timezone})", expression.trim()),
            Self::Every(interval) => write!(f, "every {}", duration::format(*interval)),
            Self::FixedDelay(delay) => write!(f, "{} after each run", duration::format(*delay)),
        }
    }
}

impl Timing {
    /// Checks the timing and prepares it for searching. The error gives the cause and the mend.
    #[doc(hidden)]
    pub fn ticks(&self) -> Result<Ticks, String> {
        Ok(Ticks(match self {
            Self::Cron { expression, timezone } => {
                Rule::Cron(Box::new(Cron::new(expression, timezone)?))
            }
            Self::Every(interval) => Rule::Every(positive(*interval)?),
            Self::FixedDelay(delay) => Rule::FixedDelay(positive(*delay)?),
        }))
    }
}

fn positive(interval: Duration) -> Result<Millis, String> {
    match time::span(interval) {
        0 => Err(r#"an interval of zero would never rest; give one such as "1s""#.into()),
        span => Ok(span),
    }
}

/// What becomes of the ticks that were missed while no node ran, or behind an unfinished run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Misfire {
    /// One run stands for them all.
    #[default]
    Once,
    /// None of them runs.
    Skip,
    /// Each of them runs.
    All,
}

impl FromStr for Misfire {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "once" => Ok(Self::Once),
            "skip" => Ok(Self::Skip),
            "all" => Ok(Self::All),
            _ => Err(format!(r#"{text:?} is not a misfire rule; write "once", "skip" or "all""#)),
        }
    }
}

/// A checked [`Timing`], which finds its ticks.
#[derive(Clone, Debug)]
pub struct Ticks(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Cron(Box<Cron>),
    Every(Millis),
    FixedDelay(Millis),
}

impl Ticks {
    /// The first tick strictly after `time`, or `None` if the schedule has run out. For a fixed
    /// delay, `time` is the end of the last run.
    pub fn after(&self, time: Millis) -> Option<Millis> {
        let tick = match &self.0 {
            Rule::Cron(cron) => cron.after(time),
            Rule::Every(interval) => self.latest(time)?.checked_add(*interval),
            Rule::FixedDelay(delay) => time.checked_add(*delay),
        };
        tick.filter(|&tick| tick < NEVER)
    }

    /// The last tick at or before `time`, if there was one. For a fixed delay it is `time`.
    pub fn latest(&self, time: Millis) -> Option<Millis> {
        match &self.0 {
            Rule::Cron(cron) => cron.latest(time),
            Rule::Every(interval) => time.checked_sub(time.rem_euclid(*interval)),
            Rule::FixedDelay(_) => Some(time),
        }
    }
}
