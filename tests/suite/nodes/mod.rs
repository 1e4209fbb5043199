//! Real worker processes, and the faults that befall them.

#![cfg(unix)]

mod commits;
mod fencing;
mod heartbeat;
pub mod jobs;
mod kills;
mod memory;
mod outages;
mod shutdown;
mod takeover;

use relino::{Cause, Handle, Relino, Request};
use serde::de::DeserializeOwned;
use sqlx::{Connection, SqliteConnection};

use crate::support::{Kind, Site, eventually, output};

/// Enqueues `request`, and waits for its output.
async fn run<T: DeserializeOwned>(relino: &Relino, request: Request<T>) -> T {
    output(&relino.enqueue(request).await.unwrap()).await
}

/// The causes of the failures that `job` has had.
async fn causes<T>(job: &Handle<T>) -> Vec<Cause> {
    job.failures().await.unwrap().iter().map(relino::Failure::cause).collect()
}

/// The id of `job`, from which a proxy can know the messages about it.
fn id_bits<T>(job: &Handle<T>) -> u128 {
    u128::from_str_radix(&job.id().to_string().replace('-', ""), 16).unwrap()
}

/// Waits until `select` gives a row, and gives its first column.
async fn first_row(site: &Site, select: &str) -> i64 {
    let mut rows = Vec::new();
    eventually(async || {
        rows = site.sql(select).await;
        if rows.is_empty() {
            // Each look is a new login, which is costly.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
        !rows.is_empty()
    })
    .await;
    rows[0]
}

/// Waits until a live node called `name` has registered. Gives the time of its last heartbeat.
async fn registered(site: &Site, name: &str) -> i64 {
    let select = format!("SELECT seen_at FROM ns_node WHERE name = '{name}' AND lost_at IS NULL");
    first_row(site, &select).await
}

/// Waits until the node has had time for some more heartbeats, and so for some rounds of its reaper.
async fn beats_on(site: &Site, name: &str) {
    let then = registered(site, name).await + 1000;
    first_row(site, &format!("SELECT id FROM ns_node WHERE name = '{name}' AND seen_at > {then}"))
        .await;
}

/// Waits until the node has been declared lost, and gives when.
async fn declared_lost(site: &Site, name: &str) -> i64 {
    first_row(site, &format!("SELECT lost_at FROM ns_node WHERE name = '{name}' AND lost_at > 0"))
        .await
}

/// On SQLite, takes the write lock and keeps it until the connection is dropped.
async fn lock_if_sqlite(site: &Site) -> Option<SqliteConnection> {
    if site.kind() != Kind::Sqlite {
        return None;
    }
    let mut connection = SqliteConnection::connect(&site.url).await.unwrap();
    eventually(async || sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut connection).await.is_ok())
        .await;
    Some(connection)
}
