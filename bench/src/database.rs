//! The driver's own connection, which treats every contender's tables alike.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use harness::NAMESPACE;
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
    pub async fn connect(url: String) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let connection = AnyConnection::connect(&url).await.context("could not connect")?;
        let dialect = match connection.backend_name() {
            "SQLite" => Dialect::Sqlite,
            "PostgreSQL" => Dialect::Postgres,
            "MySQL" => Dialect::MySql,
            other => bail!("no contender runs on {other}"),
        };
        Ok(Self { url, dialect, connection })
    }

    pub async fn version(&mut self) -> Result<String> {
        let sql = match self.dialect {
            Dialect::Sqlite => "SELECT 'SQLite ' || sqlite_version()",
            Dialect::Postgres => "SELECT 'PostgreSQL ' || current_setting('server_version')",
            Dialect::MySql => {
                "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', '', 'MySQL '), VERSION())"
            }
        };
        Ok(sqlx::query_scalar(sql).fetch_one(&mut self.connection).await?)
    }

    /// Drops every contender's tables, so that no clean-up of one run falls into the next.
    pub async fn clear(&mut self) -> Result<()> {
        let sql = match self.dialect {
            Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
            Dialect::Postgres => {
                "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
            }
            Dialect::MySql => {
                "SELECT CAST(table_name AS CHAR(64)) FROM information_schema.tables
                 WHERE table_schema = DATABASE()"
            }
        };
        let tables: Vec<String> = sqlx::query_scalar(sql).fetch_all(&mut self.connection).await?;
        for table in tables.iter().filter(|table| table.starts_with(NAMESPACE)) {
            self.execute(format!("DROP TABLE {table}")).await?;
        }
        if self.dialect == Dialect::Postgres {
            self.execute(format!("DROP SCHEMA IF EXISTS {NAMESPACE} CASCADE")).await?;
        }
        self.checkpoint().await
    }

    /// Gives the planner statistics of a freshly loaded table, and writes the load out.
    pub async fn settle(&mut self, table: &str) -> Result<()> {
        self.execute(match self.dialect {
            Dialect::Sqlite | Dialect::Postgres => format!("ANALYZE {table}"),
            Dialect::MySql => format!("ANALYZE TABLE {table}"),
        })
        .await?;
        self.checkpoint().await
    }

    /// Polls until the table is empty, and returns when the query that saw it so was sent.
    ///
    /// The newest jobs end last, so a backward scan of the key finds a remaining one at once. Only
    /// the last query walks over all the deleted rows, and its snapshot is taken before it does.
    pub async fn emptied_at(&mut self, table: &str) -> Result<Instant> {
        let sql = format!("SELECT 1 FROM {table} ORDER BY id DESC LIMIT 1");
        let deadline = Instant::now() + PATIENCE;
        loop {
            let sent = Instant::now();
            let query = sqlx::query(AssertSqlSafe(sql.as_str()));
            if query.fetch_all(&mut self.connection).await?.is_empty() {
                return Ok(sent);
            }
            ensure!(sent < deadline, "{table} holds jobs {PATIENCE:?} after the last handler ran");
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn count(&mut self, table: &str) -> Result<i64> {
        let sql = AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}"));
        Ok(sqlx::query_scalar(sql).fetch_one(&mut self.connection).await?)
    }

    async fn checkpoint(&mut self) -> Result<()> {
        let sql = match self.dialect {
            Dialect::Sqlite => "PRAGMA wal_checkpoint(TRUNCATE)",
            Dialect::Postgres => "CHECKPOINT",
            // InnoDB writes pages out continuously, and has no such statement.
            Dialect::MySql => return Ok(()),
        };
        self.execute(sql.into()).await
    }

    async fn execute(&mut self, sql: String) -> Result<()> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql.as_str()));
        query.execute(&mut self.connection).await.context(sql)?;
        Ok(())
    }
}
