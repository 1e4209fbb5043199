//! Where a job or a step stands.

use std::fmt;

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
}

impl Status {
    const ALL: [(Self, &'static str); 8] = [
        (Self::Queued, "queued"),
        (Self::Running, "running"),
        (Self::Retrying, "retrying"),
        (Self::Waiting, "waiting"),
        (Self::Undoing, "undoing"),
        (Self::Succeeded, "succeeded"),
        (Self::Failed, "failed"),
        (Self::Cancelled, "cancelled"),
    ];

    /// Whether the job has succeeded, failed or been cancelled.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }

    /// The status that a `status` column stands for.
    #[doc(hidden)]
    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).map(|(status, _)| *status)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

/// Where a step, sleep, wait, spawn or join stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It has started, and no end is recorded.
    Running,
    /// It waits for a time or a signal.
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
