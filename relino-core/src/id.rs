//! The identity of a job.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The id of one job: a UUIDv7, made by the process that enqueues it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(Uuid);

impl JobId {
    /// Sorts before every real id.
    #[doc(hidden)]
    pub const MIN: Self = Self(Uuid::nil());

    /// Sorts after every real id.
    #[doc(hidden)]
    pub const MAX: Self = Self(Uuid::max());

    /// A new id, greater than every other that this process has made.
    #[doc(hidden)]
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }
}

impl From<Uuid> for JobId {
    fn from(uuid: Uuid) -> Self {
        Self(uuid)
    }
}

impl From<JobId> for Uuid {
    fn from(id: JobId) -> Self {
        id.0
    }
}

impl FromStr for JobId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A positive number that no other process will draw.
pub fn random() -> i64 {
    // The second half of a UUIDv7 comes from a generator that the operating system seeds.
    (Uuid::now_v7().as_u64_pair().1 & i64::MAX as u64) as i64
}
