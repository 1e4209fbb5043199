//! Keeps SQLite's statistics away from relino's tables.
//!
//! If the application runs `ANALYZE` or `PRAGMA optimize` while a queue is short, the planner reads
//! that table whole for each row that it looks up, however long the queue grows. No hint prevents
//! that in every statement. Without statistics it uses the keys.
//!
//! A connection loads statistics when it opens, and again whenever the schema has changed.

use super::query::Query;
use super::session::Session;
use crate::error::Result;

/// A number that changes with the schema.
pub async fn schema_version(session: &mut Session<'_>) -> Result<i64> {
    let version = session.fetch(&Query::new("PRAGMA schema_version"), |row| row.get()).await?;
    Ok(version.into_iter().next().unwrap_or_default())
}

/// Deletes the statistics of `tables`. Gives the version of the schema for which the connection
/// has none.
pub async fn clear(session: &mut Session<'_>, tables: &[String]) -> Result<i64> {
    let version = schema_version(session).await?;
    let ours = format!("tbl IN ('{}')", tables.join("', '"));
    if session
        .exists(&Query::new("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'"))
        .await?
        && session.exists(&Query::new(format!("SELECT 1 FROM sqlite_stat1 WHERE {ours}"))).await?
    {
        // This `ANALYZE` only makes the tables of statistics, and loads them.
        let script = format!(
            "ANALYZE sqlite_schema; DELETE FROM sqlite_stat1 WHERE {ours};
             DELETE FROM sqlite_stat4 WHERE {ours}; ANALYZE sqlite_schema"
        );
        session.script(&script).await?;
    }
    Ok(version)
}
