//! One face for the connections of all three sqlx drivers.

use std::any::Any;
use std::string::FromUtf8Error;

use futures_util::future::BoxFuture;
use relino_core::id::JobId;
use relino_core::job::{self, Options, State};
use relino_core::status::Status;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::query::Value;

/// A statement in the database's own syntax, with one value for each placeholder.
pub struct Statement<'a> {
    pub sql: String,
    pub values: Vec<&'a Value<'a>>,
}

/// Takes the rows of a result, one at a time.
pub type Sink<'a> = &'a mut (dyn FnMut(&mut Row<'_>) -> sqlx::Result<()> + Send);

/// Guards against a database that ends a transaction at an error, and then commits each later
/// statement by itself. sqlx notices neither.
pub trait Guard {
    /// Whether the database has ended the transaction that sqlx has open.
    fn has_lost_transaction(&mut self) -> BoxFuture<'_, sqlx::Result<bool>> {
        Box::pin(async { Ok(false) })
    }

    /// With `false`, makes every commit fail, where no setting of a handler's connection does.
    fn allow_commits(&mut self, _allow: bool) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// A connection to any of the databases.
pub trait Connection: Guard + Any + Send {
    /// The name of the driver, which is also that of its dialect.
    fn driver(&self) -> &'static str;

    /// Whether sqlx has a transaction open on it.
    fn in_transaction(&self) -> bool;

    /// Runs statements that have no values, unprepared.
    fn script(&mut self, sql: String) -> BoxFuture<'_, sqlx::Result<()>>;

    /// Runs a statement, and gives the count of rows that it affected.
    fn execute<'a>(&'a mut self, statement: Statement<'a>) -> BoxFuture<'a, sqlx::Result<u64>>;

    /// Runs a statement to its end, and hands each row to `sink`.
    fn fetch<'a>(
        &'a mut self,
        statement: Statement<'a>,
        sink: Sink<'a>,
    ) -> BoxFuture<'a, sqlx::Result<()>>;

    /// Says goodbye to the server.
    fn hang_up(self: Box<Self>) -> BoxFuture<'static, sqlx::Result<()>>;
}

/// The cells of one driver's row.
pub trait Cells {
    fn int(&self, index: usize) -> sqlx::Result<Option<i64>>;
    fn bytes(&self, index: usize) -> sqlx::Result<Option<&[u8]>>;
}

/// A row of a result, read from left to right.
pub struct Row<'a> {
    cells: &'a dyn Cells,
    read: usize,
}

impl<'a> Row<'a> {
    pub fn new(cells: &'a dyn Cells) -> Self {
        Self { cells, read: 0 }
    }

    /// Reads the next cell.
    pub fn get<T: FromCell>(&mut self) -> sqlx::Result<T> {
        self.read += 1;
        T::read(self.cells, self.read - 1)?.ok_or_else(|| sqlx::Error::ColumnDecode {
            index: (self.read - 1).to_string(),
            source: "it holds no value of the expected kind".into(),
        })
    }
}

/// What a cell can be read as. `None` stands for a `NULL`, or for a value that does not fit.
pub trait FromCell: Sized {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>>;
}

impl<T: FromCell> FromCell for Option<T> {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        T::read(cells, index).map(Some)
    }
}

impl FromCell for i64 {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        cells.int(index)
    }
}

impl FromCell for bool {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        Ok(cells.int(index)?.map(|int| int != 0))
    }
}

impl FromCell for Status {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        // One damaged row must not stop the rows that are read with it.
        Ok(cells.int(index)?.map(|code| Self::from_code(code).unwrap_or(Self::Queued)))
    }
}

impl FromCell for String {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        // Only a damaged text pays for the lossy reading, which is many times slower.
        let lossy = |error: FromUtf8Error| Self::from_utf8_lossy(error.as_bytes()).into_owned();
        Ok(cells.bytes(index)?.map(|bytes| Self::from_utf8(bytes.to_vec()).unwrap_or_else(lossy)))
    }
}

/// A column of relino's own JSON. `NULL` and a damaged text read as the default.
trait Json: DeserializeOwned + Default {}

impl Json for Options {}
impl Json for State {}

impl<T: Json> FromCell for T {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        Ok(Some(job::decode(String::read(cells, index)?.as_deref()).unwrap_or_default()))
    }
}

impl FromCell for JobId {
    fn read(cells: &dyn Cells, index: usize) -> sqlx::Result<Option<Self>> {
        Ok(cells.bytes(index)?.and_then(|bytes| Uuid::from_slice(bytes).ok()).map(Self::from))
    }
}

/// Implements [`Connection`] for a driver, given the function that binds one [`Value`] to a query.
macro_rules! driver {
    ($name:expr, $connection:ty, $row:ty, $bind:path) => {
        const _: () = {
            use futures_util::TryStreamExt;
            use futures_util::future::BoxFuture;
            use sqlx::{AssertSqlSafe, Executor, Row as _};
            use $crate::db::connection::{Cells, Connection, Row, Sink, Statement};

            impl Connection for $connection {
                fn driver(&self) -> &'static str {
                    $name
                }

                fn in_transaction(&self) -> bool {
                    sqlx::Connection::is_in_transaction(self)
                }

                fn script(&mut self, sql: String) -> BoxFuture<'_, sqlx::Result<()>> {
                    let done = Executor::execute(self, sqlx::raw_sql(AssertSqlSafe(sql)));
                    Box::pin(async { done.await.map(drop) })
                }

                fn execute<'a>(
                    &'a mut self,
                    statement: Statement<'a>,
                ) -> BoxFuture<'a, sqlx::Result<u64>> {
                    let query = sqlx::query(AssertSqlSafe(statement.sql));
                    let done =
                        Executor::execute(self, statement.values.into_iter().fold(query, $bind));
                    Box::pin(async { Ok(done.await?.rows_affected()) })
                }

                fn fetch<'a>(
                    &'a mut self,
                    statement: Statement<'a>,
                    sink: Sink<'a>,
                ) -> BoxFuture<'a, sqlx::Result<()>> {
                    let query = sqlx::query(AssertSqlSafe(statement.sql));
                    let mut rows =
                        Executor::fetch(self, statement.values.into_iter().fold(query, $bind));
                    Box::pin(async move {
                        while let Some(row) = rows.try_next().await? {
                            sink(&mut Row::new(&row))?;
                        }
                        Ok(())
                    })
                }

                fn hang_up(self: Box<Self>) -> BoxFuture<'static, sqlx::Result<()>> {
                    Box::pin(sqlx::Connection::close(*self))
                }
            }

            impl Cells for $row {
                fn int(&self, index: usize) -> sqlx::Result<Option<i64>> {
                    self.try_get_unchecked(index)
                }

                fn bytes(&self, index: usize) -> sqlx::Result<Option<&[u8]>> {
                    self.try_get_unchecked(index)
                }
            }
        };
    };
}

pub(super) use driver;
