//! SQLite.

use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{ConnectOptions, Sqlite, SqliteConnection};

use super::connection::{Connection, Guard, driver};
use super::dialect::{CLAIMED, Claim, Class, Dialect, Role, assignments, matches};
use super::query::{self, Cells, Column, Value};

pub struct SqliteDialect;

const NAME: &str = "SQLite";

pub async fn connect(options: &SqliteConnectOptions) -> sqlx::Result<Box<dyn Connection>> {
    let options = options
        .clone()
        .synchronous(SqliteSynchronous::Full)
        // On macOS a plain fsync does not reach the disk.
        .pragma("fullfsync", "ON")
        // SQLite's own waiting backs off to 100 ms, and so misses the gaps that a busy writer
        // leaves. A short wait that is repeated finds them.
        .busy_timeout(Duration::from_millis(3))
        // A batch of scattered jobs changes thousands of pages, and each would end in a checkpoint.
        .pragma("wal_autocheckpoint", "8000")
        .row_buffer_size(1024);
    Ok(Box::new(options.connect().await?))
}

driver!(NAME, SqliteConnection, SqliteRow, bind);

impl Guard for SqliteConnection {
    fn has_lost_transaction(&mut self) -> BoxFuture<'_, sqlx::Result<bool>> {
        // SQLite refuses to begin inside a transaction.
        Box::pin(async { Ok(self.script("BEGIN; ROLLBACK".into()).await.is_ok()) })
    }

    fn allow_commits(&mut self, allow: bool) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async move {
            self.lock_handle().await?.set_commit_hook(move || allow);
            Ok(())
        })
    }
}

type Query<'a> = sqlx::query::Query<'a, Sqlite, SqliteArguments>;

fn bind<'a>(query: Query<'a>, value: &'a Value<'a>) -> Query<'a> {
    match value {
        Value::Int(int) => query.bind(int),
        Value::Text(text) => query.bind(text),
        Value::Id(id) => query.bind(id.as_bytes().as_slice()),
        Value::Rows(columns) => query.bind(query::to_json(columns)),
    }
}

impl Dialect for SqliteDialect {
    fn name(&self) -> &'static str {
        NAME
    }

    fn migrations(&self) -> &'static [&'static str] {
        &[include_str!("../../migrations/sqlite/0001_init.sql")]
    }

    fn now(&self) -> Option<&'static str> {
        None
    }

    fn settings(&self, role: Role) -> Option<&'static str> {
        Some(match role {
            // The writer's batches outgrow the default of 2 MB, and would be spilled and read back.
            Role::Handler => "PRAGMA cache_size = -5000",
            // Any other connection loses its cache at each of the writer's commits.
            Role::Engine | Role::Caller => "PRAGMA cache_size = -500",
        })
    }

    fn begin(&self) -> &'static str {
        // A deferred transaction that has read fails at once when it comes to write.
        "BEGIN IMMEDIATE"
    }

    fn has_one_writer(&self) -> bool {
        true
    }

    fn obeys_statistics(&self) -> bool {
        true
    }

    fn rows(&self, columns: &[Column<'_>], placeholder: &mut dyn FnMut() -> String) -> String {
        let columns = columns.iter().enumerate().map(|(i, Column { name, cells })| match cells {
            Cells::Id(_) => format!("unhex(value ->> {i}) AS {name}"),
            Cells::Int(_) | Cells::Text(_) => format!("value ->> {i} AS {name}"),
        });
        let columns = columns.collect::<Vec<_>>().join(", ");
        format!("(SELECT {columns} FROM jsonb_each({})) r", placeholder())
    }

    fn join(&self, table: &str, key: &[(&str, &str)]) -> String {
        // The planner never reorders a `CROSS JOIN`, whatever the statistics say.
        format!("{{rows}} CROSS JOIN {{{table}}} t ON {}", matches(key))
    }

    fn by_index(&self, table: &str, index: &str) -> String {
        format!("{{{table}}} t INDEXED BY {{{table}_{index}}}")
    }

    fn update(
        &self,
        table: &str,
        key: &[(&str, &str)],
        set: &[(&str, &str)],
        filter: &str,
    ) -> String {
        let (set, key) = (assignments("", set), matches(key));
        format!("UPDATE {{{table}}} AS t SET {set} FROM {{rows}} WHERE {key} AND {filter}")
    }

    fn delete(&self, table: &str, key: &[(&str, &str)], filter: Option<&str>) -> String {
        // Tables without a rowid are only ever deleted from by key.
        let Some(filter) = filter else {
            let (columns, cells): (Vec<_>, Vec<_>) = key.iter().copied().unzip();
            let (columns, cells) = (columns.join(", "), cells.join(", "));
            return format!(
                "DELETE FROM {{{table}}} WHERE ({columns}) IN (SELECT {cells} FROM {{rows}})"
            );
        };
        let rows = self.join(table, key);
        format!(
            "DELETE FROM {{{table}}} WHERE rowid IN (SELECT t.rowid FROM {rows} WHERE {filter})"
        )
    }

    fn lock(&self) -> &'static str {
        ""
    }

    fn lock_unless_locked(&self) -> &'static str {
        ""
    }

    fn survey(&self) -> Option<&'static str> {
        Some(
            "WITH RECURSIVE lanes (lane) AS (
                 SELECT min(lane) FROM {job} INDEXED BY {job_claim}
                 UNION ALL
                 SELECT (SELECT min(lane) FROM {job} INDEXED BY {job_claim} WHERE lane > lanes.lane)
                 FROM lanes WHERE lane IS NOT NULL)
             SELECT {now}, lane, (SELECT run_at FROM {job} INDEXED BY {job_claim}
                                  WHERE lane = lanes.lane AND owner IS NULL ORDER BY run_at LIMIT 1)
             FROM lanes",
        )
    }

    fn claim(&self) -> Claim {
        Claim::Updating(format!(
            "UPDATE {{job}} SET owner = {{owner}}, pass = pass + 1
             WHERE rowid IN (
                 SELECT rowid FROM {{job}} INDEXED BY {{job_claim}}
                 WHERE lane = {{lane}} AND (run_at, id) > ({{after_run_at}}, {{after_id}})
                   AND run_at <= {{now}} AND owner IS NULL
                 ORDER BY run_at, id LIMIT {{limit}})
             RETURNING pass, {CLAIMED}"
        ))
    }

    fn lock_migrations(&self) -> &'static str {
        "SELECT 1"
    }

    fn count_tables(&self) -> &'static str {
        "SELECT count(*) FROM sqlite_schema WHERE name = {table}"
    }

    fn adopt(&self) -> Option<&'static str> {
        Some("PRAGMA journal_mode = WAL")
    }

    fn describe(&self) -> &'static str {
        "SELECT sqlite_version(), synchronous >= 2 FROM pragma_synchronous"
    }

    fn classify(&self, error: &dyn sqlx::error::DatabaseError) -> Class {
        const BUSY: u32 = 5;
        const LOCKED: u32 = 6;
        const PROTOCOL: u32 = 15;
        match error.code().and_then(|code| code.parse::<u32>().ok()).map(|code| code & 0xff) {
            // The lock is the whole file's, so no other row would fare better.
            Some(BUSY | LOCKED | PROTOCOL) => Class::Unavailable,
            _ => Class::Permanent,
        }
    }
}
