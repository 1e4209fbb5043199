//! When a job runs by itself.

mod cron;
mod spelling;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::cron::Cron;
pub use self::cron::{check_expression, check_timezone};
use crate::time::{self, Millis, NEVER};

/// The time zone of a cron expression that names none.
pub const DEFAULT_TIMEZONE: &str = "UTC";

/// The ticks of a job, and what to do with those that come at a bad moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// When the ticks fall.
    pub timing: Timing,
    /// What becomes of ticks that were missed while no node ran.
    pub misfire: Misfire,
    /// Whether a tick may start while the last is unfinished.
    pub overlap: bool,
    /// Whether the schedule ticks at all.
    pub enabled: bool,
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
    Every(Duration),
    /// This long after the end of the last run.
    FixedDelay(Duration),
}

impl Timing {
    /// Checks the timing and prepares it for searching. The error gives the cause and the mend.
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

/// What becomes of the ticks that were missed while no node ran.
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
