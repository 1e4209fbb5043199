//! graphile_worker, tuned for throughput. It deletes a job that succeeds.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext,
    WorkerUtils,
};
use harness::{Library, Payload, tally};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;
use tokio::task::JoinHandle;

#[derive(Clone, Serialize, Deserialize)]
struct Noop(Payload);

impl TaskHandler for Noop {
    const IDENTIFIER: &'static str = "noop";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        tally::record(self.0.n);
    }
}

struct Contender {
    worker: Arc<Worker>,
    client: WorkerUtils,
}

impl Library for Contender {
    type Worker = JoinHandle<Result<()>>;

    async fn connect(url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new().test_before_acquire(false).max_connections(24);
        let worker = Worker::options()
            .pg_pool(pool.connect(url).await?)
            .concurrency(500)
            .poll_interval(Duration::from_millis(5))
            .complete_job_batch_delay(Duration::from_millis(5))
            .local_queue(LocalQueueConfig::default().with_size(1_000).with_queue_count(4))
            .listen_os_shutdown_signals(false)
            .define_job::<Noop>()
            .init()
            .await?;
        Ok(Self { client: worker.create_utils(), worker: Arc::new(worker) })
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        self.client.add_job(Noop(n.into()), JobSpec::default()).await?;
        Ok(())
    }

    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        ensure!(steps == 0, "graphile_worker has no steps");
        let spec = JobSpec::default();
        let jobs: Vec<_> = numbers.map(|n| (Noop(n.into()), &spec)).collect();
        self.client.add_jobs(&jobs).await?;
        Ok(())
    }

    async fn start(&self) -> Result<Self::Worker> {
        let worker = self.worker.clone();
        Ok(tokio::spawn(async move { Ok(worker.run().await?) }))
    }

    async fn stop(&self, worker: Self::Worker) -> Result<()> {
        self.worker.request_shutdown();
        worker.await?
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
