//! durare on PostgreSQL or SQLite, tuned for throughput. It keeps every workflow and step.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use durare::{
    Client, DurableContext, DurableEngine, PostgresProvider, SqliteProvider, StateProvider,
    WorkflowOptions, WorkflowQueue,
};
use futures_util::{TryStreamExt, stream};
use harness::{Library, Payload, tally};
use serde::Serialize;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

const QUEUE: &str = "default";
const POOL: u32 = 8;
const IN_FLIGHT: usize = 256;
const POLL: Duration = Duration::from_millis(10);

async fn noop(_: DurableContext, job: Payload) -> durare::Result<()> {
    tally::record(job.n);
    Ok(())
}

async fn stepped(ctx: DurableContext, (n, steps): (u32, u32)) -> durare::Result<()> {
    for unit in n * steps..(n + 1) * steps {
        ctx.step("count", move || async move {
            tally::record(unit);
            Ok(unit)
        })
        .await?;
    }
    Ok(())
}

async fn postgres(url: &str) -> Result<Arc<dyn StateProvider>> {
    let pool = PgPoolOptions::new().test_before_acquire(false);
    let pool = pool.min_connections(POOL).max_connections(POOL).connect(url).await?;
    Ok(Arc::new(PostgresProvider::from_pool(pool)))
}

async fn sqlite(url: &str) -> Result<Arc<dyn StateProvider>> {
    let options = url
        .parse::<SqliteConnectOptions>()?
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    // Several connections would sleep on the write lock, and make the dispatcher's claims fail.
    let pool = SqlitePoolOptions::new().test_before_acquire(false).max_connections(1);
    Ok(Arc::new(SqliteProvider::from_pool(pool.connect_with(options).await?)))
}

struct Contender {
    client: Client,
    engine: DurableEngine,
}

impl Contender {
    async fn submit(&self, workflow: &str, input: impl Serialize) -> Result<()> {
        self.client.enqueue::<_, ()>(QUEUE, workflow, input, WorkflowOptions::default()).await?;
        Ok(())
    }
}

impl Library for Contender {
    type Worker = ();

    async fn connect(url: &str) -> Result<Self> {
        let provider =
            if url.starts_with("sqlite:") { sqlite(url).await? } else { postgres(url).await? };
        let queue = WorkflowQueue::new(QUEUE)
            .worker_concurrency(IN_FLIGHT)
            .max_tasks_per_iteration(IN_FLIGHT)
            .base_polling_interval(POLL)
            .max_polling_interval(POLL);
        let mut engine = DurableEngine::builder(provider.clone());
        engine.register("noop", noop).register("stepped", stepped).register_queue(queue);
        Ok(Self { client: Client::new(provider), engine: engine.build().await? })
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        self.submit("noop", Payload::from(n)).await
    }

    /// durare has no call for many workflows.
    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        let submit = |n| async move {
            if steps == 0 {
                self.enqueue(n).await
            } else {
                self.submit("stepped", (n, steps)).await
            }
        };
        stream::iter(numbers.map(Ok)).try_for_each_concurrent(POOL as usize, submit).await
    }

    async fn start(&self) -> Result<()> {
        Ok(self.engine.launch().await?)
    }

    async fn stop(&self, (): ()) -> Result<()> {
        Ok(self.engine.shutdown(Duration::from_secs(10)).await?)
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
