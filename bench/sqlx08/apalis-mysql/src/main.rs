//! apalis-mysql, tuned for throughput. It keeps a job that succeeds in the table that it waited in.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use apalis::prelude::*;
use apalis_mysql::{Config, MySqlPool, MySqlStorage, PoolOptions};
use harness::{Background, Library, Payload, tally};

async fn noop(job: Payload) -> Result<(), BoxDynError> {
    tally::record(job.n);
    Ok(())
}

struct Contender {
    pool: MySqlPool,
    config: Config,
}

impl Library for Contender {
    type Worker = Background;

    async fn connect(url: &str) -> Result<Self> {
        // Each job costs two commits, and only those of different connections share a flush.
        let pool = PoolOptions::new().test_before_acquire(false);
        let pool = pool.min_connections(32).max_connections(32).connect(url).await?;
        MySqlStorage::setup(&pool).await?;
        let poll = StrategyBuilder::new().apply(IntervalStrategy::new(Duration::from_millis(10)));
        let config = Config::new("default").set_buffer_size(1_000).with_poll_interval(poll.build());
        Ok(Self { pool, config })
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        let mut storage = MySqlStorage::new_with_config(&self.pool, &self.config);
        Ok(storage.push(Payload::from(n)).await?)
    }

    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        ensure!(steps == 0, "apalis has no steps");
        let mut storage = MySqlStorage::new_with_config(&self.pool, &self.config);
        Ok(storage.push_bulk(numbers.map(Payload::from).collect()).await?)
    }

    async fn start(&self) -> Result<Background> {
        let storage = MySqlStorage::<Payload, _, _>::new_with_config(&self.pool, &self.config);
        let worker = WorkerBuilder::new("bench").backend(storage).build(noop);
        Ok(Background::spawn(|signal| worker.run_until(signal)))
    }

    async fn stop(&self, worker: Background) -> Result<()> {
        worker.stop().await
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
