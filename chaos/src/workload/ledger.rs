//! The jobs that write to the application's table through `#[tx]`.
//!
//! A broken connection fails their own statements, so they have retries. A silent one would hang
//! those statements, so they have a timeout.

use anyhow::Result;
use relino::{Context, Request, job, step};
use sqlx::{AssertSqlSafe, MySqlConnection, PgConnection, SqliteConnection};

use super::app::posting;
use super::pass::Pass;
use crate::history::{Ask, Database, Journal};

/// `#[tx]` names a driver's connection, so each driver needs functions of its own.
macro_rules! for_driver {
    ($connection:ident, $post:ident, $deposit:ident, $most_millis:literal) => {
        #[step(key = item, timeout = "5s")]
        async fn $post(
            _: &Context,
            #[tx] tx: &mut $connection,
            pass: &Pass<'_>,
            item: &str,
        ) -> Result<u64> {
            sqlx::query(AssertSqlSafe(posting(pass.ticket, item, pass.number))).execute(tx).await?;
            pass.work(item, $most_millis).await
        }

        #[job(retries = 1000, backoff = "200ms", timeout = "5s")]
        async fn $deposit(
            ctx: &Context,
            #[state] journal: &Journal,
            #[tx] tx: &mut $connection,
            ask: Ask,
        ) -> Result<u64> {
            let pass = Pass::enter(ctx, journal, &ask);
            let insert = posting(ask.ticket, "deposit", pass.number);
            sqlx::query(AssertSqlSafe(insert)).execute(tx).await?;
            super::dawdle($most_millis).await;
            pass.succeed()
        }
    };
}

// On SQLite a handler holds the only writer, so it hurries.
for_driver!(SqliteConnection, post_sqlite, deposit_sqlite, 10);
for_driver!(PgConnection, post_postgres, deposit_postgres, 400);
for_driver!(MySqlConnection, post_mysql, deposit_mysql, 400);

pub fn deposit(database: Database, ask: Ask) -> Request<u64> {
    match database {
        Database::Sqlite => deposit_sqlite(ask),
        Database::Postgres => deposit_postgres(ask),
        Database::Mariadb | Database::Mysql => deposit_mysql(ask),
    }
}

#[job(retries = 1000, backoff = "200ms")]
pub async fn transfer(
    ctx: &Context,
    #[state] journal: &Journal,
    #[state] database: &Database,
    ask: Ask,
) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    let post = |item| match database {
        Database::Sqlite => post_sqlite(ctx, &pass, item),
        Database::Postgres => post_postgres(ctx, &pass, item),
        Database::Mariadb | Database::Mysql => post_mysql(ctx, &pass, item),
    };
    pass.got("debit", post("debit").await)?;
    pass.sleep(ctx, 4000).await?;
    pass.got("credit", post("credit").await)?;
    pass.succeed()
}
