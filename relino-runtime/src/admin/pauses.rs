//! Pauses and resumes job names and queues.

use relino_core::name;

use super::Admin;
use crate::client::with;
use crate::error::{Error, Result};
use crate::store::pause::{self, Pauses};

impl Admin {
    /// The job names and queues that are paused.
    pub async fn pauses(&self) -> Result<Pauses> {
        with!(self.0, read, |session| pause::all(session).await?)
    }

    /// Stops every node from claiming jobs of this name, within its `poll_interval`. They can still be
    /// enqueued, and those that are running go on until they end or wait.
    pub async fn pause_job(&self, name: &str) -> Result<()> {
        self.pause(&stored(pause::JOB, name)?).await
    }

    /// Pauses a queue, as [`Admin::pause_job`] does a name.
    pub async fn pause_queue(&self, queue: &str) -> Result<()> {
        self.pause(&stored(pause::QUEUE, queue)?).await
    }

    /// Ends the pause of a job name. Gives whether it was paused.
    pub async fn resume_job(&self, name: &str) -> Result<bool> {
        self.resume(&stored(pause::JOB, name)?).await
    }

    /// Ends the pause of a queue. Gives whether it was paused.
    pub async fn resume_queue(&self, queue: &str) -> Result<bool> {
        self.resume(&stored(pause::QUEUE, queue)?).await
    }

    async fn pause(&self, stored: &str) -> Result<()> {
        with!(self.0, write, |session| pause::pause(session, stored).await?)
    }

    async fn resume(&self, stored: &str) -> Result<bool> {
        with!(self.0, write, |session| pause::resume(session, stored).await?)
    }
}

fn stored(prefix: &str, name: &str) -> Result<String> {
    name::check("name", name).map_err(Error::Invalid)?;
    Ok(format!("{prefix}{name}"))
}
