//! A `#[tx]` job and a `#[tx]` step for each driver, which do what a test's script says.

use anyhow::ensure;
use futures_util::future::BoxFuture;
use relino::{Context, Request, Transaction, job, step};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Executor};

use crate::support::{Kind, Probe};
use crate::workflows::{Done, held, noted};

pub const JOBS: &[&str] =
    &["tx_on_sqlite", "tx_on_postgres", "tx_on_mysql", "tx_in_a_step", "tx_follow_up"];

/// One thing that a handler does inside its transaction.
#[derive(Clone, Serialize, Deserialize)]
pub enum Act {
    Sql(String),
    /// Runs SQL, and only notes "swallowed" if it fails.
    Swallow(String),
    Note(String),
    Await(String),
    /// Notes "held", and waits for "release".
    Hold,
    FailOnce,
    PanicOnce,
    HangOnce,
    EnqueueIn,
    Enqueue,
    CallStep,
}

/// Which handler has the `#[tx]`.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Job,
    Step,
}

impl Place {
    pub fn request(self, kind: Kind, script: Vec<Act>) -> Request<()> {
        match (self, kind) {
            (Self::Job, Kind::Sqlite) => tx_on_sqlite(script),
            (Self::Job, Kind::Postgres) => tx_on_postgres(script),
            (Self::Job, Kind::MySql) => tx_on_mysql(script),
            (Self::Step, _) => tx_in_a_step(format!("{kind:?}"), script),
        }
    }
}

/// Has a pass after the step's success, in which the step must be replayed.
#[job(backoff = "0s")]
async fn tx_in_a_step(ctx: &Context, driver: String, script: Vec<Act>) -> Done {
    match driver.as_str() {
        "Sqlite" => write_sqlite(ctx, &script).await?,
        "Postgres" => write_postgres(ctx, &script).await?,
        _ => write_mysql(ctx, &script).await?,
    }
    if ctx.get::<bool>("is replayed")?.is_none() {
        ctx.set("is replayed", true)?;
        anyhow::bail!("replay the step");
    }
    Ok(())
}

#[job]
async fn tx_follow_up() -> Done {
    Ok(())
}

trait Driver: Transaction {
    fn run(&mut self, sql: &str) -> BoxFuture<'_, sqlx::Result<()>>;
}

async fn perform(ctx: &Context, probe: &Probe, tx: &mut impl Driver, script: &[Act]) -> Done {
    let is_first = probe.note(format!("try of {}", ctx.job_id())) == 1;
    for act in script {
        match act {
            Act::Sql(sql) => tx.run(sql).await?,
            Act::Swallow(sql) => {
                if tx.run(sql).await.is_err() {
                    probe.note("swallowed");
                }
            }
            Act::Note(event) => _ = probe.note(event),
            Act::Await(event) => probe.seen(event).await,
            Act::Hold => held(probe, "held").await?,
            Act::FailOnce => ensure!(!is_first, "the first try fails"),
            Act::PanicOnce => assert!(!is_first, "the first try panics"),
            Act::HangOnce if is_first => {
                probe.note("hanging");
                std::future::pending().await
            }
            Act::HangOnce => {}
            Act::EnqueueIn => _ = ctx.relino().enqueue_in(tx, tx_follow_up()).await?,
            Act::Enqueue => _ = ctx.relino().enqueue(tx_follow_up()).await?,
            Act::CallStep => noted(ctx, probe, "inner").await?,
        }
    }
    Ok(())
}

macro_rules! driver {
    ($connection:ty, $job:ident, $step:ident) => {
        impl Driver for $connection {
            fn run(&mut self, sql: &str) -> BoxFuture<'_, sqlx::Result<()>> {
                let sql = AssertSqlSafe(sql.to_owned());
                Box::pin(async { self.execute(sql).await.map(drop) })
            }
        }

        #[job(backoff = "0s")]
        async fn $job(
            ctx: &Context,
            #[state] probe: &Probe,
            #[tx] tx: &mut $connection,
            script: Vec<Act>,
        ) -> Done {
            perform(ctx, probe, tx, &script).await
        }

        #[step]
        async fn $step(
            ctx: &Context,
            #[state] probe: &Probe,
            #[tx] tx: &mut $connection,
            script: &[Act],
        ) -> Done {
            perform(ctx, probe, tx, script).await
        }
    };
}

driver!(sqlx::SqliteConnection, tx_on_sqlite, write_sqlite);
driver!(sqlx::PgConnection, tx_on_postgres, write_postgres);
driver!(sqlx::MySqlConnection, tx_on_mysql, write_mysql);
