//! What every contender's program shares.
//!
//! A contender implements [`Library`] and calls [`main`]. The driver starts that program once as a
//! client and once as a worker, and talks to it in the [`protocol`].

mod background;
mod client;
pub mod protocol;
pub mod tally;
mod worker;

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing_subscriber::filter::LevelFilter;

pub use background::Background;
use protocol::{Order, Role};

/// How many jobs a bulk enqueue puts in one call.
pub const JOBS_PER_CALL: u32 = 5_000;

/// How many tasks enqueue single jobs side by side.
pub const TASKS: u32 = 64;

/// A job library, as the workloads use it. Jobs are numbered from 0.
///
/// A job with no steps carries its number and [`pad`], and passes the number to [`tally::record`].
/// Step `i` of job `n` records `n * steps + i`.
pub trait Library: Sized + Send + Sync + 'static {
    /// A running worker.
    type Worker;

    /// Connects, and creates the tables.
    fn connect(url: &str) -> impl Future<Output = Result<Self>>;

    /// Enqueues one job with no steps.
    fn enqueue(&self, n: u32) -> impl Future<Output = Result<()>> + Send;

    /// Enqueues jobs of `steps` steps each, in one call.
    fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> impl Future<Output = Result<()>>;

    /// Starts a worker in the background.
    fn start(&self) -> impl Future<Output = Result<Self::Worker>>;

    /// Stops the worker and waits for it.
    fn stop(&self, worker: Self::Worker) -> impl Future<Output = Result<()>>;
}

/// The text that makes `{"n":…,"pad":"…"}` 30 bytes long.
pub fn pad(n: u32) -> String {
    let digits = n.checked_ilog10().unwrap_or(0) as usize + 1;
    "x".repeat(30 - r#"{"n":,"pad":""}"#.len() - digits)
}

/// The arguments of a job with no steps, for libraries that take any type.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    pub n: u32,
    pad: String,
}

impl From<u32> for Payload {
    fn from(n: u32) -> Self {
        Self { n, pad: pad(n) }
    }
}

/// Carries out the order that the driver sends on standard input.
#[tokio::main]
pub async fn main<L: Library>() -> Result<()> {
    tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(std::io::stderr).init();
    let order: Order = serde_json::from_str(&protocol::await_line().await?)
        .context("this program takes its orders from the driver")?;
    let library = L::connect(&order.url).await?;
    match order.role {
        Role::Bulk { jobs, steps } => client::bulk(library, jobs, steps).await,
        Role::Single { jobs } => client::single(library, jobs).await,
        Role::Paced { jobs } => client::paced(library, jobs).await,
        Role::Worker { units, timed } => worker::run(library, units, timed).await,
    }
}
