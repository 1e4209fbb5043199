//! What the driver and a contender's process tell each other, as one line of JSON each.
//!
//! The driver sends an [`Order`]. A client answers with [`Enqueued`] and exits. A worker reports
//! each [`Stage`], waits for an empty line before it starts and before it stops, and ends with
//! [`Stopped`].

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// What a process is to do.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub url: String,
    pub role: Role,
}

/// A way to enqueue, or the worker.
#[derive(Serialize, Deserialize)]
pub enum Role {
    /// Enqueue in large calls.
    Bulk { jobs: u32, steps: u32 },
    /// Enqueue from many tasks, each awaiting one job at a time.
    Single { jobs: u32 },
    /// Enqueue so slowly that each job finds the worker idle.
    Paced { jobs: u32 },
    /// Run `units` jobs or steps. If `timed`, note when each starts.
    Worker { units: u32, timed: bool },
}

/// A client's result.
#[derive(Serialize, Deserialize)]
pub struct Enqueued {
    pub elapsed: Duration,
    /// When each job's enqueue call began, for [`Role::Paced`].
    pub called_at: Vec<SystemTime>,
}

/// How far a worker has come.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Connected,
    Started,
    AllRan,
}

/// A worker's result, sent only if everything ran exactly once.
#[derive(Serialize, Deserialize)]
pub struct Stopped {
    /// Peak resident memory, where the system tells it.
    pub peak_bytes: Option<u64>,
    /// When each handler started, for a timed worker.
    pub started_at: Vec<SystemTime>,
}

pub(crate) fn send(message: &impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(message)?);
    Ok(())
}

pub(crate) async fn await_line() -> Result<String> {
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?;
    Ok(line.context("the driver has gone")??)
}
