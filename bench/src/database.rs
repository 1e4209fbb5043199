//! The driver's own connection, which treats every contender's tables alike.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

const POLL: Duration = Duration::from_millis(1);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    MySql,
}

pub struct Database {
    pub url: String,
    pub dialect: Dialect,
    connection: AnyConnection,
}

impl Database {
    pub async fn connect(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let connection = AnyConnection::connect(url).await.context("could not connect")?;
        let dialect = match connection.backend_name() {
            "SQLite" => Dialect::Sqlite,
            "PostgreSQL" => Dialect::Postgres,
            "MySQL" => Dialect::MySql,
            other => bail!("no contender runs on {other}"),
        };
        Ok(Self { url: url.into(), dialect, connection })
    }

    /// The product and its version, such as `PostgreSQL 15.8`.
    pub async fn version(&mut self) -> Result<String> {
        let sql = match self.dialect {
            Dialect::Sqlite => "SELECT 'SQLite ' || sqlite_version()",
            Dialect::Postgres => r"SELECT substring(version() FROM '^\S+ \S+')",
            Dialect::MySql => {
                "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '),
                               SUBSTRING_INDEX(VERSION(), '-', 1))"
            }
        };
        Ok(self.texts(sql).await?.concat())
    }

    /// Gives the planner statistics of a freshly loaded table, and writes the load out.
    pub async fn settle(&mut self, table: &str) -> Result<()> {
        self.execute(&match self.dialect {
            // The samples show no job that a worker has, so apalis would look for each among all those.
            Dialect::Sqlite => format!("ANALYZE {table}; DELETE FROM sqlite_stat4"),
            Dialect::Postgres => format!("ANALYZE {table}"),
            Dialect::MySql => format!("ANALYZE TABLE {table}"),
        })
        .await?;
        self.checkpoint().await
    }

    /// Polls until `SELECT 1 FROM {rows}` finds nothing, and returns when that query was sent.
    ///
    /// `rows` should lead to an index that finds a remaining job at once. Then only the last query
    /// walks over all the dead entries, and its snapshot is taken before it does.
    pub async fn emptied_at(&mut self, rows: &str) -> Result<Instant> {
        let sql = format!("SELECT 1 FROM {rows} LIMIT 1");
        let deadline = Instant::now() + PATIENCE;
        loop {
            let sent = Instant::now();
            let query = sqlx::query(AssertSqlSafe(sql.as_str()));
            if query.fetch_all(&mut self.connection).await?.is_empty() {
                return Ok(sent);
            }
            ensure!(sent < deadline, "jobs remain {PATIENCE:?} after the last handler ran: {sql}");
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn count(&mut self, rows: &str) -> Result<i64> {
        let sql = AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}"));
        Ok(sqlx::query_scalar(sql).fetch_one(&mut self.connection).await?)
    }

    pub async fn check_count(&mut self, rows: &str, expected: u32) -> Result<()> {
        let found = self.count(rows).await?;
        ensure!(found == i64::from(expected), "{found} rows in place of {expected} in {rows}");
        Ok(())
    }

    /// The first column of each row.
    pub async fn texts(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await?)
    }

    pub async fn checkpoint(&mut self) -> Result<()> {
        match self.dialect {
            Dialect::Sqlite => self.execute("PRAGMA wal_checkpoint(TRUNCATE)").await,
            Dialect::Postgres => self.execute("CHECKPOINT").await,
            // InnoDB writes pages out continuously, and has no such statement.
            Dialect::MySql => Ok(()),
        }
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        query.execute(&mut self.connection).await.with_context(|| format!("{sql:.200}"))?;
        Ok(())
    }
}
