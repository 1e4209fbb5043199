//! Clients that work side by side, each awaiting one call at a time.

use std::time::{Duration, Instant};

use anyhow::Result;
use bench::database::Dialect;
use futures_util::future::try_join_all;
use harness::TASKS;
use relino::Transaction;
use sqlx::{Connection, MySqlConnection, PgConnection, SqliteConnection};

use crate::jobs::plain;
use crate::rig::Rig;

/// How many connections to a server enqueue in transactions.
const CONNECTIONS: u32 = 16;

/// Makes `call(n)` for each `n` below `count`, 64 at a time.
pub async fn each<T>(count: u32, call: impl AsyncFn(u32) -> relino::Result<T>) -> Result<()> {
    let call = &call;
    let task = |first| async move {
        for n in (first..count).step_by(TASKS as usize) {
            call(n).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..TASKS).map(task)).await.map(drop)
}

/// Enqueues each plain job in a transaction of its own, and gives the time that all took.
pub async fn in_transactions(rig: &Rig) -> Result<Duration> {
    match rig.database.dialect {
        // More connections would only sleep on the write lock.
        Dialect::Sqlite => transact::<SqliteConnection>(rig, 1).await,
        Dialect::Postgres => transact::<PgConnection>(rig, CONNECTIONS).await,
        Dialect::MySql => transact::<MySqlConnection>(rig, CONNECTIONS).await,
    }
}

async fn transact<C>(rig: &Rig, connections: u32) -> Result<Duration>
where
    C: Connection<Database: sqlx::Database<Connection = C>> + Transaction,
{
    let open = try_join_all((0..connections).map(|_| C::connect(&rig.database.url))).await?;
    let start = Instant::now();
    let task = |(mut connection, first): (C, u32)| async move {
        for n in (first..rig.jobs).step_by(connections as usize) {
            let mut tx = connection.begin().await?;
            rig.relino.enqueue_in(&mut tx, plain(n)).await?;
            tx.commit().await?;
        }
        anyhow::Ok(())
    };
    try_join_all(open.into_iter().zip(0..).map(task)).await?;
    Ok(start.elapsed())
}
