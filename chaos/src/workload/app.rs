//! The application's own connections, and its one table.

use relino::{Handle, Relino, Request};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{AssertSqlSafe, MySql, Pool, Postgres, Row, Sqlite, Transaction};

use crate::history::Database;

/// One of three things, by the driver.
pub enum ByDriver<S, P, M> {
    Sqlite(S),
    Postgres(P),
    MySql(M),
}

macro_rules! on_any_driver {
    ($value:expr, |$inner:pat_param| $body:expr) => {
        match $value {
            ByDriver::Sqlite($inner) => $body,
            ByDriver::Postgres($inner) => $body,
            ByDriver::MySql($inner) => $body,
        }
    };
}

pub type App = ByDriver<Pool<Sqlite>, Pool<Postgres>, Pool<MySql>>;

pub type Tx = ByDriver<
    Transaction<'static, Sqlite>,
    Transaction<'static, Postgres>,
    Transaction<'static, MySql>,
>;

/// The statement that adds a row to the ledger.
pub fn posting(ticket: u64, item: &str, pass: u64) -> String {
    format!("INSERT INTO ledger VALUES ({ticket}, '{item}', {pass})")
}

impl App {
    /// Opens no connection yet.
    pub fn new(database: Database, url: &str) -> sqlx::Result<Self> {
        Ok(match database {
            // After a failed write, sqlx may be wrong about whether a transaction is open.
            Database::Sqlite => Self::Sqlite(
                SqlitePoolOptions::new()
                    .after_release(|_, _| Box::pin(async { Ok(false) }))
                    .connect_lazy_with(url.parse::<SqliteConnectOptions>()?),
            ),
            Database::Postgres => Self::Postgres(Pool::connect_lazy(url)?),
            Database::Mariadb | Database::Mysql => Self::MySql(Pool::connect_lazy(url)?),
        })
    }

    /// The ledger has no key, so that a write which is repeated shows.
    pub async fn create_ledger(&self) -> sqlx::Result<()> {
        let create = "CREATE TABLE ledger (ticket BIGINT, item VARCHAR(20), pass BIGINT)";
        on_any_driver!(self, |pool| sqlx::raw_sql(create).execute(pool).await.map(drop))
    }

    /// The ticket, item and pass of each row.
    pub async fn ledger(&self) -> sqlx::Result<Vec<(i64, String, i64)>> {
        let select = "SELECT ticket, item, pass FROM ledger";
        on_any_driver!(self, |pool| sqlx::query_as(select).fetch_all(pool).await)
    }

    pub async fn count_rows(&self, table: &str) -> sqlx::Result<i64> {
        let select = AssertSqlSafe(format!("SELECT count(*) FROM {table}"));
        on_any_driver!(self, |pool| sqlx::query(select).fetch_one(pool).await?.try_get(0))
    }

    pub async fn begin(&self) -> sqlx::Result<Tx> {
        Ok(match self {
            Self::Sqlite(pool) => Tx::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres(pool) => Tx::Postgres(pool.begin().await?),
            Self::MySql(pool) => Tx::MySql(pool.begin().await?),
        })
    }
}

impl Tx {
    pub async fn execute(&mut self, sql: String) -> sqlx::Result<()> {
        let sql = AssertSqlSafe(sql);
        on_any_driver!(self, |tx| sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop))
    }

    pub async fn enqueue(
        &mut self,
        relino: &Relino,
        request: Request<serde_json::Value>,
    ) -> relino::Result<Handle> {
        on_any_driver!(self, |tx| relino.enqueue_in(tx, request).await)
    }

    /// Sends a signal that nothing waits for, and so locks the job's row.
    pub async fn nudge(&mut self, job: &Handle) -> relino::Result<()> {
        on_any_driver!(self, |tx| job.signal_in(tx, "nudge", ()).await)
    }

    pub async fn commit(self) -> sqlx::Result<()> {
        on_any_driver!(self, |tx| tx.commit().await)
    }

    pub async fn roll_back(self) -> sqlx::Result<()> {
        on_any_driver!(self, |tx| tx.rollback().await)
    }
}
