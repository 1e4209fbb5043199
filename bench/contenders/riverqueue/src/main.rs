//! riverqueue, tuned for throughput. It keeps a job that succeeds in the table that it waited in.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness::{Library, pad, tally};
use riverqueue::migrate::PostgresMigrator;
use riverqueue::{
    BoxError, Client, Job, JobArgs, QueueConfig, RunHandle, WorkContext, WorkOutcome, Workers,
};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;

#[derive(Clone, Debug, Serialize, Deserialize, JobArgs)]
#[river(kind = "noop")]
struct Noop {
    n: u32,
    pad: String,
}

async fn noop(_: WorkContext, job: Job<Noop>) -> Result<WorkOutcome, BoxError> {
    tally::record(job.args.n);
    Ok(WorkOutcome::Complete)
}

struct Contender(Client);

impl Library for Contender {
    type Worker = RunHandle;

    async fn connect(url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new().test_before_acquire(false);
        let pool = pool.min_connections(24).max_connections(24).connect(url).await?;
        PostgresMigrator::new(pool.clone()).migrate_up().await?;
        let mut workers = Workers::new();
        workers.add_fn(noop)?;
        let queue = QueueConfig::new(2_000)
            .with_fetch_cooldown(Duration::from_millis(2))
            .with_fetch_poll_interval(Duration::from_millis(10));
        Ok(Self(Client::builder(pool).workers(workers).queue("default", queue).build()?))
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        self.0.insert(Noop { n, pad: pad(n) }).await?;
        Ok(())
    }

    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        ensure!(steps == 0, "riverqueue stores no step's output");
        self.0.insert_many::<Noop, _>(numbers.map(|n| Noop { n, pad: pad(n) })).await?;
        Ok(())
    }

    async fn start(&self) -> Result<RunHandle> {
        Ok(self.0.start()?)
    }

    async fn stop(&self, mut worker: RunHandle) -> Result<()> {
        Ok(worker.stop().await?)
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
