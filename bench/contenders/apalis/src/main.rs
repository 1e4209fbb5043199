//! apalis-postgres or apalis-sqlite, whichever the argument names, tuned for throughput.
//! Both keep a job that succeeds in the table that it waited in.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use apalis::prelude::*;
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use harness::{Background, Library, Payload, tally};
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

async fn postgres(url: &str) -> Result<PostgresStorage<Payload>> {
    let pool = PgPoolOptions::new().test_before_acquire(false).connect(url).await?;
    PostgresStorage::setup(&pool).await?;
    let config = apalis_postgres::Config::default().batch_size(5_000).lock_tasks(false);
    Ok(PostgresStorage::new(&pool).with_config(config))
}

async fn sqlite(url: &str) -> Result<SqliteStorage<Payload>> {
    // `setup` would turn `synchronous` off. These are its other settings, for every connection.
    let options = url
        .parse::<SqliteConnectOptions>()?
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("temp_store", "MEMORY")
        .pragma("cache_size", "64000")
        .pragma("journal_size_limit", "67108864");
    let pool = SqlitePoolOptions::new().test_before_acquire(false).max_connections(4);
    let pool = pool.connect_with(options).await?;
    SqliteStorage::migrations().run(&pool).await?;
    let config = apalis_sqlite::Config::default().batch_size(1_000).lock_tasks(false);
    Ok(SqliteStorage::new(&pool).with_config(config))
}

async fn noop(job: Payload) -> Result<(), BoxDynError> {
    tally::record(job.n);
    Ok(())
}

// A function that is generic over the storage would have to repeat all of the worker's bounds.
macro_rules! contender {
    ($name:ident, $storage:ty, $connect:ident) => {
        struct $name($storage);

        impl Library for $name {
            type Worker = Background;

            async fn connect(url: &str) -> Result<Self> {
                $connect(url).await.map(Self)
            }

            async fn enqueue(&self, n: u32) -> Result<()> {
                Ok(self.0.clone().push(n.into()).await?)
            }

            async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
                ensure!(steps == 0, "apalis has no steps");
                Ok(self.0.clone().push_bulk(numbers.map(Payload::from).collect()).await?)
            }

            async fn start(&self) -> Result<Background> {
                let storage = self.0.clone().poll_with_interval(Duration::from_millis(10));
                let worker = WorkerBuilder::new("bench").backend(storage).build(noop);
                Ok(Background::spawn(|signal| worker.run_until(signal)))
            }

            async fn stop(&self, worker: Background) -> Result<()> {
                worker.stop().await
            }
        }
    };
}

contender!(Postgres, PostgresStorage<Payload>, postgres);
contender!(Sqlite, SqliteStorage<Payload>, sqlite);

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("postgres") => harness::main::<Postgres>(),
        Some("sqlite") => harness::main::<Sqlite>(),
        _ => bail!("the argument must be `postgres` or `sqlite`"),
    }
}
