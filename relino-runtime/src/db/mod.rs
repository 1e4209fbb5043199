//! Connections, transactions, migrations, and the SQL that differs between databases.
//!
//! The engine writes in explicit transactions. So if the answer to a `COMMIT` is lost, the rows stay
//! locked until the outcome is settled, and a second try waits for it. A statement that commits by
//! itself could instead land at any later time, so only those do that for which this is harmless.

mod clock;
mod connection;
mod dialect;
mod fairness;
pub mod migrate;
#[cfg(feature = "mysql")]
mod mysql;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod retry;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
mod statistics;
mod target;
mod url;
mod wakeup;
pub mod witness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::clock::Clock;
pub use self::connection::{Connection, Row};
pub use self::dialect::{BY_ID, Claim, Class, HISTORY, IS_KEPT, Role, ended};
use self::fairness::Fairness;
use self::pool::{Lent, Pool};
pub use self::query::{MAX_STATEMENT_BYTES, Query, Rows, chunks};
pub use self::retry::RetryDelay;
pub(crate) use self::retry::session;
pub use self::session::{DEADLINE, IfTaken, Schema, Session, within};
pub use self::target::{Database, Target};
pub use self::wakeup::Wakeup;
use crate::error::{Error, Result};
use crate::thread;

/// The most connections that the engine opens for its own statements.
const ENGINE_CONNECTIONS: usize = 8;

/// How long one try waits for a database that has one writer at a time.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// One database, and this process's connections to it.
pub struct Db {
    pub schema: Arc<Schema>,
    target: Arc<Target>,
    writers: Pool,
    readers: Pool,
    handlers: Pool,
    fairness: Option<Fairness>,
    /// The [`witness`]es of this process that have served.
    spent: Mutex<Vec<i64>>,
    /// The runtime of [`Db::spawn`], and what keeps its thread alive.
    engine: Option<(Handle, DropGuard)>,
}

impl Db {
    /// Opens no connection yet. `#[tx]` handlers may hold `handler_connections` at once.
    pub async fn new(target: Target, schema: Schema, handler_connections: usize) -> Result<Self> {
        let mut db = Self::with_pool(Arc::new(target), Arc::new(schema), ENGINE_CONNECTIONS);
        if db.schema.dialect.has_one_writer() {
            let stop = CancellationToken::new();
            let engine = thread::spawn("relino-engine", stop.clone().cancelled_owned());
            let stop = stop.drop_guard();
            db.writers = Pool::new(&db.target, &db.schema, Role::Handler, 1);
            db.handlers = db.writers.clone();
            db.fairness = Some(Fairness::new());
            db.engine = Some((engine.await?, stop));
        } else {
            db.handlers = Pool::new(&db.target, &db.schema, Role::Handler, handler_connections);
        }
        Ok(db)
    }

    fn with_pool(target: Arc<Target>, schema: Arc<Schema>, connections: usize) -> Self {
        let pool = Pool::new(&target, &schema, Role::Engine, connections);
        Self {
            schema,
            target,
            writers: pool.clone(),
            readers: pool.clone(),
            handlers: pool,
            fairness: None,
            spent: Mutex::default(),
            engine: None,
        }
    }

    /// Starts a task that opens transactions. Where one transaction shuts out all others, it runs on
    /// a thread of its own: a handler that blocked its thread would block the heartbeat too.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        self.engine.as_ref().map_or_else(Handle::current, |(engine, _)| engine.clone()).spawn(task)
    }

    /// The same database through one connection that nothing else uses.
    pub fn apart(&self) -> Self {
        Self::with_pool(self.target.clone(), self.schema.clone(), 1)
    }

    pub fn clock(&self) -> &Clock {
        &self.schema.clock
    }

    /// Opens a transaction.
    pub async fn write(&self) -> Result<Link<'_>> {
        let mut link = self.link(&self.writers).await?;
        let mut busy = self.busy();
        while let Err(error) = link.session().script(self.schema.dialect.begin()).await {
            busy.tolerate(error)?;
        }
        link.began = Some(Instant::now());
        Ok(link)
    }

    /// Takes a connection on which each statement commits by itself, with the server's own settings.
    pub async fn write_at_once(&self) -> Result<Link<'_>> {
        self.link(&self.writers).await
    }

    /// Takes a connection for reading. Each statement sees what was committed before it.
    pub async fn read(&self) -> Result<Link<'_>> {
        if self.schema.dialect.reads_in_transaction() {
            return self.write().await;
        }
        Ok(Link { db: self, lent: self.readers.get().await?, began: None })
    }

    /// Takes a connection on which a `#[tx]` handler can open its transaction.
    pub async fn for_handler(&self) -> Result<Link<'_>> {
        self.link(&self.handlers).await
    }

    async fn link(&self, pool: &Pool) -> Result<Link<'_>> {
        let lent = pool.get().await?;
        if let Some(fairness) = &self.fairness {
            fairness.give_way().await;
        }
        Ok(Link { db: self, lent, began: None })
    }

    /// Starts a wait for the write lock.
    pub fn busy(&self) -> Busy<'_> {
        Busy { db: self, since: Instant::now() }
    }

    pub fn classify(&self, error: &Error) -> Class {
        match (error, error.sqlx()) {
            (_, Some(sqlx::Error::Database(error))) => self.schema.dialect.classify(&**error),
            (
                _,
                Some(sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::WorkerCrashed),
            )
            | (Error::Timeout(_), _) => Class::Unavailable,
            _ => Class::Permanent,
        }
    }

    /// Whether a transaction can be opened right now.
    pub async fn is_up(&self) -> bool {
        session!(self.write(), |_session| ()).await.is_ok()
    }

    /// Closes the connections that are not in use.
    pub fn close_idle(&self) {
        for pool in [&self.writers, &self.readers, &self.handlers] {
            pool.close_idle(Duration::ZERO);
        }
    }
}

/// A wait for the write lock of a database that has one writer at a time.
pub struct Busy<'a> {
    db: &'a Db,
    since: Instant,
}

impl Busy<'_> {
    /// Passes on the error of a `BEGIN`, unless the same connection should just try again.
    pub fn tolerate(&mut self, error: Error) -> Result<()> {
        let is_busy = self.db.schema.dialect.has_one_writer()
            && error.reported().is_some()
            && self.db.classify(&error) == Class::Unavailable;
        if is_busy && self.since.elapsed() < BUSY_TIMEOUT { Ok(()) } else { Err(error) }
    }
}

/// A connection in use. Dropping it rolls back what it has not committed.
pub struct Link<'a> {
    db: &'a Db,
    lent: Lent,
    began: Option<Instant>,
}

impl Link<'_> {
    pub fn session(&mut self) -> Session<'_> {
        Session::own(self.lent.connection(), &self.db.schema, Role::Engine)
    }

    pub fn connection(&mut self) -> &mut dyn Connection {
        self.lent.connection()
    }

    /// Commits, if a transaction is open, and gives the connection back.
    pub async fn finish(self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Commits, and opens the next transaction in the same round trip.
    pub async fn renew(mut self) -> Result<Self> {
        let script = format!("COMMIT; {}", self.db.schema.dialect.begin());
        self.session().script(&script).await.map(|()| self)
    }

    /// Rolls the transaction back, and gives the connection back.
    pub async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, script: &str) -> Result<()> {
        match self.began {
            Some(began) => self.session().script(script).await.map(|()| self.release(began)),
            None => {
                self.lent.release();
                Ok(())
            }
        }
    }

    /// Commits, and closes the connection.
    pub async fn finish_and_close(mut self) -> Result<()> {
        self.session().script("COMMIT").await?;
        self.lent.close().await;
        Ok(())
    }

    /// Gives back a connection whose transaction, opened at `began`, has ended.
    pub fn release(self, began: Instant) {
        if let Some(fairness) = &self.db.fairness {
            fairness.note(began);
        }
        self.lent.release();
    }
}
