//! The settings of a connection to relino's tables.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use relino_core::json::DEFAULT_PAYLOAD_LIMIT;

use super::{Client, Relino};
use crate::db::{Clock, Database, Db, Schema, migrate};
use crate::error::{Error, Result};
use crate::store::Store;

/// The settings of a [`Relino`].
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `connect` is awaited"]
pub struct Builder {
    namespace: String,
    migrate: bool,
    payload_limit: usize,
    timeout: Duration,
    tx_connections: usize,
    notify: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            namespace: "relino".to_owned(),
            migrate: true,
            payload_limit: DEFAULT_PAYLOAD_LIMIT,
            timeout: Duration::from_secs(30),
            tx_connections: 10,
            notify: true,
        }
    }
}

impl Builder {
    /// The default of [`Builder::payload_limit`]: 1 MiB.
    pub const DEFAULT_PAYLOAD_LIMIT: usize = relino_core::json::DEFAULT_PAYLOAD_LIMIT;

    /// Sets the prefix of relino's tables, so that applications which share a database share no
    /// jobs. It has up to 30 of `a` to `z`, digits and `_`. The default is `relino`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// With `false`, tables that are missing or out of date are an error, and are left alone.
    pub fn migrate(mut self, migrate: bool) -> Self {
        self.migrate = migrate;
        self
    }

    /// Sets the most bytes of JSON in a job's arguments, an output or a signal. The default is 1 MiB.
    pub fn payload_limit(mut self, bytes: usize) -> Self {
        self.payload_limit = bytes;
        self
    }

    /// Sets how long a call goes on trying while the database is away or a row is locked. The
    /// default is 30 s. A worker's own writes are tried until they land.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(crate::LONGEST);
        self
    }

    /// Sets how many `#[tx]` handlers can have a transaction open at once. The default is 10. On
    /// SQLite it is always one.
    pub fn tx_connections(mut self, connections: usize) -> Self {
        self.tx_connections = connections;
        self
    }

    /// With `false`, PostgreSQL's `LISTEN` and `NOTIFY` are not used, and workers find the jobs of
    /// other processes by polling. A pooler in transaction mode needs this.
    pub fn notify(mut self, notify: bool) -> Self {
        self.notify = notify;
        self
    }

    /// Connects to a URL, or with the options of an sqlx pool, and creates or migrates the tables.
    /// relino opens connections of its own: it never borrows the pool's.
    pub async fn connect(self, database: impl Into<Database>) -> Result<Relino> {
        self.connect_with_clock(database.into(), Clock::Local).await
    }

    /// The SQL that creates the tables, for those who apply it themselves. It connects to nothing:
    /// `database` only tells the dialect, so `postgres://` is enough.
    pub fn migration_sql(&self, database: impl Into<Database>) -> Result<String> {
        self.check().map_err(Error::Invalid)?;
        Ok(migrate::in_namespace(
            &database.into().0?.dialect().migrations().join("\n"),
            &self.namespace,
        ))
    }

    /// `local` is the clock of a database that runs in this process.
    pub(crate) fn connect_with_clock(
        self,
        database: Database,
        local: Clock,
    ) -> BoxFuture<'static, Result<Relino>> {
        Box::pin(async move {
            self.check().map_err(Error::Invalid)?;
            let mut target = database.0?;
            target.create_if_missing(self.migrate);
            let dialect = target.dialect();
            let clock = if dialect.now().is_some() { Clock::server() } else { local };
            let schema = Schema { dialect, namespace: self.namespace, clock };
            let db = Db::new(target, schema, self.tx_connections).await?;
            migrate::prepare(&db, self.migrate, self.payload_limit, self.timeout).await?;
            let store = Store::new(db, self.payload_limit, self.notify);
            Ok(Relino(Arc::new(Client { store, timeout: self.timeout })))
        })
    }

    fn check(&self) -> Result<(), String> {
        let namespace = &self.namespace;
        let is_word =
            namespace.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !is_word
            || namespace.len() > 30
            || !namespace.starts_with(|c: char| c.is_ascii_lowercase())
        {
            return Err(format!(
                "the namespace {namespace:?} must start with a lower-case letter, and have up to 30 \
                 of `a` to `z`, digits and `_`"
            ));
        }
        if !(1..=1000).contains(&self.tx_connections) {
            return Err("`tx_connections` must be between 1 and 1000".to_owned());
        }
        Ok(())
    }
}
