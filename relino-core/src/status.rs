//! Where a job or a step stands.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Not yet started: it waits for its time or for a free slot.
    Queued = 0,
    /// A node has it.
    Running = 1,
    /// An attempt failed, and another will follow.
    Retrying = 2,
    /// Suspended in a sleep, a wait for a signal, a join or a step's backoff.
    Waiting = 3,
    /// It failed or was cancelled, and its undo steps have not all run yet.
    Undoing = 4,
    /// It returned `Ok`.
    Succeeded = 5,
    /// It will not be tried again unless someone asks.
    Failed = 6,
    /// It was cancelled before it could end by itself.
    Cancelled = 7,
    /// It waits for its turn in a sequence, or for room under a limit.
    Blocked = 8,
}

impl Status {
    /// Every status, in the order of a job's life.
    pub const ALL: [Self; 9] = [
        Self::Queued,
        Self::Blocked,
        Self::Running,
        Self::Waiting,
        Self::Retrying,
        Self::Undoing,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
    ];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Blocked => "blocked",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Retrying => "retrying",
            Self::Undoing => "undoing",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the job has succeeded, failed or been cancelled.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }

    /// The status of a job whose row has this one, given whether a node has the job.
    #[doc(hidden)]
    pub fn shown(self, is_owned: bool) -> Self {
        if is_owned && self != Self::Undoing { Self::Running } else { self }
    }

    /// The status that a `status` column stands for.
    #[doc(hidden)]
    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|status| *status as i64 == code)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().to_ascii_lowercase().replace("canceled", "cancelled");
        Self::ALL.into_iter().find(|status| status.as_str() == word).ok_or_else(|| {
            format!(
                "{text:?} is not a status; use one of: {}",
                Self::ALL.map(Self::as_str).join(", ")
            )
        })
    }
}

/// Where a step, sleep, wait, spawn or join stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It has started, and no end is recorded.
    Running,
    /// It waits for a time, a signal, or room under its `rate`.
    Waiting,
    /// A try failed, and the step's own budget allows another.
    Retrying,
    /// Its result is recorded.
    #[default]
    Succeeded,
    /// Its error went to the job's code.
    Failed,
    /// Nobody knows whether it took effect, and an operator must say.
    InDoubt,
    /// It succeeded, and its undo step has since succeeded too.
    Undone,
}

/// What kind of thing a record inside a job stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepKind {
    /// A `#[step]` function or an inline step.
    #[default]
    Step,
    /// A sleep.
    Sleep,
    /// A wait for a signal.
    Signal,
    /// The start of child jobs.
    Spawn,
    /// A wait for child jobs.
    Join,
}
