//! Runs [`Query`]s on one connection, the engine's own or a caller's.

use std::time::Duration;

use super::clock::Clock;
use super::connection::{Connection, Row, Statement};
use super::dialect::{Dialect, Role};
use super::query::{Query, Rows, Value};
use crate::error::{Error, Result};

/// How long the engine waits for an answer before it gives the connection up for dead.
pub const DEADLINE: Duration = Duration::from_secs(20);

/// What turns a [`Query`] into a statement for one database.
pub struct Schema {
    pub dialect: &'static dyn Dialect,
    pub namespace: String,
    pub clock: Clock,
}

/// What an insert does with a row whose primary key is taken.
#[derive(Clone, Copy)]
pub enum IfTaken {
    Fail,
    Skip,
    /// Overwrites the row. This many of the leading columns are its key.
    Replace(usize),
}

pub struct Session<'a> {
    connection: &'a mut dyn Connection,
    schema: &'a Schema,
    role: Role,
}

impl<'a> Session<'a> {
    /// A session on one of relino's own connections.
    pub fn own(connection: &'a mut dyn Connection, schema: &'a Schema, role: Role) -> Self {
        Self { connection, schema, role }
    }

    /// A session inside a transaction that someone else has opened and will end.
    pub async fn inside(connection: &'a mut dyn Connection, schema: &'a Schema) -> Result<Self> {
        let (theirs, ours) = (connection.driver(), schema.dialect.name());
        if theirs != ours {
            return Err(Error::Invalid(format!(
                "the transaction is on {theirs}, but relino is on {ours}"
            )));
        }
        if !connection.in_transaction() {
            return Err(Error::Invalid(
                "the connection is not in a transaction; call `begin` first".into(),
            ));
        }
        if connection.has_lost_transaction().await? {
            let reason =
                "the database has ended the transaction after an earlier error; roll it back";
            return Err(Error::Invalid(reason.into()));
        }
        let mut session = Self { connection, schema, role: Role::Caller };
        if schema.dialect.has_one_writer() {
            // SQLite lets a transaction wait for the write lock only if it has not yet read.
            session.execute(&Query::new("DELETE FROM {pause} WHERE false")).await?;
        }
        Ok(session)
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// A caller's connection has none: dropping a statement halfway would leave it out of step.
    fn deadline(&self) -> Option<Duration> {
        (self.role != Role::Caller).then_some(DEADLINE)
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.schema.dialect
    }

    pub fn clock(&self) -> &'a Clock {
        &self.schema.clock
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        within(self.deadline(), self.connection.script(sql.to_owned())).await
    }

    /// Runs `query`, and gives the count of rows that it affected.
    pub async fn execute(&mut self, query: &Query<'_>) -> Result<u64> {
        let now = Value::Int(self.clock().now());
        within(self.deadline(), self.connection.execute(self.schema.render(query, &now))).await
    }

    /// Inserts `rows` into the columns of their names, and gives the count of rows that it affected.
    pub async fn insert<T>(
        &mut self,
        table: &str,
        rows: Rows<'_, T>,
        if_taken: IfTaken,
    ) -> Result<u64> {
        if rows.is_empty() {
            return Ok(0);
        }
        let columns = rows.columns();
        let if_taken = match if_taken {
            IfTaken::Fail => String::new(),
            IfTaken::Skip => self.dialect().if_absent(table, columns[0]),
            IfTaken::Replace(key) => {
                self.dialect().or_replace(&columns[..key].join(", "), &columns[key..])
            }
        };
        let (names, cells) = (columns.join(", "), columns.join(", r."));
        // Without a `WHERE`, SQLite would read the `ON` that follows as part of a join.
        let insert = format!(
            "INSERT INTO {{{table}}} ({names}) SELECT r.{cells} FROM {{rows}} WHERE true {if_taken}"
        );
        self.execute(&Query::new(insert).rows(rows)).await
    }

    /// Deletes what [`Dialect::join`] finds for `rows`.
    pub async fn delete<T>(
        &mut self,
        table: &str,
        key: &[(&str, &str)],
        rows: Rows<'_, T>,
    ) -> Result<()> {
        if !rows.is_empty() {
            self.execute(&Query::new(self.dialect().delete(table, key, None)).rows(rows)).await?;
        }
        Ok(())
    }

    /// Whether `query` gives any row.
    pub async fn exists(&mut self, query: &Query<'_>) -> Result<bool> {
        Ok(!self.fetch(query, |_| Ok(())).await?.is_empty())
    }

    /// Runs `query`, and gives what `read` makes of each row.
    pub async fn fetch<T: Send>(
        &mut self,
        query: &Query<'_>,
        mut read: impl FnMut(&mut Row<'_>) -> sqlx::Result<T> + Send,
    ) -> Result<Vec<T>> {
        let (now, mut rows) = (Value::Int(self.clock().now()), Vec::new());
        let mut sink = |row: &mut Row<'_>| read(row).map(|row| rows.push(row));
        within(self.deadline(), self.connection.fetch(self.schema.render(query, &now), &mut sink))
            .await?;
        Ok(rows)
    }
}

pub async fn within<T>(
    deadline: Option<Duration>,
    work: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    let Some(deadline) = deadline else { return Ok(work.await?) };
    Ok(tokio::time::timeout(deadline, work).await.map_err(|_| Error::Timeout(deadline))??)
}

impl Schema {
    /// The names of the tables that the migrations create.
    pub(super) fn tables(&self) -> Vec<String> {
        let lines = self.dialect.migrations().iter().flat_map(|script| script.lines());
        let names =
            lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split_once("relino_"));
        let names = names.filter_map(|(_, rest)| rest.split(' ').next());
        names.map(|name| format!("{}_{name}", self.namespace)).collect()
    }

    /// The present time, for a script, which can bind no value.
    pub(super) fn now_as_sql(&self) -> String {
        self.dialect.now().map_or_else(|| self.clock.now().to_string(), str::to_owned)
    }

    /// Fills the holes of `query`. No value ever becomes part of the text.
    fn render<'a>(&self, query: &'a Query<'a>, local_now: &'a Value<'a>) -> Statement<'a> {
        let (mut sql, mut values) = (String::with_capacity(2 * query.text.len()), Vec::new());
        let mut count = 0;
        let mut placeholder = || {
            count += 1;
            self.dialect.placeholder(count)
        };
        let mut rest = &*query.text;
        while let Some((text, (hole, after))) =
            rest.split_once('{').and_then(|(text, after)| Some((text, after.split_once('}')?)))
        {
            sql.push_str(text);
            rest = after;
            let bound = query.binds.iter().find(|(name, _)| *name == hole).map(|(_, value)| value);
            let value = match (bound, hole, self.dialect.now()) {
                (Some(value), ..) => value,
                (None, "now", None) => local_now,
                (None, "now", Some(now)) => {
                    sql.push_str(now);
                    continue;
                }
                (None, table, _) => {
                    sql.extend([&self.namespace, "_", table]);
                    continue;
                }
            };
            sql.push_str(&match value {
                Value::Rows(columns) => self.dialect.rows(columns, &mut placeholder),
                _ => placeholder(),
            });
            values.push(value);
        }
        sql.push_str(rest);
        Statement { sql, values }
    }
}
