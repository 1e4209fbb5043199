//! The transactions of others, in which relino can write.

use crate::db::Connection;

/// An open sqlx transaction on relino's database: a [`sqlx::Transaction`], or the connection inside
/// one, such as a `#[tx]` parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an open transaction",
    note = "pass `&mut tx` from `pool.begin().await?`, with sqlx 0.9 and relino's feature for that database"
)]
pub trait Transaction: Send {
    #[doc(hidden)]
    fn connection(&mut self) -> &mut dyn Connection;
}

impl<DB: sqlx::Database<Connection: Transaction>> Transaction for sqlx::Transaction<'_, DB> {
    fn connection(&mut self) -> &mut dyn Connection {
        (**self).connection()
    }
}

impl<T: Transaction> Transaction for &mut T {
    fn connection(&mut self) -> &mut dyn Connection {
        (**self).connection()
    }
}

macro_rules! connections {
    ($($feature:literal $connection:ty;)*) => {$(
        #[cfg(feature = $feature)]
        impl Transaction for $connection {
            fn connection(&mut self) -> &mut dyn Connection {
                self
            }
        }
    )*};
}

connections! {
    "sqlite" sqlx::SqliteConnection;
    "postgres" sqlx::PgConnection;
    "mysql" sqlx::MySqlConnection;
}

tokio::task_local! {
    /// Set while a `#[tx]` handler holds the only writer of its database.
    pub(crate) static HOLDS_THE_WRITER: ();
}

/// Refuses a write that would wait for the very transaction that it is made in.
pub(crate) fn check_writer_is_free() -> Result<(), &'static str> {
    match HOLDS_THE_WRITER.try_get() {
        Ok(()) => {
            Err("on SQLite a `#[tx]` handler holds the only writer, so inside it no step can \
                       be called and relino can write only through `enqueue_in`, `signal_in` and \
                       `cancel_in`")
        }
        Err(_) => Ok(()),
    }
}
