//! The one error that relino's calls return.

use std::sync::Arc;
use std::time::Duration;

use relino_core::failure::Failure;
use relino_core::id::JobId;

/// A result whose error is relino's own.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to relino did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a request or a call breaks a rule or a limit. Nothing was stored.
    #[error("{0}")]
    Invalid(String),
    /// The database does not hold what this program expects.
    #[error("{0}")]
    Schema(String),
    /// The database refused, or could not be reached.
    #[error("the database failed: {}", reason(.0))]
    Database(Arc<sqlx::Error>),
    /// The database did not answer in time.
    #[error("the database did not answer within {} s", .0.as_secs_f32())]
    Timeout(Duration),
    /// The database went away during a commit, and did not come back in time to tell whether that
    /// landed. Give a job a key to make enqueueing it again safe.
    #[error("the change may or may not have been stored: {0}")]
    Unconfirmed(Box<Error>),
    /// There is no such job: it was never stored, or it ended and was not kept.
    #[error("there is no job {0}; it was never committed, or it ended and was not kept")]
    NotFound(JobId),
    /// There is no schedule of this name.
    #[error("there is no schedule named {0:?}")]
    NoSchedule(String),
    /// The job has already ended.
    #[error("job {0} has already ended")]
    Ended(JobId),
    /// The job failed for good.
    #[error("the job failed: {0}")]
    Failed(Box<Failure>),
    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,
}

impl Error {
    /// The failure of the job's last attempt, if this error reports a failed job.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// What the database itself reported.
    pub(crate) fn reported(&self) -> Option<&(dyn sqlx::error::DatabaseError + 'static)> {
        self.sqlx()?.as_database_error()
    }

    pub(crate) fn sqlx(&self) -> Option<&sqlx::Error> {
        match self {
            Self::Database(error) => Some(error),
            _ => None,
        }
    }
}

/// sqlx would add a line number of PostgreSQL's own source.
fn reason(error: &sqlx::Error) -> String {
    match error.as_database_error().map(|error| (error.message(), error.code())) {
        Some((message, Some(code))) => format!("{message} (code {code})"),
        _ => error.to_string(),
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}
