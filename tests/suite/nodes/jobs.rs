//! The jobs and steps that several files use.

use relino::{Context, StepError, job, step};

use crate::support::Kind;
use crate::support::process::Parent;

/// The node on which a job finished, and the attempt.
pub type Ran = (String, u32);

pub fn first_attempt_on(node: &str) -> Ran {
    (node.to_owned(), 1)
}

pub fn ran(ctx: &Context, parent: &Parent) -> anyhow::Result<Ran> {
    Ok((parent.node.clone(), ctx.attempt()))
}

/// Notes `start on <node>`, and waits to be told `go`. Notes `stop on <node>` however it ends.
pub async fn wait_for_go(parent: &Parent) {
    struct Running<'a>(&'a Parent);
    impl Drop for Running<'_> {
        fn drop(&mut self) {
            self.0.note(format_args!("stop on {}", self.0.node));
        }
    }
    let _running = Running(parent);
    parent.note(format_args!("start on {}", parent.node));
    parent.says("go").await;
}

/// Notes `start on <node>`, and blocks its thread until it is told `go`.
pub fn block_until_go(ctx: &Context, parent: &Parent) -> anyhow::Result<Ran> {
    parent.note(format_args!("start on {}", parent.node));
    parent.block_until_it_says("go");
    ran(ctx, parent)
}

#[job(retries = 0)]
pub async fn nodes_held(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    wait_for_go(parent).await;
    ran(ctx, parent)
}

/// Notes `<label> on <node>`.
#[job(retries = 0)]
pub async fn nodes_quick(
    ctx: &Context,
    #[state] parent: &Parent,
    label: String,
) -> anyhow::Result<Ran> {
    parent.note(format_args!("{label} on {}", parent.node));
    ran(ctx, parent)
}

/// Declares a function that runs `sql` in a `#[tx]` step with these options, on whichever database,
/// and then awaits `then` inside the transaction.
macro_rules! tx_step {
    ($name:ident, $options:tt) => {
        pub async fn $name(
            ctx: &Context,
            parent: &Parent,
            key: &str,
            sql: &str,
            then: impl Future<Output = ()> + Send,
        ) -> Result<(), StepError> {
            tx_step!(@driver on_sqlite, sqlx::SqliteConnection, $options);
            tx_step!(@driver on_postgres, sqlx::PgConnection, $options);
            tx_step!(@driver on_mysql, sqlx::MySqlConnection, $options);
            let (sql, then) = (parent.site.prefixed(sql), Box::pin(then));
            match parent.site.kind() {
                Kind::Sqlite => on_sqlite(ctx, sql, then).key(key).await,
                Kind::Postgres => on_postgres(ctx, sql, then).key(key).await,
                Kind::MySql => on_mysql(ctx, sql, then).key(key).await,
            }
        }
    };
    (@driver $name:ident, $connection:ty, ($($option:tt)*)) => {
        #[step($($option)*)]
        async fn $name(
            _: &Context,
            #[tx] tx: &mut $connection,
            sql: sqlx::AssertSqlSafe<String>,
            then: futures_util::future::BoxFuture<'_, ()>,
        ) -> sqlx::Result<()> {
            sqlx::Executor::execute(tx, sqlx::raw_sql(sql)).await?;
            then.await;
            Ok(())
        }
    };
}

tx_step!(write, ());
tx_step!(write_within_200_ms, (timeout = "200ms"));
